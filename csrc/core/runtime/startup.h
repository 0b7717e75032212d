// The first step of any use of a runtime.
#pragma once

#include "driver/status.h"

namespace ascendrt {

// Opens the library, publishes its table behind the tracer, and starts the checker if that is
// asked for. It is thread-safe, and a no-op once it has succeeded; a failure (kBackendError) can
// be retried. It starts nothing in the runtime.
Status load_library();

}  // namespace ascendrt
