// Pools that allocate in stream order.
#pragma once

#include "host/memory/allocations.h"

namespace ascendrt::host {

// Needs the memory's lock. It comes before a block is freed by anything but its pool.
void forget_pool_block(const Region& region);

}  // namespace ascendrt::host
