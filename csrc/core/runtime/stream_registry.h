// All streams, among them those that were dropped while busy or with a failure to report.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/stream.h"

namespace ascendrt {

std::vector<StreamPin> streams_of(const Device& device);

// Aborts each busy stream of the device. Each gets an entry, which names its launches.
Status abort_busy_streams(const Device& device, std::vector<std::string>* launches);

// Destroys the dropped streams whose work is done. Without `poll`, only those known to be.
void collect_streams(bool poll);

// Warns of each failure that is still unreported. It is for exit, and first gives work that no
// wait has covered a moment to end.
void warn_of_unreported_failures();

size_t stream_count();

}  // namespace ascendrt
