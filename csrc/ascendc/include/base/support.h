// What every other part stands on: function attributes, a few type traits, and faults that name
// the user's line. Further C++ library headers would multiply every kernel's compile time.
#pragma once

#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "ascendrt/core_check.h"
#include "ascendrt/kernel_abi.h"

// The checker sees a kernel's loads and stores through the compiler's thread-sanitizer hooks.
// An ASCENDRT_OUTLINED function is hidden from them, with every ASCENDRT_INLINE one that it calls.
// An ASCENDRT_UNSEEN one is hidden too, but is inlined where there is no checker.
// None of them is checked for signed overflow, since vector lanes wrap on the chip.
#ifdef ASCENDRT_INSTRUMENTED
#define ASCENDRT_WRAPS no_sanitize("signed-integer-overflow")
#define ASCENDRT_INLINE __attribute__((always_inline, ASCENDRT_WRAPS)) inline
#if __has_attribute(disable_sanitizer_instrumentation)  // clang's no_sanitize leaves the atomics in
#define ASCENDRT_OUTLINED \
  __attribute__((noinline, disable_sanitizer_instrumentation, ASCENDRT_WRAPS)) inline
#else
#define ASCENDRT_OUTLINED __attribute__((noinline, no_sanitize("thread"), ASCENDRT_WRAPS)) inline
#endif
#define ASCENDRT_UNSEEN ASCENDRT_OUTLINED
#else
#define ASCENDRT_INLINE __attribute__((always_inline)) inline
#define ASCENDRT_OUTLINED __attribute__((noinline)) inline
#define ASCENDRT_UNSEEN ASCENDRT_INLINE
#endif
#define ASCENDRT_COLD __attribute__((cold)) ASCENDRT_OUTLINED

// An ASCENDRT_PREBUILT function is an outlined one that nearly every kernel calls. An ordinary
// build takes it from kernel_library.o, which saves a third of its time. So it must be the same
// code on both kinds of core, and whatever macros and CPU the kernel is built for.
#if defined(ASCENDRT_MAKES_LIBRARY)
#define ASCENDRT_PREBUILT __attribute__((used)) ASCENDRT_OUTLINED
#elif defined(ASCENDRT_USES_LIBRARY) && defined(__clang__)
#define ASCENDRT_PREBUILT __attribute__((gnu_inline, noinline)) extern inline
#elif defined(ASCENDRT_USES_LIBRARY)
// g++ refuses noinline beside gnu_inline, but it never inlines a function that is not optimised.
#define ASCENDRT_PREBUILT __attribute__((gnu_inline, optimize("O0"))) extern inline
#else
#define ASCENDRT_PREBUILT ASCENDRT_OUTLINED
#endif

namespace ascendrt::device {

template <class T, class... Choices>
inline constexpr bool kOneOf = (std::is_same_v<T, Choices> || ...);

// A parameter of this type takes no part in deducing T.
template <class T>
using Given = std::enable_if_t<true, T>;

// The unsigned integer that is as large as T.
template <class T>
using Raw =
    std::conditional_t<sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>,
                       std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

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

template <class T>
ASCENDRT_INLINE Raw<T> bits_of(T value) {
  return bit_cast<Raw<T>>(value);
}

// A place in the user's source. As a last parameter, `Site site = {}` is the place of the call.
struct Site {
  struct Here {};
  // The tag keeps a stray argument of the user's from converting to a Site.
  ASCENDRT_INLINE constexpr Site(Here /*tag*/ = {}, const char* path = __builtin_FILE(),
                                 uint32_t number = __builtin_LINE())
      : file(path), line(number) {}
  ASCENDRT_INLINE operator AscendrtSite() const { return {file, line}; }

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

#define ASCENDRT_TAKES(name, T, ...)                        \
  static_assert(::ascendrt::device::kOneOf<T, __VA_ARGS__>, \
                #name " does not take this type on the chip; it takes " #__VA_ARGS__)
