// The arithmetic that the vendor's operator libraries share between kernels and host code.
#pragma once

#include <cstdint>

namespace Ops::Base {

// A divisor of 0 leaves the value as it is, and an alignment of 0 gives 0.
template <class T>
constexpr T FloorDiv(T value, T divisor) {
  return divisor == 0 ? value : value / divisor;
}
template <class T>
constexpr T CeilDiv(T value, T divisor) {
  if (divisor == 0) return value;
  return value / divisor + (value % divisor != 0 && (value < 0) == (divisor < 0));
}
template <class T>
constexpr T FloorAlign(T value, T unit) {
  return FloorDiv(value, unit) * unit;
}
template <class T>
constexpr T CeilAlign(T value, T unit) {
  return CeilDiv(value, unit) * unit;
}

constexpr uint32_t GetUbBlockSize() { return 32; }
constexpr uint32_t GetVRegSize() { return 256; }

}  // namespace Ops::Base
