// The threads that run streams.
//
// One worker serves every stream whose tasks are brief. Another is woken only when all that are
// awake are occupied with long tasks, up to one for each CPU. The watchdog adds more where that
// would starve a stream, and enforces timeouts; it ticks only while some worker is awake.
#pragma once

#include "host/base/guard.h"
#include "host/kernel/launch.h"

namespace ascendrt::host {

struct alignas(kApart) Worker {
  Runner runner;
  std::atomic<bool> occupied{false};
  std::atomic<uint32_t> awake{1};  // a futex
  pthread_t thread = {};
  Worker* next_sleeper = nullptr;
  Worker* next = nullptr;

  // The watchdog's: the launch that it last saw here, and since when.
  alignas(kApart) uint64_t seen_launch = 0;
  Nanos seen_since = 0;
  Nanos cancelled_since = 0;
  uint32_t seen_block = 0;
  Nanos block_since = 0;
};

// Starts the first worker and the watchdog, once. The caller holds the contexts lock.
void start_scheduler();

// Queues a stream that has work and no worker.
void schedule(Stream& stream);
// Invites idle CPUs to take blocks of a launch.
void offer(Launch& launch);

// Makes the watchdog look at the parked waits again, since one now needs polling.
void resume_polling();

// Called before a task that may take long, so that others are not kept waiting behind it.
void occupy(Worker& worker);

// Whether a stream or launch is waiting for a worker.
bool work_is_waiting();

// The right to poll for work. It is limited so that a CPU is left for the submitter.
class SpinPermit {
 public:
  SpinPermit();
  ~SpinPermit();
  SpinPermit(const SpinPermit&) = delete;
  SpinPermit& operator=(const SpinPermit&) = delete;
  explicit operator bool() const { return granted_; }

 private:
  bool granted_;
};

// Marks the worker as free again after a long task. Gives whether the task was one.
bool vacate_slowly(Worker& worker);
inline bool vacate(Worker& worker) {
  return worker.occupied.load(kRelaxed) && vacate_slowly(worker);
}

// Runs the stream's tasks until it is empty, parked or has had its turn. Gives whether it is worth
// polling for more work before sleeping.
bool serve(Worker& worker, Stream& stream);

}  // namespace ascendrt::host
