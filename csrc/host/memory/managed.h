// Memory that the host and every device reach at one address.
#pragma once

#include "host/memory/allocations.h"

namespace ascendrt::host {

// Needs the memory's lock. It comes before a managed region is freed.
void forget_managed(const Region& region);

}  // namespace ascendrt::host
