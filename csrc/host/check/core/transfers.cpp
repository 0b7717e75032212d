// Transfers between global and local memory, which carry undefined bytes along.
#include <cstring>

#include "host/base/call.h"
#include "host/check/core/core.h"
#include "host/check/recorder.h"

namespace ascendrt::host::check {
namespace {

constexpr uint64_t kBlockBytes = 32;

}  // namespace

void CoreCheck::load(AscendrtCall& call, const AscendrtLocal& to, uintptr_t from, uint64_t bytes,
                     uint32_t access) {
  const Instruction now = instruction(call);
  const std::vector<Range>& unwritten = record_load(from, bytes, access, site_of(call.site));
  use_local(now, to, bytes, true);
  use_bytes(now, kGlobal, from, from + bytes, false);
  Mark* marks = contents_.marks(to);
  std::memset(marks, Contents::kDefined, bytes);
  for (const auto& [begin, end] : unwritten) {
    const Mark mark = contents_.mark_for({Cause::kUnwrittenGlobal, now.label, 0, 0, begin});
    std::memset(marks + (begin - from), mark, end - begin);
  }
  for (const auto& [begin, end, write] :
       sharing_.read(index_, now, Path::kTransfer, from, from + bytes)) {
    const Mark mark =
        contents_.mark_for({Cause::kRacingLoad, now.label, write.by.label, write.core, begin});
    std::memset(marks + (begin - from), mark, end - begin);
  }
}

void CoreCheck::store(AscendrtCall& call, uintptr_t to, const AscendrtLocal& from, uint64_t bytes,
                      uint32_t access) {
  const auto use = static_cast<Use>(access & ~ASCENDRT_ACCESS_WHOLE_BLOCKS);
  record_transfer(to, bytes, access, site_of(call.site));
  const Instruction now = instruction(call);
  use_local(now, from, bytes, false);
  global(call, to, bytes, use);
  const Mark* marks = contents_.marks(from);
  if (Contents::first_undefined(marks, bytes) == Contents::kDefined) return;

  // Junk beside a result in its block is padding, and junk in a workspace may never be read. Both
  // are carried into global memory, and reported only if a kernel uses them.
  const bool is_output = !is_workspace(to);
  bytes = std::min(bytes, room_after(to));
  const auto is_defined = [this](Mark mark) {
    return mark == Contents::kDefined || contents_.cause(mark).why == Cause::kHarmless;
  };
  for (uint64_t begin = 0, end = 0; end < bytes;) {
    begin = std::find_if_not(marks + end, marks + bytes, is_defined) - marks;
    end = std::find_if(marks + begin, marks + bytes, is_defined) - marks;
    if (begin == end) break;
    const uint64_t block = round_up(begin, kBlockBytes);
    const bool fills_a_block = block < end && std::min(block + kBlockBytes, bytes) <= end;
    const bool is_junk = contents_.cause(marks[begin]).why != Cause::kRacingLoad;
    if (is_output && (fills_a_block || (is_junk && use == Use::kAccumulate))) {
      report_undefined(
          marks[begin], now, {from.offset + begin, from.memory, from.buffer},
          use == Use::kAccumulate ? "adds them to global memory" : "stores them to global memory");
    }
    if (is_junk) record_junk(to + begin, end - begin);
  }
}

void CoreCheck::report_undefined(Mark mark, const Instruction& now, const AscendrtLocal& at,
                                 const char* use) {
  const Cause& cause = contents_.cause(mark);
  const auto party = [&] { return findings_.describe(now.label) + " " + use; };
  switch (cause.why) {
    case Cause::kNeverWritten:
      if (!findings_.wants(Kind::kUninitialized)) return;
      return findings_.tell(
          Kind::kUninitialized, now.label,
          "the bytes at " + describe(at.memory, at.offset) +
              " were never written, or were computed from bytes that were not",
          {party()},
          "local memory starts undefined: fill it first, or check the counts, masks and repeats");
    case Cause::kOutsideBuffer:
      if (!findings_.wants(Kind::kOutOfBounds)) return;
      return findings_.tell(Kind::kOutOfBounds, now.label,
                            "values that were read outside a local buffer are used",
                            {findings_.describe(cause.other),
                             findings_.describe(cause.label) + " reads outside it", party()},
                            "correct the index or the count, or give InitBuffer more bytes");
    case Cause::kUnwrittenGlobal:
      return suspect_load(cause.address, findings_.site(cause.label), party());
    case Cause::kRacingLoad:
      if (!findings_.wants(Kind::kRace)) return;
      return findings_.tell(
          Kind::kRace, now.label,
          "one core reads what another writes, in no order, at " + describe(kGlobal, cause.address),
          {format("block %u: ", cause.other_core) + findings_.describe(cause.other),
           format("block %u: ", index_) + findings_.describe(cause.label)},
          "put SyncAll between them, or a cross-core flag that is set on the pipe of the first");
    case Cause::kHarmless:
      return;
  }
}

}  // namespace ascendrt::host::check
