// TQue, TQueBind and TBuf: buffers in local memory, and the order in which they pass on.
#pragma once

#include "ascendrt/sync/events.h"

namespace ascendrt::device {

// The flag that EnQue sets. FreeTensor sets its reverse. Only the positions choose it, whatever
// the kernel does with the tensor.
constexpr Route route_between(TPosition source, TPosition destination) {
  const Hardware from = memory_of(source);
  const Hardware to = memory_of(destination);
  if (from == Hardware::GM) {
    return {PIPE_MTE2, to == Hardware::UB ? PIPE_V : to == Hardware::L1 ? PIPE_MTE1 : PIPE_M};
  }
  if (from == Hardware::UB) {
    if (to == Hardware::UB) return {PIPE_MTE2, PIPE_MTE3};
    return to == Hardware::L1 ? Route{PIPE_MTE3, PIPE_MTE1} : Route{PIPE_V, PIPE_MTE3};
  }
  if (from == Hardware::L1) return {PIPE_MTE1, to == Hardware::FIXBUF ? PIPE_FIX : PIPE_M};
  return {PIPE_M, PIPE_FIX};
}

// Where the tensors of a TQue at this position come from, and where they go.
constexpr TPosition source_of(TPosition position) {
  if (position == TPosition::VECIN || memory_of(position) == Hardware::L1) return TPosition::GM;
  const bool is_loaded = memory_of(position) != Hardware::UB && position != TPosition::CO1;
  return is_loaded ? TPosition::A1 : position;
}
constexpr TPosition destination_of(TPosition position) {
  return position == TPosition::VECOUT || position == TPosition::CO1 ? TPosition::GM : position;
}

// Takes the lowest event id that is free, if there is one.
ASCENDRT_INLINE void take_id(Slot::Flag& flag, uint8_t* ids) {
  const uint8_t taken = *ids;
  const uint8_t with_next = taken | (taken + 1);
  flag.ids = ids;
  flag.id_bit = with_next ^ taken;
  *ids = with_next;
}

ASCENDRT_INLINE uint8_t* ids_of(Route route) { return &core().events.taken[route.from][route.to]; }

// A queue holds an event id from the set to the wait. One of depth 0 has its ids from the start.
ASCENDRT_INLINE void set_queue_flag(const Slot& slot, Slot::Flag& flag, Route route, uint32_t step,
                                    Site site) {
  if (flag.id_bit == 0) take_id(flag, ids_of(route));
  if (kChecked) flag.route = route;
  ASCENDRT_NOTE(Queue, step, slot.buffer, route.from, route.to, site);
}

ASCENDRT_INLINE void await_queue_flag(const Slot& slot, Slot::Flag& flag, bool keeps_id,
                                      uint32_t step, Site site) {
  if (kChecked && flag.route.from != flag.route.to) {
    ASCENDRT_NOTE(Queue, step, slot.buffer, flag.route.from, flag.route.to, site);
    flag.route = {};
  }
  if (!keeps_id) flag.release_id();
}

// Waits for the flags of the buffers that have been freed.
ASCENDRT_PREBUILT void drain(Slot* slots, uint32_t count) {
  for (Slot* slot = slots; slot != slots + count; ++slot) {
    await_queue_flag(*slot, slot->vacated, false, ASCENDRT_BUFFER_DRAIN, {});
  }
}

// The part of a queue that does not depend on its template arguments.
struct Buffers {
  Slot* slots = nullptr;
  uint32_t count = 0;
  uint32_t cursor = 0;  // where the search for a free buffer starts, so that they take turns
  uint32_t head = 0;
  uint32_t queued = 0;
};

// How a user's own pool gives buffers to a queue or a TBuf; see user_pool.h.
#define ASCENDRT_TAKES_USER_BUFFERS(first_state)                                          \
  void InitStartBufHandle(TBufHandle first, uint8_t count, uint32_t /*bytes*/) {          \
    buffers_ = {reinterpret_cast<ascendrt::device::Slot*>(first), count};                 \
  }                                                                                       \
  template <class Pool>                                                                   \
  void InitBufHandle(Pool* /*pool*/, uint32_t index, TBufHandle first, uint32_t address,  \
                     uint32_t bytes, ascendrt::device::Site site = {}) {                  \
    Pool::place(first, index, address, bytes, ascendrt::device::Slot::first_state, site); \
  }

// These four are templates, so that a queue's depth and pipes cost nothing at run time.
template <bool kKeepsIds>
ASCENDRT_OUTLINED Slot* take_free(Buffers& buffers, Site site) {
  if (buffers.count == 0) fault(site, "AllocTensor on a queue that has had no InitBuffer");
  for (uint32_t left = buffers.count; left != 0; --left) {
    Slot* slot = buffers.slots + buffers.cursor;
    if (++buffers.cursor == buffers.count) buffers.cursor = 0;
    if (slot->state == Slot::kFree) {
      slot->state = Slot::kHeld;
      await_queue_flag(*slot, slot->vacated, kKeepsIds, ASCENDRT_BUFFER_DRAIN, site);
      ASCENDRT_NOTE(Queue, ASCENDRT_BUFFER_ALLOCATE, slot->buffer, 0, 0, site);
      return slot;
    }
  }
  fault(site,
        "AllocTensor found no free buffer: the queue has %u, and FreeTensor has returned none",
        buffers.count);
}

template <pipe_t kFrom, pipe_t kTo>
ASCENDRT_OUTLINED void give_back(Slot* slot, Site site) {
  if (slot == nullptr) fault(site, "FreeTensor of a tensor that no queue allocated");
  if (slot->state == Slot::kFree) fault(site, "FreeTensor of a buffer that is already free");
  if (slot->state == Slot::kScratch) return;
  set_queue_flag(*slot, slot->vacated, {kTo, kFrom}, ASCENDRT_BUFFER_FREE, site);
  slot->state = Slot::kFree;
}

// A queue of depth 0 keeps no order: its user holds on to the tensor.
template <uint32_t kDepth, pipe_t kFrom, pipe_t kTo>
ASCENDRT_OUTLINED void enqueue(Buffers& buffers, Slot** ring, Slot* slot, Site site) {
  if (slot == nullptr) fault(site, "EnQue of a tensor that no queue allocated");
  if (slot->state == Slot::kFree) fault(site, "EnQue of a buffer that has been freed");
  if (slot->state == Slot::kQueued) fault(site, "EnQue of a buffer that is already in a queue");
  if (kDepth != 0) {
    if (buffers.queued == kDepth) fault(site, "EnQue on a full queue: its depth is %u", kDepth);
    const uint32_t tail = buffers.head + buffers.queued;
    ring[tail < kDepth ? tail : tail - kDepth] = slot;
  }
  ++buffers.queued;
  if (slot->state == Slot::kScratch) return;
  set_queue_flag(*slot, slot->filled, {kFrom, kTo}, ASCENDRT_BUFFER_ENQUEUE, site);
  slot->state = Slot::kQueued;
}

template <uint32_t kDepth>
ASCENDRT_OUTLINED Slot* dequeue(Buffers& buffers, Slot** ring, Slot* slot, Site site) {
  if (buffers.queued == 0) fault(site, "DeQue from an empty queue: no EnQue came before it");
  --buffers.queued;
  if (kDepth != 0) {
    slot = ring[buffers.head];
    if (++buffers.head == kDepth) buffers.head = 0;
  }
  if (slot == nullptr) fault(site, "DeQue of a tensor that no queue allocated");
  if (slot->state == Slot::kFree)
    fault(site, "DeQue of a buffer that was freed while in the queue");
  await_queue_flag(*slot, slot->filled, kDepth == 0, ASCENDRT_BUFFER_DEQUEUE, site);
  if (slot->state != Slot::kScratch) slot->state = Slot::kHeld;
  return slot;
}

template <class T>
ASCENDRT_INLINE Slot* slot_of(const LocalTensor<T>& tensor) {
  return reinterpret_cast<Slot*>(tensor.address_.bufferHandle);
}

template <class T>
ASCENDRT_INLINE LocalTensor<T> tensor_of(Slot* slot, TPosition position) {
  return LocalTensor<T>({slot->bytes, slot->offset, reinterpret_cast<AscendC::TBufHandle>(slot),
                         static_cast<uint8_t>(position), kChecked ? slot->buffer : 0});
}

}  // namespace ascendrt::device

namespace AscendC {

// Hints for the vendor's compiler. A queue takes the address of one, and here needs none of them.
struct TQueConfig {
  bool nd2nz = false;
  bool nz2nd = false;
  bool scmBlockGroup = false;
  uint32_t bufferLen = 0;
  uint32_t bufferNumber = 0;
  uint32_t consumerSize = 0;
  TPosition consumer[8] = {};
  bool enableStaticEvtId = false;
  bool enableLoopQueue = false;
};

template <TPosition kFrom, TPosition kTo, int32_t kDepth, auto kConfig = 0>
class TQueBind {
  using Site = ascendrt::device::Site;

 public:
  static constexpr TPosition kHome = ascendrt::device::memory_of(kTo) == Hardware::GM ||
                                             (ascendrt::device::memory_of(kFrom) == Hardware::UB &&
                                              ascendrt::device::memory_of(kTo) == Hardware::UB)
                                         ? kFrom
                                         : kTo;
  static constexpr auto kRoute = ascendrt::device::route_between(kFrom, kTo);
  static constexpr bool kKeepsIds = kDepth == 0;

  template <class T>
  ASCENDRT_INLINE LocalTensor<T> AllocTensor(Site site = {}) {
    return ascendrt::device::tensor_of<T>(ascendrt::device::take_free<kKeepsIds>(buffers_, site),
                                          kHome);
  }
  template <class T>
  ASCENDRT_INLINE void AllocTensor(LocalTensor<T>& tensor, Site site = {}) {
    tensor = AllocTensor<T>(site);
  }
  template <class T>
  ASCENDRT_INLINE void FreeTensor(const LocalTensor<T>& tensor, Site site = {}) {
    ascendrt::device::give_back<kRoute.from, kRoute.to>(ascendrt::device::slot_of(tensor), site);
  }

  template <class T>
  ASCENDRT_INLINE bool EnQue(const LocalTensor<T>& tensor, Site site = {}) {
    ascendrt::device::enqueue<kDepth, kRoute.from, kRoute.to>(
        buffers_, ring_, ascendrt::device::slot_of(tensor), site);
    return true;
  }
  template <TPosition kUserFrom, TPosition kUserTo, class T>
  ASCENDRT_INLINE bool EnQue(const LocalTensor<T>& tensor, Site site = {}) {
    constexpr auto kUserRoute = ascendrt::device::route_between(kUserFrom, kUserTo);
    ascendrt::device::enqueue<kDepth, kUserRoute.from, kUserRoute.to>(
        buffers_, ring_, ascendrt::device::slot_of(tensor), site);
    return true;
  }

  template <class T>
  ASCENDRT_INLINE LocalTensor<T> DeQue(Site site = {}) {
    static_assert(kDepth != 0, "a queue of depth 0 takes the tensor as an argument of DeQue");
    return ascendrt::device::tensor_of<T>(
        ascendrt::device::dequeue<kDepth>(buffers_, ring_, nullptr, site), kHome);
  }
  template <TPosition kUserFrom, TPosition kUserTo, class T>
  ASCENDRT_INLINE LocalTensor<T> DeQue(Site site = {}) {
    return DeQue<T>(site);
  }
  template <class T>
  ASCENDRT_INLINE void DeQue(LocalTensor<T>& tensor, Site site = {}) {
    tensor = ascendrt::device::tensor_of<T>(
        ascendrt::device::dequeue<kDepth>(buffers_, ring_, ascendrt::device::slot_of(tensor), site),
        kHome);
  }

  bool VacantInQue() const { return GetTensorCountInQue() < kDepth; }
  ASCENDRT_INLINE TBufHandle DeQue(Site site = {}) {
    return DeQue<uint8_t>(site).GetBufferHandle();
  }

  bool HasTensorInQue() const { return buffers_.queued != 0; }
  int32_t GetTensorCountInQue() const { return static_cast<int32_t>(buffers_.queued); }
  bool HasIdleBuffer() const {
    for (uint32_t i = 0; i < buffers_.count; ++i) {
      if (buffers_.slots[i].state == ascendrt::device::Slot::kFree) return true;
    }
    return false;
  }
  ASCENDRT_INLINE void FreeAllEvent() { drain(buffers_.slots, buffers_.count); }

  ASCENDRT_TAKES_USER_BUFFERS(kFree)

  ascendrt::device::Buffers buffers_;

 private:
  ascendrt::device::Slot* ring_[kDepth > 0 ? kDepth : 1] = {};
};

template <TPosition kPosition, int32_t kDepth, auto kConfig = 0>
class TQue : public TQueBind<ascendrt::device::source_of(kPosition),
                             ascendrt::device::destination_of(kPosition), kDepth, kConfig> {};

// A queue in L1 for a Matmul object's operand, which comes from kSource.
template <TPosition kSource, int32_t kDepth = 1, auto kConfig = 0>
using TSCM = TQueBind<kSource, TPosition::TSCM, kDepth, kConfig>;

template <TPosition kPosition = TPosition::LCM>
class TBuf {
  using Site = ascendrt::device::Site;

 public:
  // InitBuffer takes a TBuf as it takes a queue.
  static constexpr TPosition kHome = kPosition;
  static constexpr bool kKeepsIds = false;

  template <class T>
  ASCENDRT_INLINE LocalTensor<T> Get(Site site = {}) const {
    if (buffers_.count == 0) ascendrt::device::fault(site, "this TBuf has had no InitBuffer");
    return ascendrt::device::tensor_of<T>(buffers_.slots, kPosition);
  }
  template <class T>
  ASCENDRT_INLINE LocalTensor<T> Get(uint32_t size, Site site = {}) const {
    return GetWithOffset<T>(size, 0, site);
  }
  template <class T>
  ASCENDRT_INLINE LocalTensor<T> GetWithOffset(uint32_t size, uint32_t byte_offset,
                                               Site site = {}) const {
    LocalTensor<T> tensor = Get<T>(site);
    tensor.address_.bufferAddr += byte_offset;
    tensor.SetSize(size);
    return tensor;
  }

  // A TBuf also answers a queue's calls, always with its one buffer.
  template <class T>
  ASCENDRT_INLINE LocalTensor<T> AllocTensor(Site site = {}) const {
    return Get<T>(site);
  }
  template <class T>
  ASCENDRT_INLINE LocalTensor<T> DeQue(Site site = {}) const {
    return Get<T>(site);
  }
  template <class T>
  void EnQue(const LocalTensor<T>& /*tensor*/) const {}
  template <class T>
  void FreeTensor(const LocalTensor<T>& /*tensor*/) const {}

  ASCENDRT_TAKES_USER_BUFFERS(kScratch)

  ascendrt::device::Buffers buffers_;
};

}  // namespace AscendC
