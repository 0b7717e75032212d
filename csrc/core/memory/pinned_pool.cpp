#include "memory/pinned_pool.h"

#include "memory/pool_per_device.h"

namespace ascendrt {

CachingAllocator& pinned_pool(Device& device) {
  static auto* const pools = new PoolPerDevice(PoolKind::kPinned);
  return pools->of(device);
}

Status allocate_pinned(Device& device, size_t size, Allocation** block) {
  ASCENDRT_TRY(ensure_usable());
  collect_if_crowded();
  return pinned_pool(device).allocate(size, nullptr, block);
}

}  // namespace ascendrt
