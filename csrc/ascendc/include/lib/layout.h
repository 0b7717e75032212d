// Layouts, which turn coordinates into offsets. Shapes, strides and coordinates are nested tuples.
// Included on demand for: Make(Layout|Shape|Stride|Coord) Crd2Idx is_layout
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "ascendrt/lib/tuple.h"

namespace AscendC {

namespace Std {
template <size_t kValue>
using Int = std::integral_constant<size_t, kValue>;
}  // namespace Std

#define ASCENDRT_TUPLE(name)                                   \
  template <class... Parts>                                    \
  using name = Std::tuple<Parts...>;                           \
  template <class... Parts>                                    \
  constexpr name<Parts...> Make##name(const Parts&... parts) { \
    return name<Parts...>(parts...);                           \
  }
ASCENDRT_TUPLE(Shape)
ASCENDRT_TUPLE(Stride)
ASCENDRT_TUPLE(Coord)
#undef ASCENDRT_TUPLE

}  // namespace AscendC

namespace ascendrt::device {

template <class Extents>
constexpr int64_t elements_of(const Extents& shape) {
  if constexpr (AscendC::Std::is_tuple_v<Extents>) {
    return std::apply([](const auto&... parts) { return (1 * ... * elements_of(parts)); }, shape);
  } else {
    return shape;
  }
}

// A single number for several axes runs through the first of them fastest.
template <size_t kAxis = 0, class Place, class Extents, class Steps>
constexpr int64_t offset_in(const Place& at, const Extents& shape, const Steps& stride) {
  if constexpr (!AscendC::Std::is_tuple_v<Extents>) {
    return static_cast<int64_t>(at) * static_cast<int64_t>(stride);
  } else {
    const auto& extent = std::get<kAxis>(shape);
    const auto& step = std::get<kAxis>(stride);
    constexpr bool kIsLast = kAxis + 1 == std::tuple_size_v<Extents>;
    if constexpr (AscendC::Std::is_tuple_v<Place>) {
      static_assert(std::tuple_size_v<Place> == std::tuple_size_v<Extents>,
                    "a coordinate must have as many axes as its shape");
      const int64_t own = offset_in(std::get<kAxis>(at), extent, step);
      if constexpr (!kIsLast) return own + offset_in<kAxis + 1>(at, shape, stride);
      return own;
    } else if constexpr (kIsLast) {
      return offset_in(at, extent, step);
    } else {
      const int64_t size = elements_of(extent), index = at;
      return offset_in(index % size, extent, step) +
             offset_in<kAxis + 1>(index / size, shape, stride);
    }
  }
}

}  // namespace ascendrt::device

namespace AscendC {

template <class Extents, class Steps>
struct Layout {
  constexpr Layout(const Extents& extents = {}, const Steps& steps = {})
      : shape(extents), stride(steps) {}

  constexpr const Extents& GetShape() const { return shape; }
  constexpr const Steps& GetStride() const { return stride; }
  template <class Place>
  constexpr int64_t operator()(const Place& at) const {
    return ascendrt::device::offset_in(at, shape, stride);
  }

  Extents shape;
  Steps stride;
};

template <class Extents, class Steps>
constexpr Layout<Extents, Steps> MakeLayout(const Extents& shape, const Steps& stride) {
  return {shape, stride};
}

template <class T>
struct is_layout : std::false_type {};
template <class Extents, class Steps>
struct is_layout<Layout<Extents, Steps>> : std::true_type {};

template <class Place, class Extents, class Steps>
constexpr int64_t Crd2Idx(const Place& at, const Extents& shape, const Steps& stride) {
  return ascendrt::device::offset_in(at, shape, stride);
}
template <class Place, class Extents, class Steps>
constexpr int64_t Crd2Idx(const Place& at, const Layout<Extents, Steps>& layout) {
  return layout(at);
}

}  // namespace AscendC
