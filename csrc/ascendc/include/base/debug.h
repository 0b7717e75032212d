// Assertions and DumpTensor.
#pragma once

#include "ascendrt/base/print.h"
#include "ascendrt/vector/cast.h"

namespace AscendC {

struct ShapeInfo {
  ShapeInfo() = default;
  ShapeInfo(uint8_t rank, const uint32_t* extents, DataFormat format = DataFormat::ND)
      : shapeDim(rank < K_MAX_SHAPE_DIM ? rank : K_MAX_SHAPE_DIM), dataFormat(format) {
    for (uint8_t axis = 0; axis != shapeDim; ++axis) shape[axis] = extents[axis];
  }
  ShapeInfo(uint8_t rank, const uint32_t* extents, uint8_t original_rank, const uint32_t* original,
            DataFormat format)
      : ShapeInfo(rank, extents, format) {
    originalShapeDim = original_rank < K_MAX_SHAPE_DIM ? original_rank : K_MAX_SHAPE_DIM;
    for (uint8_t axis = 0; axis != originalShapeDim; ++axis) originalShape[axis] = original[axis];
  }

  uint8_t shapeDim = 0;
  uint32_t shape[K_MAX_SHAPE_DIM > 0 ? K_MAX_SHAPE_DIM : 1] = {};
  uint8_t originalShapeDim = 0;
  uint32_t originalShape[K_MAX_SHAPE_DIM > 0 ? K_MAX_SHAPE_DIM : 1] = {};
  DataFormat dataFormat = DataFormat::ND;
};

}  // namespace AscendC

namespace ascendrt::device {

// Host code in the same file may use these macros too.
[[noreturn]] ASCENDRT_COLD void fail_assertion(Site site, const char* condition, const char* format,
                                               const Printable* values) {
  Text text;
  text.add("assertion failed: %s%s", condition, *format != '\0' ? ": " : "");
  format_all(text, format, values);
  if (ascendrt_block != nullptr) ascendrtKernelFault(site.file, site.line, text.data());
  __builtin_printf("%s:%u: %s\n", site.file, site.line, text.data());
  __builtin_abort();
}

template <class... Values>
[[noreturn]] ASCENDRT_INLINE void assertion_failed(Site site, const char* condition,
                                                   const char* format = "", Values... values) {
  const Printable list[] = {Printable(values)..., Printable()};
  fail_assertion(site, condition, format, list);
}

// With a shape, each row of its last axis has a line.
template <class T>
ASCENDRT_COLD void dump(const uint8_t* elements, const char* position, uint32_t label,
                        uint32_t count, const AscendC::ShapeInfo& shape) {
  const uint32_t row = shape.shapeDim != 0 ? shape.shape[shape.shapeDim - 1] : 0;
  Text text;
  text.add("DumpTensor: desc=%u, block=%u, data_type=%s, position=%s, dump_size=%u\n[", label,
           ascendrt_block->index, type_name<T>(), position, count);
  for (uint32_t i = 0; i < count; ++i) {
    const T value = peek<T>(elements + i * sizeof(T));
    const char* gap = i == 0 ? "" : row != 0 && i % row == 0 ? ",\n " : ", ";
    if constexpr (std::is_unsigned_v<T>) {
      text.add("%s%llu", gap, static_cast<unsigned long long>(value));
    } else if constexpr (std::is_integral_v<T>) {
      text.add("%s%lld", gap, static_cast<long long>(value));
    } else {
      text.add("%s%g", gap, static_cast<double>(value));
    }
  }
  text.add("]\n");
  text.print();
}

constexpr char kPositions[][8] = {"GM", "UB", "L1", "L0A", "L0B", "L0C", "BIAS", "FIXBUF"};

template <class T>
void DumpTensor(const LocalTensor<T>& tensor, uint32_t label, uint32_t count,
                const AscendC::ShapeInfo& shape = {}, Site site = {}) {
  const Local at = local_of(tensor);
  // Looking at junk is what a dump is for, so the checker is not told.
  dump<T>(locate({"DumpTensor", site}, at, count * sizeof(T)), kPositions[index_of(at.memory)],
          label, count, shape);
}

template <class T>
void DumpTensor(const GlobalTensor<T>& tensor, uint32_t label, uint32_t count,
                const AscendC::ShapeInfo& shape = {}, Site site = {}) {
  report(tensor.address_, count * sizeof(T), ASCENDRT_ACCESS_READ, site);
  dump<T>(bytes_of(tensor), "GM", label, count, shape);
}

template <class Tensor>
void DumpAccChkPoint(const Tensor& tensor, uint32_t label, uint32_t first, uint32_t count,
                     Site site = {}) {
  DumpTensor(tensor[first], label, count, {}, site);
}

// From a pointer into any memory.
template <class T>
ASCENDRT_OUTLINED void asc_dump(const T* elements, uint32_t label, uint32_t count, Site site = {}) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(elements);
  for (int index = index_of(Hardware::UB); index < kMemories; ++index) {
    const auto memory = static_cast<Hardware>(index);
    const Local at{reinterpret_cast<uint64_t>(bytes) - reinterpret_cast<uint64_t>(base_of(memory)),
                   memory};
    if (at.offset >= capacity_of(memory)) continue;
    const uint8_t* located = locate({"asc_dump", site}, at, count * sizeof(T));
    return dump<T>(located, kPositions[index], label, count, {});
  }
  report(bytes, count * sizeof(T), ASCENDRT_ACCESS_READ, site);
  dump<T>(bytes, "GM", label, count, {});
}

}  // namespace ascendrt::device

using ascendrt::device::asc_dump;

#define ASCENDRT_DUMP(name)                                                                        \
  template <class T>                                                                               \
  void name(const T* elements, uint32_t label, uint32_t count, ascendrt::device::Site site = {}) { \
    asc_dump(elements, label, count, site);                                                        \
  }
ASCENDRT_DUMP(asc_dump_gm)
ASCENDRT_DUMP(asc_dump_ubuf)
ASCENDRT_DUMP(asc_dump_l1buf)
ASCENDRT_DUMP(asc_dump_cbuf)
#undef ASCENDRT_DUMP

namespace AscendC {
using ascendrt::device::DumpAccChkPoint;
using ascendrt::device::DumpTensor;
}  // namespace AscendC

// A format and its values may follow the condition.
#define ascendc_assert(condition, ...) \
  ((condition) ? void() : ::ascendrt::device::assertion_failed({}, #condition, ##__VA_ARGS__))

#ifndef ASSERT
#define ASSERT(condition) ascendc_assert(condition)
#endif
#define ASCENDC_ASSERT(condition, ...) ascendc_assert(condition)
#define ASCENDC_DEBUG_ASSERT(condition, ...) ascendc_assert(condition)
// It prints only in the vendor's CPU debugger.
#define KERNEL_LOG(level, ...)

#if !defined(assert) && defined(NDEBUG)
#define assert(...) void()
#elif !defined(assert)
#define assert(...) ascendc_assert(__VA_ARGS__)
#endif
