// Devices and contexts, and which of them a thread is bound to.
#include "host/device/context.h"

using namespace ascendrt::host;

aclError aclrtSetDevice(int32_t index) {
  return api(__func__, [&] { set_device(index, Reference::kAlways); });
}

aclError aclrtResetDevice(int32_t index) {
  return api(__func__, [&] { reset_device(index, false); });
}

aclError aclrtResetDeviceForce(int32_t index) {
  return api(__func__, [&] { reset_device(index, true); });
}

aclError aclrtGetDevice(int32_t* index) {
  const auto get = [&] {
    require(index, "deviceId");
    *index = current_device().index();
  };
  return api(__func__, get, InChild::kWorks);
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
  return api(__func__, get, InChild::kWorks);
}

aclError aclrtCtxGetCurrentDefaultStream(aclrtStream* stream) {
  return api(__func__, [&] {
    require(stream, "stream");
    *stream = current_context().default_stream.load(kRelaxed);
  });
}
