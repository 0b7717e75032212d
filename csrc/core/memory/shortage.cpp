// What is tried before an allocation fails, and what the error then says.
#include <unistd.h>

#include <algorithm>

#include "driver/checking.h"
#include "memory/caching_allocator.h"
#include "runtime/stream_registry.h"

namespace ascendrt {
namespace {

constexpr double kTurnSeconds = 0.01;

// The streams take turns, as any one may be held for long while another would do.
Status wait_for_any(const std::vector<Mark>& marks) {
  const check::Polling polling;  // the user did not ask for this wait, and cannot rely on it
  for (size_t turn = 0;; ++turn) {
    const auto is_done = [](const Mark& mark) { return mark.poll(); };
    if (std::any_of(marks.begin(), marks.end(), is_done)) return kOk;
    const Status status = marks[turn % marks.size()].wait(Deadline(kTurnSeconds));
    if (status != kWaitTimeout) return status;
    ASCENDRT_TRY(check_interrupt());
  }
}

size_t host_memory() {
  return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

size_t CachingAllocator::capacity() {
  return std::min<size_t>(
      limit(), kind_ == PoolKind::kPinned ? host_memory() : device_.properties().total_memory);
}

Status CachingAllocator::admit(size_t size) {
  const Request request{size, span_for(size), nullptr, nullptr, {}};
  return size == 0 || request.span <= capacity() ? kOk : report_shortage(request, {});
}

// Whether there would be room if all pending work were done and nobody else held any memory.
bool CachingAllocator::could_ever_fit(size_t span) {
  const size_t most = capacity();
  const std::lock_guard lock(lock_);
  return counts_.allocated + span <= most;
}

Status CachingAllocator::relieve_shortage(Request& request, Block** block) {
  {
    const std::lock_guard lock(lock_);
    ++counts_.shortages;
  }
  if (request.span > limit()) return report_shortage(request, {});
  const auto release_own = [this](Release what) {
    return kind_ == PoolKind::kForeignStream ? kOk : release(what);
  };
  // Other pools cannot help with this one's limit.
  const bool at_limit = backing_.reserved() + request.span > limit();
  auto others = neighbours();
  if (at_limit) others.clear();

  // Only work that has been submitted by now is waited for, so this ends.
  std::vector<Mark> horizon;
  for (const StreamPin& stream : streams_of(device_)) horizon.push_back(stream->tail());
  for (;;) {
    poll_and_collect();
    reclaim();
    std::vector<Mark> marks = awaited();
    Status status = attempt(request, Attempt::kMinimal, block);
    if (status != kOutOfMemory) return status;
    if (!could_ever_fit(request.span)) break;

    ASCENDRT_TRY(release_own(Release::kSegments));  // pages are remapped instead
    for (const auto& other : others) {
      other->reclaim();
      for (const Mark& mark : other->awaited()) marks.push_back(mark);
      ASCENDRT_TRY(other->release(Release::kEverything));
    }
    status = attempt(request, Attempt::kMinimal, block);
    if (status == kOutOfMemory && !marks.empty()) status = attempt(request, Attempt::kExact, block);
    if (status != kOutOfMemory) return status;

    std::vector<Mark> useful;
    for (const Mark& mark : marks) {
      for (const Mark& end : horizon) {
        if (end.timeline != mark.timeline) continue;
        useful.push_back({mark.timeline, std::min(mark.sequence, end.sequence)});
      }
    }
    if (useful.empty()) break;
    ASCENDRT_TRY(wait_for_any(useful));
    const auto is_done = [](const Mark& mark) { return mark.done(); };
    horizon.erase(std::remove_if(horizon.begin(), horizon.end(), is_done), horizon.end());
  }

  ASCENDRT_TRY(release_own(Release::kEverything));
  const Status status = attempt(request, Attempt::kExact, block);
  return status == kOutOfMemory ? report_shortage(request, std::move(last_error())) : status;
}

Status CachingAllocator::report_shortage(const Request& request, Error cause) {
  const MemoryStats now = stats();
  const size_t bound = limit();
  const size_t cached = now.reserved - std::min(now.reserved, now.allocated + now.pending);
  const bool pinned = kind_ == PoolKind::kPinned;
  Error error = std::move(cause);
  error.status = kOutOfMemory;
  error.facts = {{"requested", request.size},
                 {"live", now.allocated},
                 {"cached", cached},
                 {"pending", now.pending},
                 {"largest_free", now.largest_free}};
  std::string figures = format_bytes(now.allocated) + " live, " + format_bytes(cached) +
                        " cached (largest free block " + format_bytes(now.largest_free) + "), " +
                        format_bytes(now.pending) + " pending";
  size_t free = 0;
  size_t total = 0;
  size_t elsewhere = 0;
  if (!pinned && device_.memory_info(&free, &total) == kOk) {
    elsewhere = total - std::min(total, free + now.reserved);
    error.facts.emplace_back("held_elsewhere", elsewhere);
    figures += ", " + format_bytes(elsewhere) + " held elsewhere, " + format_bytes(free) + " of " +
               format_bytes(total) + " free";
  }
  if (bound != kNoLimit) {
    error.facts.emplace_back("limit", bound);
    figures += ", limit " + format_bytes(bound);
  }

  const bool by_driver = error.code != 0;
  const size_t room = by_driver ? total : bound;
  const char* reason = "the driver refused it";
  if (!by_driver && request.span > bound) {
    reason = "with its 32 bytes of padding, the request is over the allocator's limit";
  } else if (total != 0 && request.span > total) {
    reason = "the request is more than the device has";
  } else if (room != 0 && now.allocated + request.span > room) {
    reason = "live blocks take up the room: free some";
  } else if (!by_driver || (total != 0 && free < request.span && cached + free >= request.span)) {
    reason = "the free memory is fragmented, in pieces between live blocks";
  } else if (total != 0 && free < request.span) {
    reason = "the room is taken outside this allocator, by another library, pool or process";
  }
  error.message = "cannot allocate " + format_bytes(request.size) +
                  (pinned ? " of pinned host memory for device " : " on device ") +
                  std::to_string(device_.index()) + ": " + reason + " (" + figures + ")" +
                  (error.message.empty() ? "" : "\n" + error.message);
  return fail(std::move(error));
}

}  // namespace ascendrt
