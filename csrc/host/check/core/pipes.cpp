#include "host/check/core/pipes.h"

#include "host/base/call.h"

namespace ascendrt::host::check {
namespace {

// A pipe's queue holds at least this many instructions, so those further apart cannot overlap.
constexpr uint32_t kQueueDepth = 16;

std::string flag_name(Pipe from, Pipe to, uint32_t id) {
  return format("flag %u of %s_%s", id, name_of(from), name_of(to));
}

}  // namespace

const char* name_of(Pipe pipe) {
  constexpr const char* kNames[] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "ALL", "FIX"};
  return kNames[pipe];
}

// The scalar unit issues every instruction, so what it has waited for comes before them all.
uint32_t Pipes::issue(Pipe pipe) {
  if (pipe == kScalar) return issued_[kScalar] + 1;
  join(done_[pipe], done_[kScalar]);
  return ++issued_[pipe];
}

PipeClock Pipes::release(Pipe pipe) {
  if (pipe == kScalar) ++issued_[kScalar];
  PipeClock clock = done_[pipe];
  join(clock, done_[kScalar]);
  clock[pipe] = issued_[pipe];
  return clock;
}

void Pipes::acquire(Pipe pipe, const PipeClock& clock) { join(done_[pipe], clock); }

void Pipes::order(Pipe from, Pipe to) {
  if (from == kAllPipes) {
    ++issued_[kScalar];
    done_.fill(issued_);
  } else if (from != kScalar || to != kScalar) {
    acquire(to, release(from));
  }
}

bool Pipes::can_overtake(const Instruction& later, const Instruction& earlier) const {
  if (is_complete(earlier.pipe, earlier.number, later.pipe)) return false;
  if (later.pipe != earlier.pipe) return true;
  // The vendor names no hazard within the other pipes.
  const bool overlaps_itself =
      later.pipe == kVector || later.pipe == kMatrix || later.pipe == kMte2 || later.pipe == kMte3;
  return overlaps_itself && later.number > earlier.number &&
         later.number - earlier.number <= kQueueDepth && !(later.is_atomic && earlier.is_atomic);
}

std::vector<Flags::Flag>::iterator Flags::find(Pipe from, Pipe to, uint32_t id) {
  return std::find_if(pending_.begin(), pending_.end(), [&](const Flag& flag) {
    return flag.from == from && flag.to == to && flag.id == id;
  });
}

void Flags::set(Pipes& pipes, Pipe from, Pipe to, uint32_t id, Label label, Findings& findings) {
  if (from == to) return pipes.order(from, to);
  const auto earlier = find(from, to, id);
  if (earlier != pending_.end()) {
    if (earlier->label != 0 && label != 0 && findings.wants(Kind::kFlag)) {
      findings.tell(Kind::kFlag, label,
                    flag_name(from, to, id) + " is set twice with no wait between",
                    {findings.describe(earlier->label), findings.describe(label)},
                    "a flag is one bit: wait for it on every path, or take another id");
    }
    // The next wait is then taken to be for both.
    pending_.erase(earlier);
  }
  pending_.push_back({from, to, id, label, pipes.release(from)});
}

void Flags::wait(Pipes& pipes, Pipe from, Pipe to, uint32_t id) {
  const auto flag = find(from, to, id);
  if (flag == pending_.end()) return;
  pipes.acquire(to, flag->clock);
  pending_.erase(flag);
}

void Flags::check_all_awaited(Findings& findings) const {
  for (const Flag& flag : pending_) {
    if (flag.label == 0 || !findings.wants(Kind::kFlag)) continue;
    findings.tell(Kind::kFlag, flag.label,
                  flag_name(flag.from, flag.to, flag.id) + " is still set when the kernel ends",
                  {findings.describe(flag.label)},
                  "wait for it before returning; it would let a later kernel's wait through early");
  }
}

}  // namespace ascendrt::host::check
