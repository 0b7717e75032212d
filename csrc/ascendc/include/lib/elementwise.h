// Runs the library's element-wise functions. The three here share their names with the basic API,
// so every kernel has them; math.h has the rest.
#pragma once

#include "ascendrt/lib/operation.h"
#include "ascendrt/vector/arithmetic.h"

namespace ascendrt::lib {

// Short floats are computed as float and rounded once. The scalar is of the computed type.
template <class Formula, class T>
ASCENDRT_OUTLINED void apply_lanes(uint8_t* dst, const uint8_t* a, const uint8_t* b,
                                   uint64_t scalar, size_t count) {
  const auto same = splat(bit_cast<Computed<T>>(static_cast<Raw<Computed<T>>>(scalar)));
  for (size_t i = 0; i < count; i += kLanes) {
    store_lanes<T>(dst, i, Formula::apply(load_lanes<T>(a, i), load_lanes<T>(b, i), same));
  }
}

ASCENDRT_INLINE uint32_t scratch_for(uint32_t tensors, uint64_t bytes) {
  return tensors * (bytes < kRepeatBytes ? whole_blocks(bytes) : kRepeatBytes);
}

template <class Formula, class T>
ASCENDRT_OUTLINED void apply(const Request& request, const LocalTensor<T>& dst,
                             const LocalTensor<T>& a, const LocalTensor<T>& b,
                             Given<Computed<T>> scalar, uint32_t count) {
  static_assert(Formula::template kTakes<T>, "the chip's library does not take this element type");
  const uint32_t tensors = Formula::kIntermediates.count(sizeof(T));
  Operation op(request, scratch_for(tensors, uint64_t{count} * sizeof(T)), tensors * kBlockBytes);
  run_counted({request.name, apply_lanes<Formula, T>, kBits<T>, kBits<T>, kResult<T>},
              op.operand(dst, 0, count), op.operand(a, 0, count), op.operand(b, 0, count),
              bits_of(scalar), count, request.site);
}

// A function of the C library on each lane `i`.
#define ASCENDRT_EACH(function, ...)                                                     \
  ({                                                                                     \
    V result{};                                                                          \
    for (uint32_t i = 0; i < kLanes; ++i) result[i] = __builtin_##function(__VA_ARGS__); \
    result;                                                                              \
  })

// The result for the lanes `x` and `y` and the scalar `s`. `Sizes` is a row of scratch_sizes.h.
#define ASCENDRT_FORMULA(Name, Sizes, expression, ...)                         \
  struct Name##Formula {                                                       \
    static constexpr Intermediates kIntermediates = intermediates::k##Sizes;   \
    template <class T>                                                         \
    static constexpr bool kTakes = kOneOf<T, __VA_ARGS__>;                     \
    template <class V>                                                         \
    ASCENDRT_INLINE static V apply([[maybe_unused]] V x, [[maybe_unused]] V y, \
                                   [[maybe_unused]] V s) {                     \
      return expression;                                                       \
    }                                                                          \
  };

ASCENDRT_FORMULA(Exp, Exp, exponential(x), half, float)
ASCENDRT_FORMULA(Ceil, Ceil, ASCENDRT_EACH(ceilf, x[i]), half, float)

}  // namespace ascendrt::lib

namespace AscendC {

ASCENDRT_LIBRARY(Exp, (class T, uint8_t kTaylorTerms, bool kReuseSource = false),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src), (uint32_t count, ),
                 apply<ExpFormula>(request, dst, src, src, 0, count))
ASCENDRT_LIBRARY(Ceil, (class T, bool kReuseSource = false),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src), (uint32_t count, ),
                 apply<CeilFormula>(request, dst, src, src, 0, count))
ASCENDRT_ADDRESSABLE(Ceil)

template <class D, class S, bool kReuseSource = false>
ASCENDRT_INLINE void Axpy(ASCENDRT_OF(D) dst, ASCENDRT_OF(S) src, ASCENDRT_GIVEN(S) scalar,
                          ASCENDRT_OF(uint8_t) buffer, uint32_t count,
                          ascendrt::device::Site site = {}) {
  using namespace ascendrt::lib;
  if (!on_vector_core()) return;
  // Only a half destination is computed through float intermediates.
  const uint32_t tensors = sizeof(D) == 2 ? intermediates::kAxpy.narrow : 0;
  Operation op(with_buffer("Axpy", site, buffer), scratch_for(tensors, count * sizeof(S)));
  op.operand(dst, 0, count);
  op.operand(src, 0, count);
  ascendrt::device::Axpy(dst, src, scalar, count, site);
}

}  // namespace AscendC
