#include "launch/arguments.h"

namespace ascendrt {
namespace {

// Kernels move global memory in whole blocks of this size.
constexpr size_t kDataBlock = 32;

}  // namespace

void Arguments::append_inline(const void* data, size_t size) {
  append_pointer(0, nullptr);
  placeholders_.push_back({static_cast<uint32_t>(block_.size() - sizeof(uint64_t)),
                           static_cast<uint32_t>(inline_data_.size())});
  const size_t padded = std::max(size + (-size & (kDataBlock - 1)), kDataBlock);
  char* copy = inline_data_.extend(padded);
  std::memset(copy + padded - kDataBlock, 0, kDataBlock);
  std::copy_n(static_cast<const char*>(data), size, copy);
}

void Arguments::attach_inline_data() {
  char* copy = static_cast<char*>(append(inline_data_.size(), kDataBlock));
  std::memcpy(copy, inline_data_.data(), inline_data_.size());
  for (aclrtPlaceHolderInfo& placeholder : placeholders_) {
    placeholder.dataOffset += static_cast<uint32_t>(copy - block_.data());
  }
}

Status Arguments::too_large() const {
  return fail(kValueError, "the arguments take " + std::to_string(block_.size()) +
                               " bytes, and a launch carries at most " +
                               format_bytes(kMostArgumentBytes) + ": put large data in a buffer");
}

}  // namespace ascendrt
