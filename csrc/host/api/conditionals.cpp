// If, while and switch inside a captured graph. A body's tasks are branches of the root graph.
#include "host/memory/allocations.h"
#include "host/memory/words.h"
#include "host/queue/capture.h"
#include "host/queue/control.h"

using namespace ascendrt::host;

namespace {

constexpr uint32_t kMostBodies = UINT16_MAX;

// Under the captures lock.
struct ConditionValue : Handled {
  Graph* graph = nullptr;
  uint64_t* address = nullptr;
  bool is_used = false;
};

HandleTable<ConditionValue, HandleType::kCondition> values;

// A value's memory is never freed, since the last replay may outlast the graph's handle.
std::mutex spares_lock;
auto& spares = *new std::map<Device*, std::vector<void*>>;

std::shared_ptr<void> take_word(Device& device) {
  const auto give_back = [&device](void* word) {
    const std::lock_guard hold(spares_lock);
    spares[&device].push_back(word);
  };
  const std::lock_guard hold(spares_lock);
  std::vector<void*>& words = spares[&device];
  if (words.empty()) words.push_back(allocate_for_runtime(device, sizeof(uint64_t)));
  void* word = words.back();
  words.pop_back();
  fill_bytes(word, 0, sizeof(uint64_t));
  return {word, give_back};
}

class Conditional : public Control {
 public:
  Conditional(aclmdlRICondTaskType type, const uint64_t* value)
      : Control("a conditional"), type_(type), value_(value) {}
  ~Conditional() override {
    for (Graph* body : bodies) body->release();
  }

  std::vector<Range> ranges() const override {
    return {{value_, sizeof *value_, Range::Use::kReads}};
  }

  Decision decide() const override {
    const uint64_t value = read_word(value_);
    const uint64_t chosen = type_ == ACL_MODEL_RI_COND_TYPE_SWITCH ? value : value == 0;
    Decision decision;
    if (chosen < bodies.size()) decision.body = &bodies[chosen]->layout.first_branches;
    decision.repeats = type_ == ACL_MODEL_RI_COND_TYPE_WHILE;
    return decision;
  }

  std::vector<Graph*> bodies;

 private:
  const aclmdlRICondTaskType type_;
  const uint64_t* const value_;
};

void check_size(const aclmdlRICondTaskParams& task) {
  constexpr uint32_t kMost[] = {2, 1, kMostBodies};
  if (task.type > ACL_MODEL_RI_COND_TYPE_SWITCH)
    fail(kInvalid, "%u is not a conditional", task.type);
  if (task.size == 0 || task.size > kMost[task.type]) {
    fail(kInvalid, "this conditional has from 1 to %u bodies, not %u", kMost[task.type], task.size);
  }
}

std::vector<void*> add_conditional(const aclmdlRICondTaskParams& task, Stream& stream) {
  const std::lock_guard hold(captures_lock);
  ConditionValue& value = find_or_fail(values, task.handle, "condition handle");
  Graph& graph = graph_captured_by(stream);
  if (value.graph != &graph)
    fail(kInvalid, "the handle belongs to another graph than the stream's");
  if (value.is_used) fail(kInvalid, "the handle serves a conditional already");
  auto made = std::make_unique<Conditional>(task.type, value.address);
  Conditional& conditional = *made;
  Task node(TaskKind::kControl);
  node.action = made.get();
  capture_node(graph, stream, node);
  node.action = made.release();
  value.is_used = true;
  std::vector<void*> handles;
  for (uint32_t i = 0; i < task.size; ++i) {
    Graph* body = conditional.bodies.emplace_back(&new_graph(*graph.device, graph.root));
    details_of(*graph.root).on_destroy.emplace_back([body] { retire_body(*body); });
    details_of(graph).bodies.push_back(body);
    handles.push_back(body->handle());
  }
  return handles;
}

}  // namespace

aclError aclmdlRICondHandleCreate(aclmdlRI graph_handle, uint32_t initial,
                                  aclmdlRICondHandleFlag flag, aclmdlRICondHandle* handle) {
  return api(__func__, [&] {
    required(handle, "handle") = nullptr;
    if (flag > ACL_MODEL_RI_COND_HANDLE_ASSIGN_DEFAULT) fail(kInvalid, "the flag must be 0 or 1");
    std::unique_lock hold(captures_lock);
    Graph& graph = find_or_fail(graphs, graph_handle, "graph");
    if (graph.layout.is_built) fail(kUnsupported, "a built graph has no conditionals");
    if (!graph.capturing) fail(kInvalid, "the graph is not being captured");
    GraphDetails& details = details_of(*graph.root);
    void* word = details.parts.emplace_back(take_word(*graph.device)).get();
    if (flag != 0) graph.root->layout.defaults.emplace_back(word, initial);
    ConditionValue& value = values.take();
    value.graph = &graph;
    value.address = static_cast<uint64_t*>(word);
    value.is_used = false;
    details.on_destroy.emplace_back([&value] { values.recycle(*values.retire(value.handle())); });
    void* made = values.publish(value);
    hold.unlock();
    *handle = made;
  });
}

aclError aclmdlRICondHandleGetCondPtr(aclmdlRICondHandle handle, uint64_t** address) {
  return api(__func__, [&] {
    require(address, "ptr");
    *address = find_or_fail(values, handle, "condition handle").address;
  });
}

aclError aclmdlRIAddCondTask(aclmdlRICondTaskParams task, aclrtStream stream, uint32_t flags) {
  return api(__func__, [&] {
    require(stream, "stream");
    require(task.modelRIArray, "params.modelRIArray");
    if (flags != 0) fail(kInvalid, "the flags must be 0");
    check_size(task);
    std::fill_n(task.modelRIArray, task.size, nullptr);
    const std::vector<void*> bodies = add_conditional(task, *own_stream(stream));
    std::copy(bodies.begin(), bodies.end(), task.modelRIArray);
  });
}

aclError aclmdlRICaptureToModelRIBegin(aclrtStream stream, aclmdlRI body,
                                       aclmdlRICaptureMode mode) {
  return api(__func__, [&] {
    require(body, "modelRI");
    begin_capture(stream, mode, body);
  });
}
