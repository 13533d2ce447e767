// Starting kernels. The build turns `f<<<cores, ...>>>(a, b)` into `kl::Launch("f", call, cores, ...)(a, b)`.
#pragma once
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

#define ACLRT_LAUNCH_KERNEL(kernel)                                                     \
    [&](uint32_t kl_cores, void*, auto&&... kl_values) { return KL_LAUNCH(kernel, kl_cores)(kl_values...); }
