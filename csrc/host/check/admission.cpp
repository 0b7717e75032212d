#include "host/check/admission.h"

#include <cstring>

#include "host/base/call.h"
#include "host/kernel/fiber.h"
#include "host/kernel/module.h"
#include "host/queue/stream.h"

namespace ascendrt::host::check {
namespace {

constexpr size_t kBlockBytes = 32;
// An address this far behind an argument is taken to have come from it.
constexpr size_t kNear = 64 << 10;

}  // namespace

void Admission::begin_launch(const Running& running, const Operation& operation) {
  operation_ = &operation;
  device_ = &running.stream.device();
  const auto arguments = reinterpret_cast<uintptr_t>(running.task.arguments());
  arguments_ = {arguments, arguments + running.task.argument_size()};
}

void Admission::end_launch() {
  admitted_.clear();
  segments_.clear();
  workspaces_.clear();
}

Range Admission::own_memory(uintptr_t address, uintptr_t stack_top) const {
  const auto around = [](const void* begin, size_t size) {
    return Range{reinterpret_cast<uintptr_t>(begin), reinterpret_cast<uintptr_t>(begin) + size};
  };
  const AscendrtBlock& block = *ascendrt_block;
  const Range stack{reinterpret_cast<uintptr_t>(__builtin_frame_address(0)), stack_top};
  const Range arguments{arguments_.begin, round_up(arguments_.end, kBlockBytes) + kBlockBytes};
  for (const Range& range :
       {stack, around(block.cube_memory, kCubeBytes + block.unified_bytes),
        around(&block, sizeof block), around(&ascendrt_block, sizeof(void*)), arguments}) {
    if (range.holds(address)) return range;
  }
  for (const Range& range : segments_) {
    if (range.holds(address)) return range;
  }
  return {};
}

bool Admission::is_passed_as_argument(const Range& range) const {
  for (uintptr_t at = arguments_.begin; at + sizeof at <= arguments_.end; at += sizeof at) {
    uintptr_t word = 0;
    std::memcpy(&word, reinterpret_cast<const void*>(at), sizeof word);
    if (range.holds(word) && !is_device_memory(reinterpret_cast<void*>(word), 1)) return true;
  }
  return false;
}

// Memory that the runtime does not know is the kernel's own static data, or the host's.
void Admission::check_foreign(uintptr_t address, const Access& access) {
  if (const std::optional<Segment> loaded = segment_holding(address)) {
    const Range segment{loaded->begin, loaded->end};
    if (!is_passed_as_argument(segment)) return segments_.push_back(segment);
  }
  // An AI CPU kernel has a heap. And an access to no memory at all is an ordinary fault.
  const Range near{address - std::min(address, kNear), address + 1};
  if (ascendrt_block->core == ASCENDRT_CORE_AICPU && !is_passed_as_argument(near)) return;
  const auto read = [address] { *reinterpret_cast<const volatile char*>(address); };
  if (address == 0 || !try_access(read)) {
    wild = access.site;
    return;
  }
  const std::lock_guard hold(model().lock);
  report_bad_pointer(nullptr, address, access);
}

bool Admission::can_reach(const Allocation& allocation) const {
  if (const Device* owner = allocation.place.device) {
    return owner == device_ || (device_->peers.load() >> owner->index() & 1) != 0;
  }
  if (allocation.place.kind == MemoryKind::kManaged) return true;
  const std::lock_guard hold(memory.lock);
  const Region* region = memory.holding(allocation.begin);
  return region == nullptr || region->has_device_pointer;
}

Allocation* Admission::admit_first(uintptr_t address, size_t size, const Access& access,
                                   bool whole_blocks) {
  std::unique_lock hold(model().lock);
  const bool settled = operation_->reported;
  Allocation* allocation = check_bounds(address, size, access, whole_blocks);
  if (allocation == nullptr) {
    const bool foreign = !settled && find(address, *operation_).verdict == Verdict::kForeign;
    hold.unlock();
    if (foreign) check_foreign(address, access);
    return nullptr;
  }
  const auto held = allocation->shared_from_this();
  if (std::find(admitted_.begin(), admitted_.end(), held) != admitted_.end()) return allocation;
  admitted_.push_back(held);
  note_use(*allocation, access, address - allocation->begin);  // before the access can fault
  hold.unlock();
  if (can_reach(*allocation)) return allocation;
  hold.lock();
  report_bad_pointer(allocation, address, access);
  return allocation;
}

Allocation* Admission::admitted_at(uintptr_t address) const {
  for (const auto& known : admitted_) {
    if (address >= known->begin && address < known->end()) return known.get();
  }
  return nullptr;
}

Range Admission::allocation_around(uintptr_t address) const {
  if (const Allocation* known = admitted_at(address)) return {known->begin, known->end()};
  const std::lock_guard hold(model().lock);
  const auto [verdict, allocation] = find(address, *operation_);
  return verdict == Verdict::kInside ? Range{allocation->begin, allocation->end()} : Range{};
}

void Admission::note_workspace(uintptr_t address) {
  if (is_workspace(address)) return;
  workspaces_.push_back({address, std::max(allocation_around(address).end, address + 1)});
}

bool Admission::is_workspace(uintptr_t address) const {
  const auto holds_it = [address](Range one) { return one.holds(address); };
  return std::any_of(workspaces_.begin(), workspaces_.end(), holds_it);
}

}  // namespace ascendrt::host::check
