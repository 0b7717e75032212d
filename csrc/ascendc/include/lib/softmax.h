// SoftMax along the last axis, its flash forms and its gradient.
// Included on demand for: (Simple|Log)?SoftMax SoftMax(ShapeInfo|Params|\w+TilingFunc)
// Included on demand for: Softmax(Flash(V[23])?|Grad(Front)?|Config|Mode)
// Included on demand for: AdjustSoftMaxRes SOFTMAX_DEFAULT_CFG
#pragma once

#include "ascendrt/lib/operation.h"
#include "ascendrt/lib/shape_info.h"
#include "ascendrt/lib/tiling_data.h"

namespace AscendC {

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };

struct SoftmaxConfig {
  bool isCheckTiling = true;
  uint32_t oriSrcM = 0;
  uint32_t oriSrcK = 0;
  SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG{};

// Rows and columns with their padding, and without it.
struct SoftMaxShapeInfo {
  uint32_t srcM = 0;
  uint32_t srcK = 0;
  uint32_t oriSrcM = 0;
  uint32_t oriSrcK = 0;
};

struct SoftMaxParams {
  uint32_t srcM = 0;
  uint32_t srcK = 0;
  uint32_t oriSrcM = 0;
  uint32_t oriSrcK = 0;
  uint32_t loopCnt = 1;
  uint32_t splitMeanCnt = 8;
  float alpha = 0.9375;
};

constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t, uint32_t,
                                                 uint32_t, bool = false, bool = false, bool = false,
                                                 bool = false) {
  return {shape.srcM, shape.srcK, shape.srcM * shape.srcK};
}

}  // namespace AscendC

namespace ascendrt::lib {

struct SoftmaxLayout {
  AscendC::SoftMaxShapeInfo shape;
  bool nz;
  // Whether a row's maximum or sum fills a block, or is one element.
  bool broadcast;
};

// The shape comes from the argument, else the configuration, else the tensor, else the tiling.
template <class T>
ASCENDRT_INLINE SoftmaxLayout layout_of(const LocalTensor<T>& src, AscendC::SoftMaxShapeInfo shape,
                                        const SoftMaxTiling& tiling, bool nz,
                                        const AscendC::SoftmaxConfig& config = {}) {
  ASCENDRT_TAKES(SoftMax, T, half, float);
  if (shape.srcK == 0 && config.oriSrcK != 0) {
    const uint32_t padded = whole_blocks(config.oriSrcK * sizeof(T)) / sizeof(T);
    shape = {config.oriSrcM, padded, config.oriSrcM, config.oriSrcK};
  } else if (shape.srcK == 0) {
    const AscendC::ShapeInfo info = src.GetShapeInfo();
    const uint32_t width = info.shapeDim != 0 ? info.shape[info.shapeDim - 1] : 0;
    shape = {tiling.srcM, tiling.srcK, tiling.srcM, tiling.srcK};
    if (width != 0) {
      const uint32_t rows = AscendC::GetShapeSize(info) / width;
      const bool has_original = info.originalShapeDim != 0;
      shape = {rows, width, rows,
               has_original ? info.originalShape[info.originalShapeDim - 1] : width};
    }
  }
  return {shape, nz, config.mode == AscendC::SoftmaxMode::SOFTMAX_NORMAL};
}

// A softmax call, which goes through its operands row by row.
class Rows : public Operation {
 public:
  ASCENDRT_INLINE Rows(const Request& request, const SoftmaxLayout& layout, bool scratch = true)
      : Operation(request, scratch && !layout.nz ? row_scratch(layout.shape.oriSrcK) : 0),
        count(layout.shape.oriSrcM),
        width(layout.shape.oriSrcK),
        layout_(layout) {
    require(width != 0, "it has no shape; pass a SoftMaxShapeInfo");
    require(width <= layout.shape.srcK && count <= layout.shape.srcM,
            "the original shape is larger than the padded one");
  }

  template <class T>
  ASCENDRT_INLINE Line<T> row(const LocalTensor<T>& tensor, uint64_t index) {
    require_whole_blocks<T>(layout_.shape.srcK);
    if (!layout_.nz) return read(tensor, index * layout_.shape.srcK, width);
    return pieces<T>(width, ASCENDRT_AT(read(tensor, piece(index, i), smaller(16U, width - i))));
  }

  // Writes a row of results, with zeros as its padding.
  template <class T, class Lanes>
  ASCENDRT_INLINE void assign(const LocalTensor<T>& tensor, uint64_t index, const Line<T>& from,
                              Lanes lanes_at) {
    const uint32_t padded = layout_.shape.srcK;
    const Line<T> to = layout_.nz
                           ? pieces<T>(padded, ASCENDRT_AT(write(tensor, piece(index, i), 16)))
                           : write(tensor, index * padded, padded, from);
    to.assign(ASCENDRT_AT(before(width, i, lanes_at(i), 0)));
  }

  template <class S>
  ASCENDRT_INLINE float statistic(const LocalTensor<S>& tensor, uint64_t index) {
    return get(tensor, index * copies<S>());
  }
  template <class S, class T>
  ASCENDRT_INLINE void set_statistic(const LocalTensor<S>* tensor, uint64_t index, float value,
                                     const Line<T>& from) {
    if (tensor != nullptr) put(*tensor, index, value, from, copies<S>());
  }

  const uint32_t count;
  const uint32_t width;

 private:
  template <class S>
  ASCENDRT_INLINE uint32_t copies() const {
    return layout_.broadcast ? kBlockBytes / sizeof(S) : 1;
  }
  ASCENDRT_INLINE uint64_t piece(uint64_t index, uint64_t column) const {
    return column * layout_.shape.srcM + index * 16;
  }
  template <class T, class Piece>
  ASCENDRT_INLINE Line<T> pieces(uint32_t size, Piece piece_at) {
    const Line<T> first = piece_at(0);
    for (uint32_t column = 16; column < size; column += 16) piece_at(column);
    return {first.bytes, size, first.local, layout_.shape.srcM * 16};
  }

  SoftmaxLayout layout_;
};

enum class SoftmaxResult { kNormalised, kLogarithm, kExponentials };

// A null pointer is an operand that this form of the call lacks.
template <class T, class S>
struct SoftmaxOperands {
  const LocalTensor<S>* sum = nullptr;
  const LocalTensor<S>* max = nullptr;
  // The flash forms go on from the sum and maximum of earlier columns, and give the factor for the
  // results of those.
  const LocalTensor<S>* earlier_sum = nullptr;
  const LocalTensor<S>* earlier_max = nullptr;
  const LocalTensor<T>* factor = nullptr;
  const LocalTensor<S>* own_max = nullptr;
};

template <SoftmaxResult kResult, class T, class S>
ASCENDRT_OUTLINED void softmax(const Request& request, const SoftmaxLayout& layout,
                               const LocalTensor<T>& dst, const LocalTensor<T>& src,
                               const SoftmaxOperands<T, S>& operands, bool update = false) {
  Rows rows(request, layout);
  for (uint32_t row = 0; row < rows.count; ++row) {
    const Line<T> x = rows.row(src, row);
    const float own_max = largest_of(x.size, x);
    const float earlier_max = update ? rows.statistic(*operands.earlier_max, row) : own_max;
    const float max = larger(own_max, earlier_max);
    const float factor = exponential_of(earlier_max - max);
    const float kept = update ? factor * rows.statistic(*operands.earlier_sum, row) : 0;
    const float sum = kept + sum_of(x.size, ASCENDRT_AT(exponential(x(i) - max)));
    const float divisor = kResult == SoftmaxResult::kExponentials ? 1 : sum;
    if (update) {
      const bool is_share = kResult == SoftmaxResult::kNormalised;
      rows.set_statistic(operands.factor, row, is_share ? kept / sum : factor, x);
      rows.set_statistic(operands.own_max, row, own_max, x);
    }
    rows.set_statistic(operands.sum, row, sum, x);
    rows.set_statistic(operands.max, row, max, x);
    if constexpr (kResult == SoftmaxResult::kLogarithm) {
      // The chip's LogSoftMax is to the base 10.
      rows.assign(dst, row, x, ASCENDRT_AT((x(i) - max - __builtin_logf(sum)) * 0.4342944819F));
    } else {
      rows.assign(dst, row, x, ASCENDRT_AT(exponential(x(i) - max) / divisor));
    }
  }
}

template <class T, class S>
ASCENDRT_OUTLINED void simple_softmax(const Request& request, const SoftmaxLayout& layout,
                                      const LocalTensor<T>& dst, const LocalTensor<S>& sums,
                                      const LocalTensor<S>& maxima, const LocalTensor<T>& src) {
  Rows rows(request, layout, sizeof(T) == 2);
  for (uint32_t row = 0; row < rows.count; ++row) {
    const Line<T> x = rows.row(src, row);
    const float sum = rows.statistic(sums, row);
    const float max = rows.statistic(maxima, row);
    rows.assign(dst, row, x, ASCENDRT_AT(exponential(x(i) - max) / sum));
  }
}

template <class T>
ASCENDRT_OUTLINED void softmax_gradient(const Request& request, const SoftmaxLayout& layout,
                                        const LocalTensor<T>& dst, const LocalTensor<T>& gradient,
                                        const LocalTensor<T>& src, bool only_sum) {
  Rows rows(request, layout);
  for (uint32_t row = 0; row < rows.count; ++row) {
    const Line<T> x = rows.row(src, row);
    const Line<T> dy = rows.row(gradient, row);
    const float sum = sum_of(x.size, ASCENDRT_AT(x(i) * dy(i)));
    if (only_sum) {
      rows.set_statistic(&dst, row, sum, x);
    } else {
      rows.assign(dst, row, x, ASCENDRT_AT((dy(i) - sum) * x(i)));
    }
  }
}

// The shifted softmax of the PASA algorithm. Each eighth of a row is moved by its distance from
// the row's mean. For the means, the first 512 columns count in runs of 64, and later ones in
// turns of 8.
template <class T, class S>
ASCENDRT_OUTLINED void shifted_softmax(const Request& request, const AscendC::SoftMaxParams& params,
                                       const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                       const LocalTensor<S>& means,
                                       const LocalTensor<S>& earlier_means,
                                       const SoftmaxOperands<T, S>& operands, bool update) {
  Rows rows(request, {{params.srcM, params.srcK, params.oriSrcM, params.oriSrcK}, false, true});
  rows.require(params.splitMeanCnt == 8 && rows.width >= 512 && rows.width % 64 == 0,
               "splitMeanCnt must be 8, and a row a multiple of 64 that is at least 512");
  const float gain = params.alpha / (1 - params.alpha);
  const uint32_t part = rows.width / 8;
  for (uint32_t row = 0; row < rows.count; ++row) {
    const Line<T> x = rows.row(src, row);
    float sums[8] = {};
    for (uint32_t i = 0; i < x.size; ++i) sums[i < 512 ? i / 64 : i / 8 % 8] += x[i];
    const float own_mean = sum_of(x.size, x) / x.size;
    const auto shifted = ASCENDRT_AT(x(i) - (own_mean - sums[i / part] / part) * gain);
    const float earlier_mean = update ? rows.statistic(earlier_means, row) : own_mean;
    const float mean =
        update ? earlier_mean + (own_mean - earlier_mean) / params.loopCnt : own_mean;
    const float shift = (own_mean - mean) * gain;
    const float earlier_max =
        update ? rows.statistic(*operands.earlier_max, row) + (earlier_mean - mean) * gain
               : -kInfinity;
    const float max = larger(largest_of(x.size, shifted) + shift, earlier_max);
    const auto result = ASCENDRT_AT(exponential(shifted(i) - (max - shift)));
    const float factor = exponential_of(earlier_max - max);
    const float kept = update ? factor * rows.statistic(*operands.earlier_sum, row) : 0;
    rows.set_statistic(update ? operands.factor : nullptr, row, factor, x);
    rows.set_statistic(operands.sum, row, kept + sum_of(x.size, result), x);
    rows.set_statistic(operands.max, row, max, x);
    rows.set_statistic(&means, row, mean, x);
    rows.assign(dst, row, x, result);
  }
}

template <class T, class S>
ASCENDRT_OUTLINED bool replace_rows(const Request& request, const SoftmaxLayout& layout,
                                    const LocalTensor<T>& results, const LocalTensor<S>& maxima,
                                    uint32_t marker_bits, float value) {
  Rows rows(request, layout, false);
  bool found = false;
  for (uint32_t row = 0; row < rows.count; ++row) {
    if (bits_of(static_cast<S>(rows.statistic(maxima, row))) != static_cast<Raw<S>>(marker_bits))
      continue;
    found = true;
    rows.assign(results, row, Line<T>{}, ASCENDRT_AT((static_cast<void>(i), splat(value))));
  }
  return found;
}

}  // namespace ascendrt::lib

#define ASCENDRT_SOFTMAX_CONFIG const SoftmaxConfig& kConfig = SOFTMAX_DEFAULT_CFG
#define ASCENDRT_SOFTMAX_OPTIONS \
  bool kReuseSource = false, bool kBasicBlock = false, bool kNz = false, ASCENDRT_SOFTMAX_CONFIG
#define ASCENDRT_SOFTMAX_SHAPE (const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}, )
#define ASCENDRT_SOFTMAX_ROWS \
  ASCENDRT_OF(D) dst, ASCENDRT_OF(S) sum, ASCENDRT_OF(S) max, ASCENDRT_OF(D) src
#define ASCENDRT_SOFTMAX_EARLIER \
  ASCENDRT_OF(D) factor, ASCENDRT_OF(S) earlier_sum, ASCENDRT_OF(S) earlier_max

namespace AscendC {

// Sums and maxima may be float where the data is half. Callers then give either type as T.
ASCENDRT_LIBRARY(SoftMax, (class T = void, ASCENDRT_SOFTMAX_OPTIONS, class D, class S),
                 (ASCENDRT_SOFTMAX_ROWS), ASCENDRT_SOFTMAX_SHAPE,
                 softmax<SoftmaxResult::kNormalised, D, S>(
                     request, layout_of(src, shape, tiling, kNz, kConfig), dst, src, {&sum, &max}))
ASCENDRT_LIBRARY(SoftMax,
                 (class T, bool kReuseSource = false, bool kBasicBlock = false,
                  ASCENDRT_SOFTMAX_CONFIG),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src), ASCENDRT_SOFTMAX_SHAPE,
                 softmax<SoftmaxResult::kNormalised, T, T>(
                     request, layout_of(src, shape, tiling, false, kConfig), dst, src, {}))
ASCENDRT_LIBRARY(SimpleSoftMax, (class T = void, ASCENDRT_SOFTMAX_OPTIONS, class D, class S),
                 (ASCENDRT_SOFTMAX_ROWS), ASCENDRT_SOFTMAX_SHAPE,
                 simple_softmax(request, layout_of(src, shape, tiling, kNz, kConfig), dst, sum, max,
                                src))
ASCENDRT_LIBRARY(LogSoftMax, (class D, bool kReuseSource = false, bool kNz = false, class S),
                 (ASCENDRT_SOFTMAX_ROWS), ASCENDRT_SOFTMAX_SHAPE,
                 softmax<SoftmaxResult::kLogarithm, D, S>(request,
                                                          layout_of(src, shape, tiling, kNz), dst,
                                                          src, {&sum, &max}))
ASCENDRT_LIBRARY(
    SoftmaxFlash,
    (class T = void, bool kReuseSource = false, bool kBasicBlock = false, class D, class S),
    (ASCENDRT_SOFTMAX_ROWS, ASCENDRT_SOFTMAX_EARLIER),
    (const SoftMaxTiling& tiling, bool update = false, const SoftMaxShapeInfo& shape = {}, ),
    softmax<SoftmaxResult::kNormalised, D, S>(request, layout_of(src, shape, tiling, false), dst,
                                              src,
                                              {&sum, &max, &earlier_sum, &earlier_max, &factor},
                                              update))
ASCENDRT_LIBRARY(SoftmaxFlashV2,
                 (class T = void, bool kUpdate = false, ASCENDRT_SOFTMAX_OPTIONS, class D, class S),
                 (ASCENDRT_SOFTMAX_ROWS, ASCENDRT_SOFTMAX_EARLIER), ASCENDRT_SOFTMAX_SHAPE,
                 softmax<SoftmaxResult::kExponentials, D, S>(
                     request, layout_of(src, shape, tiling, kNz, kConfig), dst, src,
                     {&sum, &max, &earlier_sum, &earlier_max, &factor}, kUpdate))
ASCENDRT_LIBRARY(SoftmaxFlashV2, (class T, bool kUpdate = false, ASCENDRT_SOFTMAX_OPTIONS),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) own_max, ASCENDRT_OF(T) sum,
                  ASCENDRT_OF(T) max, ASCENDRT_OF(T) src, ASCENDRT_OF(T) factor,
                  ASCENDRT_OF(T) earlier_sum, ASCENDRT_OF(T) earlier_max),
                 ASCENDRT_SOFTMAX_SHAPE,
                 softmax<SoftmaxResult::kExponentials, T, T>(
                     request, layout_of(src, shape, tiling, kNz, kConfig), dst, src,
                     {&sum, &max, &earlier_sum, &earlier_max, &factor, &own_max}, kUpdate))
ASCENDRT_LIBRARY(SoftmaxFlashV3, (class T, class S, bool kUpdate = false, ASCENDRT_SOFTMAX_OPTIONS),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(S) mean, ASCENDRT_OF(S) sum, ASCENDRT_OF(S) max,
                  ASCENDRT_OF(T) src, ASCENDRT_OF(T) factor, ASCENDRT_OF(S) earlier_mean,
                  ASCENDRT_OF(S) earlier_sum, ASCENDRT_OF(S) earlier_max),
                 (const SoftMaxTiling&, const SoftMaxParams& params, ),
                 shifted_softmax<T, S>(request, params, dst, src, mean, earlier_mean,
                                       {&sum, &max, &earlier_sum, &earlier_max, &factor}, kUpdate))
ASCENDRT_LIBRARY(SoftmaxGrad, (class T, bool kReuseSource = false, bool kNz = false),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) gradient, ASCENDRT_OF(T) src),
                 (const SoftMaxTiling& tiling, bool only_sum = false,
                  const SoftMaxShapeInfo& shape = {}, ),
                 softmax_gradient(request, layout_of(src, shape, tiling, kNz), dst, gradient, src,
                                  only_sum))
ASCENDRT_LIBRARY(SoftmaxGradFront, (class T, bool kBasicBlock = false, bool kNz = false),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) gradient, ASCENDRT_OF(T) src),
                 ASCENDRT_SOFTMAX_SHAPE,
                 softmax_gradient(request, layout_of(src, shape, tiling, kNz), dst, gradient, src,
                                  true))

// Fills each row whose maximum has the bits `from`, and says whether there was one.
template <class T, class S, bool kNz = false, uint8_t kDenseMaxima = 0>
ASCENDRT_INLINE bool AdjustSoftMaxRes(ASCENDRT_OF(T) results, ASCENDRT_OF(S) maxima, uint32_t from,
                                      ASCENDRT_GIVEN(T) to, const SoftMaxShapeInfo& shape,
                                      ascendrt::device::Site site = {}) {
  if (!ascendrt::device::on_vector_core()) return false;
  return ascendrt::lib::replace_rows({"AdjustSoftMaxRes", site}, {shape, kNz, kDenseMaxima == 0},
                                     results, maxima, from, to);
}

}  // namespace AscendC
