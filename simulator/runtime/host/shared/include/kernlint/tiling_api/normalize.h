// Scratch space and tiling for the normalisations. A tiling holds the shape, which is all that the simulator reads.
#pragma once
#include "kernlint/tiling_api/common.h"

namespace kl::scratch {

// Float copies of one row or of all of them, and two statistics for each row.
inline Sizes RowCopies(uint64_t rows, uint64_t length, uint32_t elementBytes, bool reuse)
{
    const uint64_t copies = reuse && elementBytes == kFloat ? 2 : 3, statistics = 2 * RoundUp(rows * kFloat, kBlock);
    return {copies * RoundUp(rows * length * kFloat, kBlock) + statistics,
            copies * RoundUp(length * kFloat, kBlock) + statistics};
}

inline Sizes Normalizing(const ge::Shape& shape, uint32_t weightBytes, uint32_t elementBytes)
{
    const uint64_t rows = shape.GetDim(0), rowBytes = RoundUp(shape.GetDim(1), kBlock / elementBytes) * kFloat;
    return {2 * rowBytes * (1 + RoundUp(rows, kFloatsPerBlock)),
            std::max(RoundUp(rows * kFloat, kBlock), (weightBytes == kFloat ? 2 : 4) * rowBytes)};
}

inline bool IsBasicBlock(const ge::Shape& shape)
{
    return shape.GetDim(2) % 64 == 0 && shape.GetDim(2) < 2048 && shape.GetDim(0) * shape.GetDim(1) % 8 == 0;
}

// For the structures that start with [B, S, H] and H before padding.
template <class Plain>
Plain WithRows(const ge::Shape& shape, uint32_t unpadded)
{
    Plain plain{};
    plain.bLength = shape.GetDim(0), plain.sLength = shape.GetDim(1), plain.hLength = shape.GetDim(2);
    plain.originalHLength = unpadded;
    return plain;
}

}  // namespace kl::scratch

namespace AscendC {

inline void GetLayerNormMaxMinTmpSize(const ge::Shape& shape, uint32_t bytes, bool reuse, uint32_t& maxValue,
                                      uint32_t& minValue)
{
    kl::scratch::RowCopies(shape.GetDim(0) * shape.GetDim(1), shape.GetDim(2), bytes, reuse).Give(maxValue, minValue);
}

template <class Tiling>
void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, Tiling& result)
{
    auto plain = kl::scratch::WithRows<tiling::LayerNormTiling>(shape, kl::scratch::Last(shape));
    plain.meanVarSize = plain.bLength * plain.sLength;
    plain.inputXSize = plain.meanVarSize * plain.hLength;
    plain.lastDimValueBack = 1.0f / plain.originalHLength;
    kl::scratch::Store(plain, result);
}

// The toolkit's first spelling.
template <class Tiling>
void GetLayerNormNDTillingInfo(const ge::Shape& shape, uint32_t scratchBytes, uint32_t bytes, bool reuse, Tiling& result)
{
    GetLayerNormNDTilingInfo(shape, scratchBytes, bytes, reuse, result);
}

inline void GetLayerNormMaxMinTmpSize(const ge::Shape& shape, uint32_t bytes, bool, bool givesRstd, bool,
                                      uint32_t& maxValue, uint32_t& minValue)
{
    using namespace kl::scratch;
    const uint64_t rows = shape.GetDim(0), repeats = RoundUp(Last(shape), kFloatsPerRepeat) / kFloatsPerRepeat;
    if (HasRegisters()) return Exactly((RoundUp(repeats, 128) + rows * (2 - givesRstd)) * kFloat).Give(maxValue, minValue);
    Normalizing(shape, bytes, bytes).Give(maxValue, minValue);
    maxValue += RoundUp(rows * kFloat, kBlock), minValue += RoundUp(rows * kFloat, kBlock);
}

template <class Tiling>
void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, bool, Tiling& result)
{
    using namespace kl::scratch;
    tiling::LayerNormSeparateTiling plain{};
    plain.rLength = Last(shape);
    if (HasRegisters()) {
        plain.rHeadLength = std::max<uint64_t>(PowerOfTwoIn(plain.rLength), kFloatsPerRepeat);
        const float whole = plain.rHeadLength < plain.rLength ? 2 * plain.rHeadLength : plain.rHeadLength;
        plain.k2Rec = 1 / whole, plain.k2RRec = whole / plain.rLength;
    } else {
        plain.aLength = plain.meanVarSize = shape.GetDim(0);
        plain.rValueBack = 1.0f / plain.rLength;
    }
    Store(plain, result);
}

inline void GetNormalizeMaxMinTmpSize(const ge::Shape& shape, uint32_t weightBytes, uint32_t bytes, bool, bool, bool,
                                      uint32_t& maxValue, uint32_t& minValue)
{
    using namespace kl::scratch;
    (HasRegisters() ? Exactly(0) : Normalizing(shape, weightBytes, bytes)).Give(maxValue, minValue);
}

inline void GetWelfordUpdateMaxMinTmpSize(const ge::Shape& shape, uint32_t bytes, uint32_t, bool reuse, bool,
                                          uint32_t& maxValue, uint32_t& minValue)
{
    using namespace kl::scratch;
    const uint64_t copies = HasRegisters() ? 0 : bytes < kFloat ? 3 : 2 - reuse;
    Sizes{copies * RoundUp(Count(shape) * kFloat, kRepeat), copies * kRepeat}.Give(maxValue, minValue);
}

inline void GetWelfordFinalizeMaxMinTmpSize(const ge::Shape& shape, uint32_t, bool, uint32_t& maxValue, uint32_t& minValue)
{
    using namespace kl::scratch;
    const uint64_t length = Last(shape), partialSums = RoundUp(PowerOfTwoIn(length) / kFloatsPerRepeat, 128);
    if (HasRegisters()) return Exactly((length + partialSums) * kFloat).Give(maxValue, minValue);
    Sizes{2 * (kRepeat + std::max<uint64_t>(length * kFloat, kRepeat)), 4 * kRepeat}.Give(maxValue, minValue);
}

inline bool GetRmsNormMaxMinTmpSize(const ge::Shape& shape, uint32_t bytes, uint32_t& maxValue, uint32_t& minValue,
                                    bool isBasicBlock = false)
{
    using namespace kl::scratch;
    const uint64_t rows = shape.GetDim(0) * shape.GetDim(1), perRow = shape.GetDim(2) * (bytes < kFloat ? 2 : 1);
    Sizes{(rows * perRow + RoundUp(rows, kBlock / bytes)) * kFloat, perRow * kFloat + kBlock}.Give(maxValue, minValue);
    return !isBasicBlock || IsBasicBlock(shape);
}

template <class Tiling>
bool GetRmsNormTilingInfo(const ge::Shape& shape, const ge::Shape& unpadded, uint32_t scratchBytes, uint32_t bytes,
                          Tiling& result, bool isBasicBlock = false)
{
    uint32_t most, least;
    const bool fits = GetRmsNormMaxMinTmpSize(shape, bytes, most, least, isBasicBlock) && scratchBytes >= least;
    const bool isPadded = shape.GetDim(2) * bytes % kl::scratch::kBlock == 0 && shape.GetDim(2) >= unpadded.GetDim(2);
    if (!fits || !isPadded || shape.GetDimNum() != 3 || unpadded.GetDim(2) == 0) return false;
    auto plain = kl::scratch::WithRows<tiling::RmsNormTiling>(shape, unpadded.GetDim(2));
    plain.reciprocalOfHLength = 1.0f / plain.originalHLength;
    kl::scratch::Store(plain, result);
    return true;
}

inline void GetGroupNormMaxMinTmpSize(const ge::Shape& shape, uint32_t bytes, bool reuse, uint32_t groups,
                                      uint32_t& maxValue, uint32_t& minValue)
{
    using namespace kl::scratch;
    const uint64_t plane = RoundUp(shape.GetDim(2) * shape.GetDim(3), kBlock / bytes);
    RowCopies(shape.GetDim(0) * groups, shape.GetDim(1) / groups * plane, bytes, reuse).Give(maxValue, minValue);
}

template <class Tiling>
void GetGroupNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t bytes, bool, uint32_t groups, Tiling& result)
{
    tiling::GroupNormTiling plain{};
    plain.n = shape.GetDim(0), plain.c = shape.GetDim(1), plain.hw = shape.GetDim(2) * shape.GetDim(3);
    plain.g = groups, plain.d = plain.c / groups;
    plain.hwAlignSize = kl::scratch::RoundUp(plain.hw, kl::scratch::kBlock / bytes);
    plain.dhwAlignSize = plain.d * plain.hwAlignSize;
    plain.meanVarSize = plain.n * groups;
    plain.inputXSize = plain.meanVarSize * plain.dhwAlignSize;
    plain.factor = 1.0f / (plain.d * plain.hw);
    kl::scratch::Store(plain, result);
}

inline bool GetDeepNormMaxMinTmpSize(const ge::Shape& shape, uint32_t bytes, bool reuse, bool, uint32_t& maxValue,
                                     uint32_t& minValue)
{
    GetLayerNormMaxMinTmpSize(shape, bytes, reuse, maxValue, minValue);
    return true;
}

template <class Tiling>
bool GetDeepNormTilingInfo(const ge::Shape& shape, const ge::Shape& unpadded, uint32_t, uint32_t, bool, bool,
                           Tiling& result)
{
    auto plain = kl::scratch::WithRows<tiling::DeepNormTiling>(shape, kl::scratch::Last(unpadded));
    plain.meanVarSize = plain.bLength * plain.sLength;
    plain.inputXSize = plain.meanVarSize * plain.hLength;
    kl::scratch::Store(plain, result);
    return true;
}

inline void GetLayerNormGradBetaMaxMinTmpSize(const ge::Shape& shape, uint32_t bytes, bool reuse, uint32_t& maxValue,
                                              uint32_t& minValue)
{
    GetLayerNormMaxMinTmpSize(shape, bytes, reuse, maxValue, minValue);
}

template <class Tiling>
void GetLayerNormGradBetaNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, Tiling& result)
{
    auto plain = kl::scratch::WithRows<tiling::LayerNormGradBetaTiling>(shape, kl::scratch::Last(shape));
    plain.bsLength = plain.bLength * plain.sLength;
    plain.bshLength = plain.bsLength * plain.hLength;
    kl::scratch::Store(plain, result);
}

// Declared, and not simulated, like the functions that they serve.
bool GetBatchNormMaxMinTmpSize(const ge::Shape&, const ge::Shape&, uint32_t, bool, uint32_t&, uint32_t&, bool = false);
void GetLayerNormGradMaxMinTmpSize(const ge::Shape&, uint32_t, bool, uint32_t&, uint32_t&);
template <class Tiling>
bool GetBatchNormNDTilingInfo(const ge::Shape&, const ge::Shape&, uint32_t, uint32_t, bool, Tiling&, bool = false);
template <class Tiling>
void GetLayerNormGradNDTilingInfo(const ge::Shape&, uint32_t, uint32_t, bool, Tiling&);

}  // namespace AscendC
