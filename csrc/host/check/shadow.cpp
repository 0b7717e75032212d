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
          access.operation->raced = true;
        }
        if (overlaps != nullptr && &then == &now && is_unordered_with(turn, earlier)) {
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
    if (access.use == Use::kWrite) chunk.junk.remove(begin, end);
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

size_t defined_run(const Allocation& allocation, size_t offset, size_t size) {
  if (is_always_written(allocation)) return size;
  size_t run = 0;
  for_each_chunk(offset, size, [&](size_t index, uint32_t begin, uint32_t end) {
    const auto chunk = allocation.chunks.find(index);
    if (chunk == allocation.chunks.end()) return false;
    const uint32_t stop = std::min(chunk->second.written.first_out(begin, end),
                                   chunk->second.junk.first_in(begin, end));
    run += stop - begin;
    return stop == end;
  });
  return run;
}

Parts unwritten_parts(const Allocation& allocation, size_t offset, size_t size, bool with_junk) {
  Parts parts;
  if (is_always_written(allocation)) return parts;
  const Chunk untouched;
  for_each_chunk(offset, size, [&](size_t index, uint32_t begin, uint32_t end) {
    const auto found = allocation.chunks.find(index);
    const Chunk& chunk = found != allocation.chunks.end() ? found->second : untouched;
    const ByteMask& junk = with_junk ? chunk.junk : untouched.junk;
    while (begin != end) {
      const uint32_t first =
          std::min(chunk.written.first_out(begin, end), junk.first_in(begin, end));
      if (first == end) break;
      begin = std::max(chunk.written.first_in(first, end), junk.first_out(first, end));
      const size_t base = index * kChunkBytes;
      if (parts.empty() || parts.back().second != base + first) parts.emplace_back(base + first, 0);
      parts.back().second = base + begin;
    }
    return true;
  });
  return parts;
}

void mark_junk(Allocation& allocation, size_t offset, size_t size) {
  for_each_chunk(offset, size, [&](size_t index, uint32_t begin, uint32_t end) {
    allocation.chunks[index].junk.add(begin, end);
    return true;
  });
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

void suspect(Allocation& allocation, size_t offset, const Access& read, const std::string& use) {
  std::vector<Suspect>& suspects = model().suspects;
  const bool repeats = !suspects.empty() && suspects.back().read.operation == read.operation;
  if (repeats || read.operation->reported || suspects.size() == kMostSuspects) return;
  suspects.push_back({read, allocation.shared_from_this(), offset, use});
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
    report_uninitialized(*one.allocation, one.offset, one.read, one.use);
    return true;
  };
  auto& all = state.suspects;
  all.erase(std::remove_if(all.begin(), all.end(), decide), all.end());
}

namespace {

// Calls visit(allocation, offset, size, bytes before) for each part, before it is recorded.
template <class Visit>
void transfer(const void* begin, size_t size, const Access& access, Visit visit) {
  for (size_t done = 0; done != size;) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(begin) + done;
    Allocation* allocation = check_bounds(address, size - done, access);
    if (allocation == nullptr) return;
    const size_t offset = address - allocation->begin;
    const size_t part = std::min(size - done, allocation->size - offset);
    visit(*allocation, offset, part, done);
    record(*allocation, offset, part, access);
    if (access.operation->reported) return;
    done += part;
  }
}

// What a copy's source lacks, by offsets in the copy.
struct Gaps {
  Parts unwritten;
  Parts undefined;  // those, and the junk
};

void carry(const Gaps& gaps, uintptr_t to, const Operation& copy) {
  const auto for_each_part = [&](const Parts& parts, auto change) {
    for (const auto& [begin, end] : parts) {
      const auto [verdict, allocation] = find(to + begin, copy);
      if (verdict != Verdict::kInside) continue;
      const size_t offset = to + begin - allocation->begin;
      for_each_chunk(offset, std::min(end - begin, allocation->size - offset),
                     [&, target = allocation](size_t index, uint32_t first, uint32_t stop) {
                       change(target->chunks[index], first, stop);
                       return true;
                     });
    }
  };
  for_each_part(gaps.undefined,
                [](Chunk& chunk, uint32_t begin, uint32_t end) { chunk.junk.add(begin, end); });
  for_each_part(gaps.unwritten, [](Chunk& chunk, uint32_t begin, uint32_t end) {
    chunk.written.remove(begin, end);
  });
}

}  // namespace

void check_transfer(const void* begin, size_t size, const Access& access) {
  transfer(begin, size, access, [&](Allocation& allocation, size_t offset, size_t part, size_t) {
    if (access.use != Use::kRead) return;
    const size_t run = written_run(allocation, offset, part);
    if (run < part) suspect(allocation, offset + run, access);
  });
}

void check_copied(void* to, const void* from, size_t size, const std::shared_ptr<Operation>& copy) {
  const auto target = reinterpret_cast<uintptr_t>(to);
  const Found found = find(target, *copy);
  const bool stays = found.verdict == Verdict::kInside && found.allocation->place.is_device();
  const Access read{copy, Use::kRead, {}};
  Gaps gaps;
  transfer(from, size, read, [&](Allocation& source, size_t offset, size_t part, size_t done) {
    const size_t run =
        stays ? defined_run(source, offset, part) : written_run(source, offset, part);
    if (run == part) return;
    if (!stays) {
      // The host's use of the bytes is not seen. A pool's block has the exact size of an array,
      // which is all meant to be read; a driver's allocation is often larger than its data.
      const bool is_empty = !any_written(source, 0, source.size);
      if (source.pooled || is_empty) suspect(source, offset + run, read);
      return;
    }
    for (Parts* parts : {&gaps.unwritten, &gaps.undefined}) {
      for (const auto& [begin, end] :
           unwritten_parts(source, offset, part, parts == &gaps.undefined)) {
        parts->emplace_back(begin - offset + done, end - offset + done);
      }
    }
  });
  check_transfer(to, size, {copy, Use::kWrite, {}});
  if (!copy->raced) carry(gaps, target, *copy);
}

}  // namespace ascendrt::host::check
