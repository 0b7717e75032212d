// Reserved addresses, and physical memory to map there. Physical memory is a range of one sparse
// memory file, so that its contents follow it from one mapping to the next. An export moves it to
// a file of its own.
#pragma once

#include <vector>

#include "host/memory/allocations.h"

namespace ascendrt::host {

void* reserve_addresses(size_t size, uintptr_t wanted);
void release_addresses(void* address);

// These give handles. `device` is null for host memory.
void* create_physical(size_t size, Device* device, const aclrtPhysicalMemProp& properties);
void* import_physical(uint64_t token, Device& user, bool enable_peer_access);
void* retain_physical(void* mapping);
void free_physical(void* handle);
aclrtPhysicalMemProp properties_of(void* handle);

uint64_t export_physical(void* handle, bool to_all);
void admit_to_physical(uint64_t token, const std::vector<int32_t>& processes);

// An access is one of aclrtMemAccessFlags, which are also mmap's protections. A null device is the
// host. The process has one view of the memory: the owner's, or if it has none, anybody's.
void map_physical(void* address, size_t size, void* handle, int access);
void unmap_physical(void* address);
// Whether no mapping or other process can have written it yet. Needs the memory's lock.
bool is_fresh(const Physical& physical);
void set_access(void* address, size_t size, const Device* device, int access);
int access_of(void* address, const Device* device);

}  // namespace ascendrt::host
