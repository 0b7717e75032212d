// Graphs that are built from bound streams, with their labels and stream switches.
#include <algorithm>
#include <cstring>
#include <set>

#include "host/api/random_task.h"
#include "host/kernel/module.h"
#include "host/memory/allocations.h"
#include "host/queue/capture.h"
#include "host/queue/control.h"

using namespace ascendrt::host;

namespace {

constexpr int kBindingError = ACL_ERROR_RT_STREAM_MODEL;
constexpr int kInternal = ACL_ERROR_RT_INTERNAL_ERROR;
constexpr uint32_t kSleepsUntilActivated = 0x7FFFFFFF;
constexpr uint32_t kMostLabels = UINT16_MAX;

using Use = Action::Range::Use;

class BoundStream : public Diversion {
 public:
  BoundStream(Graph& owner, uint32_t own_branch) : graph(owner), branch(own_branch) {}
  ~BoundStream() override { details_of(graph).bound_streams.erase(branch); }

  void take(Stream& stream, const Task& task, LaunchExtras* launch) override {
    if (task.kind == TaskKind::kReplay) fail(kBindingError, "a bound stream cannot run a graph");
    if (launch != nullptr) keep_module(graph, stream, task, *launch);
    add_node(graph, branch, task, launch);
  }

  const std::vector<uint32_t>& nodes() const { return graph.layout.nodes_of_branch[branch]; }

  Graph& graph;
  const uint32_t branch;
};

// Where a label stands. Jumps share it, since a label may be set after them and destroyed before.
struct Spot {
  void* graph = nullptr;
  uint32_t branch = 0;
  uint32_t index = 0;
  bool is_listed = false;
};
using Spots = std::vector<std::shared_ptr<Spot>>;

// Both are under the captures lock.
struct Label : Handled {
  std::shared_ptr<Spot> place;
};
struct LabelList : Handled {
  Spots places;
};

HandleTable<Label, HandleType::kLabel> labels;
HandleTable<LabelList, HandleType::kLabelList> label_lists;
Quota label_quota;

// A node that always decides the same.
class Fixed : public Control {
 public:
  explicit Fixed(Decision decision) : Control("a stream's activation"), decision_(decision) {}
  Decision decide() const override { return decision_; }

 private:
  const Decision decision_;
};

class Switch : public Control {
 public:
  Switch(const void* left, aclrtCondition test, const void* right, size_t size, uint32_t branch)
      : Control("a stream switch"),
        left_(left),
        right_(right),
        size_(size),
        test_(test),
        branch_(branch) {}

  std::vector<Range> ranges() const override {
    return {{left_, size_, Use::kReads}, {right_, size_, Use::kReads}};
  }

  Decision decide() const override {
    const int64_t left = read(left_);
    const int64_t right = read(right_);
    const bool outcomes[] = {left == right, left != right, left > right,
                             left >= right, left < right,  left <= right};
    Decision decision;
    decision.stops = outcomes[test_];
    if (decision.stops) decision.target = branch_;
    return decision;
  }

 private:
  int64_t read(const void* address) const {
    int64_t value = 0;
    memcpy(&value, address, size_);
    return size_ == sizeof(int32_t) ? static_cast<int32_t>(value) : value;
  }

  const void* const left_;
  const void* const right_;
  const size_t size_;
  const aclrtCondition test_;
  const uint32_t branch_;
};

class Jump : public Control {
 public:
  Jump(const void* index, Spots places, void* graph)
      : Control("a jump"), index_(index), places_(std::move(places)), graph_(graph) {}

  std::vector<Range> ranges() const override { return {{index_, sizeof(uint32_t), Use::kReads}}; }
  const char* run() override {
    return chosen().graph == graph_ ? nullptr : "its label was never set in this graph";
  }

  Decision decide() const override {
    const Spot& place = chosen();
    Decision decision;
    decision.stops = true;
    decision.ends_graph = place.graph != graph_;
    decision.target = place.branch;
    decision.place = place.index;
    return decision;
  }

 private:
  const Spot& chosen() const {
    uint32_t index = 0;
    memcpy(&index, index_, sizeof index);
    return *places_[std::min<size_t>(index, places_.size() - 1)];
  }

  const void* const index_;
  const Spots places_;
  void* const graph_;
};

// Reads a stored task's new values from device memory when it runs.
class TaskUpdate : public Action {
 public:
  TaskUpdate(void* graph, uint32_t node, const aclrtTaskUpdateInfo& info)
      : Action("a task's update"), graph_(graph), node_(node), info_(info) {}

  bool is_for_kernel() const { return info_.id == ACL_RT_UPDATE_AIC_AIV_TASK; }

  std::vector<Range> ranges() const override {
    const aclrtAicAivTaskUpdateAttr& kernel = info_.val.aicAivTaskAttr;
    if (!is_for_kernel()) {
      return {{info_.val.randomTaskAttr.srcAddr, sizeof(aclrtRandomNumTaskInfo), Use::kReads}};
    }
    return {{kernel.funcEntryAddr, sizeof(uint64_t), Use::kReads},
            {kernel.blockDimAddr, sizeof(uint32_t), Use::kReads}};
  }

  const char* run() override {
    try {
      return is_for_kernel() ? update_kernel(info_.val.aicAivTaskAttr) : update_random();
    } catch (const std::exception&) {
      return "the values in device memory are not valid for the task";
    }
  }

 private:
  // Needs the captures lock. Gives null if the graph or the task has gone.
  Task* stored(TaskKind kind) const {
    Graph* graph = graphs.find(graph_);
    const bool exists = graph != nullptr && node_ < graph->nodes.size();
    return exists && graph->nodes[node_].task.kind == kind ? &graph->nodes[node_].task : nullptr;
  }

  const char* update_kernel(const aclrtAicAivTaskUpdateAttr& source) const {
    uint64_t key = 0;
    uint32_t blocks = 0;
    memcpy(&key, source.funcEntryAddr, sizeof key);
    memcpy(&blocks, source.blockDimAddr, sizeof blocks);
    Function& function =
        find_or_fail(functions, function_with_key(source.binHandle, key), "function");
    const std::lock_guard hold(captures_lock);
    Task* task = stored(TaskKind::kKernel);
    if (task == nullptr) return nullptr;
    if (function.module != task->kernel.function->module) return "the binary is not the task's own";
    task->kernel.function = &function;
    task->blocks = static_cast<uint16_t>(blocks);
    return nullptr;
  }

  const char* update_random() const {
    aclrtRandomNumTaskInfo described;
    memcpy(&described, info_.val.randomTaskAttr.srcAddr, sizeof described);
    auto made = random_task(described);
    const std::lock_guard hold(captures_lock);
    if (stored(TaskKind::kAction) == nullptr) return nullptr;
    replace_node(*graphs.find(graph_), node_, task_of(std::move(made)));
    return nullptr;
  }

  void* const graph_;
  const uint32_t node_;
  const aclrtTaskUpdateInfo info_;
};

// These need the captures lock.
Graph& built_graph(aclmdlRI handle) {
  Graph& graph = find_or_fail(graphs, handle, "graph");
  if (!graph.layout.is_built) fail(kInvalid, "the graph was captured, not built");
  return graph;
}

BoundStream& bound(aclrtStream handle, const Graph* graph = nullptr, int code = kBindingError) {
  require(handle, "stream");
  auto* found = diversion_of<BoundStream>(*own_stream(handle));
  if (found == nullptr || (graph != nullptr && &found->graph != graph)) {
    fail(code, "the stream is not bound to %s graph", graph != nullptr ? "that" : "a");
  }
  return *found;
}

void add_control(BoundStream& stream, std::unique_ptr<Control> control) {
  stream.graph.nodes[add_node(stream.graph, stream.branch, Task(TaskKind::kNothing))].task =
      task_of(std::move(control), TaskKind::kControl);
}

void drop_tasks(BoundStream& stream) {
  for (const uint32_t node : stream.nodes())
    replace_node(stream.graph, node, Task(TaskKind::kNothing));
  stream.graph.layout.nodes_of_branch[stream.branch].clear();
}

template <class Body>
int locked(const char* call, Body body) {
  return api(call, [&] {
    current_context();
    const std::lock_guard hold(captures_lock);
    body();
  });
}

}  // namespace

aclError aclmdlRIBuildBegin(aclmdlRI* handle, uint32_t flag) {
  return api(__func__, [&] {
    required(handle, "modelRI") = nullptr;
    if (flag != 0) fail(kInvalid, "the flag must be 0");
    Device& device = current_device();
    std::unique_lock hold(captures_lock);
    Graph& graph = new_graph(device);
    graph.layout.is_built = graph.layout.has_control = true;
    details_of(graph);
    hold.unlock();
    *handle = graph.handle();
  });
}

aclError aclmdlRIBindStream(aclmdlRI graph_handle, aclrtStream handle, uint32_t flag) {
  return locked(__func__, [&] {
    require(handle, "stream");
    Graph& graph = built_graph(graph_handle);
    Stream& stream = *own_stream(handle);
    if (flag != 0 && flag != kSleepsUntilActivated)
      fail(kInvalid, "the flag must be 0 or 0x7FFFFFFF");
    if ((stream.flags & ACL_STREAM_PERSISTENT) == 0) fail(kInvalid, "the stream is not persistent");
    if (stream.stops_on_failure || (stream.flags & ACL_STREAM_FAST_LAUNCH) != 0) {
      fail(kUnsupported, "a stream that stops on failure or launches fast cannot be bound");
    }
    refuse_if_capturing(stream);
    if (graph.device != &stream.device())
      fail(ACL_ERROR_RT_MODEL_CONTEXT, "the graph is of another device");
    if (graph.is_running()) fail(ACL_ERROR_RT_MODEL_RUNNING, "the graph is running");
    const uint32_t branch = graph.branches++;
    graph.layout.nodes_of_branch.resize(graph.branches);
    if (flag == 0) graph.layout.first_branches.push_back(branch);
    details_of(graph).bound_streams[branch] = handle;
    divert(stream, &graph, std::make_unique<BoundStream>(graph, branch));
  });
}

aclError aclmdlRIUnbindStream(aclmdlRI graph, aclrtStream handle) {
  return locked(__func__, [&] {
    BoundStream& stream = bound(handle, &built_graph(graph));
    if (!stream.graph.is_running()) drop_tasks(stream);
    divert(*own_stream(handle), nullptr, nullptr);
  });
}

aclError aclmdlRIEndTask(aclmdlRI graph, aclrtStream handle) {
  return locked(__func__, [&] {
    BoundStream& stream = bound(handle, &built_graph(graph), kInternal);
    Control::Decision decision;
    decision.ends_graph = true;
    add_control(stream, std::make_unique<Fixed>(decision));
    details_of(stream.graph).has_end = true;
  });
}

aclError aclmdlRIBuildEnd(aclmdlRI graph, void* reserved) {
  return locked(__func__, [&] {
    if (reserved != nullptr) fail(kAclInvalid, "the reserved parameter must be null");
    GraphDetails& details = details_of(built_graph(graph));
    if (details.bound_streams.empty()) fail(kBindingError, "no stream is bound to the graph");
    if (!details.has_end) fail(ACL_ERROR_RT_MODEL_EXECUTE, "the graph has no aclmdlRIEndTask");
    details.is_complete = true;
  });
}

aclError aclrtPersistentTaskClean(aclrtStream handle) {
  return locked(__func__, [&] {
    require(handle, "stream", kInvalid);
    BoundStream& stream = bound(handle, nullptr, kInternal);
    if (!details_of(stream.graph).is_complete) fail(kInternal, "the graph is still being built");
    if (stream.graph.is_running()) fail(ACL_ERROR_RT_MODEL_RUNNING, "the graph is running");
    drop_tasks(stream);
  });
}

aclError aclmdlRIAbort(aclmdlRI handle) {
  return api(__func__, [&] {
    require(handle, "modelRI", kInvalid);
    std::unique_lock hold(captures_lock);
    Graph& graph = whole_graph(handle);
    if (!graph.layout.is_built) fail(kUnsupported, "only a built graph can be aborted");
    const std::vector<Position> replays = details_of(graph).replays;
    hold.unlock();
    for (const Position after : replays) {
      stop_running_task(after, ACL_ERROR_RT_MODEL_ABORT_NORMAL, "the graph was aborted");
    }
  });
}

aclError aclrtActiveStream(aclrtStream other, aclrtStream handle) {
  return locked(__func__, [&] {
    require(other, "activeStream");
    BoundStream& stream = bound(handle);
    Control::Decision decision;
    decision.target = bound(other, &stream.graph).branch;
    add_control(stream, std::make_unique<Fixed>(decision));
  });
}

aclError aclrtSwitchStream(void* left, aclrtCondition test, void* right, aclrtCompareDataType type,
                           aclrtStream if_true, aclrtStream if_false, aclrtStream handle) {
  return locked(__func__, [&] {
    if (if_false != nullptr) fail(kAclInvalid, "falseStream must be null");
    if (test > ACL_RT_LESS_OR_EQUAL) fail(kInvalid, "%u is not a comparison", test);
    if (type > ACL_RT_SWITCH_INT64) fail(kInvalid, "%u is not a type to compare", type);
    const size_t size = type == ACL_RT_SWITCH_INT32 ? sizeof(int32_t) : sizeof(int64_t);
    require_device_memory(left, size, "leftValue");
    require_device_memory(right, size, "rightValue");
    BoundStream& stream = bound(handle);
    const uint32_t branch = bound(if_true, &stream.graph).branch;
    add_control(stream, std::make_unique<Switch>(left, test, right, size, branch));
  });
}

aclError aclrtCreateLabel(aclrtLabel* handle) {
  return api(__func__, [&] {
    required(handle, "label") = nullptr;
    current_context();
    if (!label_quota.take(1, kMostLabels)) fail(kInternal, "all %u labels are in use", kMostLabels);
    Label& label = labels.take();
    label.place = std::make_shared<Spot>();
    *handle = labels.publish(label);
  });
}

aclError aclrtDestroyLabel(aclrtLabel handle) {
  return locked(__func__, [&] {
    labels.recycle(retire_or_fail(labels, handle, "label"));
    label_quota.give_back(1);
  });
}

aclError aclrtCreateLabelList(aclrtLabel* handles, size_t count, aclrtLabelList* result) {
  return api(__func__, [&] {
    require(handles, "labels");
    required(result, "labelList") = nullptr;
    if (count == 0 || count > kMostLabels)
      fail(kInvalid, "a list holds 1 to %u labels", kMostLabels);
    for (size_t i = 0; i < count; ++i) find_or_fail(labels, handles[i], "label");
    const std::vector<void*> given(handles, handles + count);
    std::unique_lock hold(captures_lock);
    Spots places;
    for (void* handle : given) places.push_back(find_or_fail(labels, handle, "label").place);
    const auto is_listed = [](const auto& place) { return place->is_listed; };
    if (std::any_of(places.begin(), places.end(), is_listed) ||
        std::set(places.begin(), places.end()).size() != count) {
      fail(kInternal, "a label can be listed only once");
    }
    for (const auto& place : places) place->is_listed = true;
    LabelList& list = label_lists.take();
    list.places = std::move(places);
    hold.unlock();
    *result = label_lists.publish(list);
  });
}

aclError aclrtDestroyLabelList(aclrtLabelList handle) {
  return locked(__func__,
                [&] { label_lists.recycle(retire_or_fail(label_lists, handle, "label list")); });
}

aclError aclrtSetLabel(aclrtLabel label, aclrtStream handle) {
  return locked(__func__, [&] {
    Spot& place = *find_or_fail(labels, label, "label").place;
    const BoundStream& stream = bound(handle);
    if (!place.is_listed)
      fail(kInternal, "the label is in no list; aclrtCreateLabelList comes first");
    if (place.graph != nullptr) fail(kInternal, "the label is set already");
    const auto index = static_cast<uint32_t>(stream.nodes().size());
    add_node(stream.graph, stream.branch, Task(TaskKind::kNothing));
    place = {stream.graph.handle(), stream.branch, index, true};
  });
}

aclError aclrtSwitchLabelByIndex(void* index, uint32_t count, aclrtLabelList list,
                                 aclrtStream handle) {
  return locked(__func__, [&] {
    Spots places = find_or_fail(label_lists, list, "label list").places;
    require_device_memory(index, sizeof(uint32_t), "ptr");
    if (count == 0) fail(kInvalid, "maxValue is 0");
    places.resize(std::min<size_t>(count, places.size()));
    BoundStream& stream = bound(handle);
    add_control(stream, std::make_unique<Jump>(index, std::move(places), stream.graph.handle()));
  });
}

aclError aclrtTaskUpdateAsync(aclrtStream holder, uint32_t id, aclrtTaskUpdateInfo* info,
                              aclrtStream handle) {
  return api(__func__, [&] {
    require(holder, "taskStream", kInvalid);
    const aclrtTaskUpdateInfo wanted = required(info, "info");
    const StreamRef stream = own_stream(handle);
    std::unique_lock hold(captures_lock);
    const BoundStream& stored = bound(holder);
    if (id >= stored.nodes().size()) fail(kInvalid, "the stream holds no task %u", id);
    const Task& task = stored.graph.nodes[stored.nodes()[id]].task;
    if (wanted.id == ACL_RT_UPDATE_AIC_AIV_TASK && task.kind == TaskKind::kKernel) {
      bound(handle);
    } else if (wanted.id != ACL_RT_UPDATE_RANDOM_TASK || !is_random_task(task)) {
      fail(kInvalid, "task %u is not of the kind that update %u is for", id, wanted.id);
    } else if (diversions.count(stream.stream) != 0 ||
               wanted.val.randomTaskAttr.size != sizeof(aclrtRandomNumTaskInfo)) {
      fail(kInvalid,
           "a random task is updated from an unbound stream, by a whole aclrtRandomNumTaskInfo");
    }
    auto update = std::make_unique<TaskUpdate>(stored.graph.handle(), stored.nodes()[id], wanted);
    hold.unlock();
    for (const Action::Range& range : update->ranges()) {
      require_device_memory(range.begin, range.size, "the update's source");
    }
    submit(stream, task_of(std::move(update)));
  });
}
