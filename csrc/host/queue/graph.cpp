#include "host/queue/graph.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "host/check/observer.h"
#include "host/kernel/module.h"

namespace ascendrt::host {

std::atomic<uint32_t> strict_captures{0};

namespace {

// For each lane, how much of its work comes before some point. Joining counts as work.
using Progress = std::vector<uint32_t>;

struct Capture {
  struct Branch {
    Stream* stream;
    Progress seen;
  };
  Context* context;
  aclmdlRICaptureMode mode;
  pthread_t thread;
  std::vector<Branch> branches;        // by lane
  std::map<uint32_t, Progress> marks;  // by the node of each captured record
};

struct ThreadMode {
  aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;
};

HandleTable<Graph, HandleType::kGraph> graphs;
// Guards captures in progress, their graphs, and taking a reference through a handle.
std::mutex captures_lock;
auto& captures = *new std::map<Graph*, Capture>;

void require_mode(aclmdlRICaptureMode mode) {
  if (mode > ACL_MODEL_RI_CAPTURE_MODE_RELAXED) fail(kInvalid, "%u is not a capture mode", mode);
}

void attach(Stream& stream, Graph* graph) {
  const std::lock_guard hold(stream.lock);
  stream.capture.store(graph, kRelease);
}

void add_branch(Graph& graph, Capture& capture, Stream& stream) {
  Progress seen(graph.lanes + 1);
  seen.back() = 1;
  capture.branches.push_back({&stream, std::move(seen)});
  ++graph.lanes;
  attach(stream, &graph);
}

uint32_t lane_of(const Capture& capture, const Stream& stream) {
  uint32_t lane = 0;
  while (capture.branches[lane].stream != &stream) ++lane;
  return lane;
}

// Gives whether all work on other streams was joined back.
bool end_capture(Graph& graph) {
  const Capture& capture = captures.at(&graph);
  Progress joined = capture.branches[0].seen;
  joined.resize(graph.lanes);
  bool all_joined = true;
  for (uint32_t lane = 0; lane < graph.lanes; ++lane) {
    attach(*capture.branches[lane].stream, nullptr);
    all_joined = all_joined && joined[lane] == capture.branches[lane].seen[lane];
  }
  if (capture.mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED) strict_captures.fetch_sub(1);
  captures.erase(&graph);
  graph.capturing = false;
  return all_joined;
}

void destroy(Graph& graph) {
  graphs.retire(graph.handle());
  graph.device->give_back_stream_id(graph.stream_id);
  graph.release();
}

Graph& finished_graph(aclmdlRI handle) {
  Graph& graph = find_or_fail(graphs, handle, "graph");
  if (graph.capturing) fail(ACL_ERROR_RT_MODEL_CAPTURED, "the graph is still being captured");
  return graph;
}

// Patched arguments point into themselves, so they move to the heap: nodes do not stay in place.
void place_node(Task& home, const Task& task, LaunchExtras* launch) {
  if (launch == nullptr || launch->patch_count == 0 || task.storage != Storage::kInline) {
    place(home, task, launch);
    return;
  }
  Task moved = task;
  memcpy(allocate_arguments(moved, task.inline_size), task.kernel.bytes, task.inline_size);
  place(home, moved, launch);
}

}  // namespace

void Graph::release() {
  if (references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  for (const Node& node : nodes) host::release(node.task);
  nodes = std::vector<Node>();
  modules.clear();
  named.clear();
  graphs.recycle(*this);
}

void begin_capture(aclrtStream handle, aclmdlRICaptureMode mode) {
  require(handle, "stream");
  require_mode(mode);
  Stream& stream = *own_stream(handle);
  Context& context = current_context();
  if (handle == context.default_stream.load(kRelaxed)) {
    fail(kUnsupported, "the default stream cannot be captured");
  }
  const std::lock_guard hold(captures_lock);
  refuse_if_capturing(stream);
  const int stream_id = stream.device().take_stream_id();
  Graph& graph = graphs.take();
  graph.device = &stream.device();
  graph.stream_id = stream_id;
  graph.lanes = 0;
  graph.references = 1;
  graph.capturing = true;
  graphs.publish(graph);
  add_branch(graph, captures[&graph] = {&context, mode, pthread_self(), {}, {}}, stream);
  if (mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED) strict_captures.fetch_add(1);
}

void* finish_capture(Stream& stream) {
  const std::lock_guard hold(captures_lock);
  Graph* graph = stream.capture.load(kRelaxed);
  if (graph == nullptr) fail(ACL_ERROR_RT_STREAM_NOT_CAPTURED, "the stream is not being captured");
  const Capture& capture = captures.at(graph);
  if (capture.branches[0].stream != &stream) {
    fail(ACL_ERROR_RT_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
  }
  if (capture.mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED && capture.thread != pthread_self()) {
    fail(ACL_ERROR_RT_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
  }
  if (!end_capture(*graph)) {
    destroy(*graph);
    fail(ACL_ERROR_RT_STREAM_UNJOINED, "work on a forked stream was not joined back by an event");
  }
  if (check::enabled()) check::graph_captured(*graph);
  return graph->handle();
}

void replay(aclmdlRI handle, StreamRef stream) {
  Task task(TaskKind::kReplay);
  {
    const std::lock_guard hold(captures_lock);
    refuse_if_capturing(*stream);
    task.graph = &finished_graph(handle);
    if (task.graph->device != &stream->device()) {
      fail(ACL_ERROR_RT_MODEL_CONTEXT, "the graph was captured on another device");
    }
    task.graph->references.fetch_add(1, kRelaxed);
  }
  submit(stream, task);
}

void destroy_graph(aclmdlRI handle) {
  const std::lock_guard hold(captures_lock);
  destroy(finished_graph(handle));
}

void exchange_capture_mode(aclmdlRICaptureMode& mode) {
  require_mode(mode);
  std::swap(mode, per_thread<ThreadMode>().mode);
}

bool capture_task(Stream& stream, const Task& task, LaunchExtras* launch) {
  const std::lock_guard hold(captures_lock);
  Graph* graph = stream.capture.load(kRelaxed);
  if (graph == nullptr) return false;
  if (task.kind == TaskKind::kReplay) refuse_if_capturing(stream);
  if (launch != nullptr) {
    // An unload keeps its module until it has passed every stream's lock.
    const std::lock_guard hold_stream(stream.lock);
    refuse_if_unloaded(*task.kernel.function, launch->function_handle);
    std::shared_ptr<Module> module = share_module(*task.kernel.function);
    auto& modules = graph->modules;
    if (std::find(modules.begin(), modules.end(), module) == modules.end()) {
      modules.push_back(std::move(module));
    }
  }
  Capture& capture = captures.at(graph);
  const uint32_t lane = lane_of(capture, stream);
  graph->nodes.push_back({Task(TaskKind::kNothing), lane});
  place_node(graph->nodes.back().task, task, launch);
  ++capture.branches[lane].seen[lane];
  return true;
}

CapturedRecord capture_record(Stream& stream) {
  const std::lock_guard hold(captures_lock);
  Graph* graph = stream.capture.load(kRelaxed);
  if (graph == nullptr) return {};
  Capture& capture = captures.at(graph);
  const uint32_t lane = lane_of(capture, stream);
  const auto node = static_cast<uint32_t>(graph->nodes.size());
  capture.marks[node] = capture.branches[lane].seen;
  graph->nodes.push_back({Task(TaskKind::kNothing), lane});
  return {graph->handle(), node};
}

bool capture_wait(StreamRef stream, CapturedRecord record) {
  const std::lock_guard hold(captures_lock);
  Graph* graph = graphs.find(record.graph);
  if (graph == nullptr || !graph->capturing) return false;
  Capture& capture = captures.at(graph);
  const Graph* own = stream->capture.load(kRelaxed);
  if ((own != nullptr && own != graph) || stream->context.load(kRelaxed) != capture.context) {
    fail(ACL_ERROR_STREAM_CAPTURE_CONFLICT, "the event belongs to another capture");
  }
  if (stream.handle == capture.context->default_stream.load(kRelaxed)) {
    fail(kUnsupported, "the default stream cannot join a capture");
  }
  if (own == nullptr) add_branch(*graph, capture, *stream);
  const uint32_t lane = lane_of(capture, *stream);
  Progress& seen = capture.branches[lane].seen;
  const Progress& mark = capture.marks.at(record.node);
  seen.resize(graph->lanes);
  for (size_t i = 0; i < mark.size(); ++i) seen[i] = std::max(seen[i], mark[i]);
  graph->nodes.push_back({Task(TaskKind::kJoin), lane});
  graph->nodes.back().task.joined_node = record.node;
  return true;
}

bool is_being_captured(const void* handle) {
  const Graph* graph = graphs.find(handle);
  return graph != nullptr && graph->capturing;
}

void discard_captures(const Context& context) {
  const std::lock_guard hold(captures_lock);
  for (auto entry = captures.begin(); entry != captures.end();) {
    Graph& graph = *entry->first;
    if ((entry++)->second.context != &context) continue;
    end_capture(graph);
    destroy(graph);
  }
}

void check_capture_modes(const Context& context, int code) {
  const aclmdlRICaptureMode own_mode = per_thread<ThreadMode>().mode;
  if (own_mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED) return;
  const std::lock_guard hold(captures_lock);
  for (const auto& [graph, capture] : captures) {
    if (capture.context != &context || capture.mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED) continue;
    const bool both_global = capture.mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL &&
                             own_mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;
    if (both_global || capture.thread == pthread_self()) {
      fail(code,
           "a copy or fill that the caller waits for is refused during a capture whose mode is not "
           "relaxed");
    }
  }
}

}  // namespace ascendrt::host
