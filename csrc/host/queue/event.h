// Events.
#pragma once

#include <memory>
#include <vector>

#include "host/queue/stream.h"

namespace ascendrt::host {

class SharedEvent;

// Where in a capture an event was last recorded.
struct CapturedRecord {
  void* graph;  // a handle; null if the last record was not captured
  uint32_t node;
};

// The period of the clock that stamps events: 50 MHz.
constexpr Nanos kClockPeriod = 20;

struct Event : Handled {
  enum class Kind : uint8_t {
    kPlain,    // aclrtCreateEvent
    kLatched,  // aclrtCreateEventWithFlag: streams wait for a flag that stays set until reset
    kEx,       // aclrtCreateEventExWithFlag
  };

  struct State {
    Kind kind;
    uint32_t flags;
    Device* device;
    Position position;  // after the last record; no stream if there is none
    CapturedRecord captured;
    uint64_t timestamp;  // 0 until the last record has run
    // For records and for waits: 1 if they are external, 0 if not, and -1 before the first.
    int8_t is_external[2] = {-1, -1};
  };

  SpinLock lock;  // for all that follows
  State state = {};
  Latch* latch = nullptr;
  std::shared_ptr<SharedEvent> shared;  // For ACL_EVENT_IPC, in place of `state.position`.
  uint64_t serial = 0;                  // of the last record
  std::vector<Position> waits;
};

// Notes the time of a record, unless a later one has been submitted.
void stamp_event(Event& event, uint64_t serial);

}  // namespace ascendrt::host
