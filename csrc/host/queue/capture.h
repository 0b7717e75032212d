// What the files that make and change graphs share. All of it is under `captures_lock`.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "host/queue/graph.h"

namespace ascendrt::host {

struct Capture {
  // For each member, how much of its work comes before some point. Joining counts as work.
  using Progress = std::vector<uint32_t>;
  struct Member {
    Stream* stream;
    uint32_t branch;  // It is a branch of the root graph.
    Progress seen;
  };
  struct Group {
    const Stream* stream;
    std::vector<uint32_t> nodes;
    int refusal;  // The code of a task that it refused, or 0.
  };

  Context* context;
  aclmdlRICaptureMode mode;
  pthread_t thread;
  std::vector<Member> members = {};
  std::map<uint32_t, Progress> marks = {};  // by the node of each captured record
  std::optional<Group> group = {};          // The task group that is open.
  bool is_invalid = false;                  // A task group refused a task.
};

// Takes the tasks of a stream that is bound to a built graph, or is updating a task group. Such a
// stream's `capture` is set too, which is what keeps its tasks from being queued.
class Diversion {
 public:
  Diversion() = default;
  Diversion(const Diversion&) = delete;
  Diversion& operator=(const Diversion&) = delete;
  virtual ~Diversion() = default;

  // It owns the task unless it fails.
  virtual void take(Stream& stream, const Task& task, LaunchExtras* launch) = 0;
};

extern HandleTable<Graph, HandleType::kGraph> graphs;
// It also guards taking a reference through a handle.
extern std::mutex captures_lock;
extern std::map<Graph*, Capture>& captures;
extern std::map<Stream*, std::unique_ptr<Diversion>>& diversions;

// With no diversion, the stream queues its tasks again.
void divert(Stream& stream, Graph* graph, std::unique_ptr<Diversion> diversion);

template <class Kind>
Kind* diversion_of(Stream& stream) {
  const auto found = diversions.find(&stream);
  return found != diversions.end() ? dynamic_cast<Kind*>(found->second.get()) : nullptr;
}

// A graph with no root takes one of the device's stream ids.
Graph& new_graph(Device& device, Graph* root = nullptr);
// Fails for a conditional's body.
Graph& whole_graph(aclmdlRI handle);
// The graph that the stream is capturing into; fails if there is none.
Graph& graph_captured_by(Stream& stream);

// Keeps the task's module for as long as the graph lives.
void keep_module(Graph& graph, Stream& stream, const Task& task, const LaunchExtras& launch);
// As place(), for a task that will move again.
void place_node(Task& home, const Task& task, LaunchExtras* launch);
// These give the node's index. The second adds it to the stream's capture.
uint32_t add_node(Graph& root, uint32_t branch, const Task& task, LaunchExtras* launch = nullptr);
uint32_t capture_node(Graph& graph, Stream& stream, const Task& task,
                      LaunchExtras* launch = nullptr);

// The node takes the task. The old one is released once no replay can be reading it.
void replace_node(Graph& graph, uint32_t node, const Task& task);

// A stream of the runtime's own, which no wait for the device includes. It goes back to its
// context's spares, so that giving it up never blocks.
class HelperStream {
 public:
  explicit HelperStream(Context& context);
  HelperStream(const HelperStream&) = delete;
  HelperStream& operator=(const HelperStream&) = delete;
  ~HelperStream();

  // Null once its context has ended.
  void* handle() const { return find_context(context_) != nullptr ? stream_ : nullptr; }

 private:
  void* context_;
  void* stream_ = nullptr;
};

// What few graphs have.
struct GraphDetails {
  std::string name;
  std::vector<std::pair<aclrtCallback, void*>> destroy_callbacks;
  // Each runs when the graph's handle is destroyed, and ends handles that the graph gave out.
  std::vector<std::function<void()>> on_destroy;
  // These live as long as the graph's nodes.
  std::vector<std::shared_ptr<void>> parts;
  // Each is called just before a replay is queued and just after, without the lock.
  std::vector<std::function<void(StreamRef stream, bool is_queued)>> on_execute;
  std::mutex execute_lock;
  std::vector<void*> external_events;
  std::vector<const Graph*> bodies;  // Of its own conditionals, which keep them.

  std::map<uint32_t, void*> bound_streams;          // By branch.
  std::map<uint32_t, HelperStream> listed_streams;  // By branch, for aclmdlRIGetStreams.
  std::map<uint32_t, void*> task_handles;           // By node.
  std::map<uint32_t, std::string> extend_infos;
  std::map<uint32_t, std::string> op_infos;
  std::map<uint32_t, Task> changes;   // They wait for aclmdlRIUpdate.
  std::map<uint32_t, Task> disabled;  // What these nodes were.
  bool is_spoilt = false;
  bool has_end = false;
  bool is_complete = false;

  // A replaced task, with the number of replays that had been queued by then.
  std::vector<std::pair<uint64_t, Task>> replaced;
  std::vector<Position> replays;  // Of a built graph, for aclmdlRIAbort.
};

GraphDetails& details_of(Graph& graph);

// The node that this thread added last, for the calls that annotate it.
struct LastNode {
  void* graph = nullptr;
  uint32_t node = 0;
};

}  // namespace ascendrt::host
