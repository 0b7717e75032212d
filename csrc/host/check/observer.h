// What the host device tells its checker. Every call sits behind `if (check::enabled())`.
//
// A Stream object is reused after its stream is destroyed, and its task numbers go on from where
// they were. Task N is followed by Position {stream, N + 1}. Nothing here may call an entry point.
#pragma once

#include <atomic>
#include <string>

#include "abi/kernel_abi.h"
#include "host/queue/task.h"

namespace ascendrt::host {

struct Device;
struct Graph;
struct Node;
struct Region;

namespace check {

extern std::atomic<bool> is_on;
inline bool enabled() { return __builtin_expect(is_on.load(std::memory_order_relaxed), false); }

// On the submitting thread, with the stream's lock held, before a worker can see the task.
// Captured tasks are not reported; their replay is, as one kReplay task whose nodes are fixed.
void submitted(Stream& stream, uint64_t number, const Task& task);

// When a graph's nodes have become fixed, or have been changed.
void graph_captured(Graph& graph);

struct Running {
  Stream& stream;
  uint64_t number;
  const Task& task;
  const Node* node;  // set for the nodes of a replay, which come between its own begin and end
};

// On a worker. A wait ends once it is satisfied, perhaps on another worker than it began on; what
// satisfied it has begun by then, but may not have ended. A kJoin begins after its node has ended.
void task_begins(const Running& running);
void task_ends(const Running& running);
// In a replay with control flow, what `branch` does next comes after all that `earlier` has done.
void branch_follows(Stream& stream, uint32_t branch, uint32_t earlier);
// In place of task_ends, whether or not the task began: an abort or a stop on failure skipped it.
void task_dropped(const Running& running);

// On the block's own stack, while `ascendrt_block` is that block. Under the checker the blocks of a
// launch take turns on one thread.
void block_begins(const Running& running);
// Before the block gives way to another, and when it has ended or faulted.
void block_pauses();
// When a block has faulted, before block_pauses(): the source line to blame, or empty.
std::string line_of_fault();
// Before the block arrives at a SyncAll. All have arrived before any goes on.
void barrier();
// The block makes a cross-core call that its kernel's declared type does not allow.
void needs_mixed_launch(const char* call, const char* file, uint32_t line);
// Whether a finding has already told of the cause of the running task's fault.
bool explains_fault(Stream& stream);

// On the thread that runs a host function or callback. Its task's number is `after.count`.
void host_call_begins(Position after);
void host_call_ends();

// This thread has learnt, by a wait, a query or a destroy, that the position was reached.
void host_waited(Position position);
// The same for all that has signalled an Action's channel.
void host_observed(const void* channel);

// Before a synchronous copy or fill is made.
void host_copies(const CopyOperands& copy);
void host_fills(const FillOperands& fill);
// Before a call is refused because its range leaves an allocation, or lies in freed memory.
void range_refused(const void* begin, size_t size, bool writes);

// Allocated, mapped or registered; and freed, unmapped or unregistered. The lock of the
// allocations is held, so these must not call locate().
void region_added(const Region& region);
void region_removed(const Region& region);
// Other processes may write to it from now on.
void region_shared(const Region& region);

// Before a free is refused, with that lock held too.
void free_refused(const void* pointer);

// Before the device's remaining memory is freed.
void device_closing(Device& device);

}  // namespace check
}  // namespace ascendrt::host
