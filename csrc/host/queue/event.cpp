#include "host/queue/event.h"

namespace ascendrt::host {

void stamp_event(Event& event, uint64_t serial) {
  const uint64_t ticks = now() / kClockPeriod;
  const std::lock_guard hold(event.lock);
  if (event.serial == serial) event.state.timestamp = ticks;
}

}  // namespace ascendrt::host
