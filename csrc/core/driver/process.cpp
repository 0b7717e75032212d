#include "driver/process.h"

#include <pthread.h>
#include <unistd.h>

namespace ascendrt {
namespace {

constexpr int kExitGraceMs = 2000;

thread_local int callback_depth = 0;
std::atomic<bool> exiting{false};
std::atomic<int> embedder_calls{0};
std::atomic<Status (*)()> interrupt_check{nullptr};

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
    embedder_calls.store(0);  // those threads are gone
  });
}

CallbackScope::CallbackScope() {
  ++callback_depth;
  restrictions.fetch_add(1, std::memory_order_relaxed);
}

CallbackScope::~CallbackScope() {
  restrictions.fetch_sub(1, std::memory_order_relaxed);
  --callback_depth;
}

bool enter_embedder() {
  embedder_calls.fetch_add(1);
  if (!exiting.load()) return true;
  leave_embedder();
  return false;
}

void leave_embedder() { embedder_calls.fetch_sub(1); }

void begin_exit() {
  exiting.store(true);
  for (int waited = 0; embedder_calls.load() > 0 && waited < kExitGraceMs; ++waited) usleep(1000);
}

void set_interrupt_check(Status (*check)()) { interrupt_check.store(check); }

Status check_interrupt() {
  const auto check = interrupt_check.load();
  return check != nullptr ? check() : kOk;
}

}  // namespace ascendrt
