// Overflow checking: the streams' switches, and the memory that the status is read into.
#pragma once

#include <mutex>
#include <vector>

#include "runtime/stream.h"

namespace ascendrt {

class OverflowWatch {
 public:
  static Status create(Device& device, std::shared_ptr<OverflowWatch>* watch);

  // Puts each switch back as it was.
  ~OverflowWatch();

  Status switch_on(Stream& stream);

  // Queues a read of the status into output(), and then a reset.
  Status fetch(Stream& stream);

  Allocation& output() const { return *output_; }

 private:
  Ref<Allocation> output_;
  std::mutex mutex_;
  std::vector<Ref<Stream>> switched_;
};

}  // namespace ascendrt
