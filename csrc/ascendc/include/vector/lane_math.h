// Mathematics on the CPU's vectors. NaN passes through all of it, as in the chip's INF/NAN mode.
#pragma once

#include "ascendrt/vector/lanes.h"

namespace ascendrt::device {

constexpr float kInfinity = __builtin_inff();
constexpr uint32_t kSignBit = 0x80000000;

// ln 2 in two parts, of which the first times a small integer is exact.
constexpr float kLn2High = 0.693359375F;
constexpr float kLn2Low = -2.12194440e-4F;

template <class V>
ASCENDRT_INLINE auto is_nan(V a) {
  return a != a;  // NOLINT(misc-redundant-expression)
}

template <class V>
ASCENDRT_INLINE V larger(V a, V b) {
  return ((a > b) | is_nan(a)) ? a : b;
}

template <class V>
ASCENDRT_INLINE V smaller(V a, V b) {
  return ((a < b) | is_nan(a)) ? a : b;
}

template <class V>
ASCENDRT_INLINE V rectified(V a) {
  return larger(a, V{});
}

ASCENDRT_INLINE Floats magnitude(Floats x) {
  return bit_cast<Floats>(bit_cast<Words>(x) & ~kSignBit);
}

ASCENDRT_INLINE Floats square_root(Floats x) {
#if defined(__AVX2__)
  __asm__("vsqrtps %0, %0" : "+x"(x));
#elif defined(__aarch64__)
  __asm__("fsqrt %0.4s, %0.4s" : "+w"(x));
#else
  for (uint32_t i = 0; i < kLanes; ++i) x[i] = __builtin_sqrtf(x[i]);
#endif
  return x;
}

ASCENDRT_INLINE Floats power_of_two(Ints exponent) {
  return bit_cast<Floats>(bit_cast<Words>(exponent + 127) << 23);
}

// x = n ln 2 + r, and e^r by its series. Within 2 ulp.
ASCENDRT_INLINE Floats exponential(Floats x) {
  constexpr float kShifter = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  const Ints vanishes = x < -104.0F;     // kept out of the subnormal range, where the CPU is slow
  x = vanishes ? Floats{} : smaller(x, splat(89.0F));
  const Floats shifted = x * 1.44269504F + kShifter;
  const Floats n = shifted - kShifter;
  const Floats r = x - n * kLn2High - n * kLn2Low;
  Floats series = r * (1.0F / 5040) + 1.0F / 720;
  series = ((series * r + 1.0F / 120) * r + 1.0F / 24) * r + 1.0F / 6;
  series = (series * r + 0.5F) * (r * r) + r + 1.0F;
  const auto whole = bit_cast<Ints>(bit_cast<Words>(shifted) - bits_of(kShifter));
  // In two steps, since 2^n alone may not be a float.
  const Floats result = series * power_of_two(whole >> 1) * power_of_two(whole - (whole >> 1));
  return vanishes ? Floats{} : result;
}

// x = 2^n (1 + f) with 1 + f between sqrt(1/2) and sqrt(2); ln(1 + f) = 2 atanh(f / (2 + f)).
// Within 2 ulp.
ASCENDRT_INLINE Floats logarithm(Floats x) {
  constexpr uint32_t kRootHalf = 0x3F3504F3;
  const Ints tiny = x < 0x1p-126F;
  const Words above = bit_cast<Words>(tiny ? x * 0x1p24F : x) - kRootHalf;
  const Floats n = convert<float>((bit_cast<Ints>(above) >> 23) - (tiny & 24));
  const Floats f = bit_cast<Floats>((above & 0x7FFFFFU) + kRootHalf) - 1.0F;
  const Floats s = f / (f + 2.0F);
  const Floats z = s * s;
  const Floats rest = z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9))));
  const Floats result = n * kLn2High + (f - (s * (f - rest) - n * kLn2Low));
  const Floats not_positive = x == 0.0F ? splat(-kInfinity) : splat(__builtin_nanf(""));
  return x > 0.0F ? (x == kInfinity ? x : result) : not_positive;
}

}  // namespace ascendrt::device
