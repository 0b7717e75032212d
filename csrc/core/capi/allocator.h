// The allocator for other frameworks. The first two functions are what torch_npu's
// NPUPluggableAllocator loads.
//
// A block may be freed before its work has been submitted. It is therefore reused only on the
// stream it was allocated for, and its pages stay where they are. A failure is written to stderr,
// and kept for ascendrtAllocatorError().
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// Null on failure, and for a size of 0.
void* ascendrtAllocate(size_t size, int device, void* stream);

// Null is ignored. `size` and `stream` are not needed, and not checked.
void ascendrtFree(void* pointer, size_t size, int device, void* stream);

// Gives cached memory back to the driver; 0 on success. The caller must have submitted and waited
// for all work on the blocks that it has freed.
int ascendrtEmptyCache(int device);

// Of all streams of the device together.
size_t ascendrtAllocatedBytes(int device);
size_t ascendrtReservedBytes(int device);

// Why this thread's latest allocate, free or empty-cache call failed; null if it did not.
const char* ascendrtAllocatorError(void);

#ifdef __cplusplus
}
#endif
