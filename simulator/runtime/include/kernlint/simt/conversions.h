// Threads' conversions between types, in each rounding mode.
#pragma once
#include "kernlint/simt/vectors.h"

namespace kl::simt {

// Integers always saturate, and floats if asked. With the same type on both sides, it rounds to a whole number.
Scalar Convert(Type to, Type from, Scalar value, AscendC::RoundMode mode, bool saturates);

template <class To, class From>
To Convert(From value, AscendC::RoundMode mode, bool saturates)
{
    const Scalar result = Convert(type_of<To>, type_of<From>, Scalar::of(value), mode, saturates);
    To converted;
    __builtin_memcpy(&converted, &result.bits, sizeof converted);
    return converted;
}

}  // namespace kl::simt

#define KL_CONVERSION(name, From, To, mode, saturates) \
    template <class T = To> T name(From x) { return kl::simt::Convert<T>(x, AscendC::RoundMode::mode, saturates); }
#define KL_MODES(name, suffix, ...)                                          \
    KL_MODE(name##_rn##suffix, CAST_RINT, __VA_ARGS__)                       \
    KL_MODE(name##_rz##suffix, CAST_TRUNC, __VA_ARGS__)                      \
    KL_MODE(name##_rd##suffix, CAST_FLOOR, __VA_ARGS__)                      \
    KL_MODE(name##_ru##suffix, CAST_CEIL, __VA_ARGS__)                       \
    KL_MODE(name##_rna##suffix, CAST_ROUND, __VA_ARGS__)
#define KL_MODE(name, mode, From, To, saturates) KL_CONVERSION(name, From, To, mode, saturates)
#define KL_BOTH_WAYS(a, A, b, B) KL_MODES(__##a##2##b, , A, B, false) KL_MODES(__##b##2##a, , B, A, false)
#define KL_FLOAT(name, T)                          \
    KL_MODES(__##name##2##name, , T, T, false)     \
    KL_BOTH_WAYS(name, T, int, int32_t)            \
    KL_BOTH_WAYS(name, T, uint, uint32_t)          \
    KL_BOTH_WAYS(name, T, ll, int64_t)             \
    KL_BOTH_WAYS(name, T, ull, uint64_t)
KL_FLOAT(float, float)
KL_FLOAT(half, half)
KL_FLOAT(bfloat16, bfloat16_t)
KL_BOTH_WAYS(half, half, bfloat16, bfloat16_t)
KL_MODES(__float2half, , float, half, false)
KL_MODES(__float2half, _sat, float, half, true)
KL_MODES(__float2bfloat16, , float, bfloat16_t, false)
KL_MODES(__float2bfloat16, _sat, float, bfloat16_t, true)
KL_MODES(__bfloat162half, _sat, bfloat16_t, half, true)
KL_MODES(__int2half, _sat, int32_t, half, true)
KL_MODES(__uint2half, _sat, uint32_t, half, true)
KL_CONVERSION(__float2half_ro, float, half, CAST_ODD, false)
KL_CONVERSION(__float2half_ro_sat, float, half, CAST_ODD, true)
#undef KL_FLOAT
#undef KL_BOTH_WAYS
#undef KL_MODE
#undef KL_MODES
#undef KL_CONVERSION

constexpr float __int_as_float(int32_t bits) { return kl::float_from(bits); }
constexpr float __uint_as_float(uint32_t bits) { return kl::float_from(bits); }
constexpr int32_t __float_as_int(float value) { return kl::bits_of(value); }
constexpr uint32_t __float_as_uint(float value) { return kl::bits_of(value); }

namespace AscendC::Simt {

enum class SatMode { NO_SAT, SAT };

template <class To, class From, RoundMode mode, SatMode saturation = SatMode::NO_SAT>
To Cast(From value)
{
    return kl::simt::Convert<To>(value, mode, saturation == SatMode::SAT);
}

}  // namespace AscendC::Simt
