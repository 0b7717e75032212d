// Copies tiling to the device, on the stream that will use it or on a stream of its own.
#pragma once

#include <array>
#include <mutex>

#include "runtime/event.h"
#include "runtime/stream.h"

namespace ascendrt {

// A copy stream and the events that it records in rotation.
class TilingCopier {
 public:
  static Status create(Device& device, std::shared_ptr<TilingCopier>* copier);

  // Later work on `user` waits for the copy, which itself waits for nothing on `user`.
  Status copy(Allocation& to, Allocation& from, Stream& user);

  Stream& stream() const { return *stream_; }

 private:
  Ref<Stream> stream_;
  std::mutex mutex_;  // keeps a record and its wait together; taken before any stream's locks
  std::array<Ref<Event>, 10> events_;
  size_t next_event_ = 0;
};

// Queues the copy of all of pinned `from`.
Status copy_tiling(Allocation& to, Allocation& from, Stream& stream);

}  // namespace ascendrt
