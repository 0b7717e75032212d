// What a device can do, what it is called, and how it is connected to the others.
#include <algorithm>
#include <cstring>
#include <iterator>

#include "host/device/context.h"

using namespace ascendrt::host;

namespace {

constexpr aclCannAttr kCannFeatures[] = {ACL_CANN_ATTR_INF_NAN, ACL_CANN_ATTR_BF16,
                                         ACL_CANN_ATTR_JIT_COMPILE};
constexpr int kFirstBus = 0x10;

// The driver's codes, for rtGetDeviceInfo.
enum DriverModule : int32_t { kAiCpu = 1, kAiCore = 4, kVectorCore = 7 };
enum DriverInfo : int32_t { kCoreCount = 3, kCubeCount = 0x775A5A5A };

// The chips that can only saturate have no bfloat16 either.
// Every chip has the last of the features.
const aclCannAttr* first_cann_feature() {
  const bool has_all = read_settings().chip->family->has_infnan_mode;
  return has_all ? std::begin(kCannFeatures) : std::end(kCannFeatures) - 1;
}

std::string bus_of(int32_t index) {
  return format("0000:%02x:00.0", kFirstBus + settings_with_device(index).physical[index]);
}

int to_physical(const char* call, int32_t index, int32_t* physical) {
  return api(call, [&] {
    require(physical, "the result");
    *physical = settings_with_device(index).physical[index];
  });
}

int to_user(const char* call, int32_t physical, int32_t* index) {
  return api(call, [&] {
    require(index, "the result");
    const Settings chosen = read_settings();
    const auto* end = chosen.physical.begin() + chosen.device_count;
    const auto* found = std::find(chosen.physical.begin(), end, physical);
    if (found == end)
      fail(ACL_ERROR_RT_INVALID_DEVICEID, "physical device %d is not visible", physical);
    *index = static_cast<int32_t>(found - chosen.physical.begin());
  });
}

void require_pair(int64_t index, int64_t other) {
  settings_with_device(index);
  settings_with_device(other);
  if (index == other) fail(kInvalid, "the two devices are the same");
}

void give_atomics(uint32_t* results, const aclrtAtomicOperation* operations, uint32_t count,
                  bool between_devices) {
  constexpr uint32_t kDmaTypes =
      ACL_RT_ATOMIC_CAPABILITY_SIGNED | ACL_RT_ATOMIC_CAPABILITY_SCALAR8 |
      ACL_RT_ATOMIC_CAPABILITY_SCALAR16 | ACL_RT_ATOMIC_CAPABILITY_SCALAR32;
  require(results, "capabilities", kInvalid);
  require(operations, "operations", kInvalid);
  if (count == 0) fail(kAclInvalid, "the count is 0");
  for (uint32_t i = 0; i < count; ++i) {
    const bool is_dma = operations[i] >= ACL_RT_ATOMIC_OPERATION_DMA_ADD &&
                        operations[i] <= ACL_RT_ATOMIC_OPERATION_DMA_MAX;
    results[i] = between_devices && is_dma ? kDmaTypes : 0;
  }
}

}  // namespace

aclError aclGetDeviceCapability(uint32_t index, aclDeviceInfo item, int64_t* value) {
  return api(__func__, [&] {
    require(value, "value");
    const Settings chosen = read_settings();
    if (index >= static_cast<uint32_t>(chosen.device_count))
      fail(kAclInvalid, "there is no device %u", index);
    if (item < 0 || item > ACL_DEVICE_INFO_L2_SIZE)
      fail(kAclInvalid, "%d is not a capability", item);
    const Chip& chip = *chosen.chip;
    const int64_t values[] = {chip.cube_cores, chip.vector_cores, int64_t{chip.l2_mib} << 20};
    *value = values[item];
  });
}

aclError aclGetCannAttributeList(const aclCannAttr** list, size_t* count) {
  return api(__func__, [&] {
    required(list, "cannAttrList") = first_cann_feature();
    required(count, "num") = std::end(kCannFeatures) - first_cann_feature();
  });
}

aclError aclGetCannAttribute(aclCannAttr attribute, int32_t* value) {
  return api(__func__, [&] {
    require(value, "value");
    if (attribute < 0 || attribute > ACL_CANN_ATTR_JIT_COMPILE)
      fail(kAclInvalid, "%d is not an attribute", attribute);
    *value =
        static_cast<int32_t>(std::count(first_cann_feature(), std::end(kCannFeatures), attribute));
  });
}

aclError aclrtCheckArchCompatibility(const char* name, int32_t* is_compatible) {
  return api(__func__, [&] {
    require(name, "socVersion", kInvalid);
    require(is_compatible, "canCompatible", kInvalid);
    const Chip* other = chip_named(name);
    if (other == nullptr)
      fail(kInvalid, "\"%.64s\" is not a chip that the host device knows", name);
    *is_compatible = other->family == read_settings().chip->family ? 1 : 0;
  });
}

aclError aclrtGetDeviceCapability(int32_t index, aclrtDevFeatureType feature, int32_t* value) {
  return api(__func__, [&] {
    require(value, "value");
    settings_with_device(index);
    const bool is_update = feature == ACL_FEATURE_TSCPU_TASK_UPDATE_SUPPORT_AIC_AIV;
    if (!is_update && feature != ACL_FEATURE_SYSTEM_MEMQ_EVENT_CROSS_DEV)
      fail(kInvalid, "%u is not a feature", feature);
    *value = is_update ? ACL_DEV_FEATURE_SUPPORT : ACL_DEV_FEATURE_NOT_SUPPORT;
  });
}

rtError_t rtGetDeviceInfo(uint32_t index, int32_t module, int32_t item, int64_t* value) {
  return api(__func__, [&] {
    require(value, "val", kInvalid);
    const Chip& chip = *settings_with_device(index).chip;
    if (module == kAiCore && (item == kCoreCount || item == kCubeCount)) {
      *value = chip.cube_cores;
    } else if (item == kCoreCount && (module == kVectorCore || module == kAiCpu)) {
      *value = module == kAiCpu ? kAicpuCores : chip.vector_cores;
    } else {
      fail(kUnsupported, "of the driver's information, the host device has only the core counts");
    }
  });
}

aclError aclrtQueryDeviceStatus(int32_t index, aclrtDeviceStatus* status) {
  return api(__func__, [&] {
    require(status, "deviceStatus");
    settings_with_device(index);
    *status = ACL_RT_DEVICE_STATUS_NORMAL;
  });
}

aclError aclrtGetPrimaryCtxState(int32_t index, uint32_t* flags, int32_t* is_active) {
  return api(__func__, [&] {
    require(is_active, "active");
    if (flags != nullptr) fail(kAclInvalid, "flags must be null");
    settings_with_device(index);
    *is_active = has_default_context(device_at(index)) ? 1 : 0;
  });
}

// These chips have one task scheduler, which serves under both numbers.
aclError aclrtSetTsDevice(aclrtTsId scheduler) {
  return api(__func__, [&] {
    if (scheduler > ACL_TS_ID_AIVECTOR) fail(kAclInvalid, "%u is not a task scheduler", scheduler);
  });
}

aclError aclrtDeviceGetUuid(int32_t index, aclrtUuid* uuid) {
  return api(__func__, [&] {
    required(uuid, "uuid") = {"ascendrt-host-"};
    uuid->bytes[sizeof uuid->bytes - 1] =
        static_cast<char>(settings_with_device(index).physical[index]);
  });
}

aclError aclrtDeviceGetPCIBusId(int32_t index, char* text, int32_t capacity) {
  return api(__func__, [&] {
    require(text, "pciBusId");
    const std::string bus = bus_of(index);
    if (capacity <= static_cast<int32_t>(bus.size())) fail(kInvalid, "a bus id needs 13 bytes");
    memcpy(text, bus.c_str(), bus.size() + 1);
  });
}

aclError aclrtDeviceGetByPCIBusId(const char* text, int32_t* result) {
  return api(__func__, [&] {
    require(text, "pciBusId");
    require(result, "deviceId");
    int32_t index = read_settings().device_count - 1;
    while (index >= 0 && strcasecmp(text, bus_of(index).c_str()) != 0) --index;
    if (index < 0) fail(kInvalid, "no visible device has the bus id \"%.64s\"", text);
    *result = index;
  });
}

// Outside a container a logical device is the physical one. In the first two, "logic" means "user".
aclError aclrtGetPhyDevIdByLogicDevId(const int32_t index, int32_t* const physical) {
  return to_physical(__func__, index, physical);
}

aclError aclrtGetLogicDevIdByPhyDevId(const int32_t physical, int32_t* const index) {
  return to_user(__func__, physical, index);
}

aclError aclrtGetPhyDevIdByUserDevId(const int32_t index, int32_t* const physical) {
  return to_physical(__func__, index, physical);
}

aclError aclrtGetUserDevIdByPhyDevId(const int32_t physical, int32_t* const index) {
  return to_user(__func__, physical, index);
}

aclError aclrtGetUserDevIdByLogicDevId(const int32_t logical, int32_t* const index) {
  return to_user(__func__, logical, index);
}

aclError aclrtDevicePeerAccessStatus(int32_t index, int32_t peer, int32_t* status) {
  return api(__func__, [&] {
    require(status, "status");
    require_pair(index, peer);
    *status = static_cast<int32_t>(device_at(index).peers >> peer & 1);
  });
}

aclError aclrtGetDevicesTopo(uint32_t index, uint32_t other, uint64_t* link) {
  return api(__func__, [&] {
    require(link, "value");
    require_pair(index, other);
    *link = ACL_RT_DEVS_TOPOLOGY_HCCS;
  });
}

rtError_t rtGetPairDevicesInfo(uint32_t index, uint32_t other, int32_t item, int64_t* value) {
  return api(__func__, [&] {
    require(value, "val", kInvalid);
    require_pair(index, other);
    if (item != 0) fail(kInvalid, "the only item is 0, the kind of link");
    *value = __builtin_ctzll(ACL_RT_DEVS_TOPOLOGY_HCCS);
  });
}

aclError aclrtDeviceGetHostAtomicCapabilities(uint32_t* results,
                                              const aclrtAtomicOperation* operations,
                                              const uint32_t count, int32_t index) {
  return api(__func__, [&] {
    settings_with_device(index);
    give_atomics(results, operations, count, false);
  });
}

aclError aclrtDeviceGetP2PAtomicCapabilities(uint32_t* results,
                                             const aclrtAtomicOperation* operations,
                                             const uint32_t count, int32_t index, int32_t other) {
  return api(__func__, [&] {
    require_pair(index, other);
    give_atomics(results, operations, count, true);
  });
}

aclError aclrtHostMemMapCapabilities(uint32_t index, aclrtHacType engine,
                                     aclrtHostMemMapCapability* result) {
  return api(__func__, [&] {
    require(result, "capabilities");
    settings_with_device(index);
    if (engine > ACL_RT_HAC_TYPE_CCU) fail(kInvalid, "%u is not an engine", engine);
    // The host device has the scheduler, the cores and the two copy engines.
    const bool exists = engine <= ACL_RT_HAC_TYPE_PCIEDMA || engine == ACL_RT_HAC_TYPE_SDMA;
    *result = exists ? ACL_RT_HOST_MEM_MAP_SUPPORTED : ACL_RT_HOST_MEM_MAP_NOT_SUPPORTED;
  });
}
