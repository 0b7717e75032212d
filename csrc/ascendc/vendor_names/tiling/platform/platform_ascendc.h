// The chip's figures, as host code asks for them when it works out a tiling.
#pragma once

#include <stdint.h>

#include <map>
#include <string>

#ifndef ASCENDRT_OP_HOST
#include "acl/acl.h"
#endif

enum class NpuArch : uint32_t {
  DAV_1001 = 1001,
  DAV_2002 = 2002,
  DAV_2201 = 2201,
  DAV_3002 = 3002,
  DAV_3003 = 3003,
  DAV_3102 = 3102,
  DAV_3113 = 3113,
  DAV_3510 = 3510,
  DAV_5102 = 5102,
  DAV_RESV = 0xFFFF,
};

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };

class PlatFormInfos {
 public:
  // The device's figures. An operator's tiling program fills them in from its caller.
  static PlatFormInfos& current() {
#ifdef ASCENDRT_OP_HOST
    static PlatFormInfos figures;
#else
    // The runtime does not report the unified buffer of the chips that are modelled.
    constexpr uint64_t kUnifiedBytes = 192 << 10;
    const auto attribute = [](aclrtDevAttr which) -> uint64_t {
      int64_t value = 0;
      return aclrtGetDeviceInfo(0, which, &value) == ACL_SUCCESS ? value : 0;
    };
    static PlatFormInfos figures{aclrtGetSocName(),
                                 attribute(ACL_DEV_ATTR_AICORE_CORE_NUM),
                                 attribute(ACL_DEV_ATTR_VECTOR_CORE_NUM),
                                 kUnifiedBytes,
                                 attribute(ACL_DEV_ATTR_L2_CACHE_SIZE),
                                 attribute(ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE)};
#endif
    return figures;
  }

  bool is(const char* family) const { return chip.find(family) != std::string::npos; }
  uint32_t GetCoreNum() const { return cube_cores; }
  uint32_t GetCoreNumByType(const std::string& type) const {
    return type == "VectorCore" ? vector_cores : cube_cores;
  }

  // The runtime does not report the cube core's memories, so those are the family's.
  void GetLocalMemSize(LocalMemType memory, uint64_t& bytes) const {
    const uint64_t twice = is("310P") ? 2 : 1;
    const uint64_t sizes[] = {64 << 10,      64 << 10,     twice << 17, twice << 19, l2_bytes,
                              unified_bytes, global_bytes, 2 << 10,     1 << 10,     0};
    bytes = sizes[static_cast<int>(memory)];
  }

  bool GetPlatformRes(const std::string& section, const std::string& key,
                      std::string& value) const {
    const std::map<std::string, std::string> known = {
        {"version/SoC_version", chip},
        {"version/Short_SoC_version", is("310P")     ? "Ascend310P"
                                      : is("910_93") ? "Ascend910_93"
                                                     : "Ascend910B"},
        {"SoCInfo/ai_core_cnt", std::to_string(cube_cores)},
        {"SoCInfo/cube_core_cnt", std::to_string(cube_cores)},
        {"SoCInfo/vector_core_cnt", std::to_string(vector_cores)},
        {"SoCInfo/l2_size", std::to_string(l2_bytes)},
        {"AICoreSpec/ub_size", std::to_string(unified_bytes)},
        {"AICoreSpec/ubblock_size", "32"},
        {"AICoreintrinsicDtypeMap/Intrinsic_fix_pipe_l0c2out", "f32,s32,f16"},
        {"AICoreintrinsicDtypeMap/Intrinsic_data_move_out2l1_nd2nz",
         "u8,s8,f16,u16,s16,f32,s32,u32"},
        {"AICoreintrinsicDtypeMap/Intrinsic_data_move_l12bt", "f16,f32,s32"},
    };
    const auto found = known.find(section + "/" + key);
    if (found != known.end()) value = found->second;
    return found != known.end();
  }
  bool GetPlatformResWithLock(const std::string& section, const std::string& key,
                              std::string& value) const {
    return GetPlatformRes(section, key, value);
  }

  std::string chip;
  uint64_t cube_cores = 0;
  uint64_t vector_cores = 0;
  uint64_t unified_bytes = 0;
  uint64_t l2_bytes = 0;
  uint64_t global_bytes = 0;
};

}  // namespace fe

namespace platform_ascendc {

using CoreMemType = fe::LocalMemType;
enum class SocVersion {
  ASCEND910,
  ASCEND910B,
  ASCEND310P,
  ASCEND310B,
  ASCEND950,
  ASCEND910_95 = ASCEND950,
  ASCEND910_55,
  AS31XM1,
  ASCEND031,
  ASCEND035,
  ASCEND310,
  ASCEND610,
  ASCEND610Lite,
  ASCEND910_93,
  BS9SX1A,
  BS9SX2A,
  HI3796CV300CS,
  HI3796CV300ES,
  MC61AM21A,
  MC62CM12A,
  SD3403,
  KIRINX90,
  KIRIN9030,
  RESERVED_VERSION = 99999,
};

class PlatformAscendC {
 public:
  explicit PlatformAscendC(const fe::PlatFormInfos* figures = nullptr)
      : figures_(figures != nullptr ? figures : &fe::PlatFormInfos::current()) {}

  uint32_t GetCoreNumAic() const { return figures_->cube_cores; }
  uint32_t GetCoreNumAiv() const { return figures_->vector_cores; }
  uint32_t GetCoreNumVector() const { return is_310p() ? GetCoreNumAiv() : 0; }
  uint32_t GetCoreNum() const { return is_310p() ? GetCoreNumAic() : GetCoreNumAiv(); }
  SocVersion GetSocVersion() const {
    return is_310p() ? SocVersion::ASCEND310P : SocVersion::ASCEND910B;
  }
  NpuArch GetCurNpuArch() const { return is_310p() ? NpuArch::DAV_2002 : NpuArch::DAV_2201; }
  uint32_t GetLibApiWorkSpaceSize() const { return uint32_t{16} << 20; }
  void GetCoreMemSize(CoreMemType memory, uint64_t& bytes) const {
    figures_->GetLocalMemSize(memory, bytes);
  }

  // The blocks that give `slices` vector cores, where a block is one cube core and its share of
  // them.
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
    if (cube_cores == 0 || cube_cores > vector_cores) return slices;
    const uint32_t share = vector_cores / cube_cores;
    return (slices + share - 1) / share;
  }
  uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
    return CalcTschBlockDim(slices, cube_cores, vector_cores);
  }

 private:
  bool is_310p() const { return figures_->is("310P"); }

  const fe::PlatFormInfos* figures_;
};

class PlatformAscendCManager {
 public:
  // The chip is the device's, whichever the program was written for.
  static PlatformAscendC* GetInstance(const char* /*chip*/ = nullptr) {
    static PlatformAscendC platform;
    return &platform;
  }
};

}  // namespace platform_ascendc
