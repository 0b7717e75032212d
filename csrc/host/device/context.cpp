#include "host/device/context.h"

#include <cinttypes>
#include <utility>

#include "host/device/callbacks.h"
#include "host/memory/allocations.h"
#include "host/queue/graph.h"
#include "host/queue/scheduler.h"
#include "host/queue/stream.h"

namespace ascendrt::host {

__thread Binding binding __attribute__((tls_model("initial-exec"))) = {};

namespace {

constexpr size_t kMaxFaultText = 4096;
constexpr size_t kSystemBytes = 4096;

Device devices[kMaxDevices];
HandleTable<Context, HandleType::kContext> contexts;
std::mutex contexts_lock;
std::atomic<int> default_device{-1};

void bind(Context& context) { binding = {&context, context.handle()}; }

// The contexts lock is held in this and the next two.
void open_device(Device& device) {
  if (device.sync_address == nullptr) {
    device.overflow_address = allocate_for_runtime(device, kSystemBytes);
    device.sync_address = allocate_for_runtime(device, kSystemBytes);
  }
  device.control_stream_id = device.take_stream_id();
  device.saturate.store(!settings().chip->family->has_infnan_mode, kRelaxed);
}

void leave_device(Device& device) {
  if (--device.contexts > 0) return;
  device.give_back_stream_id(device.control_stream_id);
  device.peers.store(0, kRelaxed);
  device.core_limits.reset();
  free_device_memory(device);
}

Context& create_context(const Settings& chosen, Device& device) {
  fix_settings(chosen);
  start_scheduler();
  arm_fault_handlers();
  if (device.contexts == 0) open_device(device);
  ++device.contexts;
  Context* context = nullptr;
  try {
    context = &contexts.take();
    context->device.store(&device, kRelaxed);
    context->sticky.clear();
    for (auto& option : context->options) option = -1;
    context->default_stream.store(create_stream(*context, 0, 0), kRelaxed);
  } catch (...) {
    if (context != nullptr) contexts.recycle(*context);
    leave_device(device);
    throw;
  }
  contexts.publish(*context);
  return *context;
}

// The context has been retired. No lock is held, since its work may take any time.
void tear_down(Context& context) {
  discard_captures(context);
  for (void* handle : streams_of(context)) {
    tell_of_stream(handle, ACL_RT_STREAM_STATE_DESTROY_PRE);
    destroy_stream(handle, Queued::kFinish);
  }
  const std::lock_guard hold(contexts_lock);
  leave_device(*context.device.load(kRelaxed));
  contexts.recycle(context);
}

}  // namespace

void Fault::add(int code, const std::string& text) {
  const std::lock_guard hold(lock_);
  if (text_.size() < kMaxFaultText) text_.append(text_.empty() ? "" : "\n").append(text);
  if (!pending()) code_.store(code);
}

void Fault::move_to(Fault& other) {
  const std::lock_guard hold(lock_);
  if (pending()) other.add(code_.exchange(ACL_SUCCESS), std::exchange(text_, {}));
}

void Fault::raise() {
  if (!pending()) return;
  std::unique_lock hold(lock_);
  const int code = code_.load(kRelaxed);
  const std::string text = text_;
  hold.unlock();
  if (code != ACL_SUCCESS) fail(code, "%s", text.c_str());
}

void Fault::clear() {
  const std::lock_guard hold(lock_);
  code_.store(ACL_SUCCESS);
  text_.clear();
}

int Device::index() const { return static_cast<int>(this - devices); }

int Device::take_stream_id() {
  const uint32_t limit = settings().chip->family->streams;
  const std::lock_guard hold(ids_lock);
  for (uint32_t id = 0; id < limit; ++id) {
    if (stream_ids[id]) continue;
    stream_ids[id] = true;
    return static_cast<int>(id);
  }
  fail(ACL_ERROR_RT_NO_STREAM_RESOURCE,
       "all %u streams of device %d are in use; default streams and graphs count too", limit,
       index());
}

void Device::give_back_stream_id(int id) {
  const std::lock_guard hold(ids_lock);
  stream_ids[id] = false;
}

Context& set_device(int index, Reference reference) {
  const Settings chosen = settings_with_device(index);
  Device& device = devices[index];
  std::unique_lock hold(contexts_lock);
  const bool is_new = device.default_context == nullptr;
  if (is_new) device.default_context = &create_context(chosen, device);
  if (is_new || reference == Reference::kAlways) ++device.references;
  Context& context = *device.default_context;
  bind(context);
  hold.unlock();
  if (is_new) tell_of_stream(context.default_stream, ACL_RT_STREAM_STATE_CREATE_POST);
  return context;
}

void reset_device(int index, bool force) {
  settings_with_device(index);
  Device& device = devices[index];
  std::unique_lock hold(contexts_lock);
  if (device.references == 0) {
    fail(ACL_ERROR_RT_CONTEXT_RELEASE_ERROR, "device %d is not set, or was reset already", index);
  }
  device.references = force ? 0 : device.references - 1;
  if (device.references > 0) return;
  Context& context = *std::exchange(device.default_context, nullptr);
  contexts.retire(context.handle());
  hold.unlock();
  tear_down(context);
}

void* open_context(int index) {
  const Settings chosen = settings_with_device(index);
  std::unique_lock hold(contexts_lock);
  bind(create_context(chosen, devices[index]));
  hold.unlock();
  const Binding made = binding;
  tell_of_stream(made.context->default_stream, ACL_RT_STREAM_STATE_CREATE_POST);
  return made.handle;
}

void close_context(void* handle) {
  std::unique_lock hold(contexts_lock);
  Context* context = contexts.find(handle);
  if (context == nullptr) fail(ACL_ERROR_RT_CONTEXT_NULL, "%p is not a live context", handle);
  if (context == context->device.load(kRelaxed)->default_context) {
    fail(ACL_ERROR_RT_CONTEXT_NULL, "a default context ends only by aclrtResetDevice");
  }
  contexts.retire(handle);
  hold.unlock();
  tear_down(*context);
}

bool is_open(const Device& device) {
  const std::lock_guard hold(contexts_lock);
  return device.contexts > 0;
}

bool has_default_context(const Device& device) {
  const std::lock_guard hold(contexts_lock);
  return device.default_context != nullptr;
}

Context* find_context(void* handle) { return contexts.find(handle); }

Device& device_at(int index) { return devices[index]; }

Settings settings_with_device(int64_t index) {
  const Settings chosen = read_settings();
  if (index < 0 || index >= chosen.device_count) {
    fail(ACL_ERROR_RT_INVALID_DEVICEID, "there is no device %" PRId64 ": %d are visible", index,
         chosen.device_count);
  }
  return chosen;
}

void set_default_device(int index) { default_device.store(index, kRelaxed); }

Context& bind_default_device() {
  const int index = default_device.load(kRelaxed);
  if (index >= 0) return set_device(index, Reference::kIfNew);
  fail(ACL_ERROR_RT_CONTEXT_NULL,
       "no context is current on this thread; call aclrtSetDevice or aclrtSetCurrentContext");
}

}  // namespace ascendrt::host
