// The function table: the core's only way to a runtime.
#pragma once

#include <atomic>

#include "abi/check.h"
#include "abi/functions.h"
#include "acl/acl.h"

namespace ascendrt {

// What an entry returns when the library lacks its symbol (a null pointer or 0 where the result
// is not a code). No runtime uses this value.
constexpr int kMissingSymbol = -207000;

// An entry is never null, except in the check group.
struct Api {
#define ASCENDRT_ENTRY(result, name, parameters, arguments) result(*name) parameters;
  ASCENDRT_FUNCTIONS(ASCENDRT_ENTRY)
  ASCENDRT_CHECK_FUNCTIONS(ASCENDRT_ENTRY)
#undef ASCENDRT_ENTRY
};

// Null until load_library() has succeeded. Tracing swaps in a table of wrappers; every table
// that was ever stored here lives for ever.
extern std::atomic<const Api*> active_api;

inline const Api& api() { return *active_api.load(std::memory_order_acquire); }

}  // namespace ascendrt
