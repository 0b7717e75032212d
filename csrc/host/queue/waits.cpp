#include "host/queue/waits.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "host/memory/words.h"
#include "host/queue/action.h"
#include "host/queue/scheduler.h"
#include "host/queue/stream.h"

namespace ascendrt::host {

std::atomic<uint32_t> memory_waits{0};

namespace {

using Word = Condition::Word;

constexpr Nanos kHostMemoryPoll = 5 * kMillisecond;
constexpr Nanos kOtherProcessPoll = kMillisecond;
constexpr Nanos kSlowPoll = 100 * kMillisecond;

struct Parked {
  uintptr_t address;
  bool on_memory;
  Stream* stream;
  BranchState* branch;
};

// A parked stream's branches belong to whoever holds this lock.
std::mutex parked_lock;
auto& parked = *new std::vector<Parked>;
std::atomic<uint32_t> counter_waits{0};

bool is_memory(const Condition& condition) { return condition.word >= Word::kDeviceMemory; }

bool compare(uint64_t seen, const Condition& condition) {
  switch (condition.comparison) {
    case ACL_STREAM_WAIT_VALUE_EQ:
      return seen == condition.value;
    case ACL_STREAM_WAIT_VALUE_AND:
      return (seen & condition.value) != 0;
    case ACL_STREAM_WAIT_VALUE_NOR:
      return ~(seen | condition.value) != 0;
    default:
      return static_cast<int64_t>(seen - condition.value) >= 0;
  }
}

BranchState::State test_memory(const Condition& condition) {
  uint64_t seen = 0;
  if (!try_access([&] { seen = read_word(condition.address); }))
    return BranchState::State::kUnreadable;
  return compare(seen, condition) ? BranchState::State::kSatisfied : BranchState::State::kWaiting;
}

BranchState::State test(const Condition& condition) {
  if (is_memory(condition)) return test_memory(condition);
  if (condition.word == Word::kAction) return condition.action->poll();
  const uint64_t seen = static_cast<std::atomic<uint64_t>*>(condition.address)->load();
  return compare(seen, condition) ? BranchState::State::kSatisfied : BranchState::State::kWaiting;
}

std::atomic<uint32_t>& count_of(const Parked& entry) {
  return entry.on_memory ? memory_waits : counter_waits;
}

// Removes the entries of the streams that are no longer parked.
void sweep() {
  const auto woken = [](const Parked& entry) {
    if (entry.stream->parked) return false;
    count_of(entry).fetch_sub(1);
    return true;
  };
  parked.erase(std::remove_if(parked.begin(), parked.end(), woken), parked.end());
}

template <class CanGoOn>
void wake_if(CanGoOn can_go_on) {
  std::vector<Stream*> woken;
  {
    const std::lock_guard hold(parked_lock);
    for (const Parked& entry : parked) {
      if (!can_go_on(entry) || !entry.stream->parked) continue;
      entry.stream->parked = false;
      woken.push_back(entry.stream);
    }
    if (!woken.empty()) sweep();
  }
  for (Stream* stream : woken) schedule(*stream);
}

}  // namespace

bool poll(BranchState& branch) {
  if (branch.state != BranchState::State::kWaiting) return true;
  branch.state = test(branch.condition);
  if (branch.state != BranchState::State::kWaiting) return true;
  if (branch.condition.deadline == kNever || now() < branch.condition.deadline) return false;
  branch.state = BranchState::State::kExpired;
  return true;
}

bool park(Stream& stream) {
  const std::lock_guard hold(parked_lock);
  bool can_go_on = is_dropped(stream, stream.done.load(kRelaxed));
  for (BranchState& branch : stream.branches) {
    if (branch.state != BranchState::State::kWaiting) continue;
    const auto address = reinterpret_cast<uintptr_t>(branch.condition.address);
    parked.push_back({address, is_memory(branch.condition), &stream, &branch});
    // Counted before looking, as wakers write before they read the count.
    count_of(parked.back()).fetch_add(1);
    can_go_on = poll(branch) || can_go_on;
  }
  stream.parked = !can_go_on;
  if (can_go_on) sweep();
  return !can_go_on;
}

void wake_counter_waits(const void* counter) {
  if (counter_waits.load() == 0) return;
  const auto address = reinterpret_cast<uintptr_t>(counter);
  wake_if([&](const Parked& entry) { return entry.address == address && poll(*entry.branch); });
}

void recheck_memory_waits(uintptr_t begin, size_t size) {
  wake_if([&](const Parked& entry) {
    const bool touched = entry.address - begin < size || begin - entry.address < sizeof(uint64_t);
    return entry.on_memory && touched && poll(*entry.branch);
  });
}

Nanos recheck_all_waits() {
  Nanos again = kNever;
  wake_if([&](const Parked& entry) {
    const Condition& condition = entry.branch->condition;
    if (condition.word == Word::kAction && condition.action->needs_polling()) {
      again = std::min(again, kOtherProcessPoll);
    } else if (!entry.on_memory && condition.deadline == kNever) {
      return false;
    }
    again = std::min(again, condition.word == Word::kHostMemory ? kHostMemoryPoll : kSlowPoll);
    return poll(*entry.branch);
  });
  return again;
}

void wake_dropped(Stream& stream) {
  wake_if([&](const Parked& entry) { return entry.stream == &stream; });
}

}  // namespace ascendrt::host
