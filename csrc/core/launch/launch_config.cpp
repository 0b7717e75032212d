#include "launch/launch_config.h"

#include <algorithm>
#include <cstring>

namespace ascendrt {

void LaunchConfig::set(aclrtLaunchKernelAttrId id, uint64_t value) {
  aclrtLaunchKernelAttr& attribute = attributes_.at(count_++);
  attribute.id = id;
  // Every member of the union starts at its first byte, low bits first.
  std::memcpy(&attribute.value, &value, sizeof value);
}

void LaunchConfig::set_timeout_us(uint64_t microseconds) {
  constexpr uint64_t kSecond = 1000000;
  if (microseconds % kSecond == 0 && microseconds / kSecond <= UINT16_MAX) {
    return set(ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT, microseconds / kSecond);
  }
  set(ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT_US, microseconds);
}

bool LaunchConfig::has_timeout() const {
  return std::any_of(attributes_.begin(), attributes_.begin() + count_, [](const auto& one) {
    return one.id == ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT ||
           one.id == ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT_US;
  });
}

aclrtLaunchKernelCfg* LaunchConfig::for_acl(aclrtLaunchKernelCfg* storage) const {
  *storage = {const_cast<aclrtLaunchKernelAttr*>(attributes_.data()), count_};
  return count_ != 0 ? storage : nullptr;
}

Status LaunchConfig::for_rt(rtTaskCfgInfo_t* task) const {
  for (size_t at = 0; at < count_; ++at) {
    const aclrtLaunchKernelAttrValue& value = attributes_[at].value;
    switch (attributes_[at].id) {
      case ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE:
        task->schemMode = value.schemMode;
        break;
      case ACL_RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE:
        task->localMemorySize = value.dynUBufSize;
        break;
      case ACL_RT_LAUNCH_KERNEL_ATTR_BLOCKDIM_OFFSET:
        task->blockDimOffset = value.blockDimOffset;
        break;
      case ACL_RT_LAUNCH_KERNEL_ATTR_DATA_DUMP:
        task->dumpflag = value.isDataDump != 0 ? RT_KERNEL_DUMPFLAG : RT_KERNEL_DEFAULT;
        break;
      case ACL_RT_LAUNCH_KERNEL_ATTR_ENABLE_PROFILING:
        task->enableProfiling = value.enableProfiling;
        break;
      default:
        return fail(kNotSupported,
                    "this CANN launches only through the rt calls, which take no engine, "
                    "block_prefetch or timeout");
    }
  }
  return kOk;
}

}  // namespace ascendrt
