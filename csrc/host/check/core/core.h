// The checker's picture of one core while it runs a block. The functions of abi/core_check.h lead
// here, and have their descriptions there.
#pragma once

#include "host/check/core/contents.h"
#include "host/check/core/sharing.h"

namespace ascendrt::host::check {

// The model's lock is not held in any call.
class CoreCheck {
 public:
  CoreCheck(Findings& findings, Sharing& sharing) : findings_(findings), sharing_(sharing) {}

  // core.cpp
  void begin(uint32_t index, bool auto_sync, bool is_cube);
  void end();
  void flag(uint32_t step, Pipe from, Pipe to, uint32_t id, Site site);
  void order(Pipe from, Pipe to) { pipes_.order(from, to); }
  void library(const AscendrtCall* call);
  void mode(uint32_t mode, bool on, Site site);
  void signal(uint32_t channel, Pipe pipe);
  void observe(uint32_t channel) { pipes_.acquire(kScalar, sharing_.observe(index_, channel)); }
  void flush(uintptr_t address) { sharing_.flush(index_, address); }
  void global(AscendrtCall& call, uintptr_t address, uint64_t bytes, Use use);
  // The scalar unit's accesses to global memory. They may be told late, but before any other call.
  void scalar_global(Site site, Path path, uintptr_t begin, uintptr_t end, Use use);

  // A tensor in static storage, or one that a kernel made by hand, can have any buffer number.
  AscendrtLocal known(AscendrtLocal at) const {
    if (at.buffer >= buffers_.size()) at.buffer = 0;
    return at;
  }

  // local.cpp
  void memory(uint32_t memory, uintptr_t base, uint64_t ready);
  uint32_t buffer(const AscendrtLocal& at, uint64_t bytes, Site site);
  void queue(uint32_t step, uint32_t buffer, Pipe from, Pipe to, Site site);
  void local(AscendrtCall& call, const AscendrtLocal& at, uint64_t bytes, uint32_t use);
  void derive(AscendrtCall& call, const AscendrtSpan* spans, uint64_t parts);
  uint64_t lanes(AscendrtCall& call, const AscendrtLocal& at, uint32_t element_bits,
                 uint64_t chosen, bool writes, uint64_t undefined);
  // An access that the compiler's hooks saw.
  void raw_local(uintptr_t address, uint64_t bytes, bool writes, Site site);

  // transfers.cpp
  void load(AscendrtCall& call, const AscendrtLocal& to, uintptr_t from, uint64_t bytes,
            uint32_t access);
  void store(AscendrtCall& call, uintptr_t to, const AscendrtLocal& from, uint64_t bytes,
             uint32_t access);

 private:
  using Mark = Contents::Mark;
  // Among the memories.
  static constexpr uint32_t kGlobal = 0;
  static constexpr uint32_t kSums = 5;

  struct Buffer {
    uint64_t begin = 0;
    uint64_t end = UINT64_MAX;
    Label made = 0;
    Label freed = 0;             // while it is free
    Pipe next_writer = kScalar;  // the pipe that waits for the flag of that FreeTensor
    PipeClock filled{};
    PipeClock vacated{};
    // Each pipe's last access to any of its bytes.
    PipeClock reads{};
    PipeClock writes{};
  };

  struct Memory {
    uintptr_t base = 0;
    uint64_t ready = 0;
    History history;
  };

  // core.cpp
  Instruction instruction(AscendrtCall& call);
  void use_bytes(const Instruction& now, uint32_t memory, uint64_t begin, uint64_t end, bool writes,
                 bool is_listed = true);
  void report_hazard(const Hazard& hazard, const Instruction& now, uint32_t memory, bool writes);
  std::string describe(uint32_t memory, uint64_t offset) const;

  // local.cpp
  void use_local(const Instruction& now, const AscendrtLocal& at, uint64_t bytes, bool writes);
  bool is_inside(const AscendrtLocal& at, uint64_t bytes) const;
  void check_buffer(const Instruction& now, const AscendrtLocal& at, uint64_t bytes, bool writes);
  void wait_as_the_compiler_would(const Buffer& buffer, bool writes);
  Mark mark_of(const Instruction& now, const AscendrtLocal& at, uint64_t bytes);
  void check_scalar_read(const Instruction& now, const AscendrtLocal& at, uint64_t bytes);

  // transfers.cpp
  void report_undefined(Mark mark, const Instruction& now, const AscendrtLocal& at,
                        const char* use);

  Findings& findings_;
  Sharing& sharing_;
  uint32_t index_ = 0;
  bool auto_sync_ = false;
  bool is_cube_ = false;

  Pipes pipes_;
  Flags flags_;
  std::array<Label, 2> modes_{};  // by AscendrtMode: what switched it on
  std::array<Memory, kMemoryCount> memories_;
  Contents contents_;
  std::vector<Buffer> buffers_;  // the first stands for no buffer
  std::map<std::tuple<uint32_t, uint64_t, uint64_t, Label>, uint32_t> buffer_numbers_;

  Instruction library_;  // the high-level call under way
  uint32_t library_depth_ = 0;
  // The latest elements that operator() gave out. Unlike raw pointers, auto-sync covers them.
  std::array<uintptr_t, 4> references_{};
  uint32_t references_made_ = 0;
  // The latest undefined element that was read, and the instruction that read it.
  Mark last_read_ = Contents::kFresh;
  Instruction last_reader_;
  std::vector<Mark> derived_;
  // The latest Fixpipe that has read sums which no Mmad began, and where they are.
  uint32_t undefined_fixpipe_ = 0;
  AscendrtLocal undefined_sums_{};
};

}  // namespace ascendrt::host::check
