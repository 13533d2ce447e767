// The arithmetic of a matrix product, on dense rows.
#pragma once
#include <cstddef>

#include "kernlint/numbers/type.h"

namespace kl::cube {

// c[m][n] += a[m][k] * b[k][n]. Each sum grows in the order of k, so results do not depend on the host.
void MultiplyAdd(const float* a, const float* b, float* c, size_t m, size_t n, size_t k);
void MultiplyAdd(const int32_t* a, const int32_t* b, int32_t* c, size_t m, size_t n, size_t k);

// `count` elements; 4-bit ones are packed in pairs.
void Widen(Type type, const uint8_t* from, size_t count, float* to);
void Widen(Type type, const uint8_t* from, size_t count, int32_t* to);

// To the nearest HF32, which has a float's exponent, and 11 bits of fraction on the 910B or 10 on the 950.
void RoundToHf32(float* values, size_t count, bool tiesToZero);

}  // namespace kl::cube
