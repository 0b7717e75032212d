// The 16-bit float of the vendor's host code.
#pragma once

// Programs count on the vendor's header to include these.
#include <algorithm>
#include <cmath>

#include "ascendrt/base/host_float.h"

namespace op {
using fp16_t = ascendrt::HostFloat<10>;
}  // namespace op
