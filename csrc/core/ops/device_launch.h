// A launch inside a graph. Its argument block is in device memory, so that the arguments can
// change between replays.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "launch/kernel.h"

namespace ascendrt {

class DeviceLaunch : public std::enable_shared_from_this<DeviceLaunch> {
 public:
  static Status create(Device& device, int64_t blocks, size_t size,
                       std::shared_ptr<DeviceLaunch>* launch);

  // Whether a graph that holds this launch can run with these.
  bool fits(int64_t blocks, Arguments& arguments) const {
    return blocks == blocks_ && arguments.block().size() == memory_->size;
  }

  // Writes the first arguments at once, and launches on a stream that is being captured.
  Status capture(Stream& stream, const Kernel& kernel, const LaunchConfig& config,
                 Arguments& arguments);

  // Of the graph that captured it; 0 for another library's.
  uint64_t graph_id() const { return graph_id_; }

  // Replays that `stream` is given from now on run with `arguments`, and count as uses of their
  // resources. One thread at a time may call this.
  Status rewrite(Stream& stream, Arguments& arguments);

  // Lets go of those resources. There is no further replay before the next rewrite().
  void forget_resources();

 private:
  using Resources = std::vector<Ref<Resource>>;

  void point_at_inline_data(Arguments& arguments) const;
  void hold_resources(const Arguments& arguments);
  Status use(Submission& submission);

  int64_t blocks_ = 0;
  uint64_t graph_id_ = 0;
  Ref<Allocation> memory_;
  std::vector<char> written_;
  Resources spare_;  // empty between calls, and kept for its capacity

  std::mutex mutex_;  // taken under a submission lock; no reference is dropped under it
  Resources resources_;
};

}  // namespace ascendrt
