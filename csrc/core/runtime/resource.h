// Things that queued work may touch, and that therefore outlive their last reference.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "driver/checking.h"
#include "driver/process.h"
#include "runtime/ref.h"
#include "runtime/spin_lock.h"
#include "runtime/timeline.h"

namespace ascendrt {

class Device;
class Submission;

// The latest use of a resource on each stream.
class Uses {
 public:
  Uses() = default;
  Uses(const Uses&) = delete;
  Uses& operator=(const Uses&) = delete;
  ~Uses() { delete others_.load(std::memory_order_relaxed); }

  // Forgets all uses. `inherited` is work still pending on the memory from its previous life.
  // Only for a resource that nobody else can reach.
  void reset(Mark inherited = {}) {
    home_.store(nullptr, std::memory_order_relaxed);
    home_sequence_.store(0, std::memory_order_relaxed);
    inherited_ = inherited;
    if (Others* others = others_.load(std::memory_order_relaxed)) others->marks.clear();
  }

  // Visits each mark, the inherited one too, done or not. `visit` must not block.
  template <typename Visit>
  void for_each(Visit visit) const {
    if (inherited_.timeline != nullptr) visit(inherited_);
    Timeline* home = home_.load(std::memory_order_acquire);
    if (home == nullptr) return;
    visit(Mark{home, home_sequence_.load(std::memory_order_acquire)});
    if (Others* others = others_.load(std::memory_order_acquire)) {
      const std::lock_guard lock(others->lock);
      for (const Mark& mark : others->marks) visit(mark);
    }
  }

  // As far as is known. Makes no runtime call.
  bool idle() const {
    bool done = true;
    for_each([&done](const Mark& mark) { done = done && mark.done(); });
    return done;
  }

  std::vector<Mark> marks() const;
  bool has_own_marks() const { return home_.load(std::memory_order_acquire) != nullptr; }
  const Mark& inherited() const { return inherited_; }

  // Moves an existing mark forward; false if the stream has none. The caller of this and of add()
  // holds the stream's submission lock, so each mark has one writer.
  bool advance(const Mark& mark) {
    if (home_.load(std::memory_order_relaxed) != mark.timeline) return advance_other(mark);
    home_sequence_.store(mark.sequence, std::memory_order_release);
    return true;
  }
  void add(const Mark& mark);

 private:
  struct Others {
    SpinLock lock;
    std::vector<Mark> marks;
  };

  bool advance_other(const Mark& mark);

  // The first stream to use the resource needs no lock.
  std::atomic<Timeline*> home_{nullptr};
  std::atomic<uint64_t> home_sequence_{0};
  std::atomic<Others*> others_{nullptr};
  Mark inherited_;
};

// Starts with one reference.
class Resource {
 public:
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }

  // The count stays at 1 after the last release, so a pool can hand the object out again.
  void release() {
    if (references_.load(std::memory_order_acquire) != 1) {
      if (references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
      references_.store(1, std::memory_order_relaxed);
    }
    if (!in_forked_child()) dispose();
  }

  // Captured work uses it. By default the graph keeps it alive.
  virtual Status use_in_capture(Submission& submission);

  // A graph holds it, so work can use it with no further call that names it.
  virtual void note_held_by_graph() {}

  // What it keeps alive for its maker, if anything: a callback, or the owner of borrowed memory.
  virtual const void* foreign_owner() const { return nullptr; }

  // Whether there are just that many references, and no queued work is known to use it.
  bool is_held_only_by(size_t count) const { return references_.load() == count && uses.idle(); }

  Uses uses;
  std::atomic<uint16_t> open_captures{0};
  std::atomic<bool> used_by_host{false};   // a call without a stream has had it
  std::atomic<bool> was_copied_to{false};  // by a copy that was not captured

 protected:
  // The last reference is gone. By default the object is deleted, at once if it is idle and the
  // thread may call the runtime, and otherwise by a later collect(). An override may run under
  // the GIL or inside a callback, so it neither blocks nor calls the runtime.
  virtual void dispose();

 private:
  std::atomic<uint32_t> references_{1};
};

// Device or pinned memory.
class Allocation : public Resource {
 public:
  char* data = nullptr;
  size_t size = 0;  // as requested
};

// Memory that somebody else owns. `owner` is dropped once queued work is done with it.
Allocation* borrow_memory(void* data, size_t size, std::shared_ptr<void> owner);

namespace check {

void tell_of_free(const Allocation& block);

// Tells the checker that a pool takes the block back. Call it before the block's uses are reset.
inline void block_free(const Allocation& block) {
  if (enabled()) tell_of_free(block);
}

}  // namespace check

// What a call without a stream does first: waits for each stream that used the resource, and
// reports a failure of any of them. Refuses a resource that an open capture has used.
Status wait_for_uses(Resource& resource);

// Deletes the dropped resources and streams that are known to be idle. Hold no lock.
void collect();

// Polls first. For shortages, and for counting what is left.
void poll_and_collect();

// For makers of resources: keeps the backlog bounded in a program that never waits.
void collect_if_crowded();

// Dropped resources that still wait for their work.
size_t deferred_count();

}  // namespace ascendrt
