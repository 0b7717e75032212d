// Callbacks for failed tasks and for changes of state, and aborting a device's work.
#include "host/device/callbacks.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <set>

#include "host/kernel/module.h"
#include "host/queue/stream.h"

using namespace ascendrt::host;

namespace {

constexpr uint32_t kNoValue = UINT32_MAX;
constexpr uint32_t kLongestAbortMs = 36 * 60 * 1000;

// Removing one does not wait for a call that is running.
template <class Name, class Function>
class Registry {
 public:
  struct Entry {
    Function function;
    void* data;
  };

  bool add(const Name& key, Function function, void* data) {
    const std::lock_guard hold(lock_);
    return entries_.insert({key, {function, data}}).second;
  }
  bool remove(const Name& key) {
    const std::lock_guard hold(lock_);
    return entries_.erase(key) != 0;
  }
  std::map<Name, Entry> all() {
    const std::lock_guard hold(lock_);
    return entries_;
  }

  // Each function is also given its data, last.
  template <class... Arguments>
  void call(Arguments... arguments) {
    const GuardScope unguarded(nullptr);
    for (const auto& [key, entry] : all()) entry.function(arguments..., entry.data);
  }

 private:
  std::mutex lock_;
  std::map<Name, Entry> entries_;
};

// A type or stage, and the function's address where several may share that.
using Key = std::pair<uint32_t, void*>;

struct Callbacks {
  std::atomic<aclrtExceptionInfoCallback> exception{nullptr};
  Registry<void*, aclrtExceptionInfoCallback> exceptions;
  Registry<void*, aclrtOpExceptionCallback> of_binaries;
  Registry<std::string, aclrtStreamStateCallback> stream_states;
  Registry<std::string, aclrtDeviceStateCallback> device_states;
  Registry<std::string, aclrtDeviceTaskAbortCallback> aborts;
  Registry<Key, aclInitCallbackFunc> inits;
  Registry<Key, aclFinalizeCallbackFunc> finalizers;
  Registry<Key, aclrtSnapShotCallBack> snapshots;

  std::mutex config_lock;
  std::optional<std::string> config;  // It is set from aclInit to aclFinalize.
};
Callbacks& callbacks = *new Callbacks;

// The info of the callback that this thread is running, if any.
struct Delivery {
  const aclrtExceptionInfo* info = nullptr;
};

template <class Function>
void* address_of(Function function, int null_code = kAclInvalid) {
  if (function == nullptr) fail(null_code, "the callback is null");
  return reinterpret_cast<void*>(function);
}

template <class Function>
int set_named(const char* call, Registry<std::string, Function>& registry, const char* name,
              Function function, void* data) {
  return api(call, [&] {
    require(name, "regName");
    const std::string key = name;
    if (function == nullptr) {
      registry.remove(key);
    } else if (!registry.add(key, function, data)) {
      fail(kInvalid, "the name \"%.64s\" is in use", key.c_str());
    }
  });
}

template <class Function>
Key slot_of(aclRegisterCallbackType type, Function function) {
  void* address = address_of(function);
  if (type > ACL_REG_TYPE_ACL_RETR && type != ACL_REG_TYPE_OTHER)
    fail(kAclInvalid, "%u is not a type of callback", type);
  return {type, type == ACL_REG_TYPE_OTHER ? address : nullptr};
}

template <class Function>
void add_typed(Registry<Key, Function>& registry, aclRegisterCallbackType type, Function function,
               void* data) {
  if (!registry.add(slot_of(type, function), function, data)) {
    fail(ACL_ERROR_INTERNAL_ERROR, "type %u has that callback already", type);
  }
}

template <class Function>
void remove_typed(Registry<Key, Function>& registry, aclRegisterCallbackType type,
                  Function function) {
  const auto all = registry.all();
  const auto found = all.find(slot_of(type, function));
  if (found == all.end() || found->second.function != function) {
    fail(ACL_ERROR_INTERNAL_ERROR, "the callback is not registered");
  }
  registry.remove(found->first);
}

Key snapshot_slot(aclrtSnapShotStage stage, aclrtSnapShotCallBack function) {
  if (stage > ACL_RT_SNAPSHOT_UNLOCK_POST) fail(kInvalid, "%u is not a stage of a snapshot", stage);
  return {stage, address_of(function, kInvalid)};
}

bool is_live(const aclrtExceptionInfo* info) {
  return info != nullptr && info == per_thread<Delivery>().info;
}

const Task& failed_kernel(const aclrtExceptionInfo* info, int code_for_others) {
  require(info, "info", static_cast<int>(kNoValue));
  if (!is_live(info)) fail(kInvalid, "the info is valid only inside its callback");
  if (info->task->kind != TaskKind::kKernel) fail(code_for_others, "the failed task is no kernel");
  return *info->task;
}

void abort_tasks(Device& device, uint32_t milliseconds) {
  const Nanos start = now();
  std::set<Context*> contexts;
  std::vector<Stream*> affected;
  streams.for_each([&](Stream& stream) {
    if (stream.handle() == nullptr || &stream.device() != &device) return;
    contexts.insert(stream.context);
    affected.push_back(&stream);
  });
  for (Context* context : contexts) {
    context->sticky.clear();
    context->sticky.add(ACL_ERROR_RT_DEVICE_TASK_ABORT, "the device's tasks are being aborted");
  }
  callbacks.aborts.call(device.index(), ACL_RT_DEVICE_TASK_ABORT_PRE, milliseconds);
  for (Stream* stream : affected) {
    drop_queued_work(*stream);
    stream->fault.clear();
  }
  callbacks.aborts.call(device.index(), ACL_RT_DEVICE_TASK_ABORT_POST, milliseconds);
  for (Context* context : contexts) context->sticky.clear();
  device.is_aborting = false;
  if (milliseconds != 0 && now() - start > milliseconds * kMillisecond) {
    fail(ACL_ERROR_RT_WAIT_TIMEOUT, "the abort took more than %u ms", milliseconds);
  }
}

}  // namespace

namespace ascendrt::host {

void tell_of_exception(aclrtExceptionInfo info) {
  const GuardScope unguarded(nullptr);
  per_thread<Delivery>().info = &info;
  if (const aclrtExceptionInfoCallback function = callbacks.exception) function(&info);
  for (const auto& [address, entry] : callbacks.exceptions.all()) entry.function(&info);
  for (const auto& [binary, entry] : callbacks.of_binaries.all()) {
    const bool is_kernel = info.task->kind == TaskKind::kKernel;
    if (is_kernel && binary_of(*info.task->kernel.function) == binary)
      entry.function(&info, entry.data);
  }
  per_thread<Delivery>().info = nullptr;
}

void tell_of_stream(aclrtStream handle, aclrtStreamState state) {
  const Stream* stream = streams.find(handle);
  if (stream != nullptr && (stream->flags & kHelperStream) == 0)
    callbacks.stream_states.call(handle, state);
}

void tell_of_device(int32_t index, aclrtDeviceState state) {
  callbacks.device_states.call(index, state);
}

void tell_of_init(const std::string& config) {
  {
    const std::lock_guard hold(callbacks.config_lock);
    callbacks.config = config;
  }
  callbacks.inits.call(config.c_str(), config.size());
}

void tell_of_finalize() {
  callbacks.finalizers.call();
  const std::lock_guard hold(callbacks.config_lock);
  callbacks.config.reset();
}

}  // namespace ascendrt::host

aclError aclrtSetExceptionInfoCallback(aclrtExceptionInfoCallback function) {
  return api(__func__, [&] { callbacks.exception = function; });
}

aclError aclrtExceptionInfoCallbackRegister(aclrtExceptionInfoCallback function) {
  return api(__func__,
             [&] { callbacks.exceptions.add(address_of(function, kInvalid), function, nullptr); });
}

aclError aclrtExceptionInfoCallbackUnregister(aclrtExceptionInfoCallback function) {
  return api(__func__, [&] { callbacks.exceptions.remove(address_of(function, kInvalid)); });
}

aclError aclrtBinarySetExceptionCallback(aclrtBinHandle binary, aclrtOpExceptionCallback function,
                                         void* data) {
  return api(__func__, [&] {
    require(binary, "binHandle");
    address_of(function);
    code_of_binary(binary);
    callbacks.of_binaries.remove(binary);
    callbacks.of_binaries.add(binary, function, data);
  });
}

uint32_t aclrtGetTaskIdFromExceptionInfo(const aclrtExceptionInfo* info) {
  return is_live(info) ? info->task_id : kNoValue;
}

uint32_t aclrtGetStreamIdFromExceptionInfo(const aclrtExceptionInfo* info) {
  return is_live(info) ? info->stream_id : kNoValue;
}

uint32_t aclrtGetThreadIdFromExceptionInfo(const aclrtExceptionInfo* info) {
  return is_live(info) ? info->thread_id : kNoValue;
}

uint32_t aclrtGetDeviceIdFromExceptionInfo(const aclrtExceptionInfo* info) {
  return is_live(info) ? info->device_id : kNoValue;
}

uint32_t aclrtGetErrorCodeFromExceptionInfo(const aclrtExceptionInfo* info) {
  return is_live(info) ? info->code : kNoValue;
}

aclError aclrtGetArgsFromExceptionInfo(const aclrtExceptionInfo* info, void** arguments,
                                       uint32_t* size) {
  return api(__func__, [&] {
    const Task& task = failed_kernel(info, static_cast<int>(kNoValue));
    required(arguments, "devArgsPtr") = const_cast<void*>(task.arguments());
    required(size, "devArgsLen") = static_cast<uint32_t>(task.argument_size());
  });
}

aclError aclrtGetFuncHandleFromExceptionInfo(const aclrtExceptionInfo* info,
                                             aclrtFuncHandle* function) {
  return api(__func__, [&] {
    require(function, "func");
    *function = failed_kernel(info, kInvalid).kernel.function->handle();
  });
}

aclError aclrtGetThreadLastTaskId(uint32_t* id) {
  return api(__func__, [&] { required(id, "taskId") = submitter.last_task; });
}

aclError aclrtRegStreamStateCallback(const char* name, aclrtStreamStateCallback function,
                                     void* data) {
  return set_named(__func__, callbacks.stream_states, name, function, data);
}

aclError aclrtRegDeviceStateCallback(const char* name, aclrtDeviceStateCallback function,
                                     void* data) {
  return set_named(__func__, callbacks.device_states, name, function, data);
}

aclError aclrtSetDeviceTaskAbortCallback(const char* name, aclrtDeviceTaskAbortCallback function,
                                         void* data) {
  return set_named(__func__, callbacks.aborts, name, function, data);
}

aclError aclrtDeviceTaskAbort(int32_t index, uint32_t milliseconds) {
  return api(__func__, [&] {
    settings_with_device(index);
    if (milliseconds > kLongestAbortMs) fail(kInvalid, "the timeout is above 36 minutes");
    Device& device = device_at(index);
    if (device.is_aborting.exchange(true)) device.refuse_if_aborting();
    abort_tasks(device, milliseconds);
  });
}

aclError aclInitCallbackRegister(aclRegisterCallbackType type, aclInitCallbackFunc function,
                                 void* data) {
  return api(__func__, [&] {
    add_typed(callbacks.inits, type, function, data);
    std::unique_lock hold(callbacks.config_lock);
    const std::optional<std::string> config = callbacks.config;
    hold.unlock();
    const GuardScope unguarded(nullptr);
    if (config) function(config->c_str(), config->size(), data);
  });
}

aclError aclInitCallbackUnRegister(aclRegisterCallbackType type, aclInitCallbackFunc function) {
  return api(__func__, [&] { remove_typed(callbacks.inits, type, function); });
}

aclError aclFinalizeCallbackRegister(aclRegisterCallbackType type, aclFinalizeCallbackFunc function,
                                     void* data) {
  return api(__func__, [&] { add_typed(callbacks.finalizers, type, function, data); });
}

aclError aclFinalizeCallbackUnRegister(aclRegisterCallbackType type,
                                       aclFinalizeCallbackFunc function) {
  return api(__func__, [&] { remove_typed(callbacks.finalizers, type, function); });
}

// The host device takes no snapshots, so these are kept and never called.
aclError aclrtSnapShotCallbackRegister(aclrtSnapShotStage stage, aclrtSnapShotCallBack function,
                                       void* data) {
  return api(__func__, [&] {
    if (!callbacks.snapshots.add(snapshot_slot(stage, function), function, data)) {
      fail(ACL_ERROR_SNAPSHOT_REGISTER_CALLBACK_FAILED, "the stage has that callback already");
    }
  });
}

aclError aclrtSnapShotCallbackUnregister(aclrtSnapShotStage stage, aclrtSnapShotCallBack function) {
  return api(__func__, [&] {
    if (!callbacks.snapshots.remove(snapshot_slot(stage, function)))
      fail(kInvalid, "the callback is not registered");
  });
}
