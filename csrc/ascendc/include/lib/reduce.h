// Sums, means, running sums and the reductions of a matrix along one axis.
// Included on demand for: Sum(Params)? Mean(Params)? CumSum\w* Pattern
// Included on demand for: Reduce(Mean|Prod|Any|All|XorSum)
#pragma once

#include "ascendrt/lib/operation.h"

namespace AscendC {

struct SumParams {
  uint32_t outter = 1;  // rows
  uint32_t inner;       // a row with its padding
  uint32_t n;           // the elements of a row that count
};
using MeanParams = SumParams;

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumConfig {
  bool isLastAxis = true;
  bool isReuseSource = false;
  bool outputLastRow = false;
  CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
inline constexpr CumSumConfig defaultCumSumConfig{true, false, true};
struct CumSumInfo {
  uint32_t outter = 0;
  uint32_t inner = 0;
};

// R is the axis that is reduced, and A the one that stays.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

}  // namespace AscendC

namespace ascendrt::lib {

enum class Fold { kSum, kMean, kProduct, kMax, kMin };

template <Fold kFold, class V>
ASCENDRT_INLINE V combine(V a, V b) {
  if constexpr (kFold == Fold::kMax) return larger(a, b);
  if constexpr (kFold == Fold::kMin) return smaller(a, b);
  return kFold == Fold::kProduct ? a * b : a + b;
}

template <Fold kFold, class T>
ASCENDRT_INLINE Computed<T> fold_line(const Line<T>& x) {
  constexpr bool kIsFloat = std::is_same_v<Computed<T>, float>;
  if constexpr (kIsFloat && kFold == Fold::kSum) return sum_of(x.size, x);
  if constexpr (kIsFloat && kFold == Fold::kMean) return sum_of(x.size, x) / x.size;
  if constexpr (kIsFloat && kFold == Fold::kMax) return largest_of(x.size, x);
  Computed<T> result = x[0];
  for (uint32_t i = 1; i < x.size; ++i) result = combine<kFold, Computed<T>>(result, x[i]);
  return result;
}

template <Fold kFold, class T>
ASCENDRT_OUTLINED void fold_rows(const Request& request, const LocalTensor<T>& dst,
                                 const LocalTensor<T>& src, AscendC::SumParams shape,
                                 uint32_t scratch) {
  Operation op(request, scratch);
  op.require(shape.n != 0 && shape.n <= shape.inner, "a row must have from 1 to `inner` elements");
  for (uint64_t row = 0; row < shape.outter; ++row) {
    const Line<T> x = op.read(src, row * shape.inner, shape.n);
    op.put(dst, row, fold_line<kFold>(x), x);
  }
}

// The columns go in strips, so that short floats are accumulated as float.
template <Fold kFold, class T>
ASCENDRT_OUTLINED void fold_columns(const Request& request, const LocalTensor<T>& dst,
                                    const LocalTensor<T>& src, AscendC::SumParams shape) {
  constexpr uint32_t kStrip = 512;
  Operation op(request);
  op.require(shape.outter != 0, "there must be at least one row");
  for (uint32_t first = 0; first < shape.n; first += kStrip) {
    const uint32_t width = smaller(kStrip, shape.n - first);
    const Line<T> top = op.read(src, first, width);
    Computed<T> results[kStrip];
    for (uint32_t i = 0; i < width; ++i) results[i] = top[i];
    for (uint64_t row = 1; row < shape.outter; ++row) {
      const Line<T> x = op.read(src, row * shape.inner + first, width);
      for (uint32_t i = 0; i < width; ++i)
        results[i] = combine<kFold, Computed<T>>(results[i], x[i]);
    }
    const Line<T> y = op.write(dst, first, width, top, width);
    for (uint32_t i = 0; i < width; ++i) {
      y.set(i, kFold == Fold::kMean ? results[i] / shape.outter : results[i]);
    }
  }
}

template <Fold kFold, class Axes, class T>
ASCENDRT_INLINE void fold(const Request& request, const LocalTensor<T>& dst,
                          const LocalTensor<T>& src, const uint32_t* shape, bool padded) {
  using namespace AscendC::Pattern::Reduce;
  static_assert(kOneOf<Axes, AR, RA>, "the pattern must be Pattern::Reduce::AR or RA");
  const uint32_t stride = padded ? whole_blocks(shape[1] * sizeof(T)) / sizeof(T) : shape[1];
  if constexpr (std::is_same_v<Axes, AR>) {
    fold_rows<kFold>(request, dst, src, {shape[0], stride, shape[1]}, 0);
  } else {
    fold_columns<kFold>(request, dst, src, {shape[0], stride, shape[1]});
  }
}

template <class T>
ASCENDRT_OUTLINED void running_sums(const Request& request, const LocalTensor<T>& dst,
                                    const LocalTensor<T>& last_row, const LocalTensor<T>& src,
                                    AscendC::CumSumInfo shape, AscendC::CumSumConfig config) {
  constexpr uint32_t kStrip = 512;
  Operation op(request);
  op.require(shape.outter != 0 && shape.inner != 0, "the shape must not be empty");
  op.require_whole_blocks<T>(shape.inner);
  const uint32_t strip = config.isLastAxis ? shape.inner : kStrip;
  for (uint32_t first = 0; first < shape.inner; first += strip) {
    const uint32_t width = smaller(strip, shape.inner - first);
    float above[kStrip] = {};
    for (uint64_t row = 0; row < shape.outter; ++row) {
      const Line<T> x = op.read(src, row * shape.inner + first, width);
      const Line<T> y = op.write(dst, row * shape.inner + first, width, x, width);
      float left = 0;
      for (uint32_t i = 0; i < width; ++i) y.set(i, (config.isLastAxis ? left : above[i]) += x[i]);
    }
  }
  if (config.outputLastRow) {
    copy_local(op.call, op.operand(last_row, 0, shape.inner),
               op.operand(dst, uint64_t{shape.outter - 1} * shape.inner, shape.inner),
               shape.inner * sizeof(T));
  }
}

ASCENDRT_OUTLINED void sum_of_xors(const Request& request, const LocalTensor<int16_t>& dst,
                                   const LocalTensor<int16_t>& a, const LocalTensor<int16_t>& b,
                                   uint32_t count) {
  Operation op(request, kBlockBytes);
  const Line<int16_t> x = op.read(a, 0, count);
  const Line<int16_t> y = op.read(b, 0, count);
  int16_t sum = 0;
  for (uint32_t i = 0; i < count; ++i) sum += x[i] ^ y[i];
  op.put(dst, 0, sum, x);
}

}  // namespace ascendrt::lib

#define ASCENDRT_FOLD(Name, kFold)                                         \
  ASCENDRT_LIBRARY(Name, (class T, class Axes, bool kReuseSource = false), \
                   (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src),               \
                   (const uint32_t shape[], bool padded, ),                \
                   fold<Fold::kFold, Axes>(request, dst, src, shape, padded))

namespace AscendC {

ASCENDRT_FOLD(ReduceSum, kSum)
ASCENDRT_FOLD(ReduceMean, kMean)
ASCENDRT_FOLD(ReduceProd, kProduct)
ASCENDRT_FOLD(ReduceMax, kMax)
ASCENDRT_FOLD(ReduceMin, kMin)
// The elements of these two are 0 or 1.
ASCENDRT_FOLD(ReduceAny, kMax)
ASCENDRT_FOLD(ReduceAll, kMin)

ASCENDRT_LIBRARY(Sum,
                 (class T, int32_t kAxis = -1, bool kReuseSource = false, bool kBasicBlock = false),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src), (const SumParams& shape, ),
                 ASCENDRT_TAKES(Sum, T, half, float);
                 fold_rows<Fold::kSum>(request, dst, src, shape, sum_scratch(shape.n, sizeof(T))))
ASCENDRT_LIBRARY(Mean,
                 (class T, class Accumulator = T, bool kReuseSource = false,
                  bool kBasicBlock = false, int32_t kAxis = -1),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src), (const MeanParams& shape, ),
                 ASCENDRT_TAKES(Mean, T, half, float);
                 fold_rows<Fold::kMean>(request, dst, src, shape, sum_scratch(shape.n, sizeof(T))))
ASCENDRT_LIBRARY(CumSum, (class T, const CumSumConfig& kConfig = defaultCumSumConfig),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) last_row, ASCENDRT_OF(T) src),
                 (const CumSumInfo& shape, ), ASCENDRT_TAKES(CumSum, T, half, float);
                 running_sums(request, dst, last_row, src, shape, kConfig))
ASCENDRT_LIBRARY(ReduceXorSum, (class T, bool kReuseSource = false),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) a, ASCENDRT_OF(T) b), (uint32_t count, ),
                 sum_of_xors(request, dst, a, b, count))

}  // namespace AscendC
