// Pools that allocate in stream order.
//
// A pool's reuse is only accounted for: every block has fresh addresses, which its free gives up
// when the stream gets there. So a use after the free faults, as the checker would want.
#include "host/memory/pools.h"

#include <algorithm>
#include <cstring>

#include "host/queue/action.h"

namespace ascendrt::host {

// Under the memory's lock.
struct Pool : Handled {
  // A freed block that is still reserved, until `after` for the stream that freed it alone.
  struct Spare {
    size_t size;
    Position after;
  };

  Device* device = nullptr;
  uint64_t limit = 0;
  uint64_t values[ACL_RT_MEM_POOL_ATTR_USED_MEM_HIGH + 1] = {};  // By attribute.
  std::vector<Spare> spares;
};

}  // namespace ascendrt::host

using namespace ascendrt::host;

namespace {

constexpr int kInternal = ACL_ERROR_RT_INTERNAL_ERROR;
constexpr auto kReserved = ACL_RT_MEM_POOL_ATTR_RESERVED_MEM_CURRENT;
constexpr auto kUsed = ACL_RT_MEM_POOL_ATTR_USED_MEM_CURRENT;

HandleTable<Pool, HandleType::kPool> pools;

bool is_idle(const Pool::Spare& spare) {
  return spare.after.stream == nullptr || reached(spare.after);
}

// A peak is the attribute after its count.
void count_up(Pool& pool, aclrtMemPoolAttr count, size_t size) {
  pool.values[count] += size;
  pool.values[count + 1] = std::max(pool.values[count + 1], pool.values[count]);
}

void trim(Pool& pool, uint64_t kept, bool even_if_busy = false) {
  for (auto spare = pool.spares.begin();
       spare != pool.spares.end() && pool.values[kReserved] > kept;) {
    if (!even_if_busy && !is_idle(*spare)) {
      ++spare;
      continue;
    }
    pool.values[kReserved] -= spare->size;
    pool.device->memory.give_back(spare->size);
    spare = pool.spares.erase(spare);
  }
}

// The manual releases what is above the threshold at a wait. Nothing can tell that from doing so
// at the pool's next call.
Pool& pool_of(aclrtMemPool handle, int stale_code = ACL_ERROR_RT_INVALID_HANDLE) {
  require(handle, "memPool");
  Pool* pool = pools.find(handle);
  if (pool == nullptr) fail(stale_code, "the pool %p was destroyed, or never was one", handle);
  trim(*pool, pool->values[ACL_RT_MEM_POOL_ATTR_RELEASE_THRESHOLD]);
  return *pool;
}

void reserve(Pool& pool, size_t size, const Stream& stream) {
  const auto is_usable = [&](const Pool::Spare& spare) {
    return spare.after.stream == &stream || is_idle(spare);
  };
  size_t usable = 0;
  for (const Pool::Spare& spare : pool.spares) usable += is_usable(spare) ? spare.size : 0;
  const size_t fresh = size - std::min(size, usable);
  if (fresh > pool.limit - pool.values[kReserved] ||
      !pool.device->memory.take(fresh, settings().memory)) {
    fail(kInternal, "the pool or its device has no room for %zu bytes", size);
  }
  count_up(pool, kReserved, fresh);
  count_up(pool, kUsed, size);
  size_t owed = size - fresh;
  for (Pool::Spare& spare : pool.spares) {
    const size_t taken = is_usable(spare) ? std::min(owed, spare.size) : 0;
    spare.size -= taken;
    owed -= taken;
  }
  const auto is_empty = [](const Pool::Spare& spare) { return spare.size == 0; };
  pool.spares.erase(std::remove_if(pool.spares.begin(), pool.spares.end(), is_empty),
                    pool.spares.end());
}

void take_back(const Region& region, Position after) {
  region.pool->values[kUsed] -= region.size;
  region.pool->spares.push_back({region.size, after});
}

// It frees when it is destroyed, so also if an abort has dropped it.
class Free : public Action {
 public:
  explicit Free(void* block) : Action("a queued free"), block_(block) {}
  ~Free() override {
    const std::lock_guard hold(memory.lock);
    const Region* region = memory.starting_at(block_);
    if (region != nullptr && region->is_being_freed) free_region(*region);
  }
  std::vector<Range> ranges() const override { return {{block_, 0, Range::Use::kFrees}}; }

 private:
  void* const block_;
};

size_t size_of(aclrtMemPoolAttr attribute) {
  if (attribute == 0 || attribute > ACL_RT_MEM_POOL_ATTR_USED_MEM_HIGH)
    fail(kInvalid, "%u is not a pool attribute", attribute);
  return attribute < ACL_RT_MEM_POOL_ATTR_RELEASE_THRESHOLD ? sizeof(uint32_t) : sizeof(uint64_t);
}

}  // namespace

void ascendrt::host::forget_pool_block(const Region& region) { take_back(region, {}); }

aclError aclrtMemPoolCreate(aclrtMemPool* handle, const aclrtMemPoolProps* properties) {
  return api(__func__, [&] {
    required(handle, "memPool") = nullptr;
    const aclrtMemPoolProps wanted = required(properties, "poolProps");
    if (wanted.allocType != ACL_MEM_ALLOCATION_TYPE_PINNED ||
        wanted.location.type != ACL_MEM_LOCATION_TYPE_DEVICE ||
        std::count(std::begin(wanted.reserved), std::end(wanted.reserved), 0) !=
            sizeof wanted.reserved) {
      fail(kAclInvalid, "a pool is pinned, is on a device, and has reserved bytes of 0");
    }
    current_context();
    const uint64_t total = settings_with_device(wanted.location.id).memory;
    if (wanted.maxSize > total) fail(kInvalid, "maxSize is more than the device has");
    std::unique_lock hold(memory.lock);
    Pool& pool = pools.take();
    pool.device = &device_at(static_cast<int>(wanted.location.id));
    pool.limit = wanted.maxSize == 0 ? total : round_up(wanted.maxSize, kHugePage);
    std::fill(std::begin(pool.values), std::end(pool.values), 0);
    hold.unlock();
    *handle = pools.publish(pool);
  });
}

// Blocks that are still in use become ordinary allocations.
aclError aclrtMemPoolDestroy(const aclrtMemPool handle) {
  return api(__func__, [&] {
    const std::lock_guard hold(memory.lock);
    Pool& pool = retire_or_fail(pools, handle, "pool");
    for (auto& [begin, region] : memory.regions) {
      if (region.pool != &pool) continue;
      region.pool = nullptr;
      region.charged = region.size;
    }
    trim(pool, 0, true);
    pools.recycle(pool);
  });
}

aclError aclrtMemPoolMallocAsync(void** result, size_t requested, aclrtMemPool handle,
                                 aclrtStream stream_handle) {
  return api(__func__, [&] {
    require(result, "ptr");
    require(stream_handle, "stream");
    if (requested == 0) return;
    *result = nullptr;
    const Stream& stream = *own_stream(stream_handle);
    refuse_if_capturing(stream);
    const size_t size = round_up(std::min(requested, kAbsurdSize), kHugePage);
    std::unique_lock hold(memory.lock);
    Pool& pool = pool_of(handle, kInternal);
    reserve(pool, size, stream);
    Region region = {0, size, requested, {MemoryKind::kDevice, pool.device}, 0, nullptr, false};
    region.pool = &pool;
    try {
      region.begin = memory.space.allocate(size);
    } catch (...) {
      take_back(region, {});
      throw;
    }
    memory.add(region);
    hold.unlock();
    *result = reinterpret_cast<void*>(region.begin);
  });
}

aclError aclrtMemPoolFreeAsync(void* block, aclrtStream handle) {
  return api(__func__, [&] {
    require(block, "ptr");
    require(handle, "stream", kInternal);
    const StreamRef stream = own_stream(handle);
    refuse_if_capturing(*stream);
    std::unique_lock hold(memory.lock);
    Region* region = memory.starting_at(block);
    if (region == nullptr || region->place.kind != MemoryKind::kDevice || region->is_being_freed) {
      fail(kInvalid, "%p is not the start of a live device allocation", block);
    }
    if (region->pool != nullptr) take_back(*region, {stream.stream, stream->submitted + 1});
    region->pool = nullptr;
    region->is_being_freed = true;
    hold.unlock();
    submit_action<Free>(stream, block);
  });
}

aclError aclrtMemPoolTrimTo(aclrtMemPool handle, size_t kept) {
  return api(__func__, [&] {
    const std::lock_guard hold(memory.lock);
    trim(pool_of(handle), kept);
  });
}

aclError aclrtMemPoolGetAttr(aclrtMemPool handle, aclrtMemPoolAttr attribute, void* value) {
  return api(__func__, [&] {
    require(value, "value");
    const size_t size = size_of(attribute);
    std::unique_lock hold(memory.lock);
    const uint64_t kept = pool_of(handle).values[attribute];
    hold.unlock();
    memcpy(value, &kept, size);
  });
}

aclError aclrtMemPoolSetAttr(aclrtMemPool handle, aclrtMemPoolAttr attribute, void* value) {
  return api(__func__, [&] {
    require(value, "value");
    uint64_t given = 0;
    memcpy(&given, value, size_of(attribute));
    if (attribute == kReserved || attribute == kUsed || (attribute > kReserved && given != 0)) {
      fail(kInvalid, "a count cannot be set, and a peak only to 0");
    }
    const std::lock_guard hold(memory.lock);
    pool_of(handle).values[attribute] = given;
  });
}
