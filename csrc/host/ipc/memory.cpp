#include "host/ipc/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "host/check/observer.h"

namespace ascendrt::host {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
// This much is held twice while it moves.
constexpr size_t kPiece = size_t{32} << 20;

struct Import {
  uint64_t token;
  uintptr_t begin;
  const Device* user;
};

// Both are under the memory's lock.
auto& exports = *new std::map<uintptr_t, std::shared_ptr<Share>>;
auto& imports = *new std::vector<Import>;  // The oldest is first.

bool is_zero(const char* page) {
  return page[0] == 0 && memcmp(page, page + 1, page_size() - 1) == 0;
}

// Pages of zeros are left out, so that untouched memory still costs no RAM.
bool write_pages(const Share& share, const char* begin, size_t first, size_t end) {
  for (size_t at = first; at < end;) {
    size_t stop = at;
    while (stop < end && !is_zero(begin + stop)) stop += page_size();
    const auto size = static_cast<ssize_t>(stop - at);
    const auto offset = static_cast<off_t>(Share::kDataOffset + at);
    if (size > 0 && pwrite(share.descriptor(), begin + at, size, offset) != size) return false;
    at = stop + page_size();
  }
  return true;
}

void move_into(const Share& share, char* begin, size_t size) {
  for (size_t at = 0; at < size; at += kPiece) {
    const size_t piece = std::min(kPiece, size - at);
    const PageMove moving;
    if (mprotect(begin + at, piece, PROT_READ) == 0 && write_pages(share, begin, at, at + piece) &&
        share.map(begin + at, at, piece, kReadWrite) != nullptr) {
      continue;
    }
    mprotect(begin + at, piece, kReadWrite);
    throw std::bad_alloc();
  }
}

auto find_export(uint64_t token) {
  const auto has_token = [token](const auto& entry) { return entry.second->token() == token; };
  const auto found = std::find_if(exports.begin(), exports.end(), has_token);
  if (found == exports.end()) fail(kInvalid, "the key is unknown here, or was closed already");
  return found;
}

// Gives whether there was one.
template <class Test>
bool close_first_import(Test test) {
  const auto found = std::find_if(imports.begin(), imports.end(), test);
  if (found == imports.end()) return false;
  const Region region = memory.regions.at(found->begin);
  imports.erase(found);
  memory.remove(region);
  AddressSpace::clear(region.begin, region.size);
  memory.space.unreserve(region.begin, region.size + page_size());
  return true;
}

}  // namespace

uint64_t export_memory(const void* pointer, size_t size, bool to_all) {
  const auto begin = reinterpret_cast<uintptr_t>(pointer);
  const std::lock_guard hold(memory.lock);
  Region* region = memory.holding(begin);
  if (region == nullptr || region->place.kind != MemoryKind::kDevice ||
      size > region->end() - begin) {
    fail(kInvalid, "the %zu bytes at %p are not inside one allocation of aclrtMalloc", size,
         pointer);
  }
  // Pages are shared whole, so the range must not end among bytes that it does not name.
  const bool reaches_end = begin + size >= region->begin + region->requested;
  if (begin % page_size() != 0 || (size % page_size() != 0 && !reaches_end)) {
    fail(ACL_ERROR_RT_ADDR_UNALIGNED,
         "part of an allocation is exported in whole pages of %zu bytes", page_size());
  }
  const size_t pages = round_up(reaches_end ? region->end() - begin : size, page_size());
  if (const auto after = exports.lower_bound(begin + pages); after != exports.begin()) {
    const auto& [first, earlier] = *std::prev(after);
    if (first == begin && earlier->header().requested == size) {
      earlier->offer(to_all);
      return earlier->token();
    }
    if (first + earlier->header().size > begin)
      fail(kInvalid, "part of the range is exported already");
  }
  const auto share = Share::create(Share::Kind::kMemory, pages, region->place.device);
  share->header().requested = size;
  region->is_shared = true;
  move_into(*share, static_cast<char*>(const_cast<void*>(pointer)), pages);
  if (check::enabled()) check::region_shared(*region);
  share->offer(to_all);
  exports[begin] = share;
  return share->token();
}

void admit_to_memory(uint64_t token, const std::vector<int32_t>& processes) {
  const std::lock_guard hold(memory.lock);
  find_export(token)->second->admit(processes);
}

void* import_memory(uint64_t token, bool enable_peer_access) {
  Device& user = current_device();
  const auto share = Share::open(Share::Kind::kMemory, token);
  const Place place = {MemoryKind::kImported, &reach_owner(*share, user, enable_peer_access)};
  const size_t size = share->header().size;
  const std::lock_guard hold(memory.lock);
  const uintptr_t begin = memory.space.reserve(size + page_size(), page_size());
  void* address = share->map(reinterpret_cast<void*>(begin), 0, size, kReadWrite);
  if (address == nullptr) {
    memory.space.unreserve(begin, size + page_size());
    throw std::bad_alloc();
  }
  memory.add({begin, size, share->header().requested, place, 0, nullptr, false});
  imports.push_back({token, begin, &user});
  return address;
}

bool is_imported(uint64_t token) {
  const std::lock_guard hold(memory.lock);
  return std::any_of(imports.begin(), imports.end(),
                     [token](const Import& each) { return each.token == token; });
}

void close_shared_memory(uint64_t token) {
  const std::lock_guard hold(memory.lock);
  if (close_first_import([token](const Import& each) { return each.token == token; })) return;
  const auto found = find_export(token);
  found->second->withdraw();
  exports.erase(found);
}

void close_import_at(const void* address) {
  const auto begin = reinterpret_cast<uintptr_t>(address);
  const std::lock_guard hold(memory.lock);
  if (!close_first_import([begin](const Import& each) { return each.begin == begin; })) {
    fail(kInvalid, "%p is not the start of an open import", address);
  }
}

// An importer that is still there keeps the old pages, and never sees the next allocation's.
void unshare(const Region& region) {
  auto entry = exports.lower_bound(region.begin);
  for (; entry != exports.end() && entry->first < region.end(); entry = exports.erase(entry)) {
    entry->second->withdraw();
  }
  const size_t size = round_up(region.size, page_size());
  AddressSpace::clear(region.begin, size);
  mprotect(reinterpret_cast<void*>(region.begin), size, kReadWrite);
}

void close_imports_of(const Device& device) {
  const auto is_of_device = [&device](const Import& each) { return each.user == &device; };
  while (close_first_import(is_of_device)) continue;
}

}  // namespace ascendrt::host
