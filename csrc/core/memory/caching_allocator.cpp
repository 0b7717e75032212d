// Allocating from the cache, freeing into it, and the allocator's life. What needs the driver is
// in growth.cpp.
#include "memory/caching_allocator.h"

#include <algorithm>
#include <unordered_set>

#include "driver/checking.h"
#include "driver/settings.h"
#include "memory/graph_pool.h"
#include "memory/pinned_pool.h"
#include "memory/pool_per_device.h"
#include "trace/pool_events.h"

namespace ascendrt {
namespace {

struct Registry {
  std::mutex mutex;  // a leaf
  std::vector<std::weak_ptr<CachingAllocator>> device_pools;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

// A release that has to follow a free. The core runs it once the marks are done, on a thread that
// may call the runtime. In a closed pool, another follows as long as anything is pending.
class CachingAllocator::Sweep : public Resource {
 public:
  static void schedule(std::shared_ptr<CachingAllocator> pool, const std::vector<Mark>& marks,
                       size_t keep) {
    auto* sweep = new Sweep(std::move(pool), keep);
    for (const Mark& mark : marks) sweep->uses.add(mark);
    sweep->release();
  }

  ~Sweep() override {
    Error pending = std::move(last_error());  // the caller may be on its way out with it
    const std::vector<Mark> left = pool_->is_closed() ? pool_->awaited() : std::vector<Mark>();
    Status status = pool_->release(Release::kEverything, keep_);
    if (status != kOk) status = pool_->release(Release::kEverything, keep_);
    if (status != kOk) warn(describe(last_error()));
    last_error() = std::move(pending);
    if (!left.empty()) schedule(std::move(pool_), left, 0);
  }

 private:
  Sweep(std::shared_ptr<CachingAllocator> pool, size_t keep)
      : pool_(std::move(pool)), keep_(keep) {}

  std::shared_ptr<CachingAllocator> pool_;
  size_t keep_;
};

void Block::dispose() { owner->free(this); }

CachingAllocator::CachingAllocator(Device& device, const PoolOptions& options)
    : caching_(!settings().no_cache || options.kind == PoolKind::kForeignStream),
      kind_(options.kind),
      limit_(options.limit),
      backing_(device, options.kind == PoolKind::kPinned),
      device_(device),
      slack_(options.slack) {
  sweeps_ = !caching_ || kind_ == PoolKind::kPinned;
}

std::shared_ptr<CachingAllocator> CachingAllocator::create(Device& device,
                                                           const PoolOptions& options) {
  auto pool = std::make_shared<CachingAllocator>(device, options);
  pool->self_ = pool;
  if (options.kind != PoolKind::kDevice) return pool;
  const std::lock_guard lock(registry().mutex);
  auto& pools = registry().device_pools;
  const auto is_gone = [](const auto& other) { return other.expired(); };
  pools.erase(std::remove_if(pools.begin(), pools.end(), is_gone), pools.end());
  pools.push_back(pool);
  return pool;
}

CachingAllocator& CachingAllocator::of(Device& device) {
  static auto* const pools = new PoolPerDevice(PoolKind::kDevice);
  return pools->of(device);
}

// The others whose caches take up the same memory.
std::vector<std::shared_ptr<CachingAllocator>> CachingAllocator::neighbours() const {
  std::vector<std::shared_ptr<CachingAllocator>> found;
  if (kind_ == PoolKind::kPinned) return found;
  const std::lock_guard lock(registry().mutex);
  for (const auto& known : registry().device_pools) {
    auto pool = known.lock();
    if (pool != nullptr && pool.get() != this && &pool->device_ == &device_) found.push_back(pool);
  }
  return found;
}

int32_t CachingAllocator::traced_device() const {
  return kind_ == PoolKind::kPinned ? trace::kPinned : device_.index();
}

Block* CachingAllocator::hand_out(Block* block, size_t size, Stream* stream) {
  block->state = Block::kLive;
  block->size = size;
  block->stream = stream;
  block->owner = this;
  block->stack =
      call_stack_depth.load(std::memory_order_relaxed) != 0 ? current_call_stack() : nullptr;
  block->uses.reset(block->mark.done() ? Mark{} : block->mark);
  ++counts_.blocks;
  counts_.peak_requested = std::max(counts_.peak_requested, counts_.requested += size);
  counts_.peak_allocated = std::max(counts_.peak_allocated, counts_.allocated += block->span);
  high_water_ = std::max(high_water_, counts_.allocated);
  if (trace::enabled()) {
    trace::pool_allocated(traced_device(), block->data, size,
                          stream != nullptr ? stream->handle() : nullptr,
                          {counts_.requested, backing_.reserved()});
  }
  return block;
}

// The checker would take work that follows a free for a use after it.
inline void CachingAllocator::announce(const Block& block) const {
  if (kind_ != PoolKind::kForeignStream) check::block_live(block.data, block.size);
}

Allocation* CachingAllocator::try_allocate(size_t size, Stream* stream) {
  if (size > kLargestRequest || !caching_ || ensure_usable() != kOk) return nullptr;
  if (stream != nullptr && stream->is_capturing()) return nullptr;
  const size_t span = span_for(size);
  Block* block = nullptr;
  {
    const std::lock_guard lock(lock_);
    if (counts_.allocated + span > limit_) return nullptr;
    block = heap_.take_recent(span, stream);
    if (block == nullptr && !is_poll_due()) {
      block = heap_.take(span, zone_for(span), stream);
      if (block == nullptr) block = take_from_other_zone(span, stream);
    }
    if (block == nullptr) return nullptr;
    hand_out(block, size, stream);
  }
  announce(*block);
  return block;
}

Status CachingAllocator::allocate(size_t size, Stream* stream, Allocation** block) {
  *block = try_allocate(size, stream);
  if (*block != nullptr) return kOk;
  ASCENDRT_TRY(ensure_usable());
  if (size > kLargestRequest) {
    return fail(kOverflowError, std::to_string(size) + " bytes overflow when they are padded");
  }
  // The checker knows one block at each address, so under it a graph keeps all of its temporaries.
  const bool reuses = kind_ == PoolKind::kDevice && caching_ && !check::enabled();
  if (reuses && stream != nullptr && stream->is_capturing()) {
    ASCENDRT_TRY(allocate_temporary(*this, size, *stream, block));
    if (*block != nullptr) return kOk;
  }
  Block* found = nullptr;
  ASCENDRT_TRY(allocate_block(size, stream, stream, &found));
  *block = found;
  return kOk;
}

Status CachingAllocator::allocate_block(size_t size, Stream* stream, const Timeline* timeline,
                                        Block** block) {
  Request request{size, span_for(size), stream, timeline, {}};
  Status status = grow(request, block);
  if (status == kOutOfMemory) status = relieve_shortage(request, block);
  ASCENDRT_TRY(status);
  announce(**block);
  return kOk;
}

void CachingAllocator::free(Block* block) {
  if (kind_ != PoolKind::kForeignStream) check::block_free(*block);
  std::unique_lock lock(lock_);
  --counts_.blocks;
  counts_.requested -= block->size;
  counts_.allocated -= block->span;
  if (trace::enabled()) {
    trace::pool_freed(traced_device(), block->data, block->size,
                      {counts_.requested, backing_.reserved()});
  }
  if (sweeps_) return free_and_sweep(block, lock);
  heap_.give_back(block);
}

void CachingAllocator::free_and_sweep(Block* block, std::unique_lock<SpinLock>& lock) {
  const bool over_bound = kind_ == PoolKind::kPinned && block->zone == kLarge &&
                          backing_.reserved() - counts_.allocated > kPinnedCacheBytes;
  const bool last = closed_ && counts_.blocks == 0;
  if (caching_ && !over_bound && !last) return heap_.give_back(block);
  std::vector<Mark> marks = block->uses.marks();
  heap_.give_back(block);

  std::shared_ptr<CachingAllocator> self = last ? std::move(self_) : self_;
  lock.unlock();
  if (!caching_ || last) return Sweep::schedule(std::move(self), marks, 0);
  const CallbackScope leave_it_to_the_next_wait;
  Sweep::schedule(std::move(self), marks, kPinnedCacheBytes);
}

void CachingAllocator::close() {
  if (in_forked_child()) return;
  std::shared_ptr<CachingAllocator> self;
  {
    const std::lock_guard lock(lock_);
    if (closed_) return;
    closed_ = sweeps_ = true;
    self = counts_.blocks == 0 ? std::move(self_) : self_;
  }
  reclaim();
  Sweep::schedule(std::move(self), {}, 0);
}

bool CachingAllocator::is_closed() {
  const std::lock_guard lock(lock_);
  return closed_;
}

std::vector<Mark> CachingAllocator::awaited(size_t most_streams) {
  std::vector<Mark> marks;
  const std::lock_guard lock(lock_);
  heap_.retire(most_streams);
  heap_.add_awaited(&marks, most_streams);
  return marks;
}

// A block that waits for three streams names only two of them at a time.
void CachingAllocator::reclaim() {
  std::unordered_set<const Timeline*> polled;
  for (bool learnt = true; learnt;) {
    learnt = false;
    for (const Mark& mark : awaited()) {
      if (polled.insert(mark.timeline).second && mark.poll()) learnt = true;
    }
  }
}

Status CachingAllocator::empty_cache() {
  ASCENDRT_TRY(ensure_usable());
  poll_and_collect();  // a dropped graph may hold blocks
  reclaim();
  return release(Release::kEverything);
}

size_t CachingAllocator::limit() {
  const std::lock_guard lock(lock_);
  return limit_;
}

Status CachingAllocator::set_limit(size_t limit) {
  ASCENDRT_TRY(ensure_usable());
  {
    const std::lock_guard no_growth(driver_mutex_);
    const std::lock_guard lock(lock_);
    limit_ = limit;
  }
  return backing_.reserved() > limit ? empty_cache() : kOk;
}

MemoryStats CachingAllocator::stats() {
  const std::lock_guard lock(lock_);
  heap_.retire();
  MemoryStats stats = counts_;
  stats.pending = heap_.pending();
  stats.peak_pending = heap_.peak_pending();
  stats.largest_free = std::max(heap_.largest_idle(), backing_.spare_bytes());
  stats.reserved = backing_.reserved();
  stats.peak_reserved = std::max(stats.reserved, backing_.peak_reserved());
  stats.driver_calls = backing_.calls();
  return stats;
}

void CachingAllocator::reset_peaks() {
  const std::lock_guard lock(lock_);
  heap_.retire();
  heap_.reset_peak();
  backing_.reset_peak();
  counts_.peak_requested = counts_.requested;
  counts_.peak_allocated = counts_.allocated;
}

std::vector<SegmentInfo> CachingAllocator::snapshot() {
  std::vector<SegmentInfo> segments;
  const std::lock_guard no_claims(driver_mutex_);
  const std::lock_guard lock(lock_);
  heap_.retire();
  if (const size_t spare = backing_.spare_bytes()) {
    segments.push_back({false, true, {{0, spare, 0, false, false, nullptr}}});
  }
  heap_.for_each_segment([&segments](const Segment& segment) {
    for (const Block* block = segment.first; block != nullptr; block = block->after) {
      if (block->state == Block::kUnmapped) continue;
      if (block->before == nullptr || block->before->state == Block::kUnmapped) {
        segments.push_back({segment.zone == kSmall, segment.is_range(), {}});
      }
      const bool live = block->state == Block::kLive;
      segments.back().blocks.push_back(
          {reinterpret_cast<uintptr_t>(block->data), block->span, live ? block->size : 0, live,
           !live && block->state != Block::kIdle, live ? block->stack : nullptr});
    }
  });
  return segments;
}

}  // namespace ascendrt
