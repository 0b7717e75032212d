// Argument blocks, and the two kinds of handle that build them.
#pragma once

#include "host/kernel/module.h"

namespace ascendrt::host {

// An argument block in host memory, with the places where addresses of its own data go.
struct HostArguments {
  void* data;
  size_t size;
  const aclrtPlaceHolderInfo* patches;
  size_t patch_count;
};

// Of a finalized aclrtArgsHandle.
HostArguments finalized_arguments(void* handle);
// Of an rtLaunchArgsHandle.
HostArguments launch_arguments(void* handle);

// Checks a launch's attributes, and gives its timeout.
uint8_t timeout_ticks_of(const aclrtLaunchKernelCfg* config);

}  // namespace ascendrt::host
