// Where a heap's Block records come from. They are reused, and freed only with the store.
#pragma once

#include <utility>
#include <vector>

#include "memory/block.h"

namespace ascendrt {

class BlockStore {
 public:
  BlockStore() = default;
  BlockStore(const BlockStore&) = delete;
  BlockStore& operator=(const BlockStore&) = delete;
  ~BlockStore();

  // Claimed, and otherwise as its last user left it.
  Block* take() {
    Block* block = spare_ != nullptr ? std::exchange(spare_, spare_->after) : make();
    block->state = Block::kClaimed;
    return block;
  }

  void put(Block* block) { block->after = std::exchange(spare_, block); }

 private:
  struct Chunk {
    void* memory;
    size_t bytes;
    size_t count;
  };

  Block* make();

  Block* spare_ = nullptr;  // linked through `after`
  std::vector<Chunk> chunks_;
};

}  // namespace ascendrt
