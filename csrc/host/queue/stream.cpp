#include "host/queue/stream.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "host/check/observer.h"
#include "host/kernel/module.h"
#include "host/queue/graph.h"
#include "host/queue/scheduler.h"

namespace ascendrt::host {

HandleTable<Stream, HandleType::kStream> streams;

namespace {

constexpr size_t kRingBytes = kRingSlots * sizeof(Slot);
constexpr uint64_t kCapacity = kRingSlots - 1;
constexpr Nanos kWaiterSpin = 60 * kMicrosecond;
// After fewer tasks than this, a ring has too few pages to be worth a system call.
constexpr uint64_t kTasksWorthReleasing = 64;

// Tells the worker that this thread waits. Gives false if it does so on the worker's own CPU, where
// spinning is useless.
bool announce_waiter(Stream& stream, uint64_t count) {
  if (stream.awaited.load(kRelaxed) != count) stream.awaited.store(count, kRelaxed);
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

void refuse_if_aborted(const Stream& stream, uint32_t aborts_before) {
  if (stream.aborts.load(kAcquire) != aborts_before) {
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
      stream.lanes.resize(1);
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
  if (reached(position)) {
    if (check::enabled()) check::host_waited(position);
    return true;
  }
  // A thread that asks the same question twice in a row is waiting for the answer.
  thread_local Position asked;
  const bool is_waiting = asked.stream == position.stream && asked.count == position.count;
  asked = position;
  if (is_waiting && !announce_waiter(*position.stream, position.count)) sched_yield();
  return false;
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
  if (stream.capture.load(kAcquire) != nullptr) {
    fail(ACL_ERROR_RT_STREAM_CAPTURED, "stream %d is being captured", stream.id.load(kRelaxed));
  }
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

void fail_task(Stream& stream, int code, const std::string& text) {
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
