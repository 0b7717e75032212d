// Raw reads, writes and copies, none of which the checker's hooks see. A caller that touches
// global memory through them reports the range itself.
#pragma once

#include "ascendrt/base/constants.h"
#include "ascendrt/base/half.h"

namespace ascendrt::device {

// g++ does not pack a class that has constructors, so the short floats go as their bits.
template <class T>
struct __attribute__((packed, may_alias)) Unaligned {
  using Stored = std::conditional_t<kShortFloat<T>, uint16_t, T>;
  Stored value;
};

template <class T>
ASCENDRT_INLINE T peek(const void* address) {
  return bit_cast<T>(static_cast<const Unaligned<T>*>(address)->value);
}

template <class T>
ASCENDRT_INLINE void poke(void* address, T value) {
  static_cast<Unaligned<T>*>(address)->value = bit_cast<typename Unaligned<T>::Stored>(value);
}

template <class T>
ASCENDRT_UNSEEN T peek_unseen(const void* address) {
  return peek<T>(address);
}

template <class T>
ASCENDRT_UNSEEN void poke_unseen(void* address, T value) {
  poke(address, value);
}

// Keeps the compiler from moving memory accesses across it, or making a library call of a loop.
ASCENDRT_INLINE void compiler_fence() { __asm__ volatile("" ::: "memory"); }

ASCENDRT_INLINE void move_block(uint8_t* to, const uint8_t* from) {
  using Block __attribute__((vector_size(kBlockBytes), may_alias, aligned(1))) = uint8_t;
  *reinterpret_cast<Block*>(to) = *reinterpret_cast<const Block*>(from);
}

// Every copy of a length that is not constant. The checker wraps the C library's.
ASCENDRT_UNSEEN void move_bytes(uint8_t* to, const uint8_t* from, size_t size) {
#ifdef ASCENDRT_INSTRUMENTED
  if (to > from && to < from + size) {
    for (; size != 0; --size, compiler_fence()) to[size - 1] = from[size - 1];
    return;
  }
  size_t at = 0;
  for (; at + kBlockBytes <= size; at += kBlockBytes, compiler_fence()) {
    move_block(to + at, from + at);
  }
  for (; at < size; ++at, compiler_fence()) to[at] = from[at];
#else
  __builtin_memmove(to, from, size);
#endif
}

// Fills with copies of an element of `element_bytes`, which is in the low end of `bits`.
ASCENDRT_PREBUILT void fill_bytes(uint8_t* to, size_t size, uint64_t bits, uint32_t element_bytes) {
  if (element_bytes < 8) bits &= (uint64_t{1} << 8 * element_bytes) - 1;
  for (uint32_t filled = element_bytes; filled < 8; filled *= 2) bits |= bits << 8 * filled;
#ifndef ASCENDRT_INSTRUMENTED
  if (bits == (bits << 8 | bits >> 56)) {
    __builtin_memset(to, static_cast<uint8_t>(bits), size);
    return;
  }
#endif
  const uint64_t block[] = {bits, bits, bits, bits};
  const auto* pattern = reinterpret_cast<const uint8_t*>(block);
  for (; size >= kBlockBytes; size -= kBlockBytes, to += kBlockBytes, compiler_fence()) {
    move_block(to, pattern);
  }
  move_bytes(to, pattern, size);
}

}  // namespace ascendrt::device
