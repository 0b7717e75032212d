// Fixpipe: results leave L0C, and are rectified, converted and laid out on the way.
// Included on demand for: Fixpipe\w* SetFix[Pp]ipe\w+ DataCopyCO12DstParams QuantMode_t CO2Layout
// Included on demand for: CFG_NZ CFG_ROW_MAJOR
#pragma once

#include "ascendrt/cube/fractal.h"
#include "ascendrt/memory/data_copy.h"
#include "ascendrt/vector/elementwise.h"

namespace ascendrt::device {

constexpr uint64_t kMostColumns = 4095;

struct Conversion {
  bool rectifies;
  uint64_t word;                // the scale, shift, offset and sign
  const uint8_t* column_words;  // one for each column in place of `word`, or null
};

ASCENDRT_INLINE constexpr bool is_by_column(QuantMode_t mode) {
  return mode == VDEQF16 || mode == VQF322B8_PRE || mode == VREQ8;
}

// The mode that makes To of From, in its form with a single word.
template <class To, class From>
constexpr QuantMode_t mode_between() {
  constexpr bool kFromFloat = std::is_same_v<From, float>;
  if (sizeof(To) == 1) return kFromFloat ? QF322B8_PRE : REQ8;
  if (std::is_same_v<To, half>) return kFromFloat ? F322F16 : DEQF16;
  return std::is_same_v<To, bfloat16_t> ? F322BF16 : NoQuant;
}

template <class To, class From>
ASCENDRT_INLINE void quantize(uint8_t* to, From value, uint64_t word) {
  const auto held = [](auto x, int low, int high) { return x < low ? low : (x > high ? high : x); };
  if constexpr (std::is_same_v<From, int32_t>) {
    if ((word >> 36 & 1) != 0) value = held(value >> ((word >> 32 & 15) + 1), INT16_MIN, INT16_MAX);
  }
  const float scaled =
      static_cast<float>(value) * bit_cast<float>(static_cast<uint32_t>(word) & ~0x1FFFU);
  if constexpr (sizeof(To) == 2) {
    poke<half>(to, scaled);
  } else {
    const int offset = static_cast<int>((word >> 37 & 0x1FF) ^ 0x100) - 0x100;
    const int whole =
        scaled != scaled ? 0 : static_cast<int>(__builtin_rintf(held(scaled, -256, 255)));
    const bool is_signed = (word >> 46 & 1) != 0;
    *to = is_signed ? held(whole + offset, INT8_MIN, INT8_MAX) : held(whole + offset, 0, UINT8_MAX);
  }
}

// Converts a line of 16 results, of which the first is in `column` and `count` are wanted.
template <class To, class From>
ASCENDRT_INLINE void convert_line(uint8_t* to, const uint8_t* from, const Conversion& conversion,
                                  uint64_t column, uint64_t count) {
  constexpr QuantMode_t kMode = mode_between<To, From>();
  if constexpr (kMode == NoQuant || kMode == F322F16 || kMode == F322BF16) {
    for (uint64_t j = 0; j < kLines; j += kLanes) {
      const auto lanes = load_lanes<From>(from, j);
      store_lanes<To>(to, j, conversion.rectifies ? rectified(lanes) : lanes);
    }
  } else {
    for (uint64_t j = 0; j < count; ++j) {
      const auto value = peek<From>(from + j * sizeof(From));
      const uint8_t* words = conversion.column_words;
      quantize<To, From>(
          to + j * sizeof(To), conversion.rectifies && value < 0 ? 0 : value,
          words != nullptr ? peek<uint64_t>(words + (column + j) * 8) : conversion.word);
    }
  }
  if (std::is_same_v<To, half> && ascendrt_block->saturate != 0) {
    for (uint64_t j = 0; j < count; ++j) saturate(Result::kHalf, to + j * sizeof(To));
  }
}

// Global memory, or else a local one.
struct Place {
  ASCENDRT_INLINE Place operator+(uint64_t bytes) const {
    return {is_global() ? global + bytes : nullptr, local + bytes};
  }
  ASCENDRT_INLINE bool is_global() const { return local.memory == Hardware::GM; }

  // Only a write to global memory obeys the core's atomic mode.
  ASCENDRT_OUTLINED void write(const Call& call, const uint8_t* from, uint64_t bytes) const {
    if (!is_global()) return move_bytes(write_local(call, local, bytes), from, bytes);
    const BlockScope& state = core();
    const bool is_plain = state.atomic == Atomic::kNone;
    report(call, global, bytes, is_plain ? ASCENDRT_ACCESS_WRITE : ASCENDRT_ACCESS_ACCUMULATE);
    if (is_plain) return move_bytes(global, from, bytes);
    state.atomic_loop(state.atomic, global, from, bytes, call);
  }

  uint8_t* global = nullptr;
  Local local{0, Hardware::GM};
};

template <class T>
ASCENDRT_INLINE Place place_of(const GlobalTensor<T>& tensor) {
  return {bytes_of(tensor)};
}
template <class T>
ASCENDRT_INLINE Place place_of(const LocalTensor<T>& tensor) {
  return {nullptr, local_of(tensor)};
}

// How a matrix of results is written. Strides are in bytes.
struct Outflow {
  uint64_t rows;
  uint64_t columns;
  uint64_t src_stride;  // between groups of 16 columns
  uint64_t dst_stride;  // between rows, or between groups
  uint64_t width;       // of a group in the destination; 0 writes plain rows
};

template <class To>
ASCENDRT_INLINE constexpr uint64_t group_width(bool splits_channels) {
  return sizeof(To) == 1 ? 32 : (splits_channels ? 8 : kLines);
}

template <class To, class From>
ASCENDRT_OUTLINED void write_results(const Call& call, const Place& dst, const uint8_t* results,
                                     const Outflow& flow, const Conversion& conversion) {
  static_assert(kOneOf<From, float, int32_t> &&
                    (kOneOf<To, From, half, int8_t, uint8_t> ||
                     (std::is_same_v<To, bfloat16_t> && std::is_same_v<From, float>)),
                "Fixpipe cannot make this type of that one on the chip");
  const uint64_t unit = flow.width == 0 ? 1 : lesser(flow.width, kLines);
  const uint64_t columns = parts_of(flow.columns, unit) * unit;
  count_moved(Hardware::L0C, dst.local.memory, flow.rows * columns * sizeof(To));
  uint8_t row[whole_lines(kMostColumns) * sizeof(To)];
  if (columns > flow.columns) fill_bytes(row, columns * sizeof(To), 0, 1);
  for (uint64_t i = 0; i < flow.rows; ++i) {
    for (uint64_t j = 0; j < flow.columns; j += kLines) {
      convert_line<To, From>(row + j * sizeof(To),
                             results + j / kLines * flow.src_stride + i * kResultLineBytes,
                             conversion, j, lesser(kLines, flow.columns - j));
    }
    if (flow.width == 0) (dst + i * flow.dst_stride).write(call, row, columns * sizeof(To));
    for (uint64_t j = 0; flow.width != 0 && j < columns; j += flow.width) {
      // The last group of bytes may be half as wide as the others.
      const uint64_t bytes = lesser(flow.width, columns - j) * sizeof(To);
      (dst + (j / flow.width * flow.dst_stride + i * bytes))
          .write(call, row + j * sizeof(To), bytes);
    }
  }
}

// `words` holds the columns' words, in the modes that have them. Without a tensor of them, they
// are those that SetFixPipeConfig points at.
template <class To, class From>
ASCENDRT_OUTLINED void fixpipe(const char* name, const Place& dst, Local src, Local words,
                               const AscendC::FixpipeParamsV220& p, bool to_rows, Site site) {
  if (p.mSize == 0 || p.nSize == 0 || (to_rows && p.ndNum == 0)) return;
  if (p.unitFlag != 0) order_pipes(PIPE_M, PIPE_FIX);
  const Call call{name, site, PIPE_FIX};
  check_operand(call, "source", src, Hardware::L0C, kResultLineBytes);
  if (!dst.is_global()) check_operand(call, "destination", dst.local, Hardware::L1, kBlockBytes);
  check_range(call, "nSize", p.nSize, kMostColumns);
  if (to_rows) check_range(call, "mSize", p.mSize, 8192);
  if (p.quantPre - is_by_column(p.quantPre) != mode_between<To, From>()) {
    fault(site,
          "%s was given a quantPre that does not convert its source's type to its "
          "destination's; the chip does not deduce the mode",
          name);
  }
  // The words are copied first, since the result may be written over them.
  uint8_t kept[(sizeof(To) < 4 ? kMostColumns : 1) * sizeof(uint64_t)];
  if (is_by_column(p.quantPre)) {
    if (words.memory == Hardware::GM) words = {cube_registers().column_words, Hardware::FIXBUF};
    move_bytes(kept, read_local(call, words, p.nSize * sizeof(uint64_t)),
               p.nSize * sizeof(uint64_t));
    locate(call, {0, Hardware::FIXBUF},
           lesser(p.nSize * sizeof(uint64_t), capacity_of(Hardware::FIXBUF)));
  }
  const Conversion conversion{p.reluEn, p.deqScalar, is_by_column(p.quantPre) ? kept : nullptr};
  const Outflow flow{p.mSize, p.nSize, p.srcStride * kResultLineBytes,
                     p.dstStride * (to_rows ? sizeof(To) : uint64_t{kBlockBytes}),
                     to_rows ? 0 : group_width<To>(p.isChannelSplit)};
  for (uint64_t matrix = 0; matrix < (to_rows ? p.ndNum : 1); ++matrix) {
    const Local first = src + matrix * p.srcNdStride * kLines * kResultLineBytes;
    for (uint64_t group = 0; group < parts_of(p.nSize, kLines); ++group) {
      read_local(call, first + group * flow.src_stride, p.mSize * kResultLineBytes);
    }
    write_results<To, From>(call, dst + matrix * p.dstNdStride * sizeof(To), locate(call, first, 1),
                            flow, conversion);
  }
}

// L1 always gets groups of columns.
template <class To, class From, const AscendC::FixpipeConfig& kConfig>
ASCENDRT_INLINE void fixpipe_as(const Place& dst, Local src, Local words,
                                const AscendC::FixpipeParamsV220& params, Site site) {
  static_assert(kConfig.format != AscendC::CO2Layout::COLUMN_MAJOR,
                "the 910B's Fixpipe cannot write columns");
  const bool to_rows = dst.is_global() && kConfig.format == AscendC::CO2Layout::ROW_MAJOR;
  if (on_cube_core()) fixpipe<To, From>("Fixpipe", dst, src, words, params, to_rows, site);
}

template <class To, class From, const AscendC::FixpipeConfig& kConfig = AscendC::CFG_ROW_MAJOR,
          template <class> class Tensor>
ASCENDRT_INLINE void Fixpipe(const Tensor<To>& dst, const LocalTensor<From>& src,
                             const AscendC::FixpipeParamsV220& params, Site site = {}) {
  fixpipe_as<To, From, kConfig>(place_of(dst), local_of(src), {0, Hardware::GM}, params, site);
}

template <class To, class From, const AscendC::FixpipeConfig& kConfig = AscendC::CFG_ROW_MAJOR,
          class Word = uint64_t, template <class> class Tensor>
ASCENDRT_INLINE void Fixpipe(const Tensor<To>& dst, const LocalTensor<From>& src,
                             const LocalTensor<Word>& scales,
                             const AscendC::FixpipeParamsV220& params, Site site = {}) {
  fixpipe_as<To, From, kConfig>(place_of(dst), local_of(src), local_of(scales), params, site);
}

// The same instruction, with the rest of its parameters in the core's registers.
template <class To, class From>
ASCENDRT_OUTLINED void copy_results(const Place& dst, Local src,
                                    const AscendC::DataCopyCO12DstParams& p, Site site) {
  const CubeRegisters& registers = cube_registers();
  const AscendC::FixpipeParamsV220 params(
      p.nSize, p.mSize, p.srcStride, p.dstStride, p.reluPre != 0, p.quantPre,
      static_cast<int64_t>(registers.quantization), registers.matrices, registers.src_matrix_stride,
      registers.dst_matrix_stride, p.unitFlag, p.channelSplit);
  fixpipe<To, From>("DataCopy", dst, src, {registers.column_words, Hardware::FIXBUF}, params,
                    p.nz2ndEn && dst.is_global(), site);
}

template <class To, class From, template <class> class Tensor>
ASCENDRT_INLINE void DataCopy(const Tensor<To>& dst, const LocalTensor<From>& src,
                              const AscendC::DataCopyCO12DstParams& params, Site site = {}) {
  if (on_cube_core()) copy_results<To, From>(place_of(dst), local_of(src), params, site);
}

}  // namespace ascendrt::device

namespace AscendC {

using ascendrt::device::DataCopy;
using ascendrt::device::Fixpipe;

ASCENDRT_UNSEEN void SetFixpipeNz2ndFlag(uint16_t matrices, uint16_t src_stride,
                                         uint16_t dst_stride) {
  ascendrt::device::CubeRegisters& registers = ascendrt::device::cube_registers();
  registers.matrices = matrices;
  registers.src_matrix_stride = src_stride;
  registers.dst_matrix_stride = dst_stride;
}

ASCENDRT_UNSEEN void SetFixpipePreQuantFlag(uint64_t word) {
  ascendrt::device::cube_registers().quantization = word;
}

template <class T, bool kForRelu = false>
ASCENDRT_UNSEEN void SetFixPipeConfig(const LocalTensor<T>& words, bool /*unit_flag*/ = false) {
  static_assert(!kForRelu, "the 910B's fixpipe has no slopes for each column");
  ascendrt::device::cube_registers().column_words = ascendrt::device::local_of(words).offset;
}

}  // namespace AscendC
