// The normalisations, their gradients, and Welford's running mean and variance.
// Included on demand for: (Rms|Deep|Batch|Group)Norm LayerNorm(Grad(Beta|ShapeInfo)?|Config|Para)?
// Included on demand for: Normalize(Config|Para)? Welford(Update|Finalize)(Config|Param?)?
// Included on demand for: (LN|NL)CFG_\w+
#pragma once

#include "ascendrt/lib/operation.h"
#include "ascendrt/lib/options.h"
#include "ascendrt/lib/tiling_data.h"

namespace AscendC {

struct LayerNormConfig {
  bool isNoBeta = false;
  bool isNoGamma = false;
  bool isOnlyOutput = false;
  bool isOutputRstd = true;
};
inline constexpr LayerNormConfig LNCFG_NORM{};

struct NormalizeConfig {
  ReducePattern reducePattern = ReducePattern::AR;
  int32_t aLength = -1;
  bool isNoBeta = false;
  bool isNoGamma = false;
  bool isOnlyOutput = false;
};
inline constexpr NormalizeConfig NLCFG_NORM{};
inline constexpr NormalizeConfig NLCFG_NOBETA{ReducePattern::AR, -1, true, false};
inline constexpr NormalizeConfig NLCFG_NOGAMMA{ReducePattern::AR, -1, false, true};
inline constexpr NormalizeConfig NLCFG_NOOPT{ReducePattern::AR, -1, true, true};

struct LayerNormPara {
  uint32_t aLength;
  uint32_t rLength;
  uint32_t rLengthWithPadding;
};
using NormalizePara = LayerNormPara;

struct LayerNormGradShapeInfo {
  DataFormat dataFormat = DataFormat::ND;
};

struct WelfordUpdateConfig {
  bool isInplace = false;
};
inline constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG{};

struct WelfordUpdateParam {
  uint32_t rnLength;
  uint32_t abLength;
  uint32_t abComputeLength;
  float nRec;
};

struct WelfordFinalizePara {
  uint32_t rnLength;
  uint32_t abLength;
  uint32_t headCount;
  uint32_t headCountLength;
  uint32_t tailCount;
  uint32_t tailCountLength;
  float abRec;
  float rRec;
  float rRecWithCorrection;
};

}  // namespace AscendC

namespace ascendrt::lib {

using RowShape = AscendC::LayerNormPara;

template <class Tiling>
ASCENDRT_INLINE RowShape rows_of(const Tiling& tiling) {
  const uint32_t width = tiling.originalHLength != 0 ? tiling.originalHLength : tiling.hLength;
  return {tiling.bLength * tiling.sLength, width, tiling.hLength};
}

ASCENDRT_INLINE float inverse_root(float x) { return 1 / __builtin_sqrtf(x); }

// A null pointer is an operand that this normalisation lacks.
template <class T, class W, class S>
struct NormOperands {
  const LocalTensor<W>* gamma;
  const LocalTensor<W>* beta;
  float epsilon;
  // Results. Without `mean` or `given_mean` the rows are not centred.
  const LocalTensor<S>* mean = nullptr;
  const LocalTensor<S>* variance = nullptr;
  const LocalTensor<S>* rstd = nullptr;
  // Statistics that the caller has already.
  const LocalTensor<S>* given_mean = nullptr;
  const LocalTensor<S>* given_variance = nullptr;
  // With a residual, what is normalised is alpha * x + residual.
  const LocalTensor<T>* residual = nullptr;
  float alpha = 1;
};

template <class T, class W, class S>
ASCENDRT_OUTLINED void normalise_rows(const Request& request, const LocalTensor<T>& dst,
                                      const LocalTensor<T>& src, RowShape shape,
                                      const NormOperands<T, W, S>& with) {
  const uint32_t width = shape.rLength;
  const uint32_t padded = shape.rLengthWithPadding;
  Operation op(request, row_scratch(width));
  op.require(width != 0 && width <= padded, "its tiling or parameters give no valid shape");
  op.require_whole_blocks<T>(padded);
  const Line<W> gamma = with.gamma ? op.read(*with.gamma, 0, width) : Line<W>{};
  const Line<W> beta = with.beta ? op.read(*with.beta, 0, width) : Line<W>{};
  for (uint64_t row = 0; row < shape.aLength; ++row) {
    const Line<T> x = op.read(src, row * padded, width);
    const Line<T> residual = with.residual ? op.read(*with.residual, row * padded, width) : x;
    const auto value = ASCENDRT_AT(with.residual ? with.alpha * x(i) + residual(i) : x(i));
    float mean = with.mean ? sum_of(width, value) / width : 0;
    if (with.given_mean) mean = op.get(*with.given_mean, row);
    const float variance =
        with.given_variance
            ? float{op.get(*with.given_variance, row)}
            : sum_of(width, ASCENDRT_AT((value(i) - mean) * (value(i) - mean))) / width;
    const float rstd = inverse_root(variance + with.epsilon);
    if (with.mean) op.put(*with.mean, row, mean, x);
    if (with.variance) op.put(*with.variance, row, variance, x);
    if (with.rstd) op.put(*with.rstd, row, rstd, x);
    const auto scaled =
        ASCENDRT_AT((value(i) - mean) * rstd * (with.gamma ? gamma(i) : splat(1.0F)));
    op.write(dst, row * padded, padded, x)
        .assign(ASCENDRT_AT(before(width, i, with.beta ? scaled(i) + beta(i) : scaled(i), 0)));
  }
}

// Normalises `count` runs of `width` elements that are `stride` apart, as one set. Run r takes
// element `channel + r` of gamma and beta.
template <class T>
ASCENDRT_OUTLINED void normalise_set(Operation& op, const LocalTensor<T>& dst,
                                     const LocalTensor<T>& src, const NormOperands<T, T, T>& with,
                                     uint64_t set, uint64_t first, uint32_t count, uint32_t width,
                                     uint64_t stride, uint32_t channel) {
  float mean = 0;
  float variance = 0;
  for (uint32_t run = 0; run < count; ++run) {
    mean += sum_of(width, op.read(src, first + run * stride, width));
  }
  mean /= count * width;
  for (uint32_t run = 0; run < count; ++run) {
    const Line<T> x = op.read(src, first + run * stride, width);
    variance += sum_of(width, ASCENDRT_AT((x(i) - mean) * (x(i) - mean)));
  }
  variance /= count * width;
  const Line<T> top = op.read(src, first, width);
  op.put(*with.mean, set, mean, top);
  op.put(*with.variance, set, variance, top);
  for (uint32_t run = 0; run < count; ++run) {
    const Line<T> x = op.read(src, first + run * stride, width);
    const float scale = inverse_root(variance + with.epsilon) * op.get(*with.gamma, channel + run);
    const float shift = op.get(*with.beta, channel + run);
    op.write(dst, first + run * stride, width, x)
        .assign(ASCENDRT_AT((x(i) - mean) * scale + shift));
  }
}

template <class T>
ASCENDRT_OUTLINED void batch_norm(const Request& request, const LocalTensor<T>& dst,
                                  const LocalTensor<T>& src, const NormOperands<T, T, T>& with,
                                  const BatchNormTiling& tiling) {
  Operation op(request, row_scratch(tiling.originalBLength));
  for (uint32_t at = 0; at < tiling.meanVarSize; ++at) {
    normalise_set(op, dst, src, with, at, at, tiling.originalBLength, 1, tiling.meanVarSize, 0);
  }
}

template <class T>
ASCENDRT_OUTLINED void group_norm(const Request& request, const LocalTensor<T>& dst,
                                  const LocalTensor<T>& src, const NormOperands<T, T, T>& with,
                                  const GroupNormTiling& tiling) {
  Operation op(request, row_scratch(tiling.hw));
  for (uint64_t set = 0; set < tiling.n * tiling.g; ++set) {
    normalise_set(op, dst, src, with, set, set * tiling.dhwAlignSize, tiling.d, tiling.hw,
                  tiling.hwAlignSize, set % tiling.g * tiling.d);
  }
}

template <class T>
ASCENDRT_OUTLINED void layer_norm_gradient(const Request& request, const LocalTensor<T>& dx,
                                           const LocalTensor<T>& normalised,
                                           const LocalTensor<T>& gradient,
                                           const LocalTensor<T>& src,
                                           const NormOperands<T, T, T>& with, RowShape shape) {
  const uint32_t width = shape.rLength;
  Operation op(request, row_scratch(width));
  const Line<T> gamma = op.read(*with.gamma, 0, width);
  for (uint64_t row = 0; row < shape.aLength; ++row) {
    const uint64_t first = row * shape.rLengthWithPadding;
    const Line<T> x = op.read(src, first, width);
    const Line<T> dy = op.read(gradient, first, width);
    const float mean = op.get(*with.given_mean, row);
    const float rstd = inverse_root(float{op.get(*with.given_variance, row)} + with.epsilon);
    const auto unit = ASCENDRT_AT((x(i) - mean) * rstd);
    const float along = sum_of(width, ASCENDRT_AT(dy(i) * gamma(i) * unit(i))) / width;
    const float level = sum_of(width, ASCENDRT_AT(dy(i) * gamma(i) - along * unit(i))) / width;
    const Line<T> to_dx = op.write(dx, first, width, x);
    const Line<T> to_normalised = op.write(normalised, first, width, x);
    // Either result may lie over either source, so both are read before one is written.
    for (uint32_t i = 0; i < width; ++i) {
      const float centred = (float{x[i]} - mean) * rstd;
      to_dx.set(i, (float{dy[i]} * float{gamma[i]} - along * centred - level) * rstd);
      to_normalised.set(i, centred);
    }
  }
}

template <class T>
ASCENDRT_OUTLINED void weight_gradients(const Request& request, const LocalTensor<T>& dgamma,
                                        const LocalTensor<T>& dbeta,
                                        const LocalTensor<T>& normalised,
                                        const LocalTensor<T>& gradient, RowShape shape) {
  Operation op(request, row_scratch(shape.rLength));
  for (uint32_t first = 0; first < shape.rLength; first += kLanes) {
    const uint32_t width = smaller(kLanes, shape.rLength - first);
    Floats sums[2] = {};
    for (uint64_t row = 0; row < shape.aLength; ++row) {
      const uint64_t at = row * shape.rLengthWithPadding + first;
      const Floats dy = op.read(gradient, at, width)(0);
      sums[0] += dy * op.read(normalised, at, width)(0);
      sums[1] += dy;
    }
    op.write(dgamma, first, width).assign(ASCENDRT_AT(sums[i]));
    op.write(dbeta, first, width).assign(ASCENDRT_AT(sums[i + 1]));
  }
}

template <class T>
ASCENDRT_OUTLINED void welford_update(const Request& request, const LocalTensor<float>& new_means,
                                      const LocalTensor<float>& new_squares,
                                      const LocalTensor<float>& means,
                                      const LocalTensor<float>& squares, const LocalTensor<T>& src,
                                      const AscendC::WelfordUpdateParam& params, bool keep_rest) {
  Operation op(request, kBlockBytes);
  const uint32_t width = params.abComputeLength;
  op.require(params.rnLength == 1 && width <= params.abLength,
             "rnLength must be 1, and abComputeLength at most abLength");
  const Line<T> x = op.read(src, 0, width);
  const Line<float> mean = op.read(means, 0, width);
  const Line<float> square = op.read(squares, 0, width);
  const auto new_mean = ASCENDRT_AT(mean(i) + (x(i) - mean(i)) * params.nRec);
  op.write(new_squares, 0, width, x, width)
      .assign(ASCENDRT_AT(square(i) + (x(i) - mean(i)) * (x(i) - new_mean(i))));
  op.write(new_means, 0, width, x, width).assign(new_mean);
  if (const uint32_t rest = params.abLength - width; keep_rest && rest != 0) {
    copy_local(op.call, op.operand(new_means, width, rest), op.operand(means, width, rest),
               rest * 4);
    copy_local(op.call, op.operand(new_squares, width, rest), op.operand(squares, width, rest),
               rest * 4);
  }
}

// Each column has seen `counts` samples, or else the head's or the tail's number.
ASCENDRT_OUTLINED void welford_finalize(const Request& request, const LocalTensor<float>& all_mean,
                                        const LocalTensor<float>& all_variance,
                                        const LocalTensor<float>& means,
                                        const LocalTensor<float>& squares,
                                        const LocalTensor<int32_t>* counts,
                                        const AscendC::WelfordFinalizePara& params) {
  Operation op(request, kBlockBytes);
  const uint32_t width = params.abLength;
  const Line<float> mean = op.read(means, 0, width);
  const Line<float> square = op.read(squares, 0, width);
  const Line<int32_t> given = counts ? op.read(*counts, 0, width) : Line<int32_t>{};
  const bool is_even = counts == nullptr && params.tailCountLength == 0;
  const float head = is_even ? params.rnLength : params.headCount;
  const uint32_t head_length = is_even ? width : params.headCountLength;
  const auto count =
      ASCENDRT_AT(counts ? given(i) : before(head_length, i, splat(head), params.tailCount));
  const float centre = is_even ? sum_of(width, mean) * params.abRec
                               : sum_of(width, ASCENDRT_AT(count(i) * mean(i))) * params.rRec;
  const float spread =
      sum_of(width, ASCENDRT_AT(square(i) + count(i) * (mean(i) - centre) * (mean(i) - centre)));
  op.put(all_mean, 0, centre, mean);
  op.put(all_variance, 0, spread * params.rRec, square);
}

}  // namespace ascendrt::lib

#define ASCENDRT_NORM_OPERANDS                                                           \
  (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) mean, ASCENDRT_OF(T) variance, ASCENDRT_OF(T) src, \
   ASCENDRT_OF(T) gamma, ASCENDRT_OF(T) beta)
#define ASCENDRT_WELFORD_OPERANDS \
  ASCENDRT_OF(float)              \
  new_means, ASCENDRT_OF(float) new_squares, ASCENDRT_OF(float) means, ASCENDRT_OF(float) squares

namespace AscendC {

ASCENDRT_LIBRARY(RmsNorm, (class T, bool kBasicBlock = false),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src, ASCENDRT_OF(T) gamma),
                 (ASCENDRT_GIVEN(T) epsilon, const RmsNormTiling& tiling, ),
                 normalise_rows<T, T, T>(request, dst, src, rows_of(tiling),
                                         {&gamma, nullptr, epsilon}))
ASCENDRT_LIBRARY(LayerNorm, (class T, bool kReuseSource = false), ASCENDRT_NORM_OPERANDS,
                 (ASCENDRT_GIVEN(T) epsilon, const LayerNormTiling& tiling, ),
                 normalise_rows<T, T, T>(request, dst, src, rows_of(tiling),
                                         {&gamma, &beta, epsilon, &mean, &variance}))
ASCENDRT_LIBRARY(LayerNorm,
                 (class W, class T, bool kReuseSource = false,
                  const LayerNormConfig& kConfig = LNCFG_NORM),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(float) mean, ASCENDRT_OF(float) spread,
                  ASCENDRT_OF(T) src, ASCENDRT_OF(W) gamma, ASCENDRT_OF(W) beta, float epsilon),
                 (const LayerNormPara& shape, const LayerNormSeparateTiling&, ),
                 normalise_rows<T, W, float>(request, dst, src, shape,
                                             {kConfig.isNoGamma ? nullptr : &gamma,
                                              kConfig.isNoBeta ? nullptr : &beta, epsilon, &mean,
                                              kConfig.isOutputRstd ? nullptr : &spread,
                                              kConfig.isOutputRstd ? &spread : nullptr}))
ASCENDRT_LIBRARY(Normalize,
                 (class W, class T, bool kReuseSource = false,
                  const NormalizeConfig& kConfig = NLCFG_NORM),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(float) rstd, ASCENDRT_OF(float) mean,
                  ASCENDRT_OF(float) variance, ASCENDRT_OF(T) src, ASCENDRT_OF(W) gamma,
                  ASCENDRT_OF(W) beta),
                 (float epsilon, const NormalizePara& shape, ),
                 normalise_rows<T, W, float>(request, dst, src, shape,
                                             {kConfig.isNoGamma ? nullptr : &gamma,
                                              kConfig.isNoBeta ? nullptr : &beta, epsilon, nullptr,
                                              nullptr, &rstd, &mean, &variance}))
ASCENDRT_LIBRARY(DeepNorm, (class T, bool kReuseSource = false, bool kBasicBlock = false),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) mean, ASCENDRT_OF(T) variance,
                  ASCENDRT_OF(T) src, ASCENDRT_OF(T) residual, ASCENDRT_OF(T) beta,
                  ASCENDRT_OF(T) gamma),
                 (ASCENDRT_GIVEN(T) alpha, ASCENDRT_GIVEN(T) epsilon,
                  const DeepNormTiling& tiling, ),
                 normalise_rows<T, T, T>(request, dst, src, rows_of(tiling),
                                         {&gamma, &beta, epsilon, &mean, &variance, nullptr,
                                          nullptr, nullptr, &residual, alpha}))
ASCENDRT_LIBRARY(BatchNorm, (class T, bool kReuseSource = false, bool kBasicBlock = false),
                 ASCENDRT_NORM_OPERANDS,
                 (ASCENDRT_GIVEN(T) epsilon, const BatchNormTiling& tiling, ),
                 batch_norm(request, dst, src, {&gamma, &beta, epsilon, &mean, &variance}, tiling))
ASCENDRT_LIBRARY(GroupNorm, (class T, bool kReuseSource = false), ASCENDRT_NORM_OPERANDS,
                 (ASCENDRT_GIVEN(T) epsilon, const GroupNormTiling& tiling, ),
                 group_norm(request, dst, src, {&gamma, &beta, epsilon, &mean, &variance}, tiling))
ASCENDRT_LIBRARY(
    LayerNormGrad, (class T, bool kReuseSource = false),
    (ASCENDRT_OF(T) dx, ASCENDRT_OF(T) normalised, ASCENDRT_OF(T) dy, ASCENDRT_OF(T) src,
     ASCENDRT_OF(T) variance, ASCENDRT_OF(T) mean, ASCENDRT_OF(T) gamma),
    (ASCENDRT_GIVEN(T) epsilon, const LayerNormGradTiling& tiling,
     const LayerNormGradShapeInfo& = {}, ),
    layer_norm_gradient(request, dx, normalised, dy, src,
                        {&gamma, nullptr, epsilon, nullptr, nullptr, nullptr, &mean, &variance},
                        rows_of(tiling)))
ASCENDRT_LIBRARY(LayerNormGradBeta, (class T, bool kReuseSource = false),
                 (ASCENDRT_OF(T) dgamma, ASCENDRT_OF(T) dbeta, ASCENDRT_OF(T) normalised,
                  ASCENDRT_OF(T) dy),
                 (const LayerNormGradBetaTiling& tiling, ),
                 weight_gradients(request, dgamma, dbeta, normalised, dy, rows_of(tiling)))
ASCENDRT_LIBRARY(WelfordUpdate,
                 (class T, class S = float, bool kReuseSource = false,
                  const WelfordUpdateConfig& kConfig = WFUPDATE_DEFAULT_CFG),
                 (ASCENDRT_WELFORD_OPERANDS, ASCENDRT_OF(T) src),
                 (const WelfordUpdateParam& params, ),
                 welford_update(request, new_means, new_squares, means, squares, src, params,
                                kConfig.isInplace))
ASCENDRT_LIBRARY(WelfordFinalize, (bool kReuseSource = false), (ASCENDRT_WELFORD_OPERANDS),
                 (const WelfordFinalizePara& params, ),
                 welford_finalize(request, new_means, new_squares, means, squares, nullptr, params))
ASCENDRT_LIBRARY(WelfordFinalize, (bool kReuseSource = false),
                 (ASCENDRT_WELFORD_OPERANDS, ASCENDRT_OF(int32_t) counts),
                 (const WelfordFinalizePara& params, ),
                 welford_finalize(request, new_means, new_squares, means, squares, &counts, params))

}  // namespace AscendC
