// Where the runtime must not be called: in a forked child, inside a callback, and during exit.
#pragma once

#include <atomic>
#include <cstdint>

#include "driver/status.h"

namespace ascendrt {

// Zero, unless this is a forked child or some thread is inside a CallbackScope.
extern std::atomic<uint32_t> restrictions;
constexpr uint32_t kForkedChild = 1U << 31;

Status check_restrictions();

// Everything that allocates, submits or waits starts with this.
inline Status ensure_usable() {
  return restrictions.load(std::memory_order_relaxed) == 0 ? kOk : check_restrictions();
}

inline bool in_forked_child() {
  return (restrictions.load(std::memory_order_relaxed) & kForkedChild) != 0;
}

// Whether a destructor on this thread may call the runtime.
bool may_call_runtime();

// From now on a forked child refuses all work.
void guard_against_fork();

// Marks this thread as running users' code on behalf of a stream or a launch.
class CallbackScope {
 public:
  CallbackScope();
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
  ~CallbackScope();
};

// Brackets a call into the embedder from a thread that may not hold its lock. Once exit has
// begun it gives false, and the call is left out.
bool enter_embedder();
void leave_embedder();

// Stops destructors from calling the runtime, and gives calls into the embedder a moment to end.
void begin_exit();

// Waits call `check` between slices, and end with its Status unless that is kOk.
void set_interrupt_check(Status (*check)());
Status check_interrupt();

}  // namespace ascendrt
