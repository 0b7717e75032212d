// One pool for each device, made when it is first asked for and never closed.
#pragma once

#include <map>
#include <mutex>

#include "memory/caching_allocator.h"

namespace ascendrt {

class PoolPerDevice {
 public:
  explicit PoolPerDevice(PoolKind kind) { options_.kind = kind; }

  CachingAllocator& of(Device& device) {
    CachingAllocator* latest = latest_.load(std::memory_order_acquire);
    if (latest != nullptr && &latest->device() == &device) return *latest;
    const std::lock_guard lock(mutex_);
    CachingAllocator*& pool = pools_[&device];
    if (pool == nullptr) pool = CachingAllocator::create(device, options_).get();
    latest_.store(pool, std::memory_order_release);
    return *pool;
  }

 private:
  PoolOptions options_;
  std::atomic<CachingAllocator*> latest_{nullptr};
  std::mutex mutex_;
  std::map<const Device*, CachingAllocator*> pools_;
};

}  // namespace ascendrt
