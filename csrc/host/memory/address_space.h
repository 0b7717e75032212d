// The addresses behind device and pinned memory. They are never given back to the system, so a
// stale pointer is always recognised, and never leads into someone else's memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace ascendrt::host {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kGiantPage = size_t{1} << 30;
// More than any device or address space holds, and far from overflowing when padded.
constexpr size_t kAbsurdSize = size_t{1} << 46;

constexpr size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

size_t page_size();

// Free ranges of some space: best fit, with neighbours merged.
class FreeRanges {
 public:
  static constexpr uintptr_t kNone = UINTPTR_MAX;

  uintptr_t take(size_t size, size_t alignment);
  bool take_at(uintptr_t begin, size_t size);
  // Gives the free range that it became part of.
  std::pair<uintptr_t, size_t> give(uintptr_t begin, size_t size);

 private:
  void insert(uintptr_t begin, size_t size);
  void erase(uintptr_t begin, size_t size);

  std::map<uintptr_t, size_t> by_address_;
  std::set<std::pair<size_t, uintptr_t>> by_size_;
};

// Not thread-safe. Its functions throw std::bad_alloc.
class AddressSpace {
 public:
  // Addresses with nothing behind them; at `wanted`, if that is free.
  uintptr_t reserve(size_t size, size_t alignment, uintptr_t wanted = 0);
  void unreserve(uintptr_t begin, size_t size) { free_.give(begin, size); }

  // Memory that costs RAM only once it is touched.
  uintptr_t allocate(size_t size);
  void deallocate(uintptr_t begin, size_t size);

  // Takes away whatever is behind the addresses, and keeps them.
  static bool clear(uintptr_t begin, size_t size);

  // The arena or the gap between arenas that holds the address.
  struct Stretch {
    uintptr_t begin;
    uintptr_t end;
    bool is_ours;
  };
  Stretch stretch_at(uintptr_t address) const;

 private:
  uintptr_t allocate_pages(size_t size, size_t guard);

  std::map<uintptr_t, uintptr_t> arenas_;  // begin to end
  FreeRanges free_;
  FreeRanges free_small_;
  std::set<uintptr_t> guarded_;
};

}  // namespace ascendrt::host
