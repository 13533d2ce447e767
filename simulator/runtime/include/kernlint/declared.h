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

// Lets an excerpt skip the middle passes of a loop, which verifier/program/skipping.py wraps in one of these.
class Passes {
public:
    explicit Passes(uint64_t count);
    Passes(const Passes&) = delete;
    ~Passes();

    // Call it at the top of each pass.
    bool Skips() { return made_++, resumesAfter_ ? made_ <= resumesAfter_ : SkipsFirst(); }

    bool isDone = false;

private:
    bool SkipsFirst();

    uint64_t count_, made_ = 0, skipped_ = 0, resumesAfter_ = 0;
};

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
