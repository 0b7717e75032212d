// A kernel's printf. As on the chip, it goes by each argument's own type, so %d takes any integer
// and %f takes a half.
#pragma once

#include "ascendrt/base/half.h"

namespace ascendrt::device {

// Collects text, so that what one call prints is not mixed with what other blocks print.
class Text {
 public:
  ASCENDRT_INLINE Text() { data_[0] = '\0'; }
  const char* data() const { return data_; }

  __attribute__((format(printf, 2, 3))) ASCENDRT_COLD void add(const char* format, ...) {
    for (;;) {
      const size_t room = sizeof data_ - size_;
      va_list arguments;
      va_start(arguments, format);
      const int length = __builtin_vsnprintf(data_ + size_, room, format, arguments);
      va_end(arguments);
      if (length < 0) return;
      const bool fits = static_cast<size_t>(length) < room;
      if (fits || size_ == 0) {
        size_ += fits ? length : room - 1;
        return;
      }
      print();
    }
  }

  ASCENDRT_COLD int print() {
    const auto printed = static_cast<int>(size_);
    ascendrtKernelPrint(data_, size_);
    size_ = 0;
    return printed;
  }

 private:
  char data_[4096];
  size_t size_ = 0;
};

struct Printable {
  enum Kind : uint8_t { kNothing, kWhole, kReal, kPointer };

  Printable() = default;
  template <class T>
  ASCENDRT_INLINE Printable(T* pointer)
      : kind(kPointer), whole(reinterpret_cast<intptr_t>(pointer)) {}
  ASCENDRT_INLINE Printable(decltype(nullptr)) : kind(kPointer) {}
  template <class T>
  ASCENDRT_INLINE Printable(T value) {
    if constexpr (kShortFloat<T> || kOneOf<T, float, double, long double>) {
      kind = kReal;
      real = static_cast<double>(value);
    } else {
      kind = kWhole;
      wide = sizeof(T) == 8;
      whole = static_cast<long long>(value);  // NOLINT(bugprone-signed-char-misuse)
      real = static_cast<double>(whole);
    }
  }

  Kind kind = kNothing;
  bool wide = true;
  long long whole = 0;
  double real = 0;
};

ASCENDRT_INLINE bool is_among(char letter, const char* letters) {
  while (*letters != '\0' && *letters != letter) ++letters;
  return *letters != '\0';
}

// `spec` holds "%", flags, width and precision up to `end`, and has room for three letters more.
ASCENDRT_COLD void format_one(Text& text, char* spec, char* end, char letter,
                              const Printable& value) {
  const bool real = is_among(letter, "fFeEgGaA") || value.kind == Printable::kReal;
  if (real) {
    *end = is_among(letter, "fFeEgGaA") ? letter : 'f';
    text.add(spec, value.real);
  } else if (letter == 'c') {
    *end = letter;
    text.add(spec, static_cast<int>(value.whole));
  } else if (letter == 'p' || (letter == 's' && value.kind == Printable::kPointer)) {
    *end = letter;
    text.add(spec, reinterpret_cast<const char*>(value.whole));
  } else {
    const bool is_unsigned = is_among(letter, "uoxX");
    end[0] = end[1] = 'l';
    end[2] = is_unsigned ? letter : 'd';
    text.add(spec, is_unsigned && !value.wide ? value.whole & 0xFFFFFFFF : value.whole);
  }
}

// `values` ends with a kNothing. A conversion that is left without a value is printed as it is.
ASCENDRT_COLD void format_all(Text& text, const char* format, const Printable* values) {
  while (*format != '\0') {
    if (*format != '%' || format[1] == '%' || values->kind == Printable::kNothing) {
      text.add("%c", *format);
      format += format[0] == '%' && format[1] == '%' ? 2 : 1;
      continue;
    }
    char spec[48] = "%";
    char* end = spec + 1;
    for (++format; is_among(*format, "-+ #.*0123456789") && end < spec + 24; ++format) {
      if (*format != '*') {
        *end++ = *format;
      } else if (values[1].kind != Printable::kNothing) {
        end += __builtin_snprintf(end, 12, "%d", static_cast<int>(values++->whole));
      }
    }
    while (is_among(*format, "hlLjzt")) ++format;
    if (*format != '\0') format_one(text, spec, end, *format++, *values++);
  }
}

ASCENDRT_COLD int print(const char* format, const Printable* values) {
  Text text;
  format_all(text, format, values);
  return text.print();
}

template <class T>
ASCENDRT_INLINE auto for_c_library(T value) {
  if constexpr (kShortFloat<T>) {
    return static_cast<double>(value);
  } else {
    return value;
  }
}

// Host code in the same file finds this overload too, and gets the C library's printf from it.
template <class... Values>
ASCENDRT_INLINE int printf(const char* format, Values... values) {
  if (ascendrt_block == nullptr) return __builtin_printf(format, for_c_library(values)..., 0);
  const Printable list[] = {Printable(values)..., Printable()};
  return print(format, list);
}

template <class... Values>
ASCENDRT_INLINE void PRINTF(const char* format, Values... values) {
  device::printf(format, values...);
}

}  // namespace ascendrt::device

using ascendrt::device::printf;
using ascendrt::device::PRINTF;

namespace AscendC {
using ascendrt::device::printf;
using ascendrt::device::PRINTF;
}  // namespace AscendC
