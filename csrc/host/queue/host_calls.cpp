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

bool has_streams(const CallQueue& queue) {
  bool found = false;
  streams.for_each([&](const Stream& stream) {
    found = found || (stream.handle() != nullptr && stream.subscriber.load(kRelaxed) == &queue);
  });
  return found;
}

void submit_call(StreamRef stream, const CallOperands& call) {
  // A wild function faults here, where that is an error, and not on the thread that would call it.
  [[maybe_unused]] const char first = *reinterpret_cast<const volatile char*>(call.function);
  Task task(TaskKind::kHostCall);
  task.call = call;
  submit(stream, task);
}

}  // namespace

uint64_t post_call(Stream& stream, const CallOperands& call) {
  const uint64_t ticket = call.holds_stream ? ++stream.calls_started : 0;
  call.queue->post(stream, call, ticket);
  return ticket;
}

}  // namespace ascendrt::host

using namespace ascendrt::host;

aclError aclrtLaunchHostFunc(aclrtStream handle, aclrtHostFunc function, void* argument) {
  return api(__func__, [&] {
    required(function, "fn", kInvalid);
    const StreamRef stream = own_stream(handle);
    if (stream->subscriber.load(kRelaxed) != nullptr) {
      fail(ACL_ERROR_RT_STREAM_SUBSCRIBE, "a thread has subscribed to this stream's callbacks");
    }
    if (!stream->has_host_functions) stream->has_host_functions = true;
    submit_call(stream, {&host_function_queue(current_context()), function, argument, true});
  });
}

aclError aclrtLaunchCallback(aclrtCallback function, void* argument, aclrtCallbackBlockType type,
                             aclrtStream handle) {
  return api(__func__, [&] {
    if (type > ACL_CALLBACK_BLOCK) fail(kAclInvalid, "%u is not a block type", type);
    required(function, "fn", kInvalid);
    const StreamRef stream = own_stream(handle);
    CallQueue* queue = stream->subscriber.load(kAcquire);
    if (queue == nullptr) {
      fail(ACL_ERROR_RT_STREAM_NO_CB_REG, "no thread has subscribed to this stream");
    }
    submit_call(stream, {queue, function, argument, type == ACL_CALLBACK_BLOCK});
  });
}

aclError aclrtSubscribeReport(uint64_t thread, aclrtStream handle) {
  return api(__func__, [&] {
    Stream& stream = *own_stream(handle);
    CallQueue* queue = &queue_of_thread(thread);
    CallQueue* before = nullptr;
    if (stream.has_host_functions ||
        (!stream.subscriber.compare_exchange_strong(before, queue) && before != queue)) {
      fail(ACL_ERROR_RT_STREAM_SUBSCRIBE, "another thread runs this stream's callbacks");
    }
  });
}

aclError aclrtUnSubscribeReport(uint64_t thread, aclrtStream handle) {
  return api(__func__, [&] {
    Stream& stream = *own_stream(handle);
    CallQueue* queue = &queue_of_thread(thread);
    if (!stream.subscriber.compare_exchange_strong(queue, nullptr)) {
      fail(ACL_ERROR_RT_STREAM_SUBSCRIBE, "that thread has not subscribed to this stream");
    }
  });
}

aclError aclrtProcessReport(int32_t milliseconds) {
  return api(__func__, [&] {
    if (milliseconds == 0 || milliseconds < -1) {
      fail(kAclInvalid, "the timeout must be positive, or -1 for none");
    }
    CallQueue& queue = queue_of_thread(pthread_self());
    if (queue.run_one(0)) return;
    if (!has_streams(queue)) {
      fail(ACL_ERROR_RT_THREAD_SUBSCRIBE, "this thread has not subscribed to any stream");
    }
    if (!queue.run_one(deadline_after(host_timeout(milliseconds)))) {
      fail(ACL_ERROR_RT_REPORT_TIMEOUT, "no callback came in %d ms", milliseconds);
    }
  });
}
