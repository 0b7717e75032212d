#include "host/check/block_races.h"

#include <algorithm>
#include <cstring>

#include "host/base/guard.h"
#include "host/check/reports.h"

namespace ascendrt::host::check {
namespace {

constexpr size_t kMostSights = 16;

const char* memory_at(uintptr_t address) { return reinterpret_cast<const char*>(address); }

bool is_zero(const char* bytes, size_t size) {
  return std::all_of(bytes, bytes + size, [](char byte) { return byte == 0; });
}

}  // namespace

bool BlockRaces::Block::has_seen(uint64_t time) const {
  const auto is_late_enough = [time](const Sight& sight) { return sight.time >= time; };
  return seen_atomically >= time || std::any_of(sights.begin(), sights.end(), is_late_enough);
}

void BlockRaces::see(Block& block, Sight sight) {
  std::vector<Sight>& sights = block.sights;
  const auto is_same = [&sight](const Sight& other) {
    return other.span.begin == sight.span.begin;
  };
  const auto is_older = [](const Sight& one, const Sight& other) { return one.time < other.time; };
  auto place = std::find_if(sights.begin(), sights.end(), is_same);
  if (place == sights.end() && sights.size() < kMostSights) return sights.push_back(sight);
  if (place == sights.end()) place = std::min_element(sights.begin(), sights.end(), is_older);
  if (place->time <= sight.time) *place = sight;
}

void BlockRaces::end_launch() {
  blocks_.clear();
  changed_.clear();
  written_.clear();
  accumulated_.clear();
  channels_.clear();
}

void BlockRaces::observe(uint32_t block, uint32_t channel) {
  if (blocks_.empty()) return;
  blocks_[block].seen_atomically = std::max(blocks_[block].seen_atomically, channels_[channel]);
}

void BlockRaces::record(Allocation& allocation, size_t offset, size_t size, Access access,
                        Turn turn) {
  if (blocks_.empty()) return check::record(allocation, offset, size, access);
  if (access.use != Use::kRead) {
    access.turn = turn;
    access.time = time_;
    const bool is_known = std::count(changed_.begin(), changed_.end(), &allocation) != 0;
    if (!is_known) changed_.push_back(&allocation);
  }
  overlaps_.clear();
  check::record(allocation, offset, size, access, turn, &overlaps_);
  Block& block = blocks_[turn.block];
  for (const Overlap& overlap : overlaps_) {
    const Span span{allocation.begin + overlap.offset, allocation.begin + overlap.end};
    const Use earlier = overlap.earlier.use;
    if (access.use == Use::kRead && earlier == Use::kWrite && !access.polls) {
      see(block, {span, overlap.latest});
    } else if (access.use == Use::kRead || access.use == Use::kAtomic) {
      block.seen_atomically = std::max(block.seen_atomically, overlap.latest);
    } else if (overlap.earlier.turn.block != turn.block && earlier != Use::kAtomic &&
               (earlier == Use::kWrite || access.use == Use::kWrite)) {
      // A plain write beside a scalar atomic is how flags and locks are set, so that is no
      // conflict.
      conflicts_.push_back({span, &allocation, overlap.earlier, access});
    }
  }
  const Span whole{allocation.begin + offset, allocation.begin + offset + size};
  if (access.use == Use::kWrite) return writes_.push_back(whole);
  if (access.use == Use::kRead) return;
  ++time_;
  if (access.use != Use::kAccumulate) return;
  before_accumulation_.resize(size);
  const auto keep = [&] { std::memcpy(before_accumulation_.data(), memory_at(whole.begin), size); };
  if (try_access(keep)) accumulation_ = whole;
}

bool BlockRaces::sees_others(const Allocation& allocation, size_t offset, size_t size,
                             const Access& read, Turn turn) const {
  if (std::count(changed_.begin(), changed_.end(), &allocation) == 0) return false;
  return any_access(allocation, offset, size, [&](const Access& earlier) {
    return earlier.operation == read.operation && is_unordered_with(turn, earlier);
  });
}

// Calls visit(kept bytes, address, size) for each chunk's part.
template <class Visit>
void BlockRaces::for_each_part(Bytes& bytes, Span span, Visit visit) {
  for (uintptr_t at = span.begin, stop = 0; at < span.end; at = stop) {
    stop = std::min(span.end, (at / kChunkBytes + 1) * kChunkBytes);
    visit(&bytes[at / kChunkBytes][at % kChunkBytes], at, stop - at);
  }
}

bool BlockRaces::sets_or_clears_a_flag(const Conflict& conflict) {
  if (conflict.earlier.use != conflict.later.use) return false;
  bool was_clear = true;
  for_each_part(written_, conflict.span, [&](const char* kept, uintptr_t, size_t size) {
    was_clear = was_clear && is_zero(kept, size);
  });
  return was_clear ||
         is_zero(memory_at(conflict.span.begin), conflict.span.end - conflict.span.begin);
}

// Where the order of the two matters, or 0. Adding a padding of zeros changes nothing.
uintptr_t BlockRaces::first_difference(const Conflict& conflict) {
  const bool both_write = conflict.earlier.use == conflict.later.use;
  uintptr_t first = 0;
  Bytes& bytes = both_write ? written_ : accumulated_;
  for_each_part(bytes, conflict.span, [&](const char* kept, uintptr_t address, size_t size) {
    for (size_t at = 0; at < size && first == 0; ++at) {
      if (kept[at] != (both_write ? *memory_at(address + at) : 0)) first = address + at;
    }
  });
  return first;
}

void BlockRaces::note_accumulation() {
  const Span span = std::exchange(accumulation_, {});
  for_each_part(accumulated_, span, [&](char* changed, uintptr_t address, size_t size) {
    const char* before = &before_accumulation_[address - span.begin];
    for (size_t at = 0; at < size; ++at) {
      changed[at] = static_cast<char>(changed[at] | (before[at] ^ *memory_at(address + at)));
    }
  });
}

void BlockRaces::judge(Block& block) {
  const auto is_harmless = [&](const Conflict& conflict) {
    return first_difference(conflict) == 0 ||
           (block.has_seen(conflict.earlier.time) && sets_or_clears_a_flag(conflict));
  };
  conflicts_.erase(std::remove_if(conflicts_.begin(), conflicts_.end(), is_harmless),
                   conflicts_.end());
  std::vector<Sight>& sights = block.sights;
  for (const Conflict& conflict : conflicts_) {
    const auto is_data = [&conflict](const Sight& sight) {
      return sight.span.overlaps(conflict.span);
    };
    sights.erase(std::remove_if(sights.begin(), sights.end(), is_data), sights.end());
  }
  for (const Conflict& conflict : conflicts_) {
    if (block.has_seen(conflict.earlier.time)) continue;
    const size_t offset = first_difference(conflict) - conflict.allocation->begin;
    return report_block_race(*conflict.allocation, offset, conflict.earlier, conflict.later);
  }
}

void BlockRaces::end_stretch(uint32_t block) {
  ++time_;
  if (writes_.empty() && accumulation_.end == 0) return conflicts_.clear();
  try_access([&] {
    note_accumulation();
    judge(blocks_[block]);
    for (const Span& write : writes_) {
      for_each_part(written_, write, [this](char* kept, uintptr_t address, size_t size) {
        std::memcpy(kept, memory_at(address), size);
        const auto chunk = accumulated_.find(address / kChunkBytes);
        if (chunk != accumulated_.end())
          std::memset(&chunk->second[address % kChunkBytes], 0, size);
      });
    }
  });
  conflicts_.clear();
  writes_.clear();
}

}  // namespace ascendrt::host::check
