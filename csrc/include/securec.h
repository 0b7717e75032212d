// The bounds-checked functions of the vendor's C library, for C and C++.
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef int errno_t;
#define EOK 0

static inline errno_t memmove_s(void* to, size_t capacity, const void* from, size_t size) {
  if (!to || !from) return EINVAL;
  if (size > capacity) return ERANGE;
  memmove(to, from, size);
  return EOK;
}

static inline errno_t memcpy_s(void* to, size_t capacity, const void* from, size_t size) {
  return memmove_s(to, capacity, from, size);
}

static inline errno_t memset_s(void* to, size_t capacity, int value, size_t size) {
  if (!to) return EINVAL;
  memset(to, value, size < capacity ? size : capacity);
  return size > capacity ? ERANGE : EOK;
}

// A string that does not fit leaves the destination empty.
static inline errno_t strncat_s(char* to, size_t capacity, const char* from, size_t most) {
  if (!to || !from || capacity == 0) return EINVAL;
  size_t at = 0;
  while (at < capacity && to[at] != '\0') ++at;
  for (; at < capacity && most > 0 && *from != '\0'; --most) to[at++] = *from++;
  to[at < capacity ? at : 0] = '\0';
  return at < capacity ? EOK : ERANGE;
}

static inline errno_t strcat_s(char* to, size_t capacity, const char* from) {
  return strncat_s(to, capacity, from, capacity);
}

static inline errno_t strncpy_s(char* to, size_t capacity, const char* from, size_t most) {
  if (to && capacity != 0) to[0] = '\0';
  return strncat_s(to, capacity, from, most);
}

static inline errno_t strcpy_s(char* to, size_t capacity, const char* from) {
  return strncpy_s(to, capacity, from, capacity);
}

// These give the length, or -1 if the text was cut at `most` characters or did not fit.
static inline int vsnprintf_s(char* to, size_t capacity, size_t most, const char* format,
                              va_list values) {
  if (!to || !format || capacity == 0) return -1;
  const size_t room = most < capacity ? most + 1 : capacity;
  const int length = vsnprintf(to, room, format, values);
  if (length >= 0 && (size_t)length < room) return length;
  if (most >= capacity) to[0] = '\0';
  return -1;
}

static inline int vsprintf_s(char* to, size_t capacity, const char* format, va_list values) {
  return vsnprintf_s(to, capacity, capacity, format, values);
}

static inline int snprintf_s(char* to, size_t capacity, size_t most, const char* format, ...) {
  va_list values;
  va_start(values, format);
  const int length = vsnprintf_s(to, capacity, most, format, values);
  va_end(values);
  return length;
}

static inline int sprintf_s(char* to, size_t capacity, const char* format, ...) {
  va_list values;
  va_start(values, format);
  const int length = vsprintf_s(to, capacity, format, values);
  va_end(values);
  return length;
}
