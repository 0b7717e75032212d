#include "host/check/core/findings.h"

#include <cinttypes>

#include "host/base/call.h"

namespace ascendrt::host::check {

void Findings::begin_launch(std::shared_ptr<Operation> operation) {
  operation_ = std::move(operation);
  places_.assign(1, {"", {}});
  labels_.clear();
  latest_ = 0;
}

Label Findings::label(const char* name, Site site) {
  const Place place{name, site};
  if (places_[latest_] == place) return latest_;
  const auto [known, is_new] = labels_.try_emplace(place, places_.size());
  if (is_new) places_.push_back(place);
  return latest_ = known->second;
}

std::string Findings::describe(Label label) const {
  const std::lock_guard hold(model().lock);
  const std::string line = source_line(places_[label].site, operation_->binary.get());
  return places_[label].name + (line.empty() ? line : " at " + line);
}

std::string Findings::describe_global(uintptr_t address) const {
  const std::lock_guard hold(model().lock);
  const auto [verdict, allocation] = find(address, *operation_);
  return allocation != nullptr ? place(*allocation, address - allocation->begin)
                               : format("address %#" PRIxPTR, address);
}

bool Findings::wants(Kind kind) const {
  const std::lock_guard hold(model().lock);
  return !operation_->reported && !is_ignored(kind);
}

void Findings::tell(Kind kind, Label culprit, const std::string& headline,
                    std::initializer_list<std::string> parties, const std::string& fix) {
  const std::lock_guard hold(model().lock);
  report_in_kernel(kind, {operation_, Use::kRead, places_[culprit].site}, headline, parties, fix);
}

}  // namespace ascendrt::host::check
