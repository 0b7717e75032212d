// The one lock of the tracer's tables. It is a leaf, and is held across a fork, so that a child
// can go on recording.
#pragma once

#include <mutex>

namespace ascendrt::trace {

std::mutex& table_mutex();

}  // namespace ascendrt::trace
