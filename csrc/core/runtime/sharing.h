// Memory and events that other processes open, access between devices, and contexts for other code.
//
// Shareable memory is physical memory, because the driver counts its users: it stays valid until
// the last process lets go, in whatever order they close or end.
#pragma once

#include "runtime/event.h"

namespace ascendrt {

// What another process needs to map part of an allocation.
struct SharedRange {
  uint64_t token = 0;
  uint64_t size = 0;  // This is the whole allocation's.
  uint64_t offset = 0;
};

// These two give one reference. The second also takes a token of this process's own.
Status allocate_shareable(Device& device, size_t size, Allocation** memory);
Status import_memory(Device& device, const SharedRange& range, Allocation** memory);

// Any process of the same user can import it, for as long as this one holds the memory.
Status export_memory(const char* data, SharedRange* range);

Status create_shareable_event(Device& device, Ref<Event>* event);
Status export_event(Event& event, aclrtIpcEventHandle* handle);
Status import_event(Device& device, const aclrtIpcEventHandle& handle, Ref<Event>* event);

// A device's number on the machine, which is the same in every process.
int32_t physical_index(int32_t index);

// Binds this thread for good, and gives the context that it had, which may be null.
Status bind_thread(Device& device, aclrtContext* previous);
Status restore_thread(aclrtContext previous);

// Lets each device reach the other's memory, from now on.
Status connect_peers(Device& one, Device& other);

}  // namespace ascendrt
