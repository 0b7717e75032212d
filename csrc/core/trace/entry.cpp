#include "trace/entry.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "driver/process.h"
#include "trace/lock.h"
#include "trace/pool_events.h"

namespace ascendrt::trace {
namespace {

std::string stack_text(const CallStack* stack, const Options& options) {
  std::string text;
  if (stack == nullptr) return text;
  for (size_t at = 0; at < std::min<size_t>(stack->frames.size(), options.stack_depth); ++at) {
    const Frame& frame = stack->frames[at];
    text.append(frame.file).append(1, '\0').append(frame.function).append(1, '\0');
    text.append(std::to_string(frame.line)).append(1, '\0');
  }
  return text;
}

template <typename Make>
uint32_t add_text_once(Session& session, const void* key, Make make) {
  const std::lock_guard lock(table_mutex());
  const auto [place, is_new] = session.text_ids.try_emplace(key);
  if (is_new) place->second = session.log->add_text(make());
  return place->second;
}

}  // namespace

void record_pool_event(bool allocated, int32_t device, const void* address, size_t size,
                       const void* stream, PoolTotals totals) {
  Call call;
  call.kind = allocated ? Kind::kAlloc : Kind::kFree;
  call.flags = kPoolBlock | (device == kPinned ? kPinnedMemory : 0);
  if (stream != nullptr) call.flags |= kHasStream;
  call.stream = reinterpret_cast<uintptr_t>(stream);
  call.address = reinterpret_cast<uintptr_t>(address);
  call.size = size;
  Entry entry;
  // A block is freed by a destructor, where the binding has noted no stack.
  entry.begin(this_thread(), call, nullptr, allocated ? current_call_stack() : nullptr);
  entry.set_pool_totals(totals.used, totals.reserved);
  entry.end({0, device == kPinned ? kUnknownDevice : static_cast<int16_t>(device)}, call.start);
}

void Entry::learn_ids(ThreadState& thread) {
  thread.process = static_cast<uint32_t>(getpid());
  thread.thread = static_cast<uint32_t>(syscall(SYS_gettid));
}

uint32_t Entry::add_text(Session& session, const char* name) {
  return add_text_once(session, name, [name] { return name; });
}

uint32_t Entry::add_text(Session& session, const CallStack* stack) {
  return add_text_once(session, stack, [&] { return stack_text(stack, session.log->options()); });
}

void Entry::annotate(Session* owner, Kind kind, std::string_view name) {
  ThreadState& thread = this_thread();
  Call call;
  call.kind = kind;
  call.start = now();
  identify(thread, call);
  hold_sessions(
      thread, owner != nullptr ? 1U << owner->slot | joined_sessions.load() : open_sessions.load());
  for (size_t at = 0; at < count_; ++at) {
    Session& session = *parts_[at].session;
    Record* const record = parts_[at].record = session.log->claim();
    if (record == nullptr) continue;
    const uint32_t stack = text_id(thread, session, current_call_stack());
    publish(*record, call, session.log->add_text(name), stack);
  }
  if (kind != Kind::kRange && kind != Kind::kCompile) end({}, call.start);
}

// A launch that a hook makes runs no hooks.
void Entry::run_hooks(const Call& call, const char* name, const CallStack* stack,
                      const Result* result) {
  ThreadState& thread = this_thread();
  if (thread.in_hook || in_forked_child()) return;
  for (size_t at = 0; at < count_; ++at) {
    const Session& session = *parts_[at].session;
    const LaunchHook hook = result == nullptr ? session.hooks.before : session.hooks.after;
    if (hook == nullptr || !session.is_open.load() || !enter_python_call()) continue;
    Record record{};
    publish(record, call, 0, 0);
    if (result != nullptr) conclude(record.outcome, *result, now());
    if (record.call.start == 0) record.call.start = now();
    const CallbackScope scope;
    const Untraced hooks_own_calls(false);
    thread.in_hook = true;
    hook(session.hooks.context.get(), record, name, stack_text(stack, session.log->options()));
    thread.in_hook = false;
    leave_python_call();
  }
}

void Entry::set_pool_totals(uint64_t used, uint64_t reserved) {
  for (size_t at = 0; at < count_; ++at) {
    Record* const record = parts_[at].record;
    if (record == nullptr) continue;
    record->outcome.first.store(static_cast<int64_t>(used), std::memory_order_relaxed);
    record->outcome.second.store(static_cast<int64_t>(reserved), std::memory_order_relaxed);
  }
}

void Entry::keep_only_timed() {
  const size_t count = std::exchange(count_, 0);
  for (size_t at = 0; at < count; ++at) {
    const Part part = parts_[at];
    if (part.record != nullptr && part.session->log->options().device_times) {
      parts_[count_++] = part;
    } else {
      let_go(this_thread(), part.session->slot);
    }
  }
}

void Entry::set_device_times(uint32_t clock, int64_t start, int64_t end) {
  for (size_t at = 0; at < count_; ++at) {
    Record* const record = parts_[at].record;
    record->outcome.first.store(start, std::memory_order_relaxed);
    record->outcome.second.store(end, std::memory_order_relaxed);
    record->outcome.clock.store(clock, std::memory_order_release);
  }
}

}  // namespace ascendrt::trace
