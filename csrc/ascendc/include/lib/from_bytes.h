// The NPU compiler's way to make a constant of a struct's bytes. It needs g++ 11, or clang.
// Included on demand for: convert_from_bytes
#pragma once

#include <stddef.h>
#include <stdint.h>

template <class T>
constexpr T convert_from_bytes(const uint8_t* bytes) {
  struct {
    uint8_t bytes[sizeof(T)];
  } copy{};
  for (size_t i = 0; i < sizeof(T); ++i) copy.bytes[i] = bytes[i];
  return __builtin_bit_cast(T, copy);
}
