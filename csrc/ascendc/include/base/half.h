// half and bfloat16_t. No compiler spelling of them is portable, so they are classes. Every
// conversion rounds once, to nearest, with ties to even.
#pragma once

#include "ascendrt/base/support.h"

namespace ascendrt::device {

// A 16-bit binary floating-point number with kFraction stored bits of significand.
template <int kFraction>
struct ShortFloat {
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr uint16_t kSign = 0x8000;
  static constexpr uint16_t kInfinity = 0x7FFF >> kFraction << kFraction;
  static constexpr uint16_t kNan = kInfinity | 1 << (kFraction - 1);

  uint16_t bits;

  ShortFloat() = default;
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>
  ASCENDRT_INLINE constexpr ShortFloat(T value) : bits(encode(static_cast<double>(value))) {}

  ASCENDRT_INLINE static constexpr ShortFloat from_bits(uint16_t pattern) {
    ShortFloat result{};
    result.bits = pattern;
    return result;
  }

  ASCENDRT_INLINE constexpr operator float() const {
    if (__builtin_is_constant_evaluated()) return decode_constant();
    if constexpr (kFraction == 7) {
      return bit_cast<float>(uint32_t{bits} << 16);
    } else {
      const uint32_t magnitude = bits & 0x7FFFU;
      uint32_t wide = (magnitude << 13) + (magnitude >= kInfinity ? 0x70000000U : 0x38000000U);
      if (magnitude < 0x400) wide = bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
      return bit_cast<float>(wide | (bits & 0x8000U) << 16);
    }
  }

  ASCENDRT_INLINE constexpr ShortFloat operator-() const { return from_bits(bits ^ kSign); }
  constexpr ShortFloat operator+() const { return *this; }
  template <class T>
  constexpr ShortFloat& operator+=(T other) {
    return *this = *this + other;
  }
  template <class T>
  constexpr ShortFloat& operator-=(T other) {
    return *this = *this - other;
  }
  template <class T>
  constexpr ShortFloat& operator*=(T other) {
    return *this = *this * other;
  }
  template <class T>
  constexpr ShortFloat& operator/=(T other) {
    return *this = *this / other;
  }
  constexpr ShortFloat& operator++() { return *this += 1; }
  constexpr ShortFloat& operator--() { return *this -= 1; }
  constexpr ShortFloat operator++(int) {
    const ShortFloat before = *this;
    ++*this;
    return before;
  }
  constexpr ShortFloat operator--(int) {
    const ShortFloat before = *this;
    --*this;
    return before;
  }

 private:
  ASCENDRT_INLINE static constexpr uint16_t encode(double value) {
    if (__builtin_is_constant_evaluated()) return encode_constant(value);
    const auto wide = bit_cast<uint64_t>(value);
    const auto sign = static_cast<uint16_t>(wide >> 48 & kSign);
    const uint64_t magnitude = wide << 1 >> 1;
    if (magnitude > uint64_t{0x7FF} << 52) return sign | kNan;
    const int exponent = static_cast<int>(magnitude >> 52) - 1023;
    if (exponent < -kBias - kFraction) return sign;
    return sign | pack(exponent, (wide << 12 >> 12) | uint64_t{1} << 52);
  }

  // Rounds significand * 2^(exponent - 52). A carry out of the fraction lands in the exponent.
  ASCENDRT_INLINE static constexpr uint16_t pack(int exponent, uint64_t significand) {
    if (exponent > kBias) return kInfinity;
    const int biased = exponent + kBias;
    const int dropped = 52 - kFraction + (biased < 1 ? 1 - biased : 0);
    const uint64_t bias = (uint64_t{1} << (dropped - 1)) - 1 + (significand >> dropped & 1);
    const uint64_t above = biased < 1 ? 0 : static_cast<uint64_t>(biased - 1) << kFraction;
    return static_cast<uint16_t>(above + ((significand + bias) >> dropped));
  }

  // C++17 cannot look at a float's bits in a constant expression, so these two do arithmetic.
  static constexpr uint16_t encode_constant(double value) {
    if (__builtin_isnan(value)) return kNan;
    const uint16_t sign = __builtin_copysign(1.0, value) < 0 ? kSign : 0;
    double magnitude = sign != 0 ? -value : value;
    int exponent = 0;
    for (; magnitude >= 2 && exponent <= kBias; ++exponent) magnitude /= 2;
    for (; magnitude < 1 && exponent >= -kBias - kFraction; --exponent) magnitude *= 2;
    if (exponent > kBias) return sign | kInfinity;
    if (exponent < -kBias - kFraction) return sign;
    return sign | pack(exponent, static_cast<uint64_t>(magnitude * 0x1p52));
  }

  constexpr float decode_constant() const {
    const int magnitude = bits & 0x7FFF;
    if (magnitude > kInfinity) return __builtin_nanf("");
    const int biased = magnitude >> kFraction;
    double value = (magnitude & ((1 << kFraction) - 1)) | (biased != 0 ? 1 << kFraction : 0);
    int exponent = (biased != 0 ? biased : 1) - kBias - kFraction;
    for (; exponent > 0; --exponent) value *= 2;
    for (; exponent < 0; ++exponent) value /= 2;
    const float result = magnitude == kInfinity ? __builtin_inff() : static_cast<float>(value);
    return (bits & kSign) != 0 ? -result : result;
  }
};

template <class T>
inline constexpr bool kShortFloat = kOneOf<T, ShortFloat<10>, ShortFloat<7>>;

// Arithmetic stays short with the same type or an integer; with a float it is the built-in one.
template <class A, class B>
using ShortResult =
    std::enable_if_t<(kShortFloat<A> && (std::is_same_v<A, B> || std::is_integral_v<B>)) ||
                         (std::is_integral_v<A> && kShortFloat<B>),
                     std::conditional_t<kShortFloat<A>, A, B>>;

#define ASCENDRT_SHORT_OPERATOR(symbol)                                   \
  template <class A, class B>                                             \
  ASCENDRT_INLINE constexpr ShortResult<A, B> operator symbol(A a, B b) { \
    using Short = ShortResult<A, B>;                                      \
    return float{Short(a)} symbol float{Short(b)};                        \
  }
ASCENDRT_SHORT_OPERATOR(+)
ASCENDRT_SHORT_OPERATOR(-)
ASCENDRT_SHORT_OPERATOR(*)
ASCENDRT_SHORT_OPERATOR(/)
#undef ASCENDRT_SHORT_OPERATOR

}  // namespace ascendrt::device

using half = ascendrt::device::ShortFloat<10>;
using bfloat16_t = ascendrt::device::ShortFloat<7>;
