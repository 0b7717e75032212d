#include "launch/numbers.h"

#include <algorithm>

namespace ascendrt {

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

}  // namespace ascendrt
