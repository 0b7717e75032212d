// The Matmul object. The calling core computes each tile straight from the operands, with the
// arithmetic of Mmad and the conversions of Fixpipe. So there is no server: where the chip's cube
// core would serve its vector cores, they do the work themselves, and every call ends at once.
// Included on demand for: (Sparse)?MatmulType MatmulImpl register_matmuls
#pragma once

#define ASCENDRT_HAS_MATMUL

#include "ascendrt/cube/matmul_operands.h"
#include "ascendrt/memory/pipe.h"
#include "ascendrt/sync/cross_core.h"

namespace ascendrt::device {

constexpr MatmulApiStaticTiling static_tiling_of(const MatmulApiStaticTiling& tiling) {
  return tiling;
}
constexpr MatmulApiStaticTiling static_tiling_of(const MatmulConfig& config) {
  MatmulApiStaticTiling tiling;
  tiling.cfg = config;
  return tiling;
}

// With kClient, the object belongs to vector cores unless its configuration says otherwise.
template <bool kClient, class A, class B, class C, class Bias, const auto& kSettings,
          class Callbacks, template <const auto&, class, class, class, class> class Policy>
class MatmulObject {
  using In = typename A::T;
  using Out = typename C::T;
  using Tiles = Policy<kSettings, A, B, C, Bias>;
  static constexpr MatmulApiStaticTiling kStatic = static_tiling_of(kSettings);
  static constexpr MatmulConfig kConfig = kStatic.cfg;
  static constexpr bool kDualMaster = kClient && kConfig.enableMixDualMaster;
  // The vector cores of a block then make one product, which the first of them describes.
  static constexpr bool kShared = kClient && !kDualMaster && A::ibShare && B::ibShare;
  template <auto... kFunctions>
  static constexpr bool kHasAny =
      !std::is_same_v<AscendC::MatmulCallBackFunc<kFunctions...>, AscendC::MatmulCallBackFunc<>>;
  static constexpr bool kCopiesA = kHasAny<nullptr, Callbacks::CopyA1>;
  static constexpr bool kCopiesB = kHasAny<nullptr, Callbacks::CopyB1>;

  ASCENDRT_TAKES(Matmul, In, half, bfloat16_t, float, int8_t, int4b_t);
  static_assert(std::is_same_v<In, typename B::T>,
                "a Matmul of two different types is unsupported on the host device");
  static_assert(!kHasAny<Callbacks::DataCopyOut>,
                "the DataCopyOut callback is unsupported on the host device");
  static_assert(!(kCopiesA || kCopiesB) || (!kClient && kBits<In> >= 16),
                "a copy callback for integers, or outside cube-only mode, is unsupported on the "
                "host device");
  static_assert(!B::kIsSparse || std::is_same_v<In, int8_t>, "a sparse Matmul takes only int8_t");
  static_assert(!kConfig.intraBlockPartSum, "intraBlockPartSum is unsupported on the host device");
  static_assert(A::format != CubeFormat::COLUMN_MAJOR && B::format != CubeFormat::COLUMN_MAJOR &&
                    C::format != CubeFormat::COLUMN_MAJOR,
                "the 910B has no CubeFormat::COLUMN_MAJOR");

 public:
  static constexpr bool kIsServed = kClient && !kDualMaster;

  MatmulObject() {}  // NOLINT(modernize-use-equals-default): the tile is never cleared

  ASCENDRT_OUTLINED void Init(const TCubeTiling* tiling, AscendC::TPipe* /*pipe*/ = nullptr,
                              Site site = {}) {
#define ASCENDRT_FIELD(name) \
  tiling_.name = kStatic.name != -1 ? kStatic.name : (tiling != nullptr ? tiling->name : 0);
    ASCENDRT_CUBE_TILING_FIELDS(ASCENDRT_FIELD)
#undef ASCENDRT_FIELD
    if (kConfig.iterateOrder != IterateOrder::UNDEF) {
      tiling_.iterateOrder = kConfig.iterateOrder == IterateOrder::ORDER_N;
    }
    SetOrgShape(tiling_.M, tiling_.N, tiling_.Ka, tiling_.Kb);
    SetSingleShape(tiling_.singleCoreM, tiling_.singleCoreN, tiling_.singleCoreK);
    if (tiling != nullptr || kStatic.baseM != -1) check_tiles(tiling_, kBits<In>, site);
    if (kCopiesA) staged_a_.reserve(site);
    if (kCopiesB) staged_b_.reserve(site);
  }

  void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
  void SetOrgShape(int m, int n, int ka, int kb, int kc = 0) {
    whole_m_ = m, whole_n_ = n, whole_ka_ = ka, whole_kb_ = kb, c_stride_ = kc;
  }
  void SetSingleShape(int m, int n, int k) { SetTail(m, n, k); }
  void SetTail(int m = -1, int n = -1, int k = -1) {
    m_ = m < 0 ? m_ : m, n_ = n < 0 ? n_ : n, k_ = k < 0 ? k_ : k;
  }

  template <template <class> class Tensor>
  void SetTensorA(const Tensor<In>& matrix, bool transposed = false) {
    a_ = {place_of(matrix), 0, A::format == CubeFormat::NZ, transposed};
    step_ = 0;
  }
  template <template <class> class Tensor>
  void SetTensorB(const Tensor<In>& matrix, bool transposed = false) {
    b_ = {place_of(matrix), 0, B::format == CubeFormat::NZ, transposed};
    step_ = 0;
  }
  template <template <class> class Tensor>
  void SetBias(const Tensor<typename Bias::T>& bias) {
    bias_ = place_of(bias);
    has_bias_ = true;
  }
  void DisableBias() { has_bias_ = false; }
  void ClearBias() { has_bias_ = false; }

  void SetQuantScalar(uint64_t word) { word_ = word, has_words_ = false; }
  template <template <class> class Tensor>
  void SetQuantVector(const Tensor<uint64_t>& words) {
    words_ = place_of(words), has_words_ = true;
  }

  void SetSparseIndex(const GlobalTensor<uint8_t>& indices) {
    static_assert(B::kIsSparse, "SetSparseIndex needs a B of SparseMatmulType");
    indices_ = place_of(indices);
  }

  // The callbacks are given these two.
  void SetUserDefInfo(uint64_t word) { user_words_[0] = word; }
  void SetSelfDefineData(uint64_t word) { user_words_[1] = word; }

  void SetSubBlockIdx(uint8_t index) { sub_block_ = index; }
  uint8_t GetSubBlockIdx() const { return sub_block_ < 0 ? get_subblockid() : sub_block_; }

  ASCENDRT_UNSEEN void SetHF32(bool on = false, int32_t rounding = 0) {
    cube_registers().hf32 = on;
    cube_registers().hf32_ties_away = rounding == 1;
  }

  template <class T>
  void SetWorkspace(const GlobalTensor<T>& workspace) {
    workspace_.SetGlobalBuffer(reinterpret_cast<Out*>(workspace.address_));
  }
  template <class T>
  void SetWorkspace(const T* address, int /*size*/) {
    workspace_.SetGlobalBuffer(reinterpret_cast<Out*>(const_cast<T*>(address)));
  }
  void SetBatchNum(int32_t a, int32_t b) { batch_a_ = a, batch_b_ = b; }

  // A client's Iterate<false> only starts the tiles, which GetTensorC<false> then gives in order.
  template <bool kSync = true>
  ASCENDRT_INLINE bool Iterate(bool accumulates = false, Site site = {}) {
    if (!is_active()) return false;
    if (!kSync && kIsServed) return step_ = 0, fetched_ = 0, true;
    return iterate(accumulates, nullptr, site);
  }

  // The sums are left in L0C, for the caller's own Fixpipe.
  template <bool kSync = true, class T>
  ASCENDRT_INLINE bool Iterate(bool accumulates, const LocalTensor<T>& sums, Site site = {}) {
    const Local place = local_of(sums);
    return is_active() && iterate(accumulates, &place, site);
  }

  template <bool kSync = true, template <class> class Tensor>
  ASCENDRT_INLINE void GetTensorC(const Tensor<Out>& c, uint8_t atomic = 0, bool sequential = false,
                                  Site site = {}) {
    if (!is_active() || (!kSync && kIsServed && !iterate(false, nullptr, site))) return;
    // The server leaves such tiles in the workspace, from where they are copied whole.
    sequential |= !kSync && kIsServed && !place_of(c).is_global();
    write_tile("GetTensorC", place_of(c), sequential ? 0 : c_stride(place_of(c)), atomic, site);
  }

  template <bool kSync = true>
  ASCENDRT_INLINE GlobalTensor<Out> GetTensorC(uint8_t atomic = 0, bool sequential = false,
                                               Site site = {}) {
    const GlobalTensor<Out> c =
        workspace_[sequential ? fetched_++ * tiling_.baseM * tiling_.baseN : 0];
    GetTensorC<kSync>(c, atomic, sequential, site);
    return c;
  }

  ASCENDRT_INLINE void AsyncGetTensorC(const LocalTensor<Out>& c, Site site = {}) {
    GetTensorC<false>(c, 0, true, site);
  }

  template <bool kSync = true, template <class> class Tensor>
  ASCENDRT_INLINE void IterateAll(const Tensor<Out>& c, uint8_t atomic = 0, bool sequential = false,
                                  bool /*will_wait*/ = false, bool is_fake = false,
                                  Site site = {}) {
    meet(0, site);
    if (is_active() && !is_fake && !(kShared && get_subblockid() != 0)) {
      step_ = 0;
      all_tiles("IterateAll", place_of(c), c_stride(place_of(c)), atomic, sequential, site);
    }
    meet(1, site);
  }

  template <bool kSync = true, bool kWillWait = false, template <class> class Tensor,
            bool kForClient = kClient, std::enable_if_t<kForClient, int> = 0>
  ASCENDRT_INLINE void IterateBatch(const Tensor<Out>& c, uint32_t batch_a, uint32_t batch_b,
                                    bool sequential, uint32_t step_a = 0, uint32_t step_b = 0,
                                    uint32_t /*step_c*/ = 0, bool accumulates = false,
                                    uint8_t atomic = 0, Site site = {}) {
    if (!is_active()) return;
    batch(place_of(c), {batch_a, batch_b, step_a, step_b, 0, sequential, accumulates, atomic},
          site);
  }

  template <template <class> class Tensor, bool kForClient = kClient,
            std::enable_if_t<!kForClient, int> = 0>
  ASCENDRT_INLINE void IterateBatch(const Tensor<Out>& c, bool accumulates, uint8_t atomic,
                                    bool sequential, uint32_t step_a = 0, uint32_t step_b = 0,
                                    uint32_t /*step_c*/ = 0, Site site = {}) {
    if (!is_active()) return;
    batch(place_of(c), {batch_a_, batch_b_, step_a, step_b, 0, sequential, accumulates, atomic},
          site);
  }

  // The results go to the workspace.
  template <bool kSync = true, bool kWillWait = false>
  ASCENDRT_INLINE void IterateNBatch(uint32_t rounds, uint32_t batch_a, uint32_t batch_b,
                                     bool sequential, uint32_t step_a = 0, uint32_t step_b = 0,
                                     uint32_t /*step_c*/ = 0, bool accumulates = false,
                                     uint8_t atomic = 0, Site site = {}) {
    fetched_ = 0;
    for (uint32_t round = 0; is_active() && round < rounds; ++round) {
      batch(place_of(workspace_),
            {batch_a, batch_b, step_a, step_b, round, sequential, accumulates, atomic}, site);
    }
  }

  template <bool kSync = true>
  GlobalTensor<Out> GetBatchTensorC(uint32_t batch_a, uint32_t batch_b, bool sequential = false) {
    const uint64_t first = fetched_++ * (batch_a > batch_b ? batch_a : batch_b);
    return workspace_[c_layout(sequential).offset(first, c_size())];
  }

  template <bool kSync = true>
  ASCENDRT_INLINE void GetBatchTensorC(const LocalTensor<Out>& c, uint32_t batch_a,
                                       uint32_t batch_b, bool sequential = false, Site site = {}) {
    if (!is_active()) return;
    const uint64_t count = batch_a > batch_b ? batch_a : batch_b, size = count * c_size();
    if (c_layout(sequential).offset(count, c_size()) != size) {
      fault(site, "GetBatchTensorC of a part of C's heads is unsupported on the host device");
    }
    load_global({"GetBatchTensorC", site, PIPE_MTE2}, local_of(c),
                bytes_of(GetBatchTensorC(batch_a, batch_b, sequential)), size * sizeof(Out));
    order_pipes(PIPE_ALL, PIPE_ALL);
  }

  template <bool kSync = true, class... Arguments>
  ASCENDRT_INLINE auto GetBatchC(const Arguments&... arguments) {
    return GetBatchTensorC<kSync>(arguments...);
  }

  void End() { step_ = 0; }

  // These wait for work that is already done, or concern the server.
  void WaitIterateAll() {}
  void WaitIterateBatch() {}
  void WaitGetTensorC() {}
  void SetLocalWorkspace(const LocalTensor<uint8_t>& /*scratch*/) {}

 private:
  struct Batch {
    uint64_t a, b;            // how many matrices each operand has
    uint64_t step_a, step_b;  // in elements between them, if not 0
    uint64_t round;
    bool sequential, accumulates;
    uint8_t atomic;
  };

  ASCENDRT_INLINE static bool is_active() { return kIsServed ? on_vector_core() : on_cube_core(); }

  // Cores that share one IterateAll meet before it (0) and after it (1).
  ASCENDRT_INLINE static void meet(uint32_t id, Site site) {
    if (!(kShared || kDualMaster) || !has_both_kinds()) return;
    order_pipes(PIPE_ALL, PIPE_ALL);
    const bool sets = kShared || kOnCube == (id == 1);
    if (sets) set_cross_core_flag(kShared ? 1 : 2, kOnCube ? PIPE_FIX : PIPE_MTE3, id, site);
    if (kShared || !sets) wait_cross_core_flag(id, site);
  }

  // In elements between rows, or for NZ in rows between groups.
  ASCENDRT_INLINE uint64_t c_stride(const Place& c) const {
    if (C::format == CubeFormat::NZ) return c.is_global() ? whole_m_ : m_;
    return padded(c_stride_ != 0 ? c_stride_ : (c.is_global() ? whole_n_ : n_));
  }
  ASCENDRT_INLINE static uint64_t padded(uint64_t columns) {
    return C::format == CubeFormat::ND_ALIGN ? whole_blocks(columns * sizeof(Out)) / sizeof(Out)
                                             : columns;
  }

  // Moves on to the next tile that the policy wants, and gives the part of K to sum for it.
  ASCENDRT_OUTLINED bool advance(Extent& depth, Site site) {
    check_tiles(tiling_, kBits<In>, site);
    const uint64_t down = parts_of(m_, tiling_.baseM), across = parts_of(n_, tiling_.baseN);
    const uint64_t slice = kConfig.isPartialOutput ? tiling_.baseK : k_;
    const uint64_t slices = kConfig.isPartialOutput ? parts_of(k_, slice) : 1;
    while (step_ < down * across * slices) {
      const uint64_t tile = step_ / slices, p = step_++ % slices * slice;
      const uint64_t row = tiling_.iterateOrder == 0 ? tile % down : tile / across;
      const uint64_t column = tiling_.iterateOrder == 0 ? tile / down : tile % across;
      if (!Tiles::computes(row, column)) continue;
      rows_ = {row * tiling_.baseM, lesser(tiling_.baseM, m_ - row * tiling_.baseM)};
      columns_ = {column * tiling_.baseN, lesser(tiling_.baseN, n_ - column * tiling_.baseN)};
      depth = {p, lesser(slice, k_ - p)};
      return true;
    }
    return false;
  }

  ASCENDRT_INLINE bool iterate(bool accumulates, const Local* l0c, Site site) {
    static_assert(kConfig.scheduleType == ScheduleType::INNER_PRODUCT && Tiles::kOneTileAtATime,
                  "Iterate with OUTER_PRODUCT or NBuffer33MatmulPolicy is unsupported on the host "
                  "device; IterateAll works");
    static_assert(!kShared && !kDualMaster, "a shared or dual-master Matmul takes only IterateAll");
    return next_tile("Iterate", accumulates, l0c, site);
  }

  ASCENDRT_OUTLINED bool next_tile(const char* name, bool accumulates, const Local* l0c,
                                   Site site) {
    Extent depth{};
    if (!advance(depth, site)) return false;
    order_pipes(PIPE_ALL, PIPE_ALL);
    const Call call{name, site, PIPE_MTE2};
    const uint64_t m = rows_.count, n = columns_.count;
    uint8_t* sums = tile_;
    if (l0c != nullptr) {
      check_memory(call, "result", *l0c, Hardware::L0C);
      const uint64_t bytes = whole_lines(m) * whole_lines(n) * 4;
      sums = accumulates ? update_local(call, *l0c, bytes) : write_local(call, *l0c, bytes);
    }
    if (!accumulates) {
      const Place bias = bias_ + columns_.first * sizeof(typename Bias::T);
      const bool adds = has_bias_ && tiling_.isBias != 0 && depth.first == 0;
      start_tile<Sum<In>, typename Bias::T>(call, sums, m, n, adds ? &bias : nullptr);
    }
    const uint64_t end = depth.first + depth.count;
    const uint64_t most = kCopiesA || kCopiesB ? tiling_.baseK : depth.count;
    for (uint64_t p = depth.first; p < end; p += most) {
      add_product(call, sums, {p, lesser(most, end - p)});
      order_pipes(PIPE_ALL, PIPE_ALL);
    }
    return true;
  }

  // Adds a part of K to the tile's sums. An operand in local memory has the core's own shape.
  ASCENDRT_INLINE void add_product(const Call& call, uint8_t* sums, Extent depth) const {
    const TCubeTiling& t = tiling_;
    const uint64_t i = rows_.first, j = columns_.first, p = depth.first;
    const uint64_t m = rows_.count, n = columns_.count, k = depth.count;
    constexpr uint64_t kThinning = B::kIsSparse ? 2 : 1;
    const bool whole_a = a_.place.is_global(), whole_b = b_.place.is_global();
    TileOperands<In> operands{call,
                              a_.part(whole_a ? whole_m_ : m_, whole_a ? whole_ka_ : k_, i, p),
                              b_.part(parts_of(whole_b ? whole_kb_ : k_, kThinning),
                                      whole_b ? whole_n_ : n_, p / kThinning, j)};
    if constexpr (kCopiesA) {
      operands.a = staged_a_.fetch(Callbacks::CopyA1, a_, i / t.baseM, p / t.baseK, m, k,
                                   user_words_, call.site);
    }
    if constexpr (kCopiesB) {
      operands.b = staged_b_.fetch(Callbacks::CopyB1, b_, p / t.baseK, j / t.baseN, k, n,
                                   user_words_, call.site);
    }
    if constexpr (B::kIsSparse) {
      if (indices_.global == nullptr) fault(call.site, "a sparse Matmul needs SetSparseIndex");
      multiply<In>(sums, m, n, k, SparseOperands{operands, indices_, whole_lines(whole_n_)});
    } else {
      multiply<In>(sums, m, n, k, operands);
    }
  }

  // With a stride of 0, the tile goes to the start of `c`, and is as wide as it really is.
  ASCENDRT_OUTLINED void write_tile(const char* name, const Place& c, uint64_t stride,
                                    uint8_t atomic, Site site) {
    if constexpr (C::pos != TPosition::CO1) {
      order_pipes(PIPE_ALL, PIPE_ALL);
      const Call call{name, site, kOnCube ? PIPE_FIX : PIPE_MTE3};
      const uint64_t m = rows_.count, n = columns_.count;
      const uint64_t row = stride != 0 ? rows_.first : 0, column = stride != 0 ? columns_.first : 0;
      constexpr uint64_t kWidth =
          C::format == CubeFormat::NZ ? group_width<Out>(kConfig.isEnableChannelSplit) : 0;
      if (stride == 0) stride = kWidth != 0 ? whole_lines(m) : padded(n);
      const uint64_t first = kWidth != 0 ? column * stride + row * kWidth : row * stride + column;
      // The padding of an aligned row is written too.
      const bool pads = C::format == CubeFormat::ND_ALIGN && columns_.first + n == n_;
      const Outflow flow{m, pads ? lesser(padded(n), whole_lines(n)) : n,
                         whole_lines(m) * kResultLineBytes,
                         stride * (kWidth != 0 ? kWidth : 1) * sizeof(Out), kWidth};
      const uint8_t* words =
          has_words_ ? read_place(call, words_ + columns_.first * 8, n * 8) : nullptr;
      BlockScope& state = core();
      const Atomic old_atomic = state.atomic;
      const AtomicLoop old_loop = state.atomic_loop;
      // On the chip a client's results are written by another core, with a mode of its own.
      if (atomic != 0 || kIsServed) {
        state.atomic = static_cast<Atomic>(atomic);
        state.atomic_loop = update_atomically<Out>;
      }
      write_results<Out, Sum<In>>(call, c + first * sizeof(Out), tile_, flow,
                                  {kConfig.enableRelu, word_, words});
      state.atomic = old_atomic;
      state.atomic_loop = old_loop;
      order_pipes(PIPE_ALL, PIPE_ALL);
    }
  }

  ASCENDRT_OUTLINED void all_tiles(const char* name, Place c, uint64_t stride, uint8_t atomic,
                                   bool sequential, Site site) {
    while (next_tile(name, false, nullptr, site)) {
      write_tile(name, c, sequential ? 0 : stride, atomic, site);
      if (sequential) c = c + rows_.count * columns_.count * sizeof(Out);
    }
  }

  ASCENDRT_INLINE BatchLayout c_layout(bool sequential) const {
    const TCubeTiling& t = tiling_;
    return {sequential ? LayoutMode::NORMAL : C::layout, t.CLayoutInfoB, t.CLayoutInfoS1,
            t.CLayoutInfoN * t.CLayoutInfoG, t.CLayoutInfoS2};
  }

  // The elements of one dense matrix of a batch of results.
  ASCENDRT_INLINE uint64_t c_size() const {
    return C::format == CubeFormat::NZ ? whole_lines(m_) * whole_lines(n_) : m_ * padded(n_);
  }

  // The operand with fewer matrices is repeated.
  ASCENDRT_OUTLINED void batch(const Place& c, const Batch& p, Site site) {
    const TCubeTiling& t = tiling_;
    const uint64_t count = p.a > p.b ? p.a : p.b;
    if (p.a == 0 || p.b == 0 || count % p.a != 0 || count % p.b != 0) {
      fault(site, "IterateBatch needs one batch to be a multiple of the other, not %lu and %lu",
            p.a, p.b);
    }
    const bool sums_groups = C::layout != LayoutMode::NORMAL && t.CLayoutInfoG == 1 &&
                             (t.ALayoutInfoG > 1 || t.BLayoutInfoG > 1);
    if (p.accumulates || sums_groups) {
      fault(site,
            "IterateBatch with enPartialSum, or with a sum over G, is unsupported on the host "
            "device");
    }
    const BatchLayout left{A::layout, t.ALayoutInfoB, t.ALayoutInfoS,
                           t.ALayoutInfoN * t.ALayoutInfoG, t.ALayoutInfoD};
    const BatchLayout right{B::layout, t.BLayoutInfoB, t.BLayoutInfoS,
                            t.BLayoutInfoN * t.BLayoutInfoG, t.BLayoutInfoD};
    const BatchLayout result = c_layout(p.sequential);
    const bool is_grouped = C::format == CubeFormat::NZ;
    const uint64_t stride =
        is_grouped ? whole_lines(m_) : (result.is_interleaved() ? result.row_stride() : padded(n_));
    const Stored<In> a = a_, b = b_;
    const Place bias = bias_;
    for (uint64_t i = p.round * count; i < (p.round + 1) * count; ++i) {
      a_ = left.member(a, i / (count / p.a), p.step_a, m_, k_);
      b_ = right.member(b, i / (count / p.b), p.step_b, k_, n_);
      if (kConfig.isBiasBatch) bias_ = bias + i * n_ * sizeof(typename Bias::T);
      step_ = 0;
      all_tiles("IterateBatch", c + result.offset(i, c_size()) * sizeof(Out), stride, p.atomic,
                false, site);
    }
    a_ = a, b_ = b, bias_ = bias, step_ = 0;
  }

  TCubeTiling tiling_{};
  uint64_t m_ = 0, n_ = 0, k_ = 0;  // this core's share
  uint64_t whole_m_ = 0, whole_n_ = 0, whole_ka_ = 0, whole_kb_ = 0, c_stride_ = 0;
  Stored<In> a_, b_;
  Staging staged_a_, staged_b_;
  uint64_t user_words_[2] = {};
  int sub_block_ = -1;
  Place bias_, words_, indices_;
  bool has_bias_ = false, has_words_ = false;
  uint64_t word_ = 0;
  GlobalTensor<Out> workspace_;
  uint64_t batch_a_ = 1, batch_b_ = 1;
  uint64_t step_ = 0;     // how many tiles, or slices of tiles, are behind
  uint64_t fetched_ = 0;  // how many results in the workspace have been given out
  Extent rows_{}, columns_{};
  alignas(64) uint8_t tile_[AscendC::TOTAL_L0C_SIZE];
};

// Takes objects, each followed by its tiling, which a lone object may leave for its own Init.
// Gives whether the caller is the server, and so has nothing more to do.
template <class Object, class... Rest>
ASCENDRT_INLINE bool register_matmuls(Site site, Object& object,
                                      const TCubeTiling* tiling = nullptr, Rest&&... rest) {
  if constexpr (Object::kIsServed) {
    mark_vector_work();
    mark_cube_work();
    if (!has_both_kinds()) {
      fault(site,
            "REGIST_MATMUL_OBJ needs a mixed kernel, or ASCENDC_CUBE_ONLY to be defined "
            "before lib/matmul_intf.h is included");
    }
    if (kOnCube) return true;
  }
  object.Init(tiling, nullptr, site);
  if constexpr (sizeof...(rest) != 0) register_matmuls(site, rest...);
  return false;
}

}  // namespace ascendrt::device
