// Makes the slices of one wait a single event in a trace.
#pragma once

#include "trace/pool_events.h"

namespace ascendrt::trace {

struct SlicedWait;

SlicedWait* begin_sliced_wait();
void end_sliced_wait(SlicedWait* wait);

class WaitScope {
 public:
  WaitScope() : wait_(enabled() ? begin_sliced_wait() : nullptr) {}
  WaitScope(const WaitScope&) = delete;
  WaitScope& operator=(const WaitScope&) = delete;
  ~WaitScope() {
    if (wait_ != nullptr) end_sliced_wait(wait_);
  }

 private:
  SlicedWait* wait_;
};

}  // namespace ascendrt::trace
