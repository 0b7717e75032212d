// The flat argument block of one launch.
//
// Each parameter starts at its natural alignment rounded up to 4 (an AI CPU kernel's are packed).
// The hidden overflow pointer follows the last, and then comes the data of inline arguments.
#pragma once

#include <cstdint>
#include <cstring>

#include "driver/status.h"
#include "launch/small_vector.h"
#include "runtime/resource.h"

namespace ascendrt {

// The largest block that the real runtime was seen to take.
constexpr size_t kMostArgumentBytes = 1 << 20;

class Arguments {
 public:
  // Kernel::start() calls this.
  void reset(bool packed) {
    least_alignment_ = packed ? 0 : 4;
    block_.clear();
    inline_data_.clear();
    placeholders_.clear();
    resources_.clear();
  }

  // Gives room for the next parameter. `alignment` is a power of two. Padding is zero.
  void* append(size_t size, size_t alignment) {
    const size_t mask = least_alignment_ == 0 ? 0 : std::max(alignment, least_alignment_) - 1;
    const size_t padding = -block_.size() & mask;
    char* room = block_.extend(padding + size);
    for (size_t at = 0; at < padding; ++at) room[at] = 0;
    return room + padding;
  }

  // The caller keeps `resource`, which may be null, alive until the launch has returned.
  void append_pointer(uint64_t address, Resource* resource) {
    std::memcpy(append(sizeof address, sizeof address), &address, sizeof address);
    if (resource != nullptr) resources_.push_back(resource);
  }

  // A pointer to a copy of `data` that travels with the launch.
  void append_inline(const void* data, size_t size);

  // Completes the block; Kernel::finish() calls this.
  Status finish(void* overflow_address) {
    append_pointer(reinterpret_cast<uintptr_t>(overflow_address), nullptr);
    if (!placeholders_.empty()) attach_inline_data();
    return block_.size() <= kMostArgumentBytes ? kOk : too_large();
  }

  // The runtime writes each placeholder's address into the block itself.
  SmallVector<char, 256>& block() { return block_; }
  SmallVector<aclrtPlaceHolderInfo, 4>& placeholders() { return placeholders_; }
  const SmallVector<Resource*, 16>& resources() const { return resources_; }

 private:
  void attach_inline_data();
  Status too_large() const;

  size_t least_alignment_ = 4;
  SmallVector<char, 256> block_;
  SmallVector<char, 128> inline_data_;
  SmallVector<aclrtPlaceHolderInfo, 4> placeholders_;
  SmallVector<Resource*, 16> resources_;
};

}  // namespace ascendrt
