#include "host/check/rivals.h"

#include <algorithm>
#include <cstring>

#include "host/base/guard.h"
#include "host/check/reports.h"

namespace ascendrt::host::check {
namespace {

bool contains(const std::vector<const Allocation*>& all, const Allocation& one) {
  return std::find(all.begin(), all.end(), &one) != all.end();
}

void add_once(std::vector<const Allocation*>& all, const Allocation& one) {
  if (!contains(all, one)) all.push_back(&one);
}

}  // namespace

const Rivals::Channel* Rivals::Block::find(const Allocation& flags) const {
  for (const Channel& each : channels) {
    if (each.flags == &flags) return &each;
  }
  return nullptr;
}

Rivals::Channel& Rivals::Block::channel(const Allocation& flags) {
  const Channel* known = find(flags);
  return known != nullptr ? channels[known - channels.data()]
                          : channels.emplace_back(Channel{&flags, {}, {}, false});
}

void Rivals::end_launch() {
  blocks_.clear();
  changed_.clear();
  values_.clear();
}

void Rivals::change(Allocation& allocation, size_t offset, size_t size, const Access& access) {
  overlaps_.clear();
  record(allocation, offset, size, access, blocks_.empty() ? nullptr : &overlaps_);
  if (blocks_.empty()) return;
  for (const Overlap& overlap : overlaps_) {
    if (is_handed_over(allocation, overlap, access.block)) continue;
    if (overlap.earlier.use == access.use) {
      rivals_.push_back({overlap, &allocation, access});
    } else {
      report_rival_blocks(allocation, overlap.offset, overlap.earlier, access);
    }
  }
  Block& block = blocks_[access.block];
  const Span span{allocation.begin + offset, allocation.begin + offset + size, access.use};
  add_once(changed_, allocation);
  if (block.has_released && access.use != Use::kAtomic) block.changes.push_back(span);
  if (access.use == Use::kWrite) {
    writes_.push_back(span);
    return add_once(written_, allocation);
  }
  Channel& channel = block.channel(allocation);
  channel.atomic_release = block.changes.size();
  channel.acquired |= access.use == Use::kAtomic;  // an accumulating copy gives nothing back
  block.has_released = true;
}

bool Rivals::sees_flag(const Allocation& allocation, size_t offset, size_t size,
                       const Access& read) const {
  if (!contains(changed_, allocation)) return false;
  const Channel* channel = blocks_[read.block].find(allocation);
  if (channel != nullptr && channel->acquired) return false;
  return any_access(allocation, offset, size, [&read](const Access& earlier) {
    return earlier.operation == read.operation && earlier.use != Use::kRead &&
           earlier.phase == read.phase &&
           (earlier.use != Use::kWrite || earlier.block != read.block);
  });
}

void Rivals::acquire(uint32_t block, const Allocation& flags) {
  blocks_[block].channel(flags).acquired = true;
}

// What the block saw before says nothing of what others write after.
void Rivals::pass_barrier(uint32_t block) {
  if (blocks_.empty()) return;
  for (Channel& channel : blocks_[block].channels) channel.acquired = false;
}

bool Rivals::is_handed_over(const Allocation& allocation, const Overlap& overlap,
                            uint32_t later) const {
  const Block& earlier = blocks_[overlap.earlier.block];
  const uintptr_t begin = allocation.begin + overlap.offset;
  const auto covers = [&](std::optional<size_t> release) {
    return release.has_value() &&
           std::none_of(earlier.changes.begin() + static_cast<ptrdiff_t>(*release),
                        earlier.changes.end(), [&](const Span& span) {
                          return span.use == overlap.earlier.use &&
                                 span.begin < begin + overlap.size && begin < span.end;
                        });
  };
  return std::any_of(earlier.channels.begin(), earlier.channels.end(), [&](const Channel& sent) {
    const Channel* seen = blocks_[later].find(*sent.flags);
    if (seen == nullptr || !seen->acquired) return false;
    // A plain flag beside the data would look just like a racing `*sum += x`.
    return covers(sent.atomic_release) || (sent.flags != &allocation && covers(sent.plain_release));
  });
}

void Rivals::end_turn(uint32_t index) {
  if (written_.empty()) return;
  try_access([this] {
    compare_values();
    remember_values();
  });
  // The order of one turn's plain writes is not known, so each may be the flag for all.
  Block& block = blocks_[index];
  for (const Allocation* flags : written_)
    block.channel(*flags).plain_release = block.changes.size();
  block.has_released = true;
  rivals_.clear();
  writes_.clear();
  written_.clear();
}

char& Rivals::value_at(uintptr_t address) {
  return values_[address / kChunkBytes][address % kChunkBytes];
}

void Rivals::compare_values() {
  for (const Rival& rival : rivals_) {
    const size_t end = rival.overlap.offset + rival.overlap.size;
    for (size_t offset = rival.overlap.offset; offset < end; ++offset) {
      const uintptr_t address = rival.allocation->begin + offset;
      if (value_at(address) == *reinterpret_cast<const char*>(address)) continue;
      return report_rival_blocks(*rival.allocation, offset, rival.overlap.earlier, rival.later);
    }
  }
}

void Rivals::remember_values() {
  for (const Span& write : writes_) {
    for (uintptr_t at = write.begin, stop = 0; at < write.end; at = stop) {
      stop = std::min(write.end, (at / kChunkBytes + 1) * kChunkBytes);
      std::memcpy(&value_at(at), reinterpret_cast<const void*>(at), stop - at);
    }
  }
}

}  // namespace ascendrt::host::check
