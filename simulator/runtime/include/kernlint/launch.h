// Starting kernels. The build turns `f<<<cores, ...>>>(a, b)` into `kl::Launch("f", call, cores, ...)(a, b)`.
#pragma once
#include <type_traits>

#include "kernlint/core.h"

namespace kl {

void RunKernel(const char* name, uint32_t cores, void (*body)(void*), void* context, Site site);

// The vendor's launch stubs take an untyped device pointer for any pointer parameter.
struct AnyPointer {
    void* address;

    template <typename T>
    operator T*() const
    {
        return static_cast<T*>(address);
    }
};

// They take a structure by its address, and the kernel gets a copy.
struct ByAddress {
    const void* address;

    template <typename T>
    ByAddress(const T& given)
    {
        if constexpr (std::is_pointer_v<T>) {
            address = given;
        } else {
            address = &given;
        }
    }
    template <typename T>
    operator T() const
    {
        return *static_cast<const T*>(address);
    }
};

template <typename T>
T& AsArgument(T& value)
{
    return value;
}
inline AnyPointer AsArgument(void* address) { return {address}; }

template <typename Call>
struct Launcher {
    const char* name;
    Call call;
    uint32_t cores;
    Site site;

    template <typename... Arguments>
    int operator()(Arguments&&... arguments)
    {
        auto body = [&] { call(AsArgument(arguments)...); };
        RunKernel(name, cores, [](void* context) { (*static_cast<decltype(body)*>(context))(); }, &body, site);
        return 0;
    }
};

// Kernels run at once and in order, so the stream and the other launch settings change nothing.
template <typename Call, typename... Ignored>
Launcher<Call> Launch(Site site, const char* name, Call call, uint32_t cores, const Ignored&...)
{
    return {name, call, cores, site};
}

}  // namespace kl

#define KL_NAME(...) #__VA_ARGS__
#define KL_LAUNCH(kernel, cores) \
    ::kl::Launch(::kl::Site::Here(), #kernel, [&](auto&&... kl_arguments) { kernel(kl_arguments...); }, cores)

// The build writes these functions.
#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel
