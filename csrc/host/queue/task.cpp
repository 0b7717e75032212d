#include "host/queue/task.h"

#include <cstdlib>
#include <cstring>
#include <new>

#include "host/kernel/module.h"
#include "host/memory/address_space.h"

namespace ascendrt::host {

constexpr size_t kHeapAlignment = 64;

uint8_t* allocate_arguments(Task& task, size_t size) {
  void* data = aligned_alloc(kHeapAlignment, round_up(size, kHeapAlignment));
  if (data == nullptr) throw std::bad_alloc();
  task.storage = Storage::kHeap;
  task.kernel.outside = {data, size};
  return static_cast<uint8_t*>(data);
}

void patch_arguments(void* arguments, const uint8_t* device_copy,
                     const aclrtPlaceHolderInfo* patches, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(device_copy) + patches[i].dataOffset;
    memcpy(static_cast<uint8_t*>(arguments) + patches[i].addrOffset, &address, sizeof address);
  }
}

}  // namespace ascendrt::host
