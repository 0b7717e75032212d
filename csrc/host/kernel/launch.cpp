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
  Guard guard;
};

namespace {

constexpr uint32_t kOpen = 1U << 31;
// A launch that takes less is not worth waking another thread for.
constexpr uint64_t kBrief = 20 * kMicrosecond;
constexpr uint64_t kSampleEvery = 64;
constexpr Nanos kPatientSpin = 100 * kMicrosecond;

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
  fail_launch(core.launch, kCodes[core.block.core].fault,
              format(", block %u of %u: ", core.block.index, core.block.count) + cause);
}

// The watchdog cancels a launch that has failed, been dropped, or run out of time.
void heed_cancel(Runner& runner, Launch& launch) {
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
      return "integer division by zero, or overflow";
    case SIGABRT:
      return "abort";
    default:
      return "trap or illegal instruction";
  }
}

[[gnu::cold]] void after_jump(Core& core) {
  core.guard.interruptible = false;
  if (core.guard.signal != SIGURG && core.guard.signal != 0) {
    const std::string line = core.in_block && check::enabled() ? check::line_of_fault() : "";
    fail_block(core, describe_signal(core.guard) + (line.empty() ? "" : ", at " + line));
  }
  heed_cancel(core.runner, core.launch);
  if (core.in_block && check::enabled()) check::block_pauses();
}

inline void run_block(Core& core, uint32_t index) {
  const Task& task = *core.launch.task;
  core.block.index = index;
  core.block.state = nullptr;
  core.in_block = true;
  if (check::enabled()) check::block_begins(running(core.launch));
  core.guard.interruptible = true;
  task.kernel.function->kernel.entry(task.arguments());
  core.guard.interruptible = false;
  core.in_block = false;
  if (check::enabled()) check::block_pauses();
  ++core.blocks_run;
}

void claim_blocks(Core& core) {
  Launch& launch = core.launch;
  const uint32_t count = core.block.count;
  for (uint32_t index; (index = launch.next_block.fetch_add(launch.batch, kRelaxed)) < count;) {
    for (const uint32_t end = std::min(count, index + launch.batch); index < end; ++index) {
      heed_cancel(core.runner, launch);
      if (launch.failed.load(kRelaxed)) return;
      run_block(core, index);
      if (!launch.any_ended.load(kRelaxed)) launch.any_ended.store(true, kRelease);
    }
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
                launch.task->blocks,
                function.kernel.core,
                launch.core_count.load(kRelaxed),
                unified_buffer,
                settings().chip->family->unified_bytes,
                launch.stream.load(kRelaxed)->saturate.load(kRelaxed) ? 1U : 0U,
                nullptr,
                unified_buffer - kCubeBytes};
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
  return core.at_barrier == launch.barriers_passed.load(kAcquire) &&
         !launch.any_ended.load(kRelaxed) && !launch.failed.load(kRelaxed);
}

// On a worker's own stack: gives each fiber that can go on a turn, after starting one if there is
// a block for it. Gives whether any ran.
bool run_fibers(const Core& root) {
  Launch& launch = root.launch;
  std::vector<Core*>& cores = root.runner.suspended;
  heed_cancel(root.runner, launch);
  if (!launch.failed.load(kRelaxed) && root.block.count > 1 &&
      launch.next_block.load(kRelaxed) < root.block.count &&
      cores.size() + 1 < root.block.core_count) {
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

uint32_t cores_of_type(uint32_t core) {
  const Chip& chip = *settings().chip;
  if (core == ASCENDRT_CORE_VECTOR) return chip.vector_cores;
  return core == ASCENDRT_CORE_CUBE ? chip.cube_cores : kAicpuCores;
}

void open_to_helpers(Launch& launch, uint32_t blocks, uint32_t cores) {
  launch.batch = std::max(1U, blocks / (4 * cores));
  launch.next_block.store(0, kRelaxed);
  launch.arrived.store(0, kRelaxed);
  launch.any_ended.store(false, kRelaxed);
  launch.helpers.store(kOpen, kRelease);
}

void wait_for_helpers(Runner& runner, Launch& launch) {
  if (launch.helpers.fetch_and(~kOpen) == kOpen) return;
  if (spin_until([&] { return launch.helpers.load() == 0; }, kPatientSpin)) return;
  for (uint32_t left; (left = launch.helpers.load()) != 0;) {
    heed_cancel(runner, launch);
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

void sync_all(Core& core, const char* file, uint32_t line) {
  Launch& launch = core.launch;
  if (core.block.count > core.block.core_count) {
    char message[96];
    snprintf(message, sizeof message, "SyncAll with %u blocks never ends on %u cores",
             core.block.count, core.block.core_count);
    ascendrtKernelFault(file, line, message);
  }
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
  const uint32_t blocks = task.blocks;
  if (blocks == 0) return node;
  if (!has_unified_buffer(runner)) {
    fail_task(stream, kOutOfMemory, "the host has no memory to run a kernel");
    return node;
  }
  const uint32_t cores = cores_of_type(function.kernel.core);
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

  if (launch.failed.load(kRelaxed)) {
    if (launch.code != ACL_SUCCESS) fail_task(stream, launch.code, launch.text);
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
  const Caller caller;
  if (caller.core() == nullptr) ascendrtKernelFault(file, line, "SyncAll");
  sync_all(*caller.core(), file, line);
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
