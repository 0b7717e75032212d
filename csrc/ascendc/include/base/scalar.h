// Scalar mathematics, and the type traits that stand in for the C++ library on the chip.
#pragma once

#include "ascendrt/base/half.h"

// The chip's built-in functions. The empty pack makes each lose to a C or C++ library function
// that fits as well, and the namespace lets a user declare the same name.
namespace ascendrt::builtin {

using float16_t = half;
using float32_t = float;

template <class T, class... None>
using IfNumber = std::enable_if_t<sizeof...(None) == 0 && std::is_convertible_v<T, double>>;

template <class T, class... None, class = IfNumber<T, None...>>
ASCENDRT_INLINE auto sqrt(T x, None... /*none*/) {
  if constexpr (device::kShortFloat<T> || std::is_same_v<T, float>) {
    return static_cast<T>(__builtin_sqrtf(x));
  } else {
    return __builtin_sqrt(x);
  }
}

template <class T, class... None, class = IfNumber<T, None...>>
constexpr auto abs(T x, None... /*none*/) {
  return x <= 0 ? 0 - x : +x;
}

template <class T, class... None, class = IfNumber<T, None...>>
constexpr int64_t clz(T x, None... /*none*/) {
  return x == 0 ? 64 : __builtin_clzll(x);
}

template <class A, class B, class... None, class = IfNumber<A, None...>>
constexpr auto min(A a, B b, None... /*none*/) -> decltype(a + b) {
  using Common = decltype(a + b);
  return Common(b) < Common(a) ? Common(b) : Common(a);
}

template <class A, class B, class... None, class = IfNumber<A, None...>>
constexpr auto max(A a, B b, None... /*none*/) -> decltype(a + b) {
  using Common = decltype(a + b);
  return Common(a) < Common(b) ? Common(b) : Common(a);
}

}  // namespace ascendrt::builtin

using namespace ascendrt::builtin;

namespace AscendC {

template <bool kValue>
struct BoolInst : std::bool_constant<kValue> {
  using Type = BoolInst;
};
using TrueType = BoolInst<true>;
using FalseType = BoolInst<false>;

template <class A, class B>
struct IsSameType : BoolInst<std::is_same_v<A, B>> {};

template <class T>
using PrimT = T;

template <bool kCondition, class A, class B>
struct Conditional : std::conditional<kCondition, A, B> {};

template <class T, class... Choices>
constexpr bool SupportType() {
  return ascendrt::device::kOneOf<T, Choices...>;
}

template <auto kValue, auto... kChoices>
constexpr bool SupportEnum() {
  return ((kValue == kChoices) || ...);
}

template <class T, int... kSizes>
constexpr bool SupportBytes() {
  return SupportEnum<static_cast<int>(sizeof(T)), kSizes...>();
}

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }

template <int kBit>
constexpr int64_t GetBitCount(uint64_t value) {
  return __builtin_popcountll(kBit != 0 ? value : ~value);
}

// The place of the lowest bit that equals kBit, or -1.
template <int kBit>
constexpr int64_t GetSFFValue(uint64_t value) {
  return __builtin_ffsll(static_cast<int64_t>(kBit != 0 ? value : ~value)) - 1;
}

constexpr int64_t CountLeadingZero(uint64_t value) { return ascendrt::builtin::clz(value); }

constexpr int64_t CountBitsCntSameAsSignBit(int64_t value) {
  return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

template <int kBit>
constexpr int64_t ScalarGetCountOfValue(uint64_t value) {
  return GetBitCount<kBit>(value);
}

template <int kBit>
constexpr int64_t ScalarGetSFFValue(uint64_t value) {
  return GetSFFValue<kBit>(value);
}

constexpr int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }

namespace Std {

using ascendrt::builtin::abs;
using ascendrt::builtin::max;
using ascendrt::builtin::min;
using ascendrt::builtin::sqrt;
using std::add_const, std::add_const_t, std::add_pointer, std::add_pointer_t;
using std::add_cv, std::add_cv_t, std::add_volatile, std::add_volatile_t;
using std::add_lvalue_reference, std::add_lvalue_reference_t;
using std::add_rvalue_reference, std::add_rvalue_reference_t;
using std::bool_constant, std::false_type, std::integral_constant, std::true_type;
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t;
using std::is_array, std::is_array_v, std::is_reference, std::is_reference_v;
using std::is_base_of, std::is_base_of_v, std::is_convertible, std::is_convertible_v;
using std::is_const, std::is_const_v, std::is_pointer, std::is_pointer_v;
using std::is_integral, std::is_integral_v, std::is_same, std::is_same_v;
using std::is_void, std::is_void_v, std::remove_volatile, std::remove_volatile_t;
using std::remove_const, std::remove_const_t, std::remove_cv, std::remove_cv_t;
using std::remove_pointer, std::remove_pointer_t, std::remove_reference, std::remove_reference_t;

template <class T>
using remove_cvref = remove_cv<remove_reference_t<T>>;
template <class T>
using remove_cvref_t = typename remove_cvref<T>::type;

template <class... Any>
inline constexpr bool always_false_v = false;

template <class T, class... Choices>
using is_one_of = bool_constant<SupportType<T, Choices...>()>;
template <class T, class... Choices>
inline constexpr bool is_one_of_v = is_one_of<T, Choices...>::value;

template <class T>
using is_floating_point = is_one_of<remove_cv_t<T>, half, bfloat16_t, float, double, long double>;
template <class T>
inline constexpr bool is_floating_point_v = is_floating_point<T>::value;

template <class A, class B>
constexpr auto ceil_div(A a, B b) -> decltype(a + b) {
  return b == 0 ? 0 : (a + b - 1) / b;
}

template <class A, class B>
constexpr auto ceil_division(A a, B b) {
  return ceil_div(a, b);
}

template <class A, class B>
constexpr auto ceil_align(A a, B b) {
  return ceil_div(a, b) * b;
}

}  // namespace Std
}  // namespace AscendC
