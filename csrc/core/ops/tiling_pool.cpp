#include "ops/tiling_pool.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "driver/checking.h"
#include "runtime/stream.h"

namespace ascendrt {
namespace {

constexpr std::chrono::microseconds kShortestPause{20};
constexpr std::chrono::microseconds kLongestPause{2000};

// How long the leases of other threads are given to end.
constexpr double kPatienceSeconds = 2;

bool is_verified(const Uses& uses) {
  bool verified = true;
  uses.for_each([&verified](const Mark& mark) {
    verified = verified && mark.timeline->verified.load() >= mark.sequence;
  });
  return verified;
}

}  // namespace

class TilingPool::Block : public Allocation {
 public:
  explicit Block(std::shared_ptr<TilingPool> pool) : pool_(std::move(pool)) {}

  void retire() {
    if (uses.idle() && may_call_runtime()) owner.reset();
    Resource::dispose();
  }

  std::shared_ptr<void> owner;
  std::thread::id holder;  // this and `handed_over` are under the pool's lock
  bool handed_over = false;

 private:
  void dispose() override {
    // Once the block is back, another thread may close the pool and delete both.
    const std::shared_ptr<TilingPool> pool = pool_;
    if (!pool->take_back(this)) retire();
  }

  std::shared_ptr<TilingPool> pool_;
};

TilingPool::TilingPool(std::string side, size_t capacity, size_t block_size, BlockSource source)
    : side_(std::move(side)),
      capacity_(capacity),
      block_size_(block_size),
      source_(std::move(source)) {}

// The checker is not told of foreign blocks, so it accepts only a real wait between two leases.
bool TilingPool::needs_real_wait() const { return source_.foreign && check::enabled(); }

TilingPool::Block* TilingPool::take(bool polls_count) {
  const auto found = std::find_if(returned_.begin(), returned_.end(), [&](const Block* block) {
    return polls_count ? block->uses.idle() : is_verified(block->uses);
  });
  if (found == returned_.end()) return nullptr;
  Block* block = *found;
  returned_.erase(found);
  return block;
}

TilingPool::Prospect TilingPool::prospect() const {
  if (!returned_.empty()) return Prospect::kWork;
  Prospect best = Prospect::kNone;
  for (const Block* block : leased_) {
    if (block->holder == std::this_thread::get_id()) continue;
    if (!block->handed_over) return Prospect::kWork;
    best = Prospect::kOtherThreads;
  }
  return best;
}

// The earliest pending use on each stream.
std::vector<Mark> TilingPool::awaited() const {
  std::vector<Mark> marks;
  for (const Block* block : returned_) {
    block->uses.for_each([&marks](const Mark& mark) {
      const auto same_stream = [&mark](const Mark& one) { return one.timeline == mark.timeline; };
      if (!mark.done() && std::none_of(marks.begin(), marks.end(), same_stream)) {
        marks.push_back(mark);
      }
    });
  }
  return marks;
}

// Polls rather than waits for a stream: that would wait for later work too, and for one stream
// while another has long been done with its blocks.
void TilingPool::learn_progress(std::unique_lock<std::mutex>& lock) {
  const std::vector<Mark> marks = awaited();
  const bool all_leased = leased_.size() == capacity_;
  lock.unlock();
  if (all_leased) poll_and_collect();  // a graph that was closed while busy may hold some
  for (const Mark& mark : marks) mark.poll();
  lock.lock();
}

Status TilingPool::acquire(Block** block) {
  const bool polls_count = !needs_real_wait();
  std::unique_lock lock(mutex_);
  *block = take(polls_count);
  Deadline patience(kPatienceSeconds);
  std::chrono::microseconds pause = kShortestPause;
  while (*block == nullptr) {
    learn_progress(lock);
    if (closed_) return fail(kValueError, "the OpContext is closed");
    *block = take(polls_count || is_full());
    if (*block == nullptr && !is_full()) *block = new Block(shared_from_this());
    if (*block != nullptr) break;
    const Prospect hope = prospect();
    if (hope == Prospect::kWork) patience = Deadline(kPatienceSeconds);
    if (hope == Prospect::kNone || patience.remaining_ms(1) == 0) return exhausted();
    changed_.wait_for(lock, pause);
    pause = std::min(2 * pause, kLongestPause);
    if (pause == kLongestPause) {
      lock.unlock();
      ASCENDRT_TRY(check_interrupt());
      lock.lock();
    }
  }
  (*block)->holder = std::this_thread::get_id();
  (*block)->handed_over = false;
  leased_.push_back(*block);
  return kOk;
}

Status TilingPool::exhausted() const {
  return fail(kRuntimeError, "the " + side_ + " tiling pool is exhausted: all " +
                                 std::to_string(capacity_) +
                                 " blocks are leased. Close a staged buffer, or a graph that uses "
                                 "one, or raise " +
                                 side_ + "_blocks");
}

Status TilingPool::lease(size_t size, Ref<Allocation>* leased) {
  ASCENDRT_TRY(ensure_usable());
  Block* block = nullptr;
  ASCENDRT_TRY(acquire(&block));
  auto held = Ref<Allocation>::adopt(block);
  if (needs_real_wait()) {
    for (const Mark& mark : block->uses.marks()) {
      ASCENDRT_TRY(Stream::of(mark).verify(mark.sequence, {}));
    }
  }
  if (block->data == nullptr) {
    BlockMemory memory;
    ASCENDRT_TRY(source_.allocate(block_size_, &memory));
    block->data = memory.data;
    block->owner = std::move(memory.owner);
  }
  block->uses.reset();
  block->size = size;
  if (!source_.foreign) {
    check::block_free(*block);
    check::block_live(block->data, std::max<size_t>(size, 1));
  }
  *leased = std::move(held);
  return kOk;
}

void TilingPool::hand_over(Allocation& leased) {
  const std::lock_guard lock(mutex_);
  static_cast<Block&>(leased).handed_over = true;
}

bool TilingPool::take_back(Block* block) {
  const std::lock_guard lock(mutex_);
  leased_.erase(std::find(leased_.begin(), leased_.end(), block));
  changed_.notify_all();
  if (closed_ || block->data == nullptr) return false;
  returned_.push_back(block);
  return true;
}

void TilingPool::close() {
  std::vector<Block*> returned;
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    returned.swap(returned_);
    changed_.notify_all();
  }
  for (Block* block : returned) block->retire();
}

PoolUsage TilingPool::usage() {
  const std::lock_guard lock(mutex_);
  return {capacity_, leased_.size() + returned_.size(), leased_.size()};
}

}  // namespace ascendrt
