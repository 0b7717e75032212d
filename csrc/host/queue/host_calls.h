// Host functions and callbacks: calls that a stream hands to a host thread.
#pragma once

#include "host/queue/task.h"

namespace ascendrt::host {

// Hands the call over. Gives the value that the stream's `calls_finished` reaches when it has
// returned, or 0 if the stream does not wait for it.
uint64_t post_call(Stream& stream, const CallOperands& call);

}  // namespace ascendrt::host
