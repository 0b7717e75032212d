#include "runtime/device.h"

#include <map>
#include <memory>
#include <mutex>

#include "driver/checking.h"
#include "driver/loader.h"
#include "driver/settings.h"
#include "runtime/chips.h"
#include "runtime/resource.h"
#include "runtime/startup.h"
#include "runtime/stream.h"
#include "runtime/stream_registry.h"
#include "trace/wait_scope.h"

namespace ascendrt {
namespace {

constexpr size_t kOverflowBytes = 8;

struct Devices {
  std::mutex mutex;
  std::map<int32_t, Device*> opened;
};

Devices& devices() {
  static auto* const instance = new Devices;
  return *instance;
}

// Every aclInit raises the runtime's count, and we never finalize: so it is called once.
Status initialize_runtime() {
  static bool initialized = false;  // under the mutex of Device::open
  if (initialized) return kOk;
  guard_against_fork();
  if (settings().check && api().ascendrtCheckEnable == nullptr) {
    warn("ASCENDRT_CHECK is set, but nothing is checked: that needs ASCENDRT_BACKEND=host");
  }
  const aclError code = api().aclInit(nullptr);
  if (code == ACL_ERROR_REPEAT_INITIALIZE) {
    forget_runtime_error();
  } else if (code != 0) {
    return fail_call("aclInit", code);
  }
  initialized = true;
  return kOk;
}

}  // namespace

Status device_count(uint32_t* count) {
  ASCENDRT_TRY(load_library());
  const aclError code = api().aclrtGetDeviceCount(count);
  return checked("aclrtGetDeviceCount", code);
}

Status Device::open(int32_t index, Device** device) {
  ASCENDRT_TRY(ensure_usable());
  ASCENDRT_TRY(load_library());
  const std::lock_guard lock(devices().mutex);
  auto& opened = devices().opened;
  if (opened.count(index) == 0) {
    ASCENDRT_TRY(initialize_runtime());
    std::unique_ptr<Device> made(new Device(index));
    ASCENDRT_TRY(made->start());
    guard_exit();
    opened[index] = made.release();
  }
  *device = opened[index];
  return kOk;
}

std::vector<Device*> open_devices() {
  std::vector<Device*> all;
  const std::lock_guard lock(devices().mutex);
  for (const auto& [index, device] : devices().opened) all.push_back(device);
  return all;
}

Status Device::start() {
  Binding binding;
  binding.restore_later();
  if (const aclError code = api().aclrtSetDevice(index_)) {
    return fail_call("aclrtSetDevice", code, "opening device " + std::to_string(index_));
  }
  const Status status = describe();
  // This drops only the reference that aclrtSetDevice took.
  if (status != kOk && api().aclrtResetDevice(index_) != 0) forget_runtime_error();
  return status;
}

Status Device::describe() {
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtGetCurrentContext, &context_));
  const char* name = api().aclrtGetSocName();
  properties_.name = name != nullptr ? name : "";
  const std::pair<aclrtDevAttr, uint64_t*> attributes[] = {
      {ACL_DEV_ATTR_VECTOR_CORE_NUM, &properties_.vector_cores},
      {ACL_DEV_ATTR_AICORE_CORE_NUM, &properties_.cube_cores},
      {ACL_DEV_ATTR_LOCAL_MEM_PER_VECTOR_CORE, &properties_.ub_bytes},
      {ACL_DEV_ATTR_L2_CACHE_SIZE, &properties_.l2_bytes},
  };
  for (const auto& [attribute, field] : attributes) {
    int64_t value = 0;  // an older CANN lacks the call, or the attribute
    if (api().aclrtGetDeviceInfo(index_, attribute, &value) != 0) forget_runtime_error();
    *field = static_cast<uint64_t>(value);
  }
  complete_properties(&properties_);
  size_t free = 0;
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtGetMemInfo, ACL_HBM_MEM, &free, &properties_.total_memory));
  const check::Polling ours;
  return ASCENDRT_CALL(aclrtMalloc, &overflow_address_, kOverflowBytes, ACL_MEM_MALLOC_HUGE_FIRST);
}

Status Device::ffts_address(uint64_t* address) {
  *address = ffts_address_.load(std::memory_order_relaxed);
  if (*address != 0) return kOk;
  Binding binding;
  ASCENDRT_TRY(bind(binding));
  if (has_symbol("aclrtGetHardwareSyncAddr")) {
    void* pointer = nullptr;
    ASCENDRT_TRY(ASCENDRT_CALL(aclrtGetHardwareSyncAddr, &pointer));
    *address = reinterpret_cast<uintptr_t>(pointer);
  } else {
    uint32_t length = 0;
    ASCENDRT_TRY(ASCENDRT_CALL(rtGetC2cCtrlAddr, address, &length));
  }
  ffts_address_.store(*address, std::memory_order_relaxed);
  return kOk;
}

Status Device::memory_info(size_t* free, size_t* total) const {
  Binding binding;
  ASCENDRT_TRY(bind(binding));
  return ASCENDRT_CALL(aclrtGetMemInfo, ACL_HBM_MEM, free, total);
}

Status Device::synchronize(const Deadline& deadline) {
  Binding binding;
  ASCENDRT_TRY(bind(binding));
  // One device wait would consume the faults of several streams, so ours go first, one by one.
  const std::vector<StreamPin> streams = streams_of(*this);
  Status status = kOk;
  for (const StreamPin& stream : streams) {
    if (status != kOk) break;
    // Work can be queued through a handle, unseen. But a lender may have destroyed an idle stream.
    const bool only_our_work = stream->is_borrowed() || stream->is_capturing();
    status = only_our_work ? stream->verify(stream->submitted.load(), deadline)
                           : stream->drain(deadline);
  }
  if (status != kOk && status != kWaitTimeout) return status;
  for (const StreamPin& stream : streams) ASCENDRT_TRY(stream->failures().take());
  ASCENDRT_TRY(status);
  ASCENDRT_TRY(trace::traced_wait(trace::Awaited::kDevice, nullptr,
                                  [&] { return wait_.wait(context_, deadline); }));
  poll_and_collect();
  return check::take_report();
}

}  // namespace ascendrt
