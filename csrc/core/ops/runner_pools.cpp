#include "ops/runner_pools.h"

#include <algorithm>

namespace ascendrt {

Runner* RunnerPools::take(const char* kernel) {
  const std::lock_guard lock(mutex_);
  std::vector<Slot>& slots = pools_[kernel];
  auto slot = std::find_if(slots.begin(), slots.end(), [](const Slot& one) { return !one.busy; });
  if (slot == slots.end()) {
    if (slots.size() == kSlots) {
      ++usage_.unpooled;
      return new Runner;
    }
    slot = slots.insert(slots.end(), {std::make_unique<Runner>()});
    ++usage_.pooled;
  }
  slot->busy = true;
  ++usage_.busy;
  return slot->runner.get();
}

Runner* RunnerPools::acquire(const Kernel& kernel, const LaunchConfig& config) {
  Runner* runner = take(kernel.name());
  runner->configure(kernel, config);
  return runner;
}

void RunnerPools::release(Runner* runner) {
  const char* kernel = runner->kernel().name();
  runner->clear();
  const std::lock_guard lock(mutex_);
  for (Slot& slot : pools_[kernel]) {
    if (slot.runner.get() != runner) continue;
    slot.busy = false;
    --usage_.busy;
    return;
  }
  --usage_.unpooled;
  delete runner;
}

RunnerUsage RunnerPools::usage() {
  const std::lock_guard lock(mutex_);
  return usage_;
}

}  // namespace ascendrt
