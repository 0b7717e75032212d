// Makes a wait of the core one event in a trace, from its first poll to its end.
#pragma once

#include "driver/status.h"
#include "trace/pool_events.h"

namespace ascendrt::trace {

enum class Awaited : uint8_t { kStream, kEvent, kDevice };

struct TracedWait;

TracedWait* begin_wait(Awaited what, void* handle);
void end_wait(TracedWait* wait, Status status);

// Gives what `wait` gives. That makes its runtime calls under an Untraced.
template <typename Wait>
Status traced_wait(Awaited what, void* handle, Wait wait) {
  TracedWait* const traced = enabled() ? begin_wait(what, handle) : nullptr;
  const Status status = wait();
  if (traced != nullptr) end_wait(traced, status);
  return status;
}

}  // namespace ascendrt::trace
