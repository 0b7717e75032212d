#include "host/check/observer.h"

namespace ascendrt::host::check {

std::atomic<bool> is_on{false};

void* submitted(Stream&, uint64_t, const Task&) { return nullptr; }
void task_begins(const Running&) {}
void task_ends(const Running&) {}
void task_dropped(const Running&) {}
void block_begins(const Running&, const AscendrtBlock&) {}
void block_ends(const Running&, const AscendrtBlock&) {}
void barrier(const Running&, const AscendrtBlock&) {}
void host_call_begins(Position) {}
void host_call_ends(Position) {}
void host_waited(Position) {}
void stream_destroyed(Stream&) {}
void host_copies(const CopyOperands&) {}
void host_fills(const FillOperands&) {}
void range_refused(const void*, size_t, bool) {}
void region_added(const Region&) {}
void region_removed(const Region&) {}
void module_loaded(uintptr_t, const void*, size_t, const std::string&) {}
void module_unloaded(uintptr_t) {}

}  // namespace ascendrt::host::check

void ascendrtKernelAccess(const void*, size_t, uint32_t, const char*, uint32_t) {}
