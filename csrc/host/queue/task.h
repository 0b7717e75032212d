// One unit of work on a stream. It is plain data, copied into a ring slot or a graph node.
#pragma once

#include "host/base/sync.h"

namespace ascendrt::host {

class Action;
class CallQueue;
struct Event;
struct Function;
struct Graph;
struct Stream;

// The one-bit device flag behind an event made by aclrtCreateEventWithFlag.
// Queued tasks share it, so it outlives its handle.
struct Latch {
  Latch* share() {
    references.fetch_add(1, kRelaxed);
    return this;
  }
  void release() {
    if (references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  std::atomic<uint64_t> is_set{0};
  std::atomic<uint32_t> references{1};
};

// A point in a stream: reached once `count` tasks are done. A Stream object's count never starts
// again, so a position stays meaningful after the stream is destroyed and the object reused.
struct Position {
  Stream* stream;
  uint64_t count;
};

// Each kind's operands are in the member of Task that its comment names.
enum class TaskKind : uint8_t {
  kKernel,         // kernel
  kCopy,           // copy
  kFill,           // fill
  kWriteValue,     // value
  kWaitValue,      // value
  kRecordEvent,    // record: also sets the latch, if there is one
  kWaitPosition,   // wait: for the position just after a kRecordEvent
  kClearLatch,     // latch
  kWaitLatch,      // latch
  kHostCall,       // call
  kReadOverflow,   // fill: writes the status there
  kResetOverflow,  // none
  kAction,         // action
  kControl,        // action, which is a Control; in graphs only
  kReplay,         // graph
  kJoin,           // joined_node; in graphs only: waits for that node, which is on another branch
  kNothing,        // none; in graphs, also the mark that a captured event leaves
};

enum class Storage : uint8_t {
  kInline,  // kernel.bytes
  kHeap,    // kernel.outside, owned by the task
  kDevice,  // kernel.outside, the caller's device memory
};

constexpr size_t kInlineBytes = 160;
constexpr size_t kOverflowStatusBytes = 64;

struct KernelOperands {
  struct Outside {
    void* data;
    size_t size;
  };
  Function* function;
  union {
    uint8_t bytes[kInlineBytes];
    Outside outside;
  };
};

struct CopyOperands {
  void* to;
  const void* from;
  size_t width;
  size_t rows;  // 1 but for 2D copies
  size_t to_pitch;
  size_t from_pitch;
};

struct FillOperands {
  void* to;
  size_t size;
  uint8_t byte;
};

struct ValueOperands {
  void* address;  // of 8 bytes
  uint64_t value;
  uint32_t comparison;  // ACL_STREAM_WAIT_VALUE_*
  bool in_host_memory;
};

struct RecordOperands {
  Event* event;
  uint64_t serial;
  Latch* latch;
};

// In waits, a timeout is in seconds, and 0 is none.
struct WaitOperands {
  Position position;
  uint32_t timeout;
};

struct LatchOperands {
  Latch* latch;
  uint32_t timeout;
  Event* event;
};

struct CallOperands {
  CallQueue* queue;
  void (*function)(void*);
  void* argument;
  bool holds_stream;
};

struct Task {
  // Operands are left unset: a launch touches only the bytes that it uses.
  explicit Task(TaskKind task_kind) : kind(task_kind) {}

  size_t used_bytes() const {
    if (kind != TaskKind::kKernel || storage != Storage::kInline) {
      return offsetof(Task, copy) + sizeof copy;
    }
    return offsetof(Task, kernel.bytes) + inline_size;
  }
  const void* arguments() const {
    return storage == Storage::kInline ? kernel.bytes : kernel.outside.data;
  }
  size_t argument_size() const {
    return storage == Storage::kInline ? inline_size : kernel.outside.size;
  }

  TaskKind kind;
  // For kernels.
  Storage storage = Storage::kInline;
  uint8_t inline_size = 0;
  uint16_t blocks = 0;
  uint8_t timeout_ticks = 0;  // 0 is none
  union {
    KernelOperands kernel;
    CopyOperands copy;
    FillOperands fill;
    ValueOperands value;
    RecordOperands record;
    WaitOperands wait;
    LatchOperands latch;
    CallOperands call;
    Action* action;
    Graph* graph;
    uint32_t joined_node;
  };
};

// Lets go of what the task owns: its heap arguments, latch, action or graph.
void release(const Task& task);

}  // namespace ascendrt::host
