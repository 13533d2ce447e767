// Scratch space and tiling for the softmax family, which works through a tensor a few rows at a time.
#pragma once
#include "kernlint/tiling_api/common.h"

namespace kl::scratch {

struct Softmax {
    uint32_t rows, columns, perBlock;
    uint64_t floatsPerRow;  // of scratch space
    uint64_t leastOnRegisters = 0;  // in floats, where all rows are held at once

    // A row needs some blocks for its results, some copies of itself, and a repeat to work in.
    Softmax(const ge::Shape& shape, uint32_t elementBytes, int blocks, int copies, int repeats = 1)
        : rows(Count(shape) / Last(shape)), columns(Last(shape)), perBlock(kBlock / elementBytes),
          floatsPerRow(blocks * perBlock + copies * uint64_t(columns) + repeats * kFloatsPerRepeat)
    {
    }

    uint32_t Most() const { return std::max(rows * floatsPerRow * kFloat, uint64_t(Least())); }
    uint32_t Least() const { return (HasRegisters() && leastOnRegisters ? leastOnRegisters : floatsPerRow) * kFloat; }

    template <class Plain = AscendC::tiling::SoftMaxTiling>
    Plain Tile(uint32_t scratchBytes) const
    {
        constexpr uint32_t kGroup = 8, kMostInAPass = 64 * 256;
        uint32_t pass = std::min<uint64_t>(scratchBytes / kFloat / floatsPerRow, rows);
        if (pass > kGroup && pass < rows) pass -= pass % kGroup;
        if (pass > kGroup && rows % kGroup == 0 && columns % kFloatsPerRepeat == 0) {
            while (rows % pass) pass -= kGroup;
            while (pass * columns >= kMostInAPass) pass /= 2;
        }
        const uint32_t passes = pass ? rows / pass : 0, rest = pass ? rows % pass : 0;
        return {rows, columns, rows * columns, rows, perBlock, rows * perBlock, pass, columns, pass * columns,
                pass, perBlock, pass * perBlock, passes, rest, rest * columns, rest * perBlock};
    }
};

inline Softmax PlainSoftmax(const ge::Shape& shape, uint32_t bytes)
{
    Softmax plan(shape, bytes, 1, 1);
    const uint64_t inFloats = plan.rows * uint64_t(kFloatsPerBlock + plan.columns) + kRepeat + RoundUp(plan.rows, 8);
    plan.leastOnRegisters = std::max(inFloats, plan.rows * uint64_t(plan.perBlock + plan.columns));
    return plan;
}

inline Softmax FlashSoftmax(const ge::Shape& shape, uint32_t bytes, bool updates)
{
    if (!updates) return PlainSoftmax(shape, bytes);
    Softmax plan = HasRegisters() ? Softmax(shape, bytes, 1, 1) : Softmax(shape, bytes, 4, 2, 0);
    plan.leastOnRegisters = plan.rows * uint64_t(plan.perBlock + plan.columns);
    return plan;
}

inline Softmax FlashSoftmaxV2(const ge::Shape& shape, uint32_t sourceBytes, uint32_t sumBytes, bool updates)
{
    if (HasRegisters() && !updates) return PlainSoftmax(shape, sumBytes);
    const bool widens = sourceBytes < kFloat;
    Softmax plan(shape, sumBytes, 1 + widens, widens);
    const uint64_t perRow = widens ? plan.columns + (sumBytes == kFloat ? 3 : 2) * plan.perBlock : 2 * plan.perBlock;
    plan.leastOnRegisters = RoundUp(plan.rows, kFloatsPerRepeat) * (1 + widens) + plan.rows * perRow;
    return plan;
}

inline Softmax FlashSoftmaxV3(const ge::Shape& shape, uint32_t sumBytes) { return {shape, sumBytes, 5, 2}; }

inline Softmax SoftmaxGradient(const ge::Shape& shape, uint32_t bytes, bool frontOnly)
{
    Softmax plan = bytes < kFloat ? Softmax(shape, bytes, 2, 3) : Softmax(shape, bytes, 2 - frontOnly, 1);
    plan.leastOnRegisters = RoundUp(plan.rows, kFloatsPerRepeat) * (2 - frontOnly);
    return plan;
}

}  // namespace kl::scratch

namespace AscendC {

#define KL_SOFTMAX_SIZES(name, plan, ...) \
    inline uint32_t Get##name##MaxTmpSize(const ge::Shape& shape, uint32_t bytes, __VA_ARGS__) \
    { \
        return kl::scratch::plan.Most(); \
    } \
    inline uint32_t Get##name##MinTmpSize(const ge::Shape& shape, uint32_t bytes, __VA_ARGS__) \
    { \
        return kl::scratch::plan.Least(); \
    }
KL_SOFTMAX_SIZES(SoftMax, PlainSoftmax(shape, bytes), bool)
KL_SOFTMAX_SIZES(LogSoftMax, PlainSoftmax(shape, bytes), bool)
KL_SOFTMAX_SIZES(SoftMaxFlash, FlashSoftmax(shape, bytes, updates), bool updates, bool)
KL_SOFTMAX_SIZES(SoftMaxGrad, SoftmaxGradient(shape, bytes, frontOnly), bool frontOnly, bool)
KL_SOFTMAX_SIZES(SoftMaxFlashV2, FlashSoftmaxV2(shape, bytes, sumBytes, updates), uint32_t sumBytes, bool updates,
                 bool = false, bool = false)

inline void GetSoftMaxFlashV3MaxMinTmpSize(const ge::Shape& shape, uint32_t, uint32_t sumBytes, uint32_t& maxValue,
                                           uint32_t& minValue, bool updates, bool = false)
{
    using namespace kl::scratch;
    const Softmax plan = HasRegisters() ? Softmax(shape, sumBytes, updates, 1) : FlashSoftmaxV3(shape, sumBytes);
    maxValue = plan.Most(), minValue = HasRegisters() ? plan.Most() : plan.Least();
}

template <class Tiling>
void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t bytes, uint32_t scratchBytes, Tiling& result)
{
    kl::scratch::Store(kl::scratch::PlainSoftmax(shape, bytes).Tile(scratchBytes), result);
}

template <class Tiling>
void LogSoftMaxTilingFunc(const ge::Shape& shape, uint32_t bytes, uint32_t scratchBytes, Tiling& result)
{
    kl::scratch::Store(kl::scratch::PlainSoftmax(shape, bytes).Tile<tiling::LogSoftMaxTiling>(scratchBytes), result);
}

template <class Tiling>
void SoftMaxFlashTilingFunc(const ge::Shape& shape, uint32_t bytes, uint32_t scratchBytes, Tiling& result,
                            bool updates = false)
{
    kl::scratch::Store(kl::scratch::FlashSoftmax(shape, bytes, updates).Tile(scratchBytes), result);
}

template <class Tiling>
void SoftMaxGradTilingFunc(const ge::Shape& shape, uint32_t bytes, uint32_t scratchBytes, Tiling& result,
                           bool frontOnly = false)
{
    kl::scratch::Store(kl::scratch::SoftmaxGradient(shape, bytes, frontOnly).Tile(scratchBytes), result);
}

template <class Tiling>
void SoftMaxFlashV2TilingFunc(const ge::Shape& shape, uint32_t sourceBytes, uint32_t sumBytes, uint32_t scratchBytes,
                              Tiling& result, bool updates, bool = false, bool = false)
{
    kl::scratch::Store(kl::scratch::FlashSoftmaxV2(shape, sourceBytes, sumBytes, updates).Tile(scratchBytes), result);
}

template <class Tiling>
void SoftMaxFlashV3TilingFunc(const ge::Shape& shape, uint32_t, uint32_t sumBytes, uint32_t scratchBytes, Tiling& result,
                              bool, bool = false)
{
    kl::scratch::Store(kl::scratch::FlashSoftmaxV3(shape, sumBytes).Tile(scratchBytes), result);
}

inline bool IsBasicBlockInSoftMax(const tiling::SoftMaxTiling& plan, uint32_t bytes = 2)
{
    return plan.tailM == 0 && plan.srcK * bytes >= kl::scratch::kRepeat && plan.srcK < 2048 && plan.srcK % 64 == 0;
}

inline bool IsBasicBlockInSoftMax(const optiling::SoftMaxTiling& plan, uint32_t bytes = 2)
{
    tiling::SoftMaxTiling plain;
    plan.SaveToBuffer(&plain, sizeof plain);
    return IsBasicBlockInSoftMax(plain, bytes);
}

}  // namespace AscendC
