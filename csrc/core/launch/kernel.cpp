#include "launch/kernel.h"

#include "driver/call_stack.h"
#include "driver/settings.h"

namespace ascendrt {

Status Kernel::find(Binary& binary, const std::string& name, const std::string& symbol, bool mixed,
                    Kernel* kernel) {
  ASCENDRT_TRY(binary.function(symbol, &kernel->function_));
  if (mixed) ASCENDRT_TRY(binary.device().ffts_address(&kernel->hidden_ffts_));
  kernel->binary_ = Ref<Binary>(&binary);
  kernel->name_ = intern(name);
  kernel->blocking_ = settings().launch_blocking;
  return kOk;
}

Status Kernel::refuse_blocks(int64_t blocks) const {
  return fail(kValueError, std::string(name_) + ": blocks must be from 1 to " +
                               std::to_string(kMostBlocks) + ", not " + std::to_string(blocks));
}

Status Kernel::check_count(size_t count) const {
  if (!slots_ || slots_->size() == count) return kOk;
  return fail(kTypeError, std::string(name_) + " takes " + std::to_string(slots_->size()) +
                              " arguments, not " + std::to_string(count));
}

Status Kernel::check_appended(size_t index, Arguments& arguments) const {
  if (!slots_) return kOk;
  const auto [offset, size] = (*slots_)[index];
  if (arguments.block().size() == size_t{offset} + size) return kOk;
  return fail(kTypeError, std::string(name_) + ": argument " + std::to_string(index) +
                              " does not fit the binary's record of " + std::to_string(size) +
                              " bytes at offset " + std::to_string(offset));
}

inline Status Kernel::submit(Stream& stream, uint32_t blocks, Arguments& arguments,
                             const LaunchConfig* config) const {
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  ASCENDRT_TRY(submission.use(*binary_));
  for (Resource* resource : arguments.resources()) ASCENDRT_TRY(submission.use(*resource));
  if (binary_->uses_rt()) {
    ASCENDRT_TRY(submit_through_rt(submission.handle(), blocks, arguments, config));
  } else {
    aclrtLaunchKernelCfg storage;
    auto& placeholders = arguments.placeholders();
    const aclError code = api().aclrtLaunchKernelWithHostArgs(
        function_, blocks, submission.handle(),
        config != nullptr ? config->for_acl(&storage) : nullptr, arguments.block().data(),
        arguments.block().size(), placeholders.empty() ? nullptr : placeholders.data(),
        placeholders.size());
    if (code != 0) {
      return fail_call("aclrtLaunchKernelWithHostArgs", code, std::string("launching ") + name_);
    }
  }
  submission.note_launch(name_);
  return kOk;
}

Status Kernel::submit_through_rt(aclrtStream stream, uint32_t blocks, Arguments& arguments,
                                 const LaunchConfig* config) const {
  rtTaskCfgInfo_t task{};
  if (config != nullptr) ASCENDRT_TRY(config->for_rt(&task));
  // These releases may lay out the rest of rtArgsEx_t differently, and would leave inline data's
  // pointers null.
  if (!arguments.placeholders().empty()) {
    return fail(kNotSupported, std::string(name_) +
                                   ": inline data needs aclrtLaunchKernelWithHostArgs, which this "
                                   "CANN lacks; pass the data in a buffer, or use CANN 8.5");
  }
  rtArgsEx_t description{};
  description.args = arguments.block().data();
  description.argsSize = static_cast<uint32_t>(arguments.block().size());
  const rtError_t code = api().rtKernelLaunchWithFlagV2(function_, blocks, &description, nullptr,
                                                        stream, RT_KERNEL_DEFAULT, &task);
  if (code == 0) return kOk;
  return fail_call("rtKernelLaunchWithFlagV2", code, std::string("launching ") + name_);
}

Status Kernel::launch(Stream& stream, int64_t blocks, Arguments& arguments,
                      const LaunchConfig* config) const {
  ASCENDRT_TRY(check_blocks(blocks));
  const auto count = static_cast<uint32_t>(blocks);
  const uint64_t timeout = stream.kernel_timeout_us.load(std::memory_order_relaxed);
  if (timeout == 0 || binary_->uses_rt() || (config != nullptr && config->has_timeout())) {
    ASCENDRT_TRY(submit(stream, count, arguments, config));
  } else {
    LaunchConfig limited = config != nullptr ? *config : LaunchConfig();
    limited.set_timeout_us(timeout);
    ASCENDRT_TRY(submit(stream, count, arguments, &limited));
  }
  return blocking_ && !stream.is_capturing() ? stream.synchronize() : kOk;
}

}  // namespace ascendrt
