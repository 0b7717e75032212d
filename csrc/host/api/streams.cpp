// The entry points for streams and device waits.

#include <algorithm>

#include "host/check/observer.h"
#include "host/device/callbacks.h"
#include "host/memory/allocations.h"
#include "host/queue/stream.h"

using namespace ascendrt::host;

namespace {

constexpr int32_t kLeastPriority = 7;
constexpr uint32_t kNeverWaitedFor =
    ACL_STREAM_PERSISTENT | ACL_STREAM_CPU_SCHEDULE | ACL_STREAM_DEVICE_USE_ONLY;
constexpr uint32_t kKnownFlags =
    ACL_STREAM_FAST_LAUNCH | ACL_STREAM_FAST_SYNC | ACL_STREAM_HUGE | kNeverWaitedFor;

// The runtime reads a priority as signed.
uint32_t clamped(uint32_t priority) {
  return std::clamp(static_cast<int32_t>(priority), 0, kLeastPriority);
}

void create(aclrtStream* handle, uint32_t priority, uint32_t flags) {
  required(handle, "stream") = nullptr;
  flags &= kKnownFlags;
  if ((flags & ACL_STREAM_DEVICE_USE_ONLY) != 0 && flags != ACL_STREAM_DEVICE_USE_ONLY) {
    fail(kInvalid, "ACL_STREAM_DEVICE_USE_ONLY goes with no other flag");
  }
  *handle = create_stream(current_context(), clamped(priority), flags);
  tell_of_stream(*handle, ACL_RT_STREAM_STATE_CREATE_POST);
}

void destroy(aclrtStream handle, Queued queued) {
  require(handle, "stream");
  refuse_if_capturing(*own_stream(handle));
  tell_of_stream(handle, ACL_RT_STREAM_STATE_DESTROY_PRE);
  if (!destroy_stream(handle, queued)) fail_stream(handle);
}

bool is_waited_for(const Stream& stream) {
  return (stream.flags.load(kRelaxed) & kNeverWaitedFor) == 0;
}

void synchronize_stream(aclrtStream handle, int32_t milliseconds) {
  const Nanos timeout = host_timeout(milliseconds);
  Stream& stream = *any_stream(handle);
  if (is_waited_for(stream)) synchronize(stream, timeout);
}

void synchronize_device(int32_t milliseconds) {
  const Nanos deadline = deadline_after(host_timeout(milliseconds));
  Context& context = current_context();
  std::vector<Position> ends;
  for (void* handle : streams_of(context)) {
    Stream* stream = streams.find(handle);
    if (stream == nullptr || !is_waited_for(*stream)) continue;
    refuse_if_capturing(*stream);
    ends.push_back({stream, stream->submitted.load(kAcquire)});
  }
  // As in the real runtime, a wait that expires loses the faults of the streams that it has passed.
  Fault taken;
  for (const Position end : ends) {
    if (!wait_for(end, deadline == kNever ? kNever : deadline - now())) {
      fail(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "the device was still busy when the wait expired");
    }
    if (end.stream->context.load(kRelaxed) == &context) end.stream->fault.move_to(taken);
  }
  context.sticky.raise();
  taken.raise();
}

void set_failure_mode(Stream& stream, uint64_t mode) {
  if (stream.flags.load(kRelaxed) == ACL_STREAM_DEVICE_USE_ONLY) {
    fail(kUnsupported, "a stream made with ACL_STREAM_DEVICE_USE_ONLY has no failure mode");
  }
  if ((mode & ACL_STOP_ON_FAILURE) != 0) {
    stream.stops_on_failure = true;
  } else if (stream.stops_on_failure) {
    fail(kUnsupported, "a stream cannot go back from stopping on failure to continuing");
  }
}

bool as_switch(uint32_t value, int code) {
  if (value > 1) fail(code, "a switch is 0 or 1, not %u", value);
  return value == 1;
}

void set_overflow_switch(Stream& stream, bool on) {
  refuse_if_capturing(stream);
  stream.checks_overflow = on;
}

void submit_value(TaskKind kind, void* address, uint64_t value, uint32_t flag, aclrtStream handle) {
  const Task task = value_task(kind, address, value, flag);
  submit(own_stream(handle), task);
}

}  // namespace

aclError aclrtCreateStream(aclrtStream* stream) {
  return api(__func__, [&] { create(stream, 0, 0); });
}

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t priority, uint32_t flag) {
  return api(__func__, [&] { create(stream, priority, flag); });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return api(__func__, [&] { destroy(stream, Queued::kFinish); });
}

aclError aclrtDestroyStreamForce(aclrtStream stream) {
  return api(__func__, [&] { destroy(stream, Queued::kDrop); });
}

aclError aclrtStreamAbort(aclrtStream handle) {
  return api(__func__, [&] {
    Stream& stream = *any_stream(handle);
    refuse_if_capturing(stream);
    drop_queued_work(stream);
  });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return api(__func__, [&] { synchronize_stream(stream, -1); });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout) {
  return frequent_api(__func__, nullptr, [&] { synchronize_stream(stream, timeout); });
}

aclError aclrtSynchronizeDevice() {
  return api(__func__, [] { synchronize_device(-1); });
}

aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout) {
  return api(__func__, [&] { synchronize_device(timeout); });
}

aclError aclrtStreamQuery(aclrtStream handle, aclrtStreamStatus* status) {
  return frequent_api(__func__, status, [&] {
    require(status, "status");
    Stream& stream = *any_stream(handle);
    refuse_if_capturing(stream);
    const Position end = {&stream, stream.submitted.load(kAcquire)};
    const bool complete = query(end);
    *status = complete || !is_waited_for(stream) ? ACL_STREAM_STATUS_COMPLETE
                                                 : ACL_STREAM_STATUS_NOT_READY;
  });
}

aclError aclrtStreamGetId(aclrtStream stream, int32_t* id) {
  return api(__func__, [&] {
    require(id, "streamId");
    *id = any_stream(stream)->id;
  });
}

aclError aclrtStreamGetFlags(aclrtStream stream, uint32_t* flags) {
  return api(__func__, [&] {
    require(flags, "flags");
    *flags = any_stream(stream)->flags & kKnownFlags;
  });
}

aclError aclrtStreamGetPriority(aclrtStream stream, uint32_t* priority) {
  return api(__func__, [&] {
    require(priority, "priority");
    *priority = any_stream(stream)->priority;
  });
}

aclError aclrtGetStreamAvailableNum(uint32_t* count) {
  return api(__func__, [&] {
    require(count, "streamCount");
    Device& device = current_device();
    device.ids_lock.lock();
    const size_t used = device.stream_ids.count();
    device.ids_lock.unlock();
    *count = static_cast<uint32_t>(settings().chip->family->streams - used);
  });
}

aclError aclrtStreamStop(aclrtStream handle) {
  return api(__func__, [&] {
    require(handle, "stream", kInvalid);
    Stream& stream = *own_stream(handle);
    if (stream.capture != nullptr)
      fail(ACL_ERROR_RT_INTERNAL_ERROR, "the stream belongs to a graph");
    stop_running_task({&stream, stream.done + 1}, ACL_SUCCESS, "");
  });
}

aclError aclrtDeviceGetStreamPriorityRange(int32_t* least, int32_t* greatest) {
  return api(__func__, [&] {
    if (least != nullptr) *least = kLeastPriority;
    if (greatest != nullptr) *greatest = 0;
  });
}

aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode) {
  return api(__func__, [&] { set_failure_mode(*own_stream(stream), mode); });
}

aclError aclrtSetStreamOverflowSwitch(aclrtStream stream, uint32_t flag) {
  return api(__func__, [&] {
    const bool on = as_switch(flag, kAclInvalid);
    set_overflow_switch(*own_stream(stream), on);
  });
}

aclError aclrtGetStreamOverflowSwitch(aclrtStream stream, uint32_t* flag) {
  return api(__func__, [&] {
    require(flag, "flag");
    *flag = any_stream(stream)->checks_overflow ? 1 : 0;
  });
}

aclError aclrtSetStreamAttribute(aclrtStream handle, aclrtStreamAttr attribute,
                                 aclrtStreamAttrValue* value) {
  return api(__func__, [&] {
    require(value, "value");
    Stream& stream = *own_stream(handle);
    switch (attribute) {
      case ACL_STREAM_ATTR_FAILURE_MODE:
        set_failure_mode(stream, value->failureMode);
        break;
      case ACL_STREAM_ATTR_FLOAT_OVERFLOW_CHECK:
        set_overflow_switch(stream, as_switch(value->overflowSwitch, kInvalid));
        break;
      case ACL_STREAM_ATTR_USER_CUSTOM_TAG:
        refuse_if_capturing(stream);
        stream.tag = value->userCustomTag;
        break;
      case ACL_STREAM_ATTR_CACHE_OP_INFO:
        stream.caches_op_info = as_switch(value->cacheOpInfoSwitch, kInvalid) ? 1 : 0;
        break;
      case ACL_STREAM_ATTR_PRIORITY:
        require(handle, "stream", kInvalid);
        stream.priority = clamped(value->streamPriority);
        break;
      default:
        fail(kInvalid, "%u is not a stream attribute", attribute);
    }
  });
}

aclError aclrtGetStreamAttribute(aclrtStream handle, aclrtStreamAttr attribute,
                                 aclrtStreamAttrValue* value) {
  return api(__func__, [&] {
    require(value, "value");
    const Stream& stream = *any_stream(handle);
    switch (attribute) {
      case ACL_STREAM_ATTR_FAILURE_MODE:
        value->failureMode = stream.stops_on_failure ? ACL_STOP_ON_FAILURE : 0;
        break;
      case ACL_STREAM_ATTR_FLOAT_OVERFLOW_CHECK:
        value->overflowSwitch = stream.checks_overflow ? 1 : 0;
        break;
      case ACL_STREAM_ATTR_USER_CUSTOM_TAG:
        value->userCustomTag = stream.tag;
        break;
      case ACL_STREAM_ATTR_CACHE_OP_INFO:
        value->cacheOpInfoSwitch = stream.caches_op_info;
        break;
      case ACL_STREAM_ATTR_PRIORITY:
        require(handle, "stream", kInvalid);
        value->streamPriority = stream.priority;
        break;
      default:
        fail(kInvalid, "%u is not a stream attribute", attribute);
    }
  });
}

aclError aclrtValueWrite(void* address, uint64_t value, uint32_t flag, aclrtStream stream) {
  return api(__func__, [&] { submit_value(TaskKind::kWriteValue, address, value, flag, stream); });
}

aclError aclrtValueWait(void* address, uint64_t value, uint32_t flag, aclrtStream stream) {
  return api(__func__, [&] { submit_value(TaskKind::kWaitValue, address, value, flag, stream); });
}
