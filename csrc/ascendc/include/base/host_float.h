// A short float for host code. It is a type of its own, as templates tell it from a kernel's half.
#pragma once

#include "ascendrt/base/half.h"

namespace ascendrt {

template <int kFraction>
struct HostFloat {
  using Short = device::ShortFloat<kFraction>;

  constexpr HostFloat() = default;
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>
  constexpr HostFloat(T value) : val(Short(value).bits) {}
  constexpr operator float() const { return Short::from_bits(val); }

  constexpr HostFloat& operator+=(float other) { return *this = *this + other; }
  constexpr HostFloat& operator-=(float other) { return *this = *this - other; }
  constexpr HostFloat& operator*=(float other) { return *this = *this * other; }
  constexpr HostFloat& operator/=(float other) { return *this = *this / other; }

  // Arithmetic on two of them is rounded to this type, and any other is that of float.
#define ASCENDRT_HOST_OPERATOR(symbol)                                        \
  template <class T, std::enable_if_t<std::is_same_v<T, HostFloat>, int> = 0> \
  constexpr HostFloat operator symbol(T other) const {                        \
    return float{*this} symbol float{other};                                  \
  }
  ASCENDRT_HOST_OPERATOR(+)
  ASCENDRT_HOST_OPERATOR(-)
  ASCENDRT_HOST_OPERATOR(*)
  ASCENDRT_HOST_OPERATOR(/)
#undef ASCENDRT_HOST_OPERATOR

  uint16_t val = 0;
};

}  // namespace ascendrt
