#include "host/check/foreign_work.h"

#include "host/check/model.h"

namespace ascendrt::host::check {

void attribute_accesses(Position after, const char* what, const char* where,
                        const ForeignAccess* accesses, size_t count) {
  const std::lock_guard hold(model().lock);
  const auto& recent = model().streams[after.stream].recent;
  // Other threads may have pushed the task out. A later one then stands in for it.
  const auto found = recent.lower_bound(after.count);
  if (found == recent.end() || !found->second->ended) return;
  const std::shared_ptr<Operation> operation = found->second;
  operation->what = keep_text(what);
  operation->origin = {keep_text(where), nullptr};
  for (size_t at = 0; at < count; ++at) {
    const auto [address, size, kind] = accesses[at];
    const Access access{operation, kind == ForeignAccess::kWrite ? Use::kWrite : Use::kRead, {}};
    if (kind != ForeignAccess::kSparseRead) {
      check_transfer(reinterpret_cast<const void*>(address), size, access);
    } else if (Allocation* allocation = check_bounds(address, size, access)) {
      const size_t offset = address - allocation->begin;
      record(*allocation, offset, std::min<size_t>(size, allocation->size - offset), access);
    }
  }
}

}  // namespace ascendrt::host::check
