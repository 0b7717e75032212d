// The blocks of one launch against each other: which of their overlapping writes nothing orders.
//
// Under the checker blocks take turns on one thread, so a launch has one clock. It cuts a block's
// work into stretches, which end where the block gives way, updates atomically or reads what
// another has written. After a stretch, memory shows what it wrote, so two blocks that wrote the
// same bytes can be told from two that wrote the same values.
//
// Besides SyncAll, blocks order their writes through flags. A block that has seen something that
// was written at time T is taken to come after all that was written until T. That can miss a race,
// but holds for every real hand-over, through however many blocks and flags.
#pragma once

#include <array>

#include "host/check/model.h"

namespace ascendrt::host::check {

// All calls but the first two need the model's lock. The caller keeps the allocations alive.
class BlockRaces {
 public:
  void begin_launch(uint32_t blocks) { blocks_.assign(blocks > 1 ? blocks : 0, {}); }
  void end_launch();

  // Records an access of the running block in the shadow. An atomic one begins a stretch, and
  // comes before it is made.
  void record(Allocation& allocation, size_t offset, size_t size, Access access, Turn turn);

  // Whether a read would see the work of another block, so that a stretch should end before it.
  bool sees_others(const Allocation& allocation, size_t offset, size_t size, const Access& read,
                   Turn turn) const;

  // The two halves of a cross-core flag, each between two stretches.
  void signal(uint32_t channel) { channels_[channel] = time_++; }
  void observe(uint32_t block, uint32_t channel);

  // Once all of the stretch has been recorded. It reports, and reads the memory that was written.
  void end_stretch(uint32_t block);

 private:
  struct Span {
    bool overlaps(const Span& other) const { return begin < other.end && other.begin < end; }
    uintptr_t begin;
    uintptr_t end;
  };

  // Of another block's plain write. It was a flag, unless the block goes on to change it: that is
  // a racing `*sum += x`.
  struct Sight {
    Span span;
    uint64_t time;
  };

  struct Block {
    bool has_seen(uint64_t time) const;

    uint64_t seen_atomically = 0;
    std::vector<Sight> sights;  // the latest few
  };

  struct Conflict {
    Span span;
    Allocation* allocation;
    Access earlier;
    Access later;
  };

  using Bytes = std::unordered_map<uintptr_t, std::array<char, kChunkBytes>>;  // by chunk

  template <class Visit>
  static void for_each_part(Bytes& bytes, Span span, Visit visit);
  static void see(Block& block, Sight sight);
  bool sets_or_clears_a_flag(const Conflict& conflict);
  uintptr_t first_difference(const Conflict& conflict);
  void note_accumulation();
  void judge(Block& block);

  // Of the launch.
  std::vector<Block> blocks_;  // none for a launch of one
  std::vector<const Allocation*> changed_;
  Bytes written_;      // by the last plain write
  Bytes accumulated_;  // not 0 where an accumulation has changed the byte since
  uint64_t time_ = 1;
  std::unordered_map<uint32_t, uint64_t> channels_;  // when each was last signalled

  // Of the stretch.
  std::vector<Span> writes_;
  std::vector<Conflict> conflicts_;
  Span accumulation_{};
  std::vector<char> before_accumulation_;
  std::vector<Overlap> overlaps_;
};

}  // namespace ascendrt::host::check
