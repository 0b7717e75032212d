// The entry points that only compute.

#include <cmath>

#include "acl/acl.h"

namespace {

constexpr uint16_t kSign = 0x8000;
constexpr uint16_t kExponent = 0x7C00;
constexpr float kLargest = 65504.0F;
constexpr int kFractionBits = 10;
constexpr int kLowestExponent = -14;

}  // namespace

size_t aclDataTypeSize(aclDataType type) {
  switch (type) {
    case ACL_INT8:
    case ACL_UINT8:
    case ACL_BOOL:
    case ACL_INT4:
    case ACL_UINT1:
    case ACL_HIFLOAT8:
    case ACL_FLOAT8_E5M2:
    case ACL_FLOAT8_E4M3FN:
    case ACL_FLOAT8_E8M0:
    case ACL_FLOAT6_E3M2:
    case ACL_FLOAT6_E2M3:
    case ACL_FLOAT4_E2M1:
    case ACL_FLOAT4_E1M2:
      return 1;
    case ACL_FLOAT16:
    case ACL_BF16:
    case ACL_INT16:
    case ACL_UINT16:
      return 2;
    case ACL_FLOAT:
    case ACL_INT32:
    case ACL_UINT32:
    case ACL_COMPLEX32:
      return 4;
    case ACL_INT64:
    case ACL_UINT64:
    case ACL_DOUBLE:
    case ACL_COMPLEX64:
      return 8;
    case ACL_COMPLEX128:
      return 16;
    default:
      return 0;
  }
}

// CANN knows no infinity or NaN here: the highest exponent counts as any other.
float aclFloat16ToFloat(aclFloat16 value) {
  const int exponent = (value & kExponent) >> kFractionBits;
  const int fraction = value & ((1 << kFractionBits) - 1);
  const int units = exponent == 0 ? 2 * fraction : fraction + (1 << kFractionBits);
  const float magnitude =
      std::ldexp(static_cast<float>(units), exponent - 1 + kLowestExponent - kFractionBits);
  return (value & kSign) != 0 ? -magnitude : magnitude;
}

// CANN saturates, also an infinity or a NaN.
aclFloat16 aclFloatToFloat16(float value) {
  const uint16_t sign = std::signbit(value) ? kSign : 0;
  const float magnitude = std::fabs(value) < kLargest ? std::fabs(value) : kLargest;
  const int exponent = magnitude < 0x1p-14F ? kLowestExponent : std::ilogb(magnitude);
  // Rounding up to the next power of two carries into the exponent.
  const long units = std::lrint(std::ldexp(magnitude, kFractionBits - exponent));
  return sign | static_cast<uint16_t>(((exponent - kLowestExponent) << kFractionBits) + units);
}
