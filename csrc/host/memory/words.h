// A value wait polls a word while another thread writes it. So an aligned word that is written on
// its own arrives whole, and after all that came before it.
#pragma once

#include <cstdint>
#include <cstring>

namespace ascendrt::host {

inline bool is_word(const void* address, size_t size) {
  return size == sizeof(uint64_t) && reinterpret_cast<uintptr_t>(address) % sizeof(uint64_t) == 0;
}

inline void write_bytes(void* to, const void* from, size_t size) {
  if (!is_word(to, size)) {
    std::memmove(to, from, size);
    return;
  }
  uint64_t word = 0;
  std::memcpy(&word, from, sizeof word);
  __atomic_store_n(static_cast<uint64_t*>(to), word, __ATOMIC_RELEASE);
}

inline void fill_bytes(void* to, int byte, size_t size) {
  if (!is_word(to, size)) {
    std::memset(to, byte, size);
    return;
  }
  const uint64_t word = UINT64_MAX / UINT8_MAX * static_cast<uint8_t>(byte);
  write_bytes(to, &word, sizeof word);
}

inline uint64_t read_word(const void* address) {
  if (is_word(address, sizeof(uint64_t))) {
    return __atomic_load_n(static_cast<const uint64_t*>(address), __ATOMIC_ACQUIRE);
  }
  uint64_t word = 0;
  for (size_t at = 0; at < sizeof word; ++at) {
    const uint64_t byte =
        __atomic_load_n(static_cast<const uint8_t*>(address) + at, __ATOMIC_ACQUIRE);
    word |= byte << 8 * at;
  }
  return word;
}

}  // namespace ascendrt::host
