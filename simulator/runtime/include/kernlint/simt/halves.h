// Arithmetic and math on half and bfloat16_t, single and in pairs. They compute as float and round once.
#pragma once
#include <cmath>

#include "kernlint/simt/vectors.h"

#define KL_ONE kl::Float16<F>
#define KL_TWO kl::simt::Two<kl::Float16<F>>

#define KL_UNARY(one, two, result)                                                       \
    template <class F> KL_ONE one(KL_ONE value) { const float x = value; return result; } \
    template <class F> KL_TWO two(KL_TWO a) { return {one(a.x), one(a.y)}; }
KL_UNARY(hcos, h2cos, std::cos(x))
KL_UNARY(hsin, h2sin, std::sin(x))
KL_UNARY(htanh, h2tanh, std::tanh(x))
KL_UNARY(hexp, h2exp, std::exp(x))
KL_UNARY(hexp2, h2exp2, std::exp2(x))
KL_UNARY(hexp10, h2exp10, std::pow(10.0f, x))
KL_UNARY(hlog, h2log, std::log(x))
KL_UNARY(hlog2, h2log2, std::log2(x))
KL_UNARY(hlog10, h2log10, std::log10(x))
KL_UNARY(hsqrt, h2sqrt, std::sqrt(x))
KL_UNARY(hrsqrt, h2rsqrt, 1 / std::sqrt(x))
KL_UNARY(hrcp, h2rcp, 1 / x)
KL_UNARY(hfloor, h2floor, std::floor(x))
KL_UNARY(hceil, h2ceil, std::ceil(x))
KL_UNARY(hrint, h2rint, std::rint(x))
KL_UNARY(htrunc, h2trunc, std::trunc(x))
KL_UNARY(__habs, __habsx2, std::fabs(x))
KL_UNARY(__hneg, __hnegx2, -x)
#undef KL_UNARY

#define KL_BINARY(one, two, result)                                      \
    template <class F> KL_ONE one(KL_ONE a, KL_ONE b) { return result; } \
    template <class F> KL_TWO two(KL_TWO a, KL_TWO b) { return {one(a.x, b.x), one(a.y, b.y)}; }
KL_BINARY(__hadd, __haddx2, a + b)
KL_BINARY(__hsub, __hsubx2, a - b)
KL_BINARY(__hmul, __hmulx2, a * b)
KL_BINARY(__hdiv, __hdivx2, a / b)
KL_BINARY(__hmax, __hmaxx2, kl::simt::Larger(a, b))
KL_BINARY(__hmin, __hminx2, kl::simt::Smaller(a, b))
KL_BINARY(__hmax_nan, __hmaxx2_nan, a != a || a > b ? a : b)
KL_BINARY(__hmin_nan, __hminx2_nan, a != a || a < b ? a : b)
#undef KL_BINARY

#define KL_COMPARE(name, result)                                                                                     \
    template <class F> bool __h##name(KL_ONE a, KL_ONE b) { return result; }                                         \
    template <class F> bool __hb##name##x2(KL_TWO a, KL_TWO b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
    template <class F> KL_TWO __h##name##x2(KL_TWO a, KL_TWO b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; } \
    template <class F>                                                                                               \
    unsigned __h##name##x2_mask(KL_TWO a, KL_TWO b) { return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u; }
KL_COMPARE(eq, a == b)
KL_COMPARE(ne, a < b || a > b)
KL_COMPARE(lt, a < b)
KL_COMPARE(le, a <= b)
KL_COMPARE(gt, a > b)
KL_COMPARE(ge, a >= b)
// These are true if either is a NaN.
KL_COMPARE(equ, !(a < b || a > b))
KL_COMPARE(neu, a != b)
KL_COMPARE(ltu, !(a >= b))
KL_COMPARE(leu, !(a > b))
KL_COMPARE(gtu, !(a <= b))
KL_COMPARE(geu, !(a < b))
#undef KL_COMPARE

template <class F> bool __hisnan(KL_ONE a) { return a != a; }
template <class F> bool __hisinf(KL_ONE a) { return std::isinf(float(a)); }
template <class F> KL_TWO __isnanx2(KL_TWO a) { return {__hisnan(a.x), __hisnan(a.y)}; }
template <class F> KL_ONE __hfma(KL_ONE a, KL_ONE b, KL_ONE c) { return std::fma(float(a), float(b), float(c)); }
template <class F> KL_TWO __hfmax2(KL_TWO a, KL_TWO b, KL_TWO c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
template <class F> KL_ONE __hfma_relu(KL_ONE a, KL_ONE b, KL_ONE c) { return __hmax_nan(__hfma(a, b, c), KL_ONE(0)); }
template <class F>
KL_TWO __hfmax2_relu(KL_TWO a, KL_TWO b, KL_TWO c) { return {__hfma_relu(a.x, b.x, c.x), __hfma_relu(a.y, b.y, c.y)}; }

template <class F> float __low2float(KL_TWO a) { return a.x; }
template <class F> float __high2float(KL_TWO a) { return a.y; }
template <class F> KL_TWO __lowhigh2highlow(KL_TWO a) { return {a.y, a.x}; }
#undef KL_ONE
#undef KL_TWO

#define KL_PAIRS(name, One, Two)                                                   \
    inline One __low2##name(Two a) { return a.x; }                                 \
    inline One __high2##name(Two a) { return a.y; }                                \
    inline Two __low2##name##2(Two a) { return {a.x, a.x}; }                       \
    inline Two __high2##name##2(Two a) { return {a.y, a.y}; }                      \
    inline Two __lows2##name##2(Two a, Two b) { return {a.x, b.x}; }               \
    inline Two __highs2##name##2(Two a, Two b) { return {a.y, b.y}; }              \
    inline Two __halves2##name##2(One a, One b) { return {a, b}; }                 \
    inline Two __##name##2##name##2(One a) { return {a, a}; }                      \
    inline Two __float2##name##2_rn(float a) { return {a, a}; }                    \
    inline Two __floats2##name##2_rn(float a, float b) { return {a, b}; }          \
    inline Two __float22##name##2_rn(float2 a) { return {a.x, a.y}; }              \
    inline float2 __##name##22float2(Two a) { return {a.x, a.y}; }                 \
    inline float __##name##2float(One a) { return a; }                             \
    inline One __float2##name(float a) { return a; }                               \
    constexpr One __ushort_as_##name(uint16_t bits) { return One::from_bits(bits); } \
    constexpr uint16_t __##name##_as_ushort(One a) { return a.val; }
KL_PAIRS(half, half, half2)
KL_PAIRS(bfloat16, bfloat16_t, bfloat16x2_t)
#undef KL_PAIRS

#define ASCRT_INF_FP16 __ushort_as_half(0x7c00)
#define ASCRT_NAN_FP16 __ushort_as_half(0x7fff)
#define ASCRT_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define ASCRT_MIN_DENORM_FP16 __ushort_as_half(1)
#define ASCRT_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define ASCRT_ZERO_FP16 half(0)
#define ASCRT_ONE_FP16 half(1)
#define ASCRT_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define ASCRT_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#define ASCRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define ASCRT_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define ASCRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define ASCRT_ZERO_BF16 bfloat16_t(0)
#define ASCRT_ONE_BF16 bfloat16_t(1)
