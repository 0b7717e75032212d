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

// Keeps the runtime's exit handlers from crashing the process. They run in reverse order of
// registration, so call this once the runtime has started. The handlers join the runtime's threads,
// which a forked child does not have, and they destroy what a waiting thread is still using.
void guard_exit();

// Marks a thread that is inside a wait. Once stop_waits() has been called, such a thread stops for
// good at its next step, unless it is the one that exits.
class WaitingThread {
 public:
  WaitingThread();
  WaitingThread(const WaitingThread&) = delete;
  WaitingThread& operator=(const WaitingThread&) = delete;
  ~WaitingThread();

  static void stop_if_exiting();
};

// Call it when no more of the user's code will run. It gives the waits a moment to stop.
void stop_waits();

// Marks this thread as running users' code on behalf of a stream or a launch.
class CallbackScope {
 public:
  CallbackScope();
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
  ~CallbackScope();
};

// Brackets a call into Python from a thread that may not hold the GIL. Once exit has
// begun it gives false, and the call is left out.
bool enter_python_call();
void leave_python_call();

// Stops destructors from calling the runtime, and gives calls into Python a moment to end.
void begin_exit();

// Waits call `check` now and then, and end with its Status unless that is kOk.
void set_interrupt_check(Status (*check)());
Status check_interrupt();

}  // namespace ascendrt
