// The history of each byte: races, and reads of what was never written.
#include "host/check/model.h"
#include "host/check/reports.h"

namespace ascendrt::host::check {
namespace {

constexpr size_t kMostSuspects = 1024;

// Calls visit(index, begin, end) for the range's part in each chunk, until that gives false.
template <class Visit>
void for_each_chunk(size_t offset, size_t size, Visit visit) {
  for (size_t at = offset; at < offset + size; at = (at / kChunkBytes + 1) * kChunkBytes) {
    const auto begin = static_cast<uint32_t>(at % kChunkBytes);
    const auto end =
        static_cast<uint32_t>(std::min<size_t>(begin + offset + size - at, kChunkBytes));
    if (!visit(at / kChunkBytes, begin, end)) return;
  }
}

bool is_same(const Access& one, const Access& other) {
  return one.operation == other.operation && one.use == other.use && one.site == other.site &&
         one.turn.block == other.turn.block && one.turn.phase == other.turn.phase;
}

bool is_atomic(Use use) { return use == Use::kAtomic || use == Use::kAccumulate; }

bool conflicts(Use one, Use other) {
  return one == other ? one == Use::kWrite : !is_atomic(one) || !is_atomic(other);
}

bool is_always_written(const Allocation& allocation) {
  return allocation.starts_written || allocation.born < model().last_unchecked;
}

// A read that lost a race is a race and nothing else, also where races are ignored.
void acquit(const Allocation& allocation, const Operation& one, const Operation& other) {
  const auto raced = [&](const Suspect& suspect) {
    const Operation* reader = suspect.read.operation.get();
    return suspect.allocation.get() == &allocation && (reader == &one || reader == &other);
  };
  auto& all = model().suspects;
  all.erase(std::remove_if(all.begin(), all.end(), raced), all.end());
}

}  // namespace

void record(Allocation& allocation, size_t offset, size_t size, const Access& access, Turn turn,
            std::vector<Overlap>* overlaps) {
  const Operation& now = *access.operation;
  note_use(allocation, access, offset);
  if (allocation.watches != 0 && access.use != Use::kRead && now.stream != nullptr) {
    end_watches(allocation, allocation.begin + offset, size);
  }
  for_each_chunk(offset, size, [&](size_t index, uint32_t begin, uint32_t end) {
    Chunk& chunk = allocation.chunks[index];
    bool merged = false;
    for (size_t at = chunk.entries.size(); at-- > 0;) {
      auto& [earlier, bytes, latest] = chunk.entries[at];
      const Operation& then = *earlier.operation;
      if (is_same(earlier, access)) {
        bytes.add(begin, end);
        latest = access.time;
        merged = true;
        continue;
      }
      if (const uint32_t first = bytes.first_in(begin, end); first != end) {
        const size_t where = index * kChunkBytes + first;
        const bool ordered = now.clock.covers(then.moment);
        if (!ordered && conflicts(earlier.use, access.use)) {
          report_race(allocation, where, earlier, access);
          acquit(allocation, then, now);
        }
        if (overlaps != nullptr && &then == &now && is_news_to(turn, earlier)) {
          for (uint32_t run = first; run != end;) {
            const uint32_t stop = bytes.first_out(run, end);
            overlaps->push_back(
                {earlier, latest, index * kChunkBytes + run, index * kChunkBytes + stop});
            run = stop == end ? end : bytes.first_in(stop, end);
          }
        }
        // What races with the earlier access now races with this one too.
        if (access.use == Use::kWrite || (ordered && earlier.use == access.use)) {
          bytes.remove(begin, end);
        }
      }
      if (bytes.empty() || model().horizon.covers(then.moment)) {
        if (at + 1 != chunk.entries.size()) chunk.entries[at] = std::move(chunk.entries.back());
        chunk.entries.pop_back();
      }
    }
    if (!merged)
      chunk.entries.emplace_back(Chunk::Entry{access, {}, access.time}).bytes.add(begin, end);
    if (access.use != Use::kRead) chunk.written.add(begin, end);
    return true;
  });
}

size_t written_run(const Allocation& allocation, size_t offset, size_t size) {
  if (is_always_written(allocation)) return size;
  size_t run = 0;
  for_each_chunk(offset, size, [&](size_t index, uint32_t begin, uint32_t end) {
    const auto chunk = allocation.chunks.find(index);
    if (chunk == allocation.chunks.end()) return false;
    const uint32_t stop = chunk->second.written.first_out(begin, end);
    run += stop - begin;
    return stop == end;
  });
  return run;
}

bool any_written(const Allocation& allocation, size_t offset, size_t size) {
  bool found = false;
  for_each_chunk(offset, size, [&](size_t index, uint32_t begin, uint32_t end) {
    const auto chunk = allocation.chunks.find(index);
    found = chunk != allocation.chunks.end() && chunk->second.written.first_in(begin, end) != end;
    return !found;
  });
  return found;
}

bool any_access(const Allocation& allocation, size_t offset, size_t size,
                const std::function<bool(const Access&)>& test) {
  bool found = false;
  for_each_chunk(offset, size, [&](size_t index, uint32_t begin, uint32_t end) {
    const auto chunk = allocation.chunks.find(index);
    if (chunk == allocation.chunks.end()) return true;
    for (const auto& [access, bytes, latest] : chunk->second.entries) {
      found = found || (test(access) && bytes.first_in(begin, end) != end);
    }
    return !found;
  });
  return found;
}

bool is_being_written(const Allocation& allocation, size_t offset, size_t size) {
  return any_access(allocation, offset, size, [](const Access& access) {
    return access.use != Use::kRead && !access.operation->ended;
  });
}

void suspect(Allocation& allocation, size_t offset, const Access& read) {
  std::vector<Suspect>& suspects = model().suspects;
  const bool repeats = !suspects.empty() && suspects.back().read.operation == read.operation;
  if (repeats || read.operation->reported || suspects.size() == kMostSuspects) return;
  suspects.push_back({read, allocation.shared_from_this(), offset});
}

// A read that lost a race to its writer looks like one of unwritten memory. So that the finding
// does not depend on who won, it waits for all that was submitted before the host knew of it.
void decide_suspects() {
  Model& state = model();
  const uint64_t oldest = state.unfinished.empty() ? UINT64_MAX : *state.unfinished.begin();
  const auto decide = [&](Suspect& one) {
    if (one.decided_after == 0 && state.host.covers(one.read.operation->moment)) {
      one.decided_after = state.serial;
    }
    if (one.decided_after == 0 || oldest <= one.decided_after) return false;
    report_uninitialized(*one.allocation, one.offset, one.read);
    return true;
  };
  auto& all = state.suspects;
  all.erase(std::remove_if(all.begin(), all.end(), decide), all.end());
}

void check_transfer(const void* begin, size_t size, const Access& access) {
  for (auto address = reinterpret_cast<uintptr_t>(begin); size != 0;) {
    Allocation* allocation = check_bounds(address, size, access);
    if (allocation == nullptr) return;
    const size_t offset = address - allocation->begin;
    const size_t part = std::min(size, allocation->size - offset);
    if (access.use == Use::kRead) {
      const size_t run = written_run(*allocation, offset, part);
      if (run < part) suspect(*allocation, offset + run, access);
    }
    record(*allocation, offset, part, access);
    if (access.operation->reported) return;
    address += part;
    size -= part;
  }
}

}  // namespace ascendrt::host::check
