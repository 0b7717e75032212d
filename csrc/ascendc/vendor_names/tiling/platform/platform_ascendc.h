// The chip's figures, as host code asks for them when it works out a tiling.
#pragma once

#include <stdint.h>
#include <string.h>

#include "acl/acl.h"

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B };

// Describes the host device, whose devices are all alike.
class PlatformAscendC {
 public:
  uint32_t GetCoreNumAic() const { return attribute(ACL_DEV_ATTR_AICORE_CORE_NUM); }
  uint32_t GetCoreNumAiv() const { return attribute(ACL_DEV_ATTR_VECTOR_CORE_NUM); }
  uint32_t GetCoreNum() const { return is_310p() ? GetCoreNumAic() : GetCoreNumAiv(); }
  SocVersion GetSocVersion() const {
    return is_310p() ? SocVersion::ASCEND310P : SocVersion::ASCEND910B;
  }
  uint32_t GetLibApiWorkSpaceSize() const { return uint32_t{16} << 20; }

  // The cube core's buffers do not exist here, so their size is 0.
  void GetCoreMemSize(CoreMemType memory, uint64_t& bytes) const {
    bytes = memory == CoreMemType::UB    ? attribute(ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE)
            : memory == CoreMemType::L2  ? attribute(ACL_DEV_ATTR_L2_CACHE_SIZE)
            : memory == CoreMemType::HBM ? attribute(ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE)
                                         : 0;
  }

 private:
  static uint64_t attribute(aclrtDevAttr which) {
    int64_t value = 0;
    return aclrtGetDeviceInfo(0, which, &value) == ACL_SUCCESS ? value : 0;
  }
  static bool is_310p() { return strstr(aclrtGetSocName(), "310P") != nullptr; }
};

class PlatformAscendCManager {
 public:
  // The chip is the one that ASCENDRT_HOST_SOC names, whichever the program was written for.
  static PlatformAscendC* GetInstance(const char* /*chip*/ = nullptr) {
    static PlatformAscendC platform;
    return &platform;
  }
};

}  // namespace platform_ascendc
