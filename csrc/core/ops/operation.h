// A kernel that runs through a context, in one step or in two.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "ops/op_context.h"

namespace ascendrt {

// Scratch space comes first and intermediate tensors second, each a multiple of 512 bytes.
constexpr size_t workspace_size(size_t scratch, size_t intermediates) {
  return ((scratch + 511) / 512 + (intermediates + 511) / 512) * 512;
}

// Larger tiling is staged, which leaves room for the other arguments.
constexpr size_t kMostInlineTiling = kMostArgumentBytes - size_t{64} * 1024;

// Tells one call's operands from another's.
using Operands = std::vector<uint64_t>;

// Any thread may make any call. The streams are of the kernel's device.
class Operation {
 public:
  // `config` may be null.
  Operation(std::shared_ptr<OpContext> context, const Kernel& kernel, const LaunchConfig* config);
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation();

  OpContext& context() const { return *context_; }

  Status execute(Stream& stream, int64_t blocks, Arguments& arguments) {
    return runner_->run(context_->launch_mode(), stream, blocks, arguments);
  }

  // Keeps the launch, and what it uses, for launch_prepared(). In graph mode it also refreshes a
  // graph that the operation joined; as no launch need follow that, only the latest is kept.
  Status prepare(Stream& stream, int64_t blocks, Arguments& arguments, Operands operands);

  // Submits the oldest prepared launch. `operands`, unless empty, must be those that it has.
  Status launch_prepared(Stream& stream, const Operands& operands);

  size_t prepared_count();

 private:
  struct Prepared {
    LaunchMode mode = kKernelMode;
    int64_t blocks = 0;
    Arguments arguments;
    std::vector<Ref<Resource>> resources;
    Operands operands;
    bool is_refresh = false;
  };

  const std::shared_ptr<OpContext> context_;
  Runner* const runner_;

  std::mutex mutex_;  // a leaf; nothing is dropped under it
  std::list<Prepared> prepared_;
};

}  // namespace ascendrt
