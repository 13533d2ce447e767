// The parameter structures of Mmad and Fixpipe.
#pragma once
#include <cstdint>
#include <type_traits>

// A name that starts with V takes a factor for each column.
enum QuantMode_t {
    NoQuant = 0,
    F322F16 = 1,
    VQF322HIF8_PRE = 2,
    QF322HIF8_PRE = 3,
    VQF322HIF8_PRE_HYBRID = 4,
    QF322HIF8_PRE_HYBRID = 5,
    VREQ8 = 8,
    REQ8 = 9,
    VDEQF16 = 10,
    DEQF16 = 11,
    VQF322FP8_PRE = 12,
    QF322FP8_PRE = 13,
    VQF322F32_PRE = 14,
    QF322F32_PRE = 15,
    F322BF16 = 16,
    VQF322B8_PRE = 23,
    QF322B8_PRE = 24,
    VQF322F16_PRE = 31,
    QF322F16_PRE = 32,
    VQF322BF16_PRE = 33,
    QF322BF16_PRE = 34,
    VQS322BF16_PRE = 35,
    QS322BF16_PRE = 36,
};

namespace AscendC {

using ::QuantMode_t;

enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };

struct MmadParams {
    MmadParams() {}
    MmadParams(uint16_t m, uint16_t n, uint16_t k, bool isBias, int32_t fmOffset, bool enSsparse, bool enWinogradA,
               bool enWinogradB)
        : m(m),
          n(n),
          k(k),
          isBias(isBias),
          fmOffset(fmOffset),
          enSsparse(enSsparse),
          enWinogradA(enWinogradA),
          enWinogradB(enWinogradB)
    {
    }
    MmadParams(uint16_t m, uint16_t n, uint16_t k, uint8_t unitFlag, bool cmatrixSource, bool cmatrixInitVal)
        : m(m), n(n), k(k), unitFlag(unitFlag), cmatrixSource(cmatrixSource), cmatrixInitVal(cmatrixInitVal)
    {
    }

    uint16_t m = 0;
    uint16_t n = 0;
    uint16_t k = 0;
    bool isBias = false;
    int32_t fmOffset = 0;
    bool enSsparse = false;
    bool enWinogradA = false;
    bool enWinogradB = false;
    uint8_t unitFlag = 0;
    bool cmatrixSource = false;
    bool cmatrixInitVal = true;
    bool kDirectionAlign = false;
    bool disableGemv = false;
};

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };

struct FixpipeConfig {
    constexpr FixpipeConfig(CO2Layout format, bool isToUB = false) : format(format), isToUB(isToUB) {}

    CO2Layout format;
    bool isToUB;
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR},
    CFG_COLUMN_MAJOR{CO2Layout::COLUMN_MAJOR};

struct FixpipeParamsV220 {
    FixpipeParamsV220() {}
    FixpipeParamsV220(uint16_t nSize, uint16_t mSize, uint16_t srcStride, uint32_t dstStride, bool reluEn)
        : nSize(nSize), mSize(mSize), srcStride(srcStride), dstStride(dstStride), reluEn(reluEn)
    {
    }
    FixpipeParamsV220(uint16_t nSize, uint16_t mSize, uint16_t srcStride, uint32_t dstStride, bool reluEn,
                      QuantMode_t quantPre, uint64_t deqScalar, uint16_t ndNum, uint16_t srcNdStride,
                      uint16_t dstNdStride, uint8_t unitFlag, bool isChannelSplit = false)
        : nSize(nSize),
          mSize(mSize),
          srcStride(srcStride),
          dstStride(dstStride),
          reluEn(reluEn),
          quantPre(quantPre),
          deqScalar(deqScalar),
          ndNum(ndNum),
          srcNdStride(srcNdStride),
          dstNdStride(dstNdStride),
          unitFlag(unitFlag),
          isChannelSplit(isChannelSplit)
    {
    }

    uint16_t nSize = 0;
    uint16_t mSize = 0;
    uint16_t srcStride = 0;
    uint32_t dstStride = 0;
    bool reluEn = false;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint16_t ndNum = 1;
    uint16_t srcNdStride = 0;
    uint16_t dstNdStride = 0;
    uint8_t unitFlag = 0;
    bool isChannelSplit = false;
};
using FixpipeParamsM300 = FixpipeParamsV220;

struct Nz2NdParams {
    Nz2NdParams() {}
    Nz2NdParams(uint16_t ndNum, uint16_t srcNdStride, uint32_t dstNdStride)
        : ndNum(ndNum), srcNdStride(srcNdStride), dstNdStride(dstNdStride)
    {
    }

    uint16_t ndNum = 1;
    uint16_t srcNdStride = 0;
    uint32_t dstNdStride = 0;
};

struct Nz2DnParams {
    Nz2DnParams() {}
    Nz2DnParams(uint16_t dnNum, uint16_t srcNzMatrixStride, uint32_t dstDnMatrixStride, uint16_t srcNzC0Stride)
        : dnNum(dnNum),
          srcNzMatrixStride(srcNzMatrixStride),
          dstDnMatrixStride(dstDnMatrixStride),
          srcNzC0Stride(srcNzC0Stride)
    {
    }

    uint16_t dnNum = 1;
    uint16_t srcNzMatrixStride = 0;
    uint32_t dstDnMatrixStride = 0;
    uint16_t srcNzC0Stride = 0;
};

// What the 950's parameters have in every layout.
struct FixpipeSizes {
    FixpipeSizes() {}
    FixpipeSizes(uint16_t nSize, uint16_t mSize, uint16_t srcStride, uint32_t dstStride)
        : nSize(nSize), mSize(mSize), srcStride(srcStride), dstStride(dstStride)
    {
    }

    uint16_t nSize = 0;
    uint16_t mSize = 0;
    uint16_t srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    bool reluEn = false;
    uint8_t unitFlag = 0;
    uint8_t dualDstCtl = 0;
    bool subBlockId = false;
    bool isChannelSplit = false;
};

template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 : FixpipeSizes {
    using FixpipeSizes::FixpipeSizes;

    std::conditional_t<format == CO2Layout::NZ, uint8_t,
                       std::conditional_t<format == CO2Layout::ROW_MAJOR, Nz2NdParams, Nz2DnParams>>
        params{};
};
template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsC310 : FixpipeParamsArch3510<format> {
    using FixpipeParamsArch3510<format>::FixpipeParamsArch3510;
};

struct DataCopyCO12DstParams {
    DataCopyCO12DstParams() {}
    DataCopyCO12DstParams(uint16_t nSize, uint16_t mSize, uint32_t dstStride, uint16_t srcStride, QuantMode_t quantPre,
                          uint8_t reluPre, bool channelSplit, bool nz2ndEn)
        : nSize(nSize),
          mSize(mSize),
          dstStride(dstStride),
          srcStride(srcStride),
          quantPre(quantPre),
          reluPre(reluPre),
          channelSplit(channelSplit),
          nz2ndEn(nz2ndEn)
    {
    }

    uint16_t nSize = 0;
    uint16_t mSize = 0;
    uint32_t dstStride = 0;
    uint16_t srcStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint8_t reluPre = 0;
    bool channelSplit = false;
    bool nz2ndEn = false;
    uint8_t unitFlag = 0;
    uint8_t sid = 0;
};

}  // namespace AscendC
