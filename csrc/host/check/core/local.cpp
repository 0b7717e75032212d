// Accesses to local memory: the buffers that they must stay in, and how undefined bytes spread.
#include <cinttypes>
#include <cstring>

#include "host/base/call.h"
#include "host/check/core/core.h"

namespace ascendrt::host::check {
namespace {

AscendrtLocal advanced(AscendrtLocal at, uint64_t bytes) {
  at.offset += bytes;
  return at;
}

}  // namespace

void CoreCheck::memory(uint32_t memory, uintptr_t base, uint64_t ready) {
  memories_[memory].base = base;
  memories_[memory].ready = ready;
  contents_.extend(memory, ready);
}

// A pool that is reset in a loop makes the same buffers again, and they keep their numbers.
uint32_t CoreCheck::buffer(const AscendrtLocal& at, uint64_t bytes, Site site) {
  const Label made = findings_.label("it is made", site);
  const auto [known, is_new] =
      buffer_numbers_.try_emplace({at.memory, at.offset, bytes, made}, buffers_.size());
  if (is_new) buffers_.push_back({at.offset, at.offset + bytes, made});
  buffers_[known->second].freed = 0;
  return known->second;
}

void CoreCheck::queue(uint32_t step, uint32_t number, Pipe from, Pipe to, Site site) {
  if (number >= buffers_.size()) return;
  Buffer& buffer = buffers_[number];
  switch (step) {
    case ASCENDRT_BUFFER_ALLOCATE:
      buffer.freed = 0;
      break;
    case ASCENDRT_BUFFER_ENQUEUE:
      buffer.filled = pipes_.release(from);
      break;
    case ASCENDRT_BUFFER_DEQUEUE:
      pipes_.acquire(to, buffer.filled);
      break;
    case ASCENDRT_BUFFER_FREE:
      buffer.vacated = pipes_.release(from);
      buffer.next_writer = to;
      buffer.freed = findings_.label("FreeTensor", site);
      break;
    default:
      pipes_.acquire(to, buffer.vacated);
  }
}

bool CoreCheck::is_inside(const AscendrtLocal& at, uint64_t bytes) const {
  const Buffer& buffer = buffers_[at.buffer];
  return at.offset >= buffer.begin && at.offset + bytes <= buffer.end;
}

void CoreCheck::check_buffer(const Instruction& now, const AscendrtLocal& at, uint64_t bytes,
                             bool writes) {
  const Buffer& buffer = buffers_[at.buffer];
  const auto party = [&] {
    return findings_.describe(now.label) + (writes ? " writes" : " reads");
  };
  // Two reads are over before the buffer can be filled again: the scalar unit's, and one by the
  // pipe that fills it. Production kernels read a result again after they have stored it.
  const bool is_harmless = !writes && (now.pipe == kScalar || now.pipe == buffer.next_writer);
  if (buffer.freed != 0 && !is_harmless && findings_.wants(Kind::kUseAfterFree)) {
    findings_.tell(Kind::kUseAfterFree, now.label,
                   "a tensor is used after FreeTensor, at " + describe(at.memory, at.offset),
                   {findings_.describe(buffer.freed), party()},
                   "free it after its last use; the queue's flag covers only the work before it");
  }
  // Counts are often rounded up to whole repeats, so what a vector read finds outside its buffer
  // is only undefined.
  const bool must_fit = writes || now.pipe == kScalar || now.pipe == kMte3;
  if (!must_fit || is_inside(at, bytes) || !findings_.wants(Kind::kOutOfBounds)) return;
  findings_.tell(
      Kind::kOutOfBounds, now.label,
      format("an access of %" PRIu64 " bytes at offset %" PRId64
             " leaves its local buffer of %" PRIu64 " bytes, at ",
             bytes, static_cast<int64_t>(at.offset - buffer.begin), buffer.end - buffer.begin) +
          describe(at.memory, buffer.begin),
      {findings_.describe(buffer.made), party()},
      "correct the index or the count, or give InitBuffer more bytes");
}

// The compiler sees tensors and not bytes, so it is taken to wait for any use of the buffer.
void CoreCheck::wait_as_the_compiler_would(const Buffer& buffer, bool writes) {
  for (const Pipe pipe : {kVector, kMte2, kMte3}) {
    const uint32_t last = std::max(buffer.writes[pipe], writes ? buffer.reads[pipe] : 0);
    if (!pipes_.is_complete(pipe, last, kScalar)) pipes_.order(pipe, kScalar);
  }
}

void CoreCheck::use_local(const Instruction& now, const AscendrtLocal& at, uint64_t bytes,
                          bool writes) {
  Buffer& buffer = buffers_[at.buffer];
  if (buffer.freed != 0 || !is_inside(at, bytes)) check_buffer(now, at, bytes, writes);
  if (at.buffer != 0 && now.pipe == kScalar && auto_sync_)
    wait_as_the_compiler_would(buffer, writes);
  (writes ? buffer.writes : buffer.reads)[now.pipe] = now.number;
  const bool is_clipped = !writes && now.pipe == kVector;
  use_bytes(now, at.memory, is_clipped ? std::max(at.offset, buffer.begin) : at.offset,
            is_clipped ? std::min(at.offset + bytes, buffer.end) : at.offset + bytes, writes);
}

CoreCheck::Mark CoreCheck::mark_of(const Instruction& now, const AscendrtLocal& at,
                                   uint64_t bytes) {
  if (is_inside(at, bytes)) return Contents::first_undefined(contents_.marks(at), bytes);
  return contents_.mark_for({Cause::kOutsideBuffer, now.label, buffers_[at.buffer].made});
}

void CoreCheck::check_scalar_read(const Instruction& now, const AscendrtLocal& at, uint64_t bytes) {
  const Mark mark = Contents::first_undefined(contents_.marks(at), bytes);
  if (mark == Contents::kDefined) return;
  // What the scalar unit looks at of another core's work is taken for a flag.
  Cause& cause = contents_.cause(mark);
  if (cause.why == Cause::kRacingLoad) cause.why = Cause::kHarmless;
  report_undefined(mark, now, at, "reads them");
}

void CoreCheck::local(AscendrtCall& call, const AscendrtLocal& at, uint64_t bytes, uint32_t use) {
  if (bytes == 0) return;
  const Instruction now = instruction(call);
  if (use == ASCENDRT_LOCAL_SPOIL) {
    std::memset(contents_.marks(at), now == last_reader_ ? last_read_ : Contents::kFresh, bytes);
    return;
  }
  if (use == ASCENDRT_LOCAL_REFERENCE) {
    check_buffer(now, at, bytes, false);
    if (at.buffer != 0 && auto_sync_) wait_as_the_compiler_would(buffers_[at.buffer], false);
    references_[references_made_++ % references_.size()] = memories_[at.memory].base + at.offset;
    return;
  }
  use_local(now, at, bytes, use != ASCENDRT_LOCAL_READ);
  if (use == ASCENDRT_LOCAL_WRITE) std::memset(contents_.marks(at), Contents::kDefined, bytes);
  if (use == ASCENDRT_LOCAL_READ && now.pipe == kScalar) check_scalar_read(now, at, bytes);
  if (now.pipe == kFix && at.memory == kSums && *contents_.marks(at) == Contents::kFresh) {
    undefined_fixpipe_ = now.number;
    undefined_sums_ = at;
  }
}

void CoreCheck::derive(AscendrtCall& call, const AscendrtSpan* spans, uint64_t parts) {
  const auto& [to, bytes] = spans[0];
  if (bytes == 0) return;
  const Instruction now = instruction(call);
  use_local(now, to, bytes, true);
  // The destination may lie over a source, so its marks change last.
  derived_.clear();
  for (const AscendrtSpan* source = spans + 1; source != spans + 4; ++source) {
    if (source->bytes == 0 || mark_of(now, source->at, source->bytes) == Contents::kDefined) {
      continue;
    }
    derived_.resize(parts);
    const uint64_t each = std::max<uint64_t>(source->bytes / parts, 1);
    for (uint64_t part = 0; part < parts && part * each < source->bytes; ++part) {
      const Mark mark = mark_of(now, advanced(source->at, part * each), each);
      if (mark != Contents::kDefined) derived_[part] = mark;
    }
  }
  Mark* marks = contents_.marks(to);
  std::memset(marks, Contents::kDefined, bytes);
  const uint64_t each = derived_.empty() ? 0 : bytes / parts;
  for (uint64_t part = 0; part < derived_.size(); ++part) {
    if (derived_[part] != Contents::kDefined)
      std::memset(marks + part * each, derived_[part], each);
  }
}

uint64_t CoreCheck::lanes(AscendrtCall& call, const AscendrtLocal& at, uint32_t element_bits,
                          uint64_t chosen, bool writes, uint64_t undefined) {
  const Instruction now = instruction(call);
  const auto byte_of = [element_bits](uint32_t lane) { return uint64_t{lane} * element_bits / 8; };
  const uint64_t each = (element_bits + 7) / 8;
  while (chosen != 0) {
    const uint64_t rest = chosen & (chosen + (chosen & -chosen));  // without its lowest run of bits
    const uint32_t first = __builtin_ctzll(chosen);
    const uint32_t end = first + __builtin_popcountll(chosen ^ rest);
    chosen = rest;
    const AscendrtLocal run = advanced(at, byte_of(first));
    const uint64_t bytes = byte_of(end - 1) + each - byte_of(first);
    use_local(now, run, bytes, writes);
    if (writes) std::memset(contents_.marks(run), Contents::kDefined, bytes);
    if (writes ? undefined == 0 : mark_of(now, run, bytes) == Contents::kDefined) continue;
    for (uint32_t lane = first; lane < end; ++lane) {
      const AscendrtLocal element = advanced(at, byte_of(lane));
      if (writes) {
        if ((undefined >> lane & 1) != 0) std::memset(contents_.marks(element), last_read_, each);
      } else if (const Mark mark = mark_of(now, element, each); mark != Contents::kDefined) {
        last_read_ = mark;
        last_reader_ = now;
        undefined |= uint64_t{1} << lane;
      }
    }
  }
  return undefined;
}

void CoreCheck::raw_local(uintptr_t address, uint64_t bytes, bool writes, Site site) {
  for (uint8_t memory = 1; memory < kMemoryCount; ++memory) {
    const AscendrtLocal at{address - memories_[memory].base, memory, 0};
    if (at.offset >= memories_[memory].ready) continue;
    bytes = std::min(bytes, memories_[memory].ready - at.offset);
    Instruction now = library_;
    if (library_depth_ == 0) {
      const char* name = writes ? "a scalar store" : "a scalar load";
      now = {pipes_.issue(kScalar), findings_.label(name, site), kScalar};
    }
    const bool is_listed = std::count(references_.begin(), references_.end(), address) != 0;
    use_bytes(now, memory, at.offset, at.offset + bytes, writes, is_listed);
    if (writes) std::memset(contents_.marks(at), Contents::kDefined, bytes);
    // A longer read is the copy of a structure, whose padding may be undefined.
    if (!writes && now.pipe == kScalar && bytes <= sizeof(uint64_t)) {
      check_scalar_read(now, at, bytes);
    }
  }
}

}  // namespace ascendrt::host::check
