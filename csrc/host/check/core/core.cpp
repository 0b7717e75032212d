// A core's instructions: their hazards, their flags, and what a kernel leaves behind.
#include "host/check/core/core.h"

#include <cinttypes>
#include <string_view>

#include "host/base/call.h"
#include "host/check/recorder.h"

namespace ascendrt::host::check {
namespace {

constexpr const char* kMemoryNames[kMemoryCount] = {"",           "unified buffer", "L1 buffer",
                                                    "L0A buffer", "L0B buffer",     "L0C buffer",
                                                    "bias table", "fixpipe buffer"};

// These high-level calls have no barrier before their first instruction.
bool reads_at_once(std::string_view call) {
  constexpr std::string_view kCalls[] = {"BroadCast", "Broadcast", "Gelu",  "Log", "Log10",
                                         "Log2",      "Silu",      "Swish", "Tanh"};
  return std::find(std::begin(kCalls), std::end(kCalls), call) != std::end(kCalls);
}

bool is_of_cube(Pipe pipe) { return pipe == kMatrix || pipe == kMte1 || pipe == kFix; }

}  // namespace

void CoreCheck::begin(uint32_t index, bool auto_sync, bool is_cube) {
  index_ = index;
  is_cube_ = is_cube;
  auto_sync_ = auto_sync && !is_cube;
  pipes_ = {};
  flags_.clear();
  modes_ = {};
  for (Memory& memory : memories_) memory = {};
  contents_.reset();
  buffers_.assign(1, {});
  buffer_numbers_.clear();
  library_depth_ = 0;
  references_ = {};
  last_reader_ = {};
  undefined_fixpipe_ = 0;
}

void CoreCheck::end() {
  flags_.check_all_awaited(findings_);
  constexpr const char* kWords[][2] = {{"atomic transfers are", "SetAtomicNone"},
                                       {"the mask's counter mode is", "SetMaskNorm"}};
  for (size_t mode = 0; mode < modes_.size(); ++mode) {
    if (modes_[mode] == 0 || !findings_.wants(Kind::kState)) continue;
    findings_.tell(
        Kind::kState, modes_[mode], format("%s still on when the kernel ends", kWords[mode][0]),
        {findings_.describe(modes_[mode])},
        format("call %s on every path; a later kernel can inherit the setting", kWords[mode][1]));
  }
}

void CoreCheck::flag(uint32_t step, Pipe from, Pipe to, uint32_t id, Site site) {
  // A flag between the pipes of the other kind of core does nothing.
  if (is_cube_ ? from == kVector || to == kVector : is_of_cube(from) || is_of_cube(to)) return;
  if (step == ASCENDRT_FLAG_WAIT) return flags_.wait(pipes_, from, to, id);
  const Label label = step == ASCENDRT_FLAG_SET ? findings_.label("SetFlag", site) : 0;
  flags_.set(pipes_, from, to, id, label, findings_);
}

// The vendor's high-level calls have barriers inside, so one is assumed at each end, unless the
// call is known to read its source first.
void CoreCheck::library(const AscendrtCall* call) {
  if (call != nullptr ? library_depth_++ != 0 : --library_depth_ != 0) return;
  if (call == nullptr || !reads_at_once(call->name)) pipes_.order(kVector, kVector);
  if (call == nullptr) return;
  library_ = {pipes_.issue(kVector),
              findings_.label(call->name, {call->site.file, call->site.line}), kVector};
}

void CoreCheck::mode(uint32_t mode, bool on, Site site) {
  modes_[mode] = on ? findings_.label("switched on", site) : 0;
}

void CoreCheck::signal(uint32_t channel, Pipe pipe) {
  if (pipe == kAllPipes) pipes_.order(pipe, pipe);
  sharing_.signal(index_, channel, pipes_.release(pipe));
}

Instruction CoreCheck::instruction(AscendrtCall& call) {
  const auto pipe = static_cast<Pipe>(call.pipe);
  if (library_depth_ != 0 && pipe <= kVector) return library_;
  if (call.number == 0) call.number = pipes_.issue(pipe);
  const Label label = library_depth_ != 0
                          ? library_.label
                          : findings_.label(call.name, {call.site.file, call.site.line});
  return {call.number, label, pipe};
}

// `is_listed` tells whether a scalar access is one that the compiler's synchronisation knows.
void CoreCheck::use_bytes(const Instruction& now, uint32_t memory, uint64_t begin, uint64_t end,
                          bool writes, bool is_listed) {
  const bool is_covered = auto_sync_ && is_listed && now.pipe == kScalar;
  const auto found = [&](const Hazard& hazard) {
    const Instruction& earlier = hazard.earlier;
    // What the compiler inserts orders other work too.
    if (is_covered) return pipes_.order(earlier.pipe, kScalar);
    if (auto_sync_ && now.pipe == kVector && earlier.pipe == kVector) return;
    // A high-level call is taken to write only after one of its inner barriers.
    const bool is_after_barrier = writes && now.pipe == kVector && earlier.pipe == kVector;
    if (library_depth_ != 0 && (earlier.label == library_.label || is_after_barrier)) return;
    report_hazard(hazard, now, memory, writes);
  };
  History& history = memories_[memory].history;
  // A scalar load is over before the next instruction is issued. A store to global memory goes to
  // the cache, which sharing.h follows.
  if (now.pipe == kScalar && (is_covered || !writes || memory == kGlobal)) {
    history.check(pipes_, now, begin, end, writes, found);
  } else {
    history.record(pipes_, now, begin, end, writes, found);
  }
}

void CoreCheck::global(AscendrtCall& call, uintptr_t address, uint64_t bytes, Use use) {
  Instruction now = instruction(call);
  now.is_atomic = use == Use::kAccumulate;
  use_bytes(now, kGlobal, address, address + bytes, use != Use::kRead);
  if (now.pipe == kFix && now.number == undefined_fixpipe_ && !is_workspace(address)) {
    report_undefined(Contents::kFresh, now, undefined_sums_, "stores them to global memory");
  }
  if (use == Use::kRead) {
    sharing_.read(index_, now, Path::kTransfer, address, address + bytes);
  } else {
    sharing_.write(index_, now, Path::kTransfer, address, address + bytes);
  }
}

void CoreCheck::scalar_global(Site site, Path path, uintptr_t begin, uintptr_t end, Use use) {
  const bool writes = use != Use::kRead;
  const Instruction now{pipes_.issue(kScalar),
                        findings_.label(writes ? "a scalar store" : "a scalar load", site),
                        kScalar};
  // The compiler's list has every access to a GlobalTensor but SetValue, which alone has a line.
  if (path == Path::kCached) use_bytes(now, kGlobal, begin, end, writes, !writes || site.line == 0);
  if (use != Use::kWrite) sharing_.read(index_, now, path, begin, end);
  if (writes) sharing_.write(index_, now, path, begin, end);
}

std::string CoreCheck::describe(uint32_t memory, uint64_t offset) const {
  if (memory == kGlobal) return findings_.describe_global(offset);
  return format("offset %" PRIu64 " of the %s", offset, kMemoryNames[memory]);
}

void CoreCheck::report_hazard(const Hazard& hazard, const Instruction& now, uint32_t memory,
                              bool writes) {
  if (!findings_.wants(Kind::kPipe)) return;
  const auto party = [this](const Instruction& one, bool is_write) {
    return findings_.describe(one.label) +
           format(" %s on pipe %s", is_write ? "writes" : "reads", name_of(one.pipe));
  };
  const char* from = name_of(hazard.earlier.pipe);
  const char* to = name_of(now.pipe);
  std::string fix = format("put PipeBarrier<PIPE_%s>() between them", from);
  if (hazard.earlier.pipe != now.pipe) {
    fix = format("put SetFlag<HardEvent::%s_%s> after the first and its WaitFlag before the second",
                 from, to);
  }
  findings_.tell(Kind::kPipe, now.label,
                 format("in block %u, an instruction can overtake an earlier one at ", index_) +
                     describe(memory, hazard.address),
                 {party(hazard.earlier, hazard.earlier_writes), party(now, writes)}, fix);
}

}  // namespace ascendrt::host::check
