// Allocating, freeing and registering memory.
#include <unistd.h>

#include "host/check/observer.h"
#include "host/memory/allocations.h"
#include "host/memory/managed.h"

using namespace ascendrt::host;

namespace {

constexpr size_t kRounding = 32;
constexpr uint32_t kPolicyMask = 0xFF;

size_t padded(size_t size, size_t extra) {
  if (size == 0) fail(kAclInvalid, "the size is 0");
  if (size > SIZE_MAX - 2 * kRounding)
    fail(kAclInvalid, "the size %zu overflows when padded", size);
  return round_up(size, kRounding) + extra;
}

// The pages that a policy insists on; 1 where it takes any.
size_t page_of(aclrtMemMallocPolicy policy) {
  switch (policy & kPolicyMask) {
    case ACL_MEM_MALLOC_HUGE_ONLY:
    case ACL_MEM_MALLOC_HUGE_ONLY_P2P:
      return kHugePage;
    case ACL_MEM_MALLOC_HUGE1G_ONLY:
    case ACL_MEM_MALLOC_HUGE1G_ONLY_P2P:
      return kGiantPage;
    default:
      return 1;
  }
}

// Gives the device that the attributes name, if any.
Device* read_config(const aclrtMallocConfig* config) {
  if (config == nullptr || config->numAttrs == 0) return nullptr;
  require(config->attrs, "cfg->attrs");
  Device* device = nullptr;
  for (size_t i = 0; i < config->numAttrs; ++i) {
    const aclrtMallocAttribute& attribute = config->attrs[i];
    if (attribute.attr > ACL_RT_MEM_ATTR_VA_FLAG) {
      fail(kInvalid, "%u is not an allocation attribute", attribute.attr);
    }
    if (attribute.attr != ACL_RT_MEM_ATTR_DEVICE_ID) continue;
    settings_with_device(attribute.value.deviceId);
    device = &device_at(static_cast<int>(attribute.value.deviceId));
  }
  return device;
}

void allocate_device(void** result, size_t requested, aclrtMemMallocPolicy policy, size_t extra,
                     const aclrtMallocConfig* config) {
  required(result, "devPtr") = nullptr;
  const size_t page = page_of(policy);
  const size_t size = padded(requested, page == kGiantPage ? 0 : extra);
  Device* device = &current_device();
  if (Device* named = read_config(config)) device = named;
  const size_t charged = size < kAbsurdSize ? round_up(size, page) : size;
  charge(*device, charged);
  try {
    *result = add_allocation(size, requested, {MemoryKind::kDevice, device}, charged);
  } catch (...) {
    device->memory.give_back(charged);
    throw;
  }
}

void allocate_pinned(void** result, size_t requested, const aclrtMallocConfig* config) {
  required(result, "hostPtr") = nullptr;
  const size_t size = padded(requested, 0);
  current_context();
  read_config(config);
  if (size / page_size() > static_cast<size_t>(sysconf(_SC_PHYS_PAGES))) {
    fail(kOutOfMemory, "%zu bytes are more than the host has to pin", size);
  }
  *result = add_allocation(size, requested, {MemoryKind::kPinned, nullptr}, 0);
}

void free_allocation(void* pointer, bool may_be_device) {
  require(pointer, "the pointer");
  const std::lock_guard hold(memory.lock);
  const Region* region = memory.starting_at(pointer);
  const MemoryKind kind = region != nullptr ? region->place.kind : MemoryKind::kPageable;
  const bool is_device = kind == MemoryKind::kDevice || kind == MemoryKind::kManaged;
  if (kind != MemoryKind::kPinned && (!is_device || !may_be_device)) {
    if (check::enabled()) check::free_refused(pointer);
    fail(kInvalid, "%p is not the start of a live %sallocation", pointer,
         may_be_device ? "" : "host ");
  }
  if (kind == MemoryKind::kManaged) forget_managed(*region);
  free_region(*region);
}

void register_host(void* pointer, uint64_t size, bool mapped) {
  require(pointer, "ptr");
  if (size == 0) fail(kAclInvalid, "the size is 0");
  current_context();
  const auto begin = reinterpret_cast<uintptr_t>(pointer);
  const std::lock_guard hold(memory.lock);
  if (Region* region = memory.holding(begin)) {
    if (region->place.is_device()) fail(kInvalid, "%p is device memory", pointer);
    // Pinned memory may be registered too, for the sake of its device pointer.
    if (region->place.kind == MemoryKind::kPinned && !region->has_device_pointer) {
      if (size > region->end() - begin) fail(kInvalid, "the range leaves its allocation");
      region->has_device_pointer = true;
      return;
    }
  }
  const AddressSpace::Stretch stretch = memory.space.stretch_at(begin);
  if (size < kAbsurdSize && memory.overlaps(begin, size)) {
    fail(ACL_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "part of the range is registered already");
  }
  if (stretch.is_ours || size >= kAbsurdSize || size > stretch.end - begin) {
    fail(kInvalid, "the range at %p is not host memory", pointer);
  }
  memory.add({begin, size, size, {MemoryKind::kRegistered, nullptr}, 0, nullptr, mapped});
}

}  // namespace

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy policy) {
  return api(__func__, [&] { allocate_device(pointer, size, policy, kRounding, nullptr); });
}

aclError aclrtMallocAlign32(void** pointer, size_t size, aclrtMemMallocPolicy policy) {
  return api(__func__, [&] { allocate_device(pointer, size, policy, 0, nullptr); });
}

aclError aclrtMallocWithCfg(void** pointer, size_t size, aclrtMemMallocPolicy policy,
                            aclrtMallocConfig* config) {
  return api(__func__, [&] { allocate_device(pointer, size, policy, 0, config); });
}

aclError aclrtMallocForTaskScheduler(void** pointer, size_t size, aclrtMemMallocPolicy policy,
                                     aclrtMallocConfig* config) {
  return api(__func__, [&] { allocate_device(pointer, size, policy, 0, config); });
}

aclError aclrtMallocHost(void** pointer, size_t size) {
  return api(__func__, [&] { allocate_pinned(pointer, size, nullptr); });
}

aclError aclrtMallocHostWithCfg(void** pointer, uint64_t size, aclrtMallocConfig* config) {
  return api(__func__, [&] { allocate_pinned(pointer, size, config); });
}

aclError aclrtFree(void* pointer) {
  return api(__func__, [&] { free_allocation(pointer, true); });
}

aclError aclrtFreeHost(void* pointer) {
  return api(__func__, [&] { free_allocation(pointer, false); });
}

aclError aclrtMallocCached(void** pointer, size_t size, aclrtMemMallocPolicy policy) {
  return api(__func__, [&] { allocate_device(pointer, size, policy, kRounding, nullptr); });
}

aclError aclrtFreeWithDevSync(void* pointer) {
  const aclError code = pointer != nullptr ? aclrtSynchronizeDevice() : ACL_SUCCESS;
  return code != ACL_SUCCESS ? code : api(__func__, [&] { free_allocation(pointer, true); });
}

aclError aclrtFreeHostWithDevSync(void* pointer) {
  const aclError waited = pointer != nullptr ? aclrtSynchronizeDevice() : ACL_SUCCESS;
  const aclError freed = api(__func__, [&] { free_allocation(pointer, false); });
  return freed != ACL_SUCCESS ? freed : waited;
}

aclError aclrtGetMemInfo(aclrtMemAttr attribute, size_t* free, size_t* total) {
  return api(__func__, [&] {
    require(free, "free");
    require(total, "total");
    const Device& device = current_device();
    if (attribute > ACL_MEM_P2P_HUGE1G) fail(kInvalid, "%u is not a kind of memory", attribute);
    *total = settings().memory;
    *free = settings().memory - device.memory.used();
  });
}

aclError aclrtPointerGetAttributes(const void* pointer, aclrtPtrAttributes* attributes) {
  return api(__func__, [&] {
    require(pointer, "ptr");
    require(attributes, "attributes");
    current_context();
    aclrtPtrAttributes found = {{0, ACL_MEM_LOCATION_TYPE_UNREGISTERED}, 0, {}};
    std::unique_lock hold(memory.lock);
    if (const Region* region = memory.holding(reinterpret_cast<uintptr_t>(pointer))) {
      const Device* device = region->place.device;
      found.location = {0, ACL_MEM_LOCATION_TYPE_HOST};
      if (device != nullptr) {
        found.location = {static_cast<uint32_t>(device->index()), ACL_MEM_LOCATION_TYPE_DEVICE};
      }
      if (region->place.kind == MemoryKind::kManaged)
        found.location.type = ACL_MEM_LOCATION_TYPE_MANAGED;
      found.pageSize = device != nullptr && region->size > kHugePage / 2 ? kHugePage : 4096;
    }
    hold.unlock();
    *attributes = found;
  });
}

aclError aclrtHostRegister(void* pointer, uint64_t size, aclrtHostRegisterType type,
                           void** device_pointer) {
  return api(__func__, [&] {
    required(device_pointer, "devPtr") = nullptr;
    if ((type & ~(ACL_HOST_REGISTER_IOMEMORY | ACL_HOST_REGISTER_READONLY)) != 0) {
      fail(kUnsupported, "%u is not a way to register memory", type);
    }
    register_host(pointer, size, true);
    *device_pointer = pointer;
  });
}

aclError aclrtHostRegisterV2(void* pointer, uint64_t size, uint32_t flag) {
  return api(__func__, [&] {
    constexpr uint32_t kKnown =
        ACL_HOST_REG_MAPPED | ACL_HOST_REG_IOMEMORY | ACL_HOST_REG_READONLY | ACL_HOST_REG_PINNED;
    constexpr uint32_t kExclusive = ACL_HOST_REG_IOMEMORY | ACL_HOST_REG_PINNED;
    require(pointer, "ptr");
    if (flag == 0 || (flag & ~kKnown) != 0) fail(kInvalid, "%#x is not a registration flag", flag);
    if ((flag & kExclusive) == kExclusive) fail(kInvalid, "I/O memory cannot be pinned");
    register_host(pointer, size, flag != ACL_HOST_REG_PINNED);
  });
}

aclError aclrtHostUnregister(void* pointer) {
  return api(__func__, [&] {
    require(pointer, "ptr");
    const std::lock_guard hold(memory.lock);
    Region* region = memory.holding(reinterpret_cast<uintptr_t>(pointer));
    if (region != nullptr && region->place.kind == MemoryKind::kPinned &&
        region->has_device_pointer) {
      region->has_device_pointer = false;
    } else if (region != nullptr && region->place.kind == MemoryKind::kRegistered &&
               region == memory.starting_at(pointer)) {
      memory.remove(*region);
    } else {
      fail(ACL_ERROR_HOST_MEMORY_NOT_REGISTERED, "%p is not registered", pointer);
    }
  });
}

aclError aclrtHostGetDevicePointer(void* pointer, void** device_pointer, uint32_t flag) {
  return api(__func__, [&] {
    require(pointer, "pHost");
    required(device_pointer, "pDevice") = nullptr;
    if (flag != 0) fail(kAclInvalid, "the flag must be 0");
    current_context();
    std::unique_lock hold(memory.lock);
    const Region* region = memory.holding(reinterpret_cast<uintptr_t>(pointer));
    if (region == nullptr || !region->has_device_pointer) {
      fail(kInvalid, "%p is not registered as mapped", pointer);
    }
    hold.unlock();
    *device_pointer = pointer;
  });
}
