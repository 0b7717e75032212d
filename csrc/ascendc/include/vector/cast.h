// Cast, between the pairs of types that the chip converts, and the scalar conversions.
#pragma once

#include "ascendrt/base/rounding.h"
#include "ascendrt/vector/elementwise.h"

namespace ascendrt::device {

template <class D, class S>
inline constexpr bool kConverts =
    (kOneOf<S, int4b_t, int8_t, uint8_t> && kOneOf<D, half>) ||
    (kOneOf<S, int16_t> && kOneOf<D, half, float>) ||
    (kOneOf<S, half> && kOneOf<D, int4b_t, int8_t, uint8_t, int16_t, int32_t, float>) ||
    (kOneOf<S, bfloat16_t> && kOneOf<D, int32_t, float>) ||
    (kOneOf<S, int32_t> && kOneOf<D, int16_t, half, float, int64_t>) ||
    (kOneOf<S, float> && kOneOf<D, int16_t, half, bfloat16_t, int32_t, float, int64_t>) ||
    (kOneOf<S, int64_t> && kOneOf<D, int32_t, float>);

// Exact for every type but the two widest integers.
template <class S>
ASCENDRT_INLINE Floats load_floats(const uint8_t* src, size_t index, RoundMode mode) {
  Floats lanes{};
  if constexpr (std::is_same_v<S, int4b_t>) {
    for (size_t i = 0; i < kLanes; ++i) {
      lanes[i] = static_cast<float>(((src[(index + i) / 2] >> i % 2 * 4 & 15) ^ 8) - 8);
    }
  } else if constexpr (kOneOf<S, int32_t, int64_t>) {
    if constexpr (std::is_same_v<S, int32_t>) {
      if (is_nearest_even(mode)) return convert<float>(load_lanes<S>(src, index));
    }
    for (size_t i = 0; i < kLanes; ++i, compiler_fence()) {
      lanes[i] = integer_to_float(peek<S>(src + (index + i) * sizeof(S)), mode);
    }
  } else if constexpr (std::is_integral_v<S>) {
    lanes = convert<float>(convert<int32_t>(load_lanes<S>(src, index)));
  } else {
    lanes = load_lanes<S>(src, index);
  }
  return lanes;
}

template <class D>
ASCENDRT_INLINE void store_integers(uint8_t* dst, size_t index, Floats whole) {
  if constexpr (std::is_same_v<D, int4b_t>) {
    const Ints lanes = to_integer<D>(whole) & 15;
    for (size_t i = 0; i < kLanes; i += 2) dst[(index + i) / 2] = lanes[i] | lanes[i + 1] << 4;
  } else if constexpr (std::is_same_v<D, int64_t>) {
    for (size_t i = 0; i < kLanes; ++i, compiler_fence()) {
      poke(dst + (index + i) * sizeof(D), to_int64(whole[i]));
    }
  } else {
    store_lanes<D>(dst, index, convert<D>(to_integer<D>(whole)));
  }
}

template <class D, class S>
ASCENDRT_OUTLINED void cast_lanes(uint8_t* dst, const uint8_t* src, const uint8_t* /*second*/,
                                  uint64_t rounding, size_t count) {
  const auto mode = static_cast<RoundMode>(rounding);
  for (size_t i = 0; i < count; i += std::is_integral_v<D> && std::is_integral_v<S> ? 1 : kLanes) {
    if constexpr (std::is_integral_v<D> && std::is_integral_v<S>) {
      const int64_t value = peek<S>(src + i * sizeof(S));
      const int64_t held = value < kLowest<D> ? kLowest<D> : value;
      poke(dst + i * sizeof(D), static_cast<D>(held > kHighest<D> ? kHighest<D> : held));
    } else if constexpr (std::is_same_v<S, int32_t> && std::is_same_v<D, half>) {
      store_lanes<D>(dst, i, convert<float>(load_lanes<S>(src, i)) * core().dequantize_scale);
    } else if constexpr (kShortFloat<D>) {
      store_lanes<uint16_t>(dst, i, to_short_float<D>(load_floats<S>(src, i, mode), mode));
    } else if constexpr (std::is_same_v<D, float>) {
      const Floats lanes = load_floats<S>(src, i, mode);
      store_lanes<D>(dst, i, std::is_same_v<S, float> ? to_integral(lanes, mode) : lanes);
    } else {
      store_integers<D>(dst, i, to_integral(load_floats<S>(src, i, mode), mode));
    }
  }
}

template <class D, class S>
inline constexpr Instruction kCast{"Cast", cast_lanes<D, S>, kBits<D>, kBits<S>, kResult<D>};

template <class T>
constexpr const char* type_name() {
#define ASCENDRT_NAMED(Type) \
  if (std::is_same_v<T, Type>) return #Type
  ASCENDRT_NAMED(half);
  ASCENDRT_NAMED(bfloat16_t);
  ASCENDRT_NAMED(float);
  ASCENDRT_NAMED(double);
  ASCENDRT_NAMED(bool);
  ASCENDRT_NAMED(int4b_t);
  ASCENDRT_NAMED(int8_t);
  ASCENDRT_NAMED(uint8_t);
  ASCENDRT_NAMED(int16_t);
  ASCENDRT_NAMED(uint16_t);
  ASCENDRT_NAMED(int32_t);
  ASCENDRT_NAMED(uint32_t);
  ASCENDRT_NAMED(int64_t);
  ASCENDRT_NAMED(uint64_t);
#undef ASCENDRT_NAMED
  return "an unknown type";
}

// A wrong pair is a fault, not a compile error: the vendor's compiler takes it, so templated
// kernels have such casts in branches that they never run.
template <class D, class S>
ASCENDRT_INLINE const Instruction& cast_instruction(RoundMode mode, Site site) {
  if constexpr (!kConverts<D, S>) {
    fault(site, "Cast does not take %s to %s on the chip", type_name<S>(), type_name<D>());
  } else {
    if (mode == RoundMode::CAST_ODD && !(std::is_same_v<S, float> && std::is_same_v<D, half>)) {
      fault(site, "Cast takes CAST_ODD only from float to half on the chip");
    }
    return kCast<D, S>;
  }
}

template <class D, class S>
ASCENDRT_INLINE void Cast(const LocalTensor<D>& dst, const LocalTensor<S>& src, RoundMode mode,
                          uint32_t count, Site site = {}) {
  run_counted(cast_instruction<D, S>(mode, site), local_of(dst), local_of(src), local_of(src),
              static_cast<uint64_t>(mode), static_cast<int32_t>(count), site);
}

template <class D, class S, bool kSetMask = true>
ASCENDRT_INLINE void Cast(const LocalTensor<D>& dst, const LocalTensor<S>& src, RoundMode mode,
                          Mask mask, RepeatCount repeats, const UnaryRepeatParams& params,
                          Site site = {}) {
  run_unary(cast_instruction<D, S>(mode, site), dst, src, static_cast<uint64_t>(mode), mask,
            kSetMask, repeats, params, site);
}

// The factor of a Cast from int32_t to half.
ASCENDRT_UNSEEN void SetDeqScale(half scale) { core().dequantize_scale = scale; }

template <class S, class D, RoundMode kMode>
D ScalarCast(S value) {
  static_assert(kConverts<D, S>, "ScalarCast does not take these types on the chip");
  S from[kLanes] = {value};
  D to[kLanes];
  cast_lanes<D, S>(reinterpret_cast<uint8_t*>(to), reinterpret_cast<uint8_t*>(from), nullptr,
                   static_cast<uint64_t>(kMode), kLanes);
  return to[0];
}

template <class S, class D, RoundMode kMode>
D Cast(S value) {
  return ScalarCast<S, D, kMode>(value);
}

ASCENDRT_INLINE float ToFloat(bfloat16_t value) { return value; }
ASCENDRT_INLINE bfloat16_t ToBfloat16(float value) { return value; }
ASCENDRT_INLINE float Cast(const bfloat16_t& value) { return value; }
ASCENDRT_INLINE bfloat16_t Cast(const float& value) { return value; }

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::Cast;
using ascendrt::device::ScalarCast;
using ascendrt::device::SetDeqScale;
using ascendrt::device::ToBfloat16;
using ascendrt::device::ToFloat;
}  // namespace AscendC
