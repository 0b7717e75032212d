// Handles are numbers (type, generation, index), so that any value can be checked without a lock
// and without following it.
#pragma once

#include <array>
#include <mutex>
#include <new>

#include "host/base/sync.h"

namespace ascendrt::host {

enum class HandleType : uint64_t {
  kContext = 1,
  kStream,
  kEvent,
  kNotify,
  kGraph,
  kPhysical,
  kImage,
  kBinary,
  kFunction,
  kArguments,
  kLaunchArguments,
  kTaskGroup,
  kTask,
  kCondition,
  kLabel,
  kLabelList,
  kPool,
  kDataBuffer,
  kAllocator,
};

struct Handled {
  // Null while the object is not in use.
  void* handle() const { return live_handle.load(kAcquire); }

  std::atomic<void*> live_handle{nullptr};
  uint32_t table_index = 0;
  uint32_t generation = 0;
  Handled* next_free = nullptr;
};

// Objects are reused but never freed: a call that races with a destroy still reads valid memory.
// One goes take -> publish -> retire -> recycle, and keeps its fields from its last use.
template <class T, HandleType kType>
class HandleTable {
 public:
  T* find(const void* handle) const {
    const auto bits = reinterpret_cast<uint64_t>(handle);
    if (bits >> kTypeShift != static_cast<uint64_t>(kType)) return nullptr;
    T* chunk = chunks_[bits % kCapacity / kChunk].load(kAcquire);
    if (chunk == nullptr) return nullptr;
    T& object = chunk[bits % kChunk];
    return object.handle() == handle ? &object : nullptr;
  }

  T& take() {
    const std::lock_guard hold(lock_);
    if (free_ != nullptr) {
      T& object = static_cast<T&>(*free_);
      free_ = object.next_free;
      return object;
    }
    const uint32_t index = used_.load(kRelaxed);
    if (index == kCapacity) throw std::bad_alloc();
    if (index % kChunk == 0) chunks_[index / kChunk].store(new T[kChunk], kRelease);
    at(index).table_index = index;
    used_.store(index + 1, kRelease);
    return at(index);
  }

  void* publish(T& object) {
    // The real runtime gives a destroyed stream's handle to the next stream.
    if (kType != HandleType::kStream) object.generation = (object.generation + 1) % kGenerations;
    const uint64_t bits = static_cast<uint64_t>(kType) << kTypeShift |
                          uint64_t{object.generation} << kIndexBits | object.table_index;
    void* handle = reinterpret_cast<void*>(bits);
    object.live_handle.store(handle, kRelease);
    return handle;
  }

  // Makes the handle stale. Of several threads that try, one gets the object.
  T* retire(void* handle) {
    T* object = find(handle);
    return object != nullptr && object->live_handle.compare_exchange_strong(handle, nullptr)
               ? object
               : nullptr;
  }

  void recycle(T& object) {
    const std::lock_guard hold(lock_);
    object.next_free = free_;
    free_ = &object;
  }

  // Visits every object that was ever taken, in use or not.
  template <class Visit>
  void for_each(Visit visit) const {
    for (uint32_t i = 0, used = used_.load(kAcquire); i < used; ++i) visit(at(i));
  }

 private:
  static constexpr int kIndexBits = 22;
  static constexpr int kTypeShift = 49;  // above any address, and exact in a double
  static constexpr uint32_t kCapacity = 1U << kIndexBits;
  static constexpr uint32_t kGenerations = 1U << (kTypeShift - kIndexBits);
  static constexpr uint32_t kChunk = 128;

  T& at(uint32_t index) const { return chunks_[index / kChunk].load(kAcquire)[index % kChunk]; }

  std::array<std::atomic<T*>, kCapacity / kChunk> chunks_{};
  std::atomic<uint32_t> used_{0};
  SpinLock lock_;
  Handled* free_ = nullptr;
};

}  // namespace ascendrt::host
