#include "launch/numbers.h"

#include <algorithm>

namespace ascendrt {
namespace {

template <typename T>
T load(const void* value) {
  T number;
  std::memcpy(&number, value, sizeof number);
  return number;
}

uint64_t load_low_bytes(const void* value, uint8_t size) {
  switch (size) {
    case 1:
      return load<uint8_t>(value);
    case 2:
      return load<uint16_t>(value);
    case 4:
      return load<uint32_t>(value);
    default:
      return load<uint64_t>(value);
  }
}

bool is_real(NumberType type) { return type.kind == kFloat || type.kind == kBfloat; }

}  // namespace

bool narrow_to_16_bits(double value, int mantissa_bits, uint16_t* bits) {
  const int exponent_bits = 15 - mantissa_bits;
  const int least_exponent = 2 - (1 << (exponent_bits - 1));
  const uint32_t infinity = ((1U << exponent_bits) - 1) << mantissa_bits;
  uint32_t magnitude = 0;
  if (std::isnan(value)) {
    magnitude = infinity | 1U << (mantissa_bits - 1);
  } else if (std::isinf(value)) {
    magnitude = infinity;
  } else if (value != 0) {
    const int exponent = std::max(std::ilogb(value), least_exponent);
    const double steps = std::nearbyint(std::ldexp(std::fabs(value), mantissa_bits - exponent));
    // The leading bit of `steps` adds to the exponent, which also carries a rounding up.
    magnitude = ((exponent - least_exponent) << mantissa_bits) + static_cast<uint32_t>(steps);
    if (magnitude >= infinity) return false;
  }
  *bits = static_cast<uint16_t>((std::signbit(value) ? 0x8000U : 0U) | magnitude);
  return true;
}

bool convert_number(NumberType given, const void* value, NumberType type, void* out) {
  if (given.kind == kNoNumber) return false;
  const uint64_t bits = load_low_bytes(value, given.size);
  if (given.kind == type.kind && given.size == type.size) {
    store_low_bytes(bits, type.size, out);
    return true;
  }
  if (is_real(given)) {
    return is_real(type) && given.size >= 4 &&
           store_real(type, given.size == 4 ? load<float>(value) : load<double>(value), out);
  }
  const int unused = given.kind == kSigned ? 64 - 8 * given.size : 0;
  const int64_t whole = static_cast<int64_t>(bits << unused) >> unused;
  if (given.kind != kSigned && whole < 0) return false;
  return is_real(type) ? store_real(type, static_cast<double>(whole), out)
                       : store_integer(type, whole, out);
}

}  // namespace ascendrt
