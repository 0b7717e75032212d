// The records that describe a pool's memory. None of them lives in that memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "driver/call_stack.h"
#include "runtime/resource.h"

namespace ascendrt {

class Block;
class CachingAllocator;
class PendingList;

constexpr size_t kMiB = size_t{1} << 20U;

// Every block starts on a multiple of this, and spans one.
constexpr size_t kGranule = 512;

// aclrtMalloc leaves this much after each allocation, and kernels rely on it.
constexpr size_t kTailPad = 32;

// Leaves room for padding and rounding.
constexpr size_t kLargestRequest = PTRDIFF_MAX - 1024 * kMiB;

// `unit` is a power of two.
constexpr size_t round_down(size_t size, size_t unit) { return size & ~(unit - 1); }
constexpr size_t round_up(size_t size, size_t unit) { return round_down(size + unit - 1, unit); }

constexpr size_t span_for(size_t size) { return round_up(size + kTailPad, kGranule); }

// Small blocks are kept apart, so that a long-lived one does not cut a large hole in two.
enum Zone : uint8_t { kSmall, kLarge, kZoneCount };

constexpr Zone zone_for(size_t span) { return span <= kMiB ? kSmall : kLarge; }
constexpr Zone other_zone(Zone zone) { return zone == kSmall ? kLarge : kSmall; }

// One physical handle of whole pages, which is mapped and unmapped as a whole.
struct Extent {
  aclrtDrvMemHandle handle = nullptr;
  size_t size = 0;
  char* data = nullptr;  // where it is mapped
};

// One driver allocation, or a reserved range of addresses into which pages are mapped.
struct Segment {
  bool is_range() const { return page_size != 0; }

  // Has no handle where nothing is mapped.
  Extent extent_at(const char* address) const {
    const size_t page = (address - base) / page_size;
    return page < pages.size() ? pages[page] : Extent{};
  }

  void* reservation = nullptr;  // as the driver gave it
  char* base = nullptr;
  size_t size = 0;
  Zone zone = kSmall;
  size_t page_size = 0;
  std::vector<Extent> pages;  // the extent of each page, up to the last that was ever mapped
  Block* first = nullptr;
};

// A piece of a segment. The pieces cover it, and are linked in the order of their addresses.
class alignas(64) Block final : public Allocation {
 public:
  enum State : uint8_t {
    kLive,
    kIdle,      // It is free, and anybody may have it.
    kPending,   // It is free, but the work up to `mark` may still touch it.
    kShared,    // It is free, but work on several streams may still touch it.
    kUnmapped,  // It is addresses with no pages.
    kClaimed,   // It is set aside for a moment, and is in no index.
  };

  char* end() const { return data + span; }
  bool is_whole_segment() const { return before == nullptr && after == nullptr; }

  // The hole that can grow without end, perhaps through one more of another kind.
  bool is_frontier() const {
    const Block* next = after;
    if (next != nullptr && (next->state == kIdle || next->state == kPending)) next = next->after;
    return next != nullptr && next->state == kUnmapped && next->after == nullptr;
  }

  void prefetch() const {
    __builtin_prefetch(&data);
    __builtin_prefetch(&span);
    __builtin_prefetch(&mark);
  }

  // One cache line has all that a neighbour or an index looks at.

  size_t span = 0;
  Block* before = nullptr;
  Block* after = nullptr;
  State state = kClaimed;
  Zone zone = kSmall;
  uint32_t visit = 0;  // the latest search that looked at it
  Block* older = nullptr;
  Block* newer = nullptr;
  CachingAllocator* owner = nullptr;

  Mark mark;
  const Timeline* stream = nullptr;  // for which it was allocated
  const CallStack* stack = nullptr;
  Segment* segment = nullptr;
  std::array<PendingList*, 2> lists{};  // the pending lists that it is in
  std::array<uint32_t, 2> positions{};  // its place in each of them

 private:
  void dispose() override;
};

}  // namespace ascendrt
