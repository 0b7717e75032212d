// Counts the calls that are using each session's log, with no locked instruction. Every thread
// keeps a tally of its own, and only their sum means anything, since a hold may end on another
// thread. The side that closes a session pays for the ordering, with a barrier on all threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "trace/thread_state.h"

namespace ascendrt::trace {

constexpr size_t kMostSessions = 8;

// Never freed: an ended thread's goes to a later thread, with its counts.
struct alignas(64) Tally {
  std::atomic<int64_t> holds[kMostSessions]{};
  std::atomic<bool> is_taken{true};
  Tally* next = nullptr;
};

// False where the system has no such barrier; a hold then orders itself.
extern std::atomic<bool> closer_orders_holds;

// Before a session opens, under the table mutex.
void prepare_holds();

Tally& take_tally(ThreadState& thread);

inline std::atomic<int64_t>& own_holds(ThreadState& thread, size_t slot) {
  return (thread.tally != nullptr ? *thread.tally : take_tally(thread)).holds[slot];
}

// The caller looks afterwards whether the session is open, and lets go at once if it is not.
inline void hold(ThreadState& thread, size_t slot) {
  std::atomic<int64_t>& holds = own_holds(thread, slot);
  if (closer_orders_holds.load(std::memory_order_relaxed)) {
    holds.store(holds.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  } else {
    holds.fetch_add(1);
  }
}

inline void let_go(ThreadState& thread, size_t slot) {
  std::atomic<int64_t>& holds = own_holds(thread, slot);
  holds.store(holds.load(std::memory_order_relaxed) - 1, std::memory_order_release);
}

// After a session has been closed, and before is_held() is asked of it. From then on every thread
// has either shown its hold, or will find the session closed.
void settle_holds();

bool is_held(size_t slot);

}  // namespace ascendrt::trace
