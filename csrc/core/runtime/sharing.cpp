#include "runtime/sharing.h"

#include <map>
#include <set>

#include "driver/checking.h"

namespace ascendrt {
namespace {

// Physical memory at an address of its own. Every Allocation over it shares the ownership.
struct Mapping {
  explicit Mapping(Device& owner) : device(owner) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  Device& device;
  size_t size = 0;
  aclrtDrvMemHandle physical = nullptr;
  void* address = nullptr;
  bool is_mapped = false;
  uint64_t token = 0;  // Under the registry's mutex; 0 until it is exported.
};

// No Mapping may be destroyed while the mutex is held.
struct Registry {
  std::mutex mutex;
  std::map<const char*, std::weak_ptr<Mapping>> by_address;
  std::map<std::pair<uint64_t, Device*>, std::weak_ptr<Mapping>> by_token;
  std::set<std::pair<Device*, Device*>> peers;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

Mapping::~Mapping() {
  {
    const std::lock_guard lock(registry().mutex);
    registry().by_address.erase(static_cast<char*>(address));
    const auto found = registry().by_token.find({token, &device});
    if (found != registry().by_token.end() && found->second.expired())
      registry().by_token.erase(found);
  }
  const check::Polling polling;
  aclrtContext context = device.context();
  if (is_mapped)
    release_in(context, "aclrtUnmapMem", [this] { return api().aclrtUnmapMem(address); });
  if (address != nullptr) {
    release_in(context, "aclrtReleaseMemAddress",
               [this] { return api().aclrtReleaseMemAddress(address); });
  }
  if (physical != nullptr) {
    release_in(context, "aclrtFreePhysical", [this] { return api().aclrtFreePhysical(physical); });
  }
}

Status map(const std::shared_ptr<Mapping>& mapping) {
  ASCENDRT_TRY(
      ASCENDRT_CALL(aclrtReserveMemAddress, &mapping->address, mapping->size, 0, nullptr, 0));
  ASCENDRT_TRY(
      ASCENDRT_CALL(aclrtMapMem, mapping->address, mapping->size, 0, mapping->physical, 0));
  mapping->is_mapped = true;
  const std::lock_guard lock(registry().mutex);
  registry().by_address[static_cast<char*>(mapping->address)] = mapping;
  if (mapping->token != 0) registry().by_token[{mapping->token, &mapping->device}] = mapping;
  return kOk;
}

}  // namespace

Status allocate_shareable(Device& device, size_t size, Allocation** memory) {
  Binding binding;
  ASCENDRT_TRY(device.bind(binding));
  poll_and_collect();
  aclrtPhysicalMemProp properties{};
  properties.allocationType = ACL_MEM_ALLOCATION_TYPE_PINNED;
  properties.memAttr = ACL_HBM_MEM_HUGE;
  properties.location = {static_cast<uint32_t>(device.index()), ACL_MEM_LOCATION_TYPE_DEVICE};
  size_t unit = 0;
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtMemGetAllocationGranularity, &properties,
                             ACL_RT_MEM_ALLOC_GRANULARITY_MINIMUM, &unit));
  const auto mapping = std::make_shared<Mapping>(device);
  mapping->size = (std::max<size_t>(size, 1) + unit - 1) / unit * unit;
  ASCENDRT_TRY(
      ASCENDRT_CALL(aclrtMallocPhysical, &mapping->physical, mapping->size, &properties, 0));
  ASCENDRT_TRY(map(mapping));
  *memory = borrow_memory(mapping->address, size, mapping);
  return kOk;
}

Status import_memory(Device& device, const SharedRange& range, Allocation** memory) {
  Binding binding;
  ASCENDRT_TRY(device.bind(binding));
  poll_and_collect();
  std::shared_ptr<Mapping> mapping;
  {
    const std::lock_guard lock(registry().mutex);
    const auto found = registry().by_token.find({range.token, &device});
    if (found != registry().by_token.end()) mapping = found->second.lock();
  }
  if (mapping == nullptr) {
    mapping = std::make_shared<Mapping>(device);
    mapping->size = range.size;
    mapping->token = range.token;
    const aclError code =
        api().aclrtMemImportFromShareableHandle(range.token, device.index(), &mapping->physical);
    if (code != 0) {
      return fail_call("aclrtMemImportFromShareableHandle", code,
                       "opening a shared buffer, which the process that made it must still hold");
    }
    ASCENDRT_TRY(map(mapping));
  }
  if (range.size != mapping->size) return fail(kValueError, "the handle is damaged");
  *memory = borrow_memory(mapping->address, mapping->size, mapping);
  return kOk;
}

Status export_memory(const char* data, SharedRange* range) {
  std::shared_ptr<Mapping> mapping;
  const std::lock_guard lock(registry().mutex);
  if (const auto after = registry().by_address.upper_bound(data);
      after != registry().by_address.begin()) {
    mapping = std::prev(after)->second.lock();
  }
  if (mapping == nullptr || data > static_cast<char*>(mapping->address) + mapping->size) {
    return fail(kValueError, "only a buffer that was made with shareable=True can be shared");
  }
  if (mapping->token == 0) {
    Binding binding;
    ASCENDRT_TRY(mapping->device.bind(binding));
    ASCENDRT_TRY(ASCENDRT_CALL(aclrtMemExportToShareableHandle, mapping->physical,
                               ACL_MEM_HANDLE_TYPE_NONE,
                               ACL_RT_VMM_EXPORT_FLAG_DISABLE_PID_VALIDATION, &mapping->token));
    registry().by_token[{mapping->token, &mapping->device}] = mapping;
  }
  *range = {mapping->token, mapping->size,
            static_cast<uint64_t>(data - static_cast<char*>(mapping->address))};
  return kOk;
}

Status create_shareable_event(Device& device, Ref<Event>* event) {
  Binding binding;
  ASCENDRT_TRY(device.bind(binding));
  aclrtEvent handle = nullptr;
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtCreateEventExWithFlag, &handle, ACL_EVENT_IPC));
  *event = Event::adopt(device, handle, true);
  return kOk;
}

Status export_event(Event& event, aclrtIpcEventHandle* handle) {
  if (!event.is_shared()) {
    return fail(kValueError, "only an event that was made with shareable=True can be shared");
  }
  Binding binding;
  ASCENDRT_TRY(event.device().bind(binding));
  return ASCENDRT_CALL(aclrtIpcGetEventHandle, event.handle(), handle);
}

Status import_event(Device& device, const aclrtIpcEventHandle& handle, Ref<Event>* event) {
  Binding binding;
  ASCENDRT_TRY(device.bind(binding));
  aclrtEvent opened = nullptr;
  if (const aclError code = api().aclrtIpcOpenEventHandle(handle, &opened)) {
    return fail_call("aclrtIpcOpenEventHandle", code,
                     "opening a shared event, which the process that made it must still hold");
  }
  *event = Event::adopt(device, opened, true);
  return kOk;
}

int32_t physical_index(int32_t index) {
  int32_t physical = index;
  if (api().aclrtGetLogicDevIdByUserDevId(index, &physical) == 0) return physical;
  forget_runtime_error();
  return index;
}

Status bind_thread(Device& device, aclrtContext* previous) {
  ASCENDRT_TRY(ensure_usable());
  *previous = Binding::current_context();
  return ASCENDRT_CALL(aclrtSetCurrentContext, device.context());
}

Status restore_thread(aclrtContext previous) {
  return previous != nullptr ? ASCENDRT_CALL(aclrtSetCurrentContext, previous) : kOk;
}

Status connect_peers(Device& one, Device& other) {
  const std::lock_guard lock(registry().mutex);
  for (const auto& [device, peer] : {std::pair(&one, &other), std::pair(&other, &one)}) {
    if (registry().peers.count({device, peer}) != 0) continue;
    Binding binding;
    ASCENDRT_TRY(device->bind(binding));
    int32_t is_possible = 0;
    ASCENDRT_TRY(
        ASCENDRT_CALL(aclrtDeviceCanAccessPeer, &is_possible, device->index(), peer->index()));
    if (is_possible == 0) {
      return fail(kNotSupported, "device " + std::to_string(device->index()) +
                                     " cannot reach device " + std::to_string(peer->index()) +
                                     ": copy through the host");
    }
    ASCENDRT_TRY(ASCENDRT_CALL(aclrtDeviceEnablePeerAccess, peer->index(), 0));
    registry().peers.insert({device, peer});
  }
  return kOk;
}

}  // namespace ascendrt
