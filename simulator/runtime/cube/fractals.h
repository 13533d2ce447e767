// Fractals on their way into L0A or L0B.
#pragma once
#include "cube/access.h"

namespace kl::cube {

// 16 rows of 32 bytes.
struct Fractal {
    uint8_t data[kFractalBytes];
    uint8_t undefined[kFractalBytes];
};

// The fractals that make a square of elements: one above the other, or side by side for 32-bit types.
constexpr uint32_t FractalsInSquare(Type type) { return BitsOf(type) == 32 ? 2 : 16 / BitsOf(type); }
constexpr uint32_t kLargestSquare = 4;
void TransposeSquare(Type type, const Fractal* from, Fractal* to);

// Starts a load and times it. Returns false if there is nothing more to do.
bool BeginLoad(const char* name, const Operand& to, const Operand& from, uint32_t fractals, Site site);
inline void WriteFractal(const Operand& to, int64_t index, const Fractal& fractal)
{
    Write(to, index * kFractalBytes, fractal.data, fractal.undefined, kFractalBytes);
}

}  // namespace kl::cube
