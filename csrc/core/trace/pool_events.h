// How the pools tell a trace of their blocks. A call is one load and a branch while nothing is
// traced. It never waits for a runtime or for the GIL, so any lock may be held.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace ascendrt::trace {

// In place of a device's index, for pinned host memory.
constexpr int32_t kPinned = -1;

// The pool's own figures after the change, in bytes.
struct PoolTotals {
  uint64_t used = 0;
  uint64_t reserved = 0;
};

extern std::atomic<bool> active;

inline bool enabled() { return active.load(std::memory_order_relaxed); }

void record_pool_event(bool allocated, int32_t device, const void* address, size_t size,
                       const void* stream, PoolTotals totals);

// `size` is what was asked for; `stream` is a runtime handle, or null.
inline void pool_allocated(int32_t device, const void* address, size_t size, const void* stream,
                           PoolTotals totals) {
  if (enabled()) record_pool_event(true, device, address, size, stream, totals);
}

// When the last owner lets go, and before the address can be handed out again.
inline void pool_freed(int32_t device, const void* address, size_t size, PoolTotals totals) {
  if (enabled()) record_pool_event(false, device, address, size, nullptr, totals);
}

}  // namespace ascendrt::trace
