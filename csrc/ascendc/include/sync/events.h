// Synchronisation between one core's pipes. Here every operation is complete when it returns, so
// all that is left to do is to find a wait that would never end on the chip, and tell the checker.
#pragma once

#include "ascendrt/memory/tensor.h"

enum event_t : uint8_t {
  EVENT_ID0,
  EVENT_ID1,
  EVENT_ID2,
  EVENT_ID3,
  EVENT_ID4,
  EVENT_ID5,
  EVENT_ID6,
  EVENT_ID7,
};

// clang-format off
#define ASCENDRT_HARD_EVENTS(X)                                                                  \
  X(MTE2, MTE1) X(MTE1, MTE2) X(MTE1, M) X(M, MTE1) X(MTE2, V) X(V, MTE2) X(MTE3, V) X(V, MTE3)  \
  X(M, V) X(V, M) X(V, V) X(MTE3, MTE1) X(MTE1, MTE3) X(MTE1, V) X(MTE2, M) X(M, MTE2)           \
  X(V, MTE1) X(M, FIX) X(FIX, M) X(MTE3, MTE2) X(MTE2, MTE3) X(S, V) X(V, S) X(S, MTE2)          \
  X(MTE2, S) X(S, MTE3) X(MTE3, S) X(MTE2, FIX) X(FIX, MTE2) X(FIX, S) X(M, S) X(FIX, MTE3)      \
  X(MTE1, FIX) X(FIX, MTE1) X(FIX, FIX)
// clang-format on

namespace AscendC {

using TEventID = int8_t;

#define ASCENDRT_EVENT_NAME(from, to) from##_##to,
enum class HardEvent : uint8_t { ASCENDRT_HARD_EVENTS(ASCENDRT_EVENT_NAME) MAX };
#undef ASCENDRT_EVENT_NAME

}  // namespace AscendC

namespace ascendrt::device {

#define ASCENDRT_EVENT_ROUTE(from, to) {PIPE_##from, PIPE_##to},
constexpr Route kRoutes[] = {ASCENDRT_HARD_EVENTS(ASCENDRT_EVENT_ROUTE)};
#undef ASCENDRT_EVENT_ROUTE
#undef ASCENDRT_HARD_EVENTS

constexpr char kPipeNames[EventTable::kPipes][5] = {"S",    "V",    "M",   "MTE1",
                                                    "MTE2", "MTE3", "ALL", "FIX"};

ASCENDRT_INLINE constexpr Route route_of(AscendC::HardEvent event) {
  return kRoutes[static_cast<int>(event)];
}

ASCENDRT_PREBUILT EventTable& events(int32_t id, Site site) {
  if (id < 0 || id >= EventTable::kIds) fault(site, "event ids are 0 to 7, but this is %d", id);
  BlockScope& state = core();
  if (!state.events_ready) {
    fill_bytes(reinterpret_cast<uint8_t*>(&state.events), sizeof state.events, 0, 1);
    state.events_ready = true;
  }
  return state.events;
}

ASCENDRT_PREBUILT void raise_flag(Route route, int32_t id, Site site,
                                  uint32_t step = ASCENDRT_FLAG_SET) {
  uint8_t& pending = events(id, site).pending[route.from][route.to][id];
  if (pending != UINT8_MAX) ++pending;
  ASCENDRT_NOTE(Flag, step, route.from, route.to, id, site);
}

ASCENDRT_PREBUILT void await_flag(Route route, int32_t id, Site site) {
  uint8_t& pending = events(id, site).pending[route.from][route.to][id];
  if (pending == 0) {
    fault(site, "WaitFlag<%s_%s>(%d) has no SetFlag before it, so the chip would wait for ever",
          kPipeNames[route.from], kPipeNames[route.to], id);
  }
  --pending;
  ASCENDRT_NOTE(Flag, ASCENDRT_FLAG_WAIT, route.from, route.to, id, site);
}

ASCENDRT_PREBUILT AscendC::TEventID first_free_event(AscendC::HardEvent event, bool take,
                                                     Site site) {
  const Route route = route_of(event);
  EventTable& table = events(0, site);
  uint8_t& allocated = table.allocated[route.from][route.to];
  uint8_t& taken = table.taken[route.from][route.to];
  // A queue's flag is kept apart from the kernel's own, so its id can be shared if none is left.
  const int id = __builtin_ctz(~uint32_t{taken != UINT8_MAX ? taken : allocated});
  if (id == EventTable::kIds) {
    fault(site, "all 8 event ids of %s_%s are allocated; release one with ReleaseEventID",
          kPipeNames[route.from], kPipeNames[route.to]);
  }
  if (take) {
    allocated |= 1U << id;
    taken |= 1U << id;
  }
  return static_cast<AscendC::TEventID>(id);
}

ASCENDRT_PREBUILT void release_event(AscendC::HardEvent event, int32_t id, Site site) {
  const Route route = route_of(event);
  EventTable& table = events(id, site);
  table.allocated[route.from][route.to] &= ~(1U << id);
  table.taken[route.from][route.to] &= ~(1U << id);
}

}  // namespace ascendrt::device

ASCENDRT_INLINE void pipe_barrier(pipe_t pipe) {
  ascendrt::device::order_pipes(pipe, pipe);
  ascendrt::device::compiler_fence();
}

ASCENDRT_INLINE void set_flag(pipe_t from, pipe_t to, int32_t id,
                              ascendrt::device::Site site = {}) {
  ascendrt::device::raise_flag({from, to}, id, site);
}

ASCENDRT_INLINE void wait_flag(pipe_t from, pipe_t to, int32_t id,
                               ascendrt::device::Site site = {}) {
  ascendrt::device::await_flag({from, to}, id, site);
}

namespace AscendC {

template <pipe_t kPipe>
ASCENDRT_INLINE void PipeBarrier() {
  pipe_barrier(kPipe);
}

template <HardEvent kEvent>
ASCENDRT_INLINE void SetFlag(int32_t id, ascendrt::device::Site site = {}) {
  constexpr auto kRoute = ascendrt::device::route_of(kEvent);
  set_flag(kRoute.from, kRoute.to, id, site);
}

template <HardEvent kEvent>
ASCENDRT_INLINE void WaitFlag(int32_t id, ascendrt::device::Site site = {}) {
  constexpr auto kRoute = ascendrt::device::route_of(kEvent);
  wait_flag(kRoute.from, kRoute.to, id, site);
}

template <pipe_t kFrom, pipe_t kTo>
class TQueSync {
 public:
  void SetFlag(TEventID id, ascendrt::device::Site site = {}) { set_flag(kFrom, kTo, id, site); }
  void WaitFlag(TEventID id, ascendrt::device::Site site = {}) { wait_flag(kFrom, kTo, id, site); }
};

}  // namespace AscendC
