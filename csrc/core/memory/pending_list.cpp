#include "memory/pending_list.h"

#include <algorithm>

namespace ascendrt {

void PendingList::watch(Block* block, uint64_t sequence) {
  block->lists[block->lists[0] == nullptr ? 0 : 1] = this;
  latest_ = empty() ? sequence : std::max(latest_, sequence);
  queue_.emplace_back();
  place({sequence, block}, queue_.size() - 1);
}

void PendingList::forget(Block* block) {
  const size_t position = block->positions[index_in(block)];
  block->lists[index_in(block)] = nullptr;
  const Entry last = queue_.back();
  queue_.pop_back();
  if (position < queue_.size()) place(last, position);
}

// Fills the vacancy at `position`, moving it up or down until `entry` belongs there.
void PendingList::place(Entry entry, size_t position) {
  const auto put = [this, &position](const Entry& moved, size_t vacated) {
    queue_[position] = moved;
    moved.block->positions[index_in(moved.block)] = std::exchange(position, vacated);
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
