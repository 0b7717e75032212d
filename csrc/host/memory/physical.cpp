#include "host/memory/physical.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "host/base/anonymous_file.h"
#include "host/check/observer.h"
#include "host/ipc/share.h"

namespace ascendrt::host {

// Under the memory lock.
struct Physical : Handled {
  Device* device = nullptr;  // null for host memory
  uintptr_t offset = 0;
  size_t size = 0;
  uint32_t references = 0;  // One for the handle, and one for each mapping.
  uint32_t frees_owed = 0;  // The handle goes stale with the last aclrtFreePhysical.
  bool was_mapped = false;
  aclrtPhysicalMemProp properties = {};
  std::shared_ptr<Share> share;  // With one, `offset` means nothing.

  bool is_imported() const { return share != nullptr && share->is_imported(); }
  bool is_followed_by(const Physical& next) const {
    return share == nullptr && next.share == nullptr && offset + size == next.offset;
  }
};

namespace {

// What is left of the process's mappings for everything else, guard pages included.
constexpr long kSpareMappings = 16384;

struct Reservation {
  size_t size;
  Device* device;  // of the first mapping
  bool has_imports;
};

struct VirtualMemory {
  std::map<uintptr_t, Reservation> reservations;
  // By the start of each mapping. An owner that has no entry reads and writes.
  std::map<uintptr_t, std::map<const Device*, int>> accesses;
  int file = -1;
  size_t file_size = 0;
  FreeRanges free_in_file;
  long mappings = 0;  // of the system's, that ours have added
};

VirtualMemory& state = *new VirtualMemory;
HandleTable<Physical, HandleType::kPhysical> physicals;

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
static_assert(kReadWrite == ACL_RT_MEM_ACCESS_FLAGS_READWRITE);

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
    cost -= before->physical->is_followed_by(physical) ? 2 : 1;
  }
  const Region* after = memory.holding(begin + physical.size);
  if (after != nullptr && after->physical != nullptr) {
    cost -= physical.is_followed_by(*after->physical) ? 2 : 1;
  }
  return cost;
}

uintptr_t take_from_file(size_t size) {
  const uintptr_t offset = state.free_in_file.take(size, 1);
  if (offset != FreeRanges::kNone) return offset;
  if (state.file < 0) state.file = create_anonymous_file("ascendrt-device-memory");
  const size_t growth = round_up(size, kGiantPage);
  if (state.file < 0 || ftruncate(state.file, static_cast<off_t>(state.file_size + growth)) != 0) {
    fail(kOutOfMemory, "the file behind physical memory cannot grow: %s", strerror(errno));
  }
  state.free_in_file.give(state.file_size, growth);
  state.file_size += growth;
  return state.free_in_file.take(size, 1);
}

void give_to_file(const Physical& physical) {
  fallocate(state.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            static_cast<off_t>(physical.offset), static_cast<off_t>(physical.size));
  state.free_in_file.give(physical.offset, physical.size);
}

Physical& new_physical(size_t size, Device* device, const aclrtPhysicalMemProp& properties) {
  Physical& physical = physicals.take();
  physical.was_mapped = false;
  physical.device = device;
  physical.size = size;
  physical.references = physical.frees_owed = 1;
  physical.properties = properties;
  return physical;
}

Physical& physical_of(void* handle) {
  return find_or_fail(physicals, handle, "physical memory handle");
}

void release(Physical& physical) {
  if (--physical.references > 0) return;
  if (physical.share == nullptr) give_to_file(physical);
  if (physical.device != nullptr && !physical.is_imported()) {
    physical.device->memory.give_back(physical.size);
  }
  physical.share.reset();
  physicals.recycle(physical);
}

const Region& mapping_at(const void* address) {
  const Region* region = memory.starting_at(address);
  if (region == nullptr || region->physical == nullptr) {
    fail(kInvalid, "%p is not the start of a mapping", address);
  }
  return *region;
}

int access_for(const Region& mapping, const Device* device) {
  if (const auto all = state.accesses.find(mapping.begin); all != state.accesses.end()) {
    if (const auto own = all->second.find(device); own != all->second.end()) return own->second;
  }
  return device == mapping.place.device ? kReadWrite : PROT_NONE;
}

int protection_of(const Region& mapping) {
  int protection = access_for(mapping, mapping.place.device);
  if (protection != PROT_NONE) return protection;
  for (const auto& [device, access] : state.accesses[mapping.begin]) protection |= access;
  return protection;
}

bool show(const Physical& physical, uintptr_t begin, int protection) {
  void* address = reinterpret_cast<void*>(begin);
  if (physical.share != nullptr) {
    return physical.share->map(address, 0, physical.size, protection) != nullptr;
  }
  return mmap(address, physical.size, protection, MAP_SHARED | MAP_FIXED, state.file,
              static_cast<off_t>(physical.offset)) != MAP_FAILED;
}

// Holes stay holes, so that untouched memory still costs no RAM.
bool copy_to(const Share& share, const Physical& physical) {
  const auto first = static_cast<off_t>(physical.offset);
  const off_t end = first + static_cast<off_t>(physical.size);
  for (off_t at = first; (at = lseek(state.file, at, SEEK_DATA)) >= 0 && at < end;) {
    const off_t stop = std::min(end, lseek(state.file, at, SEEK_HOLE));
    lseek(share.descriptor(), static_cast<off_t>(Share::kDataOffset) + at - first, SEEK_SET);
    if (sendfile(share.descriptor(), state.file, &at, stop - at) <= 0) return false;
  }
  return true;
}

void move_to(std::shared_ptr<Share> share, Physical& physical) {
  std::vector<const Region*> mappings;
  for (const auto& [begin, region] : memory.regions) {
    if (region.physical == &physical) mappings.push_back(&region);
  }
  const PageMove moving;
  for (const Region* mapping : mappings) {
    mprotect(reinterpret_cast<void*>(mapping->begin), physical.size,
             protection_of(*mapping) & PROT_READ);
    state.mappings -= mapping_cost(mapping->begin, physical);
  }
  const bool is_copied = copy_to(*share, physical);
  if (is_copied) physical.share = std::move(share);
  for (const Region* mapping : mappings) {
    show(physical, mapping->begin, protection_of(*mapping));
    if (check::enabled()) check::region_shared(*mapping);
    state.mappings += mapping_cost(mapping->begin, physical);
  }
  if (!is_copied) throw std::bad_alloc();
  give_to_file(physical);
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

}  // namespace

void* reserve_addresses(size_t size, uintptr_t wanted) {
  const std::lock_guard hold(memory.lock);
  const uintptr_t begin = memory.space.reserve(size, kHugePage, wanted);
  state.reservations[begin] = {size, nullptr, false};
  memory.changed();
  return reinterpret_cast<void*>(begin);
}

void release_addresses(void* address) {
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
}

void* create_physical(size_t size, Device* device, const aclrtPhysicalMemProp& properties) {
  if (device != nullptr) charge(*device, size);
  try {
    const std::lock_guard hold(memory.lock);
    const uintptr_t offset = take_from_file(size);
    Physical& physical = new_physical(size, device, properties);
    physical.offset = offset;
    return physicals.publish(physical);
  } catch (...) {
    if (device != nullptr) device->memory.give_back(size);
    throw;
  }
}

void* import_physical(uint64_t token, Device& user, bool enable_peer_access) {
  auto share = Share::open(Share::Kind::kPhysical, token);
  const Share::Header& header = share->header();
  Device* device = nullptr;
  if (header.owner != Share::kHostMemory) device = &reach_owner(*share, user, enable_peer_access);
  const std::lock_guard hold(memory.lock);
  Physical& physical = new_physical(header.size, device, header.properties);
  if (device != nullptr) physical.properties.location.id = device->index();
  physical.share = std::move(share);
  return physicals.publish(physical);
}

void* retain_physical(void* mapping) {
  const std::lock_guard hold(memory.lock);
  Physical& physical = *mapping_at(mapping).physical;
  if (physical.frees_owed++ > 0) return physical.handle();
  ++physical.references;
  return physicals.publish(physical);
}

void free_physical(void* handle) {
  const std::lock_guard hold(memory.lock);
  Physical& physical = physical_of(handle);
  if (--physical.frees_owed == 0) release(*physicals.retire(handle));
}

aclrtPhysicalMemProp properties_of(void* handle) {
  const std::lock_guard hold(memory.lock);
  return physical_of(handle).properties;
}

uint64_t export_physical(void* handle, bool to_all) {
  const std::lock_guard hold(memory.lock);
  Physical& physical = physical_of(handle);
  if (physical.share != nullptr) fail(kInvalid, "the handle was imported, or exported already");
  move_to(Share::create(Share::Kind::kPhysical, physical.size, physical.device), physical);
  physical.share->header().properties = physical.properties;
  physical.share->offer(to_all);
  return physical.share->token();
}

void admit_to_physical(uint64_t token, const std::vector<int32_t>& processes) {
  const std::lock_guard hold(memory.lock);
  Share* share = nullptr;
  physicals.for_each([&](const Physical& physical) {
    if (physical.share != nullptr && physical.share->token() == token) share = physical.share.get();
  });
  if (share == nullptr)
    fail(kInvalid, "this process has not exported that handle, or has freed it");
  share->admit(processes);
}

void map_physical(void* address, size_t size, void* handle, int access) {
  const auto begin = reinterpret_cast<uintptr_t>(address);
  const std::lock_guard hold(memory.lock);
  Physical& physical = physical_of(handle);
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
  if (reservation.device != nullptr && reservation.has_imports != physical.is_imported()) {
    fail(kInvalid, "a reservation holds either imported memory or this process's own");
  }
  const long cost = mapping_cost(begin, physical);
  if ((cost > 0 && state.mappings + cost > mapping_budget()) || !show(physical, begin, access)) {
    fail(kOutOfMemory, "the process has too many separate mappings; raise vm.max_map_count");
  }
  state.mappings += cost;
  if (physical.device != nullptr) reservation.device = physical.device;
  reservation.has_imports = physical.is_imported();
  if (access != kReadWrite) state.accesses[begin][physical.device] = access;
  ++physical.references;
  memory.add({begin, size, size, {MemoryKind::kMapped, physical.device}, 0, &physical, false});
  physical.was_mapped = true;
}

bool is_fresh(const Physical& physical) {
  return !physical.was_mapped && physical.share == nullptr;
}

void unmap_physical(void* address) {
  const std::lock_guard hold(memory.lock);
  const Region& region = mapping_at(address);
  Physical& physical = *region.physical;
  if (!AddressSpace::clear(region.begin, region.size)) throw std::bad_alloc();
  state.mappings -= mapping_cost(region.begin, physical);
  state.accesses.erase(region.begin);
  memory.remove(region);
  release(physical);
}

void set_access(void* address, size_t size, const Device* device, int access) {
  const std::lock_guard hold(memory.lock);
  const uintptr_t end = reinterpret_cast<uintptr_t>(address) + size;
  for (auto at = reinterpret_cast<uintptr_t>(address); at < end;) {
    const Region* mapping = memory.holding(at);
    if (mapping == nullptr) fail(kInvalid, "%#zx is not mapped memory", at);
    const uintptr_t stop = std::min(end, mapping->end());
    state.accesses[mapping->begin][device] = access;
    if (mprotect(reinterpret_cast<void*>(at), stop - at, protection_of(*mapping)) != 0) {
      fail(kInvalid, "the access at %p cannot be changed: %s", address, strerror(errno));
    }
    at = stop;
  }
}

int access_of(void* address, const Device* device) {
  const std::lock_guard hold(memory.lock);
  const Region* mapping = memory.holding(reinterpret_cast<uintptr_t>(address));
  if (mapping == nullptr || mapping->physical == nullptr)
    fail(kInvalid, "%p is not mapped memory", address);
  return access_for(*mapping, device);
}

}  // namespace ascendrt::host
