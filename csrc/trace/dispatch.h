// Tracing inside the dispatch: tables of wrappers over the library's own entries.
#pragma once

#include "driver/api.h"

namespace ascendrt::trace {

// For the loader, once: the table to publish in active_api. While nothing is traced it differs
// from `library` only in the cold calls that give kernels their names.
const Api* attach(const Api& library);

}  // namespace ascendrt::trace
