// What every other part stands on: function attributes, a few type traits, and faults that name
// the user's line. No C++ library header is included anywhere: they would triple compile times.
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "ascendrt/kernel_abi.h"

// The checker sees a kernel's loads and stores through the compiler's thread-sanitizer hooks.
// An ASCENDRT_OUTLINED function is hidden from them, with every ASCENDRT_INLINE one that it calls.
#ifdef ASCENDRT_INSTRUMENTED
#define ASCENDRT_OUTLINED __attribute__((noinline, no_sanitize("thread"))) inline
#else
#define ASCENDRT_OUTLINED __attribute__((noinline)) inline
#endif
#define ASCENDRT_INLINE __attribute__((always_inline)) inline
#define ASCENDRT_COLD __attribute__((cold)) ASCENDRT_OUTLINED

namespace ascendrt::device {

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <class T, class... Choices>
inline constexpr bool kOneOf = (kSame<T, Choices> || ...);

template <class T>
inline constexpr bool kInteger =
    kOneOf<T, bool, char, signed char, unsigned char, short, unsigned short, int, unsigned, long,
           unsigned long, long long, unsigned long long>;

template <bool kCondition, class T = int>
struct Enable {};
template <class T>
struct Enable<true, T> {
  using Type = T;
};
template <bool kCondition, class T = int>
using EnableIf = typename Enable<kCondition, T>::Type;

// A parameter of this type takes no part in deducing T.
template <class T>
using Given = typename Enable<true, T>::Type;

template <bool kCondition, class A, class B>
struct Choice {
  using Type = A;
};
template <class A, class B>
struct Choice<false, A, B> {
  using Type = B;
};
template <bool kCondition, class A, class B>
using Choose = typename Choice<kCondition, A, B>::Type;

// Through a union, because memcpy is the checker's to redefine.
template <class To, class From>
ASCENDRT_INLINE To bit_cast(From value) {
  static_assert(sizeof(To) == sizeof(From));
  union {
    From from;
    To to;
  } both = {value};
  return both.to;
}

// A place in the user's source. As a last parameter, `Site site = {}` is the place of the call.
struct Site {
  struct Here {};
  // The tag keeps a stray argument of the user's from converting to a Site.
  ASCENDRT_INLINE constexpr Site(Here /*tag*/ = {}, const char* path = __builtin_FILE(),
                                 uint32_t number = __builtin_LINE())
      : file(path), line(number) {}
  const char* file;
  uint32_t line;
};

[[noreturn]] __attribute__((format(printf, 2, 3))) ASCENDRT_COLD void fault(Site site,
                                                                            const char* format,
                                                                            ...) {
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  __builtin_vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  ascendrtKernelFault(site.file, site.line, message);
}

}  // namespace ascendrt::device
