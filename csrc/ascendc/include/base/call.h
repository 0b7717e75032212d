// Instructions, places in local memory, and the way both are told to the checker.
#pragma once

#include "ascendrt/base/constants.h"

// Calls ascendrtCore<Function> in a build for the checker. Elsewhere the arguments are not even
// evaluated, and the result is zero.
#ifdef ASCENDRT_INSTRUMENTED
#define ASCENDRT_NOTE(Function, ...) ascendrtCore##Function(__VA_ARGS__)
#else
#define ASCENDRT_NOTE(Function, ...) \
  ::ascendrt::device::nothing<decltype(ascendrtCore##Function(__VA_ARGS__))>()
#endif

namespace ascendrt::device {

template <class Result>
ASCENDRT_INLINE constexpr Result nothing() {
  return Result();
}

using AscendC::Hardware;

#ifdef ASCENDRT_INSTRUMENTED
constexpr bool kChecked = true;
#else
constexpr bool kChecked = false;
#endif

// One instruction on one pipe. Make it once, and pass it by reference.
struct Call {
  ASCENDRT_INLINE operator AscendrtCall*() const {
    return reinterpret_cast<AscendrtCall*>(const_cast<Call*>(this));
  }

  const char* name;
  Site site;
  pipe_t pipe = PIPE_V;
#ifdef ASCENDRT_INSTRUMENTED
  mutable uint32_t number = 0;
#endif
};
static_assert(sizeof(Call) == sizeof(AscendrtCall));

// A place in one of the core's memories, and the buffer that an access from there must stay in.
struct Local {
  ASCENDRT_INLINE Local operator+(uint64_t bytes) const { return {offset + bytes, memory, buffer}; }
  ASCENDRT_INLINE operator AscendrtLocal() const {
    return {offset, static_cast<uint8_t>(memory), buffer};
  }

  uint64_t offset = 0;
  Hardware memory = Hardware::UB;
  uint32_t buffer = 0;
};

struct Span {
  ASCENDRT_INLINE operator AscendrtSpan() const { return {at, bytes}; }

  Local at;
  uint64_t bytes = 0;
};

// For as long as it lasts, the checker takes all vector and scalar work for one vector instruction
// of the caller's. A high-level operation therefore needs no flags or barriers inside.
class LibraryCall {
 public:
  ASCENDRT_UNSEEN LibraryCall(const char* name, Site site) {
    const Call call{name, site};
    ASCENDRT_NOTE(Library, call);
  }
  ASCENDRT_INLINE ~LibraryCall() { ASCENDRT_NOTE(Library, nullptr); }
  LibraryCall(const LibraryCall&) = delete;
  LibraryCall& operator=(const LibraryCall&) = delete;
};

// The order that an operation has inside: earlier work of `from` ends before later work of `to`.
ASCENDRT_INLINE void order_pipes(pipe_t from, pipe_t to) { ASCENDRT_NOTE(Order, from, to); }

// The two halves of a cross-core flag, for the checker. Both cores name the same channel.
ASCENDRT_INLINE void signal_cores(uint32_t channel, pipe_t pipe, Site site) {
  ASCENDRT_NOTE(Signal, channel, pipe, site);
}
ASCENDRT_INLINE void observe_cores(uint32_t channel, Site site) {
  ASCENDRT_NOTE(Observe, channel, site);
}

// One line of the scalar cache, or all of them for null.
ASCENDRT_INLINE void flush_scalar_cache(const void* address, Site /*site*/ = {}) {
  ASCENDRT_NOTE(Flush, address);
}

}  // namespace ascendrt::device
