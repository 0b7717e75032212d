// The slots that traces take in turn, as the rest of the tracer sees them.
#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "trace/holds.h"
#include "trace/log.h"

namespace ascendrt::trace {

// Runs on the launching thread, before the launch and after it (when `record` has an end).
using LaunchHook = void (*)(void* context, const Record& record, const char* name,
                            std::string_view stack);

struct Hooks {
  LaunchHook before = nullptr;
  LaunchHook after = nullptr;
  std::shared_ptr<void> context;  // set if either is
};

// The other fields change only while it is neither open nor held, under the table mutex. A thread
// that takes a hold and then finds it open may use them until it lets go.
struct Session {
  std::atomic<bool> is_open{false};
  uint32_t slot = 0;
  uint64_t serial = 0;
  std::shared_ptr<Log> log;
  Hooks hooks;
  std::unordered_map<const void*, uint32_t> text_ids;  // under the table mutex
};

// kMostSessions of them. They are made before the first opens, and never destroyed, since other
// threads may record during exit.
extern Session* sessions;

// A bit for each slot.
extern std::atomic<uint32_t> open_sessions;
extern std::atomic<uint32_t> joined_sessions;

// The most frames that any trace wants, and whether any wants device times.
extern std::atomic<int> wanted_stack_depth;
extern std::atomic<bool> wants_device_times;

}  // namespace ascendrt::trace
