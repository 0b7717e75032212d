#include "host/kernel/launch.h"

#include <algorithm>
#include <csignal>

#include "host/check/observer.h"
#include "host/kernel/core.h"
#include "host/kernel/fiber.h"
#include "host/kernel/module.h"
#include "host/queue/graph.h"
#include "host/queue/scheduler.h"
#include "host/queue/stream.h"

__thread AscendrtBlock* ascendrt_block __attribute__((tls_model("initial-exec"))) = nullptr;

namespace ascendrt::host {

std::atomic<bool> overflowed{false};

namespace {

constexpr uint32_t kOpen = 1U << 31;
// A launch that takes less is not worth waking another thread for.
constexpr uint64_t kBrief = 20 * kMicrosecond;
constexpr uint64_t kSampleEvery = 64;

std::atomic<AscendrtCounts*> counting{nullptr};
std::atomic<const void*> counted_stream{nullptr};

AscendrtCounts* counts_for(const Launch& launch) {
  AscendrtCounts* counts = counting.load(kAcquire);
  if (counts == nullptr) return nullptr;
  return launch.stream.load(kRelaxed)->handle() == counted_stream.load(kRelaxed) ? counts : nullptr;
}

struct CoreCodes {
  int fault;
  int timeout;
};

constexpr CoreCodes kCodes[] = {
    {ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, ACL_ERROR_RT_VECTOR_CORE_TIMEOUT},
    {ACL_ERROR_RT_AICORE_EXCEPTION, ACL_ERROR_RT_AICORE_TIMEOUT},
    {ACL_ERROR_RT_AICPU_EXCEPTION, ACL_ERROR_RT_AICPU_TIMEOUT},
};

check::Running running(const Launch& launch) {
  return {*launch.stream.load(kRelaxed), launch.number.load(kRelaxed), *launch.task, launch.node};
}

// The first failure of a launch stands.
void fail_launch(Launch& launch, int code, const std::string& what) {
  if (launch.failed.exchange(true)) return;
  launch.code = code;
  launch.text = format("kernel %s", kernel_of(launch).name) + what;
}

// The watchdog cancels a launch that has failed, been dropped, or run out of time.
void check_cancelled(Runner& runner, Launch& launch) {
  if (!runner.watch.cancelled() || launch.failed.load(kRelaxed)) return;
  const double seconds = static_cast<double>(timeout_of(launch.task->timeout_ticks)) / kSecond;
  fail_launch(launch, launch.is_dropped() ? ACL_SUCCESS : kCodes[kernel_of(launch).core].timeout,
              format(" ran past its timeout of %.1f s", seconds));
}

std::string describe_signal(const Guard& guard) {
  switch (guard.signal) {
    case SIGSEGV:
    case SIGBUS:
      return format("invalid memory access at address %#zx",
                    reinterpret_cast<uintptr_t>(guard.address));
    case SIGFPE:
      return "integer division overflow";
    case SIGABRT:
      return "abort";
    default:
      return "trap or illegal instruction";
  }
}

[[gnu::cold]] void after_jump(Core& core) {
  core.guard.interruptible = false;
  core.at_flag.reset();
  if (core.guard.signal != SIGURG && core.guard.signal != 0) {
    const std::string line = core.in_block && check::enabled() ? check::line_of_fault() : "";
    fail_block(core, describe_signal(core.guard) + (line.empty() ? "" : ", at " + line));
  }
  check_cancelled(core.runner, core.launch);
  if (core.in_block && check::enabled()) check::block_pauses();
}

inline void run_block(Core& core, uint32_t index) {
  const Task& task = *core.launch.task;
  const AscendrtKernel& kernel = task.kernel.function->kernel;
  auto entry = kernel.entry;
  core.block.index = core.block.group = index;
  if (kernel.vector_cores != 0) {
    const uint32_t place = index % cores_per_block(kernel);
    core.block.group = index / cores_per_block(kernel);
    core.block.core = place == 0 ? ASCENDRT_CORE_CUBE : ASCENDRT_CORE_VECTOR;
    core.block.sub_index = place == 0 ? 0 : place - 1;
    core.block.sub_count = place == 0 ? 1 : kernel.vector_cores;
    if (place == 0) entry = kernel.cube_entry;
  }
  core.block.state = nullptr;
  core.in_block = true;
  if (check::enabled()) check::block_begins(running(core.launch));
  core.guard.interruptible = true;
  entry(task.arguments());
  core.guard.interruptible = false;
  core.in_block = false;
  if (check::enabled()) check::block_pauses();
  ++core.blocks_run;
}

void claim_blocks(Core& core) {
  Launch& launch = core.launch;
  const uint32_t count = core.block.count;
  for (uint32_t index; (index = launch.next_block.fetch_add(launch.batch, kRelaxed)) < count;) {
    const uint32_t claimed = std::min(count - index, launch.batch);
    for (const uint32_t end = index + claimed; index < end; ++index) {
      check_cancelled(core.runner, launch);
      if (launch.failed.load(kRelaxed)) return;
      run_block(core, index);
      if (!launch.any_ended.load(kRelaxed)) launch.any_ended.store(true, kRelease);
    }
    launch.ended.fetch_add(claimed, kRelease);
  }
}

// Goes on through the graph for as long as its nodes are brief one-block kernels for this core,
// and nothing else needs the worker's attention.
void run_following_nodes(Core& core) {
  Launch& launch = core.launch;
  Runner& runner = core.runner;
  const Stream& stream = *launch.stream.load(kRelaxed);
  const uint64_t number = launch.number.load(kRelaxed);
  const uint32_t core_type = core.block.core;
  uint64_t launches = runner.launches;
  const Fault& sticky = stream.context.load(kRelaxed)->sticky;
  const Function* accepted = nullptr;
  for (const Node *node = launch.node + 1, *end = launch.nodes_end; node != end; ++node) {
    const Task& task = node->task;
    if (task.kind != TaskKind::kKernel || task.blocks != 1) return;
    const Function& function = *task.kernel.function;
    if (launch.flags.is_used() || memory_waits.load(kRelaxed) != 0 ||
        number < stream.drop_before.load() || sticky.pending()) {
      return;
    }
    if (&function != accepted) {
      if (function.kernel.vector_cores != 0 || function.kernel.core != core_type ||
          function.block_cost.load(kRelaxed) >= kBrief) {
        return;
      }
      core.guard.text_begin = function.text_begin;
      core.guard.text_end = function.text_end;
      accepted = &function;
    }
    launch.node = node;
    launch.task = &task;
    runner.launches = ++launches;
    runner.watch.running.store(launches << 8 | task.timeout_ticks, kRelease);
    core.guard.interruptible = true;
    function.kernel.entry(task.arguments());
    core.guard.interruptible = false;
  }
}

// Runs blocks on this stack until none is left to claim, or the launch fails.
void run_core(Core& core, uint8_t* unified_buffer) {
  const Launch& launch = core.launch;
  const Function& function = *launch.task->kernel.function;
  core.block = {0,
                launch.count.load(kRelaxed),
                function.kernel.core,
                launch.core_count.load(kRelaxed),
                unified_buffer,
                settings().chip->family->unified_bytes,
                launch.stream.load(kRelaxed)->saturate.load(kRelaxed) ? 1U : 0U,
                nullptr,
                unified_buffer - kCubeBytes,
                0,
                launch.task->blocks,
                0,
                1,
                counts_for(launch)};
  core.guard.watch = &core.runner.watch;
  core.guard.text_begin = function.text_begin;
  core.guard.text_end = function.text_end;
  const GuardScope scope(&core.guard);
  ascendrt_block = &core.block;
  if (sigsetjmp(core.guard.jump, 0) == 0) {
    try {
      if (core.block.count == 1) {
        run_block(core, 0);
        if (launch.nodes_end != nullptr) run_following_nodes(core);
      } else {
        claim_blocks(core);
      }
    } catch (...) {
      core.guard.interruptible = false;
      fail_block(core, "it threw a C++ exception");
      after_jump(core);
    }
  } else {
    if (core.fiber != nullptr) core.fiber->forget_frames();
    after_jump(core);
  }
  ascendrt_block = nullptr;
}

void start_fiber(const Core& root) {
  auto* core = new Core(root.runner, root.launch);
  const auto body = [](void* argument) {
    Core& own = *static_cast<Core*>(argument);
    run_core(own, own.fiber->unified_buffer());
  };
  core->fiber = Fiber::take(body, core);
  if (core->fiber != nullptr) {
    root.runner.suspended.push_back(core);
    return;
  }
  delete core;
  fail_block(root, "the host has no memory for another block");
}

bool is_held(const Core& core) {
  const Launch& launch = core.launch;
  if (launch.failed.load(kRelaxed)) return false;
  if (core.at_flag) return core.at_flag == std::pair(launch.flags.version(), launch.ended.load());
  return core.at_barrier == launch.barriers_passed.load(kAcquire) &&
         !launch.any_ended.load(kRelaxed);
}

// Cores that hand work to each other need no further block beside them, and another thread may
// be about to want it. A core that polls memory may be waiting for any block.
bool needs_another_block(const Core& root) {
  const std::vector<Core*>& cores = root.runner.suspended;
  if (root.in_block && !root.at_flag) return true;
  const auto can_go_on = [](const Core* core) { return core->at_flag && !is_held(*core); };
  const auto polls = [](const Core* core) { return !core->at_flag; };
  return std::any_of(cores.begin(), cores.end(), polls) ||
         !(can_go_on(&root) || std::any_of(cores.begin(), cores.end(), can_go_on));
}

// On a worker's own stack: gives each fiber that can go on a turn, after starting one if there is
// a block for it. Gives whether any ran.
bool run_fibers(const Core& root) {
  Launch& launch = root.launch;
  std::vector<Core*>& cores = root.runner.suspended;
  check_cancelled(root.runner, launch);
  if (!launch.failed.load(kRelaxed) && root.block.count > 1 &&
      launch.next_block.load(kRelaxed) < root.block.count &&
      cores.size() + 1 < root.block.core_count && needs_another_block(root)) {
    start_fiber(root);
  }
  bool any_ran = false;
  for (Core*& core : cores) {
    if (is_held(*core)) continue;
    any_ran = true;
    const GuardScope own_guard_afterwards(nullptr);
    if (core->fiber->resume()) continue;
    core->fiber->give_back();
    delete core;
    core = nullptr;
  }
  cores.erase(std::remove(cores.begin(), cores.end(), nullptr), cores.end());
  return any_ran;
}

// This worker's part of a launch. Gives the number of blocks that ran on its own stack.
inline uint32_t take_part(Runner& runner, Launch& launch) {
  Core root(runner, launch);
  run_core(root, runner.unified_buffer);
  for (Backoff backoff; !runner.suspended.empty();) backoff.pause_unless(run_fibers(root));
  return root.blocks_run;
}

inline bool has_unified_buffer(Runner& runner) {
  if (runner.unified_buffer == nullptr) {
    uint8_t* memory = map_fenced(kCubeBytes + settings().chip->family->unified_bytes);
    if (memory != nullptr) runner.unified_buffer = memory + kCubeBytes;
  }
  return runner.unified_buffer != nullptr;
}

inline void show_watchdog(Runner& runner, Launch& launch, uint8_t ticks) {
  runner.current.store(&launch, kRelease);
  runner.watch.running.store(++runner.launches << 8 | ticks, kRelease);
}

// How many of the kernel's cores the chip can run at once.
uint32_t cores_for(const AscendrtKernel& kernel) {
  const Chip& chip = *settings().chip;
  const uint32_t core = kernel.core;
  if (kernel.vector_cores != 0) return chip.cube_cores * cores_per_block(kernel);
  if (core == ASCENDRT_CORE_VECTOR) return chip.vector_cores;
  return core == ASCENDRT_CORE_CUBE ? chip.cube_cores : kAicpuCores;
}

void open_to_helpers(Launch& launch, uint32_t blocks, uint32_t cores) {
  // The cores of one block wait for each other, so no stack may claim two of them.
  launch.batch = kernel_of(launch).vector_cores != 0 ? 1 : std::max(1U, blocks / (4 * cores));
  launch.next_block.store(0, kRelaxed);
  launch.arrived.store(0, kRelaxed);
  launch.any_ended.store(false, kRelaxed);
  launch.ended.store(0, kRelaxed);
  launch.helpers.store(kOpen, kRelease);
}

void wait_for_helpers(Runner& runner, Launch& launch) {
  if (launch.helpers.fetch_and(~kOpen) == kOpen) return;
  if (spin_until([&] { return launch.helpers.load() == 0; }, kPatientSpin)) return;
  for (uint32_t left; (left = launch.helpers.load()) != 0;) {
    check_cancelled(runner, launch);
    futex_wait(launch.helpers, left, deadline_after(10 * kMillisecond));
  }
}

}  // namespace

void fail_block(const Core& core, const std::string& cause) {
  const AscendrtBlock& block = core.block;
  std::string place = format(", block %u of %u", block.group, block.group_count);
  if (block.count != block.group_count) {
    place += block.core == ASCENDRT_CORE_CUBE ? ", cube core"
                                              : format(", vector core %u", block.sub_index);
  }
  fail_launch(core.launch, kCodes[block.core].fault, place + ": " + cause);
}

bool let_others_run(Core& core) {
  if (check::enabled()) check::block_pauses();
  bool any_ran = true;
  if (core.fiber != nullptr) {
    const GuardScope own_guard_afterwards(nullptr);
    core.fiber->suspend();
  } else {
    any_ran = run_fibers(core);
  }
  ascendrt_block = &core.block;
  if (core.launch.failed.load(kRelaxed)) jump_out(core.guard);
  return any_ran;
}

bool Launch::is_dropped() const {
  return host::is_dropped(*stream.load(kRelaxed), number.load(kRelaxed));
}

bool Launch::has_room() const {
  const uint32_t joined = helpers.load(kRelaxed);
  return (joined & kOpen) != 0 && !check::enabled() &&
         next_block.load(kRelaxed) < count.load(kRelaxed) &&
         joined - kOpen + 1 < core_count.load(kRelaxed);
}

Nanos timeout_of(uint64_t running) {
  const auto ticks = static_cast<uint8_t>(running);
  return ticks == 0 ? kNever : ticks * settings().chip->family->timeout_tick;
}

const Node* run_kernel(Worker& worker, Stream& stream, uint64_t number, const Task& task,
                       const Node* node, const Node* nodes_end) {
  Runner& runner = worker.runner;
  Launch& launch = runner.own;
  Function& function = *task.kernel.function;
  const uint32_t blocks = task.blocks * cores_per_block(function.kernel);
  if (blocks == 0) return node;
  if (!has_unified_buffer(runner)) {
    fail_task(stream, kOutOfMemory, "the host has no memory to run a kernel");
    return node;
  }
  const uint32_t cores = cores_for(function.kernel);
  launch.stream.store(&stream, kRelaxed);
  launch.number.store(number, kRelaxed);
  launch.count.store(blocks, kRelaxed);
  launch.core_count.store(cores, kRelaxed);
  launch.task = &task;
  launch.node = node;
  if (blocks > 1) open_to_helpers(launch, blocks, cores);

  const bool is_brief = uint64_t{function.block_cost.load(kRelaxed)} * blocks < kBrief;
  if (!is_brief) {
    occupy(worker);
    if (blocks > 1 && !check::enabled()) offer(launch);
  }
  show_watchdog(runner, launch, task.timeout_ticks);
  const bool is_timed = !is_brief || runner.launches % kSampleEvery == 0;
  launch.nodes_end = is_timed ? nullptr : nodes_end;
  const Nanos start = is_timed ? now() : 0;
  const uint32_t blocks_run = take_part(runner, launch);
  if (is_timed && blocks_run > 0) {
    const Nanos cost = std::min<Nanos>((now() - start) / blocks_run, kUnknownCost);
    function.block_cost.store(static_cast<uint32_t>(cost), kRelaxed);
  } else if (worker.occupied.load(kRelaxed)) {
    launch.task->kernel.function->block_cost.store(kUnknownCost, kRelaxed);
  }
  if (blocks > 1) wait_for_helpers(runner, launch);
  runner.watch.running.store(0, kRelaxed);
  launch.flags.clear();

  if (launch.failed.load(kRelaxed)) {
    if (launch.code != ACL_SUCCESS) fail_task(stream, launch.code, launch.text, launch.task);
    launch.failed.store(false, kRelease);
  }
  return launch.node;
}

void help(Worker& worker, Launch& launch) {
  Runner& runner = worker.runner;
  if (!has_unified_buffer(runner)) return;
  uint32_t joined = launch.helpers.load();
  do {
    if ((joined & kOpen) == 0 || !launch.has_room()) return;
  } while (!launch.helpers.compare_exchange_weak(joined, joined + 1));
  occupy(worker);
  // The leader keeps the time.
  show_watchdog(runner, launch, 0);
  take_part(runner, launch);
  runner.watch.running.store(0, kRelaxed);
  vacate(worker);
  if (launch.helpers.fetch_sub(1) == 1) futex_wake(launch.helpers);
}

}  // namespace ascendrt::host

using namespace ascendrt::host;

void ascendrtKernelCountIn(const void* stream, AscendrtCounts* counts) {
  counted_stream.store(stream);
  counting.store(counts);
}
