// Pinned host memory, pooled.
#pragma once

#include "runtime/device.h"
#include "runtime/resource.h"

namespace ascendrt {

// Idle memory with one reference. `size` is not 0.
Status allocate_pinned(Device& device, size_t size, Allocation** block);

}  // namespace ascendrt
