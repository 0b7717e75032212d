#include "ops/operation.h"

namespace ascendrt {

Operation::Operation(std::shared_ptr<OpContext> context, const Kernel& kernel,
                     const LaunchConfig* config)
    : context_(std::move(context)),
      runner_(context_->runners().acquire(kernel, config != nullptr ? *config : LaunchConfig())) {}

Operation::~Operation() {
  if (!in_forked_child()) context_->runners().release(runner_);
}

Status Operation::prepare(Stream& stream, int64_t blocks, Arguments& arguments, Operands operands) {
  ASCENDRT_TRY(ensure_usable());
  ASCENDRT_TRY(runner_->kernel().check_blocks(blocks));
  std::list<Prepared> fresh(1);
  Prepared& launch = fresh.front();
  launch.mode = context_->launch_mode();
  launch.blocks = blocks;
  launch.arguments = arguments;
  launch.operands = std::move(operands);
  for (Resource* resource : arguments.resources()) launch.resources.emplace_back(resource);
  if (launch.mode == kGraphMode) {
    ASCENDRT_TRY(runner_->refresh_joined(stream, blocks, arguments, &launch.is_refresh));
  }
  std::list<Prepared> superseded;
  const std::lock_guard lock(mutex_);
  if (!prepared_.empty() && prepared_.back().is_refresh) {
    superseded.splice(superseded.end(), prepared_, std::prev(prepared_.end()));
  }
  prepared_.splice(prepared_.end(), fresh);
  return kOk;
}

Status Operation::launch_prepared(Stream& stream, const Operands& operands) {
  ASCENDRT_TRY(ensure_usable());
  const auto refuse = [this](const char* why) {
    return fail(kValueError, std::string(runner_->kernel().name()) + ": " + why);
  };
  std::list<Prepared> taken;
  {
    const std::lock_guard lock(mutex_);
    if (prepared_.empty()) {
      return refuse("nothing is prepared: first execute with execute_type 'prelaunch'");
    }
    if (!operands.empty() && operands != prepared_.front().operands) {
      return refuse("the arguments are unlike those of the oldest prelaunch that is waiting");
    }
    taken.splice(taken.end(), prepared_, prepared_.begin());
  }
  Prepared& launch = taken.front();
  return runner_->run(launch.mode, stream, launch.blocks, launch.arguments);
}

size_t Operation::prepared_count() {
  const std::lock_guard lock(mutex_);
  return prepared_.size();
}

}  // namespace ascendrt
