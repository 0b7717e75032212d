#include "memory/free_index.h"

namespace ascendrt {
namespace {

constexpr uint64_t bit(size_t index) { return uint64_t{1} << index; }
constexpr uint64_t from_bit(size_t index) { return ~uint64_t{0} << index; }
size_t lowest(uint64_t bits) { return __builtin_ctzll(bits); }
size_t highest(uint64_t bits) { return 63 - __builtin_clzll(bits); }

}  // namespace

void FreeIndex::insert(Block* block) {
  if (block->span >= kLeastInTree) {
    if (spare_node_.empty()) {
      tree_.emplace(key_of(block), block);
    } else {
      spare_node_.key() = key_of(block);
      spare_node_.mapped() = block;
      tree_.insert(std::move(spare_node_));
    }
    return;
  }
  const size_t bin = block->span / kGranule;
  std::unique_ptr<Row>& row = rows_[bin / kWidth];
  if (row == nullptr) row = std::make_unique<Row>();
  block->newer = nullptr;
  block->older = std::exchange(row->newest[bin % kWidth], block);
  if (block->older != nullptr) block->older->newer = block;
  row->filled |= bit(bin % kWidth);
  filled_ |= bit(bin / kWidth);
}

void FreeIndex::erase(Block* block) {
  if (block->span >= kLeastInTree) {
    spare_node_ = tree_.extract(key_of(block));
    return;
  }
  if (block->older != nullptr) block->older->newer = block->newer;
  if (block->newer != nullptr) {
    block->newer->older = block->older;
    return;
  }
  const size_t bin = block->span / kGranule;
  Row& row = *rows_[bin / kWidth];
  row.newest[bin % kWidth] = block->older;
  if (block->older != nullptr) return;
  row.filled &= ~bit(bin % kWidth);
  if (row.filled == 0) filled_ &= ~bit(bin / kWidth);
}

Block* FreeIndex::first_from(size_t span) const {
  if (span < kLeastInTree) {
    const size_t bin = span / kGranule;
    const size_t index = bin / kWidth;
    if ((filled_ & bit(index)) != 0) {
      const Row& row = *rows_[index];
      if (const uint64_t bins = row.filled & from_bit(bin % kWidth))
        return row.newest[lowest(bins)];
    }
    if (const uint64_t later = filled_ & from_bit(index) & ~bit(index)) {
      const Row& row = *rows_[lowest(later)];
      return row.newest[lowest(row.filled)];
    }
  }
  const auto found = tree_.lower_bound({span, 0});
  return found != tree_.end() ? found->second : nullptr;
}

Block* FreeIndex::next(const Block* block) const {
  if (block->span < kLeastInTree) {
    return block->older != nullptr ? block->older : first_from(block->span + kGranule);
  }
  const auto found = tree_.upper_bound(key_of(block));
  return found != tree_.end() ? found->second : nullptr;
}

size_t FreeIndex::largest() const {
  if (!tree_.empty()) return tree_.rbegin()->first.first;
  if (filled_ == 0) return 0;
  const size_t index = highest(filled_);
  return (index * kWidth + highest(rows_[index]->filled)) * kGranule;
}

}  // namespace ascendrt
