// The calls that a running kernel makes: faults, printing, barriers and cross-core flags.
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "host/check/observer.h"
#include "host/kernel/core.h"
#include "host/queue/stream.h"

namespace ascendrt::host {
namespace {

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
