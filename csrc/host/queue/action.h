// The less common tasks. Each says what it touches and what it orders, so that the executor and
// the checker need no case for it.
#pragma once

#include <memory>
#include <vector>

#include "host/queue/stream.h"

namespace ascendrt::host {

class Action {
 public:
  struct Range {
    enum class Use : uint8_t { kReads, kWrites, kFrees };
    const void* begin;
    size_t size;
    Use use;
  };

  explicit Action(const char* description) : what(description) {}
  Action(const Action&) = delete;
  Action& operator=(const Action&) = delete;
  // It runs once the task is done or dropped, or else with the graph that holds the task.
  virtual ~Action() = default;

  // These two are guarded, so they may follow the user's pointers while they hold no lock.
  virtual std::vector<Range> ranges() const { return {}; }
  // Gives why the task failed, or null.
  virtual const char* run() { return nullptr; }

  // A wait is asked after run(), on any thread, until it no longer says kWaiting.
  virtual BranchState::State poll() { return BranchState::State::kSatisfied; }
  // Whether it can end with no call of wake_counter_waits(), as when another process acts.
  virtual bool needs_polling() const { return false; }

  const char* const what;  // For the checker's reports, as in "a queued reduction".
  bool is_long = false;
  void* awaited = nullptr;  // A wait is polled when wake_counter_waits() names this address.
  uint32_t timeout = 0;     // In seconds; 0 is none.
  // The checker puts an action that observes a channel after all that have signalled it.
  const void* signals = nullptr;
  const void* observes = nullptr;
};

inline Task task_of(std::unique_ptr<Action> action, TaskKind kind = TaskKind::kAction) {
  Task task(kind);
  task.action = action.release();
  return task;
}

template <class Kind, class... Arguments>
Position submit_action(StreamRef stream, Arguments&&... arguments) {
  return submit(stream, task_of(std::make_unique<Kind>(std::forward<Arguments>(arguments)...)));
}

}  // namespace ascendrt::host
