#include "ops/tiling_copier.h"

#include "launch/transfer.h"

namespace ascendrt {

Status TilingCopier::create(Device& device, std::shared_ptr<TilingCopier>* copier) {
  auto made = std::make_shared<TilingCopier>();
  ASCENDRT_TRY(Stream::create(device, &made->stream_));
  for (Ref<Event>& event : made->events_) ASCENDRT_TRY(Event::create(device, &event));
  *copier = std::move(made);
  return kOk;
}

// A wait follows the record that was latest when it was queued, so an event can be recorded again
// while earlier waits for it are still pending.
Status TilingCopier::copy(Allocation& to, Allocation& from, Stream& user) {
  ASCENDRT_TRY(copy_tiling(to, from, *stream_));
  const std::lock_guard lock(mutex_);
  Event& event = *events_[next_event_++ % events_.size()];
  ASCENDRT_TRY(event.record(*stream_));
  return event.hold(user);
}

Status copy_tiling(Allocation& to, Allocation& from, Stream& stream) {
  return copy_memory(stream.device(), {to.data, &to, true}, {from.data, &from, false}, from.size,
                     &stream);
}

}  // namespace ascendrt
