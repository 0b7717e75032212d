// Arguments that C++ would cut to their field's width in silence. In a build for the checker they
// remember what they were given; elsewhere they are plain integers.
#pragma once

#include "ascendrt/base/block.h"

namespace ascendrt::device {

#ifdef ASCENDRT_INSTRUMENTED

template <class T>
struct Field {
  constexpr Field() = default;
  template <class From, class = std::enable_if_t<std::is_convertible_v<const From&, T>>>
  ASCENDRT_INLINE constexpr Field(const From& value) : given(widened(value)) {}
  ASCENDRT_INLINE constexpr operator T() const { return static_cast<T>(given); }
  ASCENDRT_INLINE constexpr bool fits() const { return static_cast<T>(given) == given; }

  template <class From>
  ASCENDRT_INLINE static constexpr int64_t widened(const From& value) {
    if constexpr (std::is_integral_v<From>) return static_cast<int64_t>(value);
    return static_cast<T>(value);
  }

  int64_t given = 0;
};

template <class T>
ASCENDRT_INLINE T checked(const char* name, Field<T> field, Site site) {
  if (!field.fits()) ascendrtCoreNarrowed(name, field.given, 8 * sizeof(T), site);
  return field;
}

// A base of the parameter structures, which keeps an argument of their constructor that did not
// fit. Kernels also build parameters that they never use, so it is reported only at a use.
template <int kWhich>
struct Excess {
  constexpr Excess() = default;
  template <class... T>
  ASCENDRT_INLINE constexpr explicit Excess(Field<T>... fields) {
    ((fields.fits() ? 0 : (excess_given = fields.given, excess_bits = 8 * sizeof(T))), ...);
  }

  // A member that has been assigned since no longer holds what is left of the argument.
  template <class... T>
  ASCENDRT_INLINE void check_excess(const char* name, Site site, T... members) const {
    if (excess_bits != 0 && ((members == static_cast<T>(excess_given)) || ...)) {
      ascendrtCoreNarrowed(name, excess_given, excess_bits, site);
    }
  }

  int64_t excess_given = 0;
  uint32_t excess_bits = 0;
};

ASCENDRT_UNSEEN bool has_large_allocations() { return core().has_large_allocations; }

// An index into a global tensor, which remembers whether it was computed in 32 bits.
struct GlobalOffset {
  template <class From, class = std::enable_if_t<std::is_convertible_v<const From&, uint64_t>>>
  ASCENDRT_INLINE GlobalOffset(From offset, Site where = {}) : value(offset), site(where) {
    if constexpr (std::is_integral_v<From> && sizeof(From) == sizeof(uint32_t)) {
      if (!__builtin_constant_p(offset)) most = std::is_signed_v<From> ? INT32_MAX : UINT32_MAX;
    }
  }

  uint64_t value;
  Site site;
  uint32_t most = 0;
};

ASCENDRT_INLINE uint64_t checked(GlobalOffset offset, const void* tensor, uint64_t elements,
                                 uint32_t element_bits) {
  if (offset.most != 0 && has_large_allocations()) {
    ascendrtCoreOffset(tensor, elements, element_bits, offset.most, offset.site);
  }
  return offset.value;
}

#else

template <class T>
using Field = T;

template <class T>
ASCENDRT_INLINE T checked(const char* /*name*/, T field, Site /*site*/) {
  return field;
}

template <int kWhich>
struct Excess {
  constexpr Excess() = default;
  template <class... T>
  ASCENDRT_INLINE constexpr explicit Excess(T... /*fields*/) {}
  template <class... T>
  ASCENDRT_INLINE void check_excess(const char* /*name*/, Site /*site*/, T... /*members*/) const {}
};

using GlobalOffset = uint64_t;

ASCENDRT_INLINE uint64_t checked(uint64_t offset, const void* /*tensor*/, uint64_t /*elements*/,
                                 uint32_t /*element_bits*/) {
  return offset;
}

#endif

// A structure keeps its lengths apart from its strides, which matter only if there are repeats.
using Lengths = Excess<0>;
using Strides = Excess<1>;

using RepeatCount = Field<uint8_t>;

ASCENDRT_INLINE uint8_t checked(RepeatCount repeats, Site site) {
  return checked("a repeat count", repeats, site);
}

template <class T>
ASCENDRT_INLINE T checked_stride(Field<T> stride, uint8_t repeats, Site site) {
  return repeats > 1 ? checked("a stride", stride, site) : static_cast<T>(stride);
}

}  // namespace ascendrt::device
