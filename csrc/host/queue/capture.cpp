#include "host/queue/capture.h"

#include <algorithm>
#include <cstring>

#include "host/kernel/module.h"

namespace ascendrt::host {

HandleTable<Graph, HandleType::kGraph> graphs;
std::mutex captures_lock;
std::map<Graph*, Capture>& captures = *new std::map<Graph*, Capture>;
std::map<Stream*, std::unique_ptr<Diversion>>& diversions =
    *new std::map<Stream*, std::unique_ptr<Diversion>>;

namespace {

std::mutex spares_lock;
auto& spares = *new std::multimap<void*, void*>;  // From a context's handle to a stream's.

}  // namespace

void divert(Stream& stream, Graph* graph, std::unique_ptr<Diversion> diversion) {
  diversions.erase(&stream);
  if (diversion != nullptr) diversions[&stream] = std::move(diversion);
  const std::lock_guard hold(stream.lock);
  stream.capture.store(graph, kRelease);
}

Graph& new_graph(Device& device, Graph* root) {
  const int stream_id = root == nullptr ? device.take_stream_id() : root->stream_id;
  Graph& graph = graphs.take();
  graph.root = root != nullptr ? root : &graph;
  graph.device = &device;
  graph.stream_id = stream_id;
  graph.branches = 0;
  graph.references = 1;
  graph.replays_queued = 0;
  graphs.publish(graph);
  return graph;
}

Graph& whole_graph(aclmdlRI handle) {
  Graph& graph = find_or_fail(graphs, handle, "graph");
  if (graph.root != &graph) fail(kUnsupported, "this call does not take a conditional's body");
  return graph;
}

Graph& graph_captured_by(Stream& stream) {
  Graph* graph = stream.capture.load(kRelaxed);
  if (graph == nullptr || diversions.count(&stream) != 0) {
    fail(ACL_ERROR_RT_STREAM_NOT_CAPTURED, "the stream is not being captured");
  }
  return *graph;
}

GraphDetails& details_of(Graph& graph) {
  if (graph.details == nullptr) graph.details = std::make_shared<GraphDetails>();
  return *graph.details;
}

void keep_module(Graph& graph, Stream& stream, const Task& task, const LaunchExtras& launch) {
  // An unload keeps its module until it has passed every stream's lock.
  const std::lock_guard hold(stream.lock);
  refuse_if_unloaded(*task.kernel.function, launch.function_handle);
  std::shared_ptr<Module> module = share_module(*task.kernel.function);
  auto& modules = graph.modules;
  if (std::find(modules.begin(), modules.end(), module) == modules.end()) {
    modules.push_back(std::move(module));
  }
}

// Patched arguments point into themselves, so they move to the heap.
void place_node(Task& home, const Task& task, LaunchExtras* launch) {
  if (launch == nullptr || launch->patch_count == 0 || task.storage != Storage::kInline) {
    place(home, task, launch);
    return;
  }
  Task moved = task;
  memcpy(allocate_arguments(moved, task.inline_size), task.kernel.bytes, task.inline_size);
  place(home, moved, launch);
}

uint32_t add_node(Graph& root, uint32_t branch, const Task& task, LaunchExtras* launch) {
  if (root.is_running())
    fail(ACL_ERROR_RT_MODEL_RUNNING, "the graph is running, so it takes no task");
  const auto index = static_cast<uint32_t>(root.nodes.size());
  auto& orders = root.layout.nodes_of_branch;
  orders.resize(root.branches);
  submitter.last_task = static_cast<uint32_t>(orders[branch].size());
  submitter.last_was_stored = true;
  per_thread<LastNode>() = {root.handle(), index};
  orders[branch].push_back(index);
  root.nodes.push_back({Task(TaskKind::kNothing), branch});
  place_node(root.nodes.back().task, task, launch);
  root.layout.has_control |= task.kind == TaskKind::kControl;
  return index;
}

void replace_node(Graph& graph, uint32_t node, const Task& task) {
  auto& replaced = details_of(graph).replaced;
  const uint64_t queued = graph.replays_queued;
  const uint64_t ended = queued - std::min<uint64_t>(queued, graph.replays_pending);
  const auto is_needed = [ended](const auto& old) { return old.first > ended; };
  const auto first_needed = std::find_if(replaced.begin(), replaced.end(), is_needed);
  for (auto old = replaced.begin(); old != first_needed; ++old) release(old->second);
  replaced.erase(replaced.begin(), first_needed);
  replaced.emplace_back(queued, graph.nodes[node].task);
  graph.nodes[node].task = task;
}

HelperStream::HelperStream(Context& context) : context_(context.handle()) {
  const std::lock_guard hold(spares_lock);
  for (auto spare = spares.begin(); spare != spares.end();) {
    spare = find_context(spare->first) == nullptr ? spares.erase(spare) : std::next(spare);
  }
  if (const auto spare = spares.find(context_); spare != spares.end()) {
    stream_ = spares.extract(spare).mapped();
  } else {
    stream_ = create_stream(context, 0, ACL_STREAM_PERSISTENT | kHelperStream);
  }
}

HelperStream::~HelperStream() {
  const std::lock_guard hold(spares_lock);
  spares.emplace(context_, stream_);
}

}  // namespace ascendrt::host
