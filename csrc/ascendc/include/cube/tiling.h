// Host code that plans a Matmul object: each core's share, and tiles that fit the chip. Any such
// plan gives the right result. This one is simple, and is not the one that the vendor's search
// finds.
#pragma once

#include <algorithm>
#include <tuple>

#include "ascendrt/cube/tiling_data.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(TCubeTiling)
#define ASCENDRT_FIELD(name) TILING_DATA_FIELD_DEF(int32_t, name);
ASCENDRT_CUBE_TILING_FIELDS(ASCENDRT_FIELD)
#undef ASCENDRT_FIELD
END_TILING_DATA_DEF;
}  // namespace optiling

namespace matmul_tiling {

// clang-format off
enum class DataType : int32_t {
  DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64,
  DT_UINT64, DT_DOUBLE, DT_BOOL, DT_BF16 = 27, DT_UNDEFINED, DT_INT4, DT_BFLOAT16 = 33, DT_MAX = 40,
};
enum class TPosition : int32_t {
  GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, SPM, TSCM, MAX, LCM = VECCALC,
};
enum class CubeFormat : int32_t {
  ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR, ROW_MAJOR = ND,
};
// clang-format on
enum class MatrixTraverse : int32_t { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType : int32_t { NORMAL, HF32 };
enum class DequantType : int32_t { SCALAR, TENSOR };
enum class ScheduleType : int32_t { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct PlatformInfo {
  platform_ascendc::SocVersion socVersion;
  uint64_t l1Size = 0, l0CSize = 0, ubSize = 0, l0ASize = 0, l0BSize = 0;
};

struct SysTilingTempBufSize {
  int32_t ubSize = 0, l1Size = 0, l0cSize = 0;
};

struct MatmulConfigParams {
  MatmulConfigParams(int32_t type = 1, bool cache = false,
                     ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                     MatrixTraverse order = MatrixTraverse::NOSET, bool by_vector = false)
      : mmConfigType(type),
        enableL1CacheUB(cache),
        scheduleType(schedule),
        traverse(order),
        enVecND2NZ(by_vector) {}

  int32_t mmConfigType;
  bool enableL1CacheUB;
  ScheduleType scheduleType;
  MatrixTraverse traverse;
  bool enVecND2NZ;
};

// Setters give 0, or -1 for a value that cannot be used. A size of -1 is left to the plan.
class MatmulApiTilingBase {
 public:
  MatmulApiTilingBase() = default;
  explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& /*chip*/) {}
  explicit MatmulApiTilingBase(const PlatformInfo& chip) {
    SetBufferSpace(field(chip.l1Size), field(chip.l0CSize), field(chip.ubSize));
  }

  int32_t SetAType(TPosition place, CubeFormat format, DataType type, bool transposed = false) {
    return set(a_, {place, format, bits_of(type), transposed});
  }
  int32_t SetBType(TPosition place, CubeFormat format, DataType type, bool transposed = false) {
    return set(b_, {place, format, bits_of(type), transposed});
  }
  int32_t SetCType(TPosition place, CubeFormat format, DataType type) {
    return set(c_, {place, format, bits_of(type), false});
  }
  int32_t SetBiasType(TPosition /*place*/, CubeFormat /*format*/, DataType type) {
    return bits_of(type) != 0 ? 0 : -1;
  }

  int32_t SetShape(int32_t m, int32_t n, int32_t k) { return shape_ = {m, n, k}, 0; }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) {
    plan_.M = m, plan_.N = n, plan_.Ka = ka, plan_.Kb = kb;
    return std::min({m, n, ka, kb}) > 0 ? 0 : -1;
  }

  int32_t SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
    plan_.ALayoutInfoB = b, plan_.ALayoutInfoS = s, plan_.ALayoutInfoN = n;
    return plan_.ALayoutInfoG = g, plan_.ALayoutInfoD = d, 0;
  }
  int32_t SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
    plan_.BLayoutInfoB = b, plan_.BLayoutInfoS = s, plan_.BLayoutInfoN = n;
    return plan_.BLayoutInfoG = g, plan_.BLayoutInfoD = d, 0;
  }
  int32_t SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
    plan_.CLayoutInfoB = b, plan_.CLayoutInfoS1 = s, plan_.CLayoutInfoN = n;
    return plan_.CLayoutInfoG = g, plan_.CLayoutInfoS2 = d, 0;
  }
  int32_t SetBatchInfoForNormal(int32_t batch_a, int32_t batch_b, int32_t m, int32_t n, int32_t k) {
    SetALayout(batch_a, m, 1, 1, k);
    SetBLayout(batch_b, n, 1, 1, k);
    SetCLayout(std::max(batch_a, batch_b), m, 1, 1, n);
    return SetBatchNum(std::max(batch_a, batch_b));
  }
  int32_t SetBatchNum(int32_t count) { return plan_.BatchNum = count, 0; }

  int32_t EnableBias(bool on = false) { return plan_.isBias = on, 0; }
  int32_t SetBias(bool on = false) { return EnableBias(on); }
  int32_t SetTraverse(MatrixTraverse order) {
    return plan_.iterateOrder = order == MatrixTraverse::FIRSTN, 0;
  }

  int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    for (const int32_t size : {m, n, k}) {
      if (size != -1 && (size <= 0 || size % kLines != 0)) return -1;
    }
    if (m > 0 && n > 0 && int64_t{m} * n * 4 > l0c_) return -1;
    return fixed_ = {m, n, k}, 0;
  }
  int32_t SetSplitRange(int32_t most_m = -1, int32_t most_n = -1, int32_t most_k = -1,
                        int32_t least_m = -1, int32_t least_n = -1, int32_t least_k = -1) {
    return tile_range_ = {{least_m, least_n, least_k}, {most_m, most_n, most_k}}, 0;
  }
  int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t bias = -1) {
    if (std::min({l1, l0c, ub, bias}) < -1) return -1;
    if (l1 != -1) l1_ = std::min<int64_t>(l1, l1_);
    if (l0c != -1) l0c_ = std::min<int64_t>(l0c, l0c_);
    if (ub != -1) ub_ = std::min<int64_t>(ub, ub_);
    return 0;
  }

  void SetMatmulConfigParams(const MatmulConfigParams& params) {
    if (params.traverse != MatrixTraverse::NOSET) SetTraverse(params.traverse);
  }
  void SetMatmulConfigParams(int32_t type = 1, bool cache = false,
                             ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                             MatrixTraverse order = MatrixTraverse::NOSET, bool by_vector = false) {
    SetMatmulConfigParams(MatmulConfigParams(type, cache, schedule, order, by_vector));
  }

  // These change nothing in this plan.
  int32_t SetDequantType(DequantType /*type*/) { return 0; }
  int32_t SetMadType(MatrixMadType /*type*/) { return 0; }
  int32_t SetSparse(bool /*on*/ = false) { return 0; }
  int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }

  bool EnableL1BankConflictOptimise() const { return false; }
  int32_t GetBaseM() const { return plan_.baseM; }
  int32_t GetBaseN() const { return plan_.baseN; }
  int32_t GetBaseK() const { return plan_.baseK; }

  int64_t GetTiling(AscendC::tiling::TCubeTiling& tiling) {
    if (!divide() || !choose_tiles()) return -1;
    return tiling = plan_, 0;
  }
  int64_t GetTiling(optiling::TCubeTiling& tiling) {
    if (GetTiling(plan_) != 0) return -1;
#define ASCENDRT_FIELD(name) tiling.set_##name(plan_.name);
    ASCENDRT_CUBE_TILING_FIELDS(ASCENDRT_FIELD)
#undef ASCENDRT_FIELD
    return 0;
  }

 protected:
  struct Sizes {
    int64_t m = -1, n = -1, k = -1;
  };
  struct Range {
    Sizes least, most;
  };

  // Sizes are worked out in 64 bits, and the tiling's fields have 32.
  template <class T>
  static int32_t field(T size) {
    return static_cast<int32_t>(size);
  }

  int32_t cores_ = 1;
  bool splits_k_ = false;
  Sizes single_, alignment_, parts_;
  Range single_range_;
  AscendC::tiling::TCubeTiling plan_;

 private:
  static constexpr int64_t kLines = 16;
  static constexpr int64_t kL0Bytes = 64 << 10;

  struct Operand {
    TPosition place = TPosition::GM;
    CubeFormat format = CubeFormat::ND;
    int64_t bits = 16;
    bool transposed = false;
  };

  static int64_t bits_of(DataType type) {
    switch (type) {
      case DataType::DT_INT4:
        return 4;
      case DataType::DT_INT8:
      case DataType::DT_UINT8:
        return 8;
      case DataType::DT_FLOAT16:
      case DataType::DT_BF16:
      case DataType::DT_BFLOAT16:
        return 16;
      case DataType::DT_FLOAT:
      case DataType::DT_INT32:
        return 32;
      default:
        return 0;
    }
  }
  static int32_t set(Operand& operand, const Operand& given) {
    return given.bits != 0 ? (operand = given, 0) : -1;
  }
  static int64_t parts_of(int64_t size, int64_t part) { return (size + part - 1) / part; }
  static int64_t round_up(int64_t size, int64_t unit) { return parts_of(size, unit) * unit; }
  static int64_t held(int64_t size, int64_t least, int64_t most) {
    return std::max(most > 0 ? std::min(size, most) : size, least);
  }
  // What a size must be a multiple of, along the rows of a stored operand and down its columns.
  static int64_t unit_of(const Operand& operand, bool along_rows) {
    return along_rows ? std::max(kLines, 256 / operand.bits) : kLines;
  }

  // One core's share of an axis that is cut in `parts`. It is whole tiles if those are fixed.
  int64_t share(int64_t Sizes::* axis, int64_t size, int64_t parts, int64_t unit) const {
    if (single_.*axis > 0) return single_.*axis;
    unit = std::max({unit, fixed_.*axis, alignment_.*axis});
    const int64_t even = std::min(size, round_up(parts_of(size, parts), unit));
    return held(even, single_range_.least.*axis, single_range_.most.*axis);
  }

  // Kernels that share K out seldom have code for a tail of it, so these shares are even.
  int64_t share_of_k(int64_t size, int64_t most_parts) const {
    for (int64_t parts = most_parts; parts >= 1; --parts) {
      const int64_t k = share(&Sizes::k, size, parts, unit_of(a_, true));
      if (size % k == 0) return k;
    }
    return share(&Sizes::k, size, most_parts, unit_of(a_, true));
  }

  // Tries each way to cut M and N. The least work for a core wins, and in the end the least to
  // read.
  bool divide() {
    const Sizes whole{shape_.m > 0 ? shape_.m : plan_.M, shape_.n > 0 ? shape_.n : plan_.N,
                      shape_.k > 0 ? shape_.k : plan_.Ka};
    if (std::min({whole.m, whole.n, whole.k}) <= 0) return false;
    if (plan_.M <= 0) SetOrgShape(field(whole.m), field(whole.n), field(whole.k));
    std::tuple<int64_t, int64_t, bool, int64_t> best{INT64_MAX, 0, false, 0};
    // The kernel copies an operand into L1 itself, in fractals, so its lines are not shared out.
    const int64_t most_down = a_.place == TPosition::TSCM ? 1 : cores_;
    const int64_t most_across = b_.place == TPosition::TSCM ? 1 : cores_;
    for (int64_t down = most_down; down >= 1; --down) {
      for (int64_t across = 1; across <= most_across && down * across <= cores_; ++across) {
        const int64_t m = share(&Sizes::m, whole.m, down, unit_of(a_, a_.transposed));
        const int64_t n = share(&Sizes::n, whole.n, across, unit_of(b_, !b_.transposed));
        const int64_t k = share_of_k(whole.k, splits_k_ ? cores_ / (down * across) : 1);
        const Sizes parts{parts_of(whole.m, m), parts_of(whole.n, n),
                          splits_k_ ? parts_of(whole.k, k) : 1};
        // Shares that the caller has fixed stand, even if there are more of them than cores.
        const int64_t used = parts.m * parts.n * parts.k;
        // Many kernels have no code for tails, so even shares are worth half as much work again.
        const int64_t weight = whole.m % m == 0 && whole.n % n == 0 ? 2 : 3;
        // A kernel that fixes its tiles places them itself, and often only down a single column.
        const bool has_columns = fixed_.n > 0 && n > fixed_.n;
        const std::tuple cost{std::max<int64_t>(used, cores_), weight * m * n * k, has_columns,
                              (m + n) * k};
        if (cost >= best) continue;
        best = cost;
        parts_ = parts;
        plan_.usedCoreNum = field(std::min<int64_t>(used, cores_));
        plan_.singleCoreM = field(m), plan_.singleCoreN = field(n), plan_.singleCoreK = field(k);
      }
    }
    return true;
  }

  // The largest tile up to `most`, or one over half as large that leaves no tail.
  int64_t tile(int64_t Sizes::* axis, int64_t size, int64_t most, int64_t unit) const {
    if (fixed_.*axis > 0) return fixed_.*axis;
    most =
        held(std::min(most, round_up(size, unit)), tile_range_.least.*axis, tile_range_.most.*axis);
    most = std::max(unit, most / unit * unit);
    for (int64_t even = most; 2 * even > most && even >= tile_range_.least.*axis; even -= unit) {
      if (size % even == 0) return even;
    }
    return most;
  }

  bool choose_tiles() {
    AscendC::tiling::TCubeTiling& p = plan_;
    // A tile in the unified buffer leaves room for the kernel's own buffers.
    const bool is_local = c_.place >= TPosition::VECIN && c_.place <= TPosition::VECCALC;
    const int64_t area = std::min(l0c_ / 4, is_local ? ub_ / 3 * 8 / c_.bits : l0c_);
    const int64_t n_unit = std::max(unit_of(b_, !b_.transposed), unit_of(c_, true));
    const int64_t m =
        tile(&Sizes::m, p.singleCoreM, std::min<int64_t>(128, area / std::max(n_unit, fixed_.n)),
             unit_of(a_, a_.transposed));
    const int64_t n = tile(&Sizes::n, p.singleCoreN, std::min<int64_t>(256, area / m), n_unit);
    const int64_t widest = std::max(m * a_.bits, n * b_.bits);
    const int64_t k =
        tile(&Sizes::k, p.singleCoreK, std::min(kL0Bytes, l1_ / 2) * 4 / widest, unit_of(a_, true));
    const int64_t a_bytes = m * k * a_.bits / 8, b_bytes = k * n * b_.bits / 8;
    if (m * n * 4 > l0c_ || std::max(a_bytes, b_bytes) > kL0Bytes || a_bytes + b_bytes > l1_ ||
        (p.isBias != 0 && n > 256)) {
      return false;
    }
    p.baseM = field(m), p.baseN = field(n), p.baseK = field(k);
    p.dbL0A = 2 * a_bytes <= kL0Bytes ? 2 : 1;
    p.dbL0B = 2 * b_bytes <= kL0Bytes ? 2 : 1;
    p.dbL0C = p.stepM = p.stepN = p.stepKa = p.stepKb = 1;
    p.batchM = p.batchN = p.singleBatchM = p.singleBatchN = 1;
    p.depthA1 = p.depthB1 = 2 * (a_bytes + b_bytes) <= l1_ ? 2 : 1;
    // L1 keeps the core's whole share if that fits.
    const Sizes tiles{parts_of(p.singleCoreM, m), parts_of(p.singleCoreN, n),
                      parts_of(p.singleCoreK, k)};
    if ((tiles.m * a_bytes + tiles.n * b_bytes) * tiles.k <= l1_) {
      p.stepM = field(tiles.m), p.stepN = field(tiles.n), p.stepKa = p.stepKb = field(tiles.k);
      p.depthA1 = p.stepM * p.stepKa, p.depthB1 = p.stepN * p.stepKb;
    }
    p.shareL1Size = field(p.depthA1 * a_bytes + p.depthB1 * b_bytes);
    p.shareL0CSize = field(m * n * 4);
    return true;
  }

  Operand a_, b_, c_;
  Sizes shape_, fixed_;
  Range tile_range_;
  int64_t l1_ = 512 << 10, l0c_ = 128 << 10, ub_ = 192 << 10;
};

class MatmulApiTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;
};

class BatchMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;

  int32_t GetCoreNum(int32_t& cores, int32_t& down, int32_t& across, int32_t& batch_m,
                     int32_t& batch_n) const {
    return cores = down = across = batch_m = batch_n = 1, 0;
  }
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;

  int32_t SetDim(int32_t cores) { return cores > 0 ? (cores_ = cores, 0) : -1; }
  int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return single_ = {m, n, k}, 0;
  }
  int32_t SetSingleRange(int32_t most_m = -1, int32_t most_n = -1, int32_t most_k = -1,
                         int32_t least_m = -1, int32_t least_n = -1, int32_t least_k = -1) {
    return single_range_ = {{least_m, least_n, least_k}, {most_m, most_n, most_k}}, 0;
  }
  int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) { return alignment_ = {m, n, k}, 0; }
  void EnableMultiCoreSplitK(bool on) { splits_k_ = on; }
  void SetSplitK(bool on) { splits_k_ = on; }

  // These two tell of the last GetTiling.
  int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const {
    m = plan_.singleCoreM, n = plan_.singleCoreN, k = plan_.singleCoreK;
    return m > 0 ? 0 : -1;
  }
  int32_t GetCoreNum(int32_t& cores, int32_t& down, int32_t& across) const {
    cores = plan_.usedCoreNum, down = field(parts_.m), across = field(parts_.n);
    return cores > 0 ? 0 : -1;
  }
};

}  // namespace matmul_tiling

// The memory that a plan takes. The second form of each is for the kernel's struct.
#define ASCENDRT_PLAN_SIZES(name)                                                                \
  inline int32_t name(optiling::TCubeTiling& plan, matmul_tiling::SysTilingTempBufSize& sizes) { \
    return sizes = {plan.get_shareUbSize(), plan.get_shareL1Size(), plan.get_shareL0CSize()}, 0; \
  }                                                                                              \
  inline int32_t name##V2(TCubeTiling& plan, matmul_tiling::SysTilingTempBufSize& sizes) {       \
    return sizes = {plan.shareUbSize, plan.shareL1Size, plan.shareL0CSize}, 0;                   \
  }
ASCENDRT_PLAN_SIZES(MatmulGetTmpBufSize)
ASCENDRT_PLAN_SIZES(MultiCoreMatmulGetTmpBufSize)
ASCENDRT_PLAN_SIZES(BatchMatmulGetTmpBufSize)
#undef ASCENDRT_PLAN_SIZES
