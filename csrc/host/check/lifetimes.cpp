// Which memory is live when, and whether its free came after its uses.
#include <cstring>

#include "host/check/model.h"
#include "host/check/reports.h"
#include "host/memory/physical.h"
#include "host/queue/stream.h"

namespace ascendrt::host::check {
namespace {

constexpr size_t kBlockBytes = 32;
constexpr size_t kPoolAlignment = 512;
constexpr size_t kDeadKept = 4096;

// The rest of an allocation is poisoned only in our records, since touching it would commit it.
constexpr size_t kMostPoisoned = size_t{1} << 20;
constexpr int kPoison = 0xFF;

// The last one that begins at or before the address.
Allocation* at_or_before(const Model::Allocations& all, uintptr_t address) {
  const auto after = all.upper_bound(address);
  return after == all.begin() ? nullptr : std::prev(after)->second.get();
}

Allocation* holding(const Model::Allocations& all, uintptr_t address) {
  Allocation* found = at_or_before(all, address);
  return found != nullptr && found->holds(address) ? found : nullptr;
}

Found within(Allocation& allocation, uintptr_t address) {
  return {address < allocation.end() ? Verdict::kInside : Verdict::kOutside, &allocation};
}

Allocation* nearest_block(uintptr_t address) {
  Allocation* before = at_or_before(model().blocks, address);
  const auto after = model().blocks.upper_bound(address);
  if (after == model().blocks.end()) return before;
  const bool after_is_nearer =
      before == nullptr || after->first - address < address - before->end();
  return after_is_nearer ? after->second.get() : before;
}

void check_free(Allocation& allocation, const Allocation::LastUse& use) {
  if (!allocation.safe.covers(use.access.operation->moment)) {
    report_early_free(allocation, use.offset, use.access);
  }
}

void check_free(Allocation& allocation) {
  for (const auto& [actor, use] : allocation.last_uses) check_free(allocation, use);
  allocation.last_uses.clear();
}

// The dead keep their records while work that was submitted in their lifetime is unfinished.
void forget_the_dead() {
  Model& state = model();
  const uint64_t oldest = state.unfinished.empty() ? UINT64_MAX : *state.unfinished.begin();
  size_t& cleared = state.dead_without_chunks;
  for (; cleared < state.dead.size() && state.dead[cleared]->died < oldest; ++cleared) {
    state.dead[cleared]->chunks = std::unordered_map<size_t, Chunk>();
  }
  for (; cleared > kDeadKept; --cleared) state.dead.pop_front();
}

void bury(Model::Allocations& all, Model::Allocations::iterator entry, const Clock& safe) {
  Allocation& allocation = *entry->second;
  if (allocation.watches != 0) end_watches(allocation, 0, SIZE_MAX);
  allocation.died = ++model().serial;
  allocation.freed_at = current_origin();
  allocation.safe = safe;
  if (!allocation.carved) {
    if (allocation.awaited_streams == 0) check_free(allocation);
    model().dead.push_back(entry->second);
  }
  all.erase(entry);
  forget_the_dead();
}

Allocation& add(Model::Allocations& all, uintptr_t begin, size_t size, size_t span, Place place) {
  Allocation& allocation = *(all[begin] = std::make_shared<Allocation>());
  allocation.begin = begin;
  allocation.size = size;
  allocation.span = span;
  if (size > model().largest_allocation) model().largest_allocation = size;
  allocation.place = place;
  allocation.born = ++model().serial;
  allocation.allocated_at = current_origin();
  allocation.starts_written = !place.is_device();  // we do not see the host's stores
  return allocation;
}

void poison(uintptr_t begin, size_t size) {
  std::memset(reinterpret_cast<void*>(begin), kPoison, std::min(size, kMostPoisoned));
}

Found find_holder(uintptr_t address, const Operation& operation) {
  const auto& dead = model().dead;
  for (const auto& captured : operation.stale) {
    if (captured->holds(address)) return {Verdict::kFreed, captured.get()};
  }
  Allocation* region = holding(model().regions, address);
  Allocation* live = live_allocation(address);
  if (live != nullptr && live->born < operation.serial) return within(*live, address);
  const auto died_later = std::partition_point(
      dead.begin(), dead.end(), [&](const auto& one) { return one->died < operation.serial; });
  for (auto one = died_later; one != dead.end(); ++one) {
    if ((*one)->born < operation.serial && (*one)->holds(address)) return within(**one, address);
  }
  // Freed device addresses are not given back to the system, but the host's can be anything now.
  for (auto one = std::make_reverse_iterator(died_later); one != dead.rend(); ++one) {
    const bool ours = (*one)->place.kind != MemoryKind::kRegistered;
    if (ours && (*one)->holds(address)) return {Verdict::kFreed, one->get()};
  }
  if (live != nullptr) return within(*live, address);
  if (region == nullptr) return {Verdict::kForeign, nullptr};
  Allocation* nearest = region->predates ? nullptr : nearest_block(address);
  return nearest != nullptr ? Found{Verdict::kOutside, nearest} : Found{Verdict::kUnknown, region};
}

}  // namespace

Allocation* live_allocation(uintptr_t address) {
  if (Allocation* block = holding(model().blocks, address)) return block;
  Allocation* region = holding(model().regions, address);
  return region != nullptr && !region->carved ? region : nullptr;
}

Found find(uintptr_t address, const Operation& operation) {
  const Found found = find_holder(address, operation);
  if (found.verdict == Verdict::kInside || found.verdict == Verdict::kUnknown) return found;
  // Just before an allocation, the fault is a kernel's index, whatever lies or once lay there.
  if (model().running_kernels.count(&operation) == 0) return found;
  const Found next = find_holder(round_up(address + 1, kBlockBytes), operation);
  if (next.verdict != Verdict::kInside || !next.allocation->place.is_device()) return found;
  const bool overruns = found.verdict == Verdict::kOutside &&
                        address - found.allocation->end() < next.allocation->begin - address;
  return overruns ? found : Found{Verdict::kOutside, next.allocation};
}

Allocation* check_bounds(uintptr_t address, size_t size, const Access& access, bool whole_blocks) {
  const auto [verdict, allocation] = find(address, *access.operation);
  if (verdict == Verdict::kForeign || verdict == Verdict::kUnknown) return nullptr;
  if (verdict == Verdict::kFreed) {
    report_use_after_free(*allocation, address, access);
    return nullptr;
  }
  const size_t room = whole_blocks ? round_up(allocation->size, kBlockBytes) : allocation->size;
  const size_t offset = address - allocation->begin;
  const bool fits = offset < room && size <= room - offset;
  // Mapped pages that follow each other are one range.
  const bool goes_on = verdict == Verdict::kInside && !allocation->pooled &&
                       allocation->place.kind == MemoryKind::kMapped &&
                       holding(model().regions, address + size - 1) != nullptr;
  if (!fits && !goes_on) report_out_of_bounds(*allocation, address, size, access);
  return verdict == Verdict::kInside ? allocation : nullptr;
}

void note_use(Allocation& allocation, const Access& access, size_t offset) {
  const bool is_judged = allocation.died != UINT64_MAX && allocation.awaited_streams == 0;
  if (is_judged) return check_free(allocation, {access, offset});
  Allocation::LastUse& last = allocation.last_uses[access.operation->moment.actor];
  if (last.access.operation != access.operation) last = {access, offset};
}

void operation_ended(Operation& operation) {
  for (const auto& allocation : std::exchange(operation.releases, {})) {
    allocation->safe.join(operation.clock);
    if (--allocation->awaited_streams == 0) check_free(*allocation);
  }
  forget_the_dead();
}

void block_allocated(uintptr_t begin, size_t size) {
  Allocation* first = holding(model().regions, begin);
  if (first == nullptr) return;
  // Queued work may still use the block's earlier life, and that of older memory is not known.
  bool is_idle = model().unfinished.empty();
  for (auto at = model().regions.find(first->begin);
       at != model().regions.end() && at->first < begin + size + kBlockBytes; ++at) {
    if (at->first == first->begin || first->place.kind == MemoryKind::kMapped) {
      at->second->carved = true;
      is_idle &= !at->second->predates;
    }
  }
  const size_t span = round_up(size + kBlockBytes, kPoolAlignment);
  add(model().blocks, begin, size, span, first->place).pooled = true;
  if (is_idle && first->place.is_device()) poison(begin, size);
}

void block_freed(uintptr_t begin, void* const* handles, size_t count) {
  const auto entry = model().blocks.find(begin);
  if (entry == model().blocks.end()) return;
  Clock safe = model().pool;
  for (size_t at = 0; at < count; ++at) {
    const auto stream = model().streams.find(streams.find(handles[at]));
    if (stream == model().streams.end() || stream->second.recent.empty()) continue;
    Operation& tail = *stream->second.recent.rbegin()->second;
    if (tail.ended) {
      safe.join(tail.clock);
    } else {
      tail.releases.push_back(entry->second);
      ++entry->second->awaited_streams;
    }
  }
  bury(model().blocks, entry, safe);
}

void adopt_region(const Region& region, bool predates) {
  Allocation& allocation =
      add(model().regions, region.begin, region.requested, region.size, region.place);
  allocation.predates = predates;
  allocation.internal = predates || caller().polling || region.place.kind == MemoryKind::kRuntime;
  allocation.starts_written |= allocation.internal || region.place.kind == MemoryKind::kImported;
  if (region.physical == nullptr) {
    if (!allocation.starts_written) poison(region.begin, region.size);
  } else if (!is_fresh(*region.physical)) {
    // These pages can be written at another address, which no record of this one would show.
    allocation.starts_written = true;
    if (predates) return;
    for (const auto& [begin, other] : memory.regions) {
      if (other.physical != region.physical) continue;
      if (Allocation* alias = holding(model().regions, begin)) alias->starts_written = true;
    }
  }
}

void region_added(const Region& region) {
  const std::lock_guard hold(model().lock);
  adopt_region(region, false);
}

void region_removed(const Region& region) {
  const std::lock_guard hold(model().lock);
  region_freed(region.begin, caller().polling ? model().pool : model().host);
}

void region_freed(uintptr_t begin, const Clock& safe) {
  const auto entry = model().regions.find(begin);
  if (entry != model().regions.end()) bury(model().regions, entry, safe);
}

void region_shared(const Region& region) {
  const std::lock_guard hold(model().lock);
  if (Allocation* allocation = holding(model().regions, region.begin))
    allocation->starts_written = true;
}

// A pool's blocks belong to objects that free them, so only the driver's allocations can leak.
void report_leaks(const Device* device) {
  std::map<std::pair<std::string, bool>, std::vector<const Allocation*>> by_line;
  for (const auto& [begin, region] : model().regions) {
    const bool is_owned =
        region->place.kind == MemoryKind::kDevice || region->place.kind == MemoryKind::kPinned;
    if (!is_owned || region->internal || region->carved) continue;
    if (device != nullptr && region->place.device != device) continue;
    by_line[{line_of(region->allocated_at), region->place.is_device()}].push_back(region.get());
  }
  for (const auto& [line, leaked] : by_line) {
    if (!line.first.empty()) {
      report_leak(leaked);
      continue;
    }
    for (const Allocation* each : leaked) report_leak({each});
  }
}

void free_refused(const void* pointer) {
  const std::lock_guard hold(model().lock);
  const auto begin = reinterpret_cast<uintptr_t>(pointer);
  const Access free{host_operation("a second free"), Use::kWrite, {}};
  const auto [verdict, allocation] = find(begin, *free.operation);
  if (verdict != Verdict::kFreed || allocation->begin != begin || allocation->pooled) return;
  // Closing an import is not a free. Freeing one, before or afterwards, only gives an error code.
  if (allocation->place.kind != MemoryKind::kImported) report_double_free(*allocation, free);
}

void device_closing(Device& device) {
  const std::lock_guard hold(model().lock);
  report_leaks(&device);
}

}  // namespace ascendrt::host::check
