// Task groups: captured launches that later launches replace.
#include <utility>

#include "host/check/observer.h"
#include "host/queue/action.h"
#include "host/queue/capture.h"

using namespace ascendrt::host;

namespace {

constexpr int kWrongState = ACL_ERROR_STREAM_TASK_GROUP_STATUS;

// Under the captures lock.
struct TaskGroup : Handled {
  Graph* graph = nullptr;
  std::vector<uint32_t> nodes;
  bool is_updating = false;
};

HandleTable<TaskGroup, HandleType::kTaskGroup> groups;

// The replacement happens in the order of the stream that made it, also during a replay.
class Replacement : public Action {
 public:
  explicit Replacement(const TaskGroup& group)
      : Action("a graph's update"), graph(group.graph->handle()), nodes(group.nodes) {}
  ~Replacement() override {
    for (const Task& task : tasks) release(task);
  }

  const char* run() override {
    const std::lock_guard hold(captures_lock);
    Graph* live = graphs.find(graph);
    if (live == nullptr) return nullptr;
    for (size_t i = 0; i < tasks.size(); ++i) replace_node(*live, nodes[i], tasks[i]);
    tasks.clear();
    if (check::enabled()) check::graph_captured(*live);
    return nullptr;
  }

  void* const graph;
  const std::vector<uint32_t> nodes;
  std::vector<Task> tasks;
};

class Update : public Diversion {
 public:
  explicit Update(TaskGroup& group)
      : replacement(std::make_unique<Replacement>(group)), group_(group) {
    group.is_updating = true;
  }
  ~Update() override { group_.is_updating = false; }

  void take(Stream& stream, const Task& task, LaunchExtras* launch) override {
    std::vector<Task>& tasks = replacement->tasks;
    if (launch == nullptr) {
      fail(ACL_ERROR_RT_TASK_TYPE_NOT_SUPPORT, "only launches replace the tasks of a group");
    }
    if (tasks.size() == group_.nodes.size()) {
      fail(ACL_ERROR_RT_INTERNAL_ERROR, "the group has only %zu launches", tasks.size());
    }
    keep_module(*group_.graph, stream, task, *launch);
    place_node(tasks.emplace_back(TaskKind::kNothing), task, launch);
  }

  std::unique_ptr<Replacement> replacement;

 private:
  TaskGroup& group_;
};

StreamRef named_stream(aclrtStream handle) {
  require(handle, "stream");
  return own_stream(handle);
}

void* end_group(Stream& stream) {
  const std::lock_guard hold(captures_lock);
  Graph& graph = graph_captured_by(stream);
  std::optional<Capture::Group>& open = captures.at(&graph).group;
  if (!open || open->stream != &stream) fail(kWrongState, "the stream has no open task group");
  Capture::Group ended = std::move(*open);
  open.reset();
  if (ended.refusal != 0) fail(ended.refusal, "a task was refused while the group was open");
  TaskGroup& group = groups.take();
  group.graph = graph.root;
  group.nodes = std::move(ended.nodes);
  details_of(*graph.root).on_destroy.emplace_back([&group] {
    groups.recycle(*groups.retire(group.handle()));
  });
  return groups.publish(group);
}

}  // namespace

aclError aclmdlRICaptureTaskGrpBegin(aclrtStream handle) {
  return api(__func__, [&] {
    Stream& stream = *named_stream(handle);
    const std::lock_guard hold(captures_lock);
    Capture& capture = captures.at(&graph_captured_by(stream));
    if (capture.group) fail(kWrongState, "a task group is open already");
    capture.group = {&stream, {}, 0};
  });
}

aclError aclmdlRICaptureTaskGrpEnd(aclrtStream stream, aclrtTaskGrp* group) {
  return api(__func__, [&] {
    required(group, "handle") = nullptr;
    *group = end_group(*named_stream(stream));
  });
}

aclError aclmdlRICaptureTaskUpdateBegin(aclrtStream handle, aclrtTaskGrp group_handle) {
  return api(__func__, [&] {
    Stream& stream = *named_stream(handle);
    const std::lock_guard hold(captures_lock);
    TaskGroup& group = find_or_fail(groups, group_handle, "task group");
    if (group.is_updating || diversion_of<Update>(stream) != nullptr) {
      fail(kWrongState, "the stream or the group is in an update already");
    }
    refuse_if_capturing(stream);
    if (group.graph->device != &stream.device()) {
      fail(ACL_ERROR_RT_MODEL_CONTEXT, "the group was captured on another device");
    }
    divert(stream, group.graph, std::make_unique<Update>(group));
  });
}

aclError aclmdlRICaptureTaskUpdateEnd(aclrtStream handle) {
  return api(__func__, [&] {
    const StreamRef stream = named_stream(handle);
    std::unique_lock hold(captures_lock);
    Update* update = diversion_of<Update>(*stream);
    if (update == nullptr) fail(kWrongState, "the stream is not updating a task group");
    std::unique_ptr<Replacement> replacement = std::move(update->replacement);
    divert(*stream, nullptr, nullptr);
    hold.unlock();
    if (replacement->tasks.size() != replacement->nodes.size()) {
      fail(ACL_ERROR_RT_INTERNAL_ERROR, "the group has %zu launches, but the update made %zu",
           replacement->nodes.size(), replacement->tasks.size());
    }
    submit(stream, task_of(std::move(replacement)));
  });
}
