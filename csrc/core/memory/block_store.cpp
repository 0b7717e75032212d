#include "memory/block_store.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>

namespace ascendrt {
namespace {

// Chunks double up to a huge page. With many blocks, TLB misses are much of what a free costs.
constexpr size_t kFirstChunk = size_t{8} << 10U;
constexpr size_t kHugePage = 2 * kMiB;

std::align_val_t alignment_for(size_t bytes) {
  return std::align_val_t{bytes == kHugePage ? kHugePage : alignof(Block)};
}

}  // namespace

BlockStore::~BlockStore() {
  for (const Chunk& chunk : chunks_) {
    std::destroy_n(static_cast<Block*>(chunk.memory), chunk.count);
    ::operator delete(chunk.memory, alignment_for(chunk.bytes));
  }
}

Block* BlockStore::make() {
  if (chunks_.empty() || chunks_.back().count == chunks_.back().bytes / sizeof(Block)) {
    const size_t bytes =
        chunks_.empty() ? kFirstChunk : std::min(2 * chunks_.back().bytes, kHugePage);
    void* memory = ::operator new(bytes, alignment_for(bytes));
    if (bytes == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);  // only a hint
    chunks_.push_back({memory, bytes, 0});
  }
  Chunk& chunk = chunks_.back();
  return new (static_cast<char*>(chunk.memory) + sizeof(Block) * chunk.count++) Block;
}

}  // namespace ascendrt
