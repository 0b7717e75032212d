// Data buffers and users' allocators. Both only hold values, for the operator and graph engines.
#include <map>

#include "host/base/call.h"
#include "host/base/handles.h"

using namespace ascendrt::host;

namespace {

struct DataBuffer : Handled {
  void* data = nullptr;
  size_t size = 0;
};

struct AllocatorParts {
  aclrtAllocatorDesc description;
  aclrtAllocator object;
  aclrtAllocatorAllocFunc allocate;
  aclrtAllocatorFreeFunc free;
  aclrtAllocatorAllocAdviseFunc advise;
  aclrtAllocatorGetAddrFromBlockFunc address;
};

struct Allocator : Handled {
  AllocatorParts parts = {};
};

HandleTable<DataBuffer, HandleType::kDataBuffer> buffers;
HandleTable<Allocator, HandleType::kAllocator> allocators;
std::mutex registered_lock;
auto& registered = *new std::map<aclrtStream, AllocatorParts>;

template <class Part>
int set_part(const char* call, aclrtAllocatorDesc handle, Part AllocatorParts::* part, Part value) {
  return api(call, [&] {
    if (value == nullptr) fail(kAclInvalid, "the function or object is null");
    find_or_fail(allocators, handle, "allocator description").parts.*part = value;
  });
}

template <class Part>
void give(Part* result, Part value) {
  if (result != nullptr) *result = value;
}

}  // namespace

aclDataBuffer* aclCreateDataBuffer(void* data, size_t size) {
  void* handle = nullptr;
  api(__func__, [&] {
    DataBuffer& buffer = buffers.take();
    buffer.data = data;
    buffer.size = size;
    handle = buffers.publish(buffer);
  });
  return static_cast<aclDataBuffer*>(handle);
}

aclError aclDestroyDataBuffer(const aclDataBuffer* handle) {
  return api(__func__, [&] {
    buffers.recycle(retire_or_fail(buffers, const_cast<aclDataBuffer*>(handle), "data buffer"));
  });
}

aclError aclUpdateDataBuffer(aclDataBuffer* handle, void* data, size_t size) {
  return api(__func__, [&] {
    DataBuffer& buffer = find_or_fail(buffers, handle, "data buffer");
    buffer.data = data;
    buffer.size = size;
  });
}

void* aclGetDataBufferAddr(const aclDataBuffer* handle) {
  const DataBuffer* buffer = buffers.find(handle);
  return buffer != nullptr ? buffer->data : nullptr;
}

size_t aclGetDataBufferSizeV2(const aclDataBuffer* handle) {
  const DataBuffer* buffer = buffers.find(handle);
  return buffer != nullptr ? buffer->size : 0;
}

uint32_t aclGetDataBufferSize(const aclDataBuffer* handle) {
  return static_cast<uint32_t>(aclGetDataBufferSizeV2(handle));
}

aclrtAllocatorDesc aclrtAllocatorCreateDesc() {
  void* handle = nullptr;
  api(__func__, [&] {
    Allocator& allocator = allocators.take();
    allocator.parts = {};
    handle = allocator.parts.description = allocators.publish(allocator);
  });
  return handle;
}

aclError aclrtAllocatorDestroyDesc(aclrtAllocatorDesc handle) {
  return api(__func__, [&] {
    allocators.recycle(retire_or_fail(allocators, handle, "allocator description"));
  });
}

aclError aclrtAllocatorSetObjToDesc(aclrtAllocatorDesc handle, aclrtAllocator object) {
  return set_part(__func__, handle, &AllocatorParts::object, object);
}

aclError aclrtAllocatorSetAllocFuncToDesc(aclrtAllocatorDesc handle,
                                          aclrtAllocatorAllocFunc function) {
  return set_part(__func__, handle, &AllocatorParts::allocate, function);
}

aclError aclrtAllocatorSetFreeFuncToDesc(aclrtAllocatorDesc handle,
                                         aclrtAllocatorFreeFunc function) {
  return set_part(__func__, handle, &AllocatorParts::free, function);
}

aclError aclrtAllocatorSetAllocAdviseFuncToDesc(aclrtAllocatorDesc handle,
                                                aclrtAllocatorAllocAdviseFunc function) {
  return set_part(__func__, handle, &AllocatorParts::advise, function);
}

aclError aclrtAllocatorSetGetAddrFromBlockFuncToDesc(aclrtAllocatorDesc handle,
                                                     aclrtAllocatorGetAddrFromBlockFunc function) {
  return set_part(__func__, handle, &AllocatorParts::address, function);
}

// As in CANN, the stream is only a key, and is not looked up.
aclError aclrtAllocatorRegister(aclrtStream stream, aclrtAllocatorDesc handle) {
  return api(__func__, [&] {
    require(stream, "stream");
    const AllocatorParts parts = find_or_fail(allocators, handle, "allocator description").parts;
    if (parts.object == nullptr || parts.allocate == nullptr || parts.free == nullptr ||
        parts.address == nullptr) {
      fail(kAclInvalid,
           "the description needs its object and its alloc, free and address functions");
    }
    const std::lock_guard hold(registered_lock);
    registered[stream] = parts;
  });
}

aclError aclrtAllocatorUnregister(aclrtStream stream) {
  return api(__func__, [&] {
    require(stream, "stream");
    const std::lock_guard hold(registered_lock);
    registered.erase(stream);
  });
}

aclError aclrtAllocatorGetByStream(aclrtStream stream, aclrtAllocatorDesc* description,
                                   aclrtAllocator* object, aclrtAllocatorAllocFunc* allocate,
                                   aclrtAllocatorFreeFunc* free,
                                   aclrtAllocatorAllocAdviseFunc* advise,
                                   aclrtAllocatorGetAddrFromBlockFunc* address) {
  return api(__func__, [&] {
    require(description, "allocatorDesc");
    std::unique_lock hold(registered_lock);
    const auto found = registered.find(stream);
    if (found == registered.end()) fail(kAclInvalid, "the stream has no allocator");
    const AllocatorParts parts = found->second;
    hold.unlock();
    *description = parts.description;
    give(object, parts.object);
    give(allocate, parts.allocate);
    give(free, parts.free);
    give(advise, parts.advise);
    give(address, parts.address);
  });
}
