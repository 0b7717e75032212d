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

Status Backing::create_spares(size_t bytes) {
  const aclrtPhysicalMemProp properties = page_properties();
  for (; bytes > 0; bytes -= granularity_) {
    aclrtDrvMemHandle page = nullptr;
    ASCENDRT_TRY(counted(ASCENDRT_CALL(aclrtMallocPhysical, &page, granularity_, &properties, 0)));
    push_spare(page);
    add_reserved(granularity_);
  }
  return kOk;
}

Status Backing::free_spares() {
  for (; !spares_.empty(); pop_spare()) {
    ASCENDRT_TRY(counted(ASCENDRT_CALL(aclrtFreePhysical, spares_.back())));
    reserved_.fetch_sub(granularity_, std::memory_order_relaxed);
  }
  return kOk;
}

Status Backing::map(const Block& block) {
  Segment& range = *block.segment;
  const size_t count = (block.end() - range.base) / granularity_;
  if (range.pages.size() < count) range.pages.resize(count);
  for (char* page = block.data; page != block.end(); page += granularity_) {
    ASCENDRT_TRY(counted(ASCENDRT_CALL(aclrtMapMem, page, granularity_, 0, spares_.back(), 0)));
    range.pages[(page - range.base) / granularity_] = spares_.back();
    pop_spare();
  }
  return kOk;
}

Status Backing::unmap(const Block& block) {
  Segment& range = *block.segment;
  for (char* end = block.end(); end != block.data; end -= granularity_) {
    char* page = end - granularity_;
    ASCENDRT_TRY(counted(ASCENDRT_CALL(aclrtUnmapMem, page)));
    push_spare(std::exchange(range.pages[(page - range.base) / granularity_], nullptr));
  }
  return kOk;
}

void Backing::push_spare(aclrtDrvMemHandle page) {
  spares_.push_back(page);
  spare_bytes_.store(spares_.size() * granularity_, std::memory_order_relaxed);
}

void Backing::pop_spare() {
  spares_.pop_back();
  spare_bytes_.store(spares_.size() * granularity_, std::memory_order_relaxed);
}

void Backing::add_reserved(size_t bytes) {
  raise_to(peak_reserved_, reserved_.fetch_add(bytes, std::memory_order_relaxed) + bytes);
}

}  // namespace ascendrt
