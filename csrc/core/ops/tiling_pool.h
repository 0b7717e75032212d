// A bounded pool of equal blocks. A block is leased, and comes round again only once the lease is
// over and the work that used it has ended.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/resource.h"

namespace ascendrt {

// Dropping `owner` gives the memory back.
struct BlockMemory {
  char* data = nullptr;
  std::shared_ptr<void> owner;
};

struct BlockSource {
  std::function<Status(size_t size, BlockMemory* memory)> allocate;
  bool foreign = false;  // so a block may be any part of an allocation
};

struct PoolUsage {
  size_t capacity = 0;
  size_t allocated = 0;
  size_t leased = 0;
};

class TilingPool : public std::enable_shared_from_this<TilingPool> {
 public:
  // `side` is "host" or "device". The pool and its blocks keep each other until close().
  TilingPool(std::string side, size_t capacity, size_t block_size, BlockSource source);

  // An idle block. When there is none and the pool is full, waits for queued work, but fails
  // rather than wait for leases that may never end. Dropping the last reference ends the lease.
  Status lease(size_t size, Ref<Allocation>* leased);

  // From now on only the library's user can end this lease.
  void hand_over(Allocation& leased);

  // Each block is freed once its lease and its work have ended.
  void close();

  PoolUsage usage();

 private:
  class Block;

  // What could end a shortage.
  enum class Prospect { kNone, kOtherThreads, kWork };

  // These need `mutex_`.
  Block* take(bool polls_count);
  bool is_full() const { return leased_.size() + returned_.size() == capacity_; }
  Prospect prospect() const;
  std::vector<Mark> awaited() const;

  void learn_progress(std::unique_lock<std::mutex>& lock);  // unlocks meanwhile

  bool needs_real_wait() const;
  Status acquire(Block** block);
  Status exhausted() const;
  bool take_back(Block* block);

  const std::string side_;
  const size_t capacity_;
  const size_t block_size_;
  const BlockSource source_;

  std::mutex mutex_;  // a leaf, never held across a runtime call
  std::condition_variable changed_;
  std::vector<Block*> leased_;
  std::vector<Block*> returned_;  // oldest first
  bool closed_ = false;
};

}  // namespace ascendrt
