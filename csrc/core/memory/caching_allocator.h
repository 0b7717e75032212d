// Device memory, cached and reused in stream order. docs/internals/allocator.md is the overview.
//
// The work is divided in three. `Heap` keeps the records of which bytes are live, free or
// unmapped. `Backing` makes the driver calls. This class holds the locks and decides when to grow,
// remap, wait or give up.
//
// Lock order: `driver_mutex_`, then `lock_`. A free needs only the second, which is never held
// across a runtime call. Neither is held across a poll, a wait or a call into Python.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "memory/backing.h"
#include "memory/heap.h"
#include "runtime/device.h"
#include "runtime/resource.h"
#include "runtime/spin_lock.h"
#include "runtime/stream.h"

namespace ascendrt {

constexpr size_t kNoLimit = SIZE_MAX;

enum class PoolKind {
  kDevice,
  kPinned,
  // Serves one stream whose work we do not see, and which may not even have been submitted when a
  // block is freed. So nothing is remapped, and nothing is released unasked.
  kForeignStream,
};

struct PoolOptions {
  PoolKind kind = PoolKind::kDevice;
  size_t limit = kNoLimit;  // on reserved bytes
  double slack = 0.02;
};

// Bytes, down to `largest_free`.
struct MemoryStats {
  size_t requested = 0;
  size_t allocated = 0;
  size_t reserved = 0;
  size_t pending = 0;
  size_t peak_requested = 0;
  size_t peak_allocated = 0;
  size_t peak_reserved = 0;
  size_t peak_pending = 0;
  size_t largest_free = 0;
  size_t blocks = 0;
  uint64_t driver_calls = 0;
  uint64_t remaps = 0;
  uint64_t shortages = 0;
};

struct BlockInfo {
  uintptr_t address;
  size_t span;
  size_t size;
  bool live;
  bool pending;
  const CallStack* stack;
};

// Memory that is mapped without a break. Pages that await a new address are given at 0.
struct SegmentInfo {
  bool small;
  bool expandable;
  std::vector<BlockInfo> blocks;
};

class CachingAllocator {
 public:
  // The device's own, which lives for ever.
  static CachingAllocator& of(Device& device);

  // It lives until it has been closed and its last block is done.
  static std::shared_ptr<CachingAllocator> create(Device& device, const PoolOptions& options);

  CachingAllocator(Device& device, const PoolOptions& options);  // for create()

  // A cached block with one reference, or null: then call allocate(). It neither blocks nor calls
  // the runtime, so the caller may hold the GIL. `stream` may be null, and `size` is not 0.
  Allocation* try_allocate(size_t size, Stream* stream);

  Status allocate(size_t size, Stream* stream, Allocation** block);

  // As allocate(), but for a stream that is capturing: the block is idle, or else it is pending
  // on `timeline`, which may be null.
  Status allocate_block(size_t size, Stream* stream, const Timeline* timeline, Block** block);

  // Fails as allocate() would if `size` is over the limit or the whole device. Does not block.
  Status admit(size_t size);

  // Asks the runtime which pending blocks are done. Does not wait.
  void reclaim();

  // Reclaims, then gives the driver every page and segment that is wholly idle.
  Status empty_cache();

  // Nothing may be allocated during or after this.
  void close();

  size_t limit();
  Status set_limit(size_t limit);

  // These make no runtime call.
  MemoryStats stats();
  void reset_peaks();
  std::vector<SegmentInfo> snapshot();

  // Checks every invariant of the records, for tests. Gives what is wrong, or null.
  const char* validate();

  Device& device() const { return device_; }

 private:
  friend class Block;
  class Sweep;

  struct Request {
    size_t size;
    size_t span;
    Stream* stream;
    const Timeline* timeline;  // whose pending blocks it may take
    Mark wait_for;             // set by an Attempt::kMayWait that gave no block
  };

  // The ways to serve a request, in the order in which they are tried.
  enum class Attempt {
    kCacheOnly,  // It makes no driver call.
    kMayWait,    // It is as kUsual, but gives no block if a wait for the stream would save pages.
    kUsual,
    kMinimal,  // It takes as little as it can from the driver.
    kExact,    // It takes a segment of just that size.
  };

  enum class Release { kSegments, kEverything };

  // caching_allocator.cpp. The first two need `lock_`.
  Block* hand_out(Block* block, size_t size, Stream* stream);
  bool is_poll_due() const { return heap_.is_poll_due(backing_.reserved() - counts_.allocated); }
  int32_t traced_device() const;
  void announce(const Block& block) const;
  void free(Block* block);
  void free_and_sweep(Block* block, std::unique_lock<SpinLock>& lock);
  bool is_closed();
  std::vector<Mark> awaited(size_t most_streams = SIZE_MAX);
  std::vector<std::shared_ptr<CachingAllocator>> neighbours() const;

  // growth.cpp. These need `lock_`.
  size_t room_for(size_t span) const;
  size_t extent_for(size_t span) const;
  Block* take_from_other_zone(size_t span, const Timeline* timeline);
  bool may_wait(const Stream* stream, size_t fresh) const;

  // growth.cpp. Those after the first three need `driver_mutex_`.
  Status grow(Request& request, Block** block);
  Status attempt(Request& request, Attempt mode, Block** block);
  Status release(Release what, size_t keep = 0);
  Block* take_cached(const Request& request, Attempt mode);
  Status grow_by_pages(Request& request, Attempt mode, Block** block);
  Status add_range(size_t span);
  Status fill_place(const Place& place, const std::vector<Block*>& donors, size_t fresh,
                    size_t most_extent, size_t budget);
  Status grow_by_segment(const Request& request, Attempt mode, Block** block);
  Status release_pages();
  Status release_segments(size_t keep);

  // shortage.cpp
  Status relieve_shortage(Request& request, Block** block);
  size_t capacity();
  bool could_ever_fit(size_t span);
  Status report_shortage(const Request& request, Error cause);

  SpinLock lock_;
  bool sweeps_;  // whether a free may have to schedule a release
  bool closed_ = false;
  const bool caching_;
  const PoolKind kind_;
  size_t limit_;
  size_t high_water_ = 0;  // of allocated bytes, since the cache was last emptied
  MemoryStats counts_;     // only those that neither `heap_` nor `backing_` keeps
  Heap heap_;
  size_t page_size_ = 0;  // while pages are mapped
  Mark timed_out_wait_;   // until it is done, no allocation waits to keep within the slack

  std::mutex driver_mutex_;
  Backing backing_;

  Device& device_;
  const double slack_;
  std::shared_ptr<CachingAllocator> self_;  // under `lock_`
};

}  // namespace ascendrt
