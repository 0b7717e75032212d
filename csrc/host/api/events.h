// What the entry points for events offer to those for graphs.
#pragma once

#include "host/queue/event.h"

namespace ascendrt::host {

enum class EventUse : uint8_t { kRecord, kWait };

// An event is recorded either always inside graphs for the outside, or never; so too for waits.
// Fails unless the event can be used that way.
void require_external_use(aclrtEvent event, EventUse use);

// Queues a plain record or wait, whatever the event's flags. A destroyed event is passed over.
void use_event_for_graph(aclrtEvent event, EventUse use, StreamRef stream);

}  // namespace ascendrt::host
