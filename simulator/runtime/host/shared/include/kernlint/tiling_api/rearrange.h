// Scratch space and tiling for broadcasting, selecting and padding.
#pragma once
#include "kernlint/tiling_api/common.h"

namespace kl::scratch {

// Bytes are first widened to halves, in space of their own.
inline Sizes Broadcasting(const Platform& chip, const ge::Shape& from, const ge::Shape& to, uint32_t bytes)
{
    const uint64_t widened = bytes == 1 ? 2 * (RoundUp(Count(from), 16) + RoundUp(Count(to), 16)) : 0;
    if (Count(from) == Count(to) || Count(from) == 1) return Exactly(widened ? widened + kBlock : 0);
    if (HasRegisters(chip)) return Exactly(0);
    if (from.GetDim(1) != 1) return Exactly(widened + kBlock);
    const uint64_t rows = to.GetDim(0), rowBytes = to.GetDim(1) * bytes, perBlock = kBlock / bytes;
    if (chip.GetCurNpuArch() == NpuArch::DAV_2002) {
        return {widened + kBlock + rows * rowBytes, widened + kBlock + RoundUp(to.GetDim(1), 8) / 8 * kBlock};
    }
    const uint64_t padded = rowBytes % kBlock ? RoundUp(rowBytes, kBlock) : 0;
    return {widened + RoundUp(rows, 8) * kBlock + rows * padded, widened + perBlock * (kBlock + padded)};
}

// The mask becomes halves, at most 4096 at a time if space is short, and is copied if its rows are longer.
inline Sizes Selecting(const ge::Shape& a, const ge::Shape& b, const ge::Shape& mask, uint32_t maskBytes, bool reuse)
{
    const ge::Shape& tensor = Count(a) == 1 ? b : a;
    const bool copies = !reuse && Last(mask) > 1 && Last(mask) != Last(tensor);
    const auto bytesFor = [&](uint64_t count) {
        return 2 * (std::max<uint64_t>(RoundUp(count, kBlock), kRepeat) + kRepeat) +
               copies * RoundUp(Count(tensor) * maskBytes, kBlock);
    };
    return {bytesFor(Count(tensor)), bytesFor(std::min<uint64_t>(Count(tensor), 4096))};
}

}  // namespace kl::scratch

namespace AscendC {

inline void GetBroadCastMaxMinTmpSize(const kl::scratch::Platform& chip, const ge::Shape& from, const ge::Shape& to,
                                      uint32_t bytes, bool, uint32_t& maxValue, uint32_t& minValue)
{
    kl::scratch::Broadcasting(chip, from, to, bytes).Give(maxValue, minValue);
}

#define KL_SELECT_PARAMETERS const ge::Shape &a, const ge::Shape &b, uint32_t, const ge::Shape &mask, uint32_t maskBytes, bool reuse
#define KL_SELECTING(name) \
    inline uint32_t Get##name##MaxTmpSize(KL_SELECT_PARAMETERS) \
    { \
        return kl::scratch::Selecting(a, b, mask, maskBytes, reuse).most; \
    } \
    inline uint32_t Get##name##MinTmpSize(KL_SELECT_PARAMETERS) \
    { \
        return kl::scratch::Selecting(a, b, mask, maskBytes, reuse).least; \
    } \
    inline void Get##name##MaxMinTmpSize(KL_SELECT_PARAMETERS, uint32_t& maxValue, uint32_t& minValue) \
    { \
        kl::scratch::Selecting(a, b, mask, maskBytes, reuse).Give(maxValue, minValue); \
    }
KL_SELECTING(Select)
KL_SELECTING(SelectWithBytesMask)

inline void GetPadMaxMinTmpSize(const ge::Shape& shape, uint32_t, uint32_t& maxValue, uint32_t& minValue)
{
    using namespace kl::scratch;
    Sizes{2 * kBlock * RoundUp(Count(shape), 16), 2 * kBlock * 16}.Give(maxValue, minValue);
}

template <class Tiling>
void PadTilingFunc(const ge::Shape& shape, const ge::Shape& unpadded, uint32_t, uint32_t, Tiling& result)
{
    kl::scratch::Store(tiling::PadTiling{uint32_t(shape.GetDim(0)), kl::scratch::Last(shape), kl::scratch::Last(unpadded)}, result);
}

inline void GetUnPadMaxMinTmpSize(const kl::scratch::Platform& chip, const ge::Shape& shape, uint32_t bytes,
                                  uint32_t& maxValue, uint32_t& minValue)
{
    maxValue = minValue = 0;
    if (chip.GetCurNpuArch() != NpuArch::DAV_2201 && !kl::scratch::HasRegisters(chip)) GetPadMaxMinTmpSize(shape, bytes, maxValue, minValue);
}

template <class Tiling>
void UnPadTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, Tiling& result)
{
    kl::scratch::Store(tiling::UnPadTiling{uint32_t(shape.GetDim(0)), kl::scratch::Last(shape)}, result);
}

// Declared, and not simulated, like the functions that they serve.
void GetTransposeMaxMinTmpSize(const ge::Shape&, uint32_t, uint32_t, uint32_t&, uint32_t&);
void GetConfusionTransposeMaxMinTmpSize(const ge::Shape&, uint32_t, uint32_t, uint32_t&, uint32_t&);
template <class Tiling>
void GetTransposeTilingInfo(const ge::Shape&, uint32_t, uint32_t, uint32_t, Tiling&);
template <class Tiling>
void GetConfusionTransposeTilingInfo(const ge::Shape&, uint32_t, uint32_t, uint32_t, Tiling&);

}  // namespace AscendC
