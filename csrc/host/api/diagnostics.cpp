// The overflow status, and the placeholders for hardware faults, load, dumps and profiling.
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "host/memory/allocations.h"
#include "host/queue/stream.h"

using namespace ascendrt::host;

namespace {

constexpr int32_t kMostMarkBytes = 18;

std::atomic<bool> dump_is_open{false};

enum class InCapture : bool { kRefused, kTaken };

void read_overflow(void* output, size_t size, aclrtStream handle, InCapture in_capture) {
  require(output, "outputAddr");
  if (size != kOverflowStatusBytes) fail(kInvalid, "the status has 64 bytes, not %zu", size);
  const StreamRef stream = own_stream(handle);
  if (in_capture == InCapture::kRefused) refuse_if_capturing(*stream);
  if (!locate(output, size, true).is_device()) fail(kInvalid, "%p is not device memory", output);
  Task task(TaskKind::kReadOverflow);
  task.fill = {output, size, 0};
  submit(stream, task);
}

void reset_overflow(aclrtStream handle, InCapture in_capture) {
  const StreamRef stream = own_stream(handle);
  if (in_capture == InCapture::kRefused) refuse_if_capturing(*stream);
  submit(stream, Task(TaskKind::kResetOverflow));
}

void check_fault_list(int32_t index, const aclrtMemUceInfo* faults, size_t count) {
  require(faults, "memUceInfoArray");
  if (count == 0 || count > MAX_MEM_UCE_INFO_ARRAY_SIZE)
    fail(kAclInvalid, "the array has from 1 to 128 entries");
  settings_with_device(index);
}

void require_open_dump() {
  if (!dump_is_open) fail(ACL_ERROR_DUMP_NOT_RUN, "aclmdlInitDump has not been called");
}

}  // namespace

aclError aclrtGetOverflowStatus(void* output, size_t size, aclrtStream stream) {
  return api(__func__, [&] { read_overflow(output, size, stream, InCapture::kTaken); });
}

aclError aclrtGetFloatOverflowStatus(void* output, uint64_t size, aclrtStream stream) {
  return api(__func__, [&] {
    require(output, "outputAddr", kInvalid);
    read_overflow(output, size, stream, InCapture::kRefused);
  });
}

aclError aclrtNpuGetFloatOverFlowStatus(void* output, uint64_t size, uint32_t /*mode*/,
                                        aclrtStream stream) {
  return api(__func__, [&] {
    require(output, "outputAddr", kInvalid);
    read_overflow(output, size, stream, InCapture::kRefused);
  });
}

aclError aclrtResetOverflowStatus(aclrtStream stream) {
  return api(__func__, [&] { reset_overflow(stream, InCapture::kTaken); });
}

aclError aclrtResetFloatOverflowStatus(aclrtStream stream) {
  return api(__func__, [&] { reset_overflow(stream, InCapture::kRefused); });
}

aclError aclrtNpuClearFloatOverFlowStatus(uint32_t /*mode*/, aclrtStream stream) {
  return api(__func__, [&] { reset_overflow(stream, InCapture::kRefused); });
}

aclError aclrtCtxGetFloatOverflowAddr(void** address) {
  return api(__func__, [&] {
    require(address, "overflowAddr", kInvalid);
    *address = current_device().overflow_address;
  });
}

aclError aclrtGetMemUceInfo(int32_t index, aclrtMemUceInfo* faults, size_t capacity,
                            size_t* count) {
  return api(__func__, [&] {
    check_fault_list(index, faults, capacity);
    required(count, "retSize") = 0;
  });
}

aclError aclrtMemUceRepair(int32_t index, aclrtMemUceInfo* faults, size_t count) {
  return api(__func__, [&] { check_fault_list(index, faults, count); });
}

aclError aclrtRepairError(int32_t index, const aclrtErrorInfo* info) {
  return api(__func__, [&] {
    require(info, "errorInfo");
    settings_with_device(index);
  });
}

aclError aclrtGetDeviceUtilizationRate(int32_t index, aclrtUtilizationInfo* info) {
  return api(__func__, [&] {
    if (required(info, "utilizationInfo").utilizationExtend != nullptr)
      fail(kAclInvalid, "utilizationExtend must be null");
    settings_with_device(index);
    *info = {0, 0, 0, -1, nullptr};
  });
}

aclError aclmdlInitDump() {
  return api(__func__, [] {
    if (dump_is_open.exchange(true))
      fail(ACL_ERROR_REPEAT_INITIALIZE, "the dump is initialised already");
  });
}

aclError aclmdlSetDump(const char* path) {
  return api(__func__, [&] {
    require(path, "dumpCfgPath");
    require_open_dump();
    if (access(path, R_OK) != 0)
      fail(ACL_ERROR_INVALID_FILE, "the configuration cannot be read: %s", strerror(errno));
  });
}

aclError aclmdlFinalizeDump() {
  return api(__func__, [] {
    require_open_dump();
    dump_is_open = false;
  });
}

aclError aclrtProfTrace(void* mark, int32_t size, aclrtStream stream) {
  return api(__func__, [&] {
    require(mark, "userdata");
    if (size <= 0 || size > kMostMarkBytes)
      fail(kInvalid, "a mark has from 1 to 18 bytes, not %d", size);
    submit(own_stream(stream), Task(TaskKind::kNothing));
  });
}
