// The parameter structures of the calls that fill L1, L0A and L0B.
#pragma once
#include <cstdint>

namespace AscendC {

struct Dn2NzParams {
    Dn2NzParams() {}
    Dn2NzParams(uint16_t dnNum, uint16_t nValue, uint32_t dValue, uint64_t srcDnMatrixStride, uint64_t srcDValue,
                uint16_t dstNzC0Stride, uint16_t dstNzNStride, uint32_t dstNzMatrixStride)
        : dnNum(dnNum),
          nValue(nValue),
          dValue(dValue),
          srcDnMatrixStride(srcDnMatrixStride),
          srcDValue(srcDValue),
          dstNzC0Stride(dstNzC0Stride),
          dstNzNStride(dstNzNStride),
          dstNzMatrixStride(dstNzMatrixStride)
    {
    }

    uint16_t dnNum = 0;
    uint16_t nValue = 0;
    uint32_t dValue = 0;
    uint64_t srcDnMatrixStride = 0;
    uint64_t srcDValue = 0;
    uint16_t dstNzC0Stride = 0;
    uint16_t dstNzNStride = 0;
    uint32_t dstNzMatrixStride = 0;
};

struct LoadData2DParams {
    LoadData2DParams() {}
    LoadData2DParams(uint16_t startIndex, uint8_t repeatTimes, uint16_t srcStride, uint8_t sid, uint16_t dstGap,
                     bool ifTranspose, uint8_t addrMode)
        : startIndex(startIndex),
          repeatTimes(repeatTimes),
          srcStride(srcStride),
          sid(sid),
          dstGap(dstGap),
          ifTranspose(ifTranspose),
          addrMode(addrMode)
    {
    }

    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0;
    uint8_t sid = 0;
    uint16_t dstGap = 0;
    bool ifTranspose = false;
    uint8_t addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2DParamsV2 {
    LoadData2DParamsV2() {}
    LoadData2DParamsV2(uint32_t mStartPosition, uint32_t kStartPosition, uint16_t mStep, uint16_t kStep,
                       int32_t srcStride, uint16_t dstStride, bool ifTranspose, uint8_t sid)
        : mStartPosition(mStartPosition),
          kStartPosition(kStartPosition),
          mStep(mStep),
          kStep(kStep),
          srcStride(srcStride),
          dstStride(dstStride),
          ifTranspose(ifTranspose),
          sid(sid)
    {
    }

    uint32_t mStartPosition = 0;
    uint32_t kStartPosition = 0;
    uint16_t mStep = 0;
    uint16_t kStep = 0;
    int32_t srcStride = 0;
    uint16_t dstStride = 0;
    bool ifTranspose = false;
    uint8_t sid = 0;
};

struct LoadData2DMxParams {
    LoadData2DMxParams() {}
    LoadData2DMxParams(uint16_t xStartPosition, uint16_t yStartPosition, uint8_t xStep, uint8_t yStep,
                       uint16_t srcStride, uint16_t dstStride)
        : xStartPosition(xStartPosition),
          yStartPosition(yStartPosition),
          xStep(xStep),
          yStep(yStep),
          srcStride(srcStride),
          dstStride(dstStride)
    {
    }

    uint16_t xStartPosition = 0;
    uint16_t yStartPosition = 0;
    uint8_t xStep = 0;
    uint8_t yStep = 0;
    uint16_t srcStride = 0;
    uint16_t dstStride = 0;
};

struct LoadData2dTransposeParams {
    LoadData2dTransposeParams() {}
    LoadData2dTransposeParams(uint16_t startIndex, uint8_t repeatTimes, uint16_t srcStride, uint16_t dstGap,
                              uint16_t dstFracGap, uint8_t addrMode = 0)
        : startIndex(startIndex),
          repeatTimes(repeatTimes),
          srcStride(srcStride),
          dstGap(dstGap),
          dstFracGap(dstFracGap),
          addrMode(addrMode)
    {
    }

    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0;
    uint16_t dstGap = 0;
    uint16_t dstFracGap = 0;
    uint8_t addrMode = 0;
};

struct LoadData2dTransposeParamsV2 {
    LoadData2dTransposeParamsV2() {}
    LoadData2dTransposeParamsV2(uint16_t startIndex, uint8_t repeatTimes, uint16_t srcStride, uint16_t dstGap,
                                uint16_t dstFracGap, uint16_t srcFracGap, uint8_t addrMode = 0)
        : startIndex(startIndex),
          repeatTimes(repeatTimes),
          srcStride(srcStride),
          dstGap(dstGap),
          dstFracGap(dstFracGap),
          srcFracGap(srcFracGap),
          addrMode(addrMode)
    {
    }

    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0;
    uint16_t dstGap = 0;
    uint16_t dstFracGap = 0;
    uint16_t srcFracGap = 0;
    uint8_t addrMode = 0;
};

// LoadData3DParamsV2 without its padding value.
struct LoadData3DShape {
    uint8_t padList[4] = {};  // left, right, top, bottom
    uint16_t l1H = 0, l1W = 0, channelSize = 0;
    uint16_t kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
};

template <typename T>
struct LoadData3DParamsV2 : LoadData3DShape {
    LoadData3DParamsV2() {}
    LoadData3DParamsV2(const uint8_t pads[4], uint16_t height, uint16_t width, uint16_t channels, uint16_t k,
                       uint16_t m, uint16_t kStart, uint16_t mStart, uint8_t stepW, uint8_t stepH, uint8_t sideW,
                       uint8_t sideH, uint8_t dilationW, uint8_t dilationH, bool transposes, bool smallK, T padValue,
                       bool wideW = false, bool wideH = false, bool rightMap = false)
        : LoadData3DShape{{pads[0], pads[1], pads[2], pads[3]},
                          height,
                          width,
                          channels,
                          k,
                          m,
                          kStart,
                          mStart,
                          stepW,
                          stepH,
                          sideW,
                          sideH,
                          dilationW,
                          dilationH,
                          transposes,
                          smallK,
                          wideW,
                          wideH,
                          rightMap},
          padValue(padValue)
    {
    }

    T padValue = 0;
};

struct LoadData3DParamsV2Pro {
    LoadData3DParamsV2Pro() {}
    LoadData3DParamsV2Pro(uint16_t channelSize, bool enTranspose, bool enSmallK, bool filterSizeW, bool filterSizeH,
                          bool fMatrixCtrl, uint64_t extConfig, uint64_t filterConfig)
        : channelSize(channelSize),
          enTranspose(enTranspose),
          enSmallK(enSmallK),
          filterSizeW(filterSizeW),
          filterSizeH(filterSizeH),
          fMatrixCtrl(fMatrixCtrl),
          extConfig(extConfig),
          filterConfig(filterConfig)
    {
    }

    uint16_t channelSize = 0;
    bool enTranspose = false;
    bool enSmallK = false;
    bool filterSizeW = false;
    bool filterSizeH = false;
    bool fMatrixCtrl = false;
    uint64_t extConfig = 0;
    uint64_t filterConfig = 0x010101010101;
};

struct IsResetLoad3dConfig {
    constexpr IsResetLoad3dConfig(bool setsMap = true, bool setsPadding = true)
        : isSetFMatrix(setsMap), isSetPadding(setsPadding)
    {
    }

    bool isSetFMatrix;
    bool isSetPadding;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG;

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

struct LoadDataRepeatParam {
    LoadDataRepeatParam() {}
    LoadDataRepeatParam(uint16_t repeatStride, uint8_t repeatTime, uint8_t repeatMode, uint16_t dstStride = 0)
        : repeatStride(repeatStride), repeatTime(repeatTime), repeatMode(repeatMode), dstStride(dstStride)
    {
    }

    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1;
    uint8_t repeatMode = 0;
    uint16_t dstStride = 0;
};
using LoadDataRepeatParamWithStride = LoadDataRepeatParam;

template <typename T>
struct InitConstValueParams {
    InitConstValueParams() {}
    InitConstValueParams(uint16_t repeatTimes, uint16_t blockNum, uint16_t dstGap, T initValue)
        : repeatTimes(repeatTimes), blockNum(blockNum), dstGap(dstGap), initValue(initValue)
    {
    }
    InitConstValueParams(uint16_t repeatTimes, T initValue) : repeatTimes(repeatTimes), initValue(initValue) {}

    uint16_t repeatTimes = 0;
    uint16_t blockNum = 0;
    uint16_t dstGap = 0;
    T initValue = 0;
};

}  // namespace AscendC
