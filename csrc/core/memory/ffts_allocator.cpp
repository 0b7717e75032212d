#include "memory/ffts_allocator.h"

#include <algorithm>

namespace ascendrt {
namespace {

// What DataCopy needs of an address.
constexpr size_t kLeastPage = 32;

}  // namespace

Status FftsAllocator::set_page_size(size_t page_size) {
  if (page_size < kLeastPage || (page_size & (page_size - 1)) != 0) {
    return fail(kValueError, "page_size must be a power of two, and at least 32, not " +
                                 std::to_string(page_size));
  }
  page_size_ = page_size;
  return kOk;
}

Status FftsAllocator::set_window_size(size_t window_size) {
  if (window_size == 0) return fail(kValueError, "window_size must be at least 1, not 0");
  window_size_.store(window_size, std::memory_order_relaxed);
  return kOk;
}

Status FftsAllocator::allocate(CachingAllocator& parent, const size_t* sizes, size_t count,
                               Stream* stream, FftsBlock* blocks) const {
  ASCENDRT_TRY(ensure_usable());
  const size_t window = window_size();
  for (size_t at = 0; at < count; ++at) {
    if (sizes[at] > round_down(kLargestRequest / window, page_size_)) {
      return fail(kOverflowError, std::to_string(sizes[at]) +
                                      " bytes overflow when rounded to pages and multiplied by "
                                      "the window of " +
                                      std::to_string(window));
    }
  }
  for (size_t at = 0; at < count; ++at) {
    const size_t stride = round_up(sizes[at], page_size_);
    Allocation* memory = nullptr;
    const Status status = stride != 0 ? parent.allocate(stride * window, stream, &memory) : kOk;
    if (status != kOk) {
      std::fill_n(blocks, at, FftsBlock{});
      return status;
    }
    blocks[at] = {Ref<Allocation>::adopt(memory), stride, window};
  }
  return kOk;
}

}  // namespace ascendrt
