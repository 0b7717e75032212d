// A value wait polls a word while another thread writes it. So an aligned scalar that is written on
// its own arrives whole, and after all that came before it.
#pragma once

#include <cstdint>
#include <cstring>

namespace ascendrt::host {

template <class Scalar>
bool is_scalar(const void* address, size_t size) {
  return size == sizeof(Scalar) && reinterpret_cast<uintptr_t>(address) % sizeof(Scalar) == 0;
}

template <class Scalar>
bool write_scalar(void* to, const void* from, size_t size) {
  if (!is_scalar<Scalar>(to, size)) return false;
  Scalar value = 0;
  std::memcpy(&value, from, sizeof value);
  __atomic_store_n(static_cast<Scalar*>(to), value, __ATOMIC_RELEASE);
  return true;
}

inline void write_bytes(void* to, const void* from, size_t size) {
  const bool is_done =
      size <= sizeof(uint64_t) &&
      (write_scalar<uint64_t>(to, from, size) || write_scalar<uint32_t>(to, from, size) ||
       write_scalar<uint16_t>(to, from, size) || write_scalar<uint8_t>(to, from, size));
  if (!is_done) std::memmove(to, from, size);
}

inline void fill_bytes(void* to, int byte, size_t size) {
  const uint64_t word = UINT64_MAX / UINT8_MAX * static_cast<uint8_t>(byte);
  if (size <= sizeof word) return write_bytes(to, &word, size);
  std::memset(to, byte, size);
}

inline uint64_t read_word(const void* address) {
  if (is_scalar<uint64_t>(address, sizeof(uint64_t))) {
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
