// Events and notifies that several processes use. Queued tasks share them, so they outlive their
// handles. A wait for a process that has ended fails; on a card it would time out.
#pragma once

#include "host/ipc/share.h"
#include "host/queue/action.h"

namespace ascendrt::host {

// A share whose data is one T, which starts as zeros.
template <class T>
class SharedState {
 public:
  explicit SharedState(std::shared_ptr<Share> share);
  SharedState(const SharedState&) = delete;
  SharedState& operator=(const SharedState&) = delete;
  ~SharedState();

  Share& share() const { return *share_; }

 protected:
  T* state_;

 private:
  std::shared_ptr<Share> share_;
};

struct SharedRecords;

class SharedEvent : public SharedState<SharedRecords>,
                    public std::enable_shared_from_this<SharedEvent> {
 public:
  static std::shared_ptr<SharedEvent> create(const Device& device);
  using SharedState::SharedState;

  void record(StreamRef stream);
  // These are for the latest record that any process has submitted.
  void wait_in(StreamRef stream, uint32_t seconds);
  bool wait(Nanos timeout);

 private:
  class Record;
  class Wait;

  BranchState::State state_of(uint64_t serial) const;
  bool wait_for_record(uint64_t serial, Nanos timeout) const;
};

struct SharedFlag;

class SharedNotify : public SharedState<SharedFlag>,
                     public std::enable_shared_from_this<SharedNotify> {
 public:
  static std::shared_ptr<SharedNotify> create(const Device& device);
  explicit SharedNotify(std::shared_ptr<Share> share);
  ~SharedNotify();

  std::atomic<uint64_t>& flag();
  // Whether a process has ended while it had the notify. Each such end is reported once.
  bool lost_a_process();

 private:
  std::atomic<int32_t>* seat_ = nullptr;
};

// The checker does not see other processes, so each wait for one comes after every signal to one.
extern const char kOtherProcesses;

}  // namespace ascendrt::host
