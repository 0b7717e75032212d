// The gate to a core's local memories. Every operation gets its pointers here, and says which
// bytes it reads or writes on which pipe, so the checker needs no code for each operation.
#pragma once

#include "ascendrt/memory/global_memory.h"

namespace ascendrt::device {

// By Hardware. The cube's memories lie one after the other; the chip gives the unified buffer's
// size.
constexpr char kMemoryNames[][16] = {"global memory", "unified buffer", "L1 buffer",
                                     "L0A buffer",    "L0B buffer",     "L0C buffer",
                                     "bias table",    "fixpipe buffer"};
constexpr uint32_t kMemoryKiB[] = {0, 0, 512, 64, 64, 128, 1, 2};

ASCENDRT_INLINE constexpr int index_of(Hardware memory) { return static_cast<int>(memory); }

ASCENDRT_UNSEEN uint32_t capacity_of(Hardware memory) {
  if (memory == Hardware::UB) return ascendrt_block->unified_bytes;
  return kMemoryKiB[index_of(memory)] * 1024;
}

ASCENDRT_UNSEEN uint8_t* base_of(Hardware memory) {
  if (memory == Hardware::UB) return ascendrt_block->unified_buffer;
  uint8_t* base = ascendrt_block->cube_memory;
  for (int before = 0; before < index_of(memory); ++before) base += kMemoryKiB[before] << 10;
  return base;
}

// Fresh memory holds all ones (NaN, or -1), so a kernel that counts on zeros fails here as it may
// on the chip. It is filled as a block first reaches it: a small kernel pays for little.
ASCENDRT_PREBUILT void extend_local(const Call& call, Local at, uint64_t bytes) {
  constexpr uint64_t kStep = 2048;
  const int memory = index_of(at.memory);
  const uint64_t limit = capacity_of(at.memory);
  if (at.offset > limit || bytes > limit - at.offset) {
    fault(call.site, "%s reaches past the %lu KiB %s: %lu bytes at offset %lu", call.name,
          limit / 1024, kMemoryNames[memory], bytes, at.offset);
  }
  uint8_t* base = core().local_base[memory] = base_of(at.memory);
  const uint64_t ready = core().local_ready[memory];
  uint64_t wanted = (at.offset + bytes + kStep - 1) / kStep * kStep;
  if (AscendrtCounts* counts = ascendrt_block->counts) {
    // No more is made ready than was asked for, so every new peak passes here.
    wanted = whole_blocks(at.offset + bytes);
    uint64_t* peak = &counts->peak_bytes[memory];
    for (uint64_t seen = 0; seen < wanted;) {
      if (__atomic_compare_exchange_n(peak, &seen, wanted, true, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED))
        break;
    }
  }
  const uint64_t end = wanted < limit ? wanted : limit;
  if (end <= ready) return;
  fill_bytes(base + ready, end - ready, 0xFF, 1);
  core().local_ready[memory] = end;
  ASCENDRT_NOTE(Memory, memory, base, end);
}

// The bytes' address, which the checker is not told of. Operations use the functions below.
ASCENDRT_UNSEEN uint8_t* locate(const Call& call, Local at, uint64_t bytes) {
  const uint64_t ready = core().local_ready[index_of(at.memory)];
  if (__builtin_expect(at.offset >= ready || bytes > ready - at.offset, 0)) {
    extend_local(call, at, bytes);
  }
  return core().local_base[index_of(at.memory)] + at.offset;
}

ASCENDRT_UNSEEN uint8_t* access_local(const Call& call, Local at, uint64_t bytes, uint32_t use) {
  uint8_t* address = locate(call, at, bytes);
  ASCENDRT_NOTE(Local, call, at, bytes, use);
  return address;
}

ASCENDRT_INLINE const uint8_t* read_local(const Call& call, Local from, uint64_t bytes) {
  return access_local(call, from, bytes, ASCENDRT_LOCAL_READ);
}

// The bytes become defined.
ASCENDRT_INLINE uint8_t* write_local(const Call& call, Local to, uint64_t bytes) {
  return access_local(call, to, bytes, ASCENDRT_LOCAL_WRITE);
}

// Undefined bytes stay so.
ASCENDRT_INLINE uint8_t* update_local(const Call& call, Local at, uint64_t bytes) {
  return access_local(call, at, bytes, ASCENDRT_LOCAL_UPDATE);
}

// The destination and each source are cut in `parts` equal parts, and a part is undefined if that
// part of a source is. The caller has read the sources.
ASCENDRT_UNSEEN uint8_t* write_local(const Call& call, Local to, uint64_t bytes, uint64_t parts,
                                     Span a, Span b = {}, Span c = {}) {
  uint8_t* address = locate(call, to, bytes);
  if constexpr (kChecked) {
    const AscendrtSpan spans[] = {{to, bytes}, a, b, c};
    ASCENDRT_NOTE(Derive, call, spans, parts);
  }
  return address;
}

// For bytes that the instruction has written, but with no value that a kernel may count on.
ASCENDRT_INLINE void spoil_local(const Call& call, Local at, uint64_t bytes) {
  ASCENDRT_NOTE(Local, call, at, bytes, ASCENDRT_LOCAL_SPOIL);
}

ASCENDRT_UNSEEN void copy_local(const Call& call, Local to, Local from, uint64_t bytes) {
  const uint8_t* source = read_local(call, from, bytes);
  move_bytes(write_local(call, to, bytes, bytes, {from, bytes}), source, bytes);
}

// One burst from global memory. `access` is 0 or ASCENDRT_ACCESS_WHOLE_BLOCKS.
ASCENDRT_UNSEEN void load_global(const Call& call, Local to, const uint8_t* from, uint64_t bytes,
                                 uint32_t access = 0) {
  uint8_t* target = locate(call, to, bytes);
  if (bytes <= AscendC::CACHE_LINE_SIZE) {
    if (core().last_small_read == from) poll();
    core().last_small_read = from;
  }
  // Under the checker the blocks share one thread, so a wait of any shape must give way in the end.
  if (kChecked && ++core().reads % 4096 == 0) ascendrtKernelYield();
  ASCENDRT_NOTE(Load, call, to, from, bytes, access);
  move_bytes(target, from, bytes);
}

// One burst to global memory, which is atomic if the core is set so.
ASCENDRT_UNSEEN void store_global(const Call& call, uint8_t* to, Local from, uint64_t bytes,
                                  uint32_t access = 0) {
  const uint8_t* source = locate(call, from, bytes);
  const BlockScope& state = core();
  const bool is_plain = state.atomic == Atomic::kNone;
  access |= is_plain ? ASCENDRT_ACCESS_WRITE : ASCENDRT_ACCESS_ACCUMULATE;
  ASCENDRT_NOTE(Store, call, to, from, bytes, access);
  if (is_plain) return move_bytes(to, source, bytes);
  state.atomic_loop(state.atomic, to, source, bytes, call);
}

ASCENDRT_INLINE void check_aligned(const Call& call, const char* operand, Local at,
                                   uint32_t alignment = kBlockBytes) {
  if (at.offset % alignment != 0) {
    fault(call.site, "%s needs its %s %u-byte aligned, but it is at %s offset %lu", call.name,
          operand, alignment, kMemoryNames[index_of(at.memory)], at.offset);
  }
}

ASCENDRT_INLINE void check_memory(const Call& call, const char* operand, Local at,
                                  Hardware wanted) {
  if (at.memory != wanted) {
    fault(call.site, "%s needs its %s in the %s, but it is in the %s", call.name, operand,
          kMemoryNames[index_of(wanted)], kMemoryNames[index_of(at.memory)]);
  }
}

// The address that a kernel may cast to a pointer. Nothing tells where that goes, so the whole
// memory is made ready.
ASCENDRT_PREBUILT uint64_t address_of(Local at) {
  const uint8_t* base = locate({"GetPhyAddr", {}}, {0, at.memory}, capacity_of(at.memory));
  return reinterpret_cast<uint64_t>(base) + at.offset;
}

// On the chip an address is its offset, so kernels pass either, and may cut one to 32 bits.
ASCENDRT_UNSEEN Local local_at(uint64_t address, Hardware memory = Hardware::UB) {
  const uint32_t limit = capacity_of(memory);
  const auto offset = static_cast<uint32_t>(address - reinterpret_cast<uint64_t>(base_of(memory)));
  return {address > limit && offset <= limit ? offset : address, memory};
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
