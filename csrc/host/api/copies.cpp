#include "host/api/copies.h"

#include "host/check/observer.h"
#include "host/memory/allocations.h"
#include "host/memory/copy.h"
#include "host/queue/graph.h"
#include "host/queue/stream.h"

using namespace ascendrt::host;

namespace {

struct Ends {
  Place to;
  Place from;
};

inline void check_pointers_and_kind(const void* to, const void* from, aclrtMemcpyKind kind) {
  require(to, "dst");
  require(from, "src");
  if (kind > ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE) fail(kAclInvalid, "%u is not a copy kind", kind);
}

inline void check_count(size_t count, size_t limit) {
  if (count > limit) fail(kInvalid, "the count %zu is above the destination's %zu", count, limit);
}

CopyOperands checked_2d(const CopyOperands& copy, aclrtMemcpyKind kind) {
  check_pointers_and_kind(copy.to, copy.from, kind);
  if (kind == ACL_MEMCPY_HOST_TO_HOST || kind == ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE) {
    fail(kAclInvalid, "a 2D copy cannot be of kind %u", kind);
  }
  if (copy.width > copy.to_pitch || copy.width > copy.from_pitch) {
    fail(kAclInvalid, "the width %zu is above a pitch", copy.width);
  }
  if (copy.rows > kAbsurdSize / copy.to_pitch || copy.rows > kAbsurdSize / copy.from_pitch) {
    fail(kInvalid, "%zu rows of that pitch fit no memory", copy.rows);
  }
  return copy;
}

bool may_access(const Device& device, const Device& peer) {
  return (device.peers.load(kRelaxed) >> peer.index() & 1) != 0;
}

inline Ends locate_ends(const CopyOperands& copy) {
  const Ends ends = {locate(copy.to, span_of(copy, copy.to_pitch), true),
                     locate(copy.from, span_of(copy, copy.from_pitch), false)};
  const Device* to = ends.to.device;
  const Device* from = ends.from.device;
  if (to != nullptr && from != nullptr && to != from && !may_access(*to, *from) &&
      !may_access(*from, *to)) {
    fail(kInvalid, "a copy from device %d to device %d needs aclrtDeviceEnablePeerAccess first",
         from->index(), to->index());
  }
  return ends;
}

inline void copy_now(const CopyOperands& copy) {
  if (check::enabled()) check::host_copies(copy);
  copy_rows(copy);
  wake_memory_waits(copy.to, span_of(copy, copy.to_pitch));
}

inline void copy_synchronously(const CopyOperands& copy) {
  refuse_during_strict_capture(current_context());
  current_device().refuse_if_aborting();
  locate_ends(copy);
  copy_now(copy);
}

aclrtMemcpyKind kind_of(const Ends& ends) {
  if (ends.from.is_device()) {
    return ends.to.is_device() ? ACL_MEMCPY_DEVICE_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_HOST;
  }
  return ends.to.is_device() ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_HOST_TO_HOST;
}

void copy_on_stream(const CopyOperands& copy, aclrtMemcpyKind kind, aclrtStream handle) {
  const StreamRef stream = own_stream(handle);
  const Ends ends = locate_ends(copy);
  const aclrtMemcpyKind actual = kind_of(ends);
  const bool pageable = ends.to.is_pageable() || ends.from.is_pageable();
  if (kind == ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE) kind = ACL_MEMCPY_HOST_TO_DEVICE;
  const bool managed =
      ends.to.kind == MemoryKind::kManaged || ends.from.kind == MemoryKind::kManaged;
  if (pageable && !managed && kind != actual && kind != ACL_MEMCPY_DEFAULT) {
    fail(kInvalid, "the kind is %u, but the pointers make it %u", kind, actual);
  }
  if (actual == ACL_MEMCPY_HOST_TO_HOST && !managed)
    fail(kUnsupported, "a host-to-host copy cannot be queued");
  if (copy.to == copy.from && copy.rows == 1) return;
  if (!pageable) {
    Task task(TaskKind::kCopy);
    task.copy = copy;
    submit(stream, task);
    return;
  }
  if (stream->capture.load(kAcquire) != nullptr) {
    fail(kInvalid, "a copy with pageable memory cannot be captured");
  }
  synchronize(*stream, kNever);
  refuse_during_strict_capture(current_context(), ACL_ERROR_RT_CAPTURE_MODE_BLOCK_ASYNC);
  copy_now(copy);
}

FillOperands checked_fill(void* to, size_t limit, int32_t value, size_t count) {
  require(to, "devPtr");
  check_count(count, limit);
  return {to, count, static_cast<uint8_t>(value)};
}

void fill_now(const FillOperands& fill) {
  if (check::enabled()) check::host_fills(fill);
  fill_bytes(fill.to, fill.byte, fill.size);
  wake_memory_waits(fill.to, fill.size);
}

StreamRef checked_cache_operation(void* begin, size_t size, aclrtCmoType type, aclrtStream handle) {
  require(begin, "src");
  if (size == 0) fail(kAclInvalid, "the size is 0");
  if (type > ACL_RT_CMO_TYPE_FLUSH) fail(kUnsupported, "%u is not a cache operation", type);
  return own_stream(handle);
}

}  // namespace

void ascendrt::host::copy_and_wait(void* to, const void* from, size_t size) {
  copy_synchronously({to, from, size, 1, size, size});
}

void ascendrt::host::queue_copy(void* to, const void* from, size_t size, aclrtStream stream) {
  copy_on_stream({to, from, size, 1, size, size}, ACL_MEMCPY_DEFAULT, stream);
}

aclError aclrtMemcpy(void* to, size_t limit, const void* from, size_t count, aclrtMemcpyKind kind) {
  if (count == 0) return ACL_SUCCESS;
  return api(__func__, [&] {
    check_pointers_and_kind(to, from, kind);
    check_count(count, limit);
    if (to != from) copy_synchronously({to, from, count, 1, count, count});
  });
}

aclError aclrtMemcpyAsync(void* to, size_t limit, const void* from, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  if (count == 0) return ACL_SUCCESS;
  return api(__func__, [&] {
    check_pointers_and_kind(to, from, kind);
    check_count(count, limit);
    copy_on_stream({to, from, count, 1, count, count}, kind, stream);
  });
}

aclError aclrtMemcpyAsyncWithCondition(void* to, size_t limit, const void* from, size_t count,
                                       aclrtMemcpyKind kind, aclrtStream stream) {
  return aclrtMemcpyAsync(to, limit, from, count, kind, stream);
}

aclError aclrtMemcpy2d(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                       size_t height, aclrtMemcpyKind kind) {
  if (width == 0 || height == 0) return ACL_SUCCESS;
  return api(__func__, [&] {
    if (kind == ACL_MEMCPY_DEVICE_TO_DEVICE) {
      fail(kUnsupported, "only aclrtMemcpy2dAsync copies from device to device");
    }
    copy_synchronously(checked_2d({to, from, width, height, to_pitch, from_pitch}, kind));
  });
}

aclError aclrtMemcpy2dAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                            size_t width, size_t height, aclrtMemcpyKind kind, aclrtStream stream) {
  if (width == 0 || height == 0) return ACL_SUCCESS;
  return api(__func__, [&] {
    copy_on_stream(checked_2d({to, from, width, height, to_pitch, from_pitch}, kind), kind, stream);
  });
}

aclError aclrtMemset(void* to, size_t limit, int32_t value, size_t count) {
  if (count == 0) return ACL_SUCCESS;
  return api(__func__, [&] {
    const FillOperands fill = checked_fill(to, limit, value, count);
    refuse_during_strict_capture(current_context());
    locate(to, count, true);
    fill_now(fill);
  });
}

aclError aclrtMemsetAsync(void* to, size_t limit, int32_t value, size_t count, aclrtStream handle) {
  if (count == 0) return ACL_SUCCESS;
  return api(__func__, [&] {
    Task task(TaskKind::kFill);
    task.fill = checked_fill(to, limit, value, count);
    const StreamRef stream = own_stream(handle);
    if (locate(to, count, true).is_device()) {
      submit(stream, task);
    } else {
      fill_now(task.fill);
    }
  });
}

// There is no device cache to manage, but the task takes its place in the stream.
aclError aclrtCmoAsync(void* begin, size_t size, aclrtCmoType type, aclrtStream handle) {
  return api(__func__, [&] {
    const StreamRef stream = checked_cache_operation(begin, size, type, handle);
    if (!locate(begin, size, false).is_device()) fail(kInvalid, "%p is not device memory", begin);
    submit(stream, Task(TaskKind::kNothing));
  });
}

aclError aclrtCmoAsyncWithBarrier(void* begin, size_t size, aclrtCmoType type, uint32_t /*barrier*/,
                                  aclrtStream handle) {
  return api(__func__, [&] {
    checked_cache_operation(begin, size, type, handle);
    fail(kUnsupported, "%s has no cache barriers", settings().chip->name);
  });
}
