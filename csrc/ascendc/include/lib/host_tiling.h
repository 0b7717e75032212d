// The host side of the high-level library: how much temporary memory a call needs, and its tiling.
// The element-wise sizes are the chip's. The others are the least that the host device accepts.
#pragma once

#include <algorithm>

#include "ascendrt/lib/options.h"
#include "ascendrt/lib/scratch_sizes.h"
#include "ascendrt/lib/tiling_data.h"
#include "ascendrt/op_host/types.h"
#include "tiling/platform/platform_ascendc.h"

namespace ascendrt::lib {

inline uint32_t width_of(const ge::Shape& shape) { return shape.GetDim(shape.GetDimNum() - 1); }
inline uint32_t height_of(const ge::Shape& shape) {
  return shape.GetShapeSize() / std::max(1U, width_of(shape));
}

struct Sizes {
  uint32_t most;
  uint32_t least;

  bool give(uint32_t& max, uint32_t& min) const {
    max = most;
    min = least;
    return true;
  }
};

inline Sizes for_elements(Intermediates tensors, const ge::Shape& shape, uint32_t element_bytes) {
  const uint32_t each = std::max<uint64_t>(round_up(shape.GetShapeSize() * element_bytes, 32), 256);
  return {tensors.count(element_bytes) * each, tensors.count(element_bytes) * 256};
}

inline Sizes for_rows(const ge::Shape& shape) {
  const uint32_t row = std::max(row_scratch(width_of(shape)), 256U);
  return {row * std::max(1U, height_of(shape)), row};
}

constexpr Sizes kOneRepeat{256, 256};

template <class Tiling>
bool set_rows(Tiling& tiling, const ge::Shape& shape, uint32_t original_width) {
  tiling.bLength = shape.GetDim(0);
  tiling.sLength = shape.GetDim(1);
  tiling.hLength = shape.GetDim(2);
  tiling.originalHLength = original_width != 0 ? original_width : tiling.hLength;
  return shape.GetDimNum() >= 3;
}

// LayerNorm's shapes are [batch, sequence, padded width, width].
inline Sizes for_layer_norm(const ge::Shape& shape) {
  if (shape.GetDimNum() < 3) return for_rows(shape);
  return for_rows(ge::Shape({shape.GetDim(0) * shape.GetDim(1), shape.GetDim(2)}));
}

inline void set_softmax(SoftMaxTiling& tiling, const ge::Shape& shape, uint32_t element_bytes,
                        uint32_t scratch) {
  const uint32_t rows = height_of(shape);
  const uint32_t width = width_of(shape);
  const uint32_t block = 32 / element_bytes;
  const uint32_t step = std::max(1U, std::min(rows, scratch / for_rows(shape).least));
  const uint32_t tail = rows % step;
  tiling = {rows,        width, rows * width, rows,        block, rows * block,
            step,        width, step * width, step,        block, step * block,
            rows / step, tail,  tail * width, tail * block};
}

}  // namespace ascendrt::lib

// Most of these functions have parameters that matter only on the chip, and go unnamed here.
#define ASCENDRT_SHAPE const ge::Shape& shape
#define ASCENDRT_PLATFORM const platform_ascendc::PlatformAscendC&
#define ASCENDRT_RANGE uint32_t &max, uint32_t &min
#define ASCENDRT_SIZES(Name, sizes, ...)              \
  inline bool Get##Name##MaxMinTmpSize(__VA_ARGS__) { \
    using namespace ascendrt::lib;                    \
    return (sizes).give(max, min);                    \
  }
#define ASCENDRT_BOUNDS(Name, sizes, ...)              \
  inline uint32_t Get##Name##MaxTmpSize(__VA_ARGS__) { \
    using namespace ascendrt::lib;                     \
    return (sizes).most;                               \
  }                                                    \
  inline uint32_t Get##Name##MinTmpSize(__VA_ARGS__) { \
    using namespace ascendrt::lib;                     \
    return (sizes).least;                              \
  }
#define ASCENDRT_ELEMENTS(Name) for_elements(intermediates::k##Name, shape, bytes)
#define ASCENDRT_ENTRY(Name, ...)                                                                  \
  ASCENDRT_SIZES(Name, ASCENDRT_ELEMENTS(Name), ASCENDRT_SHAPE, uint32_t bytes, bool,              \
                 ASCENDRT_RANGE)                                                                   \
  inline void Get##Name##TmpBufferFactorSize(uint32_t bytes, uint32_t& tensors, uint32_t& extra) { \
    tensors = ascendrt::lib::intermediates::k##Name.count(bytes);                                  \
    extra = 0;                                                                                     \
  }
#define ASCENDRT_FOLD_SIZES(Name)                                                                \
  ASCENDRT_SIZES(Name, for_rows(shape), ASCENDRT_SHAPE, ge::DataType, ReducePattern, bool, bool, \
                 ASCENDRT_RANGE)

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

// clang-format off
ASCENDRT_INTERMEDIATES(ASCENDRT_ENTRY)
#undef ASCENDRT_ENTRY
ASCENDRT_SIZES(Gelu, ASCENDRT_ELEMENTS(Gelu), ASCENDRT_SHAPE, uint32_t bytes, ASCENDRT_RANGE)
ASCENDRT_BOUNDS(Gelu, ASCENDRT_ELEMENTS(Gelu), ASCENDRT_SHAPE, uint32_t bytes)
ASCENDRT_SIZES(SwiGLU, ASCENDRT_ELEMENTS(SwiGLU), ASCENDRT_SHAPE, uint32_t bytes, ASCENDRT_RANGE, bool)
ASCENDRT_SIZES(Round, ASCENDRT_ELEMENTS(Round), ASCENDRT_PLATFORM, ASCENDRT_SHAPE, uint32_t bytes, bool, ASCENDRT_RANGE)
ASCENDRT_SIZES(Power, for_elements(intermediates::kPower, shape.GetShapeSize() > 1 ? shape : other, bytes),
               ASCENDRT_SHAPE, const ge::Shape& other, bool, uint32_t bytes, bool, ASCENDRT_RANGE)
inline void GetPowerTmpBufferFactorSize(bool, bool, bool, uint32_t bytes, uint32_t& tensors, uint32_t& extra) {
  GetPowerTmpBufferFactorSize(bytes, tensors, extra);
}
inline void GetSiluTmpSize(const ge::Shape&, uint32_t, bool, ASCENDRT_RANGE) { max = min = 0; }
inline void GetSwishTmpSize(const ge::Shape&, uint32_t, bool, ASCENDRT_RANGE) { max = min = 0; }

ASCENDRT_FOLD_SIZES(ReduceSum) ASCENDRT_FOLD_SIZES(ReduceMean) ASCENDRT_FOLD_SIZES(ReduceProd)
ASCENDRT_FOLD_SIZES(ReduceMax) ASCENDRT_FOLD_SIZES(ReduceMin)
ASCENDRT_FOLD_SIZES(ReduceAny) ASCENDRT_FOLD_SIZES(ReduceAll)
ASCENDRT_SIZES(Sum, (Sizes{sum_scratch(n, bytes) + 32, sum_scratch(n, bytes) + 32}), uint32_t n, uint32_t bytes, bool, ASCENDRT_RANGE)
ASCENDRT_SIZES(Mean, (Sizes{row_scratch(n), row_scratch(n)}), uint32_t n, uint32_t, uint32_t, bool, ASCENDRT_RANGE)
ASCENDRT_SIZES(CumSum, for_rows(shape), ASCENDRT_SHAPE, uint32_t, bool, bool, ASCENDRT_RANGE)

ASCENDRT_SIZES(Arange, Sizes{}, ASCENDRT_RANGE)
ASCENDRT_SIZES(ArithProgression, Sizes{}, ASCENDRT_RANGE)
ASCENDRT_SIZES(BroadCast, kOneRepeat, ASCENDRT_PLATFORM, const ge::Shape&, const ge::Shape&, uint32_t, bool, ASCENDRT_RANGE)
ASCENDRT_SIZES(Pad, for_rows(shape), ASCENDRT_SHAPE, uint32_t, ASCENDRT_RANGE)
ASCENDRT_SIZES(UnPad, for_rows(shape), ASCENDRT_PLATFORM, ASCENDRT_SHAPE, uint32_t, ASCENDRT_RANGE)
ASCENDRT_SIZES(Transpose, kOneRepeat, const ge::Shape&, uint32_t, uint32_t, ASCENDRT_RANGE)
ASCENDRT_SIZES(ConfusionTranspose, kOneRepeat, const ge::Shape&, uint32_t, uint32_t, ASCENDRT_RANGE)
ASCENDRT_SIZES(DropOut, for_rows(shape), ASCENDRT_SHAPE, uint32_t, bool, ASCENDRT_RANGE)
ASCENDRT_BOUNDS(DropOut, for_rows(shape), ASCENDRT_SHAPE, uint32_t, bool)
#define ASCENDRT_MASKED const ge::Shape&, const ge::Shape&, uint32_t, ASCENDRT_SHAPE, uint32_t, bool
ASCENDRT_SIZES(Select, for_rows(shape), ASCENDRT_MASKED, ASCENDRT_RANGE)
ASCENDRT_BOUNDS(Select, for_rows(shape), ASCENDRT_MASKED)
ASCENDRT_SIZES(SelectWithBytesMask, for_rows(shape), ASCENDRT_MASKED, ASCENDRT_RANGE)
ASCENDRT_BOUNDS(SelectWithBytesMask, for_rows(shape), ASCENDRT_MASKED)

ASCENDRT_SIZES(AscendQuant, for_rows(shape), ASCENDRT_SHAPE, uint32_t, ASCENDRT_RANGE)
ASCENDRT_SIZES(AscendDequant, for_rows(shape), ASCENDRT_SHAPE, uint32_t, ASCENDRT_RANGE)
ASCENDRT_SIZES(AscendAntiQuant, for_rows(shape), const ge::Shape&, ASCENDRT_SHAPE, bool, ge::DataType, ge::DataType, ASCENDRT_RANGE)
ASCENDRT_BOUNDS(AscendAntiQuant, for_rows(shape), const ge::Shape&, ASCENDRT_SHAPE, bool, ge::DataType, ge::DataType)

ASCENDRT_BOUNDS(SoftMax, for_rows(shape), ASCENDRT_SHAPE, uint32_t, bool)
ASCENDRT_BOUNDS(LogSoftMax, for_rows(shape), ASCENDRT_SHAPE, uint32_t, bool)
ASCENDRT_BOUNDS(SoftMaxGrad, for_rows(shape), ASCENDRT_SHAPE, uint32_t, bool, bool)
ASCENDRT_BOUNDS(SoftMaxFlash, for_rows(shape), ASCENDRT_SHAPE, uint32_t, bool, bool)
ASCENDRT_BOUNDS(SoftMaxFlashV2, for_rows(shape), ASCENDRT_SHAPE, uint32_t, uint32_t, bool, bool = false, bool = false)
ASCENDRT_SIZES(SoftMaxFlashV3, for_rows(shape), ASCENDRT_SHAPE, uint32_t, uint32_t, ASCENDRT_RANGE, bool, bool = false)

ASCENDRT_SIZES(RmsNorm, for_rows(shape), ASCENDRT_SHAPE, uint32_t, ASCENDRT_RANGE, bool = false)
ASCENDRT_SIZES(DeepNorm, for_rows(shape), ASCENDRT_SHAPE, uint32_t, bool, bool, ASCENDRT_RANGE)
ASCENDRT_SIZES(LayerNorm, for_layer_norm(shape), ASCENDRT_SHAPE, uint32_t, bool, ASCENDRT_RANGE)
ASCENDRT_SIZES(LayerNorm, for_rows(shape), ASCENDRT_SHAPE, uint32_t, bool, bool, bool, ASCENDRT_RANGE)
ASCENDRT_SIZES(LayerNormGrad, for_layer_norm(shape), ASCENDRT_SHAPE, uint32_t, bool, ASCENDRT_RANGE)
ASCENDRT_SIZES(LayerNormGradBeta, for_layer_norm(shape), ASCENDRT_SHAPE, uint32_t, bool, ASCENDRT_RANGE)
ASCENDRT_SIZES(Normalize, for_rows(shape), ASCENDRT_SHAPE, uint32_t, uint32_t, bool, bool, bool, ASCENDRT_RANGE)
ASCENDRT_SIZES(BatchNorm, for_rows(ge::Shape({shape.GetDim(1) * shape.GetDim(2), shape.GetDim(0)})),
               ASCENDRT_SHAPE, const ge::Shape&, uint32_t, bool, ASCENDRT_RANGE, bool = false)
ASCENDRT_SIZES(GroupNorm, for_rows(ge::Shape({shape.GetDim(0) * shape.GetDim(1), shape.GetDim(2) * shape.GetDim(3)})),
               ASCENDRT_SHAPE, uint32_t, bool, uint32_t, ASCENDRT_RANGE)
ASCENDRT_SIZES(WelfordUpdate, (Sizes{for_rows(shape).most, 256}), ASCENDRT_SHAPE, uint32_t, uint32_t, bool, bool, ASCENDRT_RANGE)
ASCENDRT_SIZES(WelfordFinalize, (Sizes{for_rows(shape).most, 256}), ASCENDRT_SHAPE, uint32_t, bool, ASCENDRT_RANGE)

ASCENDRT_SIZES(Sort, (Sizes{for_elements({4, 4}, shape, 4).most, for_elements({2, 2}, shape, 4).most}), ASCENDRT_SHAPE, ge::DataType, ge::DataType, bool, const SortConfig&, ASCENDRT_RANGE)
ASCENDRT_SIZES(TopK, (Sizes{inner * 2 * kRecordBytes, inner * 2 * kRecordBytes}),
               ASCENDRT_PLATFORM, uint32_t inner, int32_t, bool, bool, TopKMode, bool, uint32_t, ASCENDRT_RANGE)
    // clang-format on

    inline uint32_t GetConcatTmpSize(ASCENDRT_PLATFORM, uint32_t, uint32_t) {
  return 0;
}
inline uint32_t GetSortTmpSize(ASCENDRT_PLATFORM, uint32_t count, uint32_t) {
  return count * ascendrt::lib::kRecordBytes;
}

inline bool TopKTilingFunc(ASCENDRT_PLATFORM, int32_t inner, int32_t rows, int32_t k,
                           uint32_t bytes, bool, TopKMode, bool, TopkTiling& tiling) {
  tiling.tmpLocalSize = static_cast<int32_t>(inner * 2 * ascendrt::lib::kRecordBytes / bytes);
  tiling.allDataSize = inner * rows;
  return inner % 32 == 0 && 1 <= k && k <= inner;
}

#define ASCENDRT_SOFTMAX_TILING(Name, ...)                                    \
  inline void Name##TilingFunc(ASCENDRT_SHAPE, uint32_t bytes, __VA_ARGS__) { \
    ascendrt::lib::set_softmax(tiling, shape, bytes, scratch);                \
  }
ASCENDRT_SOFTMAX_TILING(SoftMax, uint32_t scratch, SoftMaxTiling& tiling)
ASCENDRT_SOFTMAX_TILING(LogSoftMax, uint32_t scratch, SoftMaxTiling& tiling)
ASCENDRT_SOFTMAX_TILING(SoftMaxGrad, uint32_t scratch, SoftMaxTiling& tiling, bool = false)
ASCENDRT_SOFTMAX_TILING(SoftMaxFlash, uint32_t scratch, SoftMaxTiling& tiling, bool = false)
ASCENDRT_SOFTMAX_TILING(SoftMaxFlashV2, uint32_t, uint32_t scratch, SoftMaxTiling& tiling, bool,
                        bool = false, bool = false)
ASCENDRT_SOFTMAX_TILING(SoftMaxFlashV3, uint32_t, uint32_t scratch, SoftMaxTiling& tiling, bool,
                        bool = false)

inline bool IsBasicBlockInSoftMax(const SoftMaxTiling& tiling, uint32_t bytes = 2) {
  return tiling.srcM % 8 == 0 && tiling.srcK % 64 == 0 && tiling.srcK >= 256 / bytes &&
         tiling.srcK < 2048;
}

inline bool GetRmsNormTilingInfo(ASCENDRT_SHAPE, const ge::Shape& original, uint32_t, uint32_t,
                                 RmsNormTiling& tiling, bool = false) {
  return ascendrt::lib::set_rows(tiling, shape, original.GetDim(2));
}

inline bool GetDeepNormTilingInfo(ASCENDRT_SHAPE, const ge::Shape& original, uint32_t, uint32_t,
                                  bool, bool, DeepNormTiling& tiling) {
  return ascendrt::lib::set_rows(tiling, shape, original.GetDim(2));
}

#define ASCENDRT_NORM_TILING(Name, Tiling)                                     \
  inline void Name(ASCENDRT_SHAPE, uint32_t, uint32_t, bool, Tiling& tiling) { \
    ascendrt::lib::set_rows(tiling, shape, shape.GetDim(3));                   \
  }
ASCENDRT_NORM_TILING(GetLayerNormNDTilingInfo, LayerNormTiling)
ASCENDRT_NORM_TILING(GetLayerNormNDTillingInfo, LayerNormTiling)
ASCENDRT_NORM_TILING(GetLayerNormGradNDTilingInfo, LayerNormGradTiling)
ASCENDRT_NORM_TILING(GetLayerNormGradBetaNDTilingInfo, LayerNormGradBetaTiling)

inline void GetLayerNormNDTilingInfo(ASCENDRT_SHAPE, uint32_t, uint32_t, bool, bool,
                                     LayerNormSeparateTiling& tiling) {
  tiling.aLength = shape.GetDim(0);
  tiling.rLength = shape.GetDim(1);
}

inline bool GetBatchNormNDTilingInfo(ASCENDRT_SHAPE, const ge::Shape& original, uint32_t, uint32_t,
                                     bool, BatchNormTiling& tiling, bool = false) {
  tiling.originalBLength = original.GetDim(0);
  tiling.meanVarSize = shape.GetDim(1) * shape.GetDim(2);
  return shape.GetDimNum() == 3;
}

inline void GetGroupNormNDTilingInfo(ASCENDRT_SHAPE, uint32_t, uint32_t bytes, bool,
                                     uint32_t groups, GroupNormTiling& tiling) {
  const uint32_t channels = shape.GetDim(1);
  const uint32_t plane = shape.GetDim(2) * shape.GetDim(3);
  const uint32_t padded = ascendrt::lib::round_up(plane, 32 / bytes);
  tiling = {static_cast<uint32_t>(shape.GetDim(0)),
            channels,
            plane,
            groups,
            channels / groups,
            padded,
            channels / groups * padded};
}

inline void PadTilingFunc(ASCENDRT_SHAPE, const ge::Shape& original, uint32_t, uint32_t,
                          PadTiling& tiling) {
  using namespace ascendrt::lib;
  tiling = {height_of(shape), width_of(shape), width_of(original)};
}

inline void UnPadTilingFunc(ASCENDRT_SHAPE, uint32_t, uint32_t, UnPadTiling& tiling) {
  tiling = {ascendrt::lib::height_of(shape), ascendrt::lib::width_of(shape)};
}

inline void GetConfusionTransposeOnlyTilingInfo(ASCENDRT_SHAPE, uint32_t, uint32_t,
                                                ConfusionTransposeTiling& tiling) {
  const auto extent = [&](size_t axis) { return static_cast<uint32_t>(shape.GetDim(axis)); };
  tiling = {extent(0), extent(1), extent(2), extent(3)};
}

inline void GetTransposeTilingInfo(ASCENDRT_SHAPE, uint32_t scratch, uint32_t bytes, uint32_t,
                                   ConfusionTransposeTiling& tiling) {
  GetConfusionTransposeOnlyTilingInfo(shape, scratch, bytes, tiling);
}
inline constexpr auto& GetConfusionTransposeTilingInfo = GetTransposeTilingInfo;

}  // namespace AscendC
