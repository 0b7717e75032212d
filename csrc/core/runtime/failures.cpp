#include "runtime/failures.h"

#include <algorithm>
#include <vector>

namespace ascendrt {
namespace {

constexpr size_t kMostKept = 64;

// "a, b (3 times), c"
std::string list_launches(const std::vector<std::string>& launches) {
  std::string text;
  for (size_t first = 0, end = 0; first < launches.size(); first = end) {
    while (end < launches.size() && launches[end] == launches[first]) ++end;
    text.append(first == 0 ? "" : ", ").append(launches[first]);
    if (end - first > 1) text.append(" (").append(std::to_string(end - first)).append(" times)");
  }
  return text;
}

}  // namespace

void Failures::keep(Error error) {
  const std::lock_guard lock(mutex_);
  if (kept_.size() == kMostKept) {
    ++left_out_;
    return;
  }
  kept_.push_back({std::move(error)});
  any_.store(true, std::memory_order_release);
}

std::string Failures::recent_launches(std::vector<std::string>* names) const {
  const uint64_t end = launch_count();
  const uint64_t count = end - std::min(first_launch_.load(std::memory_order_relaxed), end);
  const uint64_t named = std::min<uint64_t>(count, launches_.size());
  std::vector<std::string> latest;
  for (uint64_t at = end - named; at < end; ++at) {
    latest.emplace_back(launches_[at % launches_.size()].load(std::memory_order_acquire));
  }
  if (names != nullptr) *names = latest;
  const std::string earlier = named < count ? std::to_string(count - named) + " more, then " : "";
  return earlier + list_launches(latest);
}

void Failures::keep_fault(Error error) {
  const std::string launches = recent_launches(&error.launches);
  if (!launches.empty()) {
    error.message += "\nlaunched on the stream since its last good wait: " + launches;
  }
  if (error.launches.size() > 1) {
    error.message += "\n(ASCENDRT_LAUNCH_BLOCKING=1 raises at the launch itself)";
  }
  keep(std::move(error));
}

void Failures::list_payloads(std::vector<const void*>* payloads) {
  const std::lock_guard lock(mutex_);
  for (const Kept& kept : kept_) {
    if (kept.error.payload != nullptr) payloads->push_back(kept.error.payload.get());
  }
}

Status Failures::take_oldest() {
  Error oldest;
  {
    const std::lock_guard lock(mutex_);
    if (kept_.empty()) return kOk;
    oldest = std::move(kept_.front().error);
    kept_.pop_front();
    if (kept_.empty() && left_out_ != 0) {
      Error& rest = kept_.emplace_back().error;
      rest.status = kRuntimeError;
      rest.message = std::to_string(std::exchange(left_out_, 0)) +
                     " more failures followed on this stream, beyond those that were kept";
    }
    any_.store(!kept_.empty(), std::memory_order_release);
  }
  return fail(std::move(oldest));
}

void Failures::warn_of_all() {
  std::vector<std::string> texts;
  {
    const std::lock_guard lock(mutex_);
    for (Kept& kept : kept_) {
      if (!std::exchange(kept.warned, true)) texts.push_back(describe(kept.error));
    }
  }
  for (const std::string& text : texts) warn("no wait has reported this failure: " + text);
}

void Failures::clear() {
  std::deque<Kept> dropped;
  const std::lock_guard lock(mutex_);
  dropped.swap(kept_);
  left_out_ = 0;
  any_.store(false);
  launches_ended(launch_count());
}

}  // namespace ascendrt
