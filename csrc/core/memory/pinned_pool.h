// Pinned host memory, pooled.
#pragma once

#include "runtime/device.h"
#include "runtime/resource.h"

namespace ascendrt {

class CachingAllocator;

// What a device's pool keeps beyond its live blocks. The excess goes back at the next wait.
constexpr size_t kPinnedCacheBytes = size_t{256} << 20U;

CachingAllocator& pinned_pool(Device& device);

// Idle memory with one reference. `size` is not 0.
Status allocate_pinned(Device& device, size_t size, Allocation** block);

}  // namespace ascendrt
