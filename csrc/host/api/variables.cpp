// Finding kernels' global variables, and copying to and from them.
#include "host/kernel/variables.h"

#include "host/api/copies.h"
#include "host/kernel/module.h"

using namespace ascendrt::host;

namespace {

Variable variable_at(const void* symbol) {
  require(symbol, "symbol");
  return linked_variable(symbol);
}

// The bytes that a copy names. `own` is the one direction that it can have.
uint8_t* part_of(const void* symbol, size_t count, size_t offset, aclrtMemcpyKind kind,
                 aclrtMemcpyKind own) {
  if (kind != own && kind != ACL_MEMCPY_DEFAULT) {
    fail(kAclInvalid, "the kind is %u, but must be %u or ACL_MEMCPY_DEFAULT", kind, own);
  }
  const Variable variable = variable_at(symbol);
  if (offset > variable.size || count > variable.size - offset) {
    fail(kAclInvalid, "%zu bytes at offset %zu pass the end of a variable of %zu", count, offset,
         variable.size);
  }
  return variable.data + offset;
}

const uint8_t* source_for(const void* to, size_t limit, const void* symbol, size_t count,
                          size_t offset, aclrtMemcpyKind kind) {
  require(to, "dst");
  if (count > limit) fail(kAclInvalid, "the count %zu is above dstMax, %zu", count, limit);
  return part_of(symbol, count, offset, kind, ACL_MEMCPY_DEVICE_TO_HOST);
}

uint8_t* target_for(const void* symbol, const void* from, size_t count, size_t offset,
                    aclrtMemcpyKind kind) {
  require(from, "src");
  return part_of(symbol, count, offset, kind, ACL_MEMCPY_HOST_TO_DEVICE);
}

}  // namespace

aclError aclrtBinaryGetGlobal(aclrtBinHandle binary, const char* name, void** address,
                              size_t* size) {
  return api(__func__, [&] {
    require(binary, "binHandle");
    require(name, "name");
    if (address == nullptr) require(size, "each of dptr and size");
    const Variable variable = variable_named(binary, name);
    if (address != nullptr) *address = variable.data;
    if (size != nullptr) *size = variable.size;
  });
}

aclError aclrtGetSymbolAddress(const void* symbol, void** address) {
  return api(__func__, [&] {
    require(address, "devPtr");
    *address = variable_at(symbol).data;
  });
}

aclError aclrtGetSymbolSize(const void* symbol, size_t* size) {
  return api(__func__, [&] {
    require(size, "size");
    *size = variable_at(symbol).size;
  });
}

aclError aclrtMemcpyFromSymbol(void* to, size_t limit, const void* symbol, size_t count,
                               size_t offset, aclrtMemcpyKind kind) {
  if (count == 0) return ACL_SUCCESS;
  return api(__func__,
             [&] { copy_and_wait(to, source_for(to, limit, symbol, count, offset, kind), count); });
}

aclError aclrtMemcpyFromSymbolAsync(void* to, size_t limit, const void* symbol, size_t count,
                                    size_t offset, aclrtMemcpyKind kind, aclrtStream stream) {
  if (count == 0) return ACL_SUCCESS;
  return api(__func__, [&] {
    queue_copy(to, source_for(to, limit, symbol, count, offset, kind), count, stream);
  });
}

aclError aclrtMemcpyToSymbol(const void* symbol, const void* from, size_t count, size_t offset,
                             aclrtMemcpyKind kind) {
  if (count == 0) return ACL_SUCCESS;
  return api(__func__,
             [&] { copy_and_wait(target_for(symbol, from, count, offset, kind), from, count); });
}

aclError aclrtMemcpyToSymbolAsync(const void* symbol, const void* from, size_t count, size_t offset,
                                  aclrtMemcpyKind kind, aclrtStream stream) {
  if (count == 0) return ACL_SUCCESS;
  return api(__func__, [&] {
    queue_copy(target_for(symbol, from, count, offset, kind), from, count, stream);
  });
}
