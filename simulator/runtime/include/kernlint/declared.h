// The arguments of a launch that is declared in configuration, for the main() generated from it.
#pragma once
#include <initializer_list>

#include "kernlint/launch.h"
#include "kernlint/numbers.h"

namespace kl {

// Seeded values in [low, high), made when first read, so that a huge buffer costs only what is touched.
void* RandomBuffer(Type type, uint64_t count, double low, double high);
// The same, in the range that the run asks for.
void* InputBuffer(Type type, uint64_t count);
// `values` repeat to fill the buffer.
void* FilledBuffer(Type type, uint64_t count, std::initializer_list<long double> values);
void* FileBuffer(Type type, uint64_t count, const char* path);
// Neither an input nor an output. `contents` may be null.
void* InternalBuffer(uint64_t bytes, const void* contents);

// Tiling data, for a kernel that takes it either by value or through GM.
template <typename Tiling>
struct TilingArgument {
    Tiling value;
    void* address = InternalBuffer(sizeof value, &value);

    operator Tiling() const { return value; }
    template <typename T>
    operator T*() const
    {
        return static_cast<T*>(address);
    }
};

}  // namespace kl
