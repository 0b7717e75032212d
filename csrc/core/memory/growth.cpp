// Taking memory from the driver, and giving it back.
//
// Blocks are claimed under the allocator's lock, mapped or unmapped outside it, and put back under
// it again. So a free never waits for the driver.
#include <sys/resource.h>

#include <algorithm>

#include "driver/checking.h"
#include "memory/caching_allocator.h"
#include "memory/pinned_pool.h"

namespace ascendrt {
namespace {

// A small pool may always have this many pages beyond its peak: a partly used one for each zone.
constexpr size_t kLeastSlackPages = kZoneCount;

// A remap takes all that it needs, which leaves the slack for later, and a tenth of the peak more,
// which the next few misses map without unmapping anything.
constexpr size_t kPeakPerSurplus = 10;

// Before taking this much, ask whether it is there: a doomed request should not drain the device.
constexpr size_t kLargeGrowth = 128 * kMiB;

// Bounds the cost of a miss. The streams take turns.
constexpr size_t kPollsPerMiss = 16;

// How long an allocation waits for its own stream rather than pass the slack. What a pool below
// this size could save is not worth a stall.
constexpr double kMostWaitSeconds = 0.2;
constexpr size_t kLeastWaitingPool = 256 * kMiB;

// A larger extent takes fewer driver calls, but one live byte keeps all of it in place. So an
// extent is a small part of the pool, and of what the pool may still take.
constexpr size_t kLargestExtent = 16 * kMiB;
constexpr size_t kPoolPerExtent = 16;

// Taking the pages out of a small hole strands its two partly used ends, where left alone it would
// merge and serve again. So that is done only this many times the slack above the peak.
constexpr size_t kLeastDonorHole = 16 * kMiB;
constexpr double kPressedSlacks = 4;

constexpr size_t kSmallRange = 1024 * kMiB;
// Under `ulimit -v` a range takes this part of the limit, which leaves the rest to the program.
constexpr size_t kLimitPerRange = 32;
constexpr size_t kSegmentUnit = 2 * kMiB;
constexpr size_t kSharedSegment = 16 * kMiB;

size_t excess(size_t amount, size_t bound) { return amount > bound ? amount - bound : 0; }

// A shortage in which no call failed. report_shortage() has the words for it.
Status no_room() { return fail(kOutOfMemory, {}); }

}  // namespace

Status CachingAllocator::grow(Request& request, Block** block) {
  if (request.stream != nullptr) ASCENDRT_TRY(attempt(request, Attempt::kCacheOnly, block));
  if (*block != nullptr) return kOk;
  collect_if_crowded();
  for (const Mark& mark : awaited(kPollsPerMiss)) mark.poll();
  ASCENDRT_TRY(attempt(request, Attempt::kMayWait, block));
  if (*block != nullptr) return kOk;
  const check::Polling polling;  // the user did not ask for this wait, and cannot rely on it
  // Only an interrupt is an error: without the wait, the allocation just takes new pages.
  const Status status = request.wait_for.wait(Deadline(kMostWaitSeconds));
  if (status == kForeignError) return status;
  if (status != kOk) {
    const std::lock_guard lock(lock_);
    timed_out_wait_ = request.wait_for;
  }
  return attempt(request, Attempt::kUsual, block);
}

// How much more may be reserved, for `span` more bytes in use, within the slack and the limit.
size_t CachingAllocator::room_for(size_t span) const {
  const auto peak = static_cast<double>(std::max(high_water_, counts_.allocated + span));
  const double slack = std::max(peak * slack_, static_cast<double>(kLeastSlackPages * page_size_));
  const auto budget =
      static_cast<size_t>(std::min(peak + slack, static_cast<double>(kLargestRequest)));
  return excess(std::min(budget, limit_), backing_.reserved());
}

size_t CachingAllocator::extent_for(size_t span) const {
  if (zone_for(span) == kSmall) return page_size_;
  const size_t most = std::min<size_t>(limit_, device_.properties().total_memory);
  const size_t scale = std::min(counts_.allocated + span, excess(most, backing_.reserved()));
  const size_t size = round_down(std::min(scale / kPoolPerExtent, kLargestExtent), page_size_);
  return std::max(size, page_size_);
}

// With no page to spare, the zones would take the same one from each other again and again.
Block* CachingAllocator::take_from_other_zone(size_t span, const Timeline* timeline) {
  if (kind_ != PoolKind::kDevice || backing_.spare_bytes() != 0 || room_for(span) >= page_size_) {
    return nullptr;
  }
  return heap_.take(span, other_zone(zone_for(span)), timeline);
}

bool CachingAllocator::may_wait(const Stream* stream, size_t fresh) const {
  return stream != nullptr && !stream->is_capturing() && timed_out_wait_.done() &&
         backing_.reserved() + fresh > kLeastWaitingPool;
}

// Only Attempt::kCacheOnly and Attempt::kMayWait can succeed without a block.
Status CachingAllocator::attempt(Request& request, Attempt mode, Block** block) {
  const std::lock_guard growing(driver_mutex_);
  *block = caching_ ? take_cached(request, mode) : nullptr;
  if (*block != nullptr || mode == Attempt::kCacheOnly) return kOk;
  Binding binding;
  ASCENDRT_TRY(device_.bind(binding));
  const check::Polling polling;
  if (!caching_) mode = Attempt::kExact;
  if (mode != Attempt::kExact && backing_.page_size() != 0) {
    if (!could_ever_fit(request.span)) return no_room();
    request.wait_for = {};
    const Status status = grow_by_pages(request, mode, block);
    if (status == kNotSupported) {
      backing_.stop_mapping();
      {
        const std::lock_guard lock(lock_);
        page_size_ = 0;
      }
      ASCENDRT_TRY(backing_.free_spares());
    } else if (status != kOk || *block != nullptr || request.wait_for.timeline != nullptr) {
      return status;
    }
  }
  if (kind_ == PoolKind::kPinned) ASCENDRT_TRY(release_segments(kPinnedCacheBytes));
  return grow_by_segment(request, mode, block);
}

Block* CachingAllocator::take_cached(const Request& request, Attempt mode) {
  const bool is_short = mode >= Attempt::kMinimal;
  const std::lock_guard lock(lock_);
  if (counts_.allocated + request.span > limit_) return nullptr;
  if (mode == Attempt::kCacheOnly && is_poll_due()) return nullptr;
  if (mode != Attempt::kCacheOnly) heap_.retire();
  const Zone usual = zone_for(request.span);
  for (const Zone zone : {usual, other_zone(usual)}) {
    Block* block = heap_.take(request.span, zone, request.timeline);
    Place place;
    if (block == nullptr &&
        heap_.claim_place(request.span, zone, request.timeline, 0, is_short, &place)) {
      block = heap_.join(place, request.span);
    }
    if (block == nullptr && !is_short) block = take_from_other_zone(request.span, request.timeline);
    if (block != nullptr) return hand_out(block, request.size, request.stream);
    if (!is_short) break;
  }
  return nullptr;
}

// Gives no block, and no error, when address space has run out or a wait is worth it.
Status CachingAllocator::grow_by_pages(Request& request, Attempt mode, Block** block) {
  const size_t page = backing_.page_size();
  const bool minimal = mode == Attempt::kMinimal;
  Place place;
  std::unique_lock lock(lock_);
  page_size_ = page;
  for (heap_.retire(); !heap_.claim_place(request.span, zone_for(request.span), request.timeline,
                                          SIZE_MAX, minimal, &place);) {
    lock.unlock();
    if (const Status status = add_range(request.span)) return status == kOutOfMemory ? kOk : status;
    lock.lock();
  }

  const size_t room = minimal ? 0 : room_for(request.span);
  const size_t extent = minimal ? page : extent_for(request.span);
  size_t fresh = excess(place.missing, backing_.spare_bytes());
  std::vector<Block*> donors;
  if (fresh > room && kind_ == PoolKind::kDevice) {
    const size_t surplus = round_down(high_water_ / kPeakPerSurplus, page);
    const auto peak = static_cast<double>(std::max(high_water_, counts_.allocated + request.span));
    const auto would_reserve = static_cast<double>(backing_.reserved() + fresh);
    const bool is_pressed = minimal || would_reserve > peak * (1 + kPressedSlacks * slack_) ||
                            fresh > excess(limit_, backing_.reserved());
    const size_t least_hole = is_pressed ? page : kLeastDonorHole;
    fresh = excess(fresh, heap_.claim_pages(fresh + surplus, least_hole, &donors));
    if (fresh > room && mode == Attempt::kMayWait && may_wait(request.stream, fresh)) {
      request.wait_for = heap_.pending_pages(request.stream);
    }
  }
  const bool postponed = request.wait_for.timeline != nullptr;
  const bool allowed = !postponed && fresh <= excess(limit_, backing_.reserved());
  const size_t budget = backing_.reserved() + std::max(room, fresh);
  lock.unlock();

  const Status status = allowed ? fill_place(place, donors, fresh, extent, budget) : no_room();

  lock.lock();
  for (Block* donor : donors) heap_.put_back(donor);
  if (status != kOk) {
    for (Block* piece : place.pieces) heap_.put_back(piece);
    return postponed ? kOk : status;
  }
  if (!donors.empty()) ++counts_.remaps;
  *block = hand_out(heap_.join(place, request.span), request.size, request.stream);
  return kOk;
}

// Remapping leaves gaps, so a range is longer than the memory that can be in it. Another is added
// when it is full all the same.
Status CachingAllocator::add_range(size_t span) {
  const size_t total = device_.properties().total_memory;
  const size_t usual = std::min(total + total / 8, 4 * std::min(limit(), total));
  auto range = std::make_unique<Segment>();
  range->zone = zone_for(span);
  size_t bytes = range->zone == kSmall ? kSmallRange : std::max({usual, span, kSmallRange});
  if (rlimit most{}; getrlimit(RLIMIT_AS, &most) == 0 && most.rlim_cur != RLIM_INFINITY) {
    bytes = std::min(bytes, std::max<size_t>(span, most.rlim_cur / kLimitPerRange));
  }
  ASCENDRT_TRY(backing_.reserve_range(bytes, range.get()));
  const std::lock_guard lock(lock_);
  heap_.put_back(heap_.add_segment(std::move(range)));
  return kOk;
}

Status CachingAllocator::fill_place(const Place& place, const std::vector<Block*>& donors,
                                    size_t fresh, size_t most_extent, size_t budget) {
  size_t free = 0;
  size_t total = 0;
  if (fresh >= kLargeGrowth && device_.memory_info(&free, &total) == kOk && free < fresh) {
    return no_room();
  }
  for (const Block* donor : donors) ASCENDRT_TRY(backing_.unmap(*donor));
  for (const Block* gap : place.unmapped) ASCENDRT_TRY(backing_.map(*gap, most_extent, budget));
  return kOk;
}

Status CachingAllocator::grow_by_segment(const Request& request, Attempt mode, Block** block) {
  auto segment = std::make_unique<Segment>();
  segment->zone = zone_for(request.span);
  size_t bytes = request.span + Backing::kAlignmentLoss;
  if (mode != Attempt::kExact) bytes = round_up(bytes, kSegmentUnit);
  if (mode <= Attempt::kUsual && segment->zone == kLarge && 2 * bytes <= kSharedSegment) {
    bytes = kSharedSegment;
  }
  // An exact segment is used, and counted, only as far as the block reaches.
  const size_t counted = mode == Attempt::kExact ? request.span : bytes;
  if (counted > excess(limit(), backing_.reserved())) return no_room();
  ASCENDRT_TRY(backing_.allocate_segment(bytes, counted, segment.get()));
  const std::lock_guard lock(lock_);
  Place place;
  place.pieces.push_back(heap_.add_segment(std::move(segment)));
  *block = hand_out(heap_.join(place, request.span), request.size, request.stream);
  return kOk;
}

// Stops releasing segments once no more than `keep` bytes are cached.
Status CachingAllocator::release(Release what, size_t keep) {
  const std::lock_guard releasing(driver_mutex_);
  Binding binding;
  ASCENDRT_TRY(device_.bind(binding));
  const check::Polling polling;
  if (what == Release::kEverything) ASCENDRT_TRY(release_pages());
  return release_segments(keep);
}

Status CachingAllocator::release_pages() {
  std::vector<Block*> idle;
  std::unique_lock lock(lock_);
  heap_.retire();
  heap_.claim_pages(SIZE_MAX, kSegmentUnit, &idle);
  high_water_ = counts_.allocated;
  lock.unlock();
  Status status = kOk;
  for (const Block* block : idle) {
    if (status == kOk) status = backing_.unmap(*block);
  }
  lock.lock();
  for (Block* block : idle) heap_.put_back(block);
  lock.unlock();
  ASCENDRT_TRY(status);
  return backing_.free_spares();
}

Status CachingAllocator::release_segments(size_t keep) {
  std::unique_lock lock(lock_);
  const auto has_excess = [&] {
    return keep == 0 || backing_.reserved() - counts_.allocated > keep;
  };
  if (!has_excess()) return kOk;
  heap_.retire();
  const std::vector<Block*> idle = heap_.claim_segments();
  Status status = kOk;
  for (auto at = idle.rbegin(); at != idle.rend(); ++at) {  // the largest first
    const bool wanted = status == kOk && has_excess();
    if (wanted) {
      lock.unlock();
      status = backing_.free_segment(*(*at)->segment);
      lock.lock();
    }
    if (wanted && status == kOk) {
      heap_.remove_segment(*at);
    } else {
      heap_.put_back(*at);
    }
  }
  return status;
}

}  // namespace ascendrt
