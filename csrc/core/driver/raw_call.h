// How ascendrt.acl and ascendrt.rt call the table: with plain numbers and pointers.
#pragma once

#include "abi/layouts.h"
#include "driver/api.h"

namespace ascendrt {

template <typename Result, typename... Parameters, typename... Arguments>
inline Result call_converted(Result (*entry)(Parameters...), Arguments... arguments) {
  return entry((Parameters)arguments...);
}

template <auto kEntry, typename... Arguments>
inline auto raw_call(Arguments... arguments) {
  return call_converted(api().*kEntry, arguments...);
}

inline bool library_is_loaded() { return active_api.load(std::memory_order_acquire) != nullptr; }

}  // namespace ascendrt
