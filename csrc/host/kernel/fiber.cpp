#include "host/kernel/fiber.h"

#include <sys/mman.h>

#include <mutex>
#include <new>
#include <utility>

#include "host/base/sanitizers.h"
#include "host/base/sync.h"
#include "host/device/settings.h"

namespace ascendrt::host {
namespace {

constexpr size_t kStackBytes = size_t{2} << 20;
// Wide enough that a large frame or a whole tile does not step over it.
constexpr size_t kFenceBytes = size_t{1} << 20;

SpinLock pool_lock;
Fiber* free_fibers = nullptr;

// swapcontext would do, but AddressSanitizer prints a warning at its first use.
void switch_context(ucontext_t& from, const ucontext_t& to) {
#ifdef ASCENDRT_ASAN
  volatile bool back = false;
  getcontext(&from);
  if (back) return;
  back = true;
  setcontext(&to);
#else
  swapcontext(&from, &to);
#endif
}

}  // namespace

uint8_t* map_fenced(size_t size) {
  const size_t whole = size + 2 * kFenceBytes;
  void* range = mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) return nullptr;
  uint8_t* inside = static_cast<uint8_t*>(range) + kFenceBytes;
  madvise(range, whole, MADV_NOHUGEPAGE);
  if (mprotect(inside, size, PROT_READ | PROT_WRITE) == 0) return inside;
  munmap(range, whole);
  return nullptr;
}

Fiber* Fiber::take(void (*body)(void*), void* argument) {
  pool_lock.lock();
  Fiber* fiber = free_fibers;
  if (fiber != nullptr) free_fibers = fiber->next_free_;
  pool_lock.unlock();
  if (fiber == nullptr) {
    // The stack grows down into one fence, and the buffer runs up into the other.
    uint8_t* memory = map_fenced(kStackBytes + kCubeBytes + settings().chip->family->unified_bytes);
    fiber = memory != nullptr ? new (std::nothrow) Fiber : nullptr;
    if (fiber == nullptr) return nullptr;
    fiber->stack_ = memory;
    fiber->unified_buffer_ = memory + kStackBytes + kCubeBytes;
  }
  fiber->begin(body, argument);
  return fiber;
}

void Fiber::begin(void (*body)(void*), void* argument) {
  body_ = body;
  argument_ = argument;
  ended_ = false;
  getcontext(&own_);
  own_.uc_stack.ss_sp = stack_;
  own_.uc_stack.ss_size = kStackBytes;
  const auto self = reinterpret_cast<uintptr_t>(this);
  makecontext(&own_, reinterpret_cast<void (*)()>(enter), 2, static_cast<unsigned>(self >> 32),
              static_cast<unsigned>(self));
#ifdef ASCENDRT_TSAN
  own_state_ = __tsan_create_fiber(0);
#else
  own_state_ = nullptr;
#endif
}

void Fiber::give_back() {
#ifdef ASCENDRT_TSAN
  __tsan_destroy_fiber(own_state_);
#endif
  forget_frames();
  const std::lock_guard hold(pool_lock);
  next_free_ = std::exchange(free_fibers, this);
}

void Fiber::forget_frames() {
#ifdef ASCENDRT_ASAN
  __asan_unpoison_memory_region(stack_, kStackBytes);
#endif
}

void Fiber::enter(unsigned high, unsigned low) {
  Fiber& fiber = *reinterpret_cast<Fiber*>(uintptr_t{high} << 32 | low);
  fiber.arrived();
  fiber.body_(fiber.argument_);
  fiber.ended_ = true;
  fiber.suspend();
}

void Fiber::arrived() {
#ifdef ASCENDRT_ASAN
  __sanitizer_finish_switch_fiber(own_state_, &caller_stack_, &caller_stack_size_);
#endif
}

bool Fiber::resume() {
#ifdef ASCENDRT_TSAN
  caller_state_ = __tsan_get_current_fiber();
  __tsan_switch_to_fiber(own_state_, 0);
#endif
#ifdef ASCENDRT_ASAN
  __sanitizer_start_switch_fiber(&caller_state_, stack_, kStackBytes);
#endif
  switch_context(caller_, own_);
#ifdef ASCENDRT_ASAN
  __sanitizer_finish_switch_fiber(caller_state_, nullptr, nullptr);
#endif
  return !ended_;
}

void Fiber::suspend() {
#ifdef ASCENDRT_TSAN
  __tsan_switch_to_fiber(caller_state_, 0);
#endif
#ifdef ASCENDRT_ASAN
  __sanitizer_start_switch_fiber(ended_ ? nullptr : &own_state_, caller_stack_, caller_stack_size_);
#endif
  switch_context(own_, caller_);
  arrived();
}

}  // namespace ascendrt::host
