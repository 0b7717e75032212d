// Graph capture. A graph is its tasks in the order of capture, each on the lane of the stream that
// it was submitted to. A replay runs on the launching stream alone, taking the lanes in turn.
#pragma once

#include <memory>
#include <vector>

#include "host/queue/event.h"
#include "host/queue/stream.h"

namespace ascendrt::host {

class Module;
namespace check {
struct Allocation;
}  // namespace check

struct Node {
  Task task;
  uint32_t lane;  // 0 is the stream on which the capture began
};

struct Graph : Handled {
  void release();

  std::vector<Node> nodes;  // fixed once the capture has ended
  uint32_t lanes = 0;
  std::vector<std::shared_ptr<Module>> modules;
  // The memory whose addresses the nodes hold. It is the checker's, and under its lock.
  std::vector<std::shared_ptr<check::Allocation>> named;
  Device* device = nullptr;
  int stream_id = 0;
  std::atomic<uint32_t> references{0};  // the handle's, and one for each queued replay
  std::atomic<bool> capturing{false};
};

void begin_capture(aclrtStream handle, aclmdlRICaptureMode mode);
// Gives the graph's handle.
void* finish_capture(Stream& stream);
void replay(aclmdlRI handle, StreamRef stream);
void destroy_graph(aclmdlRI handle);
// Swaps `mode` with this thread's.
void exchange_capture_mode(aclmdlRICaptureMode& mode);

// These give false, or a null graph, where the stream is not being captured after all.
bool capture_task(Stream& stream, const Task& task, LaunchExtras* launch);
CapturedRecord capture_record(Stream& stream);
// Joins the stream to the record's capture, if that has not ended.
bool capture_wait(StreamRef stream, CapturedRecord record);

bool is_being_captured(const void* graph);
void discard_captures(const Context& context);

// Captures whose mode is not relaxed.
extern std::atomic<uint32_t> strict_captures;
void check_capture_modes(const Context& context, int code);

// Fails where a capture forbids this thread a synchronous copy or fill.
inline void refuse_during_strict_capture(const Context& context,
                                         int code = ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT) {
  if (strict_captures.load(kRelaxed) != 0) check_capture_modes(context, code);
}

}  // namespace ascendrt::host
