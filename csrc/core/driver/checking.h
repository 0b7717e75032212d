// The core's side of the checker. Everything here costs one branch while it is off.
#pragma once

#include <atomic>
#include <cstddef>

#include "driver/status.h"

namespace ascendrt::check {

extern std::atomic<bool> active;

inline bool enabled() { return active.load(std::memory_order_relaxed); }

// kNotSupported where the library has no checker.
Status enable(bool on);

// `kinds` has a bit for each kind of finding; see abi/check.h.
void ignore(uint32_t kinds);

inline void block_live(void* block, size_t size) {
  if (enabled()) api().ascendrtCheckBlockLive(block, size);
}

inline void name_caller(const char* where) {
  if (enabled()) api().ascendrtCheckCaller(where);
}

Status fetch_report();

// kCheckError with all that has been found, if anything.
inline Status take_report() { return enabled() ? fetch_report() : kOk; }

// Surrounds the library's own polls, and the driver allocations and frees that rest on them.
// What they learn orders the reuse of memory, and nothing that the user does.
class Polling {
 public:
  Polling();
  Polling(const Polling&) = delete;
  Polling& operator=(const Polling&) = delete;
  ~Polling();

 private:
  bool outermost_;
  bool told_;
};

// Whether this thread is inside a Polling scope, with the checker on or off.
bool is_polling();

}  // namespace ascendrt::check
