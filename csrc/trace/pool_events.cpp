#include "trace/pool_events.h"

namespace ascendrt::trace {

std::atomic<bool> active{false};

void record_pool_event(bool, int32_t, const void*, size_t, const void*, PoolTotals) {}

}  // namespace ascendrt::trace
