// What the code that runs blocks shares with the calls that a running block makes.
#pragma once

#include <algorithm>
#include <optional>

#include "host/kernel/fiber.h"
#include "host/kernel/launch.h"
#include "host/kernel/module.h"

namespace ascendrt::host {

constexpr Nanos kPatientSpin = 100 * kMicrosecond;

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

inline const AscendrtKernel& kernel_of(const Launch& launch) {
  return launch.task->kernel.function->kernel;
}

void fail_block(const Core& core, const std::string& cause);

// Lets the launch's other blocks on this thread run. Leaves the block if the launch has failed.
bool let_others_run(Core& core);

}  // namespace ascendrt::host
