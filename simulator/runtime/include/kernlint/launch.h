// Starting kernels. The build turns `f<<<cores, ...>>>(a, b)` into `kl::Launch("f", call, cores, ...)(a, b)`.
#pragma once
#include <type_traits>

#include "kernlint/core.h"
#include "kernlint/numbers.h"

namespace kl {

// The launch's own copy of an argument, which the verifier may have changed before the kernel starts.
struct Passed {
    void* value;
    size_t bytes;
    Type type;
    bool isAddress;
};

// Numbers the launches in a program's code, so that each can be found again in its build for cube cores.
uint32_t NoteEntry(void (*enter)(void*));
template <typename Body>
inline const uint32_t kEntry = NoteEntry([](void* context) { (*static_cast<Body*>(context))(); });

void RunKernel(const char* name, uint32_t cores, Passed* arguments, size_t count, uint32_t entry, void* context,
               Site site);
// For a structure whose size is known only when the kernel takes its copy.
void AmendCopy(const void* original, void* copy, size_t bytes);

// What holds an address, and nothing else.
template <typename T>
inline constexpr bool kIsAddress = std::is_pointer_v<T>;

template <typename T>
Passed Pass(T& value)
{
    if constexpr (!std::is_trivially_copyable_v<T> || std::is_const_v<T>) {
        return {nullptr, 0, Type::Opaque, false};
    } else if constexpr (std::is_enum_v<T>) {
        return {&value, 1, Type::Bool, false};  // of its values, only 0 and 1 are likely to have a name
    } else {
        return {&value, sizeof value, type_of<T>, kIsAddress<T>};
    }
}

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
        T copy = *static_cast<const T*>(address);
        AmendCopy(address, &copy, sizeof copy);
        return copy;
    }
};
template <>
inline constexpr bool kIsAddress<ByAddress> = true;

template <typename T>
T& AsArgument(T& value)
{
    return value;
}
inline AnyPointer AsArgument(void* address) { return {address}; }

// A copy where one can be made, so that an override leaves the host's variable alone.
template <typename T>
using Held = std::conditional_t<std::is_trivially_copy_constructible_v<std::decay_t<T>>, std::decay_t<T>, T&>;

template <typename Call>
struct Launcher {
    const char* name;
    Call call;
    uint32_t cores;
    Site site;

    template <typename... Arguments>
    int operator()(Arguments&&... arguments)
    {
        return Start<Held<Arguments>...>(arguments...);
    }

    template <typename... Arguments>
    int Start(Arguments... arguments)
    {
        Passed passed[] = {Pass(arguments)..., {}};
        auto body = [&] { call(AsArgument(arguments)...); };
        RunKernel(name, cores, passed, sizeof...(arguments), kEntry<decltype(body)>, &body, site);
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

#define KL_START ::kl::Launch  // simt/starting.h knows more forms
#define KL_NAME(...) #__VA_ARGS__
#define KL_LAUNCH(kernel, cores) \
    ::kl::Launch(::kl::Site::Here(), #kernel, [&](auto&&... kl_arguments) { kernel(kl_arguments...); }, cores)

// The build writes these functions.
#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel
