// One function of a binary, and its launch.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "launch/arguments.h"
#include "launch/binary.h"
#include "launch/launch_config.h"
#include "runtime/stream.h"

namespace ascendrt {

// The real runtime cuts a larger count to 16 bits in silence.
constexpr int64_t kMostBlocks = 65535;

// A value: each copy keeps the binary loaded.
class Kernel {
 public:
  // A `mixed` kernel takes the FFTS address in a hidden first slot.
  static Status find(Binary& binary, const std::string& name, const std::string& symbol, bool mixed,
                     Kernel* kernel);

  const char* name() const { return name_; }  // lives for ever
  void* handle() const { return function_; }
  Binary& binary() const { return *binary_; }
  bool takes_inline_data() const { return !binary_->uses_rt(); }
  void reset() { binary_.reset(); }

  // The offset and size of each argument, as the binary records them. They are for launches that
  // have no signature: those check their count first, and then each argument once it is appended.
  using Slots = std::vector<std::pair<uint32_t, uint32_t>>;
  void expect(Slots slots) { slots_ = std::move(slots); }
  Status check_count(size_t count) const;
  Status check_appended(size_t index, Arguments& arguments) const;

  // start(), append each parameter, finish(); then the arguments can be launched any number of
  // times.
  void start(Arguments& arguments) const {
    arguments.reset(binary_->core() == kAiCpu);
    if (hidden_ffts_ != 0) arguments.append_pointer(hidden_ffts_, nullptr);
  }
  Status finish(Arguments& arguments) const {
    return arguments.finish(binary_->device().overflow_address());
  }

  Status check_blocks(int64_t blocks) const {
    return 1 <= blocks && blocks <= kMostBlocks ? kOk : refuse_blocks(blocks);
  }

  // `stream` is of the binary's device. `config` may be null.
  Status launch(Stream& stream, int64_t blocks, Arguments& arguments,
                const LaunchConfig* config) const;

 private:
  Status refuse_blocks(int64_t blocks) const;
  Status submit(Stream& stream, uint32_t blocks, Arguments& arguments,
                const LaunchConfig* config) const;
  Status submit_through_rt(aclrtStream stream, uint32_t blocks, Arguments& arguments,
                           const LaunchConfig* config) const;

  Ref<Binary> binary_;
  void* function_ = nullptr;
  const char* name_ = "";
  uint64_t hidden_ffts_ = 0;
  bool blocking_ = false;
  std::optional<Slots> slots_;
};

}  // namespace ascendrt
