// Which memory a launch's addresses lie in, and whether its kernel may use that memory.
#pragma once

#include "host/check/recorder.h"
#include "host/check/reports.h"

namespace ascendrt::host::check {

// The model's lock is not held in any call.
class Admission {
 public:
  void begin_launch(const Running& running, const Operation& operation);
  void end_launch();

  // The running block's stack, state, local memories and arguments, and the constants of its code.
  // Gives an empty range for any other address.
  Range own_memory(uintptr_t address, uintptr_t stack_top) const;

  // Reports what is wrong with the address. Gives the allocation whose bytes it starts in.
  Allocation* admit(uintptr_t address, size_t size, const Access& access, bool whole_blocks) {
    for (const auto& known : admitted_) {
      if (address >= known->begin && address + size <= known->end()) return known.get();
    }
    return admit_first(address, size, access, whole_blocks);
  }
  // Null unless the launch has used that allocation.
  Allocation* admitted_at(uintptr_t address) const;
  Range allocation_around(uintptr_t address) const;

  void note_workspace(uintptr_t address);
  bool is_workspace(uintptr_t address) const;

  // The place of the running block's access to no memory at all, which is about to fault.
  std::optional<Site> wild;

 private:
  Allocation* admit_first(uintptr_t address, size_t size, const Access& access, bool whole_blocks);
  bool is_passed_as_argument(const Range& range) const;
  void check_foreign(uintptr_t address, const Access& access);
  bool can_reach(const Allocation& allocation) const;

  const Operation* operation_ = nullptr;
  const Device* device_ = nullptr;
  Range arguments_;
  std::vector<std::shared_ptr<Allocation>> admitted_;
  std::vector<Range> segments_;
  std::vector<Range> workspaces_;
};

}  // namespace ascendrt::host::check
