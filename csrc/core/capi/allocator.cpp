#include "capi/allocator.h"

#include <cstdio>
#include <map>
#include <mutex>
#include <new>
#include <unordered_map>

#include "memory/caching_allocator.h"

namespace ascendrt {
namespace {

// A pool for each device and stream, and the blocks that are out.
class ForeignPools {
 public:
  static ForeignPools& instance() {
    static auto* const pools = new ForeignPools;
    return *pools;
  }

  Status allocate(size_t size, int device, void* stream, void** pointer) {
    if (size == 0) return kOk;
    CachingAllocator* pool = nullptr;
    ASCENDRT_TRY(find_pool(device, stream, &pool));
    Allocation* block = nullptr;
    ASCENDRT_TRY(pool->allocate(size, nullptr, &block));
    const std::lock_guard lock(mutex_);
    live_.emplace(block->data, Loan{block, device});
    *pointer = block->data;
    return kOk;
  }

  Status free(void* pointer, int device) {
    if (pointer == nullptr || in_forked_child()) return kOk;
    std::unique_lock lock(mutex_);
    const auto found = live_.find(pointer);
    if (found == live_.end() || found->second.device != device) {
      char text[160];
      std::snprintf(text, sizeof text,
                    "%p is not a live block of device %d: it was freed already, or comes from "
                    "elsewhere",
                    pointer, device);
      return fail(kValueError, text);
    }
    Allocation* block = found->second.block;
    live_.erase(found);
    lock.unlock();
    block->release();
    return kOk;
  }

  std::vector<CachingAllocator*> of(int device) {
    std::vector<CachingAllocator*> found;
    if (in_forked_child()) return found;
    const std::lock_guard lock(mutex_);
    for (const auto& [key, pool] : pools_) {
      if (key.first == device) found.push_back(pool);
    }
    return found;
  }

 private:
  struct Loan {
    Allocation* block;
    int device;
  };

  Status find_pool(int index, void* stream, CachingAllocator** pool) {
    ASCENDRT_TRY(ensure_usable());
    const std::pair key(index, reinterpret_cast<uintptr_t>(stream));
    std::unique_lock lock(mutex_);
    auto found = pools_.find(key);
    if (found == pools_.end()) {
      lock.unlock();
      Device* device = nullptr;
      ASCENDRT_TRY(Device::open(index, &device));
      lock.lock();
      found = pools_.try_emplace(key, nullptr).first;
      if (found->second == nullptr) {
        found->second = CachingAllocator::create(*device, {PoolKind::kForeignStream}).get();
      }
    }
    *pool = found->second;
    return kOk;
  }

  std::mutex mutex_;  // never held across a runtime call
  std::map<std::pair<int, uintptr_t>, CachingAllocator*> pools_;
  std::unordered_map<const void*, Loan> live_;
};

std::string& latest_failure() {
  thread_local std::string text;
  return text;
}

// Not through warn(): the caller may hold a lock that a Python thread waits for.
template <typename Call>
int reporting(const char* name, Call call) noexcept {
  Status status = kOk;
  try {
    status = call();
  } catch (const std::bad_alloc&) {
    status = fail(kOutOfMemory, "no host memory");
  }
  latest_failure().clear();
  if (status == kOk) return 0;
  latest_failure() = describe(last_error());
  std::fprintf(stderr, "%s: %s\n", name, latest_failure().c_str());
  return 1;
}

size_t total_of(int device, size_t MemoryStats::* counter) {
  size_t total = 0;
  for (CachingAllocator* pool : ForeignPools::instance().of(device))
    total += pool->stats().*counter;
  return total;
}

}  // namespace

extern "C" {

void* ascendrtAllocate(size_t size, int device, void* stream) {
  void* pointer = nullptr;
  reporting(__func__,
            [&] { return ForeignPools::instance().allocate(size, device, stream, &pointer); });
  return pointer;
}

void ascendrtFree(void* pointer, size_t /*size*/, int device, void* /*stream*/) {
  reporting(__func__, [&] { return ForeignPools::instance().free(pointer, device); });
}

int ascendrtEmptyCache(int device) {
  return reporting(__func__, [device] {
    for (CachingAllocator* pool : ForeignPools::instance().of(device)) {
      ASCENDRT_TRY(pool->empty_cache());
    }
    return kOk;
  });
}

size_t ascendrtAllocatedBytes(int device) { return total_of(device, &MemoryStats::allocated); }

size_t ascendrtReservedBytes(int device) { return total_of(device, &MemoryStats::reserved); }

const char* ascendrtAllocatorError() {
  return latest_failure().empty() ? nullptr : latest_failure().c_str();
}

}  // extern "C"

}  // namespace ascendrt
