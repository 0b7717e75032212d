// Host functions and callbacks: calls that a stream hands to a host thread.
#pragma once

#include "host/device/context.h"
#include "host/queue/task.h"

namespace ascendrt::host {

// The queue of the context's thread for host functions, which starts at first use.
CallQueue& host_function_queue(Context& context);
// The queue of a thread that runs callbacks itself.
CallQueue& queue_of_thread(uint64_t thread);
// Gives false if no call came in time.
bool run_next_call(CallQueue& queue, Nanos deadline);

// Hands the call over. Gives the value that the stream's `calls_finished` reaches when it has
// returned, or 0 if the stream does not wait for it.
uint64_t post_call(Stream& stream, const CallOperands& call);

}  // namespace ascendrt::host
