// Tells which sanitizer this build has, for g++ and clang alike.
#pragma once

#if defined(__has_feature)
#define ASCENDRT_HAS_FEATURE(name) __has_feature(name)
#else
#define ASCENDRT_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_THREAD__) || ASCENDRT_HAS_FEATURE(thread_sanitizer)
#define ASCENDRT_TSAN 1
#include <sanitizer/tsan_interface.h>
#endif

#if defined(__SANITIZE_ADDRESS__) || ASCENDRT_HAS_FEATURE(address_sanitizer)
#define ASCENDRT_ASAN 1
#include <sanitizer/asan_interface.h>
#endif
