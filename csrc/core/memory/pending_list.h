// The freed blocks that wait for one stream.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "memory/free_index.h"

namespace ascendrt {

class PendingList {
 public:
  explicit PendingList(Timeline* timeline) : timeline_(timeline) {}

  // At most two lists watch a block.
  void watch(Block* block, uint64_t sequence);
  void forget(Block* block);

  bool empty() const { return queue_.empty(); }

  // A block whose work on this stream is known to be done, or null.
  Block* finished() const {
    return !empty() && Mark{timeline_, queue_.front().sequence}.done() ? queue_.front().block
                                                                       : nullptr;
  }

  // Covers every block that is watched.
  Mark latest() const { return {timeline_, latest_}; }

  // The blocks that wait for no other stream, and that this one may therefore have at once.
  std::array<FreeIndex, kZoneCount> reusable;
  bool is_active = false;

 private:
  struct Entry {
    uint64_t sequence;
    Block* block;
  };

  size_t index_in(const Block* block) const { return block->lists[0] == this ? 0 : 1; }
  void place(Entry entry, size_t position);

  Timeline* timeline_;
  uint64_t latest_ = 0;
  std::vector<Entry> queue_;  // a binary heap, the earliest first
};

}  // namespace ascendrt
