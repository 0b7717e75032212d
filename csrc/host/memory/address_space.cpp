#include "host/memory/address_space.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <new>

namespace ascendrt::host {
namespace {

constexpr size_t kArena = size_t{1} << 30;
// Smaller allocations share a mapping, but never a page, since any of them may be exported.
constexpr size_t kSmall = size_t{64} << 10;
// A guard page costs two of the process's mappings; without one, neighbours merge into one.
constexpr size_t kMaxGuarded = 4096;
constexpr int kLazy = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

// Under `ulimit -v`, spare address space is taken from the program.
size_t arena_unit() {
  rlimit most{};
  const bool is_limited = getrlimit(RLIMIT_AS, &most) == 0 && most.rlim_cur != RLIM_INFINITY;
  return is_limited ? kArena / 64 : kArena;
}

void* pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }

}  // namespace

size_t page_size() { return static_cast<size_t>(getpagesize()); }

void FreeRanges::insert(uintptr_t begin, size_t size) {
  if (size == 0) return;
  by_address_.emplace(begin, size);
  by_size_.emplace(size, begin);
}

void FreeRanges::erase(uintptr_t begin, size_t size) {
  by_address_.erase(begin);
  by_size_.erase({size, begin});
}

uintptr_t FreeRanges::take(size_t size, size_t alignment) {
  auto fit = by_size_.lower_bound({size, 0});
  if (fit != by_size_.end() && round_up(fit->second, alignment) + size > fit->second + fit->first) {
    fit = by_size_.lower_bound({size + alignment, 0});
  }
  if (fit == by_size_.end()) return kNone;
  const uintptr_t begin = round_up(fit->second, alignment);
  take_at(begin, size);
  return begin;
}

bool FreeRanges::take_at(uintptr_t begin, size_t size) {
  const auto after = by_address_.upper_bound(begin);
  if (after == by_address_.begin()) return false;
  const auto [first, length] = *std::prev(after);
  if (begin - first > length || size > first + length - begin) return false;
  erase(first, length);
  insert(first, begin - first);
  insert(begin + size, first + length - begin - size);
  return true;
}

std::pair<uintptr_t, size_t> FreeRanges::give(uintptr_t begin, size_t size) {
  if (const auto next = by_address_.find(begin + size); next != by_address_.end()) {
    size += next->second;
    erase(next->first, next->second);
  }
  if (const auto after = by_address_.lower_bound(begin); after != by_address_.begin()) {
    const auto [first, length] = *std::prev(after);
    if (first + length == begin) {
      erase(first, length);
      begin = first;
      size += length;
    }
  }
  insert(begin, size);
  return {begin, size};
}

uintptr_t AddressSpace::reserve(size_t size, size_t alignment, uintptr_t wanted) {
  if (wanted != 0 && free_.take_at(wanted, size)) return wanted;
  if (wanted == 0) {
    if (const uintptr_t begin = free_.take(size, alignment); begin != FreeRanges::kNone) {
      return begin;
    }
  }
  const size_t length = round_up(size + alignment, arena_unit());
  void* arena = mmap(pointer(wanted), length, PROT_NONE, kLazy, -1, 0);
  if (arena == MAP_FAILED) throw std::bad_alloc();
  const auto first = reinterpret_cast<uintptr_t>(arena);
  if (wanted != 0 && first != wanted) {
    munmap(arena, length);
    return reserve(size, alignment);
  }
  arenas_.emplace(first, first + length);
  free_.give(first, length);
  const uintptr_t begin = round_up(first, alignment);
  free_.take_at(begin, size);
  return begin;
}

uintptr_t AddressSpace::allocate_pages(size_t size, size_t guard) {
  const uintptr_t begin = reserve(size + guard, page_size());
  if (mprotect(pointer(begin), size, PROT_READ | PROT_WRITE) != 0) {
    unreserve(begin, size + guard);
    throw std::bad_alloc();
  }
  return begin;
}

uintptr_t AddressSpace::allocate(size_t size) {
  if (size >= kSmall) {
    const bool guarded = guarded_.size() < kMaxGuarded;
    const uintptr_t begin = allocate_pages(round_up(size, page_size()), guarded ? page_size() : 0);
    if (guarded) guarded_.insert(begin);
    return begin;
  }
  size = round_up(size, page_size());
  const uintptr_t begin = free_small_.take(size, 1);
  if (begin != FreeRanges::kNone) return begin;
  free_small_.give(allocate_pages(kHugePage, 0), kHugePage);
  return free_small_.take(size, 1);
}

void AddressSpace::deallocate(uintptr_t begin, size_t size) {
  if (size >= kSmall) {
    size = round_up(size, page_size());
    clear(begin, size);
    unreserve(begin, size + guarded_.erase(begin) * page_size());
    return;
  }
  // One huge page's worth stays, so that allocating and freeing in turn makes no system call.
  const auto [first, length] = free_small_.give(begin, round_up(size, page_size()));
  const uintptr_t spare = round_up(first + kHugePage, page_size());
  if (spare + kHugePage > first + length) return;
  free_small_.take_at(spare, kHugePage);
  clear(spare, kHugePage);
  unreserve(spare, kHugePage);
}

bool AddressSpace::clear(uintptr_t begin, size_t size) {
  return mmap(pointer(begin), size, PROT_NONE, kLazy | MAP_FIXED, -1, 0) != MAP_FAILED;
}

AddressSpace::Stretch AddressSpace::stretch_at(uintptr_t address) const {
  const auto after = arenas_.upper_bound(address);
  Stretch gap = {0, after == arenas_.end() ? UINTPTR_MAX : after->first, false};
  if (after == arenas_.begin()) return gap;
  const auto [begin, end] = *std::prev(after);
  if (address < end) return {begin, end, true};
  gap.begin = end;
  return gap;
}

}  // namespace ascendrt::host
