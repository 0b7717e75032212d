// The 16-bit float of the vendor's host code.
#pragma once

#include "ascendrt/base/host_float.h"

namespace op {
using fp16_t = ascendrt::HostFloat<10>;
}  // namespace op
