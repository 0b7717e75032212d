// Which bytes of a core's local memories hold values that a kernel may count on.
#pragma once

#include "abi/core_check.h"
#include "host/check/core/findings.h"

namespace ascendrt::host::check {

constexpr size_t kMemoryCount = 8;  // as AscendC::Hardware

// Why some bytes are undefined.
struct Cause {
  enum Why : uint8_t {
    kNeverWritten,
    kOutsideBuffer,    // a read that left its buffer
    kUnwrittenGlobal,  // a load of global memory that nothing had written
    kRacingLoad,       // a load of what another core wrote, in no order
    kHarmless,         // such a load, which turned out to be of a flag
  };
  Why why = kNeverWritten;
  Label label = 0;  // of the read
  Label other = 0;  // of the buffer's InitBuffer, or the other core's write
  uint32_t other_core = 0;
  uintptr_t address = 0;  // in global memory
};

// One byte for each byte of local memory: 0 where it is defined, and else the number of a Cause.
class Contents {
 public:
  using Mark = uint8_t;
  static constexpr Mark kDefined = 0;
  static constexpr Mark kFresh = 1;

  void reset();
  void extend(uint32_t memory, uint64_t bytes);

  Mark* marks(const AscendrtLocal& at) { return marks_[at.memory].data() + at.offset; }
  // One number stands for all causes of a kind at one place, and keeps the latest.
  Mark mark_for(const Cause& cause);
  Cause& cause(Mark mark) { return causes_[mark]; }

  // The first mark that is not kDefined, or else kDefined.
  static Mark first_undefined(const Mark* marks, uint64_t count);

 private:
  std::array<std::vector<Mark>, kMemoryCount> marks_;
  std::vector<Cause> causes_;
};

}  // namespace ascendrt::host::check
