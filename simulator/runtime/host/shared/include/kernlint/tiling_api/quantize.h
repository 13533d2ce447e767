// Scratch space for quantising, and for going back.
#pragma once
#include "kernlint/tiling_api/common.h"

namespace kl::scratch {

// In floats: a row of scales, and a repeat and a block to work in.
inline uint64_t DequantizingExtra(const ge::Shape& shape) { return Last(shape) + kFloatsPerRepeat + kFloatsPerBlock; }

inline Sizes AntiQuantizing(const ge::Shape& shape, const ge::Shape& scales, bool transposes, ge::DataType from,
                            ge::DataType to)
{
    if (int(from) == C_DT_FLOAT4_E2M1 || int(from) == C_DT_FLOAT4_E1M2) return Exactly(transposes * 2 * RoundUp(Count(scales), kBlock));
    if (int(to) == C_DT_FLOAT16) return Exactly(0);
    if (Count(scales) == 1) return {Count(shape) * kFloat, 4 * kRepeat};
    return Exactly(kFloat * (transposes ? 80 * Count(scales) : 2 * Count(scales) + kFloatsPerRepeat * shape.GetDim(0)));
}

}  // namespace kl::scratch

namespace AscendC {

#define KL_QUANTIZING(quantize, dequantize) \
    inline void Get##quantize##MaxMinTmpSize(const ge::Shape& shape, uint32_t, uint32_t& maxValue, uint32_t& minValue) \
    { \
        using namespace kl::scratch; \
        minValue = 2 * kRepeat, maxValue = std::max<uint64_t>(RoundUp(2 * Count(shape), kBlock), minValue); \
    } \
    inline void Get##quantize##TmpBufferFactorSize(uint32_t& copies, uint32_t& extraBytes) { copies = 2, extraBytes = 0; } \
    inline void Get##dequantize##MaxMinTmpSize(const ge::Shape& shape, uint32_t, uint32_t& maxValue, uint32_t& minValue) \
    { \
        using namespace kl::scratch; \
        maxValue = (Count(shape) + DequantizingExtra(shape)) * kFloat; \
        minValue = (Last(shape) + DequantizingExtra(shape)) * kFloat; \
    } \
    inline void Get##dequantize##TmpBufferFactorSize(const ge::Shape& shape, uint32_t& copies, uint32_t& extra) \
    { \
        const bool isRow = shape.GetDimNum() == 1; \
        copies = 1 + isRow, extra = kl::scratch::DequantizingExtra(shape) - isRow * shape.GetDim(0); \
    }
KL_QUANTIZING(AscendQuant, AscendDequant)
KL_QUANTIZING(Quantize, Dequantize)

inline void GetAscendAntiQuantMaxMinTmpSize(const ge::Shape& shape, const ge::Shape& scales, bool transposes,
                                            ge::DataType from, ge::DataType to, uint32_t& maxValue, uint32_t& minValue)
{
    kl::scratch::AntiQuantizing(shape, scales, transposes, from, to).Give(maxValue, minValue);
}

inline uint32_t GetAscendAntiQuantMaxTmpSize(const ge::Shape& shape, const ge::Shape& scales, bool transposes,
                                             ge::DataType from, ge::DataType to)
{
    return kl::scratch::AntiQuantizing(shape, scales, transposes, from, to).most;
}

inline uint32_t GetAscendAntiQuantMinTmpSize(const ge::Shape& shape, const ge::Shape& scales, bool transposes,
                                             ge::DataType from, ge::DataType to)
{
    return kl::scratch::AntiQuantizing(shape, scales, transposes, from, to).least;
}

inline void GetAntiQuantizeMaxMinTmpSize(const ge::Shape&, const ge::Shape&, bool, ge::DataType, ge::DataType,
                                         uint32_t& maxValue, uint32_t& minValue)
{
    maxValue = minValue = 0;
}

}  // namespace AscendC
