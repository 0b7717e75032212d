// GlobalTensor and LocalTensor: typed views of global memory and of a core's local memories.
#pragma once

#include "ascendrt/base/fields.h"
#include "ascendrt/memory/local_memory.h"

#ifndef K_MAX_SHAPE_DIM
#define K_MAX_SHAPE_DIM 8
#endif

namespace AscendC {

using TBufHandle = uint8_t*;
using TTagType = int32_t;
struct ShapeInfo;

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };
enum class CacheMode : uint8_t {
  CACHE_MODE_DISABLE = 0,
  CACHE_MODE_NORMAL = 1,
  CACHE_MODE_LAST = 2,
  CACHE_MODE_PERSISTENT = 4,
};
enum class CacheRwMode : uint8_t { READ = 1, WRITE = 2, RW = 3 };

// Kernels fill this in by hand, to place a tensor where they like.
struct TBuffAddr {
  uint32_t dataLen = 0;     // in bytes
  uint64_t bufferAddr = 0;  // an offset in the position's memory
  TBufHandle bufferHandle = nullptr;
  uint8_t logicPos = static_cast<uint8_t>(TPosition::VECCALC);
  uint32_t buffer = 0;  // the number by which the checker knows it
};

}  // namespace AscendC

namespace ascendrt::device {

using AscendC::TPosition;

// The two pipes of a flag.
struct Route {
  pipe_t from;
  pipe_t to;
};

// One buffer that InitBuffer made. A tensor's handle points at it.
struct Slot {
  enum State : uint8_t { kFree, kHeld, kQueued, kScratch };
  // The event id that a queue holds, from a flag's set to its wait.
  struct Flag {
    ASCENDRT_INLINE void release_id() {
      if (id_bit != 0) *ids &= ~id_bit;
      id_bit = 0;
    }
    uint8_t* ids;  // those that are taken between its two pipes
    uint8_t id_bit;
    Route route;  // for the checker; PIPE_S twice while the flag is down
  };
  uint32_t offset;
  uint32_t bytes;
  AscendC::TTagType tag;
  uint32_t buffer;
  Flag filled;   // by EnQue
  Flag vacated;  // by FreeTensor
  State state;
};

ASCENDRT_INLINE Local local_of(const AscendC::TBuffAddr& address) {
  // A position that was left at zero, which is GM, means the unified buffer.
  const Hardware memory = memory_of(static_cast<TPosition>(address.logicPos));
  return {address.bufferAddr, memory == Hardware::GM ? Hardware::UB : memory,
          kChecked ? address.buffer : 0};
}

ASCENDRT_PREBUILT void check_placed(Local at, uint64_t bytes, Site site) {
  const Call call{"LocalTensor", site};
  check_aligned(call, "address", at);
  locate(call, at, bytes);
}

// What the scalar unit reaches for GetValue and its like.
ASCENDRT_UNSEEN uint8_t* scalar_local(const char* name, Local at, uint32_t bytes, uint32_t use,
                                      Site site) {
  return access_local({name, site, PIPE_S}, at, bytes, use);
}

ASCENDRT_UNSEEN void scalar_global(const char* name, const void* address, uint32_t bytes,
                                   uint32_t access, Site site) {
  report({name, site, PIPE_S}, address, bytes, access);
}

// What an operator between tensors gives; it runs when it is assigned to a tensor.
template <class Operation, class T>
struct Deferred;

// The shapes that kernels attach to tensors, in lib/shape_info.h.
template <class Unused>
struct AttachedShapes;

}  // namespace ascendrt::device

namespace AscendC {

template <class T>
class LocalTensor {
  using Site = ascendrt::device::Site;
  static constexpr uint64_t kBits = ascendrt::device::kBits<T>;

 public:
  using PrimType = T;

  LocalTensor() = default;
  ASCENDRT_INLINE explicit LocalTensor(const TBuffAddr& address) : address_(address) {}
  ASCENDRT_INLINE LocalTensor(TPosition position, uint64_t address, uint32_t size, Site site = {}) {
    address_.logicPos = static_cast<uint8_t>(position);
    InitBuffer(address, size);
    // The cube's memories are checked only at each access: libraries claim more than there is.
    if (ascendrt::device::memory_of(position) == Hardware::UB) {
      check_placed(ascendrt::device::local_of(address_), size * kBits / 8, site);
    }
  }

  ASCENDRT_INLINE LocalTensor operator[](uint32_t offset) const {
    const uint64_t bytes = offset * kBits / 8;
    LocalTensor rest = *this;
    rest.address_.bufferAddr += bytes;
    rest.address_.dataLen -= bytes < address_.dataLen ? bytes : address_.dataLen;
    return rest;
  }

  template <class U>
  ASCENDRT_INLINE LocalTensor<U> ReinterpretCast() const {
    return LocalTensor<U>(address_);
  }

  ASCENDRT_INLINE T GetValue(uint32_t index, Site site = {}) const {
    return ascendrt::device::peek_unseen<T>(element("GetValue", index, ASCENDRT_LOCAL_READ, site));
  }
  template <class U>
  ASCENDRT_INLINE void SetValue(uint32_t index, U value, Site site = {}) const {
    ascendrt::device::poke_unseen(element("SetValue", index, ASCENDRT_LOCAL_WRITE, site),
                                  static_cast<T>(value));
  }
  ASCENDRT_INLINE T& operator()(uint32_t index, Site site = {}) const {
    return *reinterpret_cast<T*>(
        element("An element access", index, ASCENDRT_LOCAL_REFERENCE, site));
  }

  template <class Operation, class U>
  ASCENDRT_INLINE void operator=(const ascendrt::device::Deferred<Operation, U>& expression) {
    expression.store_in(*this);
  }

  uint64_t GetPhyAddr(uint32_t offset = 0) const {
    return address_of(ascendrt::device::local_of((*this)[offset].address_));
  }
  ASCENDRT_INLINE uint32_t GetSize() const { return address_.dataLen * uint64_t{8} / kBits; }
  ASCENDRT_INLINE void SetSize(uint32_t size) { address_.dataLen = size * kBits / 8; }
  uint32_t GetLength() const { return address_.dataLen; }
  void SetBufferLen(uint32_t bytes) { address_.dataLen = bytes; }
  int32_t GetPosition() const { return address_.logicPos; }
  TBufHandle GetBufferHandle() const { return address_.bufferHandle; }

  void SetAddr(const TBuffAddr& address) { address_ = address; }
  template <class U>
  void SetAddrWithOffset(const LocalTensor<U>& other, uint32_t offset) {
    address_ = other[offset].address_;
  }
  ASCENDRT_INLINE void InitBuffer(uint64_t address, uint32_t size) {
    address_.bufferAddr =
        ascendrt::device::local_at(address, ascendrt::device::local_of(address_).memory).offset;
    address_.buffer = 0;
    SetSize(size);
  }

  template <class Unused = void>
  void SetShapeInfo(const ShapeInfo& shape) const {
    ascendrt::device::AttachedShapes<Unused>::set(address_.bufferAddr, shape);
  }
  template <class Unused = void>
  auto GetShapeInfo() const {
    return ascendrt::device::AttachedShapes<Unused>::get(address_.bufferAddr);
  }

  // A tag belongs to the buffer, so it passes through a queue.
  void SetUserTag(TTagType tag, Site site = {}) { slot(site).tag = tag; }
  TTagType GetUserTag(Site site = {}) const { return slot(site).tag; }

  TBuffAddr address_;

 private:
  ASCENDRT_INLINE uint8_t* element(const char* name, uint32_t index, uint32_t use,
                                   Site site) const {
    static_assert(kBits >= 8, "int4b_t elements cannot be reached one by one");
    return scalar_local(name, ascendrt::device::local_of(address_) + index * sizeof(T), sizeof(T),
                        use, site);
  }

  ascendrt::device::Slot& slot(Site site) const {
    if (address_.bufferHandle == nullptr) {
      ascendrt::device::fault(site, "only a tensor from a TQue or a TBuf has a user tag");
    }
    return *reinterpret_cast<ascendrt::device::Slot*>(address_.bufferHandle);
  }
};

template <class T>
class GlobalTensor {
  using Site = ascendrt::device::Site;
  using Offset = ascendrt::device::GlobalOffset;

 public:
  using PrimType = T;

  ASCENDRT_INLINE void SetGlobalBuffer(T* buffer, uint64_t size = 0) {
    address_ = buffer;
    bufferSize_ = size;
  }

  ASCENDRT_INLINE GlobalTensor operator[](Offset given) const {
    const uint64_t offset = index_of(given);
    GlobalTensor rest;
    rest.SetGlobalBuffer(GetPhyAddr(offset), offset < bufferSize_ ? bufferSize_ - offset : 0);
    return rest;
  }

  template <class U>
  GlobalTensor<U> ReinterpretCast() const {
    GlobalTensor<U> other;
    other.SetGlobalBuffer(reinterpret_cast<U*>(address_),
                          bufferSize_ * ascendrt::device::kBits<T> / ascendrt::device::kBits<U>);
    return other;
  }

  ASCENDRT_INLINE T GetValue(Offset given, Site site = {}) const {
    const uint64_t index = index_of(given);
    scalar_global("GetValue", address_ + index, sizeof(T), ASCENDRT_ACCESS_READ, site);
    return ascendrt::device::peek_unseen<T>(address_ + index);
  }
  ASCENDRT_INLINE void SetValue(Offset given, T value, Site site = {}) const {
    const uint64_t index = index_of(given);
    scalar_global("SetValue", address_ + index, sizeof(T), ASCENDRT_ACCESS_WRITE, site);
    ascendrt::device::poke_unseen(address_ + index, value);
  }
  ASCENDRT_INLINE T& operator()(Offset given) const { return address_[index_of(given)]; }

  ASCENDRT_INLINE const T* GetPhyAddr() const { return address_; }
  ASCENDRT_INLINE T* GetPhyAddr(uint64_t offset) const {
    return address_ + static_cast<int64_t>(ascendrt::device::kBits<T> == 4 ? offset / 2 : offset);
  }
  uint64_t GetSize() const { return bufferSize_; }

  template <CacheRwMode kMode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode /*mode*/) {}

  T* address_ = nullptr;
  uint64_t bufferSize_ = 0;  // in elements; 0 where it was not given

 private:
  ASCENDRT_INLINE uint64_t index_of(Offset offset) const {
    return ascendrt::device::checked(offset, const_cast<const std::remove_cv_t<T>*>(address_),
                                     bufferSize_, ascendrt::device::kBits<T>);
  }
};

// Hands out a local memory from its start, for kernels that use no TPipe.
template <Hardware kHardware = Hardware::UB>
class LocalMemAllocator {
  using Site = ascendrt::device::Site;
  // By Hardware.
  static constexpr TPosition kPositions[] = {TPosition::GM, TPosition::VECCALC,  TPosition::A1,
                                             TPosition::A2, TPosition::B2,       TPosition::CO1,
                                             TPosition::C2, TPosition::C2PIPE2GM};

 public:
  uint32_t GetCurAddr() const { return next_; }

  template <TPosition kPosition, class T>
  ASCENDRT_INLINE LocalTensor<T> Alloc(uint32_t size, Site site = {}) {
    static_assert(ascendrt::device::memory_of(kPosition) == kHardware,
                  "this position is not in the allocator's memory");
    LocalTensor<T> tensor(kPosition, next_, size, site);
    const uint32_t bytes = ascendrt::device::whole_blocks(tensor.address_.dataLen);
    tensor.address_.buffer =
        ASCENDRT_NOTE(Buffer, ascendrt::device::local_of(tensor.address_), bytes, site);
    next_ += bytes;
    return tensor;
  }
  template <TPosition kPosition, class T, uint32_t kSize>
  ASCENDRT_INLINE LocalTensor<T> Alloc(Site site = {}) {
    return Alloc<kPosition, T>(kSize, site);
  }
  template <class T>
  ASCENDRT_INLINE LocalTensor<T> Alloc(uint32_t size, Site site = {}) {
    return Alloc<kPositions[static_cast<int>(kHardware)], T>(size, site);
  }
  template <class T, uint32_t kSize>
  ASCENDRT_INLINE LocalTensor<T> Alloc(Site site = {}) {
    return Alloc<T>(kSize, site);
  }

 private:
  uint32_t next_ = 0;
};

}  // namespace AscendC

namespace ascendrt::device {

using AscendC::GlobalTensor;
using AscendC::LocalTensor;

template <class T>
ASCENDRT_INLINE Local local_of(const LocalTensor<T>& tensor) {
  return local_of(tensor.address_);
}

template <class T>
ASCENDRT_INLINE uint8_t* bytes_of(const GlobalTensor<T>& tensor) {
  return reinterpret_cast<uint8_t*>(const_cast<std::remove_cv_t<T>*>(tensor.address_));
}

}  // namespace ascendrt::device
