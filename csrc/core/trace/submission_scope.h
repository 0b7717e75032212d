// Tells a trace a stream's device and id, which spares it asking the runtime after each call.
#pragma once

#include "trace/pool_events.h"
#include "trace/thread_state.h"

namespace ascendrt::trace {

// It holds only for the scope, since a destroyed stream's handle can come back on another device.
class SubmissionScope {
 public:
  SubmissionScope(const void* stream, int32_t device, int32_t id) {
    if (!enabled()) return;
    thread_ = &this_thread();
    thread_->known_stream = stream;
    thread_->known_device = static_cast<int16_t>(device);
    thread_->known_id = id;
  }
  SubmissionScope(const SubmissionScope&) = delete;
  SubmissionScope& operator=(const SubmissionScope&) = delete;
  ~SubmissionScope() {
    if (thread_ != nullptr) thread_->known_stream = nullptr;
  }

 private:
  ThreadState* thread_ = nullptr;
};

}  // namespace ascendrt::trace
