// A stand-in for floating-point addition whose result depends on every bit of the terms, and not on their order.
//
// Two kernels that agree with it compute the same expression, up to the order and grouping of additions. A sum is a
// number in [1, 2) whose fraction is the sum of the terms' hashes, so it is finite and later steps keep it in sight.
#pragma once
#include <cmath>

#include "kernlint/numbers.h"

namespace kl::orderless {

constexpr uint32_t kOne = 0x3f800000;

// The bits of a float's fraction that `type` holds.
constexpr uint32_t fraction_mask(Type type)
{
    return type == Type::F16 ? 0x7fe000 : type == Type::BF16 ? 0x7f0000 : 0x7fffff;
}

inline uint32_t scrambled(uint32_t bits)
{
    bits = (bits ^ bits >> 16) * 0x7feb352d;
    bits = (bits ^ bits >> 15) * 0x846ca68b;
    return bits ^ bits >> 16;
}

// A partial sum hashes to its own fraction, which makes the addition associative.
inline uint32_t hash(Type type, float term)
{
    if (term == 0) return 0;
    const float size = std::fabs(term);
    const uint32_t bits = (size >= 1 && size < 2 ? bits_of(size) : scrambled(bits_of(size))) & fraction_mask(type);
    return term < 0 ? -bits : bits;
}

inline float sum_of(Type type, uint32_t hashes) { return float_from(kOne | (hashes & fraction_mask(type))); }

inline float add(Type type, float a, float b)
{
    // Padding is 0 or an infinity, and must vanish or prevail as it really does.
    if (a == 0 || b == 0 || !std::isfinite(a) || !std::isfinite(b)) return a + b + 0.0f;
    return sum_of(type, hash(type, a) + hash(type, b));
}

// A product that is not rounded is another term than one that is.
inline float multiply_add(Type type, float a, float b, float c)
{
    if (a == 0 || b == 0 || !std::isfinite(a * b) || !std::isfinite(c)) return a * b + c + 0.0f;
    return sum_of(type, (scrambled(hash(Type::F32, a * b) + 1) & fraction_mask(type)) + hash(type, c));
}

}  // namespace kl::orderless
