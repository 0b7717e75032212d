// Devices and contexts, and which of them a thread is bound to.
#include "host/device/callbacks.h"
#include "host/device/context.h"

using namespace ascendrt::host;

namespace {

void reset(int32_t index, bool force) {
  settings_with_device(index);
  tell_of_device(index, ACL_RT_DEVICE_STATE_RESET_PRE);
  reset_device(index, force);
  tell_of_device(index, ACL_RT_DEVICE_STATE_RESET_POST);
}

}  // namespace

aclError aclrtSetDevice(int32_t index) {
  return api(__func__, [&] {
    settings_with_device(index);
    tell_of_device(index, ACL_RT_DEVICE_STATE_SET_PRE);
    set_device(index, Reference::kAlways);
    tell_of_device(index, ACL_RT_DEVICE_STATE_SET_POST);
  });
}

aclError aclrtResetDevice(int32_t index) {
  return api(__func__, [&] { reset(index, false); });
}

aclError aclrtResetDeviceForce(int32_t index) {
  return api(__func__, [&] { reset(index, true); });
}

aclError aclrtGetDevice(int32_t* index) {
  const auto get = [&] {
    require(index, "deviceId");
    *index = current_device().index();
  };
  return frequent_api(__func__, index, get, InChild::kWorks);
}

aclError aclrtCreateContext(aclrtContext* handle, int32_t index) {
  return api(__func__, [&] {
    required(handle, "context") = nullptr;
    *handle = open_context(index);
  });
}

aclError aclrtDestroyContext(aclrtContext handle) {
  return api(__func__, [&] {
    require(handle, "context");
    close_context(handle);
  });
}

aclError aclrtSetCurrentContext(aclrtContext handle) {
  return api(__func__, [&] {
    require(handle, "context");
    Context* context = find_context(handle);
    if (context == nullptr) fail(kInvalid, "%p is not a live context", handle);
    binding = {context, handle};
  });
}

aclError aclrtGetCurrentContext(aclrtContext* handle) {
  const auto get = [&] {
    require(handle, "context");
    current_context();
    *handle = binding.handle;
  };
  return frequent_api(__func__, handle, get, InChild::kWorks);
}

aclError aclrtCtxGetCurrentDefaultStream(aclrtStream* stream) {
  return api(__func__, [&] {
    require(stream, "stream");
    *stream = current_context().default_stream.load(kRelaxed);
  });
}
