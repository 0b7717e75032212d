// When queued work ran on the device, from timeline events that are recorded around it.
// `runtime` is always a table with no wrappers in it.
#pragma once

#include <cstdint>

#include "driver/api.h"
#include "trace/entry.h"

namespace ascendrt::trace {

// Surrounds one submission to a stream of the current context, which is not capturing. Where the
// runtime refuses an event, the work just has no times.
class Stopwatch {
 public:
  void start(const Api& runtime, aclrtStream stream);

  aclrtEvent record_end(const Api& runtime, aclrtStream stream);

  // Ends every started stopwatch. Unless `end` is null it takes `entry`, and gives it its times
  // once the work has run.
  void hand_over(const Api& runtime, aclrtStream stream, aclrtEvent end, Entry& entry);

  bool is_started() const { return start_ != nullptr; }

 private:
  aclrtContext context_ = nullptr;
  aclrtEvent start_ = nullptr;
};

// After a wait: reads the times of the current context's finished work.
void collect_device_times(const Api& runtime);

// Before a call that may destroy a context, a device's contexts, or (given neither) all of them.
void abandon_device_times(const Api& runtime, aclrtContext context, int32_t device);

// When a trace stops: gives queued work a moment to finish, and reads what has.
void finish_device_times();

}  // namespace ascendrt::trace
