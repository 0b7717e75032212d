#include "runtime/stream_registry.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "driver/checking.h"

namespace ascendrt {
namespace {

// A dropped stream stays while it has a failure that a buffer or a device wait can report.
constexpr size_t kMostFailedStreams = 16;
constexpr size_t kLeastCrowd = 16;

// At exit, all streams together get this many seconds to finish work that nobody waited for.
constexpr double kExitPatience = 0.1;

// The checker takes the wait before a stream's destruction for the user's.
bool would_hide_a_race(const Stream& stream) {
  return check::enabled() && stream.verified.load() < stream.submitted.load();
}

}  // namespace

class StreamRegistry {
 public:
  static StreamRegistry& instance() {
    static auto* const registry = new StreamRegistry;
    return *registry;
  }

  Ref<Stream> add(Device& device, aclrtContext context, aclrtStream handle, int32_t id,
                  bool borrowed, std::shared_ptr<void>& owner) {
    const std::lock_guard lock(mutex_);
    if (!borrowed) {
      // The runtime reuses handles, so any stream that was borrowed by this one has been destroyed.
      for (auto [at, end] = listed_.equal_range(handle); at != end; ++at) {
        raise_to(at->second->completed, at->second->submitted.load());
        raise_to(at->second->verified, at->second->submitted.load());
      }
    }
    Stream* stream = borrowed ? find(device, context, handle) : nullptr;
    if (stream == nullptr) {
      stream = spare_.empty() ? new Stream : spare_.back();
      if (!spare_.empty()) spare_.pop_back();
      stream->device_ = &device;
      stream->context_ = context;
      stream->handle_ = handle;
      stream->id_ = id;
      stream->borrowed_ = borrowed;
      stream->kernel_timeout_us.store(0);
      stream->wait_limit.store(-1);
      stream->pins_.store(1, std::memory_order_release);
      listed_.emplace(handle, stream);
    } else {
      forget_dropped(stream);
    }
    // The caller drops the previous owner, outside the lock.
    if (owner != nullptr && stream->borrowed_) stream->owner_.swap(owner);
    return Ref<Stream>(stream);
  }

  void drop(Stream& stream) {
    bool crowded = false;
    // Taken first: once it is listed as dropped, the object can pass to a new stream.
    std::optional<StreamPin> pin;
    if (may_call_runtime()) pin.emplace(stream);
    {
      const std::lock_guard lock(mutex_);
      if (stream.owners_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
      dropped_.push_back(&stream);
      dropped_count_.store(dropped_.size());
      crowded = dropped_.size() >= crowd_;
    }
    if (!pin) return;
    Error pending = std::move(last_error());  // the caller may be on its way out with it
    if (would_hide_a_race(stream)) {
      const check::Polling polling;
      stream.drain(Deadline(0));  // only to learn of a fault
    } else {
      settle(stream, /*poll=*/true);
    }
    if (stream.owners_.load() == 0) stream.failures_.warn_of_all();
    pin.reset();
    if (crowded) collect(/*poll=*/true);
    last_error() = std::move(pending);
  }

  void collect(bool poll) {
    if (dropped_count_.load(std::memory_order_relaxed) == 0 || !may_call_runtime()) return;
    std::vector<StreamPin> dropped;
    {
      const std::lock_guard lock(mutex_);
      for (Stream* stream : dropped_) dropped.emplace_back(*stream);
    }
    size_t failed = 0;
    for (auto pin = dropped.rbegin(); pin != dropped.rend(); ++pin) {
      Stream& stream = *pin->operator->();
      if (!stream.failures_.empty() && ++failed > kMostFailedStreams) {
        stream.failures_.warn_of_all();
        stream.failures_.clear();
      }
      // Left for the user's wait, unless streams are scarce and this wait can stand in for it.
      if (!would_hide_a_race(stream) || (poll && !check::is_polling())) settle(stream, poll);
    }
    const std::lock_guard lock(mutex_);
    crowd_ = kLeastCrowd + 2 * dropped_.size();
  }

  // All streams where `device` is null.
  std::vector<StreamPin> list(const Device* device) {
    std::vector<StreamPin> streams;
    const std::lock_guard lock(mutex_);
    for (const auto& [handle, stream] : listed_) {
      if (device == nullptr || stream->device_ == device) streams.emplace_back(*stream);
    }
    return streams;
  }

  const void* owner_of(const Stream& stream) {
    const std::lock_guard lock(mutex_);
    return stream.owner_.get();
  }

  void unpin(Stream& stream) {
    if (stream.pins_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy(stream);
  }

 private:
  Stream* find(const Device& device, aclrtContext context, aclrtStream handle) {
    for (auto [at, end] = listed_.equal_range(handle); at != end; ++at) {
      Stream* stream = at->second;
      if (stream->device_ == &device && (!stream->borrowed_ || stream->context_ == context)) {
        return stream;
      }
    }
    return nullptr;
  }

  bool forget_dropped(Stream* stream) {
    const auto at = std::find(dropped_.rbegin(), dropped_.rend(), stream);
    if (at == dropped_.rend()) return false;
    dropped_.erase(std::next(at).base());
    dropped_count_.store(dropped_.size());
    return true;
  }

  // A wait consumes a fault, except after a stop on failure: then each wait in the context has it.
  static bool repeats_fault(Stream& idle) {
    Binding binding;
    if (binding.bind(idle.context_) != kOk) return false;
    const aclError code = idle.wait_in_runtime(1);
    if (code != 0) forget_runtime_error();
    return is_device_fault(code);
  }

  // Unlists a dropped stream, which the caller has pinned, if nothing is left to wait for.
  void settle(Stream& stream, bool poll) {
    const Mark tail = stream.tail();
    if (!poll && !tail.done()) return;
    // Work that was queued through the handle of our own stream counts too: destroying the
    // stream would block on it, and swallow its fault.
    const bool is_verified = stream.verified.load() >= tail.sequence;
    if (!stream.borrowed_ || !is_verified) {
      const bool all_reported = is_verified && stream.failures_.empty();
      if (stream.borrowed_) tail.poll();  // its owner may keep it busy for ever
      const bool clean = stream.drain(Deadline(0)) == kOk;
      if (!clean && !(stream.borrowed_ && tail.done() && !check::enabled())) return;
      if (all_reported && !stream.failures_.empty() && repeats_fault(stream)) {
        stream.failures_.clear();
      }
    }
    {
      const std::lock_guard lock(mutex_);
      const bool unchanged = stream.submitted.load() == tail.sequence;
      if (!unchanged || !stream.failures_.empty() || !forget_dropped(&stream)) return;
      auto at = listed_.find(stream.handle_);
      while (at->second != &stream) ++at;
      listed_.erase(at);
    }
    raise_to(stream.verified, tail.sequence);
    unpin(stream);
  }

  void destroy(Stream& stream) {
    {
      const check::Polling polling;
      for (const auto* list : {&stream.fences_, &stream.milestones_}) {
        for (const Stream::Fence& fence : *list) stream.spare_events_.push_back(fence.event);
      }
      for (aclrtEvent event : stream.spare_events_) {
        release_in(stream.device_->context(), "aclrtDestroyEvent",
                   [event] { return api().aclrtDestroyEvent(event); });
      }
      if (!stream.borrowed_) {
        release_in(stream.context_, "aclrtDestroyStream",
                   [&stream] { return api().aclrtDestroyStream(stream.handle_); });
      }
    }
    stream.fences_.clear();
    stream.milestones_.clear();
    stream.spare_events_.clear();
    stream.failures_.clear();
    stream.owner_.reset();
    stream.inherited.store(stream.submitted.load());
    const std::lock_guard lock(mutex_);
    spare_.push_back(&stream);
  }

  std::mutex mutex_;  // a leaf
  std::unordered_multimap<aclrtStream, Stream*> listed_;
  std::vector<Stream*> dropped_;
  std::vector<Stream*> spare_;
  std::atomic<size_t> dropped_count_{0};
  size_t crowd_ = kLeastCrowd;
};

Status Stream::create(Device& device, Ref<Stream>* stream, uint32_t priority) {
  Binding binding;
  ASCENDRT_TRY(device.bind(binding));
  aclrtStream handle = nullptr;
  const auto create = [&] {
    return priority == 0 ? api().aclrtCreateStream(&handle)
                         : api().aclrtCreateStreamWithConfig(&handle, priority, 0);
  };
  aclError code = create();
  if (code == ACL_ERROR_RT_NO_STREAM_RESOURCE) {  // dropped streams and graphs hold ids too
    forget_runtime_error();
    poll_and_collect();
    code = create();
  }
  ASCENDRT_TRY(checked("aclrtCreateStream", code));
  int32_t id = -1;
  if (api().aclrtStreamGetId(handle, &id) != 0) forget_runtime_error();
  std::shared_ptr<void> no_owner;
  *stream = StreamRegistry::instance().add(device, device.context(), handle, id, false, no_owner);
  return kOk;
}

Status Stream::borrow(Device& device, aclrtStream handle, std::shared_ptr<void> owner,
                      Ref<Stream>* stream) {
  ASCENDRT_TRY(ensure_usable());
  // No call gives a stream's context. It is the thread's, if that is on this device.
  aclrtContext context = Binding::current_context();
  int32_t index = -1;
  if (context != nullptr) ASCENDRT_TRY(ASCENDRT_CALL(aclrtGetDevice, &index));
  if (index != device.index()) context = device.context();
  Binding binding;
  ASCENDRT_TRY(binding.bind(context));
  if (handle == nullptr) ASCENDRT_TRY(ASCENDRT_CALL(aclrtCtxGetCurrentDefaultStream, &handle));
  int32_t id = -1;
  const aclError code = api().aclrtStreamGetId(handle, &id);
  if (code != 0 && code != kMissingSymbol) {
    return fail_call("aclrtStreamGetId", code, "borrowing a stream");
  }
  *stream = StreamRegistry::instance().add(device, context, handle, id, true, owner);
  return kOk;
}

void Stream::release() {
  // Only the last release needs the registry's lock, which borrow() takes to revive a stream.
  for (uint32_t owners = owners_.load(std::memory_order_relaxed); owners > 1;) {
    if (owners_.compare_exchange_weak(owners, owners - 1, std::memory_order_acq_rel)) return;
  }
  if (!in_forked_child()) StreamRegistry::instance().drop(*this);
}

std::vector<const void*> Stream::foreign_owners() {
  std::vector<const void*> kept;
  if (owners_.load() != 1 || in_forked_child()) return kept;
  if (!failures_.empty()) failures_.list_payloads(&kept);
  if (borrowed_ && verified.load() >= submitted.load()) {
    kept.push_back(StreamRegistry::instance().owner_of(*this));
  }
  return kept;
}

StreamPin::StreamPin(Stream& stream) : stream_(nullptr) {
  for (uint32_t pins = stream.pins_.load(std::memory_order_acquire); pins != 0;) {
    if (!stream.pins_.compare_exchange_weak(pins, pins + 1, std::memory_order_acq_rel)) continue;
    stream_ = &stream;
    return;
  }
}

StreamPin::~StreamPin() {
  if (stream_ != nullptr) StreamRegistry::instance().unpin(*stream_);
}

std::vector<StreamPin> streams_of(const Device& device) {
  return StreamRegistry::instance().list(&device);
}

Status abort_busy_streams(const Device& device, std::vector<std::string>* launches) {
  for (const StreamPin& stream : streams_of(device)) {
    const bool is_lenders = stream->is_borrowed() && stream->tail().done();
    bool done = false;
    if (is_lenders || stream->is_capturing() || stream->query(&done) != kOk || done) continue;
    ASCENDRT_TRY(stream->abort(&launches->emplace_back()));
  }
  return kOk;
}

void collect_streams(bool poll) { StreamRegistry::instance().collect(poll); }

void warn_of_unreported_failures() {
  if (in_forked_child()) return;
  const check::Polling polling;
  const Deadline deadline(kExitPatience);
  for (const StreamPin& stream : StreamRegistry::instance().list(nullptr)) {
    // Events and other streams can pass a fault without seeing it. Only the stream's wait does.
    const bool all_reported = stream->verified.load() >= stream->submitted.load();
    if (!all_reported && !stream->is_capturing()) stream->drain(deadline);
    stream->failures().warn_of_all();
  }
  for (Device* device : open_devices()) device->failures().warn_of_all();
}

size_t stream_count() { return StreamRegistry::instance().list(nullptr).size(); }

}  // namespace ascendrt
