// The entry points that describe and configure devices.

#include <cstring>

#include "host/device/context.h"

using namespace ascendrt::host;

namespace {

constexpr uint32_t kSyncAddressBytes = 32;

Settings settings_with_any_device() {
  const Settings chosen = read_settings();
  if (chosen.device_count == 0) {
    fail(ACL_ERROR_RT_NO_DEVICE,
         "ASCEND_RT_VISIBLE_DEVICES shows no device; it lists device numbers in ascending order");
  }
  return chosen;
}

int64_t device_attribute(uint32_t index, aclrtDevAttr attribute) {
  const Settings chosen = settings_with_device(index);
  const Chip& chip = *chosen.chip;
  switch (attribute) {
    case ACL_DEV_ATTR_AICPU_CORE_NUM:
      return kAicpuCores;
    case ACL_DEV_ATTR_AICORE_CORE_NUM:
    case ACL_DEV_ATTR_CUBE_CORE_NUM:
      return chip.cube_cores;
    case ACL_DEV_ATTR_VECTOR_CORE_NUM:
      return chip.vector_cores;
    case ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE:
      return 0;  // Only chips with threads inside a core report it.
    case ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE:
      return static_cast<int64_t>(chosen.memory);
    case ACL_DEV_ATTR_L2_CACHE_SIZE:
      return int64_t{chip.l2_mib} << 20;
    case ACL_DEV_ATTR_NPU_ARCH:
      return chip.family->architecture;
    case ACL_DEV_ATTR_SMP_ID:
    case ACL_DEV_ATTR_PHY_CHIP_ID:
      return chosen.physical[index];
    case ACL_DEV_ATTR_HD_CONNECT_TYPE:
      return ACL_HOST_DEVICE_CONNECT_TYPE_PCIE;
    case ACL_DEV_ATTR_DEVICE_FORM_FACTOR:
      return ACL_DEVICE_FORM_FACTOR_PCIE_CARD;
    case ACL_DEV_ATTR_CUST_OP_PRIVILEGE:
      return 1;
    default:
      break;
  }
  // These chips have no threads within a core, and this machine is no pod or virtual device.
  if ((attribute >= ACL_DEV_ATTR_WARP_SIZE && attribute <= ACL_DEV_ATTR_MAX_BLOCK_DIM_Z) ||
      (attribute >= ACL_DEV_ATTR_SUPER_POD_DEVICE_ID && attribute <= ACL_DEV_ATTR_MAINBOARD_ID) ||
      attribute == ACL_DEV_ATTR_IS_VIRTUAL) {
    return 0;
  }
  fail(kInvalid, "%u is not a device attribute", attribute);
}

void* sync_address() {
  const Device& device = current_device();
  if (!settings().chip->family->has_sync_address) {
    fail(kUnsupported, "%s has no cross-core sync address", settings().chip->name);
  }
  return device.sync_address;
}

uint64_t peer_bit(int32_t index, int32_t peer) {
  if (peer == index) fail(kAclInvalid, "a device is not its own peer");
  settings_with_device(peer);
  return uint64_t{1} << peer;
}

}  // namespace

aclError aclrtGetDeviceCount(uint32_t* count) {
  const auto get = [&] {
    required(count, "count") = 0;
    *count = settings_with_any_device().device_count;
  };
  return api(__func__, get, InChild::kWorks);
}

const char* aclrtGetSocName() {
  const char* name = nullptr;
  const auto get = [&] { name = settings_with_any_device().chip->name; };
  api(__func__, get, InChild::kWorks);
  return name;
}

rtError_t rtGetSocVersion(char* name, const uint32_t capacity) {
  return api(__func__, [&] {
    require(name, "ver", kInvalid);
    const char* chip = settings_with_any_device().chip->name;
    const size_t size = strlen(chip) + 1;
    if (capacity < size) fail(kInvalid, "the name needs %zu bytes, not %u", size, capacity);
    memcpy(name, chip, size);
  });
}

aclError aclrtGetDeviceInfo(uint32_t index, aclrtDevAttr attribute, int64_t* value) {
  return api(__func__, [&] {
    require(value, "value");
    *value = device_attribute(index, attribute);
  });
}

aclError aclrtGetRunMode(aclrtRunMode* mode) {
  return api(__func__, [&] { required(mode, "runMode") = ACL_HOST; });
}

aclError aclrtGetLogicDevIdByUserDevId(const int32_t index, int32_t* const physical) {
  return api(__func__, [&] {
    require(physical, "logicDevId");
    *physical = settings_with_device(index).physical[index];
  });
}

// Despite its name, it too maps the number that a program uses to the one in the variable.
rtError_t rtGetVisibleDeviceIdByLogicDeviceId(const int32_t index, int32_t* const physical) {
  return api(__func__, [&] {
    require(physical, "visibleDeviceId", kInvalid);
    *physical = settings_with_device(index).physical[index];
  });
}

aclError aclrtGetHardwareSyncAddr(void** address) {
  return api(__func__, [&] {
    require(address, "addr", kInvalid);
    *address = sync_address();
  });
}

rtError_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* length) {
  return api(__func__, [&] {
    require(address, "addr", kInvalid);
    require(length, "len", kInvalid);
    *address = reinterpret_cast<uint64_t>(sync_address());
    *length = kSyncAddressBytes;
  });
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode* mode) {
  return api(__func__, [&] {
    require(mode, "mode");
    *mode =
        current_device().saturate ? ACL_RT_OVERFLOW_MODE_SATURATION : ACL_RT_OVERFLOW_MODE_INFNAN;
  });
}

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
  return api(__func__, [&] {
    if (mode > ACL_RT_OVERFLOW_MODE_INFNAN) fail(kInvalid, "%u is not an overflow mode", mode);
    Device& device = current_device();
    if (mode == ACL_RT_OVERFLOW_MODE_INFNAN && !settings().chip->family->has_infnan_mode) {
      fail(kUnsupported, "%s only saturates", settings().chip->name);
    }
    device.saturate = mode == ACL_RT_OVERFLOW_MODE_SATURATION;
  });
}

aclError aclrtDeviceCanAccessPeer(int32_t* can_access, int32_t index, int32_t peer) {
  return api(__func__, [&] {
    peer_bit(index, peer);
    require(can_access, "canAccessPeer", kInvalid);
    settings_with_device(index);
    *can_access = 1;
  });
}

aclError aclrtDeviceEnablePeerAccess(int32_t peer, uint32_t flags) {
  return api(__func__, [&] {
    if (flags != 0) fail(ACL_ERROR_FEATURE_UNSUPPORTED, "the flags must be 0");
    Device& device = current_device();
    device.peers |= peer_bit(device.index(), peer);
  });
}

aclError aclrtDeviceDisablePeerAccess(int32_t peer) {
  return api(__func__, [&] {
    Device& device = current_device();
    device.peers &= ~peer_bit(device.index(), peer);
  });
}

// It reports faults of the hardware itself, which this device does not have.
aclError aclrtGetErrorVerbose(int32_t index, aclrtErrorInfo* info) {
  return api(__func__, [&] {
    require(info, "errorInfo");
    settings_with_device(index);
    memset(info, 0, sizeof *info);
  });
}
