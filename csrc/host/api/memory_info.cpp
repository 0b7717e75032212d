// Questions about memory, and the cache operations that a CPU's coherent memory does not need.
#include <cstring>

#include "host/memory/allocations.h"

using namespace ascendrt::host;

namespace {

int check_cached(const char* call, const void* begin, size_t size) {
  return api(call, [&] {
    if (size == 0) fail(kAclInvalid, "the size is 0");
    require_device_memory(begin, size, "devPtr");
  });
}

}  // namespace

aclError aclrtMemGetAddressRange(void* pointer, void** begin, size_t* size) {
  return api(__func__, [&] {
    require(pointer, "ptr");
    if (begin == nullptr && size == nullptr) fail(kAclInvalid, "both results are null");
    std::unique_lock hold(memory.lock);
    const Region* found = memory.holding(reinterpret_cast<uintptr_t>(pointer));
    if (found == nullptr) fail(kInvalid, "%p is in no allocation or mapping", pointer);
    const Region region = *found;
    hold.unlock();
    if (begin != nullptr) *begin = reinterpret_cast<void*>(region.begin);
    if (size != nullptr) *size = region.size;
  });
}

aclError aclrtCheckMemType(void** addresses, uint32_t count, uint32_t types, uint32_t* result,
                           uint32_t reserved) {
  return api(__func__, [&] {
    require(addresses, "addrList");
    require(result, "checkResult");
    if (count == 0 || reserved != 0) fail(kInvalid, "the size must not be 0, and reserve must");
    bool all_match = true;
    for (uint32_t i = 0; i < count; ++i) {
      const auto address = reinterpret_cast<uintptr_t>(addresses[i]);
      const std::lock_guard hold(memory.lock);
      const Region* region = memory.holding(address);
      const bool is_mapped = region != nullptr && region->place.kind == MemoryKind::kMapped;
      const uint32_t type = is_mapped ? ACL_RT_MEM_TYPE_RSVD : ACL_RT_MEM_TYPE_DEV;
      all_match &= region != nullptr && region->place.is_device() && (types & type) != 0;
    }
    *result = all_match ? 1 : 0;
  });
}

// Only the application uses the host device's memory.
aclError aclrtGetMemUsageInfo(int32_t index, aclrtMemUsageInfo* usages, size_t capacity,
                              size_t* count) {
  return api(__func__, [&] {
    require(usages, "memUsageInfo");
    require(count, "outputNum");
    if (capacity == 0) fail(kAclInvalid, "inputNum is 0");
    settings_with_device(index);
    const Device& device = device_at(index);
    const uint64_t used = device.memory.used();
    usages[0] = {"APP", used, std::max<uint64_t>(used, device.peak_memory), {}};
    *count = 1;
  });
}

aclError aclrtMemFlush(void* begin, size_t size) { return check_cached(__func__, begin, size); }

aclError aclrtMemInvalidate(void* begin, size_t size) {
  return check_cached(__func__, begin, size);
}

aclError aclrtDeviceL2CacheFlush(void* reserved) {
  return api(__func__, [&] {
    if (reserved != nullptr) fail(kAclInvalid, "the reserved parameter must be null");
    current_context();
  });
}

// It only saves page faults.
aclError aclrtMemP2PMap(void* begin, size_t size, int32_t peer, uint64_t flags) {
  return api(__func__, [&] {
    if (size == 0 || flags != 0) fail(kAclInvalid, "the size must not be 0, and the flags must");
    settings_with_device(peer);
    require_device_memory(begin, size, "devPtr");
  });
}
