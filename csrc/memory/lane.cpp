#include "memory/lane.h"

#include <algorithm>

namespace ascendrt {

void Lane::watch(Block* block, uint64_t sequence) {
  block->watches[block->watches[0].lane != nullptr].lane = this;
  latest_ = empty() ? sequence : std::max(latest_, sequence);
  queue_.emplace_back();
  place({sequence, block}, queue_.size() - 1);
}

void Lane::forget(Block* block) {
  Block::Watch& watch = watch_of(block);
  watch.lane = nullptr;
  const Entry last = queue_.back();
  queue_.pop_back();
  if (watch.position < queue_.size()) place(last, watch.position);
}

// Fills the vacancy at `position`, moving it up or down until `entry` belongs there.
void Lane::place(Entry entry, size_t position) {
  const auto put = [this, &position](const Entry& moved, size_t vacated) {
    queue_[position] = moved;
    watch_of(moved.block).position = std::exchange(position, vacated);
  };
  while (position > 0 && queue_[(position - 1) / 2].sequence > entry.sequence) {
    put(queue_[(position - 1) / 2], (position - 1) / 2);
  }
  for (size_t child = 2 * position + 1; child < queue_.size(); child = 2 * position + 1) {
    if (child + 1 < queue_.size() && queue_[child + 1].sequence < queue_[child].sequence) ++child;
    if (queue_[child].sequence >= entry.sequence) break;
    put(queue_[child], child);
  }
  put(entry, position);
}

}  // namespace ascendrt
