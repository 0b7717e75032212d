// What a worker does with a stream's tasks.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "host/check/observer.h"
#include "host/memory/copy.h"
#include "host/queue/action.h"
#include "host/queue/event.h"
#include "host/queue/graph.h"
#include "host/queue/host_calls.h"
#include "host/queue/scheduler.h"
#include "host/queue/step.h"
#include "host/queue/stream.h"

namespace ascendrt::host {
namespace {

using Word = Condition::Word;

constexpr int kTasksInTurn = 32;
constexpr size_t kLongTransfer = size_t{128} << 10;
constexpr Nanos kLinger = 100 * kMicrosecond;
constexpr Nanos kLazyPoll = 10 * kMicrosecond;

template <class Write>
void write_memory(const Step& step, void* to, size_t size, Write write) {
  if (size >= kLongTransfer) occupy(step.worker);
  void* address = nullptr;
  if (!try_access(write, &address)) {
    fail_task(step.stream, ACL_ERROR_RT_SYS_DMA,
              format("a queued copy, fill or write cannot access %p; was it freed?", address));
  }
  wake_memory_waits(to, size);
}

void set_latch(Latch& latch) {
  latch.is_set.store(1);
  wake_counter_waits(&latch.is_set);
}

void begin_wait(BranchState& branch, Word word, void* address, uint64_t value, uint32_t seconds,
                uint32_t comparison = ACL_STREAM_WAIT_VALUE_GEQ) {
  const Nanos deadline = seconds == 0 ? kNever : now() + seconds * kSecond;
  branch.condition = {address, value, comparison, word, deadline};
  branch.state = BranchState::State::kWaiting;
}

void start_action(const Step& step, BranchState& branch, Action& action) {
  if (action.is_long) occupy(step.worker);
  const char* problem = nullptr;
  if (void* address = nullptr; !try_access([&] { problem = action.run(); }, &address)) {
    fail_task(step.stream, ACL_ERROR_RT_SYS_DMA,
              format("%s cannot access %p; was it freed?", action.what, address));
  } else if (problem != nullptr) {
    fail_task(step.stream, ACL_ERROR_RT_SYS_DMA, format("%s failed: %s", action.what, problem));
  }
  wake_memory_waits();
  if (action.awaited == nullptr) return;
  begin_wait(branch, Word::kAction, action.awaited, 0, action.timeout);
  branch.condition.action = &action;
}

// Does all of a task that cannot wait; for one that can, sets the branch waiting.
void start(const Step& step, BranchState& branch) {
  const Task& task = step.task;
  switch (task.kind) {
    case TaskKind::kCopy:
      write_memory(step, task.copy.to, span_of(task.copy, task.copy.to_pitch),
                   [&] { copy_rows(task.copy); });
      break;
    case TaskKind::kFill:
      write_memory(step, task.fill.to, task.fill.size,
                   [&] { fill_bytes(task.fill.to, task.fill.byte, task.fill.size); });
      break;
    case TaskKind::kWriteValue:
      write_memory(step, task.value.address, sizeof(uint64_t),
                   [&] { write_bytes(task.value.address, &task.value.value, sizeof(uint64_t)); });
      break;
    case TaskKind::kWaitValue:
      begin_wait(branch, task.value.in_host_memory ? Word::kHostMemory : Word::kDeviceMemory,
                 task.value.address, task.value.value, 0, task.value.comparison);
      break;
    case TaskKind::kRecordEvent:
      stamp_event(*task.record.event, task.record.serial);
      if (task.record.latch != nullptr) set_latch(*task.record.latch);
      break;
    case TaskKind::kWaitPosition:
      begin_wait(branch, Word::kCounter, &task.wait.position.stream->done, task.wait.position.count,
                 task.wait.timeout);
      break;
    case TaskKind::kClearLatch:
      task.latch.latch->is_set.store(0);
      break;
    case TaskKind::kWaitLatch:
      begin_wait(branch, Word::kCounter, &task.latch.latch->is_set, 1, task.latch.timeout);
      break;
    case TaskKind::kAction:
    case TaskKind::kControl:
      start_action(step, branch, *task.action);
      break;
    case TaskKind::kHostCall:
      if (const uint64_t ticket = post_call(step.stream, task.call); ticket != 0) {
        begin_wait(branch, Word::kCounter, &step.stream.calls_finished, ticket, 0);
      }
      break;
    case TaskKind::kReadOverflow: {
      const uint64_t status[kOverflowStatusBytes / 8] = {overflowed.load() ? 1U : 0U};
      write_memory(step, task.fill.to, sizeof status,
                   [&] { memcpy(task.fill.to, status, sizeof status); });
      break;
    }
    case TaskKind::kResetOverflow:
      overflowed.store(false);
      break;
    default:
      break;
  }
}

[[gnu::noinline]] bool advance_other(const Step& step, BranchState& branch) {
  if (branch.state == BranchState::State::kFree) start(step, branch);
  if (!poll(branch)) return false;
  if (branch.state == BranchState::State::kExpired) {
    fail_task(step.stream, ACL_ERROR_RT_WAIT_TIMEOUT, "a wait for an event or notify timed out");
  } else if (branch.state == BranchState::State::kAbandoned) {
    fail_task(step.stream, ACL_ERROR_RT_WAIT_TIMEOUT,
              "a wait for an event or notify cannot end, because the other process has ended");
  } else if (branch.state == BranchState::State::kUnreadable) {
    fail_task(step.stream, ACL_ERROR_RT_SYS_DMA,
              format("a value wait cannot read %p; was it freed?", branch.condition.address));
  }
  branch.state = BranchState::State::kFree;
  return true;
}

// Gives false if the task has to wait.
inline bool advance(const Step& step, BranchState& branch) {
  if (check::enabled() && branch.state == BranchState::State::kFree)
    check::task_begins(step.running());
  if (step.task.kind == TaskKind::kKernel) {
    run_kernel(step.worker, step.stream, step.number, step.task, step.node);
    wake_memory_waits();
  } else if (!advance_other(step, branch)) {
    return false;
  }
  if (check::enabled()) check::task_ends(step.running());
  return true;
}

// One pass over the graph's unfinished nodes in the order of capture, passing over the branches
// that have to wait. Gives whether any node finished.
bool advance_nodes(const Step& step, const std::vector<Node>& nodes) {
  Stream& stream = step.stream;
  std::vector<bool>& out_of_turn = stream.finished_nodes;
  const auto finished = [&](size_t index) {
    return index < stream.first_node || (!out_of_turn.empty() && out_of_turn[index]);
  };
  for (BranchState& branch : stream.branches) branch.held_up = false;
  size_t branches_going = step.task.graph->branches;
  bool progressed = false;
  for (size_t i = stream.first_node, end = nodes.size(); i < end && branches_going > 0; ++i) {
    if (!finished(i)) {
      const Node& node = nodes[i];
      BranchState& branch = stream.branches[node.branch];
      if (branch.held_up) continue;
      if (is_dropped(stream, step.number)) return true;
      const bool all_in_turn = i == stream.first_node && out_of_turn.empty();
      if (node.task.kind == TaskKind::kKernel && all_in_turn && !check::enabled()) {
        const Node* last =
            run_kernel(step.worker, stream, step.number, node.task, &node, nodes.data() + end);
        stream.first_node = i = last - nodes.data();
        wake_memory_waits();
      } else if ((node.task.kind == TaskKind::kJoin && !finished(node.task.joined_node)) ||
                 !advance({step.worker, stream, step.number, node.task, &node}, branch)) {
        branch.held_up = true;
        --branches_going;
        continue;
      }
      vacate(step.worker);
      progressed = true;
    }
    if (i == stream.first_node) {
      ++stream.first_node;
    } else {
      out_of_turn.resize(end);
      out_of_turn[i] = true;
    }
  }
  return progressed;
}

bool advance_replay(const Step& step) {
  Stream& stream = step.stream;
  const Graph& graph = *step.task.graph;
  if (!stream.replaying) {
    if (check::enabled()) check::task_begins(step.running());
    if (stream.branches.size() < graph.branches) stream.branches.resize(graph.branches);
    stream.replaying = true;
    stream.first_node = 0;
    stream.finished_nodes.clear();
    if (graph.layout.has_control) begin_program(step);
  }
  if (graph.layout.has_control && !advance_program(step)) return false;
  while (!graph.layout.has_control && stream.first_node < graph.nodes.size()) {
    if (is_dropped(stream, step.number) || !advance_nodes(step, graph.nodes)) return false;
  }
  stream.replaying = false;
  if (check::enabled()) check::task_ends(step.running());
  return true;
}

// Gives false if the task has to wait.
bool run(const Step& step) {
  Stream& stream = step.stream;
  if (is_dropped(stream, step.number)) {
    for (BranchState& branch : stream.branches) branch.state = BranchState::State::kFree;
    stream.replaying = false;
    if (check::enabled()) check::task_dropped(step.running());
    return true;
  }
  return step.task.kind == TaskKind::kReplay ? advance_replay(step)
                                             : advance(step, stream.branches[0]);
}

// Polls for the stream's next task for a moment. Reading the slot takes its cache line from the
// submitter, so unless someone waits for each task, tasks are left to gather between looks.
bool linger(Stream& stream, uint64_t number) {
  const int cpu = sched_getcpu();
  if (stream.worker_cpu.load(kRelaxed) != cpu) stream.worker_cpu.store(cpu, kRelaxed);
  const auto is_awaited = [&] { return stream.awaited.load(kRelaxed) >= number; };
  if (is_awaited() && stream.waiter_cpu.load(kRelaxed) == cpu) return false;
  const SpinPermit permit;
  if (!permit) return false;
  const Slot& slot = stream.slot(number);
  for (Nanos spent = 0; spent < kLinger && !work_is_waiting(); spent += kLazyPoll) {
    if (is_awaited()) {
      spin_until([&] { return slot.holds(number) || work_is_waiting(); }, kLinger - spent);
      break;
    }
    spin_until([&] { return is_awaited() || work_is_waiting(); }, kLazyPoll);
    if (slot.holds(number)) return true;
  }
  return slot.holds(number);
}

// Recognises a flood: a long run of brief tasks that nobody waits for.
class Flood {
 public:
  explicit Flood(uint64_t number) : start_(number), last_look_(number) {}

  // How long to sleep, or 0. For each time that the worker runs out of tasks.
  Nanos next_nap(const Stream& stream, uint64_t number) {
    const uint64_t batch = number - std::exchange(last_look_, number);
    // A submitter pauses now and then, so one small batch does not end a flood.
    small_batches_ = batch < kLeastBatch ? small_batches_ + 1 : 0;
    if (small_batches_ > kMostSmallBatches ||
        batch > (nap_ != 0 ? kMostAfterNap : kMostAfterPoll) ||
        stream.awaited.load(kRelaxed) > start_) {
      start_ = number;
    }
    if (number - start_ < kLeastTasks) return nap_ = 0;
    return nap_ = std::clamp(batch < kRingSlots / 8 ? 2 * nap_ : nap_, kFirstNap, kLongestNap);
  }

 private:
  static constexpr uint64_t kLeastTasks = 512;
  static constexpr uint64_t kLeastBatch = 4;
  static constexpr uint64_t kMostSmallBatches = 2;  // in a row
  // Tasks that come faster than this would fill the ring during a nap.
  static constexpr uint64_t kMostAfterPoll = 100;
  static constexpr uint64_t kMostAfterNap = kRingSlots * 3 / 4;
  // Naps grow while the ring has room, as a virtual machine's idle CPU itself spins for 0.2 ms.
  static constexpr Nanos kFirstNap = 50 * kMicrosecond;
  static constexpr Nanos kLongestNap = 400 * kMicrosecond;

  uint64_t start_;
  uint64_t last_look_;
  uint64_t small_batches_ = 0;
  Nanos nap_ = 0;
};

// In a flood the worker sleeps between its looks, since a spinning thread slows the submitter
// wherever their CPUs share a core. A waiter ends the nap; one that just misses it waits it out.
void nap(Worker& worker, Stream& stream, uint64_t number, Nanos length) {
  occupy(worker);
  stream.napping.store(1);
  if (stream.awaited.load() < number) futex_wait(stream.napping, 1, deadline_after(length));
  stream.napping.store(0, kRelaxed);
  vacate(worker);
}

bool detach(Stream& stream, uint64_t number) {
  const std::lock_guard hold(stream.lock);
  stream.scheduled = stream.submitted.load(kRelaxed) != number;
  return !stream.scheduled;
}

}  // namespace

bool advance_node(const Step& replay, const Node& node) {
  return advance({replay.worker, replay.stream, replay.number, node.task, &node},
                 replay.stream.branches[node.branch]);
}

void release(const Task& task) {
  switch (task.kind) {
    case TaskKind::kKernel:
      if (task.storage == Storage::kHeap) free(task.kernel.outside.data);
      break;
    case TaskKind::kRecordEvent:
      if (task.record.latch != nullptr) task.record.latch->release();
      break;
    case TaskKind::kClearLatch:
    case TaskKind::kWaitLatch:
      task.latch.latch->release();
      break;
    case TaskKind::kAction:
    case TaskKind::kControl:
      delete task.action;
      break;
    case TaskKind::kReplay:
      task.graph->replays_pending.fetch_sub(1);
      task.graph->release();
      break;
    default:
      break;
  }
}

bool serve(Worker& worker, Stream& stream) {
  uint64_t number = stream.done.load(kRelaxed);
  Flood flood(number);
  for (int turn = kTasksInTurn;;) {
    const Slot& slot = stream.slot(number);
    if (!slot.holds(number)) {
      if (const Nanos length = flood.next_nap(stream, number)) nap(worker, stream, number, length);
      if (!slot.holds(number) && !linger(stream, number)) {
        if (detach(stream, number)) return false;
        continue;
      }
    }
    if (turn <= 0 && work_is_waiting()) {
      schedule(stream);
      return false;
    }
    if (!run({worker, stream, number, slot.task, nullptr})) {
      if (park(stream)) return true;
      continue;
    }
    const bool is_record = slot.task.kind == TaskKind::kRecordEvent;
    release(slot.task);
    turn = vacate(worker) || turn == 0 ? 0 : turn - 1;
    mark_done(stream, ++number);
    if (is_record) wake_counter_waits(&stream.done);
  }
}

}  // namespace ascendrt::host
