// Waits on the device. A stream that cannot go on is parked here, and holds no thread.
#pragma once

#include <vector>

#include "host/base/sync.h"

namespace ascendrt::host {

class Action;
struct Stream;

// Nearly every wait is for a 64-bit word to reach some value.
struct Condition {
  enum class Word : uint8_t {
    kCounter,       // an atomic of ours
    kAction,        // none: the action is asked
    kDeviceMemory,  // the user's
    kHostMemory,    // the user's, which the host may change without telling us
  };
  void* address;
  uint64_t value;
  uint32_t comparison;  // ACL_STREAM_WAIT_VALUE_*
  Word word;
  Nanos deadline;
  Action* action = nullptr;
};

// The progress of the task at the front of a stream, or of one branch of a graph.
struct BranchState {
  enum class State : uint8_t { kFree, kWaiting, kSatisfied, kExpired, kUnreadable, kAbandoned };
  State state = State::kFree;
  bool held_up = false;  // in this pass over a graph
  Condition condition = {};

  // Where the branch stands in a graph that has control flow.
  struct Cursor {
    bool is_active = false;
    bool repeats = false;
    uint32_t next = 0;
    const std::vector<uint32_t>* body = nullptr;  // The branches that it waits for.
  };
  Cursor cursor;
};

// Moves a waiting branch on if it can. Gives whether its wait is over.
bool poll(BranchState& branch);

// Gives the stream up until one of its waiting branches can go on, or its work is dropped; it is
// then scheduled again. Gives false, and keeps the stream, if that is so already.
bool park(Stream& stream);

// To be called after raising a counter or a latch.
void wake_counter_waits(const void* counter);

// Parked waits on the user's memory.
extern std::atomic<uint32_t> memory_waits;
void recheck_memory_waits(uintptr_t begin, size_t size);

// To be called after writing user memory. There is no fence: a wait that parks at that very moment
// is found by the watchdog, which always looks once more after the last worker has gone to sleep.
inline void wake_memory_waits(const void* begin = nullptr, size_t size = SIZE_MAX) {
  if (memory_waits.load(kRelaxed) != 0) {
    recheck_memory_waits(reinterpret_cast<uintptr_t>(begin), size);
  }
}

// Looks at every parked wait. Gives how soon that is needed again if nothing else happens.
Nanos recheck_all_waits();

// Schedules a parked stream whose work has just been dropped.
void wake_dropped(Stream& stream);

}  // namespace ascendrt::host
