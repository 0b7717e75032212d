// Managed memory. Advice and prefetches are kept for each 2 MiB, and nothing moves.
#include <algorithm>
#include <cstring>
#include <optional>
#include <set>

#include "host/api/copies.h"
#include "host/memory/managed.h"
#include "host/queue/action.h"

using namespace ascendrt::host;

namespace {

constexpr uint64_t kMostManaged = uint64_t{3} << 40;
constexpr int32_t kHost = -1;
constexpr int32_t kNowhere = -2;

struct Page {
  bool is_read_mostly = false;
  int32_t preferred = kNowhere;
  int32_t prefetched = kNowhere;
  std::set<int32_t> accessed_by;
};

// Under the memory's lock. A page that has no entry has the defaults.
auto& pages = *new std::map<uintptr_t, Page>;
Quota managed_bytes;

// Needs the memory's lock.
template <class Visit>
void for_each_page(const void* pointer, size_t size, Visit visit) {
  const auto begin = reinterpret_cast<uintptr_t>(pointer);
  const Region* region = memory.holding(begin);
  if (region == nullptr || region->place.kind != MemoryKind::kManaged ||
      size > region->end() - begin) {
    fail(kInvalid, "the %zu bytes at %p are not inside one managed allocation", size, pointer);
  }
  for (uintptr_t at = begin - (begin - region->begin) % kHugePage; at < begin + size;
       at += kHugePage) {
    visit(pages[at]);
  }
}

template <class Visit>
void visit_range(const void* begin, size_t size, Visit visit) {
  require(begin, "ptr");
  if (size == 0) fail(kAclInvalid, "the size is 0");
  const std::lock_guard hold(memory.lock);
  for_each_page(begin, size, visit);
}

int32_t place_of(aclrtMemManagedLocation location) {
  if (location.type == ACL_MEM_LOCATIONTYPE_INVALID ||
      location.type > ACL_MEM_LOCATIONTYPE_HOST_NUMA_CURRENT) {
    fail(kInvalid, "%u is not a type of location", location.type);
  }
  if (location.type != ACL_MEM_LOCATIONTYPE_DEVICE) return kHost;
  if (location.id < 0 || location.id >= read_settings().device_count)
    fail(kInvalid, "there is no device %d", location.id);
  return location.id;
}

class Prefetch : public Action {
 public:
  Prefetch(const void* begin, size_t size, aclrtMemManagedLocation location)
      : Action("a prefetch"), begin_(begin), size_(size), place_(place_of(location)) {
    visit_range(begin, size, [](const Page&) {});
  }
  const char* run() override {
    try {
      visit_range(begin_, size_, [this](Page& page) { page.prefetched = place_; });
    } catch (const std::exception&) {
      return "its memory has been freed";
    }
    return nullptr;
  }

 private:
  const void* const begin_;
  const size_t size_;
  const int32_t place_;
};

// What all the pages of a range have in common.
Page common_to(const void* begin, size_t size) {
  std::optional<Page> common;
  visit_range(begin, size, [&](const Page& page) {
    if (!common) common = page;
    common->is_read_mostly &= page.is_read_mostly;
    if (common->preferred != page.preferred) common->preferred = kNowhere;
    if (common->prefetched != page.prefetched) common->prefetched = kNowhere;
    for (auto at = common->accessed_by.begin(); at != common->accessed_by.end();) {
      at = page.accessed_by.count(*at) != 0 ? std::next(at) : common->accessed_by.erase(at);
    }
  });
  return common.value_or(Page{});
}

int32_t type_of(int32_t place) {
  if (place == kNowhere) return ACL_MEM_LOCATIONTYPE_INVALID;
  return place == kHost ? ACL_MEM_LOCATIONTYPE_HOST : ACL_MEM_LOCATIONTYPE_DEVICE;
}

void give_attribute(const Page& page, aclrtMemManagedRangeAttribute attribute, void* data,
                    size_t size) {
  require(data, "data");
  if (attribute == 0 || attribute > ACL_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID) {
    fail(kInvalid, "%u is not an attribute of a range", attribute);
  }
  const bool is_list = attribute == ACL_MEM_RANGE_ATTRIBUTE_ACCESSED_BY;
  if (size == 0 || size % sizeof(int32_t) != 0 || (!is_list && size != sizeof(int32_t))) {
    fail(kInvalid, "a value has 4 bytes, and a list a multiple of that");
  }
  const int32_t values[] = {0,
                            page.is_read_mostly ? 1 : 0,
                            page.preferred,
                            kNowhere,
                            type_of(page.preferred),
                            page.preferred,
                            page.prefetched,
                            type_of(page.prefetched),
                            page.prefetched};
  auto listed = page.accessed_by.begin();
  for (size_t at = 0; at < size; at += sizeof(int32_t)) {
    const int32_t value =
        is_list && listed != page.accessed_by.end() ? *listed++ : values[attribute];
    memcpy(static_cast<char*>(data) + at, &value, sizeof value);
  }
}

}  // namespace

void ascendrt::host::forget_managed(const Region& region) {
  pages.erase(pages.lower_bound(region.begin), pages.lower_bound(region.end()));
  managed_bytes.give_back(region.size);
}

aclError aclrtMemAllocManaged(void** result, uint64_t requested, uint32_t flag) {
  return api(__func__, [&] {
    required(result, "ptr") = nullptr;
    if (flag != ACL_RT_MEM_ATTACH_GLOBAL) fail(kAclInvalid, "the flag must be 1");
    if (requested == 0) fail(kInvalid, "the size is 0");
    current_context();
    const size_t size = round_up(std::min<uint64_t>(requested, kAbsurdSize), kHugePage);
    if (!managed_bytes.take(size, kMostManaged))
      fail(kOutOfMemory, "a process has 3 TiB of managed memory");
    try {
      *result = add_allocation(size, requested, {MemoryKind::kManaged, nullptr}, 0);
    } catch (...) {
      managed_bytes.give_back(size);
      throw;
    }
  });
}

aclError aclrtMemManagedAdvise(const void* const begin, uint64_t size,
                               aclrtMemManagedAdviseType advice, aclrtMemManagedLocation location) {
  return api(__func__, [&] {
    if (advice > ACL_MEM_ADVISE_UNSET_ACCESSED_BY) fail(kInvalid, "%u is not advice", advice);
    const bool has_place =
        advice == ACL_MEM_ADVISE_SET_PREFERRED_LOCATION || advice >= ACL_MEM_ADVISE_SET_ACCESSED_BY;
    const int32_t place = has_place ? place_of(location) : kNowhere;
    visit_range(begin, size, [&](Page& page) {
      if (advice <= ACL_MEM_ADVISE_UNSET_READ_MOSTLY) {
        page.is_read_mostly = advice == ACL_MEM_ADVISE_SET_READ_MOSTLY;
      } else if (advice <= ACL_MEM_ADVISE_UNSET_PREFERRED_LOCATION) {
        page.preferred = place;
      } else if (advice == ACL_MEM_ADVISE_SET_ACCESSED_BY) {
        page.accessed_by.insert(place);
      } else {
        page.accessed_by.erase(place);
      }
    });
  });
}

aclError aclrtMemManagedGetAttr(aclrtMemManagedRangeAttribute attribute, const void* begin,
                                size_t size, void* data, size_t data_size) {
  return api(__func__, [&] { give_attribute(common_to(begin, size), attribute, data, data_size); });
}

aclError aclrtMemManagedGetAttrs(aclrtMemManagedRangeAttribute* attributes, size_t count,
                                 const void* begin, size_t size, void** data, size_t* data_sizes) {
  return api(__func__, [&] {
    require(attributes, "attributes");
    require(data, "data");
    require(data_sizes, "dataSizes");
    if (count == 0) fail(kAclInvalid, "the number of attributes is 0");
    const Page page = common_to(begin, size);
    for (size_t i = 0; i < count; ++i) give_attribute(page, attributes[i], data[i], data_sizes[i]);
  });
}

aclError aclrtMemManagedPrefetchAsync(const void* begin, size_t size,
                                      aclrtMemManagedLocation location, uint32_t flags,
                                      aclrtStream stream) {
  return api(__func__, [&] {
    if (flags != 0) fail(kAclInvalid, "the flags must be 0");
    submit_action<Prefetch>(own_stream(stream), begin, size, location);
  });
}

aclError aclrtMemManagedPrefetchBatchAsync(const void** ranges, size_t* sizes, size_t count,
                                           aclrtMemManagedLocation* locations, size_t* firsts,
                                           size_t location_count, uint64_t flags,
                                           aclrtStream stream) {
  return api(__func__, [&] {
    require(ranges, "ptrs");
    require(sizes, "sizes");
    require(locations, "prefetchLocs");
    require(firsts, "prefetchLocIdxs");
    if (flags != 0 || count == 0) fail(kAclInvalid, "the flags must be 0, and the count must not");
    check_batch_indexes(firsts, location_count, count);
    for (size_t i = 0, location = 0; i < count; ++i) {
      if (location + 1 < location_count && firsts[location + 1] == i) ++location;
      submit_action<Prefetch>(own_stream(stream), ranges[i], sizes[i], locations[location]);
    }
  });
}
