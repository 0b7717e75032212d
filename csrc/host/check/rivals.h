// The blocks of one launch against each other: which of their overlapping writes nothing orders.
//
// Under the checker blocks take turns on one thread. So when a block pauses, memory shows what that
// block wrote, and two blocks that wrote the same bytes can be told from two that wrote the same
// values. Besides SyncAll, blocks order their writes through flags: one writes and then sets a
// flag, the other sees a flag and then writes. Flags are told apart by their allocation.
#pragma once

#include <array>
#include <optional>

#include "host/check/model.h"

namespace ascendrt::host::check {

// Everything is said of the running block, in the order in which that did it. The caller keeps
// the allocations alive for the launch, and holds the model's lock but for pass_barrier().
class Rivals {
 public:
  void begin_launch(uint32_t blocks) { blocks_.assign(blocks > 1 ? blocks : 0, {}); }
  void end_launch();

  // Records a write or an atomic access in the shadow.
  void change(Allocation& allocation, size_t offset, size_t size, const Access& access);

  // Whether a read is the block's first sight of a flag in that allocation.
  bool sees_flag(const Allocation& allocation, size_t offset, size_t size,
                 const Access& read) const;
  void acquire(uint32_t block, const Allocation& flags);
  void pass_barrier(uint32_t block);

  // Reports what the block's turn has shown. It reads the memory that was written.
  void end_turn(uint32_t block);

 private:
  struct Span {
    uintptr_t begin;
    uintptr_t end;
    Use use;
  };

  // A block's dealings with the flags of one allocation. A release covers the block's `changes`
  // up to that number, and all that came before its first release.
  struct Channel {
    const Allocation* flags;
    std::optional<size_t> atomic_release;
    std::optional<size_t> plain_release;
    bool acquired = false;
  };

  struct Block {
    Channel& channel(const Allocation& flags);
    const Channel* find(const Allocation& flags) const;

    std::vector<Channel> channels;
    std::vector<Span> changes;
    bool has_released = false;
  };

  struct Rival {
    Overlap overlap;
    Allocation* allocation;
    Access later;
  };

  bool is_handed_over(const Allocation& allocation, const Overlap& overlap, uint32_t later) const;
  char& value_at(uintptr_t address);
  void compare_values();
  void remember_values();

  // Of the launch.
  std::vector<Block> blocks_;  // none for a launch of one
  std::vector<const Allocation*> changed_;
  std::unordered_map<uintptr_t, std::array<char, kChunkBytes>> values_;  // as last written

  // Of the turn.
  std::vector<Span> writes_;
  std::vector<const Allocation*> written_;
  std::vector<Rival> rivals_;
  std::vector<Overlap> overlaps_;
};

}  // namespace ascendrt::host::check
