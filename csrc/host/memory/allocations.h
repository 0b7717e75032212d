// Every piece of memory that the runtime knows, and what kind an address is.
#pragma once

#include <map>
#include <mutex>

#include "host/device/context.h"
#include "host/memory/address_space.h"

namespace ascendrt::host {

struct Physical;
struct Pool;

enum class MemoryKind : uint8_t {
  kPageable,    // not known to the runtime
  kDevice,      // aclrtMalloc and its kin
  kMapped,      // aclrtMapMem
  kRuntime,     // the hidden overflow and sync addresses
  kVariable,    // a kernel's global variable, which the checker takes for the kernel's own data
  kImported,    // aclrtIpcMemImportByKey
  kManaged,     // aclrtMemAllocManaged, which belongs to no device
  kPinned,      // aclrtMallocHost
  kRegistered,  // aclrtHostRegister
};

struct Place {
  bool is_pageable() const { return kind == MemoryKind::kPageable; }
  bool is_checked() const { return kind != MemoryKind::kVariable; }
  bool is_device() const { return device != nullptr; }

  MemoryKind kind;
  Device* device;  // null for host memory
};

struct Region {
  uintptr_t end() const { return begin + size; }

  uintptr_t begin;
  size_t size;       // with the runtime's padding
  size_t requested;  // what the caller asked for
  Place place;
  size_t charged;               // to the device's memory
  Physical* physical;           // for kMapped
  bool has_device_pointer;      // for kRegistered
  bool is_shared = false;       // Part of it has been exported.
  bool is_being_freed = false;  // A stream will free it.
  Pool* pool = nullptr;         // It counts the region as used.
};

// All under `lock`.
struct Memory {
  void add(const Region& region);
  void remove(const Region& region);
  // Outdates what threads remember of earlier look-ups.
  static void changed();
  Region* starting_at(const void* address);
  Region* holding(uintptr_t address);
  bool overlaps(uintptr_t begin, size_t size) const;

  std::mutex lock;
  AddressSpace space;
  std::map<uintptr_t, Region> regions;
};
extern Memory& memory;

// The kind of a range. Fails where it lies in freed memory, or leaves its allocation.
Place locate(const void* begin, size_t size, bool writes);

// For a worker, which cannot fail a call.
bool is_device_memory(const void* begin, size_t size);

inline Device& require_device_memory(const void* begin, size_t size, const char* name,
                                     int null_code = kAclInvalid) {
  require(begin, name, null_code);
  const Place place = locate(begin, size, false);
  if (!place.is_device()) fail(kInvalid, "%s is not device memory", name);
  return *place.device;
}

// Takes addresses for a new region, and records it.
void* add_allocation(size_t size, size_t requested, Place place, size_t charged);
// Needs the memory's lock. The region is a copy, since the original is removed.
void free_region(Region region);

void* allocate_for_runtime(Device& device, size_t size);
// Frees what aclrtMalloc gave out on a device that is being closed.
void free_device_memory(Device& device);
// Takes from the device's memory, or fails.
void charge(Device& device, size_t size);

}  // namespace ascendrt::host
