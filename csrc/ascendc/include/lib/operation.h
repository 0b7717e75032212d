// What the functions of the high-level library share: the call, its temporary buffer, and rows of
// local memory that are read and written as floats.
#pragma once

#include "ascendrt/lib/scratch_sizes.h"
#include "ascendrt/memory/pipe.h"
#include "ascendrt/vector/lane_math.h"
#include "ascendrt/vector/mask.h"

// An expression of the element index `i`. The checker's hooks must not see inside it.
#define ASCENDRT_AT(...) [&](uint32_t i) __attribute__((always_inline)) { return __VA_ARGS__; }

namespace ascendrt::lib {

using namespace ascendrt::device;

// Who calls what, and the temporary buffer if one was passed.
struct Request {
  const char* name;
  Site site;
  bool has_buffer = false;
  Local buffer = {};
  uint32_t buffer_bytes = 0;
};

template <class T>
ASCENDRT_INLINE Request with_buffer(const char* name, Site site, const LocalTensor<T>& buffer) {
  return {name, site, true, local_of(buffer), buffer.GetLength()};
}

// Elements in a row. In the NZ format, each 16 of them are `jump` elements after the last 16.
template <class T>
struct Line {
  uint8_t* bytes;
  uint32_t size;
  Local local;
  uint32_t jump = 16;

  ASCENDRT_INLINE uint8_t* address(uint32_t i) const {
    return bytes + (size_t{i} / 16 * jump + i % 16) * sizeof(T);
  }
  ASCENDRT_INLINE T operator[](uint32_t i) const { return peek<T>(address(i)); }
  template <class U>
  ASCENDRT_INLINE void set(uint32_t i, U value) const {
    poke(address(i), static_cast<T>(value));
  }

  // The lanes from element `i` on. Those past the end are 0.
  ASCENDRT_INLINE Floats operator()(uint32_t i) const {
    if (i + kLanes <= size) return convert<float>(load_lanes<T>(address(i), 0));
    uint8_t last[kLanes * sizeof(T)] = {};
    if (i < size) move_bytes(last, address(i), (size - i) * sizeof(T));
    return convert<float>(load_lanes<T>(last, 0));
  }

  template <class Lanes>
  ASCENDRT_INLINE void assign(Lanes lanes_at) const {
    for (uint32_t i = 0; i < size; i += kLanes) {
      uint8_t last[kLanes * sizeof(T)];
      const bool whole = i + kLanes <= size;
      store_lanes<T>(whole ? address(i) : last, 0, convert<Computed<T>>(lanes_at(i)));
      if (!whole) move_bytes(address(i), last, (size - i) * sizeof(T));
    }
  }
};

// `lanes`, which start at element `i`, with `other` in place of those from `size` on.
ASCENDRT_INLINE Floats before(uint32_t size, uint32_t i, Floats lanes, float other) {
  if (i + kLanes <= size) return lanes;
  return lanes_from_bits(i < size ? (1U << (size - i)) - 1 : 0) ? lanes : splat(other);
}

// Eight running sums, however wide the CPU's vectors are, so that every CPU gives the same result.
template <class Lanes>
ASCENDRT_INLINE float sum_of(uint32_t size, Lanes lanes_at) {
  constexpr uint32_t kParts = 8 / kLanes;
  Floats parts[kParts] = {};
  for (uint32_t i = 0; i < size; i += kLanes) {
    parts[i / kLanes % kParts] += before(size, i, lanes_at(i), 0);
  }
  double sum = 0;
  for (uint32_t i = 0; i < 8; ++i) sum += parts[i / kLanes][i % kLanes];
  return static_cast<float>(sum);
}

template <class Lanes>
ASCENDRT_INLINE float largest_of(uint32_t size, Lanes lanes_at) {
  Floats most = splat(-kInfinity);
  for (uint32_t i = 0; i < size; i += kLanes) {
    most = larger(most, before(size, i, lanes_at(i), -kInfinity));
  }
  float largest = most[0];
  for (uint32_t i = 1; i < kLanes; ++i) largest = larger(largest, most[i]);
  return largest;
}

ASCENDRT_INLINE float exponential_of(float x) { return exponential(splat(x))[0]; }

// One call of the library, which the checker takes as one vector instruction.
class Operation {
 public:
  // `needed` bytes must be in the buffer that was passed. Without one, the chip takes what the
  // pipe has left, and works in smaller steps if that is at least `least` bytes.
  ASCENDRT_INLINE explicit Operation(const Request& request, uint32_t needed = 0,
                                     uint32_t least = kBlockBytes)
      : call{request.name, request.site},
        scope_{request.name, request.site},
        buffer_(request.buffer),
        spoiled_(request.has_buffer ? needed : 0) {
    begin(request, needed, least);
  }
  ASCENDRT_INLINE ~Operation() {
    if (spoiled_ != 0) spoil();
  }
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  ASCENDRT_INLINE void require(bool holds, const char* rule) const {
    if (!holds) fault(call.site, "%s: %s", call.name, rule);
  }
  template <class T>
  ASCENDRT_INLINE void require_whole_blocks(uint64_t width) const {
    require(width * sizeof(T) % kBlockBytes == 0, "a row must be a multiple of 32 bytes long");
  }

  // An operand's bytes. A temporary buffer that lies over an operand is left alone.
  template <class T>
  ASCENDRT_INLINE Local operand(const LocalTensor<T>& tensor, uint64_t first, uint64_t count) {
    check_aligned(call, "operand", local_of(tensor));
    const Local at = local_of(tensor) + first * kBits<T> / 8;
    const uint64_t end = at.offset + count * kBits<T> / 8;
    if (at.offset < buffer_.offset + spoiled_ && buffer_.offset < end) spoiled_ = 0;
    return at;
  }

  template <class T>
  ASCENDRT_OUTLINED Line<T> read(const LocalTensor<T>& tensor, uint64_t first, uint32_t count) {
    const Local at = operand(tensor, first, count);
    return {const_cast<uint8_t*>(read_local(call, at, uint64_t{count} * sizeof(T))), count, at};
  }

  template <class T>
  ASCENDRT_OUTLINED Line<T> write(const LocalTensor<T>& tensor, uint64_t first, uint32_t count) {
    const Local at = operand(tensor, first, count);
    return {write_local(call, at, uint64_t{count} * sizeof(T)), count, at};
  }

  // Each of `parts` equal parts of the result is undefined if that part of `from` is.
  template <class T, class S>
  ASCENDRT_OUTLINED Line<T> write(const LocalTensor<T>& tensor, uint64_t first, uint32_t count,
                                  const Line<S>& from, uint32_t parts = 1) {
    if (from.jump != 16 || from.size == 0 || count == 0) return write(tensor, first, count);
    const Local at = operand(tensor, first, count);
    const Span source{from.local, uint64_t{from.size} * sizeof(S)};
    return {write_local(call, at, uint64_t{count} * sizeof(T), parts, source), count, at};
  }

  // A row's one result, `copies` times over.
  template <class T, class S>
  ASCENDRT_INLINE void put(const LocalTensor<T>& tensor, uint64_t row, Given<T> value,
                           const Line<S>& from, uint32_t copies = 1) {
    const Line<T> to = write(tensor, row * copies, copies, from);
    fill_bytes(to.bytes, copies * sizeof(T), bits_of(value), sizeof(T));
  }

  template <class T>
  ASCENDRT_INLINE T get(const LocalTensor<T>& tensor, uint64_t index) {
    return read(tensor, index, 1)[0];
  }

  const Call call;

 private:
  ASCENDRT_OUTLINED static void begin(const Request& request, uint32_t needed, uint32_t least) {
    core().reset_mask();
    if (request.has_buffer && request.buffer_bytes < needed) {
      fault(request.site, "%s needs a temporary buffer of at least %u bytes, and was given %u",
            request.name, needed, request.buffer_bytes);
    }
    if (request.has_buffer || needed == 0 || AscendC::GetTPipePtr() == nullptr) return;
    const auto& region = AscendC::GetTPipePtr()->region(AscendC::Hardware::UB);
    if (region.end - region.next < least) {
      fault(request.site,
            "%s takes its temporary memory from what InitBuffer has left, which is %u bytes; "
            "leave %u, or pass a temporary buffer",
            request.name, static_cast<uint32_t>(region.end - region.next), needed);
    }
  }

  // The chip leaves intermediate results here. All ones is a NaN in every floating-point type.
  ASCENDRT_OUTLINED void spoil() const {
    fill_bytes(write_local(call, buffer_, spoiled_), spoiled_, 0xFF, 1);
    spoil_local(call, buffer_, spoiled_);
  }

  LibraryCall scope_;
  Local buffer_;
  uint32_t spoiled_;
};

}  // namespace ascendrt::lib

#define ASCENDRT_UNWRAP(...) __VA_ARGS__

// A function without a temporary buffer. Its lists are in parentheses, and the last one ends with a
// comma. The body has the call as `request`.
#define ASCENDRT_PLAIN(Name, Template, Parameters, ...)                                    \
  template <ASCENDRT_UNWRAP Template>                                                      \
  ASCENDRT_INLINE void Name(ASCENDRT_UNWRAP Parameters ascendrt::device::Site site = {}) { \
    using namespace ascendrt::lib;                                                         \
    if (!on_vector_core()) return;                                                         \
    const Request request{#Name, site};                                                    \
    __VA_ARGS__;                                                                           \
  }

// Both forms of a function: with a temporary buffer between `Before` and `After`, and without.
#define ASCENDRT_LIBRARY(Name, Template, Before, After, ...)                                   \
  ASCENDRT_PLAIN(Name, Template, (ASCENDRT_UNWRAP Before, ASCENDRT_UNWRAP After), __VA_ARGS__) \
  template <ASCENDRT_UNWRAP Template>                                                          \
  ASCENDRT_INLINE void Name(ASCENDRT_UNWRAP Before, const LocalTensor<uint8_t>& buffer,        \
                            ASCENDRT_UNWRAP After ascendrt::device::Site site = {}) {          \
    using namespace ascendrt::lib;                                                             \
    if (!on_vector_core()) return;                                                             \
    const Request request = with_buffer(#Name, site, buffer);                                  \
    __VA_ARGS__;                                                                               \
  }

// Parameters: a tensor, and a scalar that takes no part in deducing its type.
#define ASCENDRT_OF(T) const LocalTensor<T>&
#define ASCENDRT_GIVEN(T) ascendrt::device::Given<T>
