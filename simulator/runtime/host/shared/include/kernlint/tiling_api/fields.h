// The fields of the high-level functions' tiling structures, in order.
// `U` is a uint32_t and `I` an int32_t. `T` names its type.
#pragma once

#define KL_FIELDS_LogSoftMaxTiling KL_FIELDS_SoftMaxTiling

#define KL_FIELDS_SoftMaxTiling(U, I, T) \
    U(srcM) U(srcK) U(srcSize) U(outMaxM) U(outMaxK) U(outMaxSize) U(splitM) U(splitK) U(splitSize) U(reduceM) \
    U(reduceK) U(reduceSize) U(rangeM) U(tailM) U(tailSplitSize) U(tailReduceSize)

#define KL_FIELDS_TCubeTiling(U, I, T) \
    I(usedCoreNum) I(M) I(N) I(Ka) I(Kb) I(singleCoreM) I(singleCoreN) I(singleCoreK) I(baseM) I(baseN) I(baseK) \
    I(depthA1) I(depthB1) I(stepM) I(stepN) I(isBias) I(transLength) I(iterateOrder) I(shareMode) I(shareL1Size) \
    I(shareL0CSize) I(shareUbSize) I(batchM) I(batchN) I(singleBatchM) I(singleBatchN) I(stepKa) I(stepKb) \
    I(depthAL1CacheUB) I(depthBL1CacheUB) I(dbL0A) I(dbL0B) I(dbL0C) I(ALayoutInfoB) I(ALayoutInfoS) I(ALayoutInfoN) \
    I(ALayoutInfoG) I(ALayoutInfoD) I(BLayoutInfoB) I(BLayoutInfoS) I(BLayoutInfoN) I(BLayoutInfoG) I(BLayoutInfoD) \
    I(CLayoutInfoB) I(CLayoutInfoS1) I(CLayoutInfoN) I(CLayoutInfoG) I(CLayoutInfoS2) I(BatchNum) I(mxTypePara)

#define KL_FIELDS_BatchNormTiling(U, I, T) \
    U(originalBLength) U(meanVarSize) U(meanTmpTensorPos) U(varianceTmpTensorPos) U(tmpBufSize) U(oneTmpSize) \
    U(firstTmpStartPos) U(secondTmpStartPos) U(thirdTmpStartPos) U(loopRound) U(inputTailSize) U(inputTailPos) \
    U(meanVarTailSize) U(meanVarTailPos) U(bshCurLength) U(shCurLength) T(float, firstDimValueBack) \
    U(castHalfRepStride) U(shCurLengthBlockNum) U(castHalfOutRepStride)

#define KL_FIELDS_DeepNormTiling(U, I, T) \
    U(bLength) U(sLength) U(hLength) U(originalHLength) U(inputXSize) U(meanVarSize) U(numberOfTmpBuf) \
    U(meanTmpTensorPos) U(meanTmpTensorSize) U(varianceTmpTensorPos) U(varianceTmpTensorSize) U(tmpBufSize) \
    U(oneTmpSize) U(firstTmpStartPos) U(secondTmpStartPos) U(thirdTmpStartPos) U(loopRound) U(inputRoundSize) \
    U(inputTailSize) U(inputTailPos) U(meanVarRoundSize) U(meanVarTailSize) U(meanVarTailPos) U(bshCurLength) \
    U(bsCurLength) T(float, lastDimValueBack)

#define KL_FIELDS_GroupNormTiling(U, I, T) \
    U(n) U(c) U(hw) U(g) U(d) U(hwAlignSize) U(dhwAlignSize) U(inputXSize) U(meanVarSize) U(numberOfTmpBuf) \
    U(meanTmpTensorPos) U(meanTmpTensorSize) U(varianceTmpTensorPos) U(varianceTmpTensorSize) U(tmpBufSize) \
    U(oneTmpSize) U(firstTmpStartPos) U(secondTmpStartPos) U(thirdTmpStartPos) U(loopRound) U(inputRoundSize) \
    U(inputTailSize) U(inputTailPos) U(meanVarRoundSize) U(meanVarTailSize) U(meanVarTailPos) U(bshCurLength) \
    U(bsCurLength) T(float, factor) T(bool, smallShape)

#define KL_FIELDS_LayerNormGradBetaTiling(U, I, T) \
    U(stackBufferSize) U(bLength) U(sLength) U(hLength) U(originalHLength) U(bshLength) U(bsLength) U(oneCalSize) \
    U(numberOfTmpBuf) U(loopRound) U(inputTailSize) U(inputTailPos) U(bsTailSize) U(bshCurLength) U(bsCurLength) \
    U(gammaTempTensorPos) U(betaTempTensorPos) U(inputDyTmpTensorPos) U(resForGammaTmpTensorPos) U(reserved)

#define KL_FIELDS_LayerNormGradTiling(U, I, T) \
    U(stackBufferSize) U(bLength) U(sLength) U(hLength) U(originalHLength) U(oneCalSize) U(nohCalSize) U(loopNum) \
    U(tailSize) U(nohTailSize) U(tmpTensorBSHPos) U(tmpTensorBSHSize) U(pdVarTensorPos) U(pdVarTensorSize) \
    U(pdMeanTensorPos) U(pdMeanTensorSize) U(x1TensorPos) U(x1TensorSize) U(x2TensorPos) U(x2TensorSize) \
    U(x3TensorPos) U(x3TensorSize) U(tmpTensorPos) U(tmpTensorSize) U(tmpTensor1Pos) U(tmpTensor1Size) \
    U(tmpTensor2Pos) U(tmpTensor2Size) U(lastDimValueBack) U(lastDimValueBackMulTwo)

#define KL_FIELDS_LayerNormTiling(U, I, T) \
    U(bLength) U(sLength) U(hLength) U(originalHLength) U(inputXSize) U(meanVarSize) U(numberOfTmpBuf) \
    U(meanTmpTensorPos) U(meanTmpTensorSize) U(varianceTmpTensorPos) U(varianceTmpTensorSize) U(tmpBufSize) \
    U(oneTmpSize) U(firstTmpStartPos) U(secondTmpStartPos) U(thirdTmpStartPos) U(loopRound) U(inputRoundSize) \
    U(inputTailSize) U(inputTailPos) U(meanVarRoundSize) U(meanVarTailSize) U(meanVarTailPos) U(bshCurLength) \
    U(bsCurLength) T(float, lastDimValueBack)

#define KL_FIELDS_LayerNormSeparateTiling(U, I, T) \
    U(aLength) U(rLength) U(halfAddRepeatTimes) U(rHeadLength) T(float, k2Rec) T(float, k2RRec) U(inputXSize) \
    U(meanVarSize) U(numberOfTmpBuf) U(varianceTmpTensorPos) U(varianceTmpTensorSize) U(tmpBufSize) U(oneTmpSize) \
    U(firstTmpStartPos) U(secondTmpStartPos) U(thirdTmpStartPos) U(loopRound) U(inputRoundSize) U(inputTailSize) \
    U(inputTailPos) U(meanVarRoundSize) U(meanVarTailSize) U(meanVarTailPos) U(arCurLength) U(aCurLength) \
    T(float, rValueBack)

#define KL_FIELDS_RmsNormTiling(U, I, T) \
    U(bLength) U(sLength) U(hLength) U(originalHLength) T(float, reciprocalOfHLength) U(mainBshLength) U(mainBsLength) \
    U(mainBsLengthAlign) U(loopRound) U(inputTailPos) U(tailBshLength) U(tailBsLength)

#define KL_FIELDS_UnPadTiling(U, I, T) \
    U(srcHeight) U(srcWidth) U(tmpBuffer1BlockNum) U(tmpBuffer1RowNum) U(tmpBuffer2Offset) U(widthTiling) \
    U(widthFractal) U(widthFractalTail)

#define KL_FIELDS_PadTiling(U, I, T) \
    U(srcHeight) U(srcWidth) U(srcOriWidth) U(widthWithoutLastBlock) U(blocksPerRow) U(heightTiling) U(heightFractal) \
    U(heightFractalTail) U(mainLoopOffset) U(tailBlockOffset) U(tmpBuffer1BlockNum) U(tmpBuffer1RowNum) \
    U(tmpBuffer2Offset) U(widthTiling) U(widthFractal) U(widthFractalTail) U(widthFractalTailAlingned) U(brcbTiling) \
    U(brcbFractal) U(brcbFractalTail) U(maxRepeatTimes) U(brcbTilingRepeatTimes) U(brcbTilingRepeatTimesTail) \
    U(brcbFractalTailRepeatTimes) U(brcbFractalTailRepeatTimesTail) U(reserved)

#define KL_FIELDS_TopkTiling(U, I, T) \
    I(tmpLocalSize) I(allDataSize) I(innerDataSize) U(sortRepeat) I(mrgSortRepeat) I(kAlignFourBytes) \
    I(kAlignTwoBytes) I(maskOffset) I(maskVreducev2FourBytes) I(maskVreducev2TwoBytes) I(mrgSortSrc1offset) \
    I(mrgSortSrc2offset) I(mrgSortSrc3offset) I(mrgSortTwoQueueSrc1Offset) I(mrgFourQueueTailPara1) \
    I(mrgFourQueueTailPara2) I(srcIndexOffset) U(copyUbToUbBlockCount) I(topkMrgSrc1MaskSizeOffset) \
    I(topkNSmallSrcIndexOffset) U(vreduceValMask0) U(vreduceValMask1) U(vreduceIdxMask0) U(vreduceIdxMask1) \
    T(uint16_t, vreducehalfValMask0) T(uint16_t, vreducehalfValMask1) T(uint16_t, vreducehalfValMask2) \
    T(uint16_t, vreducehalfValMask3) T(uint16_t, vreducehalfValMask4) T(uint16_t, vreducehalfValMask5) \
    T(uint16_t, vreducehalfValMask6) T(uint16_t, vreducehalfValMask7)

#define KL_FIELDS_ConfusionTransposeTiling(U, I, T) \
    U(param0) U(param1) U(param2) U(param3) U(param4) U(param5) U(param6) U(param7) U(param8) U(param9) U(param10) \
    U(param11) U(param12) U(param13) U(param14) U(param15) U(param16) U(param17)

#define KL_API_TILINGS(X) \
    X(LogSoftMaxTiling) X(SoftMaxTiling) X(TCubeTiling) X(BatchNormTiling) X(DeepNormTiling) X(GroupNormTiling) \
    X(LayerNormGradBetaTiling) X(LayerNormGradTiling) X(LayerNormTiling) X(LayerNormSeparateTiling) X(RmsNormTiling) \
    X(UnPadTiling) X(PadTiling) X(TopkTiling) X(ConfusionTransposeTiling)
