// How far a stream has got, and marks that point into its work.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/deadline.h"

namespace ascendrt {

class Stream;

// Submissions are numbered from 1. A Stream object is never freed: it is reused for a later
// stream and goes on counting, so a mark needs no reference and an old one reads as done.
struct Timeline {
  std::atomic<uint64_t> submitted{0};
  std::atomic<uint64_t> completed{0};  // known to have ended, well or badly
  std::atomic<uint64_t> verified{0};   // covered by a stream wait, so any fault has been seen
  std::atomic<uint64_t> inherited{0};  // numbers up to this belong to earlier streams
  bool is_graph_pool = false;          // and so no Stream: its marks cannot be waited for
};

inline void raise_to(std::atomic<uint64_t>& counter, uint64_t value) {
  uint64_t seen = counter.load(std::memory_order_relaxed);
  while (seen < value && !counter.compare_exchange_weak(seen, value, std::memory_order_acq_rel)) {
  }
}

// One submission, and all before it on the same stream.
struct Mark {
  Timeline* timeline = nullptr;
  uint64_t sequence = 0;

  // As far as is known. Makes no runtime call.
  bool done() const {
    return timeline == nullptr || timeline->completed.load(std::memory_order_acquire) >= sequence;
  }

  // Asks the runtime, without waiting, and sees to it that a later poll can succeed although the
  // stream never falls idle. Safe during capture. Take no lock around it that a free needs.
  bool poll() const;

  // Waits until done. A fault that it meets is kept for the stream's own next wait.
  Status wait(const Deadline& deadline = {}) const;
};

}  // namespace ascendrt
