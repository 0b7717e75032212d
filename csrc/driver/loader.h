// Finds and opens CANN or the host device, and fills the function table.
#pragma once

#include "driver/status.h"

namespace ascendrt {

// Thread-safe, and a no-op once it has succeeded; a failure (kBackendError) can be retried.
// Starts nothing in the runtime.
Status load_library();

// The rest need a loaded library.

// "cann" or "host".
const char* backend_name();

// The library's own entries, whatever active_api points to.
const Api& library_api();

bool has_symbol(const char* name);

}  // namespace ascendrt
