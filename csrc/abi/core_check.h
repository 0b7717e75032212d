// What an instrumented kernel tells the checker about the inside of its core. Binaries are stored,
// so nothing here changes; functions may be added. A kernel that calls none of them, as those of
// the first release do, is checked in global memory only.
#pragma once

#include <stddef.h>
#include <stdint.h>

extern "C" {

struct AscendrtSite {
  const char* file;
  uint32_t line;
};

// One instruction. Its accesses never conflict with each other.
struct AscendrtCall {
  const char* name;
  AscendrtSite site;
  uint8_t pipe;     // a pipe_t
  uint32_t number;  // 0 until the checker has seen the instruction, and then the checker's
};

struct AscendrtLocal {
  uint64_t offset;
  uint8_t memory;   // an AscendC::Hardware
  uint32_t buffer;  // from ascendrtCoreBuffer, or 0 for a tensor that was made from an address
};

struct AscendrtSpan {
  AscendrtLocal at;
  uint64_t bytes;
};

enum AscendrtLocalUse : uint32_t {
  ASCENDRT_LOCAL_READ = 0,
  ASCENDRT_LOCAL_WRITE = 1,
  ASCENDRT_LOCAL_UPDATE = 2,  // a read and a write, which leaves undefined bytes so
  ASCENDRT_LOCAL_REFERENCE =
      3,                     // the kernel takes a reference, and the compiler's hooks see the use
  ASCENDRT_LOCAL_SPOIL = 4,  // no access: bytes that the instruction has written are undefined
};

enum AscendrtBufferStep : uint32_t {
  ASCENDRT_BUFFER_ALLOCATE = 0,
  ASCENDRT_BUFFER_ENQUEUE = 1,
  ASCENDRT_BUFFER_DEQUEUE = 2,
  ASCENDRT_BUFFER_FREE = 3,
  ASCENDRT_BUFFER_DRAIN = 4,  // waits for the flag of the last free, and leaves the buffer free
};

enum AscendrtFlagStep : uint32_t {
  ASCENDRT_FLAG_SET = 0,
  ASCENDRT_FLAG_WAIT = 1,
  ASCENDRT_FLAG_PRESET = 2,  // set by the library, and so never the kernel's mistake
};

enum AscendrtMode : uint32_t {
  ASCENDRT_MODE_ATOMIC = 0,
  ASCENDRT_MODE_COUNTER = 1,
};

// Around each block. The kernel's end is not reached after a fault. The result tells whether
// any allocation is so large that ascendrtCoreOffset can find something.
bool ascendrtCoreBegin(uint32_t auto_sync);
void ascendrtCoreEnd(void);

// A local memory has become usable up to `ready` bytes. What is new of it is undefined.
void ascendrtCoreMemory(uint32_t memory, const void* base, uint64_t ready);
// Gives the number of a new buffer.
uint32_t ascendrtCoreBuffer(AscendrtLocal at, uint64_t bytes, AscendrtSite site);
// A queue passes a buffer on, with a flag from pipe `from` to pipe `to`.
void ascendrtCoreQueue(uint32_t step, uint32_t buffer, uint32_t from, uint32_t to,
                       AscendrtSite site);

void ascendrtCoreLocal(AscendrtCall* call, AscendrtLocal at, uint64_t bytes, uint32_t use);
// A write. `spans` has the destination and three sources, each of which is cut in `parts` equal
// parts. A part of the destination is undefined if that part of a source is.
void ascendrtCoreDerive(AscendrtCall* call, const AscendrtSpan* spans, uint64_t parts);
// A read or write of the `chosen` elements from `at` on. A read gives those that are undefined,
// and a write is told them.
uint64_t ascendrtCoreLanes(AscendrtCall* call, AscendrtLocal at, uint32_t element_bits,
                           uint64_t chosen, uint32_t use, uint64_t undefined);

// These three take an AscendrtAccess, and stand for ascendrtKernelAccess too.
void ascendrtCoreGlobal(AscendrtCall* call, const void* address, uint64_t bytes, uint32_t access);
void ascendrtCoreLoad(AscendrtCall* call, AscendrtLocal to, const void* from, uint64_t bytes,
                      uint32_t access);
void ascendrtCoreStore(AscendrtCall* call, const void* to, AscendrtLocal from, uint64_t bytes,
                       uint32_t access);
// The allocation that holds this address is a workspace, and so no output.
void ascendrtCoreWorkspace(const void* address);

void ascendrtCoreFlag(uint32_t step, uint32_t from, uint32_t to, uint32_t id, AscendrtSite site);
// Earlier work of `from` is complete before later work of `to`. Both may be one pipe, or PIPE_ALL.
void ascendrtCoreOrder(uint32_t from, uint32_t to);
// Until the matching call with null, vector and scalar work is part of this one instruction.
void ascendrtCoreLibrary(const AscendrtCall* call);

// A cross-core flag. What the pipe has done comes before whatever follows a later observation.
void ascendrtCoreSignal(uint32_t channel, uint32_t pipe, AscendrtSite site);
void ascendrtCoreObserve(uint32_t channel, AscendrtSite site);
// Writes back and drops a line of the scalar cache, or all of them for null.
void ascendrtCoreFlush(const void* address);

void ascendrtCoreMode(uint32_t mode, uint32_t on, AscendrtSite site);

// An argument did not fit its field of `bits` bits.
void ascendrtCoreNarrowed(const char* field, int64_t value, uint32_t bits, AscendrtSite site);
// A global tensor of `elements` (0 if unknown) was indexed with a type that holds at most `most`.
void ascendrtCoreOffset(const void* tensor, uint64_t elements, uint32_t element_bits, uint64_t most,
                        AscendrtSite site);
// Signed arithmetic overflowed. `operation` is +, -, * or /.
void ascendrtCoreOverflow(char operation, int64_t left, int64_t right, uint32_t bits,
                          AscendrtSite site);

}  // extern "C"
