// The tiling structures of the high-level functions, as they lie in an operator's tiling data.
// The simulator reads only the shapes in them.
#pragma once
#include <cstdint>

struct LogSoftMaxTiling {
    uint32_t srcM, srcK, srcSize, outMaxM, outMaxK, outMaxSize, splitM, splitK, splitSize, reduceM, reduceK, reduceSize,
        rangeM, tailM, tailSplitSize, tailReduceSize;
};

struct SoftMaxTiling {
    uint32_t srcM, srcK, srcSize, outMaxM, outMaxK, outMaxSize, splitM, splitK, splitSize, reduceM, reduceK, reduceSize,
        rangeM, tailM, tailSplitSize, tailReduceSize;
};

struct TCubeTiling {
    int32_t usedCoreNum, M, N, Ka, Kb, singleCoreM, singleCoreN, singleCoreK, baseM, baseN, baseK, depthA1, depthB1,
        stepM, stepN, isBias, transLength, iterateOrder, shareMode, shareL1Size, shareL0CSize, shareUbSize, batchM,
        batchN, singleBatchM, singleBatchN, stepKa, stepKb, depthAL1CacheUB, depthBL1CacheUB, dbL0A, dbL0B, dbL0C,
        ALayoutInfoB, ALayoutInfoS, ALayoutInfoN, ALayoutInfoG, ALayoutInfoD, BLayoutInfoB, BLayoutInfoS, BLayoutInfoN,
        BLayoutInfoG, BLayoutInfoD, CLayoutInfoB, CLayoutInfoS1, CLayoutInfoN, CLayoutInfoG, CLayoutInfoS2, BatchNum,
        mxTypePara;
};

struct BatchNormTiling {
    uint32_t originalBLength, meanVarSize, meanTmpTensorPos, varianceTmpTensorPos, tmpBufSize, oneTmpSize,
        firstTmpStartPos, secondTmpStartPos, thirdTmpStartPos, loopRound, inputTailSize, inputTailPos, meanVarTailSize,
        meanVarTailPos, bshCurLength, shCurLength;
    float firstDimValueBack;
    uint32_t castHalfRepStride, shCurLengthBlockNum, castHalfOutRepStride;
};

struct DeepNormTiling {
    uint32_t bLength, sLength, hLength, originalHLength, inputXSize, meanVarSize, numberOfTmpBuf, meanTmpTensorPos,
        meanTmpTensorSize, varianceTmpTensorPos, varianceTmpTensorSize, tmpBufSize, oneTmpSize, firstTmpStartPos,
        secondTmpStartPos, thirdTmpStartPos, loopRound, inputRoundSize, inputTailSize, inputTailPos, meanVarRoundSize,
        meanVarTailSize, meanVarTailPos, bshCurLength, bsCurLength;
    float lastDimValueBack;
};

struct GroupNormTiling {
    uint32_t n, c, hw, g, d, hwAlignSize, dhwAlignSize, inputXSize, meanVarSize, numberOfTmpBuf, meanTmpTensorPos,
        meanTmpTensorSize, varianceTmpTensorPos, varianceTmpTensorSize, tmpBufSize, oneTmpSize, firstTmpStartPos,
        secondTmpStartPos, thirdTmpStartPos, loopRound, inputRoundSize, inputTailSize, inputTailPos, meanVarRoundSize,
        meanVarTailSize, meanVarTailPos, bshCurLength, bsCurLength;
    float factor;
    bool smallShape;
};

struct LayerNormGradBetaTiling {
    uint32_t stackBufferSize, bLength, sLength, hLength, originalHLength, bshLength, bsLength, oneCalSize,
        numberOfTmpBuf, loopRound, inputTailSize, inputTailPos, bsTailSize, bshCurLength, bsCurLength,
        gammaTempTensorPos, betaTempTensorPos, inputDyTmpTensorPos, resForGammaTmpTensorPos, reserved;
};

struct LayerNormGradTiling {
    uint32_t stackBufferSize, bLength, sLength, hLength, originalHLength, oneCalSize, nohCalSize, loopNum, tailSize,
        nohTailSize, tmpTensorBSHPos, tmpTensorBSHSize, pdVarTensorPos, pdVarTensorSize, pdMeanTensorPos,
        pdMeanTensorSize, x1TensorPos, x1TensorSize, x2TensorPos, x2TensorSize, x3TensorPos, x3TensorSize, tmpTensorPos,
        tmpTensorSize, tmpTensor1Pos, tmpTensor1Size, tmpTensor2Pos, tmpTensor2Size, lastDimValueBack,
        lastDimValueBackMulTwo;
};

struct LayerNormTiling {
    uint32_t bLength, sLength, hLength, originalHLength, inputXSize, meanVarSize, numberOfTmpBuf, meanTmpTensorPos,
        meanTmpTensorSize, varianceTmpTensorPos, varianceTmpTensorSize, tmpBufSize, oneTmpSize, firstTmpStartPos,
        secondTmpStartPos, thirdTmpStartPos, loopRound, inputRoundSize, inputTailSize, inputTailPos, meanVarRoundSize,
        meanVarTailSize, meanVarTailPos, bshCurLength, bsCurLength;
    float lastDimValueBack;
};

struct LayerNormSeparateTiling {
    uint32_t aLength, rLength, halfAddRepeatTimes, rHeadLength;
    float k2Rec, k2RRec;
    uint32_t inputXSize, meanVarSize, numberOfTmpBuf, varianceTmpTensorPos, varianceTmpTensorSize, tmpBufSize,
        oneTmpSize, firstTmpStartPos, secondTmpStartPos, thirdTmpStartPos, loopRound, inputRoundSize, inputTailSize,
        inputTailPos, meanVarRoundSize, meanVarTailSize, meanVarTailPos, arCurLength, aCurLength;
    float rValueBack;
};

struct RmsNormTiling {
    uint32_t bLength, sLength, hLength, originalHLength;
    float reciprocalOfHLength;
    uint32_t mainBshLength, mainBsLength, mainBsLengthAlign, loopRound, inputTailPos, tailBshLength, tailBsLength;
};

struct UnPadTiling {
    uint32_t srcHeight, srcWidth, tmpBuffer1BlockNum, tmpBuffer1RowNum, tmpBuffer2Offset, widthTiling, widthFractal,
        widthFractalTail;
};

struct PadTiling {
    uint32_t srcHeight, srcWidth, srcOriWidth, widthWithoutLastBlock, blocksPerRow, heightTiling, heightFractal,
        heightFractalTail, mainLoopOffset, tailBlockOffset, tmpBuffer1BlockNum, tmpBuffer1RowNum, tmpBuffer2Offset,
        widthTiling, widthFractal, widthFractalTail, widthFractalTailAlingned, brcbTiling, brcbFractal, brcbFractalTail,
        maxRepeatTimes, brcbTilingRepeatTimes, brcbTilingRepeatTimesTail, brcbFractalTailRepeatTimes,
        brcbFractalTailRepeatTimesTail, reserved;
};

struct TopkTiling {
    int32_t tmpLocalSize, allDataSize, innerDataSize;
    uint32_t sortRepeat;
    int32_t mrgSortRepeat, kAlignFourBytes, kAlignTwoBytes, maskOffset, maskVreducev2FourBytes, maskVreducev2TwoBytes,
        mrgSortSrc1offset, mrgSortSrc2offset, mrgSortSrc3offset, mrgSortTwoQueueSrc1Offset, mrgFourQueueTailPara1,
        mrgFourQueueTailPara2, srcIndexOffset;
    uint32_t copyUbToUbBlockCount;
    int32_t topkMrgSrc1MaskSizeOffset, topkNSmallSrcIndexOffset;
    uint32_t vreduceValMask0, vreduceValMask1, vreduceIdxMask0, vreduceIdxMask1;
    uint16_t vreducehalfValMask0, vreducehalfValMask1, vreducehalfValMask2, vreducehalfValMask3, vreducehalfValMask4,
        vreducehalfValMask5, vreducehalfValMask6, vreducehalfValMask7;
};

struct ConfusionTransposeTiling {
    uint32_t param0, param1, param2, param3, param4, param5, param6, param7, param8, param9, param10, param11, param12,
        param13, param14, param15, param16, param17;
};

namespace AscendC::tiling {
using ::LogSoftMaxTiling, ::SoftMaxTiling, ::TCubeTiling, ::BatchNormTiling, ::DeepNormTiling, ::GroupNormTiling,
    ::LayerNormGradBetaTiling, ::LayerNormGradTiling, ::LayerNormTiling, ::LayerNormSeparateTiling, ::RmsNormTiling,
    ::UnPadTiling, ::PadTiling, ::TopkTiling, ::ConfusionTransposeTiling;
}
