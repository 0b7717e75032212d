// Graph capture. A graph is its tasks in the order of capture, each on the branch of the stream
// that it was submitted to. A replay runs on the launching stream alone, taking the branches in
// turn.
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
struct GraphDetails;

struct Node {
  Task task;
  uint32_t branch;  // 0 is the stream on which the capture began
  // For aclmdlRITaskGetType, where the task's kind does not tell.
  aclmdlRITaskType type = ACL_MODEL_RI_TASK_DEFAULT;
};

struct GraphLayout {
  std::vector<std::vector<uint32_t>> nodes_of_branch;
  // The branches that start with the graph. A conditional's body has only this, and no nodes.
  std::vector<uint32_t> first_branches;
  std::vector<std::pair<void*, uint64_t>> defaults;  // They are stored as each replay starts.
  bool has_control = false;
  bool is_built = false;
};

struct Graph : Handled {
  void release();
  bool is_running() const { return replays_pending != 0; }

  std::vector<Node> nodes;  // fixed once the capture has ended
  uint32_t branches = 0;
  GraphLayout layout;
  Graph* root = nullptr;  // It is this one, except in a conditional's body.
  std::shared_ptr<GraphDetails> details;
  std::vector<std::shared_ptr<Module>> modules;
  // The memory whose addresses the nodes hold. It is the checker's, and under its lock.
  std::vector<std::shared_ptr<check::Allocation>> named;
  Device* device = nullptr;
  int stream_id = 0;
  std::atomic<uint32_t> references{0};  // the handle's, and one for each queued replay
  uint64_t replays_queued = 0;
  std::atomic<uint32_t> replays_pending{0};
  std::atomic<bool> capturing{false};
};

// With `body`, it captures into that body of a conditional.
void begin_capture(aclrtStream handle, aclmdlRICaptureMode mode, aclmdlRI body = nullptr);
// Gives the graph's handle.
void* finish_capture(Stream& stream);
void replay(aclmdlRI handle, StreamRef stream);
void destroy_graph(aclmdlRI handle);
// Needs the captures lock.
void retire_body(Graph& body);
// Null also for a stream that is bound, or is updating a task group.
aclmdlRI capture_of(Stream& stream);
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
