// What the heap does when no single hole fits: where the block goes, and whose pages it gets.
#include <algorithm>

#include "memory/heap.h"

namespace ascendrt {
namespace {

// Bounds the cost of a miss, except when memory is short.
constexpr size_t kMostSeeds = 256;

}  // namespace

// Finds the start that needs the fewest new pages, among runs of blocks that a stream may use.
class Heap::Search {
 public:
  Search(size_t span, const Timeline* stream, uint32_t number)
      : span_(span), stream_(stream), number_(number) {}

  void try_run_around(Block* seed) {
    if (seed->visit == number_) return;
    while (is_usable(seed->before)) seed = seed->before;
    run_.clear();
    size_t unmapped = 0;
    for (Block* block = seed; is_usable(block); block = block->after) {
      block->visit = number_;
      run_.push_back({block, unmapped});
      if (block->state == Block::kUnmapped) unmapped += block->span;
    }
    // The best place starts where a piece starts, or ends in the last page of a mapped one.
    for (const Step& step : run_) {
      try_start(step, step.block->data);
      if (step.block->state == Block::kUnmapped) continue;
      if (static_cast<size_t>(step.block->end() - seed->data) < span_) continue;
      char* latest = step.block->end() - span_;
      const Step& from = step_at(latest);
      if (from.block->state != Block::kUnmapped) continue;
      const size_t page = from.block->segment->page_size;
      try_start(from, from.block->data + round_down(latest - from.block->data, page));
    }
  }

  Block* first = nullptr;
  char* start = nullptr;
  size_t missing = SIZE_MAX;

 private:
  struct Step {
    Block* block;
    size_t unmapped_before;
  };

  bool is_usable(const Block* block) const {
    if (block == nullptr) return false;
    return block->state == Block::kIdle || block->state == Block::kUnmapped ||
           (block->state == Block::kPending && block->mark.timeline == stream_);
  }

  const Step& step_at(const char* address) const {
    return *std::partition_point(run_.begin(), run_.end(), [address](const Step& step) {
      return step.block->end() <= address;
    });
  }

  static size_t unmapped_up_to(const Step& step, const char* address) {
    const Block& block = *step.block;
    if (block.state != Block::kUnmapped) return step.unmapped_before;
    return step.unmapped_before + round_up(address - block.data, block.segment->page_size);
  }

  void try_start(const Step& from, char* address) {
    if (static_cast<size_t>(run_.back().block->end() - address) < span_) return;
    const char* end = address + span_;
    const size_t needed = unmapped_up_to(step_at(end - 1), end) - unmapped_up_to(from, address);
    if (needed >= missing) return;
    first = from.block;
    start = address;
    missing = needed;
  }

  const size_t span_;
  const Timeline* stream_;
  const uint32_t number_;
  std::vector<Step> run_;
};

bool Heap::claim_place(size_t span, Zone zone, const Timeline* stream, size_t most_missing,
                       bool exhaustive, Place* place) {
  Search search(span, stream, ++searches_);
  const size_t most_seeds = exhaustive ? SIZE_MAX : kMostSeeds;
  if (const PendingList* list = pending_list_of(stream)) {
    const FreeIndex& own = list->reusable[zone];
    size_t seeds = 0;
    for (Block* seed = own.first_from(0); seed != nullptr && search.missing != 0;
         seed = own.next(seed)) {
      if (++seeds > most_seeds) break;
      search.try_run_around(seed);
    }
  }
  for (Block* seed : unmapped_[zone]) {
    if (most_missing == 0 || search.missing <= seed->segment->page_size) break;
    search.try_run_around(seed);
  }
  if (search.first == nullptr || search.missing > most_missing) return false;

  place->missing = search.missing;
  char* const end = search.start + span;
  for (Block* block = search.first; block != nullptr && block->data < end; block = block->after) {
    const bool unmapped = block->state == Block::kUnmapped;
    const size_t unit = unmapped ? block->segment->page_size : kGranule;
    char* to = block->data + std::min(block->span, round_up(end - block->data, unit));
    block = claim_part(block, std::max(block->data, search.start), to);
    place->pieces.push_back(block);
    if (unmapped) place->unmapped.push_back(block);
  }
  return true;
}

size_t Heap::claim_pages(size_t bytes, size_t least_hole, std::vector<Block*>* claimed) {
  struct Part {
    Block* hole;
    char* from;
    char* to;
  };
  std::vector<Part> parts;
  size_t found = 0;
  for (const Zone zone : {kLarge, kSmall}) {
    const FreeIndex& index = idle_[zone];
    for (Block* hole = index.first_from(least_hole); hole != nullptr && found < bytes;
         hole = index.next(hole)) {
      const Segment& segment = *hole->segment;
      if (!segment.is_range()) continue;
      const Extent last = segment.extent_at(hole->end() - 1);
      char* const to = last.data + last.size == hole->end() ? hole->end() : last.data;
      char* from = to;
      while (from > hole->data && found < bytes) {
        const Extent extent = segment.extent_at(from - 1);
        if (extent.data < hole->data) break;
        from = extent.data;
        found += extent.size;
      }
      if (from != to) parts.push_back({hole, from, to});
    }
  }
  for (const Part& part : parts) claimed->push_back(claim_part(part.hole, part.from, part.to));
  return found;
}

Mark Heap::pending_pages(const Timeline* stream) {
  PendingList* list = pending_list_of(stream);
  if (list == nullptr || list->reusable[kLarge].largest() < FreeIndex::kLeastInTree) return {};
  return list->latest();
}

std::vector<Block*> Heap::claim_segments() {
  std::vector<Block*> whole;
  for (const FreeIndex& index : idle_) {
    for (Block* hole = index.first_from(0); hole != nullptr; hole = index.next(hole)) {
      if (hole->is_whole_segment() && !hole->segment->is_range()) whole.push_back(hole);
    }
  }
  for (const auto& gaps : unmapped_) {
    for (Block* gap : gaps) {
      if (gap->is_whole_segment()) whole.push_back(gap);
    }
  }
  for (Block* block : whole) claim(block);
  return whole;
}

}  // namespace ascendrt
