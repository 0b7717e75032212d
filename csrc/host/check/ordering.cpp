// Follows tasks and waits, and keeps the clocks.
#include <cstring>
#include <unordered_set>

#include "host/base/call.h"
#include "host/check/model.h"
#include "host/check/reports.h"
#include "host/kernel/module.h"
#include "host/memory/copy.h"
#include "host/queue/action.h"
#include "host/queue/graph.h"

namespace ascendrt::host::check {
namespace {

using Shared = std::shared_ptr<Operation>;

// Enough for a wait that names the tail of a stream to which other threads go on submitting.
constexpr size_t kFinishedKept = 16;

Moment next_moment(uint32_t actor) { return {actor, ++model().ticks[actor]}; }

uint32_t actor_of(StreamState& stream, uint32_t branch) {
  while (stream.actors.size() <= branch) {
    stream.actors.push_back(static_cast<uint32_t>(model().ticks.size()));
    model().ticks.push_back(0);
  }
  return stream.actors[branch];
}

void host_learns(const Clock& clock) {
  model().pool.join(clock);
  if (caller().polling) return;
  model().host.join(clock);
  model().host_copy.reset();
}

// Where the very task is no longer kept, a later one stands in, which orders more and not less.
Shared operation_before(Position position) {
  if (position.stream == nullptr) return nullptr;
  StreamState& stream = model().streams[position.stream];
  if (const auto record = stream.records.find(position.count); record != stream.records.end()) {
    return record->second;
  }
  const auto found = stream.recent.lower_bound(position.count);
  if (found == stream.recent.end()) return nullptr;
  return found->first == position.count || found->second->ended ? found->second : nullptr;
}

void describe(Operation& operation, const Task& task) {
  switch (task.kind) {
    case TaskKind::kKernel: {
      const AscendrtKernel& kernel = task.kernel.function->kernel;
      operation.what = keep_text(std::string("kernel ") + kernel.name);
      operation.binary = file_of(*task.kernel.function);
      if ((kernel.flags & ASCENDRT_KERNEL_INSTRUMENTED) != 0) break;
      operation.unchecked = true;
      model().last_unchecked = std::max(model().last_unchecked, operation.serial);
      report_unchecked(operation);
      break;
    }
    case TaskKind::kCopy:
      operation.what = "a queued copy";
      break;
    case TaskKind::kFill:
      operation.what = "a queued fill";
      break;
    case TaskKind::kAction:
    case TaskKind::kControl:
      operation.what = task.action->what;
      break;
    default:
      operation.what = "a queued write";
  }
}

void check_copy(const Shared& operation, const CopyOperands& copy) {
  for (size_t row = 0; row < copy.rows; ++row) {
    check_copied(static_cast<char*>(copy.to) + row * copy.to_pitch,
                 static_cast<const char*>(copy.from) + row * copy.from_pitch, copy.width,
                 operation);
  }
}

void perform_action(const Shared& operation, const Action& action) {
  using Kind = Action::Range::Use;
  std::vector<Action::Range> ranges;
  try_access([&] { ranges = action.ranges(); });
  for (const auto& [begin, size, use] : ranges) {
    if (use == Kind::kFrees) {
      region_freed(reinterpret_cast<uintptr_t>(begin), operation->clock);
    } else {
      check_transfer(begin, size, {operation, use == Kind::kReads ? Use::kRead : Use::kWrite, {}});
    }
  }
  if (action.signals != nullptr) model().latches[action.signals].join(operation->clock);
}

void perform(const Shared& operation, const Task& task) {
  switch (task.kind) {
    case TaskKind::kKernel:
      model().running_kernels.insert(operation.get());
      if (task.storage != Storage::kDevice) break;
      check_transfer(task.arguments(), task.kernel.function->kernel.argument_bytes,
                     {operation, Use::kRead, {}});
      break;
    case TaskKind::kCopy:
      check_copy(operation, task.copy);
      break;
    case TaskKind::kFill:
      check_transfer(task.fill.to, task.fill.size, {operation, Use::kWrite, {}});
      break;
    case TaskKind::kReadOverflow:
      check_transfer(task.fill.to, kOverflowStatusBytes, {operation, Use::kWrite, {}});
      break;
    case TaskKind::kWriteValue:
      check_transfer(task.value.address, sizeof(uint64_t), {operation, Use::kAtomic, {}});
      break;
    case TaskKind::kRecordEvent:
      if (task.record.latch != nullptr) model().latches[task.record.latch] = operation->clock;
      break;
    case TaskKind::kAction:
    case TaskKind::kControl:
      perform_action(operation, *task.action);
      break;
    default:
      break;
  }
}

bool has_used(const Operation& operation, const Allocation& allocation) {
  const auto last = allocation.last_uses.find(operation.moment.actor);
  return last != allocation.last_uses.end() && last->second.access.operation.get() == &operation;
}

// A value wait comes after whatever wrote its word.
void join_writers(Operation& wait, const ValueOperands& value) {
  const auto address = reinterpret_cast<uintptr_t>(value.address);
  const Found found = find(address, wait);
  if (found.verdict == Verdict::kInside && found.allocation->internal &&
      !found.allocation->predates) {
    return;  // a test's gate, which orders nothing
  }
  if (value.in_host_memory || found.verdict != Verdict::kInside) wait.clock.join(model().host);
  // A kernel's latest stores may not have been recorded yet.
  const bool is_known = found.verdict == Verdict::kInside;
  for (const Operation* kernel : model().running_kernels) {
    if (!is_known || kernel->unchecked || has_used(*kernel, *found.allocation)) {
      wait.clock.join(kernel->clock);
    }
  }
  if (!is_known) return;
  const size_t offset = address - found.allocation->begin;
  const auto first = static_cast<uint32_t>(offset % kChunkBytes);
  const uint32_t end = std::min<uint32_t>(first + sizeof(uint64_t), kChunkBytes);
  for (const Chunk::Entry& entry : found.allocation->chunks[offset / kChunkBytes].entries) {
    if (entry.access.use != Use::kRead && entry.bytes.first_in(first, end) != end) {
      wait.clock.join(entry.access.operation->clock);
    }
  }
}

void join_awaited(Operation& operation, const Task& task, StreamState& stream) {
  switch (task.kind) {
    case TaskKind::kWaitPosition:
      if (const Shared record = std::exchange(operation.awaited, nullptr)) {
        operation.clock.join(record->clock);
      }
      break;
    case TaskKind::kWaitLatch:
      operation.clock.join(model().latches[task.latch.latch]);
      break;
    case TaskKind::kAction:
      if (task.action->observes != nullptr)
        operation.clock.join(model().latches[task.action->observes]);
      break;
    case TaskKind::kWaitValue:
      join_writers(operation, task.value);
      break;
    case TaskKind::kJoin:
      if (const Shared& node = stream.nodes[task.joined_node]) operation.clock.join(node->clock);
      break;
    case TaskKind::kReplay:
      for (const Clock& branch : stream.branches) operation.clock.join(branch);
      stream.nodes.clear();
      break;
    default:
      break;
  }
}

void begin(Operation& operation, Clock& clock, uint32_t actor) {
  if (const auto host = std::exchange(operation.host_clock, nullptr)) clock.join(*host);
  operation.moment = next_moment(actor);
  clock.set(operation.moment);
  operation.clock = clock;
}

Shared root_of(StreamState& stream, const Running& running) {
  const auto found = stream.recent.find(running.number + 1);
  return found != stream.recent.end() ? found->second : nullptr;
}

void finish(StreamState& stream, Operation& operation, uint64_t count) {
  stream.clock = operation.clock;
  operation.ended = true;
  model().unfinished.erase(operation.serial);
  operation_ended(operation);
  while (stream.recent.begin()->first + kFinishedKept < count) {
    stream.recent.erase(stream.recent.begin());
  }
}

}  // namespace

const char* keep_text(const std::string& text) {
  static auto* const lock = new std::mutex;
  static auto* const texts = new std::unordered_set<std::string>;
  const std::lock_guard hold(*lock);
  return texts->insert(text).first->c_str();
}

Shared host_operation(const char* what) {
  auto operation = std::make_shared<Operation>();
  operation->what = what;
  operation->origin = current_origin();
  operation->serial = ++model().serial;
  operation->ended = true;
  begin(*operation, model().host, kHostActor);
  model().pool.set(operation->moment);
  model().host_copy.reset();
  return operation;
}

Shared operation_of(const Running& running) {
  StreamState& stream = model().streams[&running.stream];
  if (running.node == nullptr) return root_of(stream, running);
  return stream.nodes.empty() ? nullptr : stream.nodes[running.node - stream.first_node];
}

// A graph keeps addresses and not memory, so a later allocation at one of them is not its own.
void graph_captured(Graph& graph) {
  const std::lock_guard hold(model().lock);
  std::set<Allocation*> named;
  const auto name = [&named](const void* address) {
    Allocation* allocation = live_allocation(reinterpret_cast<uintptr_t>(address));
    // Pages may be mapped anew under a graph, which is what virtual memory is for.
    if (allocation == nullptr) return;
    if (allocation->pooled || allocation->place.kind != MemoryKind::kMapped)
      named.insert(allocation);
  };
  for (const Node& node : graph.nodes) {
    const Task& task = node.task;
    if (task.kind == TaskKind::kFill) name(task.fill.to);
    if (task.kind == TaskKind::kCopy) {
      name(task.copy.to);
      name(task.copy.from);
    }
    if (task.kind != TaskKind::kKernel || task.storage == Storage::kDevice) continue;
    for (size_t at = 0; at + sizeof(void*) <= task.argument_size(); at += sizeof(void*)) {
      const void* word = nullptr;
      std::memcpy(&word, static_cast<const char*>(task.arguments()) + at, sizeof word);
      name(word);
    }
  }
  graph.named.clear();
  for (Allocation* allocation : named) graph.named.push_back(allocation->shared_from_this());
}

void submitted(Stream& queue, uint64_t number, const Task& task) {
  const std::lock_guard hold(model().lock);
  StreamState& stream = model().streams[&queue];
  const Shared operation = stream.recent[number + 1] = std::make_shared<Operation>();
  operation->origin = current_origin();
  operation->stream = &queue;
  operation->stream_id = queue.id.load(kRelaxed);
  operation->serial = ++model().serial;
  if (model().host_copy == nullptr) model().host_copy = std::make_shared<Clock>(model().host);
  operation->host_clock = model().host_copy;
  model().unfinished.insert(operation->serial);
  describe(*operation, task);
  if (task.kind == TaskKind::kWaitPosition) {
    operation->awaited = operation_before(task.wait.position);
  } else if (task.kind == TaskKind::kRecordEvent) {
    const Position old =
        std::exchange(model().last_records[task.record.event], {&queue, number + 1});
    if (old.stream != nullptr) model().streams[old.stream].records.erase(old.count);
    stream.records[number + 1] = operation;
  } else if (task.kind == TaskKind::kCopy) {
    watch_source(stream, operation, task.copy);
  } else if (task.kind == TaskKind::kReplay) {
    operation->what = "a graph's copy";
    for (const auto& allocation : task.graph->named) {
      if (allocation->died != UINT64_MAX) operation->stale.push_back(allocation);
    }
    for (const Node& node : task.graph->nodes) {
      if (node.task.kind == TaskKind::kCopy) watch_source(stream, operation, node.task.copy);
    }
  }
}

void task_begins(const Running& running) {
  const std::lock_guard hold(model().lock);
  StreamState& stream = model().streams[&running.stream];
  stream.fault_is_explained = false;
  Shared operation = root_of(stream, running);
  if (operation == nullptr) {
    // Submitted before the checker was on: it may write anything.
    model().last_unchecked = ++model().serial;
    return;
  }
  if (running.node == nullptr) {
    begin(*operation, stream.clock, actor_of(stream, 0));
  } else {
    const Shared root = std::exchange(operation, std::make_shared<Operation>());
    stream.nodes[running.node - stream.first_node] = operation;
    operation->origin = root->origin;
    operation->stream = root->stream;
    operation->stream_id = root->stream_id;
    operation->serial = root->serial;
    operation->stale = root->stale;
    describe(*operation, running.task);
    begin(*operation, stream.branches[running.node->branch],
          actor_of(stream, running.node->branch));
  }
  if (running.task.kind == TaskKind::kReplay) {
    stream.first_node = running.task.graph->nodes.data();
    stream.nodes.assign(running.task.graph->nodes.size(), nullptr);
    stream.branches.assign(running.task.graph->branches, operation->clock);
  }
  perform(operation, running.task);
}

void task_ends(const Running& running) {
  if (running.task.kind == TaskKind::kKernel) end_recording();
  const std::lock_guard hold(model().lock);
  const Shared operation = operation_of(running);
  if (operation == nullptr) return;
  StreamState& stream = model().streams[&running.stream];
  model().running_kernels.erase(operation.get());
  join_awaited(*operation, running.task, stream);
  if (running.node == nullptr) return finish(stream, *operation, running.number + 1);
  stream.branches[running.node->branch] = operation->clock;
  operation->ended = true;
}

void branch_follows(Stream& queue, uint32_t branch, uint32_t earlier) {
  const std::lock_guard hold(model().lock);
  std::vector<Clock>& branches = model().streams[&queue].branches;
  if (std::max(branch, earlier) < branches.size()) branches[branch].join(branches[earlier]);
}

void task_dropped(const Running& running) {
  const std::lock_guard hold(model().lock);
  StreamState& stream = model().streams[&running.stream];
  const Shared operation = root_of(stream, running);
  if (operation == nullptr) return;
  if (operation->host_clock != nullptr) {
    begin(*operation, stream.clock, actor_of(stream, 0));
  } else if (running.task.kind == TaskKind::kReplay) {
    join_awaited(*operation, running.task, stream);
  }
  finish(stream, *operation, running.number + 1);
}

// Host code in a callback may tell any host thread what it has seen, and may write pinned memory.
void host_call_begins(Position after) {
  const std::lock_guard hold(model().lock);
  const StreamState& stream = model().streams[after.stream];
  const auto call = stream.recent.lower_bound(after.count + 1);
  const bool is_known = call != stream.recent.end();
  Clock before = is_known ? call->second->clock : stream.clock;
  if (!stream.nodes.empty()) {
    for (const Clock& branch : stream.branches) before.join(branch);
  }
  host_learns(before);
  end_watches_before(before);
  caller().callback = is_known ? call->second->moment : Moment{};
  note_callback(caller().callback);
  model().running_callbacks.push_back(caller().callback);
}

void host_call_ends() {
  const std::lock_guard hold(model().lock);
  auto& all = model().running_callbacks;
  const Moment own = caller().callback;
  const auto is_own = [own](Moment call) {
    return call.actor == own.actor && call.tick == own.tick;
  };
  if (const auto found = std::find_if(all.begin(), all.end(), is_own); found != all.end()) {
    all.erase(found);
  }
}

void host_waited(Position position) {
  const std::lock_guard hold(model().lock);
  if (const Shared operation = operation_before(position)) host_learns(operation->clock);
  if (caller().polling) return;
  if (model().unfinished.empty()) model().horizon = model().host;
  end_awaited_watches();
  decide_suspects();
}

void host_observed(const void* channel) {
  const std::lock_guard hold(model().lock);
  host_learns(model().latches[channel]);
}

void host_copies(const CopyOperands& copy) {
  if (caller().polling) return;
  const std::lock_guard hold(model().lock);
  check_copy(host_operation("a synchronous copy"), copy);
  decide_suspects();
}

void host_fills(const FillOperands& fill) {
  if (caller().polling) return;
  const std::lock_guard hold(model().lock);
  check_transfer(fill.to, fill.size, {host_operation("a synchronous fill"), Use::kWrite, {}});
}

void range_refused(const void* begin, size_t size, bool writes) {
  const std::lock_guard hold(model().lock);
  const Access access{host_operation("a copy or fill"), writes ? Use::kWrite : Use::kRead, {}};
  check_bounds(reinterpret_cast<uintptr_t>(begin), size, access);
}

bool explains_fault(Stream& stream) {
  const std::lock_guard hold(model().lock);
  return model().streams[&stream].fault_is_explained;
}

}  // namespace ascendrt::host::check
