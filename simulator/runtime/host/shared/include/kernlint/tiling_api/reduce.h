// Scratch space for reductions, running sums and sorting.
#pragma once
#include "kernlint/tiling_api/common.h"

namespace kl::scratch {

// A reduction by halves starts with the largest power of two below the count.
inline uint64_t Halved(uint64_t count) { return PowerOfTwoIn(count > 1 ? count - 1 : 1); }

struct Matrix {
    uint64_t rows, columns, elementBytes;

    Matrix(const ge::Shape& shape, uint32_t bytes) : rows(shape.GetDim(0)), columns(shape.GetDim(1)), elementBytes(bytes) {}

    uint64_t RowBytes() const { return RoundUp(columns * elementBytes, kBlock); }
    uint64_t DownColumns() const { return Halved(rows) * RowBytes(); }
    uint64_t HalfRow() const { return rows > 1 ? Halved(columns) : PowerOfTwoIn(columns); }
    uint64_t RowSums() const { return columns <= kFloatsPerRepeat ? 0 : rows * HalfRow() * kFloat; }
    uint64_t RowProducts() const { return std::max<uint64_t>(HalfRow() * kFloat, kBlock) + rows * kBlock + kRepeat; }
    uint64_t RowTruths() const { return 2 * RowBytes() + rows * kBlock; }
    uint64_t RowExtremes() const
    {
        const uint64_t bytes = columns * elementBytes;
        return rows * (bytes <= kBlock ? 0 : bytes < kRepeat ? kBlock : kRepeat);
    }
};

inline uint64_t RepeatsFor(uint64_t count, uint32_t elementBytes) { return RoundUp(count * elementBytes, kRepeat) / kRepeat; }

}  // namespace kl::scratch

namespace AscendC {

#define KL_REDUCTION(name, elementBytes, alongRows) \
    inline void GetReduce##name##MaxMinTmpSize(const ge::Shape& shape, ge::DataType type, ReducePattern pattern, bool, \
                                               bool reuse, uint32_t& maxValue, uint32_t& minValue) \
    { \
        const kl::scratch::Matrix matrix(shape, elementBytes); \
        maxValue = minValue = pattern == ReducePattern::AR ? (alongRows) : reuse ? 0 : matrix.DownColumns(); \
    }
KL_REDUCTION(Sum, sizeof(float), reuse ? 0 : matrix.RowSums())
KL_REDUCTION(Mean, sizeof(float), reuse ? 0 : matrix.RowSums())
KL_REDUCTION(Prod, ge::GetSizeByDataType(type), reuse ? kl::scratch::kRepeat : matrix.RowProducts())
KL_REDUCTION(Max, ge::GetSizeByDataType(type), reuse ? 0 : matrix.RowExtremes())
KL_REDUCTION(Min, ge::GetSizeByDataType(type), reuse ? 0 : matrix.RowExtremes())
KL_REDUCTION(Any, ge::GetSizeByDataType(type), matrix.elementBytes == 1 ? matrix.RowTruths() : reuse ? 0 : matrix.RowExtremes())
KL_REDUCTION(All, ge::GetSizeByDataType(type), matrix.elementBytes == 1 ? matrix.RowTruths() : reuse ? 0 : matrix.RowExtremes())

inline void GetSumMaxMinTmpSize(uint32_t count, uint32_t bytes, bool, uint32_t& maxValue, uint32_t& minValue)
{
    using namespace kl::scratch;
    maxValue = minValue = RoundUp(RepeatsFor(count, bytes) * bytes, kBlock);
}

inline void GetMeanMaxMinTmpSize(uint32_t count, uint32_t bytes, uint32_t sumBytes, bool, uint32_t& maxValue,
                                 uint32_t& minValue)
{
    using namespace kl::scratch;
    const uint64_t widened = sumBytes > bytes ? RoundUp(count, kBlock / bytes) * sumBytes : 0;
    maxValue = minValue = RoundUp(RepeatsFor(count, std::max(bytes, sumBytes)), kBlock) + widened;
}

// Along rows, it transposes 16 of them at a time.
inline void GetCumSumMaxMinTmpSize(const ge::Shape& shape, uint32_t bytes, bool alongRows, bool, uint32_t& maxValue,
                                   uint32_t& minValue)
{
    using namespace kl::scratch;
    const bool widens = bytes < kFloat;
    const uint64_t perRow = shape.GetDim(1) * bytes * (2 + widens);
    if (!alongRows) return Exactly(widens * Count(shape) * kFloat).Give(maxValue, minValue);
    Sizes{RoundUp(shape.GetDim(0), 16) * perRow, 16 * perRow}.Give(maxValue, minValue);
}

// The newer chips sort records of 8 bytes, and the older ones records of 8 elements.
inline uint32_t GetConcatTmpSize(const kl::scratch::Platform& chip, uint32_t count, uint32_t bytes)
{
    return chip.GetCurNpuArch() == NpuArch::DAV_2201 || kl::scratch::HasRegisters(chip) ? 0 : 8 * count * bytes;
}

inline uint32_t GetSortTmpSize(const kl::scratch::Platform& chip, uint32_t count, uint32_t bytes)
{
    return std::max(GetConcatTmpSize(chip, count, bytes), 8 * count);
}

inline void GetSortMaxMinTmpSize(const ge::Shape& shape, ge::DataType valueType, ge::DataType indexType, bool reuse,
                                 const SortConfig& config, uint32_t& maxValue, uint32_t& minValue)
{
    using namespace kl::scratch;
    if (config.type == SortType::MERGE_SORT) return Exactly(8 * Count(shape)).Give(maxValue, minValue);
    const int valueBytes = ge::GetSizeByDataType(valueType);
    const bool makesIndices = config.hasDstIndex && !config.hasSrcIndex;
    const int copied = reuse ? 0 : valueBytes + config.hasSrcIndex * ge::GetSizeByDataType(indexType);
    const int perElement = valueBytes == 1 ? 7 - 2 * makesIndices : 7 + copied + 4 * makesIndices;
    maxValue = minValue = RoundUp(Count(shape), kBlock) * perElement + 2 * kRepeat;
}

inline bool GetTopKMaxMinTmpSize(const kl::scratch::Platform& chip, int32_t inner, int32_t outer, bool, bool hasIndices,
                                 TopKMode mode, bool largest, uint32_t bytes, uint32_t& maxValue, uint32_t& minValue)
{
    const bool byRow = mode == TopKMode::TOPK_NORMAL, is2201 = chip.GetCurNpuArch() == NpuArch::DAV_2201;
    const uint32_t count = byRow ? inner : inner * outer, indexBytes = hasIndices ? 0 : 4;
    maxValue = minValue = chip.GetCurNpuArch() == NpuArch::DAV_2002 ? count * (16 * bytes + 4 * byRow)
                          : byRow                                   ? count * (16 + indexBytes)
                          : is2201                                  ? count * (8 + indexBytes + 4 * !largest) + 64
                                                                    : count * (8 + indexBytes);
    return true;
}

// The simulator takes the shape from the kernel's TopKInfo.
template <class Tiling>
bool TopKTilingFunc(const kl::scratch::Platform& chip, int32_t inner, int32_t outer, int32_t k, uint32_t bytes,
                    bool hasIndices, TopKMode mode, bool largest, Tiling& result)
{
    uint32_t most, least;
    GetTopKMaxMinTmpSize(chip, inner, outer, false, hasIndices, mode, largest, bytes, most, least);
    tiling::TopkTiling plain{};
    plain.tmpLocalSize = most / bytes;
    plain.allDataSize = inner * outer;
    plain.kAlignFourBytes = kl::scratch::RoundUp(k, 8);
    plain.kAlignTwoBytes = kl::scratch::RoundUp(k, 16);
    kl::scratch::Store(plain, result);
    return true;
}

// Declared, and not simulated: the form that can select by radix.
bool GetTopKMaxMinTmpSize(int32_t, int32_t, int32_t, bool, bool, TopKMode, bool, ge::DataType, const TopKConfig&,
                          uint32_t&, uint32_t&);

}  // namespace AscendC
