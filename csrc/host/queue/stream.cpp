#include "host/queue/stream.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "host/check/observer.h"
#include "host/device/callbacks.h"
#include "host/kernel/module.h"
#include "host/memory/allocations.h"
#include "host/queue/graph.h"
#include "host/queue/scheduler.h"

namespace ascendrt::host {

HandleTable<Stream, HandleType::kStream> streams;
__thread Submitter submitter __attribute__((tls_model("initial-exec"))) = {};

namespace {

constexpr size_t kRingBytes = kRingSlots * sizeof(Slot);
constexpr uint64_t kCapacity = kRingSlots - 1;
constexpr Nanos kWaiterSpin = 60 * kMicrosecond;
// Where each task is waited for, this many are announced at once, as the worker reads that line.
constexpr uint64_t kAwaitedAhead = 16;
// After fewer tasks than this, a ring has too few pages to be worth a system call.
constexpr uint64_t kTasksWorthReleasing = 64;

// Tells the worker that this thread waits. Gives false if it does so on the worker's own CPU, where
// spinning is useless.
bool announce_waiter(Stream& stream, uint64_t count) {
  if (const uint64_t awaited = stream.awaited.load(kRelaxed); awaited < count) {
    stream.awaited.store(awaited + 1 == count ? count + kAwaitedAhead : count, kRelaxed);
  }
  if (stream.napping.load(kRelaxed) != 0 && stream.napping.exchange(0) != 0) {
    futex_wake(stream.napping);
  }
  const int cpu = sched_getcpu();
  if (stream.waiter_cpu.load(kRelaxed) != cpu) stream.waiter_cpu.store(cpu, kRelaxed);
  return stream.worker_cpu.load(kRelaxed) != cpu;
}

bool spin_for(Stream& stream, uint64_t count) {
  return announce_waiter(stream, count) &&
         spin_until([&] { return reached({&stream, count}); }, kWaiterSpin);
}

bool sleep_until_done(Stream& stream, uint64_t count, Nanos timeout) {
  const Nanos deadline = deadline_after(timeout);
  for (;;) {
    const uint32_t word = stream.wake_word.load();
    uint64_t earliest = stream.wake_at.load();
    while (count < earliest && !stream.wake_at.compare_exchange_weak(earliest, count)) relax();
    if (stream.done.load() >= count) return true;
    if (deadline != kNever && now() >= deadline) return false;
    futex_wait(stream.wake_word, word, deadline);
  }
}

bool poll(Position position) {
  if (reached(position)) return true;
  // A thread that asks the same question twice in a row is waiting for the answer.
  static __thread Position asked __attribute__((tls_model("initial-exec")));
  Stream& stream = *position.stream;
  const bool is_repeated = asked.stream == &stream && asked.count == position.count;
  asked = position;
  if (is_repeated) {
    if (!announce_waiter(stream, position.count)) sched_yield();
    return false;
  }
  // So is one that waited for each of the last tasks, and a brief task is then worth a moment.
  return stream.awaited.load(kRelaxed) >= position.count &&
         announce_waiter(stream, position.count) &&
         spin_until([&] { return reached(position); }, 0);
}

void refuse_if_aborted(const Stream& stream, uint32_t aborts_before) {
  if (stream.aborts.load(kAcquire) != aborts_before) {
    stream.device().refuse_if_aborting();
    fail(ACL_ERROR_RT_STREAM_ABORT, "stream %d was aborted", stream.id.load(kRelaxed));
  }
}

// Waits for room in batches, so that a slow worker does not wake the submitter for every task.
[[gnu::cold]] void wait_for_room(Stream& stream, uint64_t number) {
  const uint32_t aborts = stream.aborts.load(kAcquire);
  const uint64_t one_free = number - kCapacity + 1;
  if (!sleep_until_done(stream, one_free + kCapacity / 4, kMillisecond)) {
    sleep_until_done(stream, one_free, kNever);
  }
  refuse_if_aborted(stream, aborts);
}

// The stream's lock is held in this and the next.
[[gnu::cold]] void note_thread(Stream& stream, uint64_t number) {
  if (submitter.thread == 0) submitter.thread = static_cast<uint32_t>(syscall(SYS_gettid));
  auto& threads = stream.threads;
  if (threads.size() > 2 * kRingSlots) threads.erase(threads.begin(), threads.end() - kRingSlots);
  threads.emplace_back(number, stream.last_thread = submitter.thread);
}

uint32_t thread_of(const Stream& stream, uint64_t number) {
  const auto covers = [number](const auto& entry) { return entry.first <= number; };
  return std::find_if(stream.threads.rbegin(), stream.threads.rend(), covers)->second;
}

void tell_of_failure(Stream& stream, int code, const Task* node) {
  const uint64_t number = stream.done.load(kRelaxed);
  stream.lock.lock();
  const aclrtExceptionInfo info = {static_cast<uint32_t>(number - stream.first_number),
                                   static_cast<uint32_t>(stream.id.load(kRelaxed)),
                                   thread_of(stream, number),
                                   static_cast<uint32_t>(stream.device().index()),
                                   static_cast<uint32_t>(code),
                                   node != nullptr ? node : &stream.slot(number).task};
  stream.lock.unlock();
  tell_of_exception(info);
}

// Gives a position with no stream where the task is to be captured instead.
Position enqueue(StreamRef stream, const Task& task, LaunchExtras* launch) {
  std::unique_lock hold(stream->lock);
  uint64_t number;
  for (;;) {
    if (stream->handle() != stream.handle) fail_stream(stream.handle);
    if (stream->capture.load(kRelaxed) != nullptr) return {};
    number = stream->submitted.load(kRelaxed);
    if (number - stream->known_done < kCapacity) break;
    stream->known_done = stream->done.load(kAcquire);
    if (number - stream->known_done < kCapacity) break;
    hold.unlock();
    wait_for_room(*stream, number);
    hold.lock();
  }
  if (launch != nullptr) refuse_if_unloaded(*task.kernel.function, launch->function_handle);
  if (stream->last_thread != submitter.thread) note_thread(*stream, number);
  submitter.last_task = static_cast<uint32_t>(number - stream->first_number);
  submitter.last_was_stored = false;
  Slot& slot = stream->slot(number);
  place(slot.task, task, launch);
  if (check::enabled()) check::submitted(*stream, number, slot.task);
  stream->submitted.store(number + 1, kRelease);
  slot.stamp.store(Slot::stamp_of(number), kRelease);
  const bool was_idle = !stream->scheduled;
  stream->scheduled = true;
  hold.unlock();
  prefetch_for_write(&stream->slot(number + 3));
  if (was_idle) schedule(*stream);
  return {stream.stream, number + 1};
}

}  // namespace

void fail_stream(const void* handle) {
  if (handle != nullptr) fail_handle(handle, "stream", kAclInvalid);
  fail(ACL_ERROR_RT_INVALID_HANDLE, "the default stream of this context was destroyed");
}

void* create_stream(Context& context, uint32_t priority, uint32_t flags) {
  Device& device = *context.device.load(kRelaxed);
  Stream& stream = streams.take();
  try {
    if (stream.ring == nullptr) {
      stream.branches.resize(1);
      void* ring = mmap(nullptr, kRingBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (ring == MAP_FAILED) throw std::bad_alloc();
      madvise(ring, kRingBytes, MADV_NOHUGEPAGE);
      stream.ring = static_cast<Slot*>(ring);
    }
    stream.id = device.take_stream_id();
  } catch (...) {
    streams.recycle(stream);
    throw;
  }
  stream.context = &context;
  stream.flags = flags;
  stream.priority = priority;
  stream.tag = 0;
  stream.caches_op_info = 0;
  stream.saturate = device.saturate.load(kRelaxed);
  stream.checks_overflow = false;
  stream.stops_on_failure = false;
  stream.has_host_functions = false;
  stream.subscriber = nullptr;
  stream.core_limits.reset();
  stream.fault.clear();
  stream.first_number = stream.submitted.load(kRelaxed);
  return streams.publish(stream);
}

bool destroy_stream(void* handle, Queued queued) {
  Stream* stream = streams.retire(handle);
  if (stream == nullptr) return false;
  // Whoever takes the lock after this sees that the handle is stale.
  stream->lock.lock();
  const uint64_t count = stream->submitted.load(kRelaxed);
  stream->lock.unlock();
  if (queued == Queued::kDrop) drop_queued_work(*stream);
  if (!reached({stream, count})) sleep_until_done(*stream, count, kNever);
  if (check::enabled() && queued == Queued::kFinish) check::host_waited({stream, count});
  if (count - stream->first_number >= kTasksWorthReleasing) {
    const std::lock_guard hold(stream->lock);
    madvise(stream->ring, kRingBytes, MADV_DONTNEED);
  }
  stream->device().give_back_stream_id(stream->id.load(kRelaxed));
  streams.recycle(*stream);
  return true;
}

std::vector<void*> streams_of(const Context& context) {
  std::vector<void*> handles;
  streams.for_each([&](const Stream& stream) {
    void* handle = stream.handle();
    if (handle != nullptr && stream.context.load(kRelaxed) == &context) handles.push_back(handle);
  });
  return handles;
}

void place(Task& home, const Task& task, LaunchExtras* launch) {
  memcpy(static_cast<void*>(&home), &task, task.used_bytes());
  if (launch == nullptr || launch->patch_count == 0) return;
  launch->placed = static_cast<uint8_t*>(const_cast<void*>(home.arguments()));
  patch_arguments(launch->placed, launch->placed, launch->patches, launch->patch_count);
}

Position submit(StreamRef stream, const Task& task, LaunchExtras* launch) {
  try {
    Fault& sticky = stream->context.load(kRelaxed)->sticky;
    if (sticky.pending()) sticky.raise();
    for (;;) {
      const Position position = enqueue(stream, task, launch);
      if (position.stream != nullptr || capture_task(*stream, task, launch)) return position;
    }
  } catch (...) {
    release(task);
    throw;
  }
}

bool query(Position position) {
  if (!poll(position)) return false;
  if (check::enabled()) check::host_waited(position);
  return true;
}

bool wait_for(Position position, Nanos timeout) {
  Stream& stream = *position.stream;
  const uint32_t aborts = stream.aborts.load(kAcquire);
  if (!reached(position)) {
    if (!spin_for(stream, position.count) && !sleep_until_done(stream, position.count, timeout)) {
      return false;
    }
    refuse_if_aborted(stream, aborts);
  }
  if (check::enabled()) check::host_waited(position);
  return true;
}

Nanos host_timeout(int32_t milliseconds) {
  if (milliseconds == -1) return kNever;
  if (milliseconds <= 0) {
    fail(kInvalid, "the timeout is %d ms, but must be positive, or -1 for none", milliseconds);
  }
  return milliseconds * kMillisecond;
}

void refuse_if_capturing(const Stream& stream) {
  const Graph* graph = stream.capture.load(kAcquire);
  if (graph == nullptr) return;
  const int id = stream.id.load(kRelaxed);
  if (graph->layout.is_built) fail(ACL_ERROR_RT_STREAM_MODEL, "stream %d is bound to a graph", id);
  fail(ACL_ERROR_RT_STREAM_CAPTURED, "stream %d is being captured", id);
}

void synchronize(Stream& stream, Nanos timeout) {
  refuse_if_capturing(stream);
  Fault& sticky = stream.context.load(kRelaxed)->sticky;
  const bool in_time = wait_for({&stream, stream.submitted.load(kAcquire)}, timeout);
  if (sticky.pending()) sticky.raise();
  if (!in_time) {
    fail(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "stream %d was still busy when the wait expired",
         stream.id.load(kRelaxed));
  }
  if (stream.fault.pending()) {
    Fault taken;
    stream.fault.move_to(taken);
    taken.raise();
  }
}

void drop_queued_work(Stream& stream) {
  stream.lock.lock();
  const uint64_t count = stream.submitted.load(kRelaxed);
  stream.aborts.fetch_add(1);
  stream.drop_before.store(count);
  stream.lock.unlock();
  wake_dropped(stream);
  sleep_until_done(stream, count, kNever);
}

void stop_running_task(Position after, int code, const char* text) {
  Stream& stream = *after.stream;
  {
    const std::lock_guard hold(stream.lock);
    if (stream.done.load() + 1 != after.count || after.count > stream.submitted.load()) return;
    if (code != ACL_SUCCESS) stream.fault.add(code, text);
    stream.drop_before.store(std::max(stream.drop_before.load(), after.count));
  }
  wake_dropped(stream);
  sleep_until_done(stream, after.count, kNever);
  if (check::enabled()) check::host_waited(after);
}

Task value_task(TaskKind kind, void* address, uint64_t value, uint32_t comparison) {
  require(address, "devAddr");
  const uint32_t highest = kind == TaskKind::kWaitValue ? ACL_STREAM_WAIT_VALUE_NOR : 0;
  if (comparison > highest)
    fail(kInvalid, "flag is %u, but must be at most %u", comparison, highest);
  current_context();
  const Place place = locate(address, sizeof value, kind == TaskKind::kWriteValue);
  if (place.is_pageable()) fail(kInvalid, "%p is not memory that a device can reach", address);
  Task task(kind);
  task.value = {address, value, comparison, !place.is_device()};
  return task;
}

void fail_task(Stream& stream, int code, const std::string& text, const Task* task) {
  tell_of_failure(stream, code, task);
  if (check::enabled() && check::explains_fault(stream)) return;
  const std::string located =
      format("device %d, stream %d: ", stream.device().index(), stream.id.load(kRelaxed)) + text;
  if (!stream.stops_on_failure.load(kRelaxed)) {
    stream.fault.add(code, located);
    return;
  }
  Context& context = *stream.context.load(kRelaxed);
  context.sticky.add(code, located);
  streams.for_each([&](Stream& other) {
    if (other.context.load(kRelaxed) == &context) wake_dropped(other);
  });
}

}  // namespace ascendrt::host
