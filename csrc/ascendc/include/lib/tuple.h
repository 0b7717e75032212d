// The tuple and the integer sequences of AscendC::Std, which are the C++ library's.
// Included on demand for: tuple(_size|_element)?(_[vt])? (make|is|forward_as)_tuple(_v)? tie
// Included on demand for: (make_)?(integer|index)_sequence forward declval
#pragma once

#include <tuple>
#include <utility>

namespace AscendC::Std {

using std::declval, std::forward, std::move;
using std::forward_as_tuple, std::get, std::make_tuple, std::tie, std::tuple;
using std::index_sequence, std::integer_sequence;
using std::make_index_sequence, std::make_integer_sequence;
using std::tuple_element, std::tuple_element_t, std::tuple_size, std::tuple_size_v;

template <class T>
inline constexpr bool is_tuple_v = false;
template <class... Elements>
inline constexpr bool is_tuple_v<tuple<Elements...>> = true;
template <class T>
using is_tuple = std::bool_constant<is_tuple_v<T>>;

}  // namespace AscendC::Std
