#include "memory/heap.h"

namespace ascendrt {
namespace {

// Enough to keep up with the few streams of most programs at each allocation.
constexpr size_t kStreamsPerTake = 4;

// A merged block waits for the later mark. That is harmless where the stream allocates for itself
// and takes the memory again. Elsewhere a busy stream could put off the whole for ever.
bool is_for_own_stream(const Block* block) { return block->stream == block->mark.timeline; }

bool may_merge(const Block* block, Block::State state, const Block* neighbour) {
  if (neighbour == nullptr || neighbour->state != state) return false;
  return state != Block::kPending || (neighbour->mark.timeline == block->mark.timeline &&
                                      is_for_own_stream(block) && is_for_own_stream(neighbour));
}

bool fits_better(const Block* block, const Block* other) {
  if (block == nullptr || other == nullptr) return other == nullptr;
  if (block->is_frontier() != other->is_frontier()) return other->is_frontier();
  return block->span <= other->span;
}

bool is_mapped(const Segment& segment, size_t page) {
  return page < segment.pages.size() && segment.pages[page].handle != nullptr;
}

}  // namespace

Block* Heap::take(size_t span, Zone zone, const Timeline* stream) {
  retire(kStreamsPerTake);
  Block* block = idle_[zone].best_fit(span);
  if (const PendingList* list = pending_list_of(stream)) {
    Block* own = list->reusable[zone].best_fit(span);
    // Nobody else can have what a graph pool holds, so its captures use that up first.
    const bool is_preferred = own != nullptr && (own->span == span || stream->is_graph_pool);
    if (is_preferred || fits_better(own, block)) block = own;
  }
  if (pending_ != 0 && block != nullptr && block->state == Block::kIdle) {
    ++unpolled_takes_;
    unpolled_bytes_ += span;
  }
  if (block != nullptr) claim_part(block, block->data, block->data + span);
  taken_ = block;
  return block;
}

void Heap::give_back_slowly(Block* block) {
  if (block != taken_) {
    if (block->before != nullptr) block->before->prefetch();
    if (block->after != nullptr) block->after->prefetch();
  }
  if (recent_ != nullptr) file_recent();
  block->mark = {};
  if (!block->uses.idle() && !hold_for_work(block)) return;
  recent_ = block;
  if (block->zone == kLarge && block != taken_) file_recent();
  if (block != taken_) taken_ = nullptr;
}

// Watches two of the streams. When either is done, the block is looked at again.
bool Heap::hold_for_work(Block* block) {
  Mark first;
  Mark second;
  block->uses.for_each([&](const Mark& mark) {
    if (mark.done()) return;
    Mark& kept = first.timeline == nullptr || first.timeline == mark.timeline ? first : second;
    if (kept.timeline != mark.timeline || kept.sequence < mark.sequence) kept = mark;
  });
  block->mark = first;
  if (first.timeline != nullptr) count_pending(block->span);
  if (second.timeline == nullptr) return true;
  block->state = Block::kShared;
  watch(block, first);
  watch(block, second);
  return false;
}

void Heap::file_recent() {
  Block* block = std::exchange(recent_, nullptr);
  if (block->mark.timeline != nullptr) pending_ -= block->span;
  file_free(block);
}

void Heap::retire(size_t most_streams) {
  if (recent_ != nullptr) file_recent();
  if (most_streams >= active_lists_.size()) retire_turn_ = 0;
  for (size_t left = std::min(most_streams, active_lists_.size()); left > 0; --left) {
    if (retire_turn_ == 0) retire_turn_ = active_lists_.size();
    PendingList* list = active_lists_[--retire_turn_];
    while (Block* block = list->finished()) {
      const bool shared = block->state == Block::kShared;
      claim(block);
      if (shared && !hold_for_work(block)) continue;
      if (shared && block->mark.timeline != nullptr) pending_ -= block->span;
      file_free(block);
    }
    if (!list->empty()) continue;
    list->is_active = false;
    active_lists_[retire_turn_] = active_lists_.back();
    active_lists_.pop_back();
  }
}

void Heap::add_awaited(std::vector<Mark>* marks, size_t most_streams) {
  unpolled_takes_ = unpolled_bytes_ = 0;
  for (size_t left = std::min(most_streams, active_lists_.size()); left > 0; --left) {
    const PendingList* list = active_lists_[await_turn_++ % active_lists_.size()];
    if (!list->empty()) marks->push_back(list->latest());
  }
}

Block* Heap::join(const Place& place, size_t span) {
  Block* block = place.pieces.front();
  Block* last = place.pieces.back();
  if (char* end = block->data + span; last->end() != end) file_free(split(last, end - last->data));
  while (block->span < span) absorb_next(block);
  taken_ = block;
  return block;
}

void Heap::put_back(Block* block) {
  const Segment& segment = *block->segment;
  if (!segment.is_range()) return file_free(block);
  while (block != nullptr) {
    const size_t offset = block->data - segment.base;
    const size_t end = offset + block->span;
    size_t page = offset / segment.page_size;
    const bool mapped = is_mapped(segment, page);
    while (page * segment.page_size < end && is_mapped(segment, page) == mapped) ++page;
    const size_t change = page * segment.page_size;
    Block* rest = change < end ? split(block, change - offset) : nullptr;
    if (mapped) {
      file_free(block);
    } else {
      file_as(block, Block::kUnmapped);
    }
    block = rest;
  }
}

Block* Heap::add_segment(std::unique_ptr<Segment> segment) {
  Block* block = records_.take();
  block->data = segment->base;
  block->span = segment->size;
  block->before = block->after = nullptr;
  block->zone = segment->zone;
  block->mark = {};
  block->segment = segment.get();
  segment->first = block;
  segments_.emplace(block->segment, std::move(segment));
  return block;
}

void Heap::remove_segment(Block* whole) {
  segments_.erase(whole->segment);
  records_.put(whole);
}

void Heap::file_free(Block* block) {
  if (block->mark.done()) block->mark = {};
  file_as(block, block->mark.timeline != nullptr ? Block::kPending : Block::kIdle);
}

void Heap::file_as(Block* block, Block::State state) {
  if (may_merge(block, state, block->after)) {
    claim(block->after);
    absorb_next(block);
  }
  if (may_merge(block, state, block->before)) {
    block = block->before;
    claim(block);
    absorb_next(block);
  }
  enlist(block, state);
}

void Heap::enlist(Block* block, Block::State state) {
  block->state = state;
  if (state == Block::kIdle) {
    idle_[block->zone].insert(block);
  } else if (state == Block::kPending) {
    watch(block, block->mark).reusable[block->zone].insert(block);
    count_pending(block->span);
  } else {
    unmapped_[block->zone].insert(block);
  }
}

void Heap::claim(Block* block) {
  const Block::State state = std::exchange(block->state, Block::kClaimed);
  if (state == Block::kIdle) return idle_[block->zone].erase(block);
  if (state == Block::kUnmapped) {
    unmapped_[block->zone].erase(block);
    return;
  }
  if (state == Block::kPending) block->lists[0]->reusable[block->zone].erase(block);
  for (PendingList* list : block->lists) {
    if (list != nullptr) list->forget(block);
  }
  pending_ -= block->span;
}

Block* Heap::claim_part(Block* block, char* from, char* to) {
  const Block::State state = block->state;
  claim(block);
  if (from != block->data) {
    Block* head = std::exchange(block, split(block, from - block->data));
    enlist(head, state);
  }
  if (to != block->end()) enlist(split(block, to - from), state);
  return block;
}

Block* Heap::split(Block* block, size_t span) {
  Block* rest = records_.take();
  rest->data = block->data + span;
  rest->span = std::exchange(block->span, span) - span;
  rest->before = block;
  rest->after = std::exchange(block->after, rest);
  if (rest->after != nullptr) rest->after->before = rest;
  rest->zone = block->zone;
  rest->mark = block->mark;
  rest->stream = block->stream;
  rest->segment = block->segment;
  return rest;
}

// At most one stream has work pending on the two.
void Heap::absorb_next(Block* block) {
  Block* next = block->after;
  if (next->mark.sequence > block->mark.sequence) block->mark = next->mark;
  block->span += next->span;
  block->after = next->after;
  if (block->after != nullptr) block->after->before = block;
  records_.put(next);
}

PendingList* Heap::pending_list_of(const Timeline* stream) {
  if (stream == nullptr || active_lists_.empty()) return nullptr;
  if (last_list_->latest().timeline != stream) {
    const auto found = pending_lists_.find(stream);
    if (found == pending_lists_.end()) return nullptr;
    last_list_ = &found->second;
  }
  return last_list_->empty() ? nullptr : last_list_;
}

PendingList& Heap::watch(Block* block, const Mark& mark) {
  if (last_list_ == nullptr || last_list_->latest().timeline != mark.timeline) {
    last_list_ = &pending_lists_.try_emplace(mark.timeline, mark.timeline).first->second;
  }
  if (!std::exchange(last_list_->is_active, true)) active_lists_.push_back(last_list_);
  last_list_->watch(block, mark.sequence);
  return *last_list_;
}

}  // namespace ascendrt
