// Running a kernel. The stream's worker leads the launch and claims blocks, running each as a plain
// call; other workers may join it. A block that has to wait for the rest starts unclaimed blocks
// as fibers on its own thread. Each core of a mixed block is claimed and run as a block is.
#pragma once

#include <string>
#include <vector>

#include "abi/kernel_abi.h"
#include "host/base/guard.h"
#include "host/kernel/cross_core.h"
#include "host/queue/task.h"

namespace ascendrt::host {

struct Core;
struct Node;
struct Worker;

// Each worker has one, for every launch that it leads. The atomics at the top are read by the
// watchdog at any time; the plain fields only by workers that have joined.
struct Launch {
  bool is_dropped() const;
  // Whether a block is unclaimed, and the chip would have a core for it.
  bool has_room() const;

  std::atomic<Stream*> stream{nullptr};
  std::atomic<uint64_t> number{0};
  std::atomic<uint32_t> count{0};
  std::atomic<uint32_t> core_count{0};
  std::atomic<uint32_t> next_block{0};
  std::atomic<uint32_t> helpers{0};  // how many have joined, and a bit for whether more may
  std::atomic<int> invitations{0};
  std::atomic<bool> failed{false};

  const Task* task = nullptr;
  const Node* node = nullptr;
  const Node* nodes_end = nullptr;
  uint32_t batch = 1;  // blocks claimed at once

  std::atomic<uint32_t> arrived{0};  // at the current barrier
  std::atomic<uint32_t> barriers_passed{0};
  std::atomic<bool> any_ended{false};
  std::atomic<uint32_t> ended{0};  // counted when a batch ends
  CrossCoreFlags flags;

  // Set by whoever set `failed`. The code is 0 if the launch was dropped.
  int code = 0;
  std::string text;
};

// A worker's state for running kernels.
struct Runner {
  Watch watch;
  std::atomic<Launch*> current{nullptr};
  Launch own;
  uint64_t launches = 0;
  uint8_t* unified_buffer = nullptr;
  std::vector<Core*> suspended;  // those on fibers
};

// The low byte of Watch::running is the launch's timeout, in ticks.
Nanos timeout_of(uint64_t running);

// With `nodes_end`, brief kernels that follow `node` in its graph may run too, without setting up
// for each. Gives the last node that ran.
const Node* run_kernel(Worker& worker, Stream& stream, uint64_t number, const Task& task,
                       const Node* node, const Node* nodes_end = nullptr);
// Takes blocks of the launch, if it is still running.
void help(Worker& worker, Launch& launch);

// For aclrtGetOverflowStatus; one for the process.
extern std::atomic<bool> overflowed;

}  // namespace ascendrt::host
