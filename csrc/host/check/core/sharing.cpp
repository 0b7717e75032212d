#include "host/check/core/sharing.h"

#include "host/base/call.h"

namespace ascendrt::host::check {
namespace {

constexpr uintptr_t kLineBytes = 64;
constexpr uintptr_t kBlockBytes = 32;
constexpr size_t kMostSuspicions = 64;

uintptr_t line_begin(uintptr_t address) { return address / kLineBytes * kLineBytes; }
uintptr_t line_end(uintptr_t address) { return line_begin(address + kLineBytes - 1); }

}  // namespace

void Sharing::begin_launch(uint32_t cores) { cores_.assign(cores, {}); }

void Sharing::report_all() {
  // A race comes first, since ordering the cores may be all that is missing.
  std::stable_sort(
      suspicions_.begin(), suspicions_.end(),
      [](const Suspicion& one, const Suspicion& other) { return one.fault < other.fault; });
  for (const Suspicion& suspicion : suspicions_) {
    if (stands(suspicion)) report(suspicion);
  }
}

void Sharing::end_launch() {
  suspicions_.clear();
  cores_.clear();
  channels_.clear();
  bytes_.clear();
  polls_.clear();
  has_cached_store_ = false;
}

void Sharing::signal(uint32_t core, uint32_t channel, const PipeClock& complete) {
  Core& own = cores_[core];
  join(own.published, complete);
  Channel& raised = channels_[channel];
  raised.time = time_;
  raised.seen = std::max(raised.seen, own.seen);
  join(raised.completed[core], complete);
  for (const auto& [other, clock] : own.completed) join(raised.completed[other], clock);
}

const PipeClock& Sharing::observe(uint32_t core, uint32_t channel) {
  const Channel& raised = channels_[channel];
  Core& own = cores_[core];
  own.signalled = std::max(own.signalled, raised.time);
  own.seen = std::max(own.seen, raised.seen);
  for (const auto& [other, clock] : raised.completed) join(own.completed[other], clock);
  return own.completed[core];
}

void Sharing::flush(uint32_t core, uintptr_t address) {
  Core& own = cores_[core];
  own.has_flushed = true;
  if (address == 0) {
    own.last_full_flush = time_;
    return own.fetched.clear();
  }
  const uintptr_t line = line_begin(address);
  own.fetched.update(line, line + kLineBytes, [](uint64_t, uint64_t, uint64_t& time) { time = 0; });
  bytes_.update(line, line + kLineBytes, [core](uint64_t, uint64_t, Uses& uses) {
    if (uses.write.core == core) uses.write.is_flushed = true;
  });
}

GlobalAccess Sharing::access(uint32_t core, const Instruction& by, Path path) const {
  return {time_, core, cores_[core].phase, by, path};
}

bool Sharing::follows(uint32_t core, const GlobalAccess& earlier) const {
  const Core& own = cores_[core];
  if (earlier.path == Path::kNone || (earlier.core == core && !earlier.is_of_several)) return true;
  if (earlier.phase != own.phase || own.seen >= earlier.time) return true;
  return own.signalled >= earlier.time &&
         (earlier.path != Path::kTransfer ||
          cores_[earlier.core].published[earlier.by.pipe] >= earlier.by.number);
}

bool Sharing::is_dirty(const GlobalAccess& write) const {
  return write.path == Path::kCached && !write.is_flushed &&
         write.time > cores_[write.core].last_full_flush;
}

void Sharing::fetch_lines(uint32_t core, uintptr_t begin, uintptr_t end) {
  cores_[core].fetched.update(line_begin(begin), line_end(end),
                              [this](uint64_t, uint64_t, uint64_t& time) {
                                if (time == 0) time = time_;
                              });
}

void Sharing::check_cached_read(const GlobalAccess& read, const GlobalAccess& write,
                                uintptr_t begin, uintptr_t end) {
  if (write.path != Path::kTransfer && write.core == read.core) return;
  cores_[read.core].fetched.visit(begin, end, [&](uint64_t from, uint64_t to, uint64_t time) {
    if (time != 0 && time < write.time) suspect({Fault::kStaleLine, write, read, from, to});
  });
}

const std::vector<Sharing::Unordered>& Sharing::read(uint32_t core, const Instruction& by,
                                                     Path path, uintptr_t begin, uintptr_t end) {
  const GlobalAccess now = access(core, by, path);
  Core& own = cores_[core];
  uint64_t latest = 0;
  unordered_.clear();
  bytes_.visit(begin, end, [&](uint64_t from, uint64_t to, const Uses& uses) {
    const GlobalAccess& write = uses.write;
    if (write.path == Path::kNone) return;
    const bool is_ordered = follows(core, write);
    if (is_dirty(write) && (write.core != core || path == Path::kTransfer)) {
      suspect({Fault::kNotFlushed, write, now, from, to, is_ordered});
    }
    if (path == Path::kCached) check_cached_read(now, write, from, to);
    if (is_ordered) return;
    latest = std::max(latest, write.time);
    for (const GlobalAccess& read : uses.reads) {
      if (read.path != Path::kNone && read.core == core) polls_.insert(read.by.label);
    }
    if (path == Path::kDirect || write.path == Path::kDirect) return;
    if (path == Path::kTransfer) return unordered_.push_back({from, to, write});
    // A scalar load can wait for a flag only if the core drops its cached lines.
    if (!own.has_flushed) suspect({Fault::kReadRace, write, now, from, to, false, false});
  });
  own.seen = std::max(own.seen, latest);
  if (path == Path::kCached) fetch_lines(core, begin, end);
  // A read that has seen another core's work may have been of a flag, which is then set again.
  if (cores_.size() == 1 || path == Path::kDirect || latest != 0) return unordered_;
  bytes_.update(begin, end, [&](uint64_t, uint64_t, Uses& uses) {
    // Where a core reads back its own write, another's write is a race between the writes.
    const GlobalAccess& write = uses.write;
    if (write.path != Path::kNone && write.core == core && write.phase == now.phase) return;
    if (uses.reads[0].core != core) uses.reads[1] = uses.reads[0];
    uses.reads[0] = now;
  });
  return unordered_;
}

// A cached line is written back whole, over whatever else has changed it since it was fetched.
void Sharing::check_rest_of_line(const GlobalAccess& write, uintptr_t begin, uintptr_t end) {
  bytes_.visit(begin, end, [&](uint64_t from, uint64_t to, const Uses& uses) {
    const GlobalAccess& other = uses.write;
    const bool is_cached = write.path == Path::kCached, was_cached = other.path == Path::kCached;
    if (other.path == Path::kNone || (!is_cached && !was_cached)) return;
    if (other.core == write.core && write.path != Path::kTransfer) return;
    if (!is_dirty(other) && follows(write.core, other)) return;
    const Fault fault =
        is_cached && was_cached ? Fault::kSharedLine : Fault::kTransferIntoDirtyLine;
    suspect({fault, other, write, from, to});
  });
}

void Sharing::write(uint32_t core, const Instruction& by, Path path, uintptr_t begin,
                    uintptr_t end) {
  const GlobalAccess now = access(core, by, path);
  if (path == Path::kCached) {
    has_cached_store_ = true;
    fetch_lines(core, begin, end);
    // Cores that all store the same fields of a line lose nothing.
    const auto is_overwritten = [&](const Suspicion& one) {
      return one.fault == Fault::kSharedLine && one.later.core == core && one.begin < end &&
             begin < one.end && !follows(core, one.earlier);
    };
    suspicions_.erase(std::remove_if(suspicions_.begin(), suspicions_.end(), is_overwritten),
                      suspicions_.end());
  }
  if (has_cached_store_) {
    check_rest_of_line(now, line_begin(begin), begin);
    check_rest_of_line(now, end, line_end(end));
  }
  bytes_.update(begin, end, [&](uint64_t from, uint64_t to, Uses& uses) {
    const GlobalAccess earlier = std::exchange(uses.write, now);
    const bool is_ordered = follows(core, earlier);
    if (is_dirty(earlier) && is_ordered && (earlier.core != core || path == Path::kTransfer)) {
      suspect({Fault::kNotFlushed, earlier, now, from, to});
    }
    uses.write.is_of_several = by.is_atomic && earlier.by.is_atomic && !is_ordered;
    for (const GlobalAccess& read : uses.reads) {
      // A load of whole blocks takes in bytes beyond those that it wants.
      const bool is_rounding =
          read.path == Path::kTransfer && to - from < kBlockBytes && end - begin >= kBlockBytes;
      if (path == Path::kDirect || is_rounding || follows(core, read)) continue;
      suspect({Fault::kReadRace, read, now, from, to, false});
    }
  });
}

void Sharing::suspect(const Suspicion& suspicion) {
  const auto is_same = [&suspicion](const Suspicion& known) {
    return known.fault == suspicion.fault && known.is_ordered == suspicion.is_ordered &&
           known.earlier.by.label == suspicion.earlier.by.label &&
           known.later.by.label == suspicion.later.by.label;
  };
  if (suspicions_.size() == kMostSuspicions) return;
  if (std::none_of(suspicions_.begin(), suspicions_.end(), is_same)) {
    suspicions_.push_back(suspicion);
  }
}

bool Sharing::stands(const Suspicion& suspicion) const {
  if (suspicion.fault == Fault::kReadRace) {
    const GlobalAccess& read = suspicion.later_writes ? suspicion.earlier : suspicion.later;
    return polls_.count(read.by.label) == 0;
  }
  // A core that polls may read a flag between its store and its flush.
  return suspicion.is_ordered || !cores_[suspicion.earlier.core].has_flushed;
}

void Sharing::report(const Suspicion& suspicion) {
  struct Words {
    const char* headline;
    const char* fix;
  };
  constexpr Words kWords[] = {
      {"one core reads what another writes, in no order, at ",
       "put SyncAll between them, or a cross-core flag that is set on the pipe of the first"},
      {"two cores make scalar stores to one 64-byte cache line, so one can undo the other, at ",
       "give each core 64 bytes of its own, or store through a LocalTensor with DataCopyPad"},
      {"a cache line with a scalar store in it is written back over another write to that line, "
       "at ",
       "keep the two 64 bytes apart, or call DataCacheCleanAndInvalid and then order them"},
      {"a scalar store may still be in its core's cache when others use ",
       "call DataCacheCleanAndInvalid after the store; barriers and flags do not flush the cache"},
      {"a scalar load can hit a line that was cached before the write to ",
       "call DataCacheCleanAndInvalid before the load"},
  };
  const Kind kind = suspicion.fault == Fault::kReadRace ? Kind::kRace : Kind::kCacheLine;
  if (!findings_.wants(kind)) return;
  const auto describe = [this](const GlobalAccess& access) {
    return format("block %u: ", access.core) + findings_.describe(access.by.label);
  };
  const Words& words = kWords[static_cast<size_t>(suspicion.fault)];
  findings_.tell(kind, suspicion.later.by.label,
                 words.headline + findings_.describe_global(suspicion.begin),
                 {describe(suspicion.earlier), describe(suspicion.later)}, words.fix);
}

}  // namespace ascendrt::host::check
