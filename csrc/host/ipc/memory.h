// Ranges of aclrtMalloc's memory that other processes map.
#pragma once

#include "host/ipc/share.h"
#include "host/memory/allocations.h"

namespace ascendrt::host {

// Gives the token. The range keeps its address and contents, also while kernels write to it.
uint64_t export_memory(const void* begin, size_t size, bool to_all);
void admit_to_memory(uint64_t token, const std::vector<int32_t>& processes);
void* import_memory(uint64_t token, bool enable_peer_access);
bool is_imported(uint64_t token);

// Closes this process's oldest import of the token, or else its export.
void close_shared_memory(uint64_t token);
void close_import_at(const void* address);

// These need the memory's lock. The first comes before an exported region is freed.
void unshare(const Region& region);
void close_imports_of(const Device& device);

}  // namespace ascendrt::host
