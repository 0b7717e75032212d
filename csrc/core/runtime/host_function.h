// Host code that runs in stream order.
#pragma once

#include <memory>

#include "runtime/stream.h"

namespace ascendrt {

// Runs `function(data.get())` on a runtime thread, inside a CallbackScope, and holds the stream
// until it returns. A Status other than kOk is reported by the stream's next wait.
Status call_on_stream(Stream& stream, Status (*function)(void*), std::shared_ptr<void> data);

}  // namespace ascendrt
