// What a generated main() needs to call a kernel.
#pragma once
#include "kernlint/launch.h"

namespace kl {

// Allocates and fills the buffers that the file describes. Returns the core count.
uint32_t LoadArguments(const char* path);
void* Argument(size_t index);
// After the launch: how far each named tensor was used, and what was left unwritten.
void ReportArguments();
// Neither an input nor an output. `contents` may be null.
void* InternalBuffer(uint64_t bytes, const void* contents);

// Tiling data, for a kernel that takes it either by value or through GM.
template <typename Tiling>
struct TilingArgument {
    void* address;

    explicit TilingArgument(const Tiling& value) : address(InternalBuffer(sizeof value, &value)) {}
    operator Tiling() const { return *static_cast<const Tiling*>(address); }
    template <typename T>
    operator T*() const
    {
        return static_cast<T*>(address);
    }
};
template <typename Tiling>
inline constexpr bool kIsAddress<TilingArgument<Tiling>> = true;

}  // namespace kl
