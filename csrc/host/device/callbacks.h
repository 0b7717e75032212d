// Functions that the program has asked to be told of things. They are called with no lock held.
#pragma once

#include <string>

#include "acl/acl.h"
#include "host/queue/task.h"

// It is valid only while the callbacks run.
struct aclrtExceptionInfo {
  uint32_t task_id;
  uint32_t stream_id;
  uint32_t thread_id;
  uint32_t device_id;
  uint32_t code;
  const ascendrt::host::Task* task;
};

namespace ascendrt::host {

void tell_of_exception(aclrtExceptionInfo info);
void tell_of_stream(aclrtStream stream, aclrtStreamState state);
void tell_of_device(int32_t index, aclrtDeviceState state);
void tell_of_init(const std::string& config);
void tell_of_finalize();

}  // namespace ascendrt::host
