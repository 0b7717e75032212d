// The types that describe a Matmul object. Names, and the order of fields and arguments, are the
// vendor's. Most options only steer speed, and nothing here reads them.
#pragma once

#include "ascendrt/base/constants.h"
#include "ascendrt/cube/tiling_data.h"

enum class CubeFormat {
  ND,
  NZ,
  ZN,
  ZZ,
  NN,
  ND_ALIGN,
  SCALAR,
  VECTOR,
  COLUMN_MAJOR,
  ROW_MAJOR = ND
};
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };
enum IterateMode : uint8_t {
  ITERATE_MODE_NORMAL = 1,
  ITERATE_MODE_ALL = 2,
  ITERATE_MODE_BATCH = 4,
  ITERATE_MODE_N_BATCH = 8,
  ITERATE_MODE_DEFAULT = 255,
};

struct MatmulConfig {
  bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false;
  uint32_t basicM = 0, basicN = 0, basicK = 0;
  bool intrinsicsCheck = false, isNBatch = false, enVecND2NZ = false, doSpecialBasicBlock = false;
  uint32_t doMTE2Preload = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0;
  uint32_t stepM = 0, stepN = 0, baseMN = 0, singleCoreMN = 0;
  bool enUnitFlag = true, isPerTensor = false, hasAntiQuantOffset = false;
  bool doIBShareNorm = false, doSpecialMDL = false, enableInit = true;
  BatchMode batchMode = BatchMode::NONE;
  bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true;
  bool enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
  uint8_t iterateMode = ITERATE_MODE_DEFAULT;
  bool enableReuse = true, enableUBReuse = true, enableL1CacheUB = false, intraBlockPartSum = false;
  IterateOrder iterateOrder = IterateOrder::UNDEF;
  ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
  bool enableDoubleCache = false, isBiasBatch = true, enableStaticPadZeros = false;
  bool isPartialOutput = false, enableMixDualMaster = false, isA2B2Shared = false;
  bool isEnableChannelSplit = false, enableKdimReorderLoad = false, isCO1Shared = false;
  uint32_t sharedCO1BufferSize = 64 * 1024;
  BatchOutMode bmmOutMode = SINGLE_BATCH;
  bool enableL1BankConflictOptimise = false, enableRelu = false;
};

// GetMMConfig takes any of these five.
struct MatmulShapeParams {
  constexpr void apply(MatmulConfig& to) const {
    to.singleCoreM = singleCoreM, to.singleCoreN = singleCoreN, to.singleCoreK = singleCoreK;
    to.basicM = basicM, to.basicN = basicN, to.basicK = basicK;
  }
  uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
};

struct MatmulQuantParams {
  constexpr void apply(MatmulConfig& to) const {
    to.isPerTensor = isPerTensor, to.hasAntiQuantOffset = hasAntiQuantOffset;
  }
  bool isPerTensor, hasAntiQuantOffset;
};

struct MatmulBatchParams {
  constexpr void apply(MatmulConfig& to) const {
    to.isNBatch = isNBatch, to.batchMode = batchMode;
    to.isBiasBatch = isBiasBatch, to.bmmOutMode = bmmOutMode;
  }
  bool isNBatch;
  BatchMode batchMode;
  bool isBiasBatch = true;
  BatchOutMode bmmOutMode = SINGLE_BATCH;
};

struct MatmulFuncParams {
  constexpr void apply(MatmulConfig& to) const {
    to.intrinsicsCheck = intrinsicsCheck, to.enVecND2NZ = enVecND2NZ;
    to.enableDoubleCache = enableDoubleCache, to.enableL1CacheUB = enableL1CacheUB;
    to.doMTE2Preload = doMTE2Preload, to.iterateOrder = iterateOrder;
    to.scheduleType = scheduleType, to.enableReuse = enableReuse, to.enableUBReuse = enableUBReuse;
    to.isPartialOutput = isPartialOutput, to.isA2B2Shared = isA2B2Shared;
    to.isEnableChannelSplit = isEnableChannelSplit, to.enableRelu = enableRelu;
    to.enableKdimReorderLoad = enableKdimReorderLoad;
  }
  bool intrinsicsCheck, enVecND2NZ, enableDoubleCache, enableL1CacheUB;
  uint32_t doMTE2Preload;
  IterateOrder iterateOrder;
  ScheduleType scheduleType;
  bool enableReuse = true, enableUBReuse = false, isPartialOutput = false, isA2B2Shared = false;
  bool isEnableChannelSplit = false, enableKdimReorderLoad = false;
  bool enableL1BankConflictOptimise = false, enableRelu = false;
};

struct MatmulBiasParams {
  constexpr void apply(MatmulConfig& to) const { to.enableSetBias = enableSetBias; }
  bool enableSetBias = true;
};

constexpr MatmulConfig GetNormalConfig(bool long_rows = false, bool n_batch = false,
                                       bool by_vector = false,
                                       BatchMode batches = BatchMode::BATCH_LESS_THAN_L1,
                                       bool reuse = true, IterateOrder order = IterateOrder::UNDEF,
                                       ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                                       bool unit_flag = true, bool dual_master = false,
                                       BatchOutMode output = SINGLE_BATCH) {
  MatmulConfig c;
  c.doNorm = true, c.intrinsicsCheck = long_rows, c.isNBatch = n_batch, c.enVecND2NZ = by_vector;
  c.batchMode = batches, c.enableReuse = reuse, c.iterateOrder = order, c.scheduleType = schedule;
  c.enUnitFlag = unit_flag, c.enableMixDualMaster = dual_master, c.bmmOutMode = output;
  return c;
}

constexpr MatmulConfig GetMDLConfig(bool long_rows = false, bool n_batch = false,
                                    uint32_t preload = 0, bool by_vector = false,
                                    bool per_tensor = false, bool has_offset = false,
                                    bool unit_flag = false, bool reuse = true, bool reuse_ub = true,
                                    bool cache_ub = false, bool dual_master = false,
                                    bool reorder_k = false, bool spread_banks = false) {
  MatmulConfig c;
  c.doMultiDataLoad = true, c.intrinsicsCheck = long_rows, c.isNBatch = n_batch;
  c.doMTE2Preload = preload, c.enVecND2NZ = by_vector, c.isPerTensor = per_tensor;
  c.hasAntiQuantOffset = has_offset, c.enUnitFlag = unit_flag, c.enableReuse = reuse;
  c.enableUBReuse = reuse_ub, c.enableL1CacheUB = cache_ub, c.enableMixDualMaster = dual_master;
  c.enableKdimReorderLoad = reorder_k, c.enableL1BankConflictOptimise = spread_banks;
  return c;
}

constexpr MatmulConfig GetSpecialMDLConfig(bool long_rows = false, bool n_batch = false,
                                           uint32_t preload = 0, bool by_vector = false,
                                           bool per_tensor = false, bool has_offset = false) {
  MatmulConfig c = GetMDLConfig(long_rows, n_batch, preload, by_vector, per_tensor, has_offset);
  c.doMultiDataLoad = false, c.doSpecialMDL = true;
  return c;
}

constexpr MatmulConfig GetBasicConfig(uint32_t m, uint32_t n, uint32_t k, bool long_rows = false,
                                      bool n_batch = false,
                                      BatchMode batches = BatchMode::BATCH_LESS_THAN_L1) {
  MatmulConfig c = GetNormalConfig(long_rows, n_batch, false, batches);
  c.doNorm = false, c.doBasicBlock = true, c.basicM = m, c.basicN = n, c.basicK = k;
  return c;
}

constexpr MatmulConfig GetSpecialBasicConfig(uint32_t m, uint32_t n, uint32_t k, uint32_t core_m,
                                             uint32_t core_n, uint32_t core_k, uint32_t step_m,
                                             uint32_t step_n, bool long_rows = false,
                                             bool n_batch = false,
                                             BatchMode batches = BatchMode::BATCH_LESS_THAN_L1) {
  MatmulConfig c = GetBasicConfig(m, n, k, long_rows, n_batch, batches);
  c.doBasicBlock = false, c.doSpecialBasicBlock = true, c.stepM = step_m, c.stepN = step_n;
  c.singleCoreM = core_m, c.singleCoreN = core_n, c.singleCoreK = core_k;
  return c;
}

constexpr MatmulConfig GetIBShareNormConfig(bool long_rows = false, bool n_batch = false,
                                            bool by_vector = false,
                                            BatchMode batches = BatchMode::BATCH_LESS_THAN_L1,
                                            bool double_cache = false, bool unit_flag = true) {
  MatmulConfig c = GetNormalConfig(long_rows, n_batch, by_vector, batches);
  c.doNorm = false, c.doIBShareNorm = true;
  c.enableDoubleCache = double_cache, c.enUnitFlag = unit_flag;
  return c;
}

inline constexpr MatmulConfig CFG_NORM = GetNormalConfig();
inline constexpr MatmulConfig CFG_MDL = GetMDLConfig();
inline constexpr MatmulConfig CFG_IBSHARE_NORM = GetIBShareNormConfig();
inline constexpr MatmulConfig MM_CFG_BB = GetBasicConfig(128, 128, 128);

template <MatmulConfigMode kMode, class... Params>
constexpr MatmulConfig GetMMConfig(const Params&... params) {
  constexpr MatmulConfig kByMode[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
  MatmulConfig config = kByMode[static_cast<int>(kMode)];
  (params.apply(config), ...);
  return config;
}

// A tiling that is known at compile time. A field of -1 is taken from the one given to Init.
struct MatmulApiStaticTiling {
#define ASCENDRT_FIELD(name) int32_t name = -1;
  ASCENDRT_CUBE_TILING_FIELDS(ASCENDRT_FIELD)
#undef ASCENDRT_FIELD
  MatmulConfig cfg = CFG_NORM;
};

namespace AscendC {

template <TPosition kPosition, CubeFormat kFormat, class Element, bool kTransposed = false,
          LayoutMode kLayout = LayoutMode::NONE, bool kShared = false,
          TPosition kSource = TPosition::GM>
struct MatmulType {
  using T = Element;
  static constexpr TPosition pos = kPosition;
  static constexpr CubeFormat format = kFormat;
  static constexpr bool isTrans = kTransposed;
  static constexpr LayoutMode layout = kLayout;
  static constexpr bool ibShare = kShared;
  static constexpr TPosition srcPos = kSource;
  static constexpr bool kIsSparse = false;
};

template <TPosition kPosition, TPosition kIndexPosition, CubeFormat kFormat, class Element,
          bool kTransposed = false, LayoutMode kLayout = LayoutMode::NONE, bool kShared = false>
struct SparseMatmulType : MatmulType<kPosition, kFormat, Element, kTransposed, kLayout, kShared> {
  static constexpr TPosition indexPosition = kIndexPosition;
  static constexpr bool kIsSparse = true;
};

template <class T>
struct GetMmDstType {
  using Type = std::conditional_t<ascendrt::device::kOneOf<T, int8_t, int4b_t>, int32_t, float>;
};

template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t /*l1*/ = 0) {
  const auto known = [](uint32_t size) { return size != 0 ? static_cast<int32_t>(size) : -1; };
  MatmulApiStaticTiling t;
  t.cfg = config;
  t.M = t.singleCoreM = known(config.singleCoreM);
  t.N = t.singleCoreN = known(config.singleCoreN);
  t.Ka = t.Kb = t.singleCoreK = known(config.singleCoreK);
  t.baseM = known(config.basicM), t.baseN = known(config.basicN), t.baseK = known(config.basicK);
  t.isBias = config.enableSetBias;
  return t;
}

template <class T>
class LocalTensor;

template <void (*kCopyOut)(const void*, const LocalTensor<int8_t>&, const void*, uint64_t,
                           uint64_t) = nullptr,
          void (*kCopyA)(const LocalTensor<int8_t>&, const void*, int, int, int, int, uint64_t,
                         uint64_t) = nullptr,
          decltype(kCopyA) kCopyB = nullptr>
struct MatmulCallBackFunc {
  static constexpr auto DataCopyOut = kCopyOut;
  static constexpr auto CopyA1 = kCopyA;
  static constexpr auto CopyB1 = kCopyB;
};

namespace Impl {
constexpr int32_t QUEUE_DEPTH = 1;

// A policy says which tiles are computed, by their row and column among a core's tiles.
namespace Detail {
template <const auto& kConfig, class A, class B, class C, class Bias>
struct MatmulPolicy {
  static constexpr bool computes(uint64_t /*row*/, uint64_t /*column*/) { return true; }
  static constexpr bool kOneTileAtATime = true;
};

template <const auto& kConfig, class A, class B, class C, class Bias>
struct TrianUpperMatmulPolicy : MatmulPolicy<kConfig, A, B, C, Bias> {
  static constexpr bool computes(uint64_t row, uint64_t column) { return row <= column; }
};

template <const auto& kConfig, class A, class B, class C, class Bias>
struct TrianLowerMatmulPolicy : MatmulPolicy<kConfig, A, B, C, Bias> {
  static constexpr bool computes(uint64_t row, uint64_t column) { return row >= column; }
};

template <const auto& kConfig, class A, class B, class C, class Bias>
struct NBuffer33MatmulPolicy : MatmulPolicy<kConfig, A, B, C, Bias> {
  static constexpr bool kOneTileAtATime = false;
};
}  // namespace Detail
}  // namespace Impl

}  // namespace AscendC
