// Reserved addresses, and physical memory to map there. Physical memory is a range of one sparse
// memory file, so that its contents follow it from one mapping to the next.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "host/memory/allocations.h"

namespace ascendrt::host {

// Under the memory lock.
struct Physical : Handled {
  Device* device = nullptr;  // null for host memory
  uintptr_t offset = 0;
  size_t size = 0;
  uint32_t references = 0;  // the handle's, and one for each mapping
};

namespace {

// What is left of the process's mappings for everything else, guard pages included.
constexpr long kSpareMappings = 16384;

struct Reservation {
  size_t size;
  Device* device;  // of the first mapping
};

struct VirtualMemory {
  std::map<uintptr_t, Reservation> reservations;
  int file = -1;
  size_t file_size = 0;
  FreeRanges free_in_file;
  long mappings = 0;  // of the system's, that ours have added
};

VirtualMemory& state = *new VirtualMemory;
HandleTable<Physical, HandleType::kPhysical> physicals;

long mapping_budget() {
  static const long budget = [] {
    long limit = 65530;
    if (FILE* file = fopen("/proc/sys/vm/max_map_count", "re")) {
      char text[32];
      if (fgets(text, sizeof text, file) != nullptr) limit = strtol(text, nullptr, 10);
      fclose(file);
    }
    return limit > 2 * kSpareMappings ? limit - kSpareMappings : limit / 2;
  }();
  return budget;
}

// How many mappings the system has more with this one than without. It splits an unmapped
// stretch, and merges with a neighbour that is next to it in the file too.
long mapping_cost(uintptr_t begin, const Physical& physical) {
  long cost = 2;
  const Region* before = memory.holding(begin - 1);
  if (before != nullptr && before->physical != nullptr) {
    cost -= before->physical->offset + before->size == physical.offset ? 2 : 1;
  }
  const Region* after = memory.holding(begin + physical.size);
  if (after != nullptr && after->physical != nullptr) {
    cost -= physical.offset + physical.size == after->physical->offset ? 2 : 1;
  }
  return cost;
}

size_t granularity_of(const aclrtPhysicalMemProp& properties) {
  switch (properties.memAttr) {
    case ACL_DDR_MEM_HUGE:
    case ACL_DDR_MEM_NORMAL:
    case ACL_DDR_MEM_P2P_HUGE:
    case ACL_DDR_MEM_P2P_NORMAL:
      if (properties.location.type != ACL_MEM_LOCATION_TYPE_DEVICE) return kHugePage;
      fail(kAclInvalid, "memAttr %u is for host memory only", properties.memAttr);
    case ACL_HBM_MEM_HUGE:
    case ACL_HBM_MEM_NORMAL:
    case ACL_MEM_HUGE:
    case ACL_MEM_NORMAL:
    case ACL_MEM_P2P_HUGE:
    case ACL_MEM_P2P_NORMAL:
      return kHugePage;
    case ACL_HBM_MEM_HUGE1G:
    case ACL_MEM_HUGE1G:
    case ACL_MEM_P2P_HUGE1G:
      return kGiantPage;
    default:
      fail(kAclInvalid, "memAttr %u is not a kind of physical memory, as ACL_HBM_MEM_HUGE is",
           properties.memAttr);
  }
}

Device* device_of(const aclrtMemLocation& location) {
  if (location.type == ACL_MEM_LOCATION_TYPE_HOST ||
      location.type == ACL_MEM_LOCATION_TYPE_HOST_NUMA) {
    return nullptr;
  }
  if (location.type != ACL_MEM_LOCATION_TYPE_DEVICE) {
    fail(kAclInvalid, "location type %u is neither host nor device", location.type);
  }
  settings_with_device(location.id);
  return &device_at(static_cast<int>(location.id));
}

uintptr_t take_from_file(size_t size) {
  const uintptr_t offset = state.free_in_file.take(size, 1);
  if (offset != FreeRanges::kNone) return offset;
  if (state.file < 0) state.file = memfd_create("ascendrt-device-memory", MFD_CLOEXEC);
  const size_t growth = round_up(size, kGiantPage);
  if (state.file < 0 || ftruncate(state.file, static_cast<off_t>(state.file_size + growth)) != 0) {
    fail(kOutOfMemory, "the file behind physical memory cannot grow: %s", strerror(errno));
  }
  state.free_in_file.give(state.file_size, growth);
  state.file_size += growth;
  return state.free_in_file.take(size, 1);
}

void* create_physical(size_t size, Device* device) {
  if (device != nullptr) charge(*device, size);
  try {
    const std::lock_guard hold(memory.lock);
    const uintptr_t offset = take_from_file(size);
    Physical& physical = physicals.take();
    physical.device = device;
    physical.offset = offset;
    physical.size = size;
    physical.references = 1;
    return physicals.publish(physical);
  } catch (...) {
    if (device != nullptr) device->memory.give_back(size);
    throw;
  }
}

void release(Physical& physical) {
  if (--physical.references > 0) return;
  fallocate(state.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            static_cast<off_t>(physical.offset), static_cast<off_t>(physical.size));
  state.free_in_file.give(physical.offset, physical.size);
  if (physical.device != nullptr) physical.device->memory.give_back(physical.size);
  physicals.recycle(physical);
}

Reservation& reservation_around(uintptr_t begin, size_t size) {
  const auto after = state.reservations.upper_bound(begin);
  if (after != state.reservations.begin()) {
    auto& [first, reservation] = *std::prev(after);
    if (begin - first < reservation.size && size <= first + reservation.size - begin) {
      return reservation;
    }
  }
  fail(kInvalid, "the %zu bytes at %#zx are not inside one reservation", size, begin);
}

void map(void* address, size_t size, void* handle) {
  const auto begin = reinterpret_cast<uintptr_t>(address);
  const std::lock_guard hold(memory.lock);
  Physical& physical = find_or_fail(physicals, handle, "physical memory handle");
  if (size > physical.size || round_up(size, kHugePage) != physical.size) {
    fail(kInvalid, "a mapping covers the whole handle: %zu bytes, not %zu", physical.size, size);
  }
  size = physical.size;
  if (begin % kHugePage != 0) fail(kInvalid, "%p is not aligned to 2 MiB", address);
  Reservation& reservation = reservation_around(begin, size);
  if (memory.overlaps(begin, size)) fail(kInvalid, "part of the range is mapped already");
  if (physical.device != nullptr && reservation.device != nullptr &&
      reservation.device != physical.device) {
    fail(kInvalid, "the reservation serves device %d", reservation.device->index());
  }
  const long cost = mapping_cost(begin, physical);
  if ((cost > 0 && state.mappings + cost > mapping_budget()) ||
      mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, state.file,
           static_cast<off_t>(physical.offset)) == MAP_FAILED) {
    fail(kOutOfMemory, "the process has too many separate mappings; raise vm.max_map_count");
  }
  state.mappings += cost;
  if (physical.device != nullptr) reservation.device = physical.device;
  ++physical.references;
  memory.add({begin, size, size, {MemoryKind::kMapped, physical.device}, 0, &physical, false});
}

void unmap(void* address) {
  const std::lock_guard hold(memory.lock);
  const Region* region = memory.starting_at(address);
  if (region == nullptr || region->physical == nullptr) {
    fail(kInvalid, "%p is not the start of a mapping", address);
  }
  Physical& physical = *region->physical;
  if (!AddressSpace::clear(region->begin, region->size)) throw std::bad_alloc();
  state.mappings -= mapping_cost(region->begin, physical);
  memory.remove(*region);
  release(physical);
}

}  // namespace
}  // namespace ascendrt::host

using namespace ascendrt::host;

aclError aclrtReserveMemAddress(void** address, size_t size, size_t alignment, void* expected,
                                uint64_t flags) {
  return api(__func__, [&] {
    required(address, "virPtr") = nullptr;
    if (size == 0) fail(kAclInvalid, "the size is 0");
    if (flags > 1) fail(kAclInvalid, "the flags must be 0 or 1");
    if (alignment != 0) fail(kInvalid, "the alignment must be 0");
    const auto wanted = reinterpret_cast<uintptr_t>(expected);
    if (wanted % kHugePage != 0) fail(kInvalid, "%p is not aligned to 2 MiB", expected);
    if (size >= kAbsurdSize) fail(kOutOfMemory, "%zu bytes of addresses are too many", size);
    size = round_up(size, kHugePage);
    std::unique_lock hold(memory.lock);
    const uintptr_t begin = memory.space.reserve(size, kHugePage, wanted);
    state.reservations[begin] = {size, nullptr};
    memory.changed();
    hold.unlock();
    *address = reinterpret_cast<void*>(begin);
  });
}

aclError aclrtReleaseMemAddress(void* address) {
  return api(__func__, [&] {
    require(address, "virPtr");
    const std::lock_guard hold(memory.lock);
    const auto found = state.reservations.find(reinterpret_cast<uintptr_t>(address));
    if (found == state.reservations.end()) {
      fail(kInvalid, "%p is not the start of a reservation", address);
    }
    if (memory.overlaps(found->first, found->second.size)) {
      fail(kInvalid, "part of the reservation is still mapped");
    }
    memory.space.unreserve(found->first, found->second.size);
    state.reservations.erase(found);
  });
}

aclError aclrtMallocPhysical(aclrtDrvMemHandle* handle, size_t size,
                             const aclrtPhysicalMemProp* properties, uint64_t flags) {
  return api(__func__, [&] {
    required(handle, "handle") = nullptr;
    const aclrtPhysicalMemProp wanted = required(properties, "prop");
    if (size == 0) fail(kAclInvalid, "the size is 0");
    if (flags != 0) fail(kAclInvalid, "the flags must be 0");
    if (wanted.handleType != ACL_MEM_HANDLE_TYPE_NONE ||
        wanted.allocationType != ACL_MEM_ALLOCATION_TYPE_PINNED) {
      fail(kAclInvalid, "the handle type and the allocation type must be 0");
    }
    const size_t granularity = granularity_of(wanted);
    current_context();
    Device* device = device_of(wanted.location);
    if (size >= kAbsurdSize) fail(kOutOfMemory, "%zu bytes are more than any device has", size);
    *handle = create_physical(round_up(size, granularity), device);
  });
}

aclError aclrtFreePhysical(aclrtDrvMemHandle handle) {
  return api(__func__, [&] {
    const std::lock_guard hold(memory.lock);
    release(retire_or_fail(physicals, handle, "physical memory handle"));
  });
}

aclError aclrtMapMem(void* address, size_t size, size_t offset, aclrtDrvMemHandle handle,
                     uint64_t flags) {
  return api(__func__, [&] {
    require(address, "virPtr");
    require(handle, "handle");
    if (size == 0) fail(kAclInvalid, "the size is 0");
    if (flags != 0) fail(kAclInvalid, "the flags must be 0");
    if (offset != 0) fail(kInvalid, "the offset must be 0");
    map(address, size, handle);
  });
}

aclError aclrtUnmapMem(void* address) {
  return api(__func__, [&] {
    require(address, "virPtr");
    unmap(address);
  });
}

aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp* properties,
                                          aclrtMemGranularityOptions option, size_t* granularity) {
  return api(__func__, [&] {
    require(granularity, "granularity");
    const size_t bytes = granularity_of(required(properties, "prop"));
    if (option > ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED) {
      fail(kInvalid, "%u is not a granularity option", option);
    }
    *granularity = bytes;
  });
}

// The process has one view of the memory, so only the access of the memory's owner takes effect.
aclError aclrtMemSetAccess(void* address, size_t size, aclrtMemAccessDesc* accesses, size_t count) {
  return api(__func__, [&] {
    require(address, "virPtr");
    require(accesses, "desc");
    if (size == 0 || count == 0) fail(kAclInvalid, "the size and the count must not be 0");
    const Place place = locate(address, size, false);
    if (place.kind != MemoryKind::kMapped) fail(kInvalid, "%p is not mapped memory", address);
    int protection = -1;
    for (size_t i = 0; i < count; ++i) {
      const aclrtMemAccessFlags flags = accesses[i].flags;
      if (flags > ACL_RT_MEM_ACCESS_FLAGS_READ && flags != ACL_RT_MEM_ACCESS_FLAGS_READWRITE) {
        fail(kInvalid, "%u is not a kind of access", flags);
      }
      static_assert(ACL_RT_MEM_ACCESS_FLAGS_READWRITE == (PROT_READ | PROT_WRITE));
      if (device_of(accesses[i].location) == place.device) protection = static_cast<int>(flags);
    }
    if (protection >= 0 && mprotect(address, size, protection) != 0) {
      fail(kInvalid, "the access at %p cannot be changed: %s", address, strerror(errno));
    }
  });
}
