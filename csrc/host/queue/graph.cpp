#include "host/queue/graph.h"

#include <algorithm>
#include <utility>

#include "host/check/observer.h"
#include "host/queue/capture.h"

namespace ascendrt::host {

std::atomic<uint32_t> strict_captures{0};

namespace {

struct ThreadMode {
  aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;
};

void require_mode(aclmdlRICaptureMode mode) {
  if (mode > ACL_MODEL_RI_CAPTURE_MODE_RELAXED) fail(kInvalid, "%u is not a capture mode", mode);
}

void add_member(Graph& graph, Capture& capture, Stream& stream) {
  Graph& root = *graph.root;
  if (root.is_running()) fail(ACL_ERROR_RT_MODEL_RUNNING, "the graph is running");
  Capture::Progress seen(capture.members.size() + 1);
  seen.back() = 1;
  graph.layout.first_branches.push_back(root.branches);
  capture.members.push_back({&stream, root.branches, std::move(seen)});
  root.layout.nodes_of_branch.resize(++root.branches);
  divert(stream, &graph, nullptr);
}

size_t member_of(const Capture& capture, const Stream& stream) {
  size_t member = 0;
  while (capture.members[member].stream != &stream) ++member;
  return member;
}

// Gives whether all work on other streams was joined back.
bool end_capture(Graph& graph) {
  const Capture& capture = captures.at(&graph);
  Capture::Progress joined = capture.members[0].seen;
  joined.resize(capture.members.size());
  bool all_joined = true;
  for (size_t at = 0; at < joined.size(); ++at) {
    divert(*capture.members[at].stream, nullptr, nullptr);
    all_joined = all_joined && joined[at] == capture.members[at].seen[at];
  }
  if (capture.mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED) strict_captures.fetch_sub(1);
  captures.erase(&graph);
  graph.capturing = false;
  return all_joined;
}

template <class Test>
void end_diversions(Test test) {
  for (auto entry = diversions.begin(); entry != diversions.end();) {
    Stream& stream = *(entry++)->first;
    if (test(stream)) divert(stream, nullptr, nullptr);
  }
}

void destroy(Graph& graph) {
  end_diversions([&](const Stream& stream) { return stream.capture == &graph; });
  graphs.retire(graph.handle());
  if (graph.details != nullptr) {
    for (const auto& end_handle : graph.details->on_destroy) end_handle();
    graph.details->listed_streams.clear();
  }
  graph.device->give_back_stream_id(graph.stream_id);
  graph.release();
}

Graph& finished_graph(aclmdlRI handle) {
  Graph& graph = whole_graph(handle);
  for (const auto& [open, capture] : captures) {
    if (open->root == &graph)
      fail(ACL_ERROR_RT_MODEL_CAPTURED, "the graph is still being captured");
  }
  return graph;
}

void require_runnable(const Graph& graph) {
  if (graph.details == nullptr) return;
  const GraphDetails& details = *graph.details;
  if (!details.changes.empty() || details.is_spoilt) {
    fail(ACL_ERROR_RT_MODEL_EXECUTE, "the graph has a change that aclmdlRIUpdate has not applied");
  }
  if (graph.layout.is_built && (!details.is_complete || details.bound_streams.empty())) {
    fail(ACL_ERROR_RT_MODEL_EXECUTE,
         "the graph's build has not ended, or its streams were unbound");
  }
}

void replay_with_details(const Task& task, StreamRef stream, GraphDetails& details) {
  const bool is_built = task.graph->layout.is_built;
  const std::lock_guard in_turn(details.execute_lock);
  try {
    for (const auto& hook : details.on_execute) hook(stream, false);
  } catch (...) {
    release(task);
    throw;
  }
  const Position after = submit(stream, task);
  for (const auto& hook : details.on_execute) hook(stream, true);
  if (!is_built) return;
  const std::lock_guard hold(captures_lock);
  auto& replays = details.replays;
  replays.erase(std::remove_if(replays.begin(), replays.end(), reached), replays.end());
  replays.push_back(after);
}

void check_open_group(Capture& capture, const Stream& stream, bool is_launch) {
  if (!capture.group) return;
  const bool is_own = capture.group->stream == &stream;
  if (is_own && is_launch) return;
  capture.is_invalid = true;
  int& code = capture.group->refusal;
  code = is_own ? ACL_ERROR_RT_TASK_TYPE_NOT_SUPPORT : ACL_ERROR_STREAM_TASK_GROUP_INTR;
  if (is_own) fail(code, "a task group holds only launches");
  fail(code, "a task group is open on another stream of the capture");
}

bool has_unfinished_body(const Graph& graph) {
  if (graph.details == nullptr) return false;
  const std::vector<const Graph*>& bodies = graph.details->bodies;
  return std::any_of(bodies.begin(), bodies.end(), [](const Graph* body) {
    return body->capturing || body->layout.first_branches.empty();
  });
}

// What keeps a capture from ending well.
struct Flaw {
  int code = 0;
  const char* text = "";
};

Flaw flaw_of(const Graph& graph, const Capture& capture) {
  if (capture.is_invalid) {
    return {ACL_ERROR_RT_STREAM_CAPTURE_INVALIDATED, "a task group refused a task"};
  }
  if (has_unfinished_body(graph)) {
    return {ACL_ERROR_RT_SUB_ACLGRAPH_IS_CAPTURING,
            "each body of a conditional must be captured, and ended, first"};
  }
  if (capture.group) return {ACL_ERROR_STREAM_TASK_GROUP_STATUS, "a task group is still open"};
  return {};
}

Graph& empty_body(aclmdlRI handle, const Stream& stream) {
  Graph& body = find_or_fail(graphs, handle, "graph");
  if (body.root == &body || !body.layout.first_branches.empty()) {
    fail(kInvalid, "the graph is not an empty body that aclmdlRIAddCondTask gave");
  }
  if (body.device != &stream.device())
    fail(ACL_ERROR_RT_MODEL_CONTEXT, "the body is of another device");
  if (body.root->is_running()) fail(ACL_ERROR_RT_MODEL_RUNNING, "the graph is running");
  return body;
}

}  // namespace

void Graph::release() {
  if (references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  for (const Node& node : nodes) host::release(node.task);
  if (details != nullptr) {
    for (const auto& [node, task] : details->changes) host::release(task);
    for (const auto& [node, task] : details->disabled) host::release(task);
    for (const auto& [replays, task] : details->replaced) host::release(task);
  }
  nodes = std::vector<Node>();
  layout = {};
  details.reset();
  modules.clear();
  named.clear();
  graphs.recycle(*this);
}

void begin_capture(aclrtStream handle, aclmdlRICaptureMode mode, aclmdlRI body) {
  require(handle, "stream");
  require_mode(mode);
  Stream& stream = *own_stream(handle);
  Context& context = current_context();
  if (handle == context.default_stream.load(kRelaxed)) {
    fail(kUnsupported, "the default stream cannot be captured");
  }
  const std::lock_guard hold(captures_lock);
  refuse_if_capturing(stream);
  Graph& graph = body != nullptr ? empty_body(body, stream) : new_graph(stream.device());
  graph.capturing = true;
  add_member(graph, captures[&graph] = {&context, mode, pthread_self()}, stream);
  if (mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED) strict_captures.fetch_add(1);
}

void* finish_capture(Stream& stream) {
  const std::lock_guard hold(captures_lock);
  Graph& graph = graph_captured_by(stream);
  const Capture& capture = captures.at(&graph);
  if (capture.members[0].stream != &stream) {
    fail(ACL_ERROR_RT_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
  }
  if (capture.mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED && capture.thread != pthread_self()) {
    fail(ACL_ERROR_RT_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
  }
  Flaw flaw = flaw_of(graph, capture);
  if (!end_capture(graph) && flaw.code == 0) {
    flaw = {ACL_ERROR_RT_STREAM_UNJOINED,
            "work on a forked stream was not joined back by an event"};
  }
  if (flaw.code != 0) {
    if (graph.root == &graph) {
      destroy(graph);
    } else {
      details_of(*graph.root).is_spoilt = true;
    }
    fail(flaw.code, "%s", flaw.text);
  }
  if (check::enabled()) check::graph_captured(*graph.root);
  return graph.handle();
}

void replay(aclmdlRI handle, StreamRef stream) {
  Task task(TaskKind::kReplay);
  std::unique_lock hold(captures_lock);
  refuse_if_capturing(*stream);
  Graph& graph = finished_graph(handle);
  if (graph.device != &stream->device()) {
    fail(ACL_ERROR_RT_MODEL_CONTEXT, "the graph was captured on another device");
  }
  require_runnable(graph);
  task.graph = &graph;
  graph.references.fetch_add(1, kRelaxed);
  graph.replays_pending.fetch_add(1, kRelaxed);
  ++graph.replays_queued;
  const std::shared_ptr<GraphDetails> details = graph.details;
  hold.unlock();
  if (details != nullptr) return replay_with_details(task, stream, *details);
  submit(stream, task);
}

void destroy_graph(aclmdlRI handle) {
  std::unique_lock hold(captures_lock);
  Graph& graph = finished_graph(handle);
  const std::shared_ptr<GraphDetails> details = graph.details;
  destroy(graph);
  hold.unlock();
  if (details == nullptr) return;
  const GuardScope unguarded(nullptr);
  for (const auto& [function, data] : details->destroy_callbacks) function(data);
}

void retire_body(Graph& body) {
  if (body.capturing) end_capture(body);
  graphs.retire(body.handle());
}

aclmdlRI capture_of(Stream& stream) {
  if (stream.capture.load(kAcquire) == nullptr) return nullptr;
  const std::lock_guard hold(captures_lock);
  const Graph* graph = stream.capture.load(kRelaxed);
  return graph != nullptr && diversions.count(&stream) == 0 ? graph->handle() : nullptr;
}

void exchange_capture_mode(aclmdlRICaptureMode& mode) {
  require_mode(mode);
  std::swap(mode, per_thread<ThreadMode>().mode);
}

uint32_t capture_node(Graph& graph, Stream& stream, const Task& task, LaunchExtras* launch) {
  Capture& capture = captures.at(&graph);
  check_open_group(capture, stream, launch != nullptr);
  if (launch != nullptr) keep_module(*graph.root, stream, task, *launch);
  const size_t member = member_of(capture, stream);
  const uint32_t node = add_node(*graph.root, capture.members[member].branch, task, launch);
  ++capture.members[member].seen[member];
  if (capture.group) capture.group->nodes.push_back(node);
  return node;
}

bool capture_task(Stream& stream, const Task& task, LaunchExtras* launch) {
  const std::lock_guard hold(captures_lock);
  Graph* graph = stream.capture.load(kRelaxed);
  if (graph == nullptr) return false;
  if (const auto diverted = diversions.find(&stream); diverted != diversions.end()) {
    diverted->second->take(stream, task, launch);
    return true;
  }
  if (task.kind == TaskKind::kReplay) refuse_if_capturing(stream);
  capture_node(*graph, stream, task, launch);
  return true;
}

CapturedRecord capture_record(Stream& stream) {
  const std::lock_guard hold(captures_lock);
  Graph* graph = stream.capture.load(kRelaxed);
  if (graph == nullptr || diversions.count(&stream) != 0) return {};
  Capture& capture = captures.at(graph);
  check_open_group(capture, stream, false);
  const Capture::Member& member = capture.members[member_of(capture, stream)];
  const uint32_t node = add_node(*graph->root, member.branch, Task(TaskKind::kNothing));
  graph->root->nodes[node].type = ACL_MODEL_RI_TASK_EVENT_RECORD;
  capture.marks[node] = member.seen;
  return {graph->handle(), node};
}

bool capture_wait(StreamRef stream, CapturedRecord record) {
  const std::lock_guard hold(captures_lock);
  Graph* graph = graphs.find(record.graph);
  if (graph == nullptr || !graph->capturing) return false;
  Capture& capture = captures.at(graph);
  const Graph* own = stream->capture.load(kRelaxed);
  if ((own != nullptr && own != graph) || diversions.count(stream.stream) != 0 ||
      stream->context.load(kRelaxed) != capture.context) {
    fail(ACL_ERROR_STREAM_CAPTURE_CONFLICT, "the event belongs to another capture");
  }
  if (stream.handle == capture.context->default_stream.load(kRelaxed)) {
    fail(kUnsupported, "the default stream cannot join a capture");
  }
  check_open_group(capture, *stream, false);
  if (own == nullptr) add_member(*graph, capture, *stream);
  Capture::Member& member = capture.members[member_of(capture, *stream)];
  const Capture::Progress& mark = capture.marks.at(record.node);
  member.seen.resize(capture.members.size());
  for (size_t i = 0; i < mark.size(); ++i) member.seen[i] = std::max(member.seen[i], mark[i]);
  Task join(TaskKind::kJoin);
  join.joined_node = record.node;
  add_node(*graph->root, member.branch, join);
  return true;
}

bool is_being_captured(const void* handle) {
  const Graph* graph = graphs.find(handle);
  return graph != nullptr && graph->capturing;
}

void discard_captures(const Context& context) {
  const std::lock_guard hold(captures_lock);
  end_diversions([&](const Stream& stream) { return stream.context == &context; });
  // Destroying a graph ends the captures of its bodies too, so the search starts again.
  const auto is_here = [&](const auto& entry) { return entry.second.context == &context; };
  for (auto entry = captures.begin();
       (entry = std::find_if(captures.begin(), captures.end(), is_here)) != captures.end();) {
    Graph& graph = *entry->first;
    end_capture(graph);
    if (graph.root == &graph) destroy(graph);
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
