// What a compiled kernel and the host device agree on. Binaries are stored, so within one
// version nothing here changes, except that AscendrtBlock may grow at its end.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ASCENDRT_KERNEL_ABI_VERSION 2U
#define ASCENDRT_OLDEST_KERNEL_ABI_VERSION 1U

extern "C" {

enum AscendrtCore : uint32_t {
  ASCENDRT_CORE_VECTOR = 0,
  ASCENDRT_CORE_CUBE = 1,
  ASCENDRT_CORE_AICPU = 2,
};

enum AscendrtKernelFlag : uint32_t {
  // The argument block starts with the hidden FFTS address.
  ASCENDRT_KERNEL_MIXED = 1,
  // Built so that its reads and writes reach the checker.
  ASCENDRT_KERNEL_INSTRUMENTED = 2,
  // `tiling_key` is set, and the name ends in _<key>.
  ASCENDRT_KERNEL_KEYED = 4,
  // Its source states its type, so nothing was inferred.
  ASCENDRT_KERNEL_TYPED = 8,
  // It does so with KERNEL_TASK_TYPE or its default, and not with __vector__ or its like.
  ASCENDRT_KERNEL_TASK_TYPED = 32,
};

struct AscendrtParameter {
  uint32_t offset;  // in the argument block
  uint32_t size;
};

struct AscendrtKernel {
  const char* name;
  // Runs one block. `arguments` is the device's copy of the argument block, aligned to 8.
  void (*entry)(const void* arguments);
  const AscendrtParameter* parameters;
  uint32_t parameter_count;
  // Where the last declared parameter ends: `entry` reads no further. 0 where it is not known.
  uint32_t argument_bytes;
  uint32_t core;
  uint32_t flags;
  uint64_t tiling_key;
  // Version 1 ends here. Where `vector_cores` is not 0, a block is one cube core that runs
  // `cube_entry` and so many vector cores that run `entry`. Else it is one core of type `core`.
  void (*cube_entry)(const void* arguments) = nullptr;
  uint32_t vector_cores = 0;
};

// The distance between the kernels of a module of that version.
constexpr size_t ascendrtKernelSize(uint32_t version) {
  return version == 1 ? offsetof(AscendrtKernel, cube_entry) : sizeof(AscendrtKernel);
}

// A kernel binary is a shared object that exports one of these as `ascendrt_module` and links
// against the host library, which defines everything below.
struct AscendrtModule {
  uint32_t version;
  uint32_t kernel_count;
  const AscendrtKernel* kernels;
};

// Work that would be the same on the chip. Memories are numbered as in AscendC::Hardware.
struct AscendrtCounts {
  uint64_t peak_bytes[8];      // the highest offset that any core reached
  uint64_t moved_bytes[8][8];  // by source, then destination
  uint64_t multiply_adds;
};

// One core's part of a launch. Unless a block has cores of both kinds, it is the whole block.
struct AscendrtBlock {
  uint32_t index;  // among all the cores of the launch
  uint32_t count;
  uint32_t core;
  uint32_t core_count;      // cores of this type on the chip
  uint8_t* unified_buffer;  // aligned to 512, not cleared, private to the block until it ends
  uint32_t unified_bytes;
  uint32_t saturate;     // 1 where the stream is in saturation mode, 0 in INF/NAN mode
  void* state;           // belongs to the kernel headers; null when a block starts
  uint8_t* cube_memory;  // L1, the three L0s, the bias table and the fixpipe buffer; private too
  uint32_t group;        // the block that the core belongs to
  uint32_t group_count;
  uint32_t sub_index;  // among the block's cores of this kind
  uint32_t sub_count;
  AscendrtCounts* counts;  // null unless work is being counted; shared by all cores
};

// The block that this thread is running, else null. A block stays on its thread.
extern __thread AscendrtBlock* ascendrt_block __attribute__((tls_model("initial-exec")));

// Fails the launch with the fault code of its core type; "file:line: message" joins the
// runtime's error text. `file` may be null.
[[noreturn]] void ascendrtKernelFault(const char* file, uint32_t line, const char* message);

// Writes to the process's standard output, in one piece.
void ascendrtKernelPrint(const char* text, size_t length);

// Returns once every block of the launch has called it. Faults where that cannot happen: there
// are more blocks than cores, or a block has ended or faulted.
void ascendrtKernelSyncAll(const char* file, uint32_t line);
// The same for a barrier that the chip makes in global memory, which needs no mixed launch.
void ascendrtKernelSoftSyncAll(const char* file, uint32_t line);

// Raise and lower the counters of a cross-core flag; `id` is below 16. Either may wait, and faults
// if no core of the launch can go on.
void ascendrtKernelSetFlag(uint32_t mode, uint32_t id, const char* file, uint32_t line);
void ascendrtKernelWaitFlag(uint32_t id, const char* file, uint32_t line);

// Blocks that start from now on, on that stream, add their work to `counts`. Null ends that.
void ascendrtKernelCountIn(const void* stream, AscendrtCounts* counts);

// Lets the launch's other blocks run, for a block that polls global memory.
void ascendrtKernelYield(void);

// Notes an arithmetic overflow for aclrtGetOverflowStatus.
void ascendrtKernelOverflow(void);

enum AscendrtAccess : uint32_t {
  ASCENDRT_ACCESS_READ = 0,
  ASCENDRT_ACCESS_WRITE = 1,
  ASCENDRT_ACCESS_ATOMIC = 2,
  ASCENDRT_ACCESS_ACCUMULATE = 3,  // an atomic transfer, which tells the block nothing
  // Or-ed in by transfers of whole 32-byte blocks, which may end in an allocation's rounding.
  ASCENDRT_ACCESS_WHOLE_BLOCKS = 4,
  // Or-ed in by reads that are meant for flags.
  ASCENDRT_ACCESS_POLL = 8,
};

// Tells the checker of an access to global memory, before it is made. Only code built with
// ASCENDRT_INSTRUMENTED calls it.
void ascendrtKernelAccess(const void* address, size_t size, uint32_t access, const char* file,
                          uint32_t line);

// The same for an access that the compiler's instrumentation saw, made just before `code`.
void ascendrtKernelTouch(const void* address, size_t size, uint32_t access, const void* code);

// Gives the aclrtFuncHandle, good on every device, of a kernel that is linked into the program
// itself, as kernel<<<...>>> launches need. `kernel` lives for ever. Returns an aclError.
int ascendrtKernelRegister(uint32_t version, const AscendrtKernel* kernel, void** function);

}  // extern "C"
