// The attributes of a launch.
#pragma once

#include <array>
#include <cstdint>

#include "driver/status.h"

namespace ascendrt {

class LaunchConfig {
 public:
  // Each id is set at most once. The runtime judges the value.
  void set(aclrtLaunchKernelAttrId id, uint64_t value);

  // Uses the attribute in whole seconds, which more releases have, where that is exact.
  void set_timeout_us(uint64_t microseconds);
  bool has_timeout() const;

  // Points into this object. Null for no attributes, as the runtime refuses an empty list.
  aclrtLaunchKernelCfg* for_acl(aclrtLaunchKernelCfg* storage) const;

  // Fails on an attribute that the rt calls have no place for.
  Status for_rt(rtTaskCfgInfo_t* task) const;

 private:
  // Only the first `count_` are read.
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization)
  std::array<aclrtLaunchKernelAttr, 9> attributes_{};
  size_t count_ = 0;
};

}  // namespace ascendrt
