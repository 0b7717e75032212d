// TQue, TQueBind and TBuf: buffers in the unified buffer, and the order in which they pass on.
#pragma once

#include "ascendrt/memory/tensor.h"

namespace ascendrt::device {

// The part of a queue that does not depend on its template arguments.
struct Buffers {
  Slot* slots = nullptr;
  uint32_t count = 0;
  uint32_t cursor = 0;  // where the search for a free buffer starts, so that they take turns
  uint32_t head = 0;
  uint32_t queued = 0;
};

ASCENDRT_OUTLINED Slot* take_free(Buffers& buffers, Site site) {
  if (buffers.count == 0) fault(site, "AllocTensor on a queue that has had no InitBuffer");
  for (uint32_t left = buffers.count; left != 0; --left) {
    Slot* slot = buffers.slots + buffers.cursor;
    if (++buffers.cursor == buffers.count) buffers.cursor = 0;
    if (slot->state == Slot::kFree) {
      slot->state = Slot::kHeld;
      return slot;
    }
  }
  fault(site,
        "AllocTensor found no free buffer: the queue has %u, and FreeTensor has returned none",
        buffers.count);
}

ASCENDRT_OUTLINED void give_back(Slot* slot, Site site) {
  if (slot == nullptr) fault(site, "FreeTensor of a tensor that no queue allocated");
  if (slot->state == Slot::kFree) fault(site, "FreeTensor of a buffer that is already free");
  if (slot->state != Slot::kScratch) slot->state = Slot::kFree;
}

// A queue of depth 0 keeps no order: its user holds on to the tensor.
ASCENDRT_OUTLINED void enqueue(Buffers& buffers, Slot** ring, uint32_t depth, Slot* slot,
                               Site site) {
  if (slot == nullptr) fault(site, "EnQue of a tensor that no queue allocated");
  if (slot->state == Slot::kFree) fault(site, "EnQue of a buffer that has been freed");
  if (slot->state == Slot::kQueued) fault(site, "EnQue of a buffer that is already in a queue");
  if (depth != 0) {
    if (buffers.queued == depth) fault(site, "EnQue on a full queue: its depth is %u", depth);
    const uint32_t tail = buffers.head + buffers.queued;
    ring[tail < depth ? tail : tail - depth] = slot;
  }
  ++buffers.queued;
  if (slot->state != Slot::kScratch) slot->state = Slot::kQueued;
}

ASCENDRT_OUTLINED Slot* dequeue(Buffers& buffers, Slot** ring, uint32_t depth, Slot* slot,
                                Site site) {
  if (buffers.queued == 0) fault(site, "DeQue from an empty queue: no EnQue came before it");
  --buffers.queued;
  if (depth != 0) {
    slot = ring[buffers.head];
    if (++buffers.head == depth) buffers.head = 0;
  }
  if (slot == nullptr) fault(site, "DeQue of a tensor that no queue allocated");
  if (slot->state == Slot::kFree)
    fault(site, "DeQue of a buffer that was freed while in the queue");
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
                         static_cast<uint8_t>(position)});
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
  static constexpr TPosition kPosition = kFrom == TPosition::GM ? kTo : kFrom;
  static_assert(ascendrt::device::is_unified(kPosition) &&
                    (kTo == TPosition::GM || ascendrt::device::is_unified(kTo)),
                "queues in the cube core's buffers are not supported");

 public:
  template <class T>
  ASCENDRT_INLINE LocalTensor<T> AllocTensor(Site site = {}) {
    return ascendrt::device::tensor_of<T>(take_free(buffers_, site), kPosition);
  }
  template <class T>
  ASCENDRT_INLINE void AllocTensor(LocalTensor<T>& tensor, Site site = {}) {
    tensor = AllocTensor<T>(site);
  }
  template <class T>
  ASCENDRT_INLINE void FreeTensor(const LocalTensor<T>& tensor, Site site = {}) {
    give_back(ascendrt::device::slot_of(tensor), site);
  }

  template <class T>
  ASCENDRT_INLINE bool EnQue(const LocalTensor<T>& tensor, Site site = {}) {
    enqueue(buffers_, ring_, kDepth, ascendrt::device::slot_of(tensor), site);
    return true;
  }
  template <TPosition kUserFrom, TPosition kUserTo, class T>
  ASCENDRT_INLINE bool EnQue(const LocalTensor<T>& tensor, Site site = {}) {
    return EnQue(tensor, site);
  }

  template <class T>
  ASCENDRT_INLINE LocalTensor<T> DeQue(Site site = {}) {
    static_assert(kDepth != 0, "a queue of depth 0 takes the tensor as an argument of DeQue");
    return ascendrt::device::tensor_of<T>(dequeue(buffers_, ring_, kDepth, nullptr, site),
                                          kPosition);
  }
  template <TPosition kUserFrom, TPosition kUserTo, class T>
  ASCENDRT_INLINE LocalTensor<T> DeQue(Site site = {}) {
    return DeQue<T>(site);
  }
  template <class T>
  ASCENDRT_INLINE void DeQue(LocalTensor<T>& tensor, Site site = {}) {
    tensor = ascendrt::device::tensor_of<T>(
        dequeue(buffers_, ring_, kDepth, ascendrt::device::slot_of(tensor), site), kPosition);
  }

  bool VacantInQue() const { return GetTensorCountInQue() < kDepth; }
  bool HasTensorInQue() const { return buffers_.queued != 0; }
  int32_t GetTensorCountInQue() const { return static_cast<int32_t>(buffers_.queued); }
  bool HasIdleBuffer() const {
    for (uint32_t i = 0; i < buffers_.count; ++i) {
      if (buffers_.slots[i].state == ascendrt::device::Slot::kFree) return true;
    }
    return false;
  }
  // Queues take no event ids here.
  void FreeAllEvent() {}

  ascendrt::device::Buffers buffers_;

 private:
  ascendrt::device::Slot* ring_[kDepth > 0 ? kDepth : 1] = {};
};

template <TPosition kPosition, int32_t kDepth, auto kConfig = 0>
class TQue : public TQueBind<kPosition, kPosition, kDepth, kConfig> {};

template <TPosition kPosition = TPosition::LCM>
class TBuf {
  using Site = ascendrt::device::Site;
  static_assert(ascendrt::device::is_unified(kPosition),
                "the cube core's buffers are not supported");

 public:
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

  ascendrt::device::Buffers buffers_;
};

}  // namespace AscendC
