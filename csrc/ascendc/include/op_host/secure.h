// The bounds-checked functions of the vendor's C library.
#pragma once

#include <cerrno>
#include <cstring>

using errno_t = int;
#define EOK 0

inline errno_t memcpy_s(void* to, size_t capacity, const void* from, size_t size) {
  if (size > capacity) return ERANGE;
  std::memcpy(to, from, size);
  return EOK;
}

inline errno_t memset_s(void* to, size_t capacity, int value, size_t size) {
  std::memset(to, value, size < capacity ? size : capacity);
  return size > capacity ? ERANGE : EOK;
}
