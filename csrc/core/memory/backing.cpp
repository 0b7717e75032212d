#include "memory/backing.h"

#include <algorithm>

#include "driver/loader.h"

namespace ascendrt {
namespace {

constexpr size_t kUsualPage = 2 * kMiB;

bool has_mapping_calls() {
  const auto names = {"aclrtReserveMemAddress",
                      "aclrtReleaseMemAddress",
                      "aclrtMallocPhysical",
                      "aclrtFreePhysical",
                      "aclrtMapMem",
                      "aclrtUnmapMem"};
  return std::all_of(names.begin(), names.end(), has_symbol);
}

// Gives each page of `place` the entry `extent`.
void set_pages(Segment& range, const Extent& place, const Extent& extent) {
  Extent* first = &range.pages[(place.data - range.base) / range.page_size];
  std::fill_n(first, place.size / range.page_size, extent);
}

}  // namespace

aclrtPhysicalMemProp Backing::page_properties() const {
  aclrtPhysicalMemProp properties{};
  properties.handleType = ACL_MEM_HANDLE_TYPE_NONE;
  properties.allocationType = ACL_MEM_ALLOCATION_TYPE_PINNED;
  properties.memAttr = ACL_HBM_MEM_HUGE;
  properties.location.id = device_.index();
  properties.location.type = ACL_MEM_LOCATION_TYPE_DEVICE;
  return properties;
}

size_t Backing::page_size() {
  if (granularity_ != 0) return page_size_;
  granularity_ = kUsualPage;
  if (pinned_ || !has_mapping_calls()) return 0;
  aclrtPhysicalMemProp properties = page_properties();
  size_t least = 0;  // an older CANN maps pages, but lacks this call
  const auto option = ACL_RT_MEM_ALLOC_GRANULARITY_MINIMUM;
  if (api().aclrtMemGetAllocationGranularity(&properties, option, &least) != 0) {
    forget_runtime_error();
  }
  while (granularity_ < least) granularity_ *= 2;
  return page_size_ = granularity_;
}

Status Backing::allocate_segment(size_t bytes, size_t most_used, Segment* segment) {
  void** start = &segment->reservation;
  // aclrtMalloc adds the last block's pad itself; asking for it too would cost one more huge page.
  ASCENDRT_TRY(counted(
      pinned_ ? ASCENDRT_CALL(aclrtMallocHost, start, bytes)
              : ASCENDRT_CALL(aclrtMalloc, start, bytes - kTailPad, ACL_MEM_MALLOC_HUGE_FIRST)));
  const auto address = reinterpret_cast<uintptr_t>(*start);
  const size_t skipped = round_up(address, kGranule) - address;
  segment->base = static_cast<char*>(*start) + skipped;
  segment->size = std::min(most_used, round_down(bytes - skipped, kGranule));
  add_reserved(segment->size);
  return kOk;
}

Status Backing::reserve_range(size_t bytes, Segment* segment) {
  constexpr uint64_t kHugePages = 1;
  segment->size = round_up(bytes, granularity_);
  segment->page_size = granularity_;
  ASCENDRT_TRY(counted(ASCENDRT_CALL(aclrtReserveMemAddress, &segment->reservation, segment->size,
                                     0, nullptr, kHugePages)));
  segment->base = static_cast<char*>(segment->reservation);
  return kOk;
}

Status Backing::free_segment(const Segment& segment) {
  void* start = segment.reservation;
  if (segment.is_range()) return counted(ASCENDRT_CALL(aclrtReleaseMemAddress, start));
  ASCENDRT_TRY(
      counted(pinned_ ? ASCENDRT_CALL(aclrtFreeHost, start) : ASCENDRT_CALL(aclrtFree, start)));
  reserved_.fetch_sub(segment.size, std::memory_order_relaxed);
  return kOk;
}

Status Backing::create_spare(size_t size) {
  const aclrtPhysicalMemProp properties = page_properties();
  aclrtDrvMemHandle handle = nullptr;
  ASCENDRT_TRY(counted(ASCENDRT_CALL(aclrtMallocPhysical, &handle, size, &properties, 0)));
  spares_.emplace(size, handle);
  spare_bytes_.fetch_add(size, std::memory_order_relaxed);
  add_reserved(size);
  return kOk;
}

Status Backing::free_spare() {
  const auto [size, handle] = *spares_.begin();
  ASCENDRT_TRY(counted(ASCENDRT_CALL(aclrtFreePhysical, handle)));
  spares_.erase(spares_.begin());
  spare_bytes_.fetch_sub(size, std::memory_order_relaxed);
  reserved_.fetch_sub(size, std::memory_order_relaxed);
  return kOk;
}

Status Backing::free_spares() {
  while (!spares_.empty()) ASCENDRT_TRY(free_spare());
  return kOk;
}

Status Backing::map(const Block& block, size_t most_extent, size_t budget) {
  Segment& range = *block.segment;
  const size_t count = (block.end() - range.base) / granularity_;
  if (range.pages.size() < count) range.pages.resize(count);
  for (char* at = block.data; at != block.end();) {
    const size_t left = block.end() - at;
    if (spares_.empty() || spares_.begin()->first > left) {
      const size_t size = std::min(left, most_extent);
      while (!spares_.empty() && reserved() + size > budget) ASCENDRT_TRY(free_spare());
      ASCENDRT_TRY(create_spare(size));
    }
    const auto spare = std::prev(spares_.upper_bound(left));
    const Extent extent{spare->second, spare->first, at};
    ASCENDRT_TRY(counted(ASCENDRT_CALL(aclrtMapMem, at, extent.size, 0, extent.handle, 0)));
    spares_.erase(spare);
    spare_bytes_.fetch_sub(extent.size, std::memory_order_relaxed);
    set_pages(range, extent, extent);
    at += extent.size;
  }
  return kOk;
}

Status Backing::unmap(const Block& block) {
  for (char* end = block.end(); end != block.data;) {
    const Extent extent = block.segment->extent_at(end - 1);
    ASCENDRT_TRY(counted(ASCENDRT_CALL(aclrtUnmapMem, extent.data)));
    spares_.emplace(extent.size, extent.handle);
    spare_bytes_.fetch_add(extent.size, std::memory_order_relaxed);
    set_pages(*block.segment, extent, {});
    end = extent.data;
  }
  return kOk;
}

void Backing::add_reserved(size_t bytes) {
  raise_to(peak_reserved_, reserved_.fetch_add(bytes, std::memory_order_relaxed) + bytes);
}

}  // namespace ascendrt
