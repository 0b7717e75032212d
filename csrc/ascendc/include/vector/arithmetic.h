// The element-wise operations, each in its count form and its mask, repeat and stride form.
// In their expressions d is the destination's old value, a the source, and b the second source or
// the scalar.
#pragma once

#include "ascendrt/vector/elementwise.h"
#include "ascendrt/vector/lane_math.h"

#define ASCENDRT_EXPORT(Name)   \
  ASCENDRT_ADDRESSABLE(Name)    \
  }                             \
  namespace AscendC {           \
  using ascendrt::device::Name; \
  }                             \
  namespace ascendrt::device {

#define ASCENDRT_UNARY(Name, expression, ...)                                                    \
  ASCENDRT_LANE_OPERATION(Name, false, expression)                                               \
  template <class T>                                                                             \
  ASCENDRT_INLINE void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, \
                            Site site = {}) {                                                    \
    ASCENDRT_TAKES(Name, T, __VA_ARGS__);                                                        \
    run_counted(kMap<Name##Lanes, T>, local_of(dst), local_of(src), local_of(src), 0, count,     \
                site);                                                                           \
  }                                                                                              \
  template <class T, bool kSetMask = true>                                                       \
  ASCENDRT_INLINE void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask,     \
                            RepeatCount repeats, const UnaryRepeatParams& params,                \
                            Site site = {}) {                                                    \
    ASCENDRT_TAKES(Name, T, __VA_ARGS__);                                                        \
    run_unary(kMap<Name##Lanes, T>, dst, src, 0, mask, kSetMask, repeats, params, site);         \
  }                                                                                              \
  ASCENDRT_EXPORT(Name)

#define ASCENDRT_BINARY_MASKED(Name, expression, ...)                                         \
  ASCENDRT_LANE_OPERATION(Name, false, expression)                                            \
  template <class T, bool kSetMask = true>                                                    \
  ASCENDRT_INLINE void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0,            \
                            const LocalTensor<T>& src1, Mask mask, RepeatCount repeats,       \
                            const BinaryRepeatParams& params, Site site = {}) {               \
    ASCENDRT_TAKES(Name, T, __VA_ARGS__);                                                     \
    run_binary(kMap<Name##Lanes, T>, dst, src0, src1, mask, kSetMask, repeats, params, site); \
  }

#define ASCENDRT_BINARY_COUNTED(Name, Element, ...)                                           \
  template <class T>                                                                          \
  ASCENDRT_INLINE void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0,            \
                            const LocalTensor<T>& src1, int32_t count, Site site = {}) {      \
    ASCENDRT_TAKES(Name, T, __VA_ARGS__);                                                     \
    run_counted(kMap<Name##Lanes, Element>, local_of(dst), local_of(src0), local_of(src1), 0, \
                count, site);                                                                 \
  }                                                                                           \
  ASCENDRT_EXPORT(Name)

#define ASCENDRT_BINARY(Name, expression, ...)          \
  ASCENDRT_BINARY_MASKED(Name, expression, __VA_ARGS__) \
  ASCENDRT_BINARY_COUNTED(Name, T, __VA_ARGS__)

// The chip has only 16-bit And and Or. Their count forms take any integer type, but the count is
// then of 16-bit words, not of elements.
#define ASCENDRT_BITWISE(Name, expression)                    \
  ASCENDRT_BINARY_MASKED(Name, expression, int16_t, uint16_t) \
  ASCENDRT_BINARY_COUNTED(Name, uint16_t, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t)

#define ASCENDRT_SCALAR(Name, expression, ...)                                                     \
  ASCENDRT_LANE_OPERATION(Name, true, expression)                                                  \
  template <class T, bool kSetMask = true>                                                         \
  ASCENDRT_INLINE void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, Given<T> scalar, \
                            Mask mask, RepeatCount repeats, const UnaryRepeatParams& params,       \
                            Site site = {}) {                                                      \
    ASCENDRT_TAKES(Name, T, __VA_ARGS__);                                                          \
    run_unary(kMap<Name##Lanes, T>, dst, src, bits_of(scalar), mask, kSetMask, repeats, params,    \
              site);                                                                               \
  }                                                                                                \
  template <class T, bool kSetMask = true>                                                         \
  ASCENDRT_INLINE void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, Given<T> scalar, \
                            int32_t count, Site site = {}) {                                       \
    ASCENDRT_TAKES(Name, T, __VA_ARGS__);                                                          \
    if constexpr (kSetMask) {                                                                      \
      run_counted(kMap<Name##Lanes, T>, local_of(dst), local_of(src), local_of(src),               \
                  bits_of(scalar), count, site);                                                   \
    } else {                                                                                       \
      Name<T, false>(dst, src, scalar, AscendC::MASK_PLACEHOLDER, 1, {}, site);                    \
    }                                                                                              \
  }                                                                                                \
  ASCENDRT_EXPORT(Name)

namespace ascendrt::device {

// Shifts are by any amount, which C++'s are not. All lanes of `amount` are the same.
template <class V>
ASCENDRT_INLINE V shifted_left(V a, V amount) {
  using T = std::remove_reference_t<decltype(a[0])>;
  const Raw<T> by = amount[0];
  const V shifted = by < kBits<T> ? bit_cast<V>(bit_cast<Vector<Raw<T>>>(a) << by) : V{};
  // A signed element keeps its sign bit.
  constexpr auto kKept = static_cast<T>(std::is_signed_v<T> ? 1U << (kBits<T> - 1) : 0);
  return (shifted & static_cast<T>(~kKept)) | (a & kKept);
}

template <class V>
ASCENDRT_INLINE V shifted_right(V a, V amount) {
  using T = std::remove_reference_t<decltype(a[0])>;
  const Raw<T> by = amount[0];
  return by < kBits<T> ? a >> by : a >> (kBits<T> - 1) >> 1;
}

ASCENDRT_UNARY(Abs, magnitude(a), half, float)
ASCENDRT_UNARY(Exp, exponential(a), half, float)
ASCENDRT_UNARY(Ln, logarithm(a), half, float)
ASCENDRT_UNARY(Sqrt, square_root(a), half, float)
ASCENDRT_UNARY(Rsqrt, 1.0F / square_root(a), half, float)
ASCENDRT_UNARY(Reciprocal, 1.0F / a, half, float)
ASCENDRT_UNARY(Relu, rectified(a), half, float, int32_t)
ASCENDRT_UNARY(Not, ~a, int16_t, uint16_t)

ASCENDRT_BINARY(Add, a + b, half, float, int16_t, int32_t)
ASCENDRT_BINARY(Sub, a - b, half, float, int16_t, int32_t)
ASCENDRT_BINARY(Mul, (a * b), half, float, int16_t, int32_t)
ASCENDRT_BINARY(Div, a / b, half, float)
ASCENDRT_BINARY(Max, larger(a, b), half, float, int16_t, int32_t)
ASCENDRT_BINARY(Min, smaller(a, b), half, float, int16_t, int32_t)
ASCENDRT_BINARY(AddRelu, rectified(a + b), half, float, int16_t)
ASCENDRT_BINARY(SubRelu, rectified(a - b), half, float, int16_t)
ASCENDRT_BINARY(FusedMulAdd, (a * d + b), half, float)
ASCENDRT_BINARY(FusedMulAddRelu, rectified(a* d + b), half, float)
ASCENDRT_BINARY(MulAddRelu, rectified(a* d + b), half, float)
ASCENDRT_BITWISE(And, (a & b))
ASCENDRT_BITWISE(Or, a | b)

ASCENDRT_SCALAR(Adds, a + b, half, float, int16_t, int32_t)
ASCENDRT_SCALAR(Muls, (a * b), half, float, int16_t, int32_t)
ASCENDRT_SCALAR(Maxs, larger(a, b), half, float, int16_t, int32_t)
ASCENDRT_SCALAR(Mins, smaller(a, b), half, float, int16_t, int32_t)
ASCENDRT_SCALAR(LeakyRelu, a < 0.0F ? a * b : a, half, float)
ASCENDRT_SCALAR(ShiftLeft, shifted_left(a, b), int16_t, uint16_t, int32_t, uint32_t)
ASCENDRT_SCALAR(ShiftRight, shifted_right(a, b), int16_t, uint16_t, int32_t, uint32_t)

// Rounding adds the last bit that is shifted out, to signed elements only.
ASCENDRT_LANE_OPERATION(RoundingShiftRight, true,
                        b[0] == 0 ? a : shifted_right(a, b) + (shifted_right(a, b - 1) & 1))

template <class T, bool kSetMask = true>
ASCENDRT_INLINE void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                Given<T> scalar, Mask mask, RepeatCount repeats,
                                const UnaryRepeatParams& params, bool round, Site site = {}) {
  if (!round || std::is_unsigned_v<T>) {
    return ShiftRight<T, kSetMask>(dst, src, scalar, mask, repeats, params, site);
  }
  run_unary(kMap<RoundingShiftRightLanes, T>, dst, src, bits_of(scalar), mask, kSetMask, repeats,
            params, site);
}

// The two that add to the destination may add products of halves to floats.
ASCENDRT_LANE_OPERATION(Axpy, true, (a * b + d))
ASCENDRT_LANE_OPERATION(MulAddDst, false, (a * b + d))

template <class Operation, class D, class S>
constexpr const Instruction& accumulating() {
  static_assert(kOneOf<D, half, float> && kOneOf<S, half, D>,
                "Axpy and MulAddDst do not take these types on the chip; they take half, float, or "
                "half sources and a float destination");
  return kMap<Operation, D, S>;
}

template <class D, class S>
ASCENDRT_INLINE void Axpy(const LocalTensor<D>& dst, const LocalTensor<S>& src, Given<S> scalar,
                          int32_t count, Site site = {}) {
  run_counted(accumulating<AxpyLanes, D, S>(), local_of(dst), local_of(src), local_of(src),
              bits_of(scalar), count, site);
}

template <class D, class S, bool kSetMask = true>
ASCENDRT_INLINE void Axpy(const LocalTensor<D>& dst, const LocalTensor<S>& src, Given<S> scalar,
                          Mask mask, RepeatCount repeats, const UnaryRepeatParams& params,
                          Site site = {}) {
  run_unary(accumulating<AxpyLanes, D, S>(), dst, src, bits_of(scalar), mask, kSetMask, repeats,
            params, site);
}

template <class D, class S>
ASCENDRT_INLINE void MulAddDst(const LocalTensor<D>& dst, const LocalTensor<S>& src0,
                               const LocalTensor<S>& src1, int32_t count, Site site = {}) {
  run_counted(accumulating<MulAddDstLanes, D, S>(), local_of(dst), local_of(src0), local_of(src1),
              0, count, site);
}

template <class D, class S, bool kSetMask = true>
ASCENDRT_INLINE void MulAddDst(const LocalTensor<D>& dst, const LocalTensor<S>& src0,
                               const LocalTensor<S>& src1, Mask mask, RepeatCount repeats,
                               const BinaryRepeatParams& params, Site site = {}) {
  run_binary(accumulating<MulAddDstLanes, D, S>(), dst, src0, src1, mask, kSetMask, repeats, params,
             site);
}

ASCENDRT_ADDRESSABLE(Axpy)
ASCENDRT_ADDRESSABLE(MulAddDst)

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::Axpy;
using ascendrt::device::MulAddDst;
using ascendrt::device::ShiftRight;
}  // namespace AscendC

#undef ASCENDRT_EXPORT
#undef ASCENDRT_UNARY
#undef ASCENDRT_BINARY_MASKED
#undef ASCENDRT_BINARY_COUNTED
#undef ASCENDRT_BINARY
#undef ASCENDRT_BITWISE
#undef ASCENDRT_SCALAR
