// The CPU's vectors. Operations are written on them directly, which compiles several times faster
// than loops that the compiler has to vectorise. The short floats are computed as float.
#pragma once

#include "ascendrt/base/bytes.h"
#include "ascendrt/base/half.h"

namespace ascendrt::device {

#ifdef __AVX2__
constexpr uint32_t kLanes = 8;
#else
constexpr uint32_t kLanes = 4;
#endif

template <class T>
struct VectorOf {
  using Type __attribute__((vector_size(kLanes * sizeof(T)))) = T;
};
template <class T>
using Vector = typename VectorOf<T>::Type;

template <class T>
using Computed = std::conditional_t<kShortFloat<T>, float, T>;

using Floats = Vector<float>;
using Ints = Vector<int32_t>;
using Words = Vector<uint32_t>;
using Shorts = Vector<uint16_t>;

template <class T, class V>
ASCENDRT_INLINE Vector<T> convert(V lanes) {
  return __builtin_convertvector(lanes, Vector<T>);
}

// Subtracting zero keeps the sign of -0.0, which adding it would not.
template <class T>
ASCENDRT_INLINE Vector<T> splat(T value) {
  return value - Vector<T>{};
}

template <class T>
ASCENDRT_INLINE Floats widen(Shorts bits) {
  Floats wide{};
  if constexpr (std::is_same_v<T, bfloat16_t>) {
    wide = bit_cast<Floats>(convert<uint32_t>(bits) << 16);
  } else {
#if defined(__AVX2__) && defined(__F16C__)
    __asm__("vcvtph2ps %1, %0" : "=x"(wide) : "x"(bits));
#elif defined(__aarch64__)
    __asm__("fcvtl %0.4s, %1.4h" : "=w"(wide) : "w"(bits));
#else
    for (uint32_t i = 0; i < kLanes; ++i) wide[i] = T::from_bits(bits[i]);
#endif
  }
  return wide;
}

// To nearest, with ties to even.
template <class T>
ASCENDRT_INLINE Shorts narrow(Floats wide) {
  Shorts bits{};
  if constexpr (std::is_same_v<T, bfloat16_t>) {
    const auto words = bit_cast<Words>(wide);
    const Words rounded = words + 0x7FFFU + (words >> 16 & 1U);
    bits = convert<uint16_t>((wide != wide ? words | 0x400000U : rounded) >> 16);
  } else {
#if defined(__AVX2__) && defined(__F16C__)
    __asm__("vcvtps2ph $0, %1, %0" : "=x"(bits) : "x"(wide));
#elif defined(__aarch64__)
    __asm__("fcvtn %0.4h, %1.4s" : "=w"(bits) : "w"(wide));
#else
    for (uint32_t i = 0; i < kLanes; ++i) bits[i] = T(wide[i]).bits;
#endif
  }
  return bits;
}

// The lanes that start at element `index`.
template <class T>
ASCENDRT_INLINE Vector<Computed<T>> load_lanes(const uint8_t* elements, size_t index) {
  if constexpr (kShortFloat<T>) {
    return widen<T>(load_lanes<uint16_t>(elements, index));
  } else {
    return peek<Vector<T>>(elements + index * sizeof(T));
  }
}

template <class T>
ASCENDRT_INLINE void store_lanes(uint8_t* elements, size_t index, Vector<Computed<T>> lanes) {
  if constexpr (kShortFloat<T>) {
    store_lanes<uint16_t>(elements, index, narrow<T>(lanes));
  } else {
    poke(elements + index * sizeof(T), lanes);
  }
}

ASCENDRT_INLINE Ints lane_bits() {
#ifdef __AVX2__
  return Ints{1, 2, 4, 8, 16, 32, 64, 128};
#else
  return Ints{1, 2, 4, 8};
#endif
}

// All ones in each lane whose bit is set.
ASCENDRT_INLINE Ints lanes_from_bits(uint64_t bits) {
  return (lane_bits() & static_cast<int32_t>(bits)) != 0;
}

ASCENDRT_INLINE uint32_t bits_from_lanes(Ints truths) {
#ifdef __AVX2__
  return __builtin_ia32_movmskps256(bit_cast<Floats>(truths));
#else
  truths &= lane_bits();
  return truths[0] | truths[1] | truths[2] | truths[3];
#endif
}

// Every second lane of `a` and then of `b`, starting at lane kFirst.
template <int kFirst>
ASCENDRT_INLINE Floats alternate_lanes(Floats a, Floats b) {
#ifdef __AVX2__
#define ASCENDRT_PICKS \
  kFirst, kFirst + 2, kFirst + 4, kFirst + 6, kFirst + 8, kFirst + 10, kFirst + 12, kFirst + 14
#else
#define ASCENDRT_PICKS kFirst, kFirst + 2, kFirst + 4, kFirst + 6
#endif
#ifdef __clang__
  return __builtin_shufflevector(a, b, ASCENDRT_PICKS);
#else
  return __builtin_shuffle(a, b, Ints{ASCENDRT_PICKS});
#endif
#undef ASCENDRT_PICKS
}

}  // namespace ascendrt::device
