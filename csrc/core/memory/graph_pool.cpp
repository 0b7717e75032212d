// Lock order: a pool's `turn`, a stream's submission lock, then the pool's `mutex`. The last is
// never held across a runtime call, since dropping a buffer takes it.
#include "memory/graph_pool.h"

#include <map>
#include <unordered_set>

#include "memory/caching_allocator.h"
#include "memory/capture_order.h"
#include "runtime/event.h"

namespace ascendrt {
namespace {

class Capture;
class Temporary;

// Marks refer to a timeline without owning it, so timelines are reused and never freed.
class Timelines {
 public:
  static Mark open() {
    const std::lock_guard lock(instance().mutex_);
    std::vector<Timeline*>& spare = instance().spare_;
    if (spare.empty()) spare.push_back(new Timeline);
    Timeline* timeline = spare.back();
    spare.pop_back();
    timeline->is_graph_pool = true;
    return {timeline, timeline->completed.load() + 1};
  }

  static void complete(const Mark& mark) {
    mark.timeline->completed.store(mark.sequence);
    const std::lock_guard lock(instance().mutex_);
    instance().spare_.push_back(mark.timeline);
  }

 private:
  static Timelines& instance() {
    static auto* const timelines = new Timelines;
    return *timelines;
  }

  std::mutex mutex_;
  std::vector<Timeline*> spare_;
};

Status copy_on(const Submission& submission, void* to, const void* from, size_t size) {
  return ASCENDRT_CALL(aclrtMemcpyAsync, to, size, from, size, ACL_MEMCPY_DEVICE_TO_DEVICE,
                       submission.handle());
}

}  // namespace

class GraphPool {
 public:
  // Needs `mutex`.
  void take_back(Block* block) const {
    block->stream = hold.timeline;
    block->uses.reset(hold);
    block->release();
  }

  // Held through an allocation, a replay, and the start of a capture.
  std::mutex turn;
  Mark last_replay;  // under `turn`

  std::mutex mutex;  // guards the members below, and those of the captures and temporaries
  Mark hold;         // what the pool's free memory is pending on, while it has graphs
  size_t graphs = 0;
  const Capture* open = nullptr;
  std::unordered_set<Temporary*> live;
};

namespace {

class Temporary final : public Allocation {
 public:
  ~Temporary() override {
    const std::lock_guard lock(pool->mutex);
    if (block != nullptr) pool->take_back(block);
  }

  // Whether anything but captured work has had it. A replay counts.
  bool is_used_outside() const { return used_by_host.load() || uses.has_own_marks(); }

  Status use_in_capture(Submission& submission) override;

  std::shared_ptr<GraphPool> pool;
  Capture* owner = nullptr;  // null once its graph is gone
  Block* block = nullptr;
  Stream* home = nullptr;  // comes after all of `earlier`
  Clock earlier;           // captured work that must precede each use
  Clock used;
  bool is_reused = false;  // earlier captured work writes to its memory
  bool is_captured = false;
  bool is_bystander = false;  // used during the capture, but only outside it
  bool is_dropped = false;    // and its last reference is the graph's
  Ref<Allocation> backup;     // what the graph restores it from, before its first captured use

 private:
  void dispose() override;
};

class Capture final : public GraphMemory {
 public:
  explicit Capture(std::shared_ptr<GraphPool> pool) : pool_(std::move(pool)) {
    if (pool_->graphs++ == 0) pool_->hold = Timelines::open();
    pool_->open = this;
  }

  ~Capture() override {
    std::vector<Temporary*> dropped;
    {
      const std::lock_guard lock(pool_->mutex);
      if (is_open()) close();
      for (Temporary* temporary : pool_->live) {
        if (temporary->owner != this) continue;
        temporary->owner = nullptr;
        if (temporary->is_dropped) dropped.push_back(temporary);
      }
      if (--pool_->graphs == 0) Timelines::complete(std::exchange(pool_->hold, {}));
    }
    for (Temporary* temporary : dropped) temporary->release();
  }

  bool is_open() const { return pool_->open == this; }

  void note_record(const void* event, const Stream& stream) override {
    const std::lock_guard lock(pool_->mutex);
    order_.record(event, stream);
  }

  void note_wait(const void* event, const Stream& stream) override {
    const std::lock_guard lock(pool_->mutex);
    order_.wait(event, stream);
  }

  Status allocate(CachingAllocator& allocator, size_t size, Stream& stream, Allocation** memory) {
    const std::lock_guard turn(pool_->turn);
    auto temporary = std::make_unique<Temporary>();
    temporary->pool = pool_;
    Timeline* source = nullptr;
    {
      const std::lock_guard lock(pool_->mutex);
      if (!is_open()) return kOk;
      order_.note_work(stream);
      if (order_.before(stream).covers(returned_)) {
        return_dropped(stream);
        source = pool_->hold.timeline;
      }
      if (!take_dropped(allocator, size, stream, temporary.get()) && source != nullptr) {
        temporary->earlier = returned_;
      }
    }
    if (temporary->block == nullptr) {
      ASCENDRT_TRY(allocator.allocate_block(size, &stream, source, &temporary->block));
    }
    const std::lock_guard lock(pool_->mutex);
    temporary->data = temporary->block->data;
    temporary->size = size;
    temporary->owner = this;
    temporary->home = &stream;
    temporary->is_reused = touches(*temporary);
    if (!temporary->is_reused) temporary->earlier = {};
    temporary->uses.reset(pool_->last_replay);
    add_to_footprint(temporary->data, temporary->block->end());
    pool_->live.insert(temporary.get());
    *memory = temporary.release();
    return kOk;
  }

  // Needs the mutex. The stream for which it was allocated counts as a user, for the sake of work
  // that was given its raw address.
  void drop(Temporary& temporary) {
    if (!is_open()) return;
    order_.stamp(*temporary.home, &temporary.used);
    temporary.used.include(temporary.earlier);
    dropped_.push_back({std::exchange(temporary.block, nullptr), std::move(temporary.used)});
  }

  Status use(Temporary& temporary, Submission& submission) {
    Stream& stream = Stream::of(submission.mark());
    std::unique_lock lock(pool_->mutex);
    const bool is_first = !std::exchange(temporary.is_captured, true);
    if (is_first) temporary.open_captures.fetch_add(1);
    Stream* after = order_.before(stream).covers(temporary.earlier) ? nullptr : temporary.home;
    order_.note_work(stream);
    order_.stamp(stream, &temporary.used);
    const bool restores = is_first && temporary.is_reused && temporary.is_used_outside();
    lock.unlock();
    if (after != nullptr) ASCENDRT_TRY(add_dependency(*after, submission));
    return restores ? capture_restore(temporary, submission) : kOk;
  }

  Status end() override {
    const std::lock_guard turn(pool_->turn);
    const std::lock_guard lock(pool_->mutex);
    const bool would_lose_contents = close();
    if (!would_lose_contents) return kOk;
    return fail(kRuntimeError,
                "a buffer that was allocated for the capturing stream was used outside the graph "
                "after the graph had used it, and replays would overwrite it: allocate it before "
                "the capture, or without stream=");
  }

  bool orders_replays() const override { return !footprint_.empty(); }

  Status replay(Stream& stream, const std::function<Status(Submission&)>& execute) override {
    const std::lock_guard turn(pool_->turn);
    size_t bytes = 0;
    bool loses_input = false;
    {
      const std::lock_guard lock(pool_->mutex);
      if (pool_->open != nullptr) {
        return fail(kRuntimeError, "another graph of this pool is being captured: launch after it");
      }
      for (const Temporary* temporary : pool_->live) {
        if (overwrites(*temporary)) bytes += span_for(temporary->size);
        loses_input = loses_input || is_taken_for_an_input(*temporary);
      }
    }
    if (loses_input && !std::exchange(has_warned_, true)) {
      warn(
          "data was copied into a temporary of this graph, whose memory a replay uses for other "
          "temporaries first: allocate an input before the capture, or without stream=");
    }
    Allocation* taken = nullptr;
    if (bytes != 0) {
      ASCENDRT_TRY(CachingAllocator::of(stream.device()).allocate(bytes, &stream, &taken));
    }
    const auto scratch = Ref<Allocation>::adopt(taken);
    Submission submission(stream);
    ASCENDRT_TRY(submission.begin());
    if (submission.capture() != nullptr) return execute(submission);  // The runtime refuses it.
    ASCENDRT_TRY(submission.follow(pool_->last_replay));
    pool_->last_replay = submission.mark();
    if (scratch) ASCENDRT_TRY(submission.use(*scratch.get()));
    const std::vector<Save> saves = plan_saves(submission.mark(), scratch ? taken->data : nullptr);
    for (const Save& save : saves) {
      for (const Mark& mark : save.after) ASCENDRT_TRY(submission.follow(mark));
      ASCENDRT_TRY(copy_on(submission, save.copy, save.data, save.size));
    }
    ASCENDRT_TRY(execute(submission));
    for (const Save& save : saves) {
      if (save.restores) ASCENDRT_TRY(copy_on(submission, save.data, save.copy, save.size));
    }
    return kOk;
  }

 private:
  // A block that was dropped during this capture, and that some of its branches may not have yet.
  struct Dropped {
    Block* block;
    Clock used;
  };

  // Contents that are copied aside before a replay.
  struct Save {
    char* data;
    char* copy;
    size_t size;
    bool restores;  // after the replay; otherwise the graph does it itself
    std::vector<Mark> after;
  };

  // The rest need the mutex, except for the two that take a submission.

  void return_dropped(const Stream& stream) {
    const auto stays = [&](const Dropped& one) { return !order_.precedes_all(one.used, stream); };
    const auto first = std::partition(dropped_.begin(), dropped_.end(), stays);
    for (auto one = first; one != dropped_.end(); ++one) {
      returned_.include(one->used);
      pool_->take_back(one->block);
    }
    dropped_.erase(first, dropped_.end());
  }

  // While branches run side by side, each reuses whole blocks that are at most twice too large.
  bool take_dropped(const CachingAllocator& allocator, size_t size, const Stream& stream,
                    Temporary* temporary) {
    const size_t span = span_for(size);
    auto best = dropped_.end();
    for (auto one = dropped_.begin(); one != dropped_.end(); ++one) {
      const Block& block = *one->block;
      const bool fits = block.owner == &allocator && span <= block.span && block.span <= 2 * span;
      if (!fits || !order_.before(stream).covers(one->used)) continue;
      if (best == dropped_.end() || block.span < best->block->span) best = one;
    }
    if (best == dropped_.end()) return false;
    temporary->block = best->block;
    temporary->earlier = std::move(best->used);
    dropped_.erase(best);
    return true;
  }

  // Gives whether a replay would overwrite contents that nothing restores.
  bool close() {
    pool_->open = nullptr;
    for (const Dropped& one : std::exchange(dropped_, {})) pool_->take_back(one.block);
    bool loses_contents = false;
    for (Temporary* temporary : pool_->live) {
      if (temporary->owner != this) continue;
      if (temporary->is_captured) temporary->open_captures.fetch_sub(1);
      if (!temporary->is_used_outside()) continue;
      temporary->is_bystander = !temporary->is_captured;
      if (temporary->is_captured && temporary->is_reused && !temporary->backup) {
        loses_contents = true;
      }
    }
    return loses_contents;
  }

  void add_to_footprint(char* begin, char* end) {
    auto next = footprint_.upper_bound(end);
    while (next != footprint_.begin() && std::prev(next)->second >= begin) {
      const auto merged = std::prev(next);
      begin = std::min(begin, merged->first);
      end = std::max(end, merged->second);
      footprint_.erase(merged);
    }
    footprint_.emplace_hint(next, begin, end);
  }

  bool touches(const Temporary& temporary) const {
    const auto next = footprint_.lower_bound(temporary.data + temporary.size);
    return next != footprint_.begin() && std::prev(next)->second > temporary.data;
  }

  // Whether a replay uses the memory of this live buffer for something else.
  bool overwrites(const Temporary& temporary) const {
    if (temporary.owner == this) return temporary.is_bystander && temporary.is_reused;
    return touches(temporary);
  }

  // Whether the user has copied data in that the replay's earlier work will write over.
  bool is_taken_for_an_input(const Temporary& temporary) const {
    return temporary.owner == this && temporary.is_reused && temporary.is_captured &&
           !temporary.backup && temporary.was_copied_to.load(std::memory_order_relaxed);
  }

  // Also marks each buffer that the replay concerns, which keeps it alive until then.
  std::vector<Save> plan_saves(const Mark& replay, char* scratch) {
    std::vector<Save> saves;
    const std::lock_guard lock(pool_->mutex);
    for (Temporary* temporary : pool_->live) {
      const auto save_to = [&](char* copy, bool restores) {
        saves.push_back(
            {temporary->data, copy, temporary->size, restores, temporary->uses.marks()});
      };
      if (overwrites(*temporary)) {
        save_to(std::exchange(scratch, scratch + span_for(temporary->size)), true);
      } else if (temporary->owner != this) {
        continue;
      } else if (temporary->backup) {
        save_to(temporary->backup->data, false);
      }
      if (!temporary->uses.advance(replay)) temporary->uses.add(replay);
    }
    return saves;
  }

  // The caller has the later stream's submission lock, so this cannot take the earlier one's.
  Status add_dependency(Stream& earlier, Submission& later) {
    Ref<Event> event;
    ASCENDRT_TRY(Event::create(earlier.device(), &event));
    later.capture()->keep(*event.get());
    ASCENDRT_TRY(ASCENDRT_CALL(aclrtRecordEvent, event->handle(), earlier.handle()));
    ASCENDRT_TRY(ASCENDRT_CALL(aclrtStreamWaitEvent, later.handle(), event->handle()));
    note_record(event.get(), earlier);
    note_wait(event.get(), Stream::of(later.mark()));
    return kOk;
  }

  // The buffer was written outside the graph, whose earlier work has other uses for its memory.
  Status capture_restore(Temporary& temporary, Submission& submission) {
    Allocation* taken = nullptr;
    ASCENDRT_TRY(temporary.block->owner->allocate(temporary.size, nullptr, &taken));
    auto backup = Ref<Allocation>::adopt(taken);
    submission.capture()->keep(*taken);
    ASCENDRT_TRY(copy_on(submission, temporary.data, taken->data, temporary.size));
    const std::lock_guard lock(pool_->mutex);
    temporary.backup = std::move(backup);
    temporary.home = &Stream::of(submission.mark());
    order_.stamp(*temporary.home, &temporary.earlier);
    return kOk;
  }

  const std::shared_ptr<GraphPool> pool_;
  bool has_warned_ = false;  // under the pool's `turn`
  CaptureOrder order_;
  std::vector<Dropped> dropped_;
  Clock returned_;                    // the uses of all that this capture gave back to the pool
  std::map<char*, char*> footprint_;  // the ranges that a replay may write, by their starts
};

Status Temporary::use_in_capture(Submission& submission) {
  std::unique_lock lock(pool->mutex);
  Capture* capture = owner;
  const bool is_own = capture != nullptr && capture == submission.capture()->memory();
  lock.unlock();
  return is_own ? capture->use(*this, submission) : Resource::use_in_capture(submission);
}

void Temporary::dispose() {
  std::unique_lock lock(pool->mutex);
  // Its graph may read what was written outside it, at every replay.
  is_dropped = owner != nullptr && is_used_outside();
  if (is_dropped) return;
  pool->live.erase(this);
  if (owner != nullptr) owner->drop(*this);
  const bool is_idle = block == nullptr || !uses.has_own_marks();
  lock.unlock();
  if (is_idle && !backup) {
    delete this;
  } else {
    Resource::dispose();
  }
}

}  // namespace

std::shared_ptr<GraphPool> create_graph_pool() { return std::make_shared<GraphPool>(); }

Status begin_capture(Stream& stream, std::shared_ptr<GraphPool> pool, Ref<Graph>* graph) {
  ASCENDRT_TRY(ensure_usable());
  if (pool == nullptr) pool = create_graph_pool();
  std::unique_ptr<GraphMemory> memory;
  {
    const std::lock_guard turn(pool->turn);
    const std::lock_guard lock(pool->mutex);
    if (pool->open != nullptr) {
      return fail(kRuntimeError, "another graph of this pool is being captured: end that first");
    }
    memory = std::make_unique<Capture>(pool);
  }
  return Graph::begin(stream, graph, std::move(memory));
}

Status allocate_temporary(CachingAllocator& allocator, size_t size, Stream& stream,
                          Allocation** memory) {
  Ref<Graph> graph;
  {
    Submission submission(stream);
    ASCENDRT_TRY(submission.begin());
    graph = Ref<Graph>(submission.capture());
  }
  if (!graph || graph->memory() == nullptr) return kOk;
  return static_cast<Capture*>(graph->memory())->allocate(allocator, size, stream, memory);
}

}  // namespace ascendrt
