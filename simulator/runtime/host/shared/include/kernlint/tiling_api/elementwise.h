// Scratch space for the element-wise functions. Most need some number of copies of their input.
#pragma once
#include "kernlint/tiling_api/common.h"

namespace kl::scratch {

inline Sizes Copies(uint64_t copies, const ge::Shape& shape, uint32_t elementBytes)
{
    return {copies * std::max<uint64_t>(Count(shape) * elementBytes, kRepeat), copies * kRepeat};
}

inline uint32_t ByType(uint32_t elementBytes, uint32_t forFloat, uint32_t forHalf)
{
    return elementBytes == kFloat ? forFloat : forHalf;
}

// Of sine and cosine, when they first reduce the angle.
inline Sizes Reduction(const ge::Shape& shape) { return Exactly(2 * kFloat * RoundUp(Count(shape), kBlock) + kBlock); }

inline uint32_t PowerCopies(bool twoTensors, bool integers, uint32_t elementBytes)
{
    if (HasRegisters()) return integers ? 0 : ByType(elementBytes, 3, 6);
    const bool older = Chip().GetCurNpuArch() == NpuArch::DAV_2002;
    return integers || elementBytes == kFloat ? (integers ? 7 : 5) - twoTensors + older : 14 + 2 * older;
}

inline uint32_t RoundCopies(const Platform& chip, uint32_t elementBytes)
{
    return HasRegisters(chip) ? 0 : ByType(elementBytes, 0, 1) + (chip.GetCurNpuArch() == NpuArch::DAV_2002);
}

}  // namespace kl::scratch

namespace AscendC {

// The expression may use `shape`, `bytes` and `reuse`.
#define KL_SIZES(function, ...) \
    inline void function(const ge::Shape& shape, uint32_t bytes, bool reuse, uint32_t& maxValue, uint32_t& minValue) \
    { \
        using namespace kl::scratch; \
        (__VA_ARGS__).Give(maxValue, minValue); \
    }
#define KL_FACTOR(name, forFloat, forHalf) \
    inline void Get##name##TmpBufferFactorSize(uint32_t bytes, uint32_t& copies, uint32_t& extraBytes) \
    { \
        copies = kl::scratch::ByType(bytes, forFloat, forHalf), extraBytes = 0; \
    }
#define KL_COPIES(name, forFloat, forHalf) \
    KL_SIZES(Get##name##MaxMinTmpSize, Copies(ByType(bytes, forFloat, forHalf), shape, bytes)) \
    KL_FACTOR(name, forFloat, forHalf)

KL_COPIES(Acos, 2, 6) KL_COPIES(Acosh, 1, 2) KL_COPIES(Asin, 2, 6) KL_COPIES(Asinh, 3, 3) KL_COPIES(Atan, 5, 12)
KL_COPIES(Atanh, 1, 4) KL_COPIES(Axpy, 0, 4) KL_COPIES(Ceil, 1, 2) KL_COPIES(Cosh, 2, 6) KL_COPIES(Erf, 3, 8)
KL_COPIES(Erfc, 7, 16) KL_COPIES(Floor, 0, 2) KL_COPIES(Fmod, 1, 8) KL_COPIES(Frac, 0, 4) KL_COPIES(GeGLU, 0, 4)
KL_COPIES(Hypot, 0, 0) KL_COPIES(Log, 0, 0) KL_COPIES(Log10, 0, 0) KL_COPIES(Sigmoid, 1, 1) KL_COPIES(Sign, 3, 3)
KL_COPIES(Sinh, 1, 4) KL_COPIES(Tan, 4, 10) KL_COPIES(Tanh, 1, 4) KL_COPIES(Trunc, 1, 2) KL_COPIES(Xor, 1, 1)

KL_SIZES(GetSinMaxMinTmpSize, Copies(ByType(bytes, 3 - reuse, 8), shape, bytes))
KL_SIZES(GetCosMaxMinTmpSize, Copies(ByType(bytes, 3 - reuse, 8), shape, bytes))
KL_SIZES(GetLog2MaxMinTmpSize, Copies(ByType(bytes, 0, 1), shape, kFloat))
KL_SIZES(GetClampMaxMinTmpSize, Sizes{std::max<uint64_t>(Count(shape), kRepeat / bytes), kRepeat / bytes})
KL_SIZES(GetReGluMaxMinTmpSize, bytes == kFloat ? Exactly(kRepeat) : Copies(6, shape, bytes))
KL_SIZES(GetDigammaMaxMinTmpSize, HasRegisters() ? Exactly(Copies(ByType(bytes, 0, 4), shape, bytes).most)
                                                 : Copies(ByType(bytes, 7 - reuse, 16), shape, bytes))
KL_SIZES(GetLgammaMaxMinTmpSize,
         HasRegisters() ? Exactly(Count(shape) * kFloat) : Copies(ByType(bytes, 8 - reuse, 26), shape, bytes))
KL_SIZES(GetDropOutMaxMinTmpSize, Copies(2, shape, kFloat))
KL_SIZES(GetSiluTmpSize, Exactly(0))
KL_SIZES(GetSwishTmpSize, Exactly(0))
KL_SIZES(GetReduceXorSumMaxMinTmpSize, Exactly(Copies(3 - reuse, shape, bytes).most))
KL_FACTOR(Sin, 3, 8) KL_FACTOR(Cos, 3, 8) KL_FACTOR(Exp, 3, 8) KL_FACTOR(Log2, 0, 2) KL_FACTOR(Clamp, 1, 1)
KL_FACTOR(SwiGLU, 0, 6) KL_FACTOR(Lgamma, 8, 13) KL_FACTOR(Mean, 1, 1)
KL_FACTOR(Digamma, kl::scratch::HasRegisters() ? 0 : 7, kl::scratch::HasRegisters() ? 4 : 16)

// For those that are asked about a chip, or a configuration. The expressions may also use `first`.
#define KL_SIZES_FOR(First, name, sizes, copiesNeeded, extra) \
    inline void Get##name##MaxMinTmpSize(const First& first, const ge::Shape& shape, uint32_t bytes, bool, \
                                         uint32_t& maxValue, uint32_t& minValue) \
    { \
        using namespace kl::scratch; \
        (sizes).Give(maxValue, minValue); \
    } \
    inline void Get##name##TmpBufferFactorSize(const First& first, uint32_t bytes, uint32_t& copies, \
                                               uint32_t& extraBytes) \
    { \
        using namespace kl::scratch; \
        copies = copiesNeeded, extraBytes = extra; \
    }
#define KL_NONE(name) KL_SIZES_FOR(kl::scratch::Platform, name, Exactly(0), 0, 0)
#define KL_REDUCING(First, name, reduces) \
    KL_SIZES_FOR(First, name, reduces ? Reduction(shape) : Exactly(0), reduces ? ByType(bytes, 2, 4) : 0, \
                 reduces ? ByType(bytes, kBlock, 0) : 0)

KL_NONE(BitwiseAnd) KL_NONE(BitwiseNot) KL_NONE(BitwiseOr) KL_NONE(BitwiseXor) KL_NONE(Fma) KL_NONE(IsInf)
KL_NONE(IsNan) KL_NONE(LogicalAnd) KL_NONE(LogicalAnds) KL_NONE(LogicalNot) KL_NONE(LogicalOr) KL_NONE(LogicalOrs)
KL_NONE(LogicalXor) KL_NONE(Rint) KL_NONE(Where)
KL_SIZES_FOR(kl::scratch::Platform, Round, Copies(RoundCopies(first, bytes), shape, bytes), RoundCopies(first, bytes), 0)
KL_REDUCING(kl::scratch::Platform, SinCos, true)
KL_REDUCING(SinConfig, Sin, first.algo == SinAlgo::RADIAN_REDUCTION)
KL_REDUCING(CosConfig, Cos, first.algo == CosAlgo::RADIAN_REDUCTION)

inline bool GetExpMaxMinTmpSize(const ge::Shape& shape, uint32_t bytes, bool reuse, uint32_t& maxValue, uint32_t& minValue)
{
    using namespace kl::scratch;
    Copies(ByType(bytes, 3 - reuse, 4), shape, kFloat).Give(maxValue, minValue);
    return true;
}

inline void GetSwiGLUMaxMinTmpSize(const ge::Shape& shape, uint32_t bytes, uint32_t& maxValue, uint32_t& minValue, bool)
{
    kl::scratch::Copies(kl::scratch::ByType(bytes, 0, 6), shape, bytes).Give(maxValue, minValue);
}

inline uint32_t GetGeluMaxTmpSize(const ge::Shape& shape, uint32_t) { return kl::scratch::Copies(3, shape, 4).most; }
inline uint32_t GetGeluMinTmpSize(const ge::Shape& shape, uint32_t) { return kl::scratch::Copies(3, shape, 4).least; }
inline void GetGeluMaxMinTmpSize(const ge::Shape& shape, uint32_t bytes, uint32_t& maxValue, uint32_t& minValue)
{
    maxValue = GetGeluMaxTmpSize(shape, bytes), minValue = GetGeluMinTmpSize(shape, bytes);
}

inline uint32_t GetDropOutMaxTmpSize(const ge::Shape& shape, uint32_t, bool) { return kl::scratch::Copies(2, shape, 4).most; }
inline uint32_t GetDropOutMinTmpSize(const ge::Shape& shape, uint32_t, bool) { return kl::scratch::Copies(2, shape, 4).least; }
inline void GetArangeMaxMinTmpSize(uint32_t& maxValue, uint32_t& minValue) { maxValue = minValue = 0; }
inline void GetArithProgressionMaxMinTmpSize(uint32_t& maxValue, uint32_t& minValue) { maxValue = minValue = 0; }

inline void GetPowerTmpBufferFactorSize(bool baseIsTensor, bool exponentIsTensor, bool integers, uint32_t bytes,
                                        uint32_t& copies, uint32_t& extraBytes)
{
    using namespace kl::scratch;
    copies = PowerCopies(baseIsTensor && exponentIsTensor, integers, bytes);
    extraBytes = integers || HasRegisters() ? 0 : kRepeat;
}

// The shape {1} stands for a scalar.
inline void GetPowerMaxMinTmpSize(const ge::Shape& base, const ge::Shape& exponent, bool integers, uint32_t bytes, bool,
                                  uint32_t& maxValue, uint32_t& minValue)
{
    using namespace kl::scratch;
    const uint64_t tensorBytes = std::max(Count(base), Count(exponent)) * bytes, unit = kFloatsPerRepeat * bytes;
    uint32_t copies, extraBytes;
    GetPowerTmpBufferFactorSize(Count(base) > 1, Count(exponent) > 1, integers, bytes, copies, extraBytes);
    if (HasRegisters()) return Exactly(copies * tensorBytes).Give(maxValue, minValue);
    Sizes{copies * std::max(tensorBytes, unit) + extraBytes, copies * unit + extraBytes}.Give(maxValue, minValue);
}

}  // namespace AscendC
