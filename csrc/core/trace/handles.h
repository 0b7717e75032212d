// What the runtime's handles stand for. It is noted always, since a trace may begin long after a
// handle was made, and forgotten when the handle is destroyed. Names live for ever.
#pragma once

#include <cstddef>
#include <cstdint>

#include "trace/kernel_symbols.h"
#include "trace/thread_state.h"

namespace ascendrt::trace {

void note_binary(const void* binary, KeyedKernels kernels);

// aclrtCreateBinary's handle only points at an image, which is read once it has been loaded.
void note_image(const void* handle, const void* image, size_t size);
void note_loaded_image(const void* handle, const void* binary);

// Takes either kind of handle.
void forget_binary(const void* binary);

// `function` is a function handle or a stub.
void note_function(const void* binary, const void* function, const char* name);

// These give a description where the name is not known.
const char* kernel_name(ThreadState& thread, const void* function);
const char* keyed_kernel_name(ThreadState& thread, const void* binary, uint64_t key);

// The size of an argument handle's block; kUnknownSize for a handle that was never noted.
void note_arguments(const void* handle, size_t size);
void append_argument(const void* handle, size_t size);
void forget_arguments(const void* handle);
uint64_t arguments_size(const void* handle);

// From 1, and never used again, whereas a handle can be.
uint32_t graph_number(const void* graph);
void forget_graph(const void* graph);

}  // namespace ascendrt::trace
