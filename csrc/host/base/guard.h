// Turns a fault in guarded code into a jump, and passes every other signal on.
#pragma once

#include <pthread.h>

#include <csetjmp>

#include "host/base/sync.h"

namespace ascendrt::host {

// How the watchdog sees and stops the kernel that a worker runs.
struct Watch {
  bool cancelled() const { return cancel.load(kAcquire) == running.load(kRelaxed); }

  std::atomic<uint64_t> running{0};  // unique to the launch; 0 between kernels
  std::atomic<uint64_t> cancel{1};   // the value of `running` that is to stop
  std::atomic<uint64_t> force{1};    // the same, but also outside the kernel's own code
};

struct Guard {
  sigjmp_buf jump;
  volatile int signal = 0;  // what caused the jump, if a signal did
  void* volatile address = nullptr;
  // The rest is for kernels, whose traps and aborts are caught too.
  const Watch* watch = nullptr;
  uintptr_t text_begin = 0;
  uintptr_t text_end = 0;
  volatile bool interruptible = false;  // false while the runtime's own code runs
};

// This thread's innermost guard.
extern __thread Guard* active_guard __attribute__((tls_model("initial-exec")));

// Puts our handlers in front of whatever has been installed since the last call.
void arm_fault_handlers();
// The same for the two that a bad pointer raises, which is all that a call needs.
void arm_access_handlers();
// Unblocks the signals that guards need on a thread of ours, and gives it a signal stack.
void prepare_guarded_thread();
// Signals a worker whose `cancel` was set. It stops only at a safe place, so repeat as needed.
void interrupt(pthread_t worker);
// Leaves the guarded code as a fault would.
[[noreturn]] void jump_out(Guard& guard);

// Runs `body`. Gives false, and the address, if it touched memory that it may not. No destructor
// runs in that case, so `body` holds no lock while it follows a pointer that it was given.
bool run_guarded(void (*body)(void*), void* argument, void** address);

template <class Body>
bool try_access(Body body, void** address = nullptr) {
  return run_guarded([](void* closure) { (*static_cast<Body*>(closure))(); }, &body, address);
}

// While one exists, pages are briefly protected so that their contents can move. A thread that
// faults meanwhile waits, and then makes its access again. There is one at a time.
class PageMove {
 public:
  PageMove();
  ~PageMove();
  PageMove(const PageMove&) = delete;
  PageMove& operator=(const PageMove&) = delete;
};

// Sets this thread's guard for a scope. Null exposes foreign code that we call to its own faults.
class GuardScope {
 public:
  explicit GuardScope(Guard* guard) : outer_(active_guard) { enter(guard); }
  ~GuardScope() { enter(outer_); }
  GuardScope(const GuardScope&) = delete;
  GuardScope& operator=(const GuardScope&) = delete;

 private:
  static void enter(Guard* guard) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    active_guard = guard;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  Guard* const outer_;
};

}  // namespace ascendrt::host
