#include "host/memory/allocations.h"

#include <algorithm>
#include <cinttypes>
#include <iterator>

#include "host/check/observer.h"
#include "host/ipc/memory.h"
#include "host/memory/pools.h"

namespace ascendrt::host {

Memory& memory = *new Memory;

namespace {

std::atomic<uint64_t> epoch{1};

// Addresses that are all of one kind.
struct Span {
  bool holds(uintptr_t address, size_t size) const {
    return address >= begin && address < end && size <= end - address;
  }
  uintptr_t begin;
  uintptr_t end;
  Place place;
};

struct RecentSpans {
  uint64_t epoch = 0;
  Span spans[4] = {};
  unsigned next = 0;
};

[[noreturn]] void refuse_range(const void* begin, size_t size, bool writes,
                               const std::string& why) {
  if (check::enabled()) check::range_refused(begin, size, writes);
  fail(kInvalid, "the %zu bytes at %p %s", size, begin, why.c_str());
}

// The gap between regions at an address that is in none, within one arena or outside all.
Span gap_at(uintptr_t address, const AddressSpace::Stretch& stretch) {
  Span gap = {stretch.begin, stretch.end, {MemoryKind::kPageable, nullptr}};
  const auto after = memory.regions.upper_bound(address);
  if (after != memory.regions.end()) gap.end = std::min(gap.end, after->first);
  if (after != memory.regions.begin())
    gap.begin = std::max(gap.begin, std::prev(after)->second.end());
  return gap;
}

Span find_span(const void* begin, size_t size, bool writes) {
  const auto address = reinterpret_cast<uintptr_t>(begin);
  std::unique_lock hold(memory.lock);
  const Region* region = memory.holding(address);
  if (region == nullptr) {
    const AddressSpace::Stretch stretch = memory.space.stretch_at(address);
    if (!stretch.is_ours && size <= stretch.end - address) return gap_at(address, stretch);
    hold.unlock();
    refuse_range(begin, size, writes, "are in no live allocation");
  }
  Span span = {region->begin, region->end(), region->place};
  while (span.place.kind == MemoryKind::kMapped && !span.holds(address, size)) {
    region = memory.holding(span.end);
    if (region == nullptr || region->place.kind != MemoryKind::kMapped) break;
    span.end = region->end();
  }
  hold.unlock();
  if (span.holds(address, size)) return span;
  if (span.place.kind == MemoryKind::kRegistered) return {0, 0, {MemoryKind::kPageable, nullptr}};
  refuse_range(begin, size, writes,
               format("pass the end of their allocation by %zu", size - (span.end - address)));
}

}  // namespace

void Memory::changed() { epoch.fetch_add(1, kRelease); }

void Memory::add(const Region& region) {
  regions.emplace(region.begin, region);
  changed();
  if (check::enabled() && region.place.is_checked()) check::region_added(region);
}

void Memory::remove(const Region& region) {
  if (check::enabled() && region.place.is_checked()) check::region_removed(region);
  const uintptr_t begin = region.begin;
  regions.erase(begin);
  changed();
}

Region* Memory::starting_at(const void* address) {
  const auto found = regions.find(reinterpret_cast<uintptr_t>(address));
  return found == regions.end() ? nullptr : &found->second;
}

Region* Memory::holding(uintptr_t address) {
  const auto after = regions.upper_bound(address);
  if (after == regions.begin()) return nullptr;
  Region& region = std::prev(after)->second;
  return address < region.end() ? &region : nullptr;
}

bool Memory::overlaps(uintptr_t begin, size_t size) const {
  const auto after = regions.lower_bound(begin + size);
  return after != regions.begin() && std::prev(after)->second.end() > begin;
}

Place locate(const void* begin, size_t size, bool writes) {
  RecentSpans& recent = per_thread<RecentSpans>();
  if (const uint64_t current = epoch.load(kAcquire); current != recent.epoch) recent = {current};
  for (const Span& span : recent.spans) {
    if (span.holds(reinterpret_cast<uintptr_t>(begin), size)) return span.place;
  }
  const Span span = find_span(begin, size, writes);
  recent.spans[recent.next++ % std::size(recent.spans)] = span;
  return span.place;
}

bool is_device_memory(const void* begin, size_t size) {
  try {
    return locate(begin, size, false).is_device();
  } catch (const std::exception&) {
    return false;
  }
}

void* add_allocation(size_t size, size_t requested, Place place, size_t charged) {
  const std::lock_guard hold(memory.lock);
  const uintptr_t begin = memory.space.allocate(size);
  memory.add({begin, size, requested, place, charged, nullptr, false});
  return reinterpret_cast<void*>(begin);
}

void free_region(const Region region) {
  memory.remove(region);
  if (region.is_shared) unshare(region);
  if (region.pool != nullptr) forget_pool_block(region);
  memory.space.deallocate(region.begin, region.size);
  if (region.place.is_device()) region.place.device->memory.give_back(region.charged);
}

void* allocate_for_runtime(Device& device, size_t size) {
  return add_allocation(size, size, {MemoryKind::kRuntime, &device}, 0);
}

void free_device_memory(Device& device) {
  if (check::enabled()) check::device_closing(device);
  const std::lock_guard hold(memory.lock);
  close_imports_of(device);
  for (auto entry = memory.regions.begin(); entry != memory.regions.end();) {
    const Region& region = (entry++)->second;
    if (region.place.kind == MemoryKind::kDevice && region.place.device == &device) {
      free_region(region);
    }
  }
}

void charge(Device& device, size_t size) {
  const uint64_t total = settings().memory;
  if (device.memory.take(size, total)) {
    const uint64_t used = device.memory.used();
    uint64_t peak = device.peak_memory.load(kRelaxed);
    while (peak < used && !device.peak_memory.compare_exchange_weak(peak, used)) relax();
    return;
  }
  fail(kOutOfMemory, "%zu bytes are wanted, but device %d has %" PRIu64 " free of %" PRIu64, size,
       device.index(), total - device.memory.used(), total);
}

}  // namespace ascendrt::host
