// What launches an operation's kernel, in either mode.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "launch/kernel.h"
#include "ops/device_launch.h"
#include "runtime/graph.h"

namespace ascendrt {

enum LaunchMode : uint8_t { kKernelMode, kGraphMode };

class Runner {
 public:
  void configure(const Kernel& kernel, const LaunchConfig& config);

  // Drops the kernel and all that was captured.
  void clear();

  const Kernel& kernel() const { return kernel_; }

  Status run(LaunchMode mode, Stream& stream, int64_t blocks, Arguments& arguments) {
    return mode == kKernelMode ? kernel_.launch(stream, blocks, arguments, &config_)
                               : run_as_graph(stream, blocks, arguments);
  }

  // Rewrites the arguments in the caller's graph that was joined last, if it still exists. Where
  // it was joined several times, successive calls take those launches in turn.
  Status refresh_joined(Stream& stream, int64_t blocks, Arguments& arguments, bool* refreshed);

 private:
  // The runner's own graph. Its argument block is ordered by one stream only.
  struct Replay {
    Ref<Graph> graph;
    std::shared_ptr<DeviceLaunch> launch;
    const Stream* stream = nullptr;
    uint64_t timeout_us = 0;
  };

  Status run_as_graph(Stream& stream, int64_t blocks, Arguments& arguments);
  Status capture_launch(Stream& captured, Stream& user, int64_t blocks, Arguments& arguments,
                        std::shared_ptr<DeviceLaunch>* launch);
  Status capture_replay(Stream& stream, int64_t blocks, Arguments& arguments);
  Status join(Stream& stream, aclmdlRI foreign, int64_t blocks, Arguments& arguments);

  Kernel kernel_;
  LaunchConfig config_;

  std::mutex mutex_;  // for the rest; taken before any stream's locks
  Replay replay_;
  uint64_t joined_capture_ = 0;
  std::vector<std::weak_ptr<DeviceLaunch>> joined_;
  size_t next_joined_ = 0;
  // Nothing tells when another library is done with its graph.
  std::vector<std::shared_ptr<DeviceLaunch>> in_foreign_graphs_;
};

}  // namespace ascendrt
