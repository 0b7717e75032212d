// How ascendrt.acl and ascendrt.rt call the table, and are called back: with 64-bit words.
#pragma once

#include <cstddef>
#include <cstdint>

#include "driver/api.h"

namespace ascendrt {

// Each word is a number, an address, the bits of a float, or the address of a struct that the
// function takes by value. So is the result.
using RawCall = uint64_t (*)(const uint64_t* words);

// `index` is the function's place in the table.
RawCall raw_call(size_t index);

// The runtime tells callbacks apart by their addresses, so each needs a C function of its own.
// These fit any callback of up to four integers or pointers.
constexpr size_t kRawHandlers = 512;
using RawDispatch = uint64_t (*)(size_t handler, const uint64_t* words);
void set_raw_dispatch(RawDispatch dispatch);
uintptr_t raw_handler(size_t handler);

inline bool library_is_loaded() { return active_api.load(std::memory_order_acquire) != nullptr; }

}  // namespace ascendrt
