#include "host/queue/host_calls.h"

#include <csignal>
#include <deque>
#include <map>

#include "host/check/observer.h"
#include "host/queue/stream.h"

namespace ascendrt::host {

// The calls for one thread, in order. Never freed, since queued tasks point to it.
class CallQueue {
 public:
  void post(Stream& stream, const CallOperands& operands, uint64_t ticket) {
    {
      const std::lock_guard hold(lock_);
      calls_.push_back({operands, {&stream, stream.done.load(kRelaxed)}, ticket});
      posts_.fetch_add(1);
    }
    futex_wake(posts_);
  }

  // Gives false if no call came in time.
  bool run_one(Nanos deadline) {
    std::unique_lock hold(lock_);
    while (calls_.empty()) {
      const uint32_t posts = posts_.load();
      hold.unlock();
      if (now() >= deadline) return false;
      futex_wait(posts_, posts, deadline);
      hold.lock();
    }
    const Call call = calls_.front();
    calls_.pop_front();
    hold.unlock();
    run(call);
    return true;
  }

 private:
  struct Call {
    CallOperands operands;
    Position after;
    uint64_t ticket;
  };

  static void run(const Call& call) {
    const bool checked = check::enabled();
    if (checked) check::host_call_begins(call.after);
    {
      const GuardScope unguarded(nullptr);
      call.operands.function(call.operands.argument);
    }
    if (checked) check::host_call_ends();
    wake_memory_waits();
    std::atomic<uint64_t>& finished = call.after.stream->calls_finished;
    // A call that an abort left running may end after later ones.
    uint64_t seen = finished.load();
    while (seen < call.ticket && !finished.compare_exchange_weak(seen, call.ticket)) relax();
    wake_counter_waits(&finished);
  }

  SpinLock lock_;
  std::deque<Call> calls_;
  std::atomic<uint32_t> posts_{0};
};

namespace {

std::mutex queues_lock;
auto& subscribers = *new std::map<uint64_t, CallQueue>;

// The thread stays with the Context object, for whichever context uses that next.
void* run_host_functions(void* queue) {
  // Processes that a host function starts inherit its signal mask.
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  for (;;) static_cast<CallQueue*>(queue)->run_one(kNever);
}

}  // namespace

CallQueue& host_function_queue(Context& context) {
  if (CallQueue* queue = context.host_functions.load(kAcquire)) return *queue;
  const std::lock_guard hold(queues_lock);
  if (context.host_functions.load(kRelaxed) == nullptr) {
    auto* queue = new CallQueue;
    if (!start_thread("ascendrt-call", run_host_functions, queue)) {
      delete queue;
      fail(ACL_ERROR_RT_RESOURCE_ALLOC_FAIL, "the thread for host functions cannot be started");
    }
    context.host_functions.store(queue, kRelease);
  }
  return *context.host_functions.load(kRelaxed);
}

CallQueue& queue_of_thread(uint64_t thread) {
  const std::lock_guard hold(queues_lock);
  return subscribers[thread];
}

bool run_next_call(CallQueue& queue, Nanos deadline) { return queue.run_one(deadline); }

uint64_t post_call(Stream& stream, const CallOperands& call) {
  const uint64_t ticket = call.holds_stream ? ++stream.calls_started : 0;
  call.queue->post(stream, call, ticket);
  return ticket;
}

}  // namespace ascendrt::host
