// The order among one core's pipes, and the hazards that it leaves.
//
// The host device runs a kernel in program order. Here each pipe numbers its instructions, and
// knows the last instruction of every pipe that is complete before its own next one starts.
#pragma once

#include <array>

#include "host/check/core/findings.h"
#include "host/check/core/intervals.h"

namespace ascendrt::host::check {

// As pipe_t.
enum Pipe : uint8_t { kScalar, kVector, kMatrix, kMte1, kMte2, kMte3, kAllPipes, kFix, kPipeCount };

const char* name_of(Pipe pipe);

// An instruction's number for each pipe.
using PipeClock = std::array<uint32_t, kPipeCount>;

inline void join(PipeClock& clock, const PipeClock& other) {
  for (size_t pipe = 0; pipe < kPipeCount; ++pipe) clock[pipe] = std::max(clock[pipe], other[pipe]);
}

struct Instruction {
  bool operator==(const Instruction& other) const {
    return number == other.number && label == other.label && pipe == other.pipe;
  }
  uint32_t number = 0;  // 0 for none
  Label label = 0;
  Pipe pipe = kScalar;
  bool is_atomic = false;
};

class Pipes {
 public:
  // The scalar unit never overtakes itself, so all its work between two flags has one number.
  uint32_t issue(Pipe pipe);

  // The two halves of a flag.
  PipeClock release(Pipe pipe);
  void acquire(Pipe pipe, const PipeClock& clock);
  // Both at once, which for one pipe is a barrier.
  void order(Pipe from, Pipe to);

  bool is_complete(Pipe of, uint32_t number, Pipe before) const {
    return number <= done_[before][of];
  }
  bool can_overtake(const Instruction& later, const Instruction& earlier) const;

 private:
  PipeClock issued_{};
  std::array<PipeClock, kPipeCount> done_{};
};

struct Hazard {
  Instruction earlier;
  bool earlier_writes;
  uint64_t address;
};

// The last write of each byte of one memory, and each pipe's last read since.
class History {
 public:
  bool empty() const { return bytes_.empty(); }
  void clear() { bytes_.clear(); }

  // Both call found(hazard) for each earlier access that this one can overtake.
  template <class Found>
  void check(const Pipes& pipes, const Instruction& now, uint64_t begin, uint64_t end, bool writes,
             Found found) const {
    bytes_.visit(begin, end, [&](uint64_t at, uint64_t, const Uses& uses) {
      uses.check(pipes, now, at, writes, found);
    });
  }
  template <class Found>
  void record(const Pipes& pipes, const Instruction& now, uint64_t begin, uint64_t end, bool writes,
              Found found) {
    bytes_.update(begin, end, [&](uint64_t at, uint64_t, Uses& uses) {
      uses.check(pipes, now, at, writes, found);
      if (writes) {
        uses = {now, {}};
        return;
      }
      auto& read = uses.reads[now.pipe];
      if (now.pipe == kVector && read.first != now.number) {
        const bool is_open = !pipes.is_complete(kVector, read.first, kVector);
        uses.reads[kDisplaced] = is_open ? read : Read{};
      }
      read = {now.number, now.label};
    });
  }

 private:
  using Read = std::pair<uint32_t, Label>;  // a number and a label
  // An instruction that works in place reads and then writes, so the vector read before its own is
  // kept too. It has the place of PIPE_ALL, which reads nothing.
  static constexpr Pipe kDisplaced = kAllPipes;

  struct Uses {
    bool operator==(const Uses& other) const {
      return write == other.write && reads == other.reads;
    }

    template <class Found>
    void check(const Pipes& pipes, const Instruction& now, uint64_t at, bool writes,
               Found& found) const {
      if (pipes.can_overtake(now, write)) found(Hazard{write, true, at});
      for (uint8_t pipe = 0; writes && pipe < kPipeCount; ++pipe) {
        if (reads[pipe].first == 0) continue;
        const Pipe reader = pipe == kDisplaced ? kVector : static_cast<Pipe>(pipe);
        const Instruction read{reads[pipe].first, reads[pipe].second, reader};
        if (pipes.can_overtake(now, read)) found(Hazard{read, false, at});
      }
    }

    Instruction write;
    std::array<Read, kPipeCount> reads{};
  };

  Intervals<Uses> bytes_;
};

// The flags that a kernel has set and not yet awaited.
class Flags {
 public:
  // `label` is 0 for a flag that the library sets.
  void set(Pipes& pipes, Pipe from, Pipe to, uint32_t id, Label label, Findings& findings);
  void wait(Pipes& pipes, Pipe from, Pipe to, uint32_t id);
  void check_all_awaited(Findings& findings) const;
  void clear() { pending_.clear(); }

 private:
  struct Flag {
    Pipe from;
    Pipe to;
    uint32_t id;
    Label label;
    PipeClock clock;
  };

  std::vector<Flag>::iterator find(Pipe from, Pipe to, uint32_t id);

  std::vector<Flag> pending_;  // the oldest first
};

}  // namespace ascendrt::host::check
