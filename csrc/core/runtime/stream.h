// A stream, and the one way to queue work on it.
//
// Lock order: a stream's submission lock, then any stream's fence lock, then leaves. The first
// two can be held across a call that blocks on a full queue, so destructors take neither, and
// nobody takes them while holding the GIL.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/device.h"
#include "runtime/failures.h"
#include "runtime/open_waits.h"
#include "runtime/resource.h"
#include "runtime/timeline.h"
#include "trace/submission_scope.h"

namespace ascendrt {

class Gate;
class Graph;

class Stream : public Timeline {
 public:
  // A priority of 0 is the highest.
  static Status create(Device& device, Ref<Stream>* stream, uint32_t priority = 0);

  // Never destroys `handle`. `owner` is kept until our work on it is done. A handle that is
  // already known gives the same Stream again.
  static Status borrow(Device& device, aclrtStream handle, std::shared_ptr<void> owner,
                       Ref<Stream>* stream);

  static Stream& of(const Mark& mark) { return *static_cast<Stream*>(mark.timeline); }

  // After the last release the stream is destroyed, once its work is done.
  void retain() { owners_.fetch_add(1, std::memory_order_relaxed); }
  void release();

  Device& device() const { return *device_; }
  aclrtContext context() const { return context_; }
  aclrtStream handle() const { return handle_; }
  int32_t id() const { return id_; }  // as the runtime's messages give it; negative if unknown
  bool is_borrowed() const { return borrowed_; }
  bool is_capturing() const { return capture_.load(std::memory_order_acquire) != nullptr; }
  Failures& failures() { return failures_; }

  // All that has been submitted so far.
  Mark tail() { return {this, submitted.load(std::memory_order_acquire)}; }

  // The user's wait: reports a fault, a callback's error or a finding of the checker.
  Status synchronize(const Deadline& deadline = {});

  // The wait of a close(). It leaves the lender's own work on a borrowed stream alone.
  Status finish();

  // Waits as synchronize() does, but keeps what it finds for the user's next wait.
  Status drain(const Deadline& given = {});

  // Drains, unless an earlier wait covered `sequence`. Needs no reference to the stream.
  Status verify(uint64_t sequence, const Deadline& deadline);

  Status query(bool* done);

  // These ask the runtime, so they also know of what a lender has set or begun.
  Status read_priority(uint32_t* priority);
  Status read_capturing(bool* capturing);

  // Drops the queued work, and stops a running kernel. `launches` names what was under way.
  Status abort(std::string* launches);

  // If the caller has the only reference, this lists what the stream keeps for nobody else: the
  // payloads of unreported failures, and its owner once no work is left.
  std::vector<const void*> foreign_owners();

  // Counts work that was queued behind our back as a use of `resource`.
  Status record_use(Resource& resource);

  // The execution timeout of launches that name none; 0 leaves it to the runtime.
  std::atomic<uint64_t> kernel_timeout_us{0};

  // The limit, in seconds, of waits for this stream that name none; negative for never.
  std::atomic<double> wait_limit{-1};

 private:
  friend class Gate;
  friend class Graph;
  friend class StreamPin;
  friend class StreamRegistry;
  friend class Submission;
  friend struct Mark;

  // An event that was recorded after submission `sequence`.
  struct Fence {
    aclrtEvent event;
    uint64_t sequence;
  };

  static constexpr int32_t kQueueTasks = 2047;
  static constexpr int32_t kMilestoneSpacing = 126;

  Stream() = default;

  aclError query_runtime(bool* done);
  aclError wait_in_runtime(int32_t ms);
  Status wait_until_idle(const Deadline& deadline, uint64_t* target, OpenWaits::Wait& wait);
  bool is_kept_busy(double waited, uint64_t* target, bool* is_numbered);
  bool has_gone(aclError code) const;
  void poll(uint64_t wanted, uint64_t safe_backlog);
  Status make_room();
  Status wait_for_room(uint64_t sequence, const Gate* gate);
  Status wait_for_fence(uint64_t sequence, const Deadline& deadline);
  Status order_before(uint64_t sequence, Stream& later);

  // These need the fence lock.
  Status cover_with_fence(uint64_t sequence, aclrtEvent* event);
  Status record_fence(std::deque<Fence>& list);
  void retire_fences();

  // Fixed from creation until the last pin goes.
  Device* device_ = nullptr;
  aclrtContext context_ = nullptr;
  aclrtStream handle_ = nullptr;
  int32_t id_ = -1;
  bool borrowed_ = false;

  std::mutex submission_mutex_;
  std::atomic<Graph*> capture_{nullptr};  // written under both locks
  std::atomic<bool> fence_wanted_{false};
  std::atomic<int32_t> room_{kMilestoneSpacing};  // tasks that may be queued before make_room()
  std::atomic<const Gate*> first_gate_{nullptr};  // while it is closed
  Failures failures_;
  OpenWaits open_waits_;

  std::mutex fence_mutex_;
  std::deque<Fence> fences_;      // oldest first
  std::deque<Fence> milestones_;  // likewise; see make_room()
  std::vector<aclrtEvent> spare_events_;

  std::atomic<uint32_t> owners_{0};
  std::atomic<uint32_t> pins_{0};  // the registry holds one while it lists the stream
  std::shared_ptr<void> owner_;    // under the registry's lock
};

// The places in CANN's queue that work takes beyond its first.
constexpr int32_t kMoreForGate = 3;
constexpr int32_t kMoreForCallback = 2;
constexpr int32_t kMoreForReplay = 1;

// Keeps a stream's handle valid for somebody who has only a mark. It is empty if the stream has
// been destroyed, which happens only after all its work was verified.
class StreamPin {
 public:
  explicit StreamPin(Stream& stream);
  StreamPin(StreamPin&& other) noexcept : stream_(std::exchange(other.stream_, nullptr)) {}
  StreamPin& operator=(StreamPin&&) = delete;
  ~StreamPin();

  explicit operator bool() const { return stream_ != nullptr; }
  Stream* operator->() const { return stream_; }

 private:
  Stream* stream_;
};

// One numbered piece of work: begin(), use() each resource, then make the runtime calls.
// The stream's context is current and its submission lock is held until the end of the scope.
class Submission {
 public:
  explicit Submission(Stream& stream)
      : stream_(stream), traced_(stream.handle_, stream.device_->index(), stream.id_) {}
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;

  // The number is published only now, so a wait that has read it covers the work.
  ~Submission() {
    if (mark_.timeline == nullptr) return;
    if (capture_ == nullptr) stream_.submitted.store(mark_.sequence, std::memory_order_release);
    stream_.submission_mutex_.unlock();
  }

  // Waits, and hears Ctrl-C, while the queue is full.
  [[gnu::always_inline]] Status begin() {
    ASCENDRT_TRY(lock());
    constexpr auto kRelaxed = std::memory_order_relaxed;
    if (stream_.completed.load(kRelaxed) == stream_.submitted.load(kRelaxed)) {
      stream_.room_.store(Stream::kMilestoneSpacing, kRelaxed);
    }
    if (stream_.room_.load(kRelaxed) <= 0) ASCENDRT_TRY(stream_.make_room());
    stream_.room_.store(stream_.room_.load(kRelaxed) - 1, kRelaxed);
    take_number();
    return kOk;
  }

  // For a submission that only stands for work which somebody else has queued.
  Status begin_empty() {
    ASCENDRT_TRY(lock());
    take_number();
    return kOk;
  }

  // begin() counts one of the queue's places, which is all that work takes on the host device.
  void count_more_on_cann(int32_t places);

  // Marks the resource, after ordering the stream behind any work that it inherited. While the
  // stream is capturing, the graph keeps the resource instead.
  Status use(Resource& resource) {
    return capture_ == nullptr && resource.uses.advance(mark_) ? kOk : first_use(resource);
  }

  // Orders the stream behind work of another. Not during capture.
  Status follow(const Mark& earlier);

  // For the report of a fault. `kernel` lives for ever.
  void note_launch(const char* kernel) {
    if (capture_ == nullptr) return stream_.failures_.note_launch(kernel);
    note_captured_launch(kernel);
  }

  aclrtStream handle() const { return stream_.handle_; }
  const Mark& mark() const { return mark_; }  // means nothing during capture
  Graph* capture() const { return capture_; }

 private:
  [[gnu::always_inline]] Status lock() {
    ASCENDRT_TRY(ensure_usable());
    ASCENDRT_TRY(binding_.bind(stream_.context_));
    stream_.submission_mutex_.lock();
    return kOk;
  }

  void take_number() {
    mark_ = {&stream_, stream_.submitted.load(std::memory_order_relaxed) + 1};
    capture_ = stream_.capture_.load(std::memory_order_relaxed);
    if (stream_.fence_wanted_.load(std::memory_order_relaxed)) record_wanted_fence();
  }

  Status first_use(Resource& resource);
  void note_captured_launch(const char* kernel);
  void record_wanted_fence();

  Stream& stream_;
  trace::SubmissionScope traced_;
  Binding binding_;
  Mark mark_;
  Graph* capture_ = nullptr;
};

}  // namespace ascendrt
