#include "host/ipc/signals.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "host/check/observer.h"

namespace ascendrt::host {

const char kOtherProcesses = 0;

// Records are numbered from 1. Those of different streams finish in any order.
struct SharedRecords {
  struct Slot {
    std::atomic<uint64_t> finished;  // The number of the last record that has left this slot.
    std::atomic<int32_t> process;
  };
  Slot& slot(uint64_t serial) { return slots[serial % slots.size()]; }

  std::atomic<uint64_t> taken;
  std::atomic<uint64_t> latest;
  std::array<Slot, 8192> slots;
};

struct SharedFlag {
  std::atomic<uint64_t> is_set;
  std::array<std::atomic<int32_t>, 256> processes;  // 0 is a free seat.
};

template <class T>
SharedState<T>::SharedState(std::shared_ptr<Share> share)
    : state_(static_cast<T*>(share->map(nullptr, 0, sizeof(T), PROT_READ | PROT_WRITE))),
      share_(std::move(share)) {
  if (state_ == nullptr) throw std::bad_alloc();
}

template <class T>
SharedState<T>::~SharedState() {
  munmap(state_, sizeof(T));
}

template class SharedState<SharedRecords>;
template class SharedState<SharedFlag>;

// It finishes when it is destroyed, so that a record which an abort drops holds nobody up.
class SharedEvent::Record : public Action {
 public:
  Record(std::shared_ptr<SharedEvent> event, uint64_t serial)
      : Action("a record"), event_(std::move(event)), serial_(serial) {
    signals = &kOtherProcesses;
  }
  ~Record() override {
    event_->state_->slot(serial_).finished = serial_;
    wake_counter_waits(event_.get());
  }

 private:
  std::shared_ptr<SharedEvent> event_;
  uint64_t serial_;
};

class SharedEvent::Wait : public Action {
 public:
  Wait(std::shared_ptr<SharedEvent> event, uint64_t serial, uint32_t seconds)
      : Action("a wait"), event_(std::move(event)), serial_(serial) {
    observes = &kOtherProcesses;
    awaited = event_.get();
    timeout = seconds;
  }
  bool needs_polling() const override { return true; }
  BranchState::State poll() override { return event_->state_of(serial_); }

 private:
  std::shared_ptr<SharedEvent> event_;
  uint64_t serial_;
};

std::shared_ptr<SharedEvent> SharedEvent::create(const Device& device) {
  return std::make_shared<SharedEvent>(
      Share::create(Share::Kind::kEvent, sizeof(SharedRecords), &device));
}

BranchState::State SharedEvent::state_of(uint64_t serial) const {
  const SharedRecords::Slot& slot = state_->slot(serial);
  if (slot.finished >= serial) return BranchState::State::kSatisfied;
  if (slot.process != 0 && process_is_alive(slot.process)) return BranchState::State::kWaiting;
  // It may have finished the record just before it ended.
  return slot.finished >= serial ? BranchState::State::kSatisfied : BranchState::State::kAbandoned;
}

bool SharedEvent::wait_for_record(uint64_t serial, Nanos timeout) const {
  const Nanos deadline = deadline_after(timeout);
  for (Nanos pause = 20 * kMicrosecond;; pause = std::min(2 * pause, kMillisecond)) {
    const BranchState::State state = state_of(serial);
    if (state == BranchState::State::kSatisfied) return true;
    if (state == BranchState::State::kAbandoned) {
      fail(ACL_ERROR_RT_WAIT_TIMEOUT,
           "the process that recorded the event ended before it got there");
    }
    if (now() >= deadline) return false;
    sleep_for(pause);
  }
}

void SharedEvent::record(StreamRef stream) {
  const uint64_t serial = ++state_->taken;
  const uint64_t earlier = serial - std::min<uint64_t>(serial, state_->slots.size());
  while (state_of(earlier) == BranchState::State::kWaiting) sleep_for(kMillisecond);
  state_->slot(serial).process = getpid();
  uint64_t latest = state_->latest;
  while (latest < serial && !state_->latest.compare_exchange_weak(latest, serial)) relax();
  submit_action<Record>(stream, shared_from_this(), serial);
}

void SharedEvent::wait_in(StreamRef stream, uint32_t seconds) {
  submit_action<Wait>(stream, shared_from_this(), state_->latest.load(), seconds);
}

bool SharedEvent::wait(Nanos timeout) {
  if (!wait_for_record(state_->latest, timeout)) return false;
  if (check::enabled()) check::host_observed(&kOtherProcesses);
  return true;
}

std::shared_ptr<SharedNotify> SharedNotify::create(const Device& device) {
  return std::make_shared<SharedNotify>(
      Share::create(Share::Kind::kNotify, sizeof(SharedFlag), &device));
}

SharedNotify::SharedNotify(std::shared_ptr<Share> share) : SharedState(std::move(share)) {
  for (auto& seat : state_->processes) {
    if (int32_t free = 0; !seat.compare_exchange_strong(free, getpid())) continue;
    seat_ = &seat;
    return;
  }
  fail(kInvalid, "a notify is shared by at most %zu imports", state_->processes.size());
}

SharedNotify::~SharedNotify() { *seat_ = 0; }

std::atomic<uint64_t>& SharedNotify::flag() { return state_->is_set; }

bool SharedNotify::lost_a_process() {
  for (auto& seat : state_->processes) {
    int32_t process = seat;
    if (process == 0 || &seat == seat_ || process_is_alive(process)) continue;
    if (seat.compare_exchange_strong(process, 0)) return true;
  }
  return false;
}

}  // namespace ascendrt::host
