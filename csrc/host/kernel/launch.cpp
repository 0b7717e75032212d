#include "host/kernel/launch.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "host/check/observer.h"
#include "host/kernel/fiber.h"
#include "host/kernel/module.h"
#include "host/queue/graph.h"
#include "host/queue/scheduler.h"
#include "host/queue/stream.h"

__thread AscendrtBlock* ascendrt_block __attribute__((tls_model("initial-exec"))) = nullptr;

namespace ascendrt::host {

std::atomic<bool> overflowed{false};

// One stack that runs blocks in turn: a worker's own, or a fiber's.
struct Core {
  Core(Runner& owner, Launch& joined) : runner(owner), launch(joined) {}

  AscendrtBlock block;  // first, so that `ascendrt_block` leads here
  Runner& runner;
  Launch& launch;
  Fiber* fiber = nullptr;
  uint32_t blocks_run = 0;
  bool in_block = false;
  std::optional<uint32_t> at_barrier;  // the launch's barriers_passed when it arrived
  // While it waits for a cross-core flag: the flags' version, and the launch's `ended`.
  std::optional<std::pair<uint64_t, uint32_t>> at_flag;
  Guard guard;
};

namespace {

constexpr uint32_t kOpen = 1U << 31;
// A launch that takes less is not worth waking another thread for.
constexpr uint64_t kBrief = 20 * kMicrosecond;
constexpr uint64_t kSampleEvery = 64;
constexpr Nanos kPatientSpin = 100 * kMicrosecond;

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

const AscendrtKernel& kernel_of(const Launch& launch) {
  return launch.task->kernel.function->kernel;
}

check::Running running(const Launch& launch) {
  return {*launch.stream.load(kRelaxed), launch.number.load(kRelaxed), *launch.task, launch.node};
}

// The first failure of a launch stands.
void fail_launch(Launch& launch, int code, const std::string& what) {
  if (launch.failed.exchange(true)) return;
  launch.code = code;
  launch.text = format("kernel %s", kernel_of(launch).name) + what;
}

void fail_block(const Core& core, const std::string& cause) {
  const AscendrtBlock& block = core.block;
  std::string place = format(", block %u of %u", block.group, block.group_count);
  if (block.count != block.group_count) {
    place += block.core == ASCENDRT_CORE_CUBE ? ", cube core"
                                              : format(", vector core %u", block.sub_index);
  }
  fail_launch(core.launch, kCodes[block.core].fault, place + ": " + cause);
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
  for (const Node *node = launch.node + 1, *end = launch.nodes_end; node != end; ++node) {
    const Task& task = node->task;
    if (task.kind != TaskKind::kKernel || task.blocks != 1) return;
    const Function& function = *task.kernel.function;
    if (function.kernel.vector_cores != 0 || launch.flags.is_used()) return;
    if (function.kernel.core != core_type || function.block_cost.load(kRelaxed) >= kBrief ||
        memory_waits.load(kRelaxed) != 0 || is_dropped(stream, number)) {
      return;
    }
    launch.node = node;
    launch.task = &task;
    runner.launches = ++launches;
    runner.watch.running.store(launches << 8 | task.timeout_ticks, kRelease);
    core.guard.text_begin = function.text_begin;
    core.guard.text_end = function.text_end;
    core.block.state = nullptr;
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

// Waits for other threads of the launch: by spinning at first, then by sleeping.
class Backoff {
 public:
  void pause_unless(bool progressed) {
    if (progressed) {
      since_ = 0;
    } else if (since_ == 0) {
      since_ = now();
    } else if (const Nanos waited = now() - since_; waited > kPatientSpin) {
      sleep_for(std::min(waited / 8, kMillisecond));
    }
  }

 private:
  Nanos since_ = 0;
};

// Lets the launch's other blocks on this thread run. Leaves the block if the launch has failed.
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

// The block that is calling one of the functions for kernels, which must not be interrupted.
class Caller {
 public:
  Caller() : core_(reinterpret_cast<Core*>(ascendrt_block)) {
    if (core_ == nullptr) return;
    was_interruptible_ = core_->guard.interruptible;
    core_->guard.interruptible = false;
  }
  ~Caller() {
    if (core_ != nullptr) core_->guard.interruptible = was_interruptible_;
  }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  Core* core() const { return core_; }

 private:
  Core* core_;
  bool was_interruptible_ = false;
};

// A fault jumps out, so the message must not be on the heap.
template <class... Values>
[[noreturn]] void fault_at(const char* file, uint32_t line, const char* text, Values... values) {
  char message[192];
  snprintf(message, sizeof message, text, values...);
  ascendrtKernelFault(file, line, message);
}

// What the chip asks of a call in which all blocks meet.
void check_barrier(const Core& core, const char* name, const char* file, uint32_t line) {
  const AscendrtBlock& block = core.block;
  if (block.count > block.core_count) {
    fault_at(file, line, "%s with %u blocks never ends on %u cores", name, block.group_count,
             block.core_count / cores_per_block(kernel_of(core.launch)));
  }
}

// The chip's flags work only in a mixed launch. A kernel that declares no type is given one.
void check_type(const Core& core, const char* name, const char* file, uint32_t line) {
  Function& function = *core.launch.task->kernel.function;
  const uint32_t type = function.kernel.flags & (ASCENDRT_KERNEL_TYPED | ASCENDRT_KERNEL_MIXED);
  if (type != ASCENDRT_KERNEL_TYPED) return;
  // The vendor's own example calls SyncAll in a __vector__ kernel, so that is no finding.
  if (check::enabled() && (function.kernel.flags & ASCENDRT_KERNEL_TASK_TYPED) != 0) {
    check::needs_mixed_launch(name, file, line);
  }
  if (!function.warned_of_type.exchange(true)) {
    fprintf(stderr,
            "ascendrt: %s:%u: warning: on an NPU, %s needs a mixed launch; declare kernel %s %s\n",
            file != nullptr ? file : "?", line, name, function.kernel.name,
            core.block.core == ASCENDRT_CORE_CUBE ? "__mix__(1, 0)" : "__mix__(0, 1)");
  }
}

// Repeats an operation on the flags until it succeeds. Gives false if it never can, because each
// core has ended, is stalled likewise, or cannot start before one of those ends.
template <class Operation>
bool await_flags(Core& core, Operation attempt) {
  Launch& launch = core.launch;
  const AscendrtBlock& block = core.block;
  uint64_t failed_at = 0;
  for (Backoff backoff;; backoff.pause_unless(let_others_run(core))) {
    // Read first: a core may set the flag and then end.
    const uint32_t ended = block.count == 1 ? 0 : launch.ended.load(kAcquire);
    const CrossCoreFlags::Attempt result = attempt(failed_at);
    core.at_flag.reset();
    if (result.succeeded) return true;
    const uint32_t started =
        block.count == 1 ? 1 : std::min(launch.next_block.load(kRelaxed), block.count);
    const bool more_can_start = started < block.count && result.stalled < block.core_count;
    if (result.stalled + ended >= started && !more_can_start) return false;
    failed_at = result.version;
    core.at_flag = {result.version, ended};
  }
}

void set_flag(Core& core, uint32_t mode, uint32_t id, const char* file, uint32_t line) {
  check_type(core, "CrossCoreSetFlag", file, line);
  if (mode == 0) check_barrier(core, "a cross-core barrier", file, line);
  if (mode == 1 && core.block.core == ASCENDRT_CORE_CUBE) {
    ascendrtKernelFault(file, line, "CrossCoreSetFlag in mode 1 is for vector cores");
  }
  if (mode == 2 && core.block.count == core.block.group_count) {
    ascendrtKernelFault(file, line,
                        "CrossCoreSetFlag in mode 2 needs a kernel with both kinds of core, "
                        "__mix__(1, 1) or __mix__(1, 2)");
  }
  const auto set = [&](uint64_t at) { return core.launch.flags.set(core.block, mode, id, at); };
  if (await_flags(core, set)) return;
  fault_at(file, line, "CrossCoreSetFlag(%u) overflows its counter: 15 are not yet awaited", id);
}

void wait_flag(Core& core, uint32_t id, const char* file, uint32_t line) {
  const auto wait = [&](uint64_t at) { return core.launch.flags.wait(core.block, id, at); };
  if (!await_flags(core, wait)) {
    fault_at(file, line,
             "CrossCoreWaitFlag(%u) has no CrossCoreSetFlag to end it: every core has ended or "
             "waits too, so the chip would wait for ever",
             id);
  }
}

void sync_all(Core& core, const char* file, uint32_t line) {
  Launch& launch = core.launch;
  check_barrier(core, "SyncAll", file, line);
  if (check::enabled()) check::barrier();
  if (core.block.count == 1) return;
  const uint32_t passed = launch.barriers_passed.load(kAcquire);
  if (launch.arrived.fetch_add(1) + 1 == core.block.count) {
    launch.arrived.store(0, kRelaxed);
    launch.barriers_passed.store(passed + 1, kRelease);
    return;
  }
  core.at_barrier = passed;
  for (Backoff backoff;; backoff.pause_unless(let_others_run(core))) {
    // Read first: a block may end as soon as the barrier opens.
    const bool any_ended = launch.any_ended.load(kAcquire);
    if (launch.barriers_passed.load(kAcquire) != passed) break;
    if (any_ended) ascendrtKernelFault(file, line, "SyncAll waits for a block that has ended");
  }
  core.at_barrier.reset();
}

}  // namespace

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

void ascendrtKernelFault(const char* file, uint32_t line, const char* message) {
  const Caller caller;
  {
    const std::string cause = (file != nullptr ? format("%s:%u: ", file, line) : "") +
                              (message != nullptr ? message : "trap");
    if (caller.core() == nullptr) {
      fprintf(stderr, "ascendrt: kernel code failed outside a launch: %s\n", cause.c_str());
      abort();
    }
    fail_block(*caller.core(), cause);
  }
  jump_out(caller.core()->guard);
}

void ascendrtKernelPrint(const char* text, size_t length) {
  const Caller caller;
  fflush(stdout);  // What the host printed earlier comes first.
  while (length > 0) {
    const ssize_t wrote = write(STDOUT_FILENO, text, length);
    if (wrote < 0 && errno == EINTR) continue;
    if (wrote <= 0) break;
    text += wrote;
    length -= wrote;
  }
  Core* core = caller.core();
  if (core != nullptr && core->runner.watch.cancelled()) jump_out(core->guard);
}

void ascendrtKernelSyncAll(const char* file, uint32_t line) {
  if (const Caller caller; caller.core() != nullptr) {
    check_type(*caller.core(), "SyncAll", file, line);
  }
  ascendrtKernelSoftSyncAll(file, line);
}

void ascendrtKernelSoftSyncAll(const char* file, uint32_t line) {
  const Caller caller;
  if (caller.core() == nullptr) ascendrtKernelFault(file, line, "SyncAll");
  sync_all(*caller.core(), file, line);
}

void ascendrtKernelSetFlag(uint32_t mode, uint32_t id, const char* file, uint32_t line) {
  const Caller caller;
  if (caller.core() == nullptr || mode >= CrossCoreFlags::kModes || id >= CrossCoreFlags::kIds) {
    ascendrtKernelFault(file, line, "CrossCoreSetFlag takes modes 0 to 2, and flag ids 0 to 15");
  }
  set_flag(*caller.core(), mode, id, file, line);
}

void ascendrtKernelWaitFlag(uint32_t id, const char* file, uint32_t line) {
  const Caller caller;
  if (caller.core() == nullptr || id >= CrossCoreFlags::kIds) {
    ascendrtKernelFault(file, line, "CrossCoreWaitFlag takes flag ids 0 to 15");
  }
  wait_flag(*caller.core(), id, file, line);
}

void ascendrtKernelCountIn(const void* stream, AscendrtCounts* counts) {
  counted_stream.store(stream);
  counting.store(counts);
}

void ascendrtKernelYield() {
  const Caller caller;
  if (caller.core() != nullptr && !let_others_run(*caller.core())) relax();
}

void ascendrtKernelOverflow() {
  const Core* core = reinterpret_cast<Core*>(ascendrt_block);
  if (core != nullptr && core->launch.stream.load(kRelaxed)->checks_overflow.load(kRelaxed)) {
    overflowed.store(true, kRelaxed);
  }
}
