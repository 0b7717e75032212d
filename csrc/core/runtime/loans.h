// Memory that another library lends us, such as a tensor that is given to a launch.
//
// A loan keeps its owner until queued work is done with the memory. One that is released earlier
// is parked in a list, where the next call that is given the same owner finds it again.
#pragma once

#include <cstddef>

#include "runtime/resource.h"

namespace ascendrt {

// `release` drops one reference to each owner. It gets a batch, as it has to take the GIL.
void set_owner_release(void (*release)(void* const* owners, size_t count));

// Takes over one reference to `owner`. A loan is never null.
Allocation* new_loan(void* owner, char* data, size_t size);

// The parked loan of that owner and memory, with its earlier uses, or null. It never blocks.
Allocation* resume_loan(void* owner, const char* data, size_t size);

// Whether parked loans have grown enough, in number or in bytes, to be worth poll_and_collect().
// Makers of loans ask, which bounds what is held in a program that never waits through us.
bool loans_are_crowded();

// Waits for the resource's uses, and for those of overlapping loans that are listed or in a graph.
// So a call without a stream sees a launch or replay that was given a tensor over the same memory.
// `resource` may be null.
Status wait_for_memory(Resource* resource, const char* data, size_t size);

// Stands for wait_for_memory() if that has nothing to wait for or to report, and otherwise gives
// false. It never blocks.
bool try_wait_for_memory(Resource& resource);

// These three are the loans' parts of poll_and_collect(), collect() and deferred_count().
void poll_loans();
void collect_loans();
size_t listed_loan_count();

}  // namespace ascendrt
