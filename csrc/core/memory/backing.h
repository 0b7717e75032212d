// The driver's side of a pool: segments, address ranges and physical pages.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "memory/block.h"
#include "runtime/device.h"

namespace ascendrt {

// For one thread at a time, with the device bound; the counters may be read by any. After a
// failure the page tables and the counters still say exactly what is held.
class Backing {
 public:
  Backing(const Device& device, bool pinned) : device_(device), pinned_(pinned) {}

  // 0 where pages cannot be mapped.
  size_t page_size();
  void stop_mapping() { page_size_ = 0; }

  // `bytes` has to allow for kAlignmentLoss.
  Status allocate_segment(size_t bytes, size_t most_used, Segment* segment);
  Status reserve_range(size_t bytes, Segment* segment);

  // A range must be wholly unmapped.
  Status free_segment(const Segment& segment);

  // Unmapped extents wait as spares until they are mapped again. Sizes and blocks are whole pages.
  size_t spare_bytes() const { return spare_bytes_.load(std::memory_order_relaxed); }
  Status free_spares();

  // Fills the block with spares, and then with new extents of at most `most_extent` bytes. Spares
  // that do not fit are freed as far as that keeps the reserved bytes within `budget`.
  Status map(const Block& block, size_t most_extent, size_t budget);

  // The block is whole extents.
  Status unmap(const Block& block);

  size_t reserved() const { return reserved_.load(std::memory_order_relaxed); }
  size_t peak_reserved() const { return peak_reserved_.load(std::memory_order_relaxed); }
  void reset_peak() { peak_reserved_.store(reserved(), std::memory_order_relaxed); }
  uint64_t calls() const { return calls_.load(std::memory_order_relaxed); }

  // The driver promises an alignment of only 64 bytes.
  static constexpr size_t kAlignmentLoss = kGranule;

 private:
  aclrtPhysicalMemProp page_properties() const;
  void add_reserved(size_t bytes);
  Status create_spare(size_t size);
  Status free_spare();
  Status counted(Status status) {
    calls_.fetch_add(1, std::memory_order_relaxed);
    return status;
  }

  const Device& device_;
  const bool pinned_;
  size_t granularity_ = 0;  // 0 until the driver has been asked
  size_t page_size_ = 0;
  std::multimap<size_t, aclrtDrvMemHandle> spares_;  // by size
  std::atomic<size_t> spare_bytes_{0};
  std::atomic<uint64_t> reserved_{0};
  std::atomic<uint64_t> peak_reserved_{0};
  std::atomic<uint64_t> calls_{0};
};

}  // namespace ascendrt
