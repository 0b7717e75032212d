// The entry points for reserved addresses and physical memory.
#include "host/memory/physical.h"

using namespace ascendrt::host;

namespace {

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

void map(void* address, size_t size, size_t offset, void* handle, uint64_t flags, int access) {
  require(address, "virPtr");
  require(handle, "handle");
  if (size == 0) fail(kAclInvalid, "the size is 0");
  if (flags != 0) fail(kAclInvalid, "the flags must be 0");
  if (offset != 0) fail(kInvalid, "the offset must be 0");
  map_physical(address, size, handle, access);
}

}  // namespace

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
    *address = reserve_addresses(round_up(size, kHugePage), wanted);
  });
}

aclError aclrtReleaseMemAddress(void* address) {
  return api(__func__, [&] {
    require(address, "virPtr");
    release_addresses(address);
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
    *handle = create_physical(round_up(size, granularity), device, wanted);
  });
}

aclError aclrtFreePhysical(aclrtDrvMemHandle handle) {
  return api(__func__, [&] { free_physical(handle); });
}

aclError aclrtMapMem(void* address, size_t size, size_t offset, aclrtDrvMemHandle handle,
                     uint64_t flags) {
  return api(__func__,
             [&] { map(address, size, offset, handle, flags, ACL_RT_MEM_ACCESS_FLAGS_READWRITE); });
}

aclError aclrtUnmapMem(void* address) {
  return api(__func__, [&] {
    require(address, "virPtr");
    unmap_physical(address);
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

aclError aclrtMemSetAccess(void* address, size_t size, aclrtMemAccessDesc* accesses, size_t count) {
  return api(__func__, [&] {
    require(address, "virPtr", kInvalid);
    require(accesses, "desc", kInvalid);
    if (size == 0 || count == 0) fail(kAclInvalid, "the size and the count must not be 0");
    const Place place = locate(address, size, false);
    if (place.kind != MemoryKind::kMapped) fail(kInvalid, "%p is not mapped memory", address);
    for (size_t i = 0; i < count; ++i) {
      const aclrtMemAccessFlags flags = accesses[i].flags;
      if (flags > ACL_RT_MEM_ACCESS_FLAGS_READ && flags != ACL_RT_MEM_ACCESS_FLAGS_READWRITE) {
        fail(kInvalid, "%u is not a kind of access", flags);
      }
      set_access(address, size, device_of(accesses[i].location), static_cast<int>(flags));
    }
  });
}

aclError aclrtMemGetAccess(void* address, aclrtMemLocation* location, uint64_t* flags) {
  return api(__func__, [&] {
    require(address, "virPtr");
    require(flags, "flag");
    *flags = access_of(address, device_of(required(location, "location")));
  });
}

aclError aclrtMemMapNoAccess(void* address, size_t size, size_t offset, aclrtDrvMemHandle handle,
                             uint64_t flags) {
  return api(__func__,
             [&] { map(address, size, offset, handle, flags, ACL_RT_MEM_ACCESS_FLAGS_NONE); });
}

aclError aclrtMemRetainAllocationHandle(void* address, aclrtDrvMemHandle* handle) {
  return api(__func__, [&] {
    require(address, "virPtr");
    required(handle, "handle") = nullptr;
    *handle = retain_physical(address);
  });
}

aclError aclrtMemGetAllocationPropertiesFromHandle(aclrtDrvMemHandle handle,
                                                   aclrtPhysicalMemProp* properties) {
  return api(__func__, [&] {
    require(properties, "prop");
    *properties = properties_of(handle);
  });
}
