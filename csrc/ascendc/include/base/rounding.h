// Conversions in each of the chip's rounding modes. CAST_NONE rounds as CAST_RINT does.
#pragma once

#include "ascendrt/vector/lane_math.h"

namespace ascendrt::device {

using AscendC::RoundMode;

ASCENDRT_INLINE bool is_nearest_even(RoundMode mode) { return mode <= RoundMode::CAST_RINT; }

// Every mode but nearest-even cuts towards zero, then may take one step away from it.
template <class Truths>
ASCENDRT_INLINE Truths steps_away(RoundMode mode, Truths negative, Truths inexact, Truths half_way,
                                  Truths even) {
  switch (mode) {
    case RoundMode::CAST_FLOOR:
      return inexact & negative;
    case RoundMode::CAST_CEIL:
      return inexact & (negative == 0);
    case RoundMode::CAST_ROUND:
      return inexact & half_way;
    case RoundMode::CAST_ODD:
      return inexact & even;
    default:
      return Truths{};
  }
}

ASCENDRT_INLINE Floats to_integral(Floats x, RoundMode mode) {
  constexpr float kNoFraction = 0x1p23F;
  const Floats size = magnitude(x);
  Floats whole = size < kNoFraction ? size + kNoFraction - kNoFraction : size;
  if (!is_nearest_even(mode)) {
    whole = whole > size ? whole - 1.0F : whole;
    const Ints away = steps_away<Ints>(mode, x < 0.0F, whole < size, size - whole >= 0.5F, Ints{});
    whole = away ? whole + 1.0F : whole;
  }
  return bit_cast<Floats>(bit_cast<Words>(whole) | (bit_cast<Words>(x) & kSignBit));
}

template <class T>
ASCENDRT_INLINE Shorts to_short_float(Floats x, RoundMode mode) {
  const Shorts nearest = narrow<T>(x);
  if (is_nearest_even(mode)) return nearest;
  const Floats size = magnitude(x);
  const Ints went_up = magnitude(widen<T>(nearest)) > size;
  const Ints cut = convert<int32_t>(nearest) + went_up;
  const Floats below = magnitude(widen<T>(convert<uint16_t>(cut)));
  const Floats above = magnitude(widen<T>(convert<uint16_t>(cut + 1)));
  const Ints half_way = went_up | (size - below >= above - size);
  return convert<uint16_t>(
      cut - steps_away<Ints>(mode, x < 0.0F, below < size, half_way, (cut & 1) == 0));
}

ASCENDRT_INLINE float integer_to_float(int64_t x, RoundMode mode) {
  const uint64_t size = x < 0 ? 0 - static_cast<uint64_t>(x) : x;
  if (is_nearest_even(mode) || size >> 24 == 0) return static_cast<float>(x);
  const uint64_t step = uint64_t{1} << (40 - __builtin_clzll(size));
  const uint64_t rest = size & (step - 1);
  const bool away = steps_away<bool>(mode, x < 0, rest != 0, rest >= step / 2, false);
  const auto rounded = static_cast<float>(size - rest + (away ? step : 0));
  return x < 0 ? -rounded : rounded;
}

template <class T>
inline constexpr int64_t kHighest =
    static_cast<int64_t>(~uint64_t{0} >> (64 - kBits<T> + (std::is_unsigned_v<T> ? 0 : 1)));
template <class T>
inline constexpr int64_t kLowest = std::is_unsigned_v<T> ? 0 : -kHighest<T> - 1;

// Integral floats, held to T's range; NaN gives 0.
template <class T>
ASCENDRT_INLINE Ints to_integer(Floats whole) {
  const Ints too_high = whole >= static_cast<float>(kHighest<T>);
  const Floats held = larger(whole, splat<float>(kLowest<T>));
  const Ints result = convert<int32_t>((too_high | is_nan(whole)) ? Floats{} : held);
  return too_high ? splat<int32_t>(kHighest<T>) : result;
}

ASCENDRT_INLINE int64_t to_int64(float whole) {
  if (whole >= 0x1p63F) return INT64_MAX;
  if (whole <= -0x1p63F) return INT64_MIN;
  return __builtin_isnan(whole) ? 0 : static_cast<int64_t>(whole);
}

}  // namespace ascendrt::device
