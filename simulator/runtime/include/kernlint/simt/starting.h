// The two ways to start threads: a call from a vector core, and the launch of a whole kernel.
#pragma once
#include "kernlint/launch.h"
#include "kernlint/simt/threads.h"
#include "kernlint/system.h"

namespace kl::simt {

// The runtime sees only the address and size of an access, so it learns what a buffer holds from the arguments.
struct Pointee {
    const volatile void* address = nullptr;
    Type type = Type::Opaque;

    Pointee() = default;
    template <class T>
    Pointee(const T& argument)
    {
        if constexpr (std::is_pointer_v<T>) {
            using Element = std::remove_cv_t<std::remove_pointer_t<T>>;
            if constexpr (std::is_object_v<Element>) address = argument, type = type_of<Element>;
        }
    }
};

struct Start {
    dim3 grid, threads;
    Site site;
    bool isKernel;
    void (*body)(void*);
    void* context;
    const Pointee* pointees;
    size_t arguments;
};
// Runs one block on the running core.
void RunThreads(const Start& start);
// For the next launch.
void SetDynamicUb(uint64_t bytes);
uint64_t DynamicUbBytes();

template <class Body, class... Arguments>
void Run(dim3 grid, dim3 threads, Site site, bool isKernel, Body body, const Arguments&... arguments)
{
    const Pointee pointees[] = {Pointee(arguments)..., {}};
    const auto enter = [](void* context) { (*static_cast<Body*>(context))(); };
    RunThreads({grid, threads, site, isKernel, enter, &body, pointees, sizeof...(arguments)});
}

template <class Call>
auto LaunchGrid(Site site, const char* name, Call call, dim3 grid, dim3 threads)
{
    const auto block = [=](auto&&... arguments) {
        Run(grid, threads, site, true, [&] { call(arguments...); }, arguments...);
    };
    const uint64_t blocks = uint64_t{grid.x} * grid.y * grid.z;
    return kl::Launch(site, name, block, uint32_t(blocks >> 32 ? ~0u : blocks));
}

template <class T>
uint64_t AsBytes(T setting)
{
    if constexpr (std::is_integral_v<T>) return setting;
    return 0;
}

struct Absent {};

// `<<<grid, threads>>>` and `<<<grid, threads, ubBytes, stream>>>` start threads. `<<<cores, ubBytes, stream>>>` does not.
template <class Call, class Grid, class Second = Absent, class Third = Absent, class Fourth = Absent>
auto Launch(Site site, const char* name, Call call, Grid grid, Second second = {}, Third third = {}, Fourth = {})
{
    constexpr bool kIsCount = std::is_integral_v<Second> && std::is_same_v<Third, Absent> == std::is_same_v<Fourth, Absent>;
    if constexpr (kIsCount || std::is_same_v<Second, dim3>) {
        SetDynamicUb(AsBytes(third));
        return LaunchGrid(site, name, call, grid, second);
    } else {
        SetDynamicUb(AsBytes(second));
        return kl::Launch(site, name, call, grid);
    }
}

}  // namespace kl::simt

#undef KL_START
#define KL_START ::kl::simt::Launch

namespace AscendC::Simt {

template <auto function, class... Arguments>
void VF_CALL(Dim3 threads, Arguments&&... arguments)
{
    const auto body = [&] { function(arguments...); };
    kl::simt::Run(uint32_t(AscendC::GetBlockNum()), threads, threads.site, false, body, arguments...);
}

}  // namespace AscendC::Simt

template <auto function, class... Arguments>
void asc_vf_call(dim3 threads, Arguments&&... arguments)
{
    AscendC::Simt::VF_CALL<function>(threads, arguments...);
}

namespace AscendC {
using ::asc_vf_call;
}
