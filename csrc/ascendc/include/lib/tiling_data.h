// The tiling structs of the high-level library, with the chip's layouts. Only the fields that give
// a shape are read here; the rest say how the chip divides its temporary buffer.
// Included on demand for: (Log)?SoftMaxTiling (Un)?PadTiling TopkTiling ConfusionTransposeTiling
// Included on demand for: (Rms|Deep|Batch|Group)NormTiling LayerNorm(Separate|Grad|GradBeta)?Tiling
#pragma once

#include "register/tilingdata_base.h"

// ASCENDRT_WORDS((a) (b)) declares the uint32_t fields a and b. Two macros take turns along the
// list.
#define ASCENDRT_FIELD TILING_DATA_FIELD_DEF
#define ASCENDRT_WORDS(names) ASCENDRT_WORDS_CLOSE(ASCENDRT_WORD_A names)
#define ASCENDRT_WORDS_CLOSE(...) ASCENDRT_WORDS_PASTE(__VA_ARGS__)
#define ASCENDRT_WORDS_PASTE(...) __VA_ARGS__##_END
#define ASCENDRT_WORD_A(name) ASCENDRT_FIELD(uint32_t, name) ASCENDRT_WORD_B
#define ASCENDRT_WORD_B(name) ASCENDRT_FIELD(uint32_t, name) ASCENDRT_WORD_A
#define ASCENDRT_WORD_A_END
#define ASCENDRT_WORD_B_END

namespace ascendrt::tiling_structs {

// clang-format off
BEGIN_TILING_DATA_DEF(SoftMaxTiling)
ASCENDRT_WORDS((srcM) (srcK) (srcSize) (outMaxM) (outMaxK) (outMaxSize) (splitM) (splitK)
  (splitSize) (reduceM) (reduceK) (reduceSize) (rangeM) (tailM) (tailSplitSize) (tailReduceSize))
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(BatchNormTiling)
ASCENDRT_WORDS((originalBLength) (meanVarSize) (meanTmpTensorPos) (varianceTmpTensorPos)
  (tmpBufSize) (oneTmpSize) (firstTmpStartPos) (secondTmpStartPos) (thirdTmpStartPos) (loopRound)
  (inputTailSize) (inputTailPos) (meanVarTailSize) (meanVarTailPos) (bshCurLength) (shCurLength))
ASCENDRT_FIELD(float, firstDimValueBack)
ASCENDRT_WORDS((castHalfRepStride) (shCurLengthBlockNum) (castHalfOutRepStride))
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(DeepNormTiling)
ASCENDRT_WORDS((bLength) (sLength) (hLength) (originalHLength) (inputXSize) (meanVarSize)
  (numberOfTmpBuf) (meanTmpTensorPos) (meanTmpTensorSize) (varianceTmpTensorPos)
  (varianceTmpTensorSize) (tmpBufSize) (oneTmpSize) (firstTmpStartPos) (secondTmpStartPos)
  (thirdTmpStartPos) (loopRound) (inputRoundSize) (inputTailSize) (inputTailPos) (meanVarRoundSize)
  (meanVarTailSize) (meanVarTailPos) (bshCurLength) (bsCurLength))
ASCENDRT_FIELD(float, lastDimValueBack)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(GroupNormTiling)
ASCENDRT_WORDS((n) (c) (hw) (g) (d) (hwAlignSize) (dhwAlignSize) (inputXSize) (meanVarSize)
  (numberOfTmpBuf) (meanTmpTensorPos) (meanTmpTensorSize) (varianceTmpTensorPos)
  (varianceTmpTensorSize) (tmpBufSize) (oneTmpSize) (firstTmpStartPos) (secondTmpStartPos)
  (thirdTmpStartPos) (loopRound) (inputRoundSize) (inputTailSize) (inputTailPos) (meanVarRoundSize)
  (meanVarTailSize) (meanVarTailPos) (bshCurLength) (bsCurLength))
ASCENDRT_FIELD(float, factor)
ASCENDRT_FIELD(bool, smallShape)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(LayerNormGradBetaTiling)
ASCENDRT_WORDS((stackBufferSize) (bLength) (sLength) (hLength) (originalHLength) (bshLength)
  (bsLength) (oneCalSize) (numberOfTmpBuf) (loopRound) (inputTailSize) (inputTailPos) (bsTailSize)
  (bshCurLength) (bsCurLength) (gammaTempTensorPos) (betaTempTensorPos) (inputDyTmpTensorPos)
  (resForGammaTmpTensorPos) (reserved))
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(LayerNormGradTiling)
ASCENDRT_WORDS((stackBufferSize) (bLength) (sLength) (hLength) (originalHLength) (oneCalSize)
  (nohCalSize) (loopNum) (tailSize) (nohTailSize) (tmpTensorBSHPos) (tmpTensorBSHSize)
  (pdVarTensorPos) (pdVarTensorSize) (pdMeanTensorPos) (pdMeanTensorSize) (x1TensorPos)
  (x1TensorSize) (x2TensorPos) (x2TensorSize) (x3TensorPos) (x3TensorSize) (tmpTensorPos)
  (tmpTensorSize) (tmpTensor1Pos) (tmpTensor1Size) (tmpTensor2Pos) (tmpTensor2Size)
  (lastDimValueBack) (lastDimValueBackMulTwo))
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(LayerNormTiling)
ASCENDRT_WORDS((bLength) (sLength) (hLength) (originalHLength) (inputXSize) (meanVarSize)
  (numberOfTmpBuf) (meanTmpTensorPos) (meanTmpTensorSize) (varianceTmpTensorPos)
  (varianceTmpTensorSize) (tmpBufSize) (oneTmpSize) (firstTmpStartPos) (secondTmpStartPos)
  (thirdTmpStartPos) (loopRound) (inputRoundSize) (inputTailSize) (inputTailPos) (meanVarRoundSize)
  (meanVarTailSize) (meanVarTailPos) (bshCurLength) (bsCurLength))
ASCENDRT_FIELD(float, lastDimValueBack)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(LayerNormSeparateTiling)
ASCENDRT_WORDS((aLength) (rLength) (halfAddRepeatTimes) (rHeadLength))
ASCENDRT_FIELD(float, k2Rec) ASCENDRT_FIELD(float, k2RRec)
ASCENDRT_WORDS((inputXSize) (meanVarSize) (numberOfTmpBuf) (varianceTmpTensorPos)
  (varianceTmpTensorSize) (tmpBufSize) (oneTmpSize) (firstTmpStartPos) (secondTmpStartPos)
  (thirdTmpStartPos) (loopRound) (inputRoundSize) (inputTailSize) (inputTailPos) (meanVarRoundSize)
  (meanVarTailSize) (meanVarTailPos) (arCurLength) (aCurLength))
ASCENDRT_FIELD(float, rValueBack)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(RmsNormTiling)
ASCENDRT_WORDS((bLength) (sLength) (hLength) (originalHLength))
ASCENDRT_FIELD(float, reciprocalOfHLength)
ASCENDRT_WORDS((mainBshLength) (mainBsLength) (mainBsLengthAlign) (loopRound) (inputTailPos)
  (tailBshLength) (tailBsLength))
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(UnPadTiling)
ASCENDRT_WORDS((srcHeight) (srcWidth) (tmpBuffer1BlockNum) (tmpBuffer1RowNum) (tmpBuffer2Offset)
  (widthTiling) (widthFractal) (widthFractalTail))
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(PadTiling)
ASCENDRT_WORDS((srcHeight) (srcWidth) (srcOriWidth) (widthWithoutLastBlock) (blocksPerRow)
  (heightTiling) (heightFractal) (heightFractalTail) (mainLoopOffset) (tailBlockOffset)
  (tmpBuffer1BlockNum) (tmpBuffer1RowNum) (tmpBuffer2Offset) (widthTiling) (widthFractal)
  (widthFractalTail) (widthFractalTailAlingned) (brcbTiling) (brcbFractal) (brcbFractalTail)
  (maxRepeatTimes) (brcbTilingRepeatTimes) (brcbTilingRepeatTimesTail) (brcbFractalTailRepeatTimes)
  (brcbFractalTailRepeatTimesTail) (reserved))
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(TopkTiling)
ASCENDRT_FIELD(int32_t, tmpLocalSize) ASCENDRT_FIELD(int32_t, allDataSize)
ASCENDRT_FIELD(int32_t, innerDataSize)
ASCENDRT_WORDS((sortRepeat))
ASCENDRT_FIELD(int32_t, mrgSortRepeat) ASCENDRT_FIELD(int32_t, kAlignFourBytes)
ASCENDRT_FIELD(int32_t, kAlignTwoBytes) ASCENDRT_FIELD(int32_t, maskOffset)
ASCENDRT_FIELD(int32_t, maskVreducev2FourBytes) ASCENDRT_FIELD(int32_t, maskVreducev2TwoBytes)
ASCENDRT_FIELD(int32_t, mrgSortSrc1offset) ASCENDRT_FIELD(int32_t, mrgSortSrc2offset)
ASCENDRT_FIELD(int32_t, mrgSortSrc3offset) ASCENDRT_FIELD(int32_t, mrgSortTwoQueueSrc1Offset)
ASCENDRT_FIELD(int32_t, mrgFourQueueTailPara1) ASCENDRT_FIELD(int32_t, mrgFourQueueTailPara2)
ASCENDRT_FIELD(int32_t, srcIndexOffset)
ASCENDRT_WORDS((copyUbToUbBlockCount))
ASCENDRT_FIELD(int32_t, topkMrgSrc1MaskSizeOffset) ASCENDRT_FIELD(int32_t, topkNSmallSrcIndexOffset)
ASCENDRT_WORDS((vreduceValMask0) (vreduceValMask1) (vreduceIdxMask0) (vreduceIdxMask1))
ASCENDRT_FIELD(uint16_t, vreducehalfValMask0) ASCENDRT_FIELD(uint16_t, vreducehalfValMask1)
ASCENDRT_FIELD(uint16_t, vreducehalfValMask2) ASCENDRT_FIELD(uint16_t, vreducehalfValMask3)
ASCENDRT_FIELD(uint16_t, vreducehalfValMask4) ASCENDRT_FIELD(uint16_t, vreducehalfValMask5)
ASCENDRT_FIELD(uint16_t, vreducehalfValMask6) ASCENDRT_FIELD(uint16_t, vreducehalfValMask7)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(ConfusionTransposeTiling)
ASCENDRT_WORDS((param0) (param1) (param2) (param3) (param4) (param5) (param6) (param7) (param8)
  (param9) (param10) (param11) (param12) (param13) (param14) (param15) (param16) (param17))
END_TILING_DATA_DEF

using LogSoftMaxTiling = SoftMaxTiling;
// clang-format on

}  // namespace ascendrt::tiling_structs

// Kernels and tiling functions look for them in different namespaces.
using namespace ascendrt::tiling_structs;

namespace optiling {
using namespace ascendrt::tiling_structs;
}

namespace AscendC::tiling {
using namespace ascendrt::tiling_structs;
}
