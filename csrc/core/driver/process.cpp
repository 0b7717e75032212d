#include "driver/process.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace ascendrt {
namespace {

constexpr int kExitGraceMs = 2000;
constexpr int kWaitGraceMs = 300;

thread_local int callback_depth = 0;
std::atomic<bool> exiting{false};
std::atomic<int> python_calls{0};
std::atomic<Status (*)()> interrupt_check{nullptr};

thread_local int wait_depth = 0;  // A signal handler can wait inside a wait.
thread_local bool is_exiting_thread = false;
std::atomic<int> open_waits{0};
std::atomic<bool> waits_stopped{false};

void finish_process(int status, void*) {
  if (!in_forked_child()) {
    stop_waits();
    if (open_waits.load() == wait_depth) return;
  }
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace

std::atomic<uint32_t> restrictions{0};

Status check_restrictions() {
  if (in_forked_child()) {
    return fail(kRuntimeError,
                "this process was forked after its parent had opened a device, and the runtime "
                "does not survive a fork: start it with multiprocessing's 'spawn' method");
  }
  if (callback_depth == 0) return kOk;
  return fail(kRuntimeError,
              "a callback (Stream.call, or a launch hook) may not allocate, submit or wait");
}

bool may_call_runtime() { return !in_forked_child() && callback_depth == 0 && !exiting.load(); }

void guard_against_fork() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    restrictions.fetch_or(kForkedChild);
    python_calls.store(0);  // those threads are gone
  });
}

void guard_exit() { on_exit(finish_process, nullptr); }

WaitingThread::WaitingThread() {
  ++wait_depth;
  open_waits.fetch_add(1);
  stop_if_exiting();
}

WaitingThread::~WaitingThread() {
  stop_if_exiting();
  --wait_depth;
  open_waits.fetch_sub(1, std::memory_order_release);
}

void WaitingThread::stop_if_exiting() {
  if (!waits_stopped.load() || is_exiting_thread) return;
  open_waits.fetch_sub(wait_depth);
  for (;;) pause();
}

void stop_waits() {
  is_exiting_thread = true;
  if (waits_stopped.exchange(true) || in_forked_child()) return;
  for (int waited = 0; open_waits.load() > wait_depth && waited < kWaitGraceMs; ++waited) {
    usleep(1000);
  }
}

CallbackScope::CallbackScope() {
  ++callback_depth;
  restrictions.fetch_add(1, std::memory_order_relaxed);
}

CallbackScope::~CallbackScope() {
  restrictions.fetch_sub(1, std::memory_order_relaxed);
  --callback_depth;
}

bool enter_python_call() {
  python_calls.fetch_add(1);
  if (!exiting.load()) return true;
  leave_python_call();
  return false;
}

void leave_python_call() { python_calls.fetch_sub(1); }

void begin_exit() {
  exiting.store(true);
  for (int waited = 0; python_calls.load() > 0 && waited < kExitGraceMs; ++waited) usleep(1000);
}

void set_interrupt_check(Status (*check)()) { interrupt_check.store(check); }

Status check_interrupt() {
  const auto check = interrupt_check.load();
  return check != nullptr ? check() : kOk;
}

}  // namespace ascendrt
