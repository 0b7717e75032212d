// What the detectors inside a core need of the recorder of the launch that this thread is running.
#pragma once

#include "abi/core_check.h"
#include "host/base/guard.h"
#include "host/check/model.h"

namespace ascendrt::host::check {

class CoreCheck;
class Findings;

struct Range {
  bool holds(uintptr_t address) const { return address >= begin && address < end; }
  uintptr_t begin = 0;
  uintptr_t end = 0;
};

inline Site site_of(AscendrtSite site) {
  return {site.file != nullptr ? site.file : "?", std::max(site.line, 1U)};
}

// A timeout must not jump out while we hold the model's lock.
class Uninterrupted {
 public:
  Uninterrupted() : was_(active_guard != nullptr && active_guard->interruptible) {
    if (was_) active_guard->interruptible = false;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (was_) active_guard->interruptible = true;
  }

 private:
  bool was_;
};

// These are safe outside a checked launch, where they give null or do nothing.
void begin_core(bool auto_sync);
void end_core();
// The core has then been told of all its scalar accesses to global memory.
CoreCheck* running_core();
Findings* running_findings();

// The rest need a running core. `access` is an AscendrtAccess.
void record_scalar(uintptr_t address, size_t size, uint32_t access, Site site);
void record_transfer(uintptr_t address, size_t size, uint32_t access, Site site);
// Gives the parts that hold no defined value, and does not report them.
const std::vector<Range>& record_load(uintptr_t address, size_t size, uint32_t access, Site site);
// Such a part has been put to this use.
void suspect_load(uintptr_t address, Site site, const std::string& use);
// These bytes have just been stored, but hold no defined value.
void record_junk(uintptr_t address, size_t size);

void note_workspace(uintptr_t address);
bool is_workspace(uintptr_t address);
// The allocation that holds the address, or an empty range.
Range allocation_around(uintptr_t address);
inline uint64_t room_after(uintptr_t address) {
  return std::max(allocation_around(address).end, address) - address;
}

// A cross-core flag, on the running core.
void record_signal(uint32_t channel);
void record_observation(uint32_t channel);

}  // namespace ascendrt::host::check
