// The entry points that share memory between processes.
#include <unistd.h>

#include <cstring>

#include "host/ipc/memory.h"
#include "host/memory/physical.h"
#include "host/queue/stream.h"

using namespace ascendrt::host;

namespace {

bool as_flag(uint64_t flags) {
  if (flags > 1) fail(kInvalid, "the flags must be 0 or 1");
  return flags == 1;
}

void export_range(const void* begin, size_t size, char* key, size_t capacity, uint64_t flags) {
  const bool to_all = as_flag(flags);
  if (size == 0) fail(kInvalid, "the size is 0");
  if (capacity < Share::kKeyBytes) fail(kInvalid, "a key needs 65 bytes, not %zu", capacity);
  current_context();
  key[0] = '\0';
  const std::string text = Share::key_of(export_memory(begin, size, to_all));
  memcpy(key, text.c_str(), text.size() + 1);
}

// The real close goes through the driver, and the vendor's samples count on their last kernel
// ending meanwhile. This is no wait that the checker credits.
void let_queued_work_end() {
  const Context* context = bound_context();
  if (context == nullptr) return;
  const Nanos deadline = deadline_after(kSecond);
  for (void* handle : streams_of(*context)) {
    Stream* stream = streams.find(handle);
    const Position end = {stream, stream != nullptr ? stream->submitted.load() : 0};
    while (stream != nullptr && !reached(end) && now() < deadline) sleep_for(100 * kMicrosecond);
  }
}

void require_local(aclrtMemSharedHandleType type) {
  if (type == ACL_MEM_SHARE_HANDLE_TYPE_FABRIC) {
    fail(kUnsupported, "the host device shares nothing between servers");
  }
  if (type != ACL_MEM_SHARE_HANDLE_TYPE_DEFAULT) fail(kInvalid, "%u is not a share type", type);
}

uint64_t token_at(const void* handle, aclrtMemSharedHandleType type) {
  require(handle, "shareableHandle");
  require_local(type);
  uint64_t token = 0;
  memcpy(&token, handle, sizeof token);
  return token;
}

void export_to(void* result, aclrtDrvMemHandle handle, uint64_t flags) {
  require(result, "shareableHandle");
  const bool to_all = as_flag(flags);
  memset(result, 0, sizeof(uint64_t));
  const uint64_t token = export_physical(handle, to_all);
  memcpy(result, &token, sizeof token);
}

}  // namespace

aclError aclrtDeviceGetBareTgid(int32_t* process) {
  return api(__func__, [&] { required(process, "pid") = getpid(); });
}

rtError_t rtDeviceGetBareTgid(uint32_t* process) {
  return api(__func__, [&] { required(process, "pid", kInvalid) = getpid(); });
}

aclError aclrtIpcMemGetExportKey(void* begin, size_t size, char* key, size_t capacity,
                                 uint64_t flags) {
  return api(__func__, [&] {
    require(begin, "devPtr");
    require(key, "key");
    export_range(begin, size, key, capacity, flags);
  });
}

rtError_t rtIpcSetMemoryName(const void* begin, uint64_t size, char* key, uint32_t capacity) {
  return api(__func__, [&] {
    require(begin, "ptr", kInvalid);
    require(key, "name", kInvalid);
    export_range(begin, size, key, capacity, 0);
  });
}

aclError aclrtIpcMemSetImportPid(const char* key, int32_t* processes, size_t count) {
  return api(__func__, [&] {
    require(key, "key");
    require(processes, "pid");
    const auto listed = read_processes(processes, count, kInvalid);
    admit_to_memory(Share::token_of(key), listed);
  });
}

rtError_t rtSetIpcMemPid(const char* key, int32_t* processes, int32_t count) {
  return api(__func__, [&] {
    require(key, "name", kInvalid);
    require(processes, "pid", kInvalid);
    const auto listed = read_processes(processes, count, kInvalid);
    admit_to_memory(Share::token_of(key), listed);
  });
}

aclError aclrtIpcMemImportByKey(void** address, const char* key, uint64_t flags) {
  return api(__func__, [&] {
    required(address, "devPtr") = nullptr;
    require(key, "key");
    const bool enable = as_flag(flags);
    *address = import_memory(Share::token_of(key), enable);
  });
}

rtError_t rtIpcOpenMemory(void** address, const char* key) {
  return api(__func__, [&] {
    required(address, "ptr", kInvalid) = nullptr;
    require(key, "name", kInvalid);
    *address = import_memory(Share::token_of(key), false);
  });
}

aclError aclrtIpcMemClose(const char* key) {
  return api(__func__, [&] {
    require(key, "key");
    const uint64_t token = Share::token_of(key);
    if (is_imported(token)) let_queued_work_end();
    close_shared_memory(token);
  });
}

rtError_t rtIpcCloseMemory(const void* address) {
  return api(__func__, [&] {
    let_queued_work_end();
    close_import_at(address);
  });
}

aclError aclrtMemExportToShareableHandle(aclrtDrvMemHandle handle, aclrtMemHandleType type,
                                         uint64_t flags, uint64_t* token) {
  return api(__func__, [&] {
    if (type != ACL_MEM_HANDLE_TYPE_NONE) fail(kAclInvalid, "the handle type must be 0");
    export_to(token, handle, flags);
  });
}

aclError aclrtMemExportToShareableHandleV2(aclrtDrvMemHandle handle, uint64_t flags,
                                           aclrtMemSharedHandleType type, void* token) {
  return api(__func__, [&] {
    require_local(type);
    export_to(token, handle, flags);
  });
}

aclError aclrtMemSetPidToShareableHandle(uint64_t token, int32_t* processes, size_t count) {
  return api(__func__, [&] {
    require(processes, "pid");
    admit_to_physical(token, read_processes(processes, count, kAclInvalid));
  });
}

aclError aclrtMemSetPidToShareableHandleV2(void* handle, aclrtMemSharedHandleType type,
                                           int32_t* processes, size_t count) {
  return api(__func__, [&] {
    require(processes, "pid");
    const uint64_t token = token_at(handle, type);
    admit_to_physical(token, read_processes(processes, count, kAclInvalid));
  });
}

aclError aclrtMemImportFromShareableHandle(uint64_t token, int32_t index,
                                           aclrtDrvMemHandle* handle) {
  return api(__func__, [&] {
    required(handle, "handle") = nullptr;
    settings_with_device(index);
    current_context();
    *handle = import_physical(token, device_at(index), true);
  });
}

aclError aclrtMemImportFromShareableHandleV2(void* shared, aclrtMemSharedHandleType type,
                                             uint64_t flags, aclrtDrvMemHandle* handle) {
  return api(__func__, [&] {
    required(handle, "handle") = nullptr;
    if (flags != 0) fail(kAclInvalid, "the flags must be 0");
    const uint64_t token = token_at(shared, type);
    *handle = import_physical(token, current_device(), false);
  });
}
