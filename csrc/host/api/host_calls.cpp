// Host functions and callbacks.
#include "host/queue/host_calls.h"
#include "host/queue/stream.h"

using namespace ascendrt::host;

namespace {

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
    if (run_next_call(queue, 0)) return;
    if (!has_streams(queue)) {
      fail(ACL_ERROR_RT_THREAD_SUBSCRIBE, "this thread has not subscribed to any stream");
    }
    if (!run_next_call(queue, deadline_after(host_timeout(milliseconds)))) {
      fail(ACL_ERROR_RT_REPORT_TIMEOUT, "no callback came in %d ms", milliseconds);
    }
  });
}
