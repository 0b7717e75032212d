#include "host/check/core/contents.h"

#include <cstring>

namespace ascendrt::host::check {

void Contents::reset() {
  for (std::vector<Mark>& marks : marks_) marks.clear();
  causes_.assign(kFresh + 1, {});
}

void Contents::extend(uint32_t memory, uint64_t bytes) { marks_[memory].resize(bytes, kFresh); }

Contents::Mark Contents::mark_for(const Cause& cause) {
  const auto is_same = [&cause](const Cause& known) {
    return known.label == cause.label &&
           (known.why == cause.why ||
            (known.why == Cause::kHarmless && cause.why == Cause::kRacingLoad));
  };
  const auto known = std::find_if(causes_.begin() + kFresh + 1, causes_.end(), is_same);
  if (known != causes_.end()) {
    if (known->why == Cause::kHarmless) return kDefined;
    *known = cause;
    return static_cast<Mark>(known - causes_.begin());
  }
  if (causes_.size() > UINT8_MAX) return kDefined;
  causes_.push_back(cause);
  return static_cast<Mark>(causes_.size() - 1);
}

Contents::Mark Contents::first_undefined(const Mark* marks, uint64_t count) {
  // The C library compares faster than a loop can: all are zero if each equals the next.
  if (count == 0 || (*marks == kDefined && std::memcmp(marks, marks + 1, count - 1) == 0)) {
    return kDefined;
  }
  return *std::find_if(marks, marks + count, [](Mark mark) { return mark != kDefined; });
}

}  // namespace ascendrt::host::check
