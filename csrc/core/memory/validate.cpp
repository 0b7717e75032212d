// The allocator's invariants, spelled out. Only tests run this.
#include <unordered_map>

#include "memory/caching_allocator.h"

namespace ascendrt {
namespace {

#define ASCENDRT_REQUIRE(condition) \
  if (!(condition)) return #condition

// A block has pages all through, or else none.
const char* validate_pages(const Block& block) {
  const Segment& segment = *block.segment;
  if (!segment.is_range()) return block.state == Block::kUnmapped ? "a segment has a gap" : nullptr;
  const char* const known_end = segment.base + segment.pages.size() * segment.page_size;
  const bool is_mapped = block.state != Block::kUnmapped;
  ASCENDRT_REQUIRE(!is_mapped || block.end() <= known_end);
  const char* at = segment.base + round_down(block.data - segment.base, segment.page_size);
  for (; at < block.end() && at < known_end; at += segment.page_size) {
    const Extent extent = segment.extent_at(at);
    ASCENDRT_REQUIRE((extent.handle != nullptr) == is_mapped);
    ASCENDRT_REQUIRE(!is_mapped || (extent.data <= at && at < extent.data + extent.size));
  }
  return nullptr;
}

const char* validate_block(const Block& block) {
  ASCENDRT_REQUIRE(block.span != 0 && block.span % kGranule == 0);
  ASCENDRT_REQUIRE(reinterpret_cast<uintptr_t>(block.data) % kGranule == 0);
  ASCENDRT_REQUIRE(block.state != Block::kClaimed && block.zone == block.segment->zone);
  ASCENDRT_REQUIRE(block.state != Block::kLive || block.span == span_for(block.size));
  const int lists = int{block.lists[0] != nullptr} + int{block.lists[1] != nullptr};
  ASCENDRT_REQUIRE(lists == (block.state == Block::kShared ? 2 : block.state == Block::kPending));
  if (const Block* next = block.after) {
    ASCENDRT_REQUIRE(next->before == &block && next->data == block.end());
    ASCENDRT_REQUIRE(next->segment == block.segment);
    const bool always_merges = block.state == Block::kIdle || block.state == Block::kUnmapped;
    ASCENDRT_REQUIRE(!always_merges || next->state != block.state);
  } else {
    ASCENDRT_REQUIRE(block.end() == block.segment->base + block.segment->size);
  }
  return validate_pages(block);
}

}  // namespace

const char* Heap::validate(size_t* live, size_t* mapped) const {
  std::unordered_map<const Block*, Block::State> indexed;
  const auto add = [&indexed](const FreeIndex& index, Block::State state) {
    for (Block* block = index.first_from(0); block != nullptr; block = index.next(block)) {
      indexed.emplace(block, state);
    }
  };
  for (const Zone zone : {kSmall, kLarge}) {
    add(idle_[zone], Block::kIdle);
    for (const auto& [stream, list] : pending_lists_) add(list.reusable[zone], Block::kPending);
    for (const Block* gap : unmapped_[zone]) indexed.emplace(gap, Block::kUnmapped);
  }
  size_t pending = 0;
  for (const auto& [key, segment] : segments_) {
    ASCENDRT_REQUIRE(segment->first->before == nullptr && segment->first->data == segment->base);
    for (const Block* block = segment->first; block != nullptr; block = block->after) {
      if (const char* problem = validate_block(*block)) return problem;
      const auto entry = indexed.extract(block);
      const bool is_available = block->state != Block::kLive && block->state != Block::kShared;
      ASCENDRT_REQUIRE(is_available ? entry && entry.mapped() == block->state : !entry);
      if (block->state == Block::kLive) *live += block->span;
      if (block->state == Block::kPending || block->state == Block::kShared) pending += block->span;
      if (block->state != Block::kUnmapped) *mapped += block->span;
    }
  }
  ASCENDRT_REQUIRE(indexed.empty());
  ASCENDRT_REQUIRE(pending == pending_);
  return nullptr;
}

const char* CachingAllocator::validate() {
  const std::lock_guard no_claims(driver_mutex_);
  const std::lock_guard lock(lock_);
  heap_.retire();
  size_t live = 0;
  size_t mapped = 0;
  if (const char* problem = heap_.validate(&live, &mapped)) return problem;
  ASCENDRT_REQUIRE(live == counts_.allocated);
  ASCENDRT_REQUIRE(mapped + backing_.spare_bytes() == backing_.reserved());
  ASCENDRT_REQUIRE(counts_.requested <= counts_.allocated && counts_.allocated <= high_water_);
  return nullptr;
}

}  // namespace ascendrt
