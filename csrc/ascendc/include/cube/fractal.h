// The fractal, in which the cube core moves and multiplies matrices, and that core's registers.
#pragma once

#include "ascendrt/cube/parameters.h"
#include "ascendrt/memory/tensor.h"

namespace ascendrt::device {

// A fractal is 16 lines of one block. One of results is 16 by 16 elements of 4 bytes.
constexpr uint64_t kLines = 16;
constexpr uint64_t kFractalBytes = kLines * kBlockBytes;
constexpr uint64_t kResultLineBytes = 64;

// The elements of a line, which the vendor calls C0.
template <class T>
inline constexpr uint64_t kPerLine = 8 * kBlockBytes / kBits<T>;

ASCENDRT_INLINE constexpr uint64_t parts_of(uint64_t size, uint64_t part) {
  return (size + part - 1) / part;
}
ASCENDRT_INLINE constexpr uint64_t whole_lines(uint64_t rows) {
  return parts_of(rows, kLines) * kLines;
}
ASCENDRT_INLINE constexpr uint64_t lesser(uint64_t a, uint64_t b) { return a < b ? a : b; }

ASCENDRT_INLINE void check_range(const Call& call, const char* field, uint64_t value,
                                 uint64_t most) {
  if (value > most) {
    fault(call.site, "%s takes %s up to %lu, not %lu", call.name, field, most, value);
  }
}

ASCENDRT_INLINE void check_operand(const Call& call, const char* operand, Local at, Hardware memory,
                                   uint32_t alignment) {
  check_memory(call, operand, at, memory);
  check_aligned(call, operand, at, alignment);
}

// The bits of element `index`, and the same for writing. Of two int4b_t the first is the low half.
template <uint32_t kSize>
ASCENDRT_INLINE uint32_t bits_at(const uint8_t* elements, uint64_t index) {
  if constexpr (kSize == 4) return elements[index / 2] >> index % 2 * 4 & 0xF;
  if constexpr (kSize == 8) return elements[index];
  if constexpr (kSize == 16) return peek<uint16_t>(elements + 2 * index);
  return peek<uint32_t>(elements + 4 * index);
}

template <uint32_t kSize>
ASCENDRT_INLINE void set_bits_at(uint8_t* elements, uint64_t index, uint32_t bits) {
  if constexpr (kSize == 4) {
    uint8_t& pair = elements[index / 2];
    pair = index % 2 == 0 ? (pair & 0xF0) | bits : (pair & 0x0F) | bits << 4;
  }
  if constexpr (kSize == 8) elements[index] = bits;
  if constexpr (kSize == 16) poke<uint16_t>(elements + 2 * index, bits);
  if constexpr (kSize == 32) poke<uint32_t>(elements + 4 * index, bits);
}

// A fractal of 16-bit elements, as four squares of 8 by 8. Three rounds of interleaving row i with
// row i + 4 transpose a square.
ASCENDRT_OUTLINED void transpose_fractal(uint8_t* to, const uint8_t* from) {
  using Row __attribute__((vector_size(16))) = uint16_t;
#ifdef __clang__
#define ASCENDRT_PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define ASCENDRT_PICK(a, b, ...) __builtin_shuffle(a, b, Row{__VA_ARGS__})
#endif
  for (uint64_t square = 0; square < 4; ++square) {
    Row rows[2][8];
    for (int i = 0; i < 8; ++i) {
      rows[0][i] = peek<Row>(from + (square / 2 * 8 + i) * kBlockBytes + square % 2 * sizeof(Row));
    }
    for (int round = 0; round < 3; ++round) {
      const Row* in = rows[round % 2];
      Row* out = rows[1 - round % 2];
      for (uint64_t i = 0; i < 4; ++i) {
        out[2 * i] = ASCENDRT_PICK(in[i], in[i + 4], 0, 8, 1, 9, 2, 10, 3, 11);
        out[2 * i + 1] = ASCENDRT_PICK(in[i], in[i + 4], 4, 12, 5, 13, 6, 14, 7, 15);
      }
    }
    for (int i = 0; i < 8; ++i) {
      poke(to + (square % 2 * 8 + i) * kBlockBytes + square / 2 * sizeof(Row), rows[1][i]);
    }
  }
#undef ASCENDRT_PICK
}

// They belong to one core, and last from call to call.
struct CubeRegisters {
  struct Image {
    uint16_t height = 0;
    uint16_t width = 0;
    uint8_t pads[4] = {};  // left, right, top, bottom
  };

  Image images[2];
  uint32_t pad_bits = 0;
  uint32_t boundary = 0;
  AscendC::LoadDataRepeatParam repeat;
  bool hf32 = false;
  bool hf32_ties_away = false;
  uint16_t matrices = 1;
  uint16_t src_matrix_stride = 0;
  uint16_t dst_matrix_stride = 0;
  uint64_t quantization = 0;
  uint64_t column_words = 0;  // an offset in the fixpipe buffer
};

ASCENDRT_OUTLINED CubeRegisters& cube_registers() {
  static_assert(sizeof(CubeRegisters) <= sizeof(BlockScope::cube_registers));
  BlockScope& state = core();
  auto& registers = *reinterpret_cast<CubeRegisters*>(state.cube_registers);
  if (!state.cube_ready) registers = {};
  state.cube_ready = true;
  return registers;
}

// The indices of a sparse B lie beyond the last memory that a kernel can name, at a quarter of
// their elements' offset in L0B.
ASCENDRT_INLINE uint8_t* sparse_indices(uint64_t offset) {
  return base_of(Hardware::FIXBUF) + capacity_of(Hardware::FIXBUF) + offset / 4;
}

}  // namespace ascendrt::device
