// Pinned sources of queued copies. The host's stores are not seen, so the bytes are compared:
// from the submission until the host has waited, whenever the copy happened to run.
#include <algorithm>
#include <cstring>

#include "host/check/model.h"
#include "host/check/reports.h"
#include "host/memory/copy.h"

namespace ascendrt::host::check {
namespace {

// More than a stream's queue holds, so that only finished copies lose their watch.
constexpr size_t kMostWatches = 4096;

uint64_t digest_of(const CopyOperands& copy) {
  uint64_t digest = 0;
  const auto mix = [&digest](const char* bytes, size_t size) {
    uint64_t word = 0;
    std::memcpy(&word, bytes, size);
    digest = (digest ^ word) * 0x9E3779B97F4A7C15;
    digest ^= digest >> 32;
  };
  // A registered range may have been unmapped behind our back.
  try_access([&] {
    for (size_t row = 0; row < copy.rows; ++row) {
      const char* bytes = static_cast<const char*>(copy.from) + row * copy.from_pitch;
      size_t at = 0;
      for (; at + 8 <= copy.width; at += 8) mix(bytes + at, 8);
      mix(bytes + at, copy.width - at);
    }
  });
  return digest;
}

bool has_begun(const Operation& operation) { return operation.moment.tick != 0; }

// A callback's stores are never seen. They are in order if the callback comes before the copy.
bool a_callback_may_have_written(const Watch& watch) {
  const Operation& copy = *watch.copy;
  if (!copy.ended) return !watch.callbacks.empty();  // a replay's clock is known only then
  return std::any_of(watch.callbacks.begin(), watch.callbacks.end(),
                     [&copy](Moment call) { return call.tick == 0 || copy.clock.covers(call); });
}

// A kernel's are seen only afterwards.
bool a_kernel_may_have_written(const Allocation& source) {
  return std::any_of(source.last_uses.begin(), source.last_uses.end(), [](const auto& use) {
    return model().running_kernels.count(use.second.access.operation.get()) != 0;
  });
}

// A copy that is submitted now comes after their beginning. It can come after their end by way of
// their streams, or of something that the host does later.
std::vector<Moment> after_running_callbacks() {
  std::vector<Moment> moments;
  for (const Moment call : model().running_callbacks) {
    moments.push_back({call.actor, call.tick == 0 ? 0 : call.tick + 1});
  }
  if (!moments.empty()) moments.push_back(host_operation("")->moment);
  return moments;
}

bool has_changed(const Watch& watch) {
  return !a_kernel_may_have_written(*watch.source) && digest_of(watch.operands) != watch.digest;
}

void report(const Watch& watch) {
  const size_t offset = reinterpret_cast<uintptr_t>(watch.operands.from) - watch.source->begin;
  report_changed_source(*watch.source, offset, {watch.copy, Use::kRead, {}});
}

void end(const Watch& watch) {
  --watch.source->watches;
  if (!has_changed(watch)) return;
  if (!a_callback_may_have_written(watch)) return report(watch);
  if (!watch.copy->ended) model().streams[watch.copy->stream].changed_sources.push_back(watch);
}

}  // namespace

void watch_source(StreamState& stream, const std::shared_ptr<Operation>& operation,
                  const CopyOperands& copy) {
  const auto [verdict, source] = find(reinterpret_cast<uintptr_t>(copy.from), *operation);
  if (verdict != Verdict::kInside || source->place.is_device()) return;
  // An earlier copy that is still filling the source would change it after the digest.
  const size_t offset = reinterpret_cast<uintptr_t>(copy.from) - source->begin;
  if (is_being_written(*source, offset, span_of(copy, copy.from_pitch))) return;
  if (stream.watches.size() >= kMostWatches) {
    end(stream.watches.front());
    stream.watches.pop_front();
  }
  ++source->watches;
  stream.watches.push_back(
      {operation, source->shared_from_this(), copy, digest_of(copy), after_running_callbacks()});
}

void end_awaited_watches() {
  for (auto& [queue, stream] : model().streams) {
    for (auto& watches = stream.watches; !watches.empty(); watches.pop_front()) {
      const Operation& copy = *watches.front().copy;
      if (!copy.ended || !model().host.covers(copy.moment)) break;
      end(watches.front());
    }
    const auto decide = [](const Watch& watch) {
      if (watch.copy->ended && !a_callback_may_have_written(watch)) report(watch);
      return watch.copy->ended;
    };
    auto& changed_sources = stream.changed_sources;
    changed_sources.erase(std::remove_if(changed_sources.begin(), changed_sources.end(), decide),
                          changed_sources.end());
  }
}

void end_watches(const Allocation& allocation, uintptr_t begin, size_t size) {
  const auto ends = [&](const Watch& watch) {
    const auto from = reinterpret_cast<uintptr_t>(watch.operands.from);
    const size_t span = span_of(watch.operands, watch.operands.from_pitch);
    const bool overlaps = from < begin ? begin - from < span : from - begin < size;
    if (!overlaps || watch.source.get() != &allocation) return false;
    end(watch);
    return true;
  };
  for (auto& [queue, stream] : model().streams) {
    auto& watches = stream.watches;
    // The newest is the likeliest, as when a temporary source is freed.
    if (!watches.empty() && ends(watches.back())) watches.pop_back();
    if (allocation.watches == 0) return;
    watches.erase(std::remove_if(watches.begin(), watches.end(), ends), watches.end());
  }
}

void end_watches_before(const Clock& callback) {
  for (auto& [queue, stream] : model().streams) {
    auto& watches = stream.watches;
    for (; !watches.empty(); watches.pop_front()) {
      const Operation& copy = *watches.front().copy;
      if (!has_begun(copy) || !callback.covers(copy.moment)) break;
      end(watches.front());
    }
    // The last moment at which a change is surely not this callback's.
    for (auto at = watches.rbegin(); at != watches.rend() && !has_begun(*at->copy); ++at) {
      if (std::exchange(at->was_compared, true)) break;
      if (!a_callback_may_have_written(*at) && has_changed(*at)) report(*at);
    }
  }
}

void note_callback(Moment callback) {
  const auto has_same_actor = [callback](Moment other) { return other.actor == callback.actor; };
  for (auto& [queue, stream] : model().streams) {
    auto& watches = stream.watches;
    for (auto at = watches.rbegin(); at != watches.rend() && !at->copy->ended; ++at) {
      // Every older watch has been told of that actor too.
      if (std::any_of(at->callbacks.begin(), at->callbacks.end(), has_same_actor)) break;
      at->callbacks.push_back(callback);
    }
  }
}

}  // namespace ascendrt::host::check
