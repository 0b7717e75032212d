// A stream: a ring of tasks with any number of submitters and one worker at a time.
#pragma once

#include <vector>

#include "host/device/context.h"
#include "host/queue/task.h"
#include "host/queue/waits.h"

namespace ascendrt::host {

constexpr uint64_t kRingSlots = 2048;
// A stream flag of ours, for the streams that the program did not create.
constexpr uint32_t kHelperStream = 1U << 31;

// What each thread knows of its own submissions.
struct Submitter {
  uint32_t thread;  // It is 0 until the first one.
  uint32_t last_task;
  bool last_was_stored;  // The task went into a graph.
};
extern __thread Submitter submitter __attribute__((tls_model("initial-exec")));

// A launch with up to 40 bytes of arguments fills just the first cache line.
struct alignas(64) Slot {
  // Never 0, which is what a slot holds once its memory has been given back.
  static uint64_t stamp_of(uint64_t number) { return number + 1; }
  bool holds(uint64_t number) const { return stamp.load(kAcquire) == stamp_of(number); }

  std::atomic<uint64_t> stamp;
  Task task;
};

// Tasks are numbered from 0 over the whole life of the object. Fields are grouped by who writes
// them, so that submitter and worker share no line but the slots.
struct alignas(kApart) Stream : Handled {
  Slot& slot(uint64_t number) const { return ring[number % kRingSlots]; }
  Device& device() const { return *context.load(kRelaxed)->device.load(kRelaxed); }

  // Rarely written.
  Slot* ring = nullptr;
  std::atomic<Context*> context{nullptr};
  std::atomic<int> id{0};
  std::atomic<uint32_t> flags{0};
  std::atomic<uint32_t> priority{0};
  std::atomic<uint32_t> tag{0};
  std::atomic<uint32_t> caches_op_info{0};
  std::atomic<bool> saturate{false};
  std::atomic<bool> checks_overflow{false};
  std::atomic<bool> stops_on_failure{false};
  std::atomic<bool> has_host_functions{false};
  std::atomic<CallQueue*> subscriber{nullptr};
  std::atomic<Graph*> capture{nullptr};  // changed under the captures lock and `lock`
  std::atomic<uint64_t> drop_before{0};  // tasks with lower numbers are skipped
  std::atomic<uint32_t> aborts{0};
  std::atomic<int> worker_cpu{-1};
  std::atomic<int> waiter_cpu{-1};
  std::atomic<uint32_t> napping{0};  // a futex; see nap()
  CoreLimits core_limits;
  Fault fault;

  // Submitters', under `lock`.
  alignas(kApart) SpinLock lock;
  bool scheduled = false;  // queued for a worker, being served, or parked
  std::atomic<uint64_t> submitted{0};
  uint64_t known_done = 0;
  uint64_t first_number = 0;  // of this use of the object
  // Which thread submitted the tasks from each number on, for exception callbacks.
  uint32_t last_thread = UINT32_MAX;
  std::vector<std::pair<uint64_t, uint32_t>> threads;

  // The worker's, read by waiters.
  alignas(kApart) std::atomic<uint64_t> done{0};

  // Waiters', read by the worker when it has run out of tasks.
  alignas(kApart) std::atomic<uint64_t> awaited{0};

  // The worker's, but for the rare waiter that sleeps.
  alignas(kApart) std::atomic<uint64_t> wake_at{UINT64_MAX};
  std::atomic<uint32_t> wake_word{0};
  std::atomic<uint64_t> calls_finished{0};
  uint64_t calls_started = 0;
  bool parked = false;  // under the parked lock
  std::vector<BranchState> branches;
  // Of the graph being replayed: every node before `first_node` is finished. `finished_nodes` is
  // empty until one finishes out of turn.
  bool replaying = false;
  bool graph_has_ended = false;
  size_t first_node = 0;
  std::vector<bool> finished_nodes;
};

extern HandleTable<Stream, HandleType::kStream> streams;

// A stream that was live when the running call looked it up.
struct StreamRef {
  Stream* operator->() const { return stream; }
  Stream& operator*() const { return *stream; }

  Stream* stream;
  void* handle;
};

[[noreturn, gnu::cold]] void fail_stream(const void* handle);

// Null is the default stream. Both need a current context; for the second it must be the stream's.
inline StreamRef any_stream(void* handle) {
  const Context& context = current_context();
  void* chosen = handle != nullptr ? handle : context.default_stream.load(kRelaxed);
  Stream* stream = streams.find(chosen);
  if (stream == nullptr) fail_stream(handle);
  return {stream, chosen};
}

inline StreamRef own_stream(void* handle) {
  const StreamRef stream = any_stream(handle);
  if (stream->context.load(kRelaxed) != binding.context) {
    fail(ACL_ERROR_RT_STREAM_CONTEXT, "stream %d belongs to a context that is not current",
         stream->id.load(kRelaxed));
  }
  return stream;
}

void* create_stream(Context& context, uint32_t priority, uint32_t flags);
enum class Queued : bool { kFinish, kDrop };
// Gives false if the handle is not live.
bool destroy_stream(void* handle, Queued queued);
std::vector<void*> streams_of(const Context& context);

// What a kernel launch adds to its task.
struct LaunchExtras {
  void* function_handle;  // checked again once the stream is held, against a racing unload
  const aclrtPlaceHolderInfo* patches;
  size_t patch_count;
  uint8_t* placed;  // set to the device's copy of the arguments
};

// Queues the task, or adds it to the stream's capture, and gives the position after it (with no
// stream if it was captured). Blocks while the ring is full. Owns the task, also if it fails.
Position submit(StreamRef stream, const Task& task, LaunchExtras* launch = nullptr);
// Copies the task to where it will stay, and patches its arguments there.
void place(Task& home, const Task& task, LaunchExtras* launch);

inline bool reached(Position position) {
  return position.stream->done.load(kAcquire) >= position.count;
}

// Whether the position has been reached, for a thread that may be polling it.
bool query(Position position);
// Gives false on expiry. Fails if the stream is aborted meanwhile.
bool wait_for(Position position, Nanos timeout);
// Converts the milliseconds of a host wait, where -1 is for ever.
Nanos host_timeout(int32_t milliseconds);
// Waits for all that is queued, then reports the stream's failure.
void synchronize(Stream& stream, Nanos timeout);
void refuse_if_capturing(const Stream& stream);

inline bool is_dropped(const Stream& stream, uint64_t number) {
  return number < stream.drop_before.load() || stream.context.load(kRelaxed)->sticky.pending();
}

// Skips what is queued, stops the running kernel, and returns once the stream has emptied.
void drop_queued_work(Stream& stream);

// Stops the task before `after` if it is the one that is running, and returns once it has ended.
// Unless `code` is 0, the stream's next wait reports that.
void stop_running_task(Position after, int code, const char* text);

// A kWriteValue or kWaitValue, with its operands checked.
Task value_task(TaskKind kind, void* address, uint64_t value, uint32_t comparison);

// For the worker. `task` names the failed node of a graph.
void fail_task(Stream& stream, int code, const std::string& text, const Task* task = nullptr);
inline void mark_done(Stream& stream, uint64_t count) {
  stream.done.store(count);
  if (count < stream.wake_at.load()) return;
  stream.wake_at.store(UINT64_MAX);
  stream.wake_word.fetch_add(1);
  futex_wake(stream.wake_word);
}

}  // namespace ascendrt::host
