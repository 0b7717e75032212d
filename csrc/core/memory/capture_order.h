// Which captured work comes before which, as vector clocks over the streams of one capture.
//
// A stream's work is counted in epochs, and each event record ends one. Ordering that does not go
// through our events is not seen, which only costs reuse.
#pragma once

#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace ascendrt {

class Stream;

// For each branch of the capture, the latest of its epochs that is included; 0 is none.
class Clock {
 public:
  uint32_t at(size_t branch) const { return branch < epochs_.size() ? epochs_[branch] : 0; }

  void include(size_t branch, uint32_t epoch) {
    if (epochs_.size() <= branch) epochs_.resize(branch + 1);
    epochs_[branch] = std::max(epochs_[branch], epoch);
  }

  void include(const Clock& other) {
    for (size_t branch = 0; branch < other.epochs_.size(); ++branch) {
      include(branch, other.epochs_[branch]);
    }
  }

  bool covers(const Clock& other) const {
    for (size_t branch = 0; branch < other.epochs_.size(); ++branch) {
      if (other.epochs_[branch] > at(branch)) return false;
    }
    return true;
  }

 private:
  std::vector<uint32_t> epochs_;
};

class CaptureOrder {
 public:
  // All that comes before the stream's next task.
  const Clock& before(const Stream& stream) { return branches_[index_of(stream)].seen; }

  // Adds the stream's latest work to `clock`.
  void stamp(const Stream& stream, Clock* clock) {
    const size_t index = index_of(stream);
    clock->include(index, branches_[index].seen.at(index));
  }

  void note_work(const Stream& stream) {
    const size_t index = index_of(stream);
    branches_[index].last_work = branches_[index].seen.at(index);
  }

  void record(const void* event, const Stream& stream) {
    const size_t index = index_of(stream);
    Clock& seen = branches_[index].seen;
    events_[event] = seen;
    seen.include(index, seen.at(index) + 1);
  }

  void wait(const void* event, const Stream& stream) {
    note_work(stream);
    const auto found = events_.find(event);
    if (found != events_.end()) branches_[index_of(stream)].seen.include(found->second);
  }

  // Whether `work` comes before the next task of `stream`, and of each branch that runs beside it.
  bool precedes_all(const Clock& work, const Stream& stream) {
    const Clock& own = before(stream);
    for (size_t index = 0; index < branches_.size(); ++index) {
      const Branch& branch = branches_[index];
      const bool joined = branch.stream != &stream && branch.last_work <= own.at(index);
      if (!joined && !branch.seen.covers(work)) return false;
    }
    return true;
  }

 private:
  struct Branch {
    const Stream* stream;
    Clock seen;
    uint32_t last_work;
  };

  size_t index_of(const Stream& stream) {
    for (size_t index = 0; index < branches_.size(); ++index) {
      if (branches_[index].stream == &stream) return index;
    }
    branches_.push_back({&stream, {}, 0});
    branches_.back().seen.include(branches_.size() - 1, 1);
    return branches_.size() - 1;
  }

  std::vector<Branch> branches_;
  std::unordered_map<const void*, Clock> events_;
};

}  // namespace ascendrt
