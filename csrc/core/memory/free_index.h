// Free blocks by size, for exact best fit.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "memory/block.h"

namespace ascendrt {

// Each span under 2 MiB has a list of its own, found through two levels of bitmaps. Longer ones,
// of which there can be only few, are in a tree.
class FreeIndex {
 public:
  static constexpr size_t kLeastInTree = 2 * kMiB;

  void insert(Block* block);
  void erase(Block* block);

  // The tightest block of at least `span` bytes, or null.
  Block* first_from(size_t span) const;

  // Goes through the blocks in the order of their spans.
  Block* next(const Block* block) const;

  // As first_from(), but the frontier is cut into last.
  Block* best_fit(size_t span) const {
    Block* block = first_from(span);
    Block* other =
        block != nullptr && block->span != span && block->is_frontier() ? next(block) : nullptr;
    return other != nullptr ? other : block;
  }

  size_t largest() const;

 private:
  static constexpr size_t kWidth = 64;
  static_assert(kWidth * kWidth * kGranule == kLeastInTree);

  struct Row {
    uint64_t filled = 0;
    std::array<Block*, kWidth> newest{};
  };
  using Tree = std::map<std::pair<size_t, uintptr_t>, Block*>;

  static Tree::key_type key_of(const Block* block) {
    return {block->span, reinterpret_cast<uintptr_t>(block->data)};
  }

  uint64_t filled_ = 0;
  std::array<std::unique_ptr<Row>, kWidth> rows_;
  Tree tree_;
  Tree::node_type spare_node_;
};

}  // namespace ascendrt
