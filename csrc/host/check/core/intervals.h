// A value for each byte of an address space, kept as runs of equal values.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace ascendrt::host::check {

// All ranges are [begin, end).
template <class Value>
class Intervals {
 public:
  bool empty() const { return runs_.empty(); }
  size_t size() const { return runs_.size(); }
  void clear() { runs_.clear(); }

  // Calls visit(begin, end, value) for each part of the range that has a value.
  template <class Visit>
  void visit(uint64_t begin, uint64_t end, Visit visit) const {
    if (begin >= end) return;
    for (auto at = runs_.upper_bound(begin); at != runs_.end() && at->second.begin < end; ++at) {
      visit(std::max(begin, at->second.begin), std::min(end, at->first), at->second.value);
    }
  }

  // The same for all parts, whose values it may change. A part that had none starts as Value{}.
  template <class Change>
  void update(uint64_t begin, uint64_t end, Change change) {
    if (begin >= end) return;
    auto at = runs_.upper_bound(begin);
    if (at != runs_.end() && at->second.begin < begin) split(at, begin);
    for (; begin < end; ++at) {
      if (at == runs_.end() || at->second.begin > begin) {
        const uint64_t stop = at == runs_.end() ? end : std::min(end, at->second.begin);
        at = runs_.emplace_hint(at, stop, Run{begin, {}});
      } else if (at->first > end) {
        at = split(at, end);
      }
      change(begin, at->first, at->second.value);
      begin = at->first;
      join_with_previous(at);
    }
  }

  template <class Test>
  void erase_if(Test test) {
    for (auto at = runs_.begin(); at != runs_.end();) {
      at = test(at->second.value) ? runs_.erase(at) : std::next(at);
    }
  }

 private:
  struct Run {
    uint64_t begin;
    Value value;
  };
  using Runs = std::map<uint64_t, Run>;  // by their ends
  using Place = typename Runs::iterator;

  // Gives the part before `point`.
  Place split(Place run, uint64_t point) {
    const auto first = runs_.emplace_hint(run, point, run->second);
    run->second.begin = point;
    return first;
  }

  void join_with_previous(Place run) {
    if (run == runs_.begin()) return;
    const auto previous = std::prev(run);
    if (previous->first != run->second.begin || !(previous->second.value == run->second.value)) {
      return;
    }
    run->second.begin = previous->second.begin;
    runs_.erase(previous);
  }

  Runs runs_;
};

}  // namespace ascendrt::host::check
