// Stores a number as a kernel's scalar type, or says that it does not fit.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

namespace ascendrt {

enum NumberKind : uint8_t { kNoNumber, kBoolean, kSigned, kUnsigned, kFloat, kBfloat };

struct NumberType {
  NumberKind kind = kNoNumber;
  uint8_t size = 0;
};

// Rounds to nearest, ties to even, in one step. False if a finite value becomes infinite.
bool narrow_to_16_bits(double value, int mantissa_bits, uint16_t* bits);

// Hosts and devices are little-endian.
inline void store_low_bytes(uint64_t bits, uint8_t size, void* out) {
  switch (size) {
    case 1:
      std::memcpy(out, &bits, 1);
      break;
    case 2:
      std::memcpy(out, &bits, 2);
      break;
    case 4:
      std::memcpy(out, &bits, 4);
      break;
    default:
      std::memcpy(out, &bits, 8);
  }
}

inline bool store_integer(NumberType type, int64_t value, void* out) {
  const int bits = type.kind == kBoolean ? 1 : 8 * type.size;
  if (type.kind == kSigned) {
    const int64_t above = value >> (bits - 1);
    if (above != 0 && above != -1) return false;
  } else if (value < 0 || (bits < 64 && value >> bits != 0)) {
    return false;
  }
  store_low_bytes(static_cast<uint64_t>(value), type.size, out);
  return true;
}

inline bool store_real(NumberType type, double value, void* out) {
  if (type.size == 8) {
    std::memcpy(out, &value, 8);
    return true;
  }
  if (type.size == 4) {
    constexpr double kRoundsToInfinity = 0x1.ffffffp127;
    if (std::fabs(value) >= kRoundsToInfinity && std::isfinite(value)) return false;
    const auto narrow = static_cast<float>(value);
    std::memcpy(out, &narrow, 4);
    return true;
  }
  uint16_t bits = 0;
  if (!narrow_to_16_bits(value, type.kind == kBfloat ? 7 : 10, &bits)) return false;
  std::memcpy(out, &bits, 2);
  return true;
}

// Stores the number at `value`, which is of type `given`. False if it does not fit, and also for
// the rarer conversions, such as from a 16-bit float to another type.
bool convert_number(NumberType given, const void* value, NumberType type, void* out);

}  // namespace ascendrt
