// Which piece of a pool's memory is what. Takes no lock, and never calls the runtime.
//
// Idle neighbours are always merged, and so are unmapped ones. Idle memory is never merged into
// pending memory, which would keep it from other streams; a request that needs both finds them
// through claim_place().
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "memory/block_store.h"
#include "memory/pending_list.h"

namespace ascendrt {

// Neighbouring claimed blocks that will become one.
struct Place {
  std::vector<Block*> pieces;
  std::vector<Block*> unmapped;  // those of them that need pages
  size_t missing = 0;            // bytes of pages
};

// A block that is handed out has in `mark` the work that it inherits. `stream` may be null.
class Heap {
 public:
  // The block that was freed last, if it is just what is asked for.
  Block* take_recent(size_t span, const Timeline* stream) {
    Block* block = recent_;
    if (block == nullptr || block->span != span) return nullptr;
    if (block->mark.timeline != nullptr) {
      if (block->mark.timeline != stream && !block->mark.done()) return nullptr;
      pending_ -= span;
    } else if (stream != nullptr && pending_list_of(stream) != nullptr) {
      return nullptr;  // idle memory is better left for those who can use no other
    }
    recent_ = nullptr;
    return block;
  }

  Block* take(size_t span, Zone zone, const Timeline* stream);

  // Merging waits for the next call, as a repeat of the request would only undo it. A large block
  // waits only if best fit would choose it again: any other choice costs memory.
  void give_back(Block* block) {
    if (block != taken_ || recent_ != nullptr || !block->uses.idle())
      return give_back_slowly(block);
    block->mark = {};
    recent_ = block;
  }

  // Brings the blocks of at most `most_streams` streams up to date, going round them. Comes before
  // any of the calls below.
  void retire(size_t most_streams = SIZE_MAX);

  // The latest mark of each of at most `most_streams` streams, going round them, for the caller to
  // poll.
  void add_awaited(std::vector<Mark>* marks, size_t most_streams = SIZE_MAX);

  // What to wait for so that the pages that are pending on `stream` alone could be remapped. Done
  // if there are none.
  Mark pending_pages(const Timeline* stream);

  // A poll of a busy stream bears fruit only at the next one. So one is due well before the
  // `cached` bytes have been used up, or a program that never waits would grow at every round.
  bool is_poll_due(size_t cached) const {
    return unpolled_takes_ != 0 &&
           (unpolled_takes_ >= kTakesPerPoll || unpolled_bytes_ > cached / 4);
  }

  // Claims the place, of free and unmapped memory, where `span` bytes need the fewest new pages;
  // false if none can do with `most_missing` bytes of them.
  bool claim_place(size_t span, Zone zone, const Timeline* stream, size_t most_missing,
                   bool exhaustive, Place* place);

  // Makes one block of a place whose pages are all there.
  Block* join(const Place& place, size_t span);

  // Claims wholly idle extents until it has `bytes`, from holes of at least `least_hole` bytes,
  // the large zone's and the smallest first. Says how much it found.
  size_t claim_pages(size_t bytes, size_t least_hole, std::vector<Block*>* claimed);

  // Claims the segments that are wholly idle or wholly unmapped.
  std::vector<Block*> claim_segments();

  // Files a claimed block according to which of its pages are mapped now.
  void put_back(Block* block);

  // Gives one claimed block that covers it.
  Block* add_segment(std::unique_ptr<Segment> segment);
  void remove_segment(Block* whole);

  // What is wrong with the heap's records, or null. Comes after retire(), with nothing claimed.
  const char* validate(size_t* live, size_t* mapped) const;

  size_t pending() const { return pending_; }
  size_t peak_pending() const { return peak_pending_; }
  void reset_peak() { peak_pending_ = pending_; }
  size_t largest_idle() const { return std::max(idle_[kSmall].largest(), idle_[kLarge].largest()); }

  template <typename Visit>
  void for_each_segment(Visit visit) const {
    for (const auto& [key, segment] : segments_) visit(*segment);
  }

 private:
  struct ByAddress {
    bool operator()(const Block* a, const Block* b) const {
      return std::less<>()(a->data, b->data);
    }
  };
  class Search;

  static constexpr size_t kTakesPerPoll = 512;

  void give_back_slowly(Block* block);

  // False if several streams hold it; it is then filed.
  bool hold_for_work(Block* block);
  void file_recent();
  void count_pending(size_t bytes) { peak_pending_ = std::max(peak_pending_, pending_ += bytes); }

  // Each takes a block that is in no index, and merges it with its like.
  void file_free(Block* block);
  void file_as(Block* block, Block::State state);

  void enlist(Block* block, Block::State state);
  void claim(Block* block);

  // Claims the part of a listed block from `from` to `to`.
  Block* claim_part(Block* block, char* from, char* to);

  // `block` keeps its first `span` bytes. The rest, with the same mark, is claimed.
  Block* split(Block* block, size_t span);
  void absorb_next(Block* block);

  PendingList* pending_list_of(const Timeline* stream);  // null if nothing waits for it
  PendingList& watch(Block* block, const Mark& mark);

  Block* recent_ = nullptr;
  const Block* taken_ = nullptr;  // the latest, unless another has been freed since
  size_t pending_ = 0;
  size_t peak_pending_ = 0;
  size_t unpolled_takes_ = 0;  // of idle memory, while other memory was pending
  size_t unpolled_bytes_ = 0;
  std::array<FreeIndex, kZoneCount> idle_;
  std::array<std::set<Block*, ByAddress>, kZoneCount> unmapped_;

  // There is at most one for each Stream object, and those are reused.
  std::unordered_map<const Timeline*, PendingList> pending_lists_;
  PendingList* last_list_ = nullptr;
  std::vector<PendingList*> active_lists_;  // all that are not empty, and a few that are
  size_t retire_turn_ = 0;
  size_t await_turn_ = 0;

  std::unordered_map<const Segment*, std::unique_ptr<Segment>> segments_;
  BlockStore records_;
  uint32_t searches_ = 0;
};

}  // namespace ascendrt
