// The parameter structures of DataCopy and DataCopyPad.
#pragma once
#include <cstdint>

namespace AscendC {

enum class PaddingMode : uint8_t { Normal, Compact };
enum class DataCopyMVType : uint8_t { UB_TO_OUT, OUT_TO_UB };
enum class BlockMode : uint8_t { BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR };

struct DataCopyParams {
    DataCopyParams() {}
    DataCopyParams(uint16_t count, uint16_t length, uint16_t sourceGap, uint16_t destinationGap)
        : blockCount(count), blockLen(length), srcGap(sourceGap), dstGap(destinationGap)
    {}

    uint16_t blockCount = 1;
    uint16_t blockLen = 0;
    union {
        uint16_t srcGap = 0;
        uint16_t srcStride;
    };
    union {
        uint16_t dstGap = 0;
        uint16_t dstStride;
    };
};

// The gaps are signed 64-bit numbers on the 950. For the 910B the runtime keeps their low 32 bits.
struct DataCopyExtParams {
    DataCopyExtParams() {}
    DataCopyExtParams(uint16_t count, uint32_t length, int64_t sourceGap, int64_t destinationGap, uint32_t reserved)
        : blockCount(count), blockLen(length), srcStride(sourceGap), dstStride(destinationGap), rsv(reserved)
    {}

    uint16_t blockCount = 1;
    uint32_t blockLen = 0;
    int64_t srcStride = 0;
    int64_t dstStride = 0;
    uint32_t rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
    DataCopyPadExtParams() {}
    DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
        : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value)
    {}

    bool isPad = false;
    uint8_t leftPadding = 0;
    uint8_t rightPadding = 0;
    T paddingValue{};
};

// Its value is a bit pattern.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
    using DataCopyPadExtParams::DataCopyPadExtParams;
};

// Only the cube unit's copies read these.
struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
};

struct SliceInfo {
    SliceInfo() {}
    SliceInfo(uint32_t start, uint32_t end, uint32_t gap, uint32_t burst, uint32_t extent = 0)
        : startIndex(start), endIndex(end), stride(gap), burstLen(burst), shapeValue(extent)
    {}

    uint32_t startIndex = 0;
    uint32_t endIndex = 31;
    uint32_t stride = 0;
    uint32_t burstLen = 32;
    uint32_t shapeValue = 0;
};

// These two have constructors so that four values in braces can only be DataCopyParams.
struct Nd2NzParams {
    Nd2NzParams() {}
    Nd2NzParams(uint16_t matrices, uint16_t rows, uint32_t columns, uint64_t srcMatrixStride, uint64_t srcRowStride,
                uint16_t dstBlockStride, uint16_t dstRowStride, uint32_t dstMatrixStride)
        : ndNum(matrices),
          nValue(rows),
          dValue(columns),
          srcNdMatrixStride(srcMatrixStride),
          srcDValue(srcRowStride),
          dstNzC0Stride(dstBlockStride),
          dstNzNStride(dstRowStride),
          dstNzMatrixStride(dstMatrixStride)
    {
    }

    uint16_t ndNum = 0;
    uint16_t nValue = 0;
    uint32_t dValue = 0;
    uint64_t srcNdMatrixStride = 0;
    uint64_t srcDValue = 0;
    uint16_t dstNzC0Stride = 0;
    uint16_t dstNzNStride = 0;
    uint32_t dstNzMatrixStride = 0;
};

struct Nz2NdParamsFull {
    Nz2NdParamsFull() {}
    Nz2NdParamsFull(uint16_t matrices, uint16_t rows, uint16_t columns, uint16_t srcMatrixStride,
                    uint16_t srcBlockStride, uint16_t dstRowStride, uint16_t dstMatrixStride)
        : ndNum(matrices),
          nValue(rows),
          dValue(columns),
          srcNdMatrixStride(srcMatrixStride),
          srcNStride(srcBlockStride),
          dstDStride(dstRowStride),
          dstNdMatrixStride(dstMatrixStride)
    {
    }

    uint16_t ndNum = 1;
    uint16_t nValue = 0;
    uint16_t dValue = 0;
    uint16_t srcNdMatrixStride = 1;
    uint16_t srcNStride = 0;
    uint16_t dstDStride = 0;
    uint16_t dstNdMatrixStride = 1;
};

struct LoopModeParams {
    LoopModeParams() {}
    LoopModeParams(uint32_t size1, uint32_t size2, uint64_t source1, uint64_t destination1, uint64_t source2,
                   uint64_t destination2)
        : loop1Size(size1), loop2Size(size2), loop1SrcStride(source1), loop1DstStride(destination1),
          loop2SrcStride(source2), loop2DstStride(destination2)
    {}

    uint32_t loop1Size = 0;
    uint32_t loop2Size = 0;
    uint64_t loop1SrcStride = 0;
    uint64_t loop1DstStride = 0;
    uint64_t loop2SrcStride = 0;
    uint64_t loop2DstStride = 0;
};

struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xffff;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad;
    uint16_t loopRpSize = unsetPad;
    bool ascOptimize = false;
};
inline constexpr NdDmaConfig kDefaultNdDmaConfig;
inline constexpr NdDmaConfig kDefaultMultiCopyConfig;
using MultiCopyConfig = NdDmaConfig;

// Innermost dimension first; everything in elements.
template <uint8_t dims>
struct MultiCopyLoopInfo {
    uint64_t loopSrcStride[dims] = {};
    uint32_t loopDstStride[dims] = {};
    uint32_t loopSize[dims] = {};
    uint8_t loopLpSize[dims] = {};
    uint8_t loopRpSize[dims] = {};
};
template <typename T, uint8_t dims>
struct MultiCopyParams {
    MultiCopyLoopInfo<dims> loopInfo;
    T constantValue;
};
template <uint8_t dims>
using NdDmaLoopInfo = MultiCopyLoopInfo<dims>;
template <typename T, uint8_t dims>
using NdDmaParams = MultiCopyParams<T, dims>;

}  // namespace AscendC
