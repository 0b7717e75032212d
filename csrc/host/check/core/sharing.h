// The cores of one launch against each other in global memory: the scalar cache, and reads that
// race with another core's writes. Writes that race with writes are in block_races.h.
//
// The cores take turns on one thread, so a launch has one clock. One core's access comes after
// another's if a barrier lies between them, if a cross-core flag has published it, or if the core
// has read a flag in memory that was written no earlier.
#pragma once

#include "host/check/core/pipes.h"

namespace ascendrt::host::check {

enum class Path : uint8_t {
  kNone,
  kCached,    // a scalar access, through the core's own cache of 64-byte lines
  kTransfer,  // by a pipe, which passes the cache by
  kDirect,    // an atomic operation or a bypass of the cache, as flags use
};

struct GlobalAccess {
  bool operator==(const GlobalAccess& other) const {
    return time == other.time && core == other.core && by == other.by && path == other.path &&
           is_flushed == other.is_flushed && is_of_several == other.is_of_several;
  }
  uint64_t time = 0;
  uint32_t core = 0;
  uint32_t phase = 0;  // the barriers that the core had passed
  Instruction by;
  Path path = Path::kNone;
  bool is_flushed = false;
  bool is_of_several = false;  // several cores have accumulated, in no order
};

class Sharing {
 public:
  explicit Sharing(Findings& findings) : findings_(findings) {}

  void begin_launch(uint32_t cores);
  // Only when all cores have ended is it known which reads were of flags.
  void report_all();
  void end_launch();

  // Accesses between two calls count as simultaneous.
  void advance() { ++time_; }
  void pass_barrier(uint32_t core) { ++cores_[core].phase; }
  void signal(uint32_t core, uint32_t channel, const PipeClock& complete);
  // Gives how much of the core's own work the flags that it has waited for have waited for.
  const PipeClock& observe(uint32_t core, uint32_t channel);
  // The line at this address, or all for 0.
  void flush(uint32_t core, uintptr_t address);

  // What a transfer has read of another core's, in no order. It is a race only if it is used.
  struct Unordered {
    uintptr_t begin;
    uintptr_t end;
    GlobalAccess write;
  };
  const std::vector<Unordered>& read(uint32_t core, const Instruction& by, Path path,
                                     uintptr_t begin, uintptr_t end);
  void write(uint32_t core, const Instruction& by, Path path, uintptr_t begin, uintptr_t end);

 private:
  // By core: the work that a chain of cross-core flags has shown to be complete.
  using Completed = std::map<uint32_t, PipeClock>;

  struct Core {
    uint32_t phase = 0;
    uint64_t seen = 0;       // the latest time of a flag in memory that it has read
    uint64_t signalled = 0;  // and of a cross-core flag that it has waited for
    PipeClock published{};   // its own work that its cross-core flags have covered
    Completed completed;
    uint64_t last_full_flush = 0;
    bool has_flushed = false;
    Intervals<uint64_t> fetched;  // when each line came into its cache; 0 if it is not there
  };

  struct Channel {
    uint64_t time = 0;
    uint64_t seen = 0;
    Completed completed;
  };

  struct Uses {
    bool operator==(const Uses& other) const {
      return write == other.write && reads == other.reads;
    }
    GlobalAccess write;
    std::array<GlobalAccess, 2> reads;  // the latest, and the latest of another core
  };

  enum class Fault : uint8_t {
    kReadRace,
    kSharedLine,
    kTransferIntoDirtyLine,
    kNotFlushed,
    kStaleLine,
  };
  struct Suspicion {
    Fault fault;
    GlobalAccess earlier;
    GlobalAccess later;
    uintptr_t begin;
    uintptr_t end;
    bool is_ordered = true;
    bool later_writes = true;
  };

  GlobalAccess access(uint32_t core, const Instruction& by, Path path) const;
  bool follows(uint32_t core, const GlobalAccess& earlier) const;
  bool is_dirty(const GlobalAccess& write) const;
  void fetch_lines(uint32_t core, uintptr_t begin, uintptr_t end);
  void check_cached_read(const GlobalAccess& read, const GlobalAccess& write, uintptr_t begin,
                         uintptr_t end);
  void check_rest_of_line(const GlobalAccess& write, uintptr_t begin, uintptr_t end);
  void suspect(const Suspicion& suspicion);
  bool stands(const Suspicion& suspicion) const;
  void report(const Suspicion& suspicion);

  Findings& findings_;
  uint64_t time_ = 1;
  std::vector<Core> cores_;
  std::unordered_map<uint32_t, Channel> channels_;
  Intervals<Uses> bytes_;
  bool has_cached_store_ = false;
  std::set<Label> polls_;  // the reads that have been seen to wait for a flag
  std::vector<Suspicion> suspicions_;
  std::vector<Unordered> unordered_;
};

}  // namespace ascendrt::host::check
