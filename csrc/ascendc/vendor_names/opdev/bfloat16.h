// The bfloat16 of the vendor's host code.
#pragma once

#include "ascendrt/base/host_float.h"

namespace op {
using bfloat16 = ascendrt::HostFloat<7>;
}  // namespace op
