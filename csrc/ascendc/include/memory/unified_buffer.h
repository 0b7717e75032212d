// The unified buffer. Operations name it by offset, and reach it only through the checks here.
#pragma once

#include "ascendrt/base/block.h"
#include "ascendrt/base/bytes.h"

namespace ascendrt::device {

// Fresh memory holds all ones (NaN, or -1), so a kernel that counts on zeros fails here as it may
// on the chip. It is filled as a block first reaches it: a small kernel pays for little.
ASCENDRT_OUTLINED void extend_unified(const Call& call, uint64_t offset, uint64_t size) {
  constexpr uint64_t kStep = 2048;
  const uint64_t limit = ascendrt_block->unified_bytes;
  if (offset > limit || size > limit - offset) {
    fault(call.site, "%s reaches past the %lu KiB unified buffer: %lu bytes at offset %lu",
          call.name, limit / 1024, size, offset);
  }
  const uint64_t ready = core().unified_ready;
  const uint64_t wanted = (offset + size + kStep - 1) / kStep * kStep;
  const uint64_t end = wanted < limit ? wanted : limit;
  if (end <= ready) return;
  fill_bytes(ascendrt_block->unified_buffer + ready, end - ready, 0xFF, 1);
  core().unified_ready = end;
}

ASCENDRT_UNSEEN uint8_t* reach(const Call& call, uint64_t offset, uint64_t size) {
  const uint64_t ready = core().unified_ready;
  if (__builtin_expect(offset > ready || size > ready - offset, 0)) {
    extend_unified(call, offset, size);
  }
  return ascendrt_block->unified_buffer + offset;
}

ASCENDRT_INLINE void check_aligned(const Call& call, const char* operand, uint64_t offset,
                                   uint32_t alignment = kBlockBytes) {
  if (offset % alignment != 0) {
    fault(call.site, "%s needs its %s %u-byte aligned, but it is at unified buffer offset %lu",
          call.name, operand, alignment, offset);
  }
}

ASCENDRT_OUTLINED uint8_t* reach_aligned(const Call& call, const char* operand, uint64_t offset,
                                         uint64_t size) {
  check_aligned(call, operand, offset);
  return reach(call, offset, size);
}

// The address that a kernel may cast to a pointer. Nothing tells where that goes, so the whole
// buffer is made ready.
ASCENDRT_OUTLINED uint64_t unified_address(uint64_t offset) {
  const uint8_t* base = reach({"GetPhyAddr", {}}, 0, ascendrt_block->unified_bytes);
  return reinterpret_cast<uint64_t>(base) + offset;
}

// On the chip an address is its offset, so kernels pass either, and may cut one to 32 bits.
ASCENDRT_UNSEEN uint64_t unified_offset(uint64_t address) {
  const uint32_t limit = ascendrt_block->unified_bytes;
  const auto offset =
      static_cast<uint32_t>(address - reinterpret_cast<uint64_t>(ascendrt_block->unified_buffer));
  return address > limit && offset <= limit ? offset : address;
}

// The chip drops the rest of a length that is not whole units, in silence. That is nearly always
// a bug, so it is a fault unless the kernel asks for the chip's way.
ASCENDRT_INLINE uint64_t whole_units([[maybe_unused]] const Call& call, uint64_t bytes,
                                     uint32_t unit, [[maybe_unused]] const char* advice) {
#ifndef ASCENDRT_ROUND_DOWN
  if (bytes % unit != 0) {
    fault(call.site,
          "%s takes whole %u-byte blocks only, but was given %lu bytes, of which the chip would "
          "drop the last %lu; %s, or define ASCENDRT_ROUND_DOWN if that is meant",
          call.name, unit, bytes, bytes % unit, advice);
  }
#endif
  return bytes / unit;
}

}  // namespace ascendrt::device
