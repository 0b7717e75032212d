// Looking into a graph, and changing its tasks.
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "host/api/arguments.h"
#include "host/check/observer.h"
#include "host/kernel/launch.h"
#include "host/queue/capture.h"

using namespace ascendrt::host;

namespace {

constexpr size_t kMostNameBytes = 512;
constexpr int kCannotUpdate = ACL_ERROR_RT_MODEL_UPDATE_FAILED;
constexpr const char* kTypeNames[] = {"other",       "kernel",      "event record", "event wait",
                                      "event reset", "value write", "value wait"};

// Under the captures lock.
struct TaskHandle : Handled {
  Graph* graph = nullptr;
  uint32_t node = 0;
};

HandleTable<TaskHandle, HandleType::kTask> task_handles;

// The caller's memory is written only once the lock has been given up.
template <class Read>
auto read_locked(Read read) {
  current_context();
  const std::lock_guard hold(captures_lock);
  return read();
}

const Task& task_at(Graph& graph, uint32_t node) {
  const auto& disabled = details_of(graph).disabled;
  const auto found = disabled.find(node);
  return found != disabled.end() ? found->second : graph.nodes[node].task;
}

aclmdlRITaskType type_of(Graph& graph, uint32_t node) {
  switch (task_at(graph, node).kind) {
    case TaskKind::kKernel:
      return ACL_MODEL_RI_TASK_KERNEL;
    case TaskKind::kRecordEvent:
      return ACL_MODEL_RI_TASK_EVENT_RECORD;
    case TaskKind::kWaitLatch:
    case TaskKind::kJoin:
      return ACL_MODEL_RI_TASK_EVENT_WAIT;
    case TaskKind::kClearLatch:
      return ACL_MODEL_RI_TASK_EVENT_RESET;
    case TaskKind::kWriteValue:
      return ACL_MODEL_RI_TASK_VALUE_WRITE;
    case TaskKind::kWaitValue:
      return ACL_MODEL_RI_TASK_VALUE_WAIT;
    default:
      return graph.nodes[node].type;
  }
}

std::vector<void*> streams_of_graph(Graph& graph) {
  GraphDetails& details = details_of(graph);
  std::vector<void*> handles;
  handles.reserve(details.bound_streams.size());
  for (const auto& [branch, handle] : details.bound_streams) handles.push_back(handle);
  if (graph.layout.is_built) return handles;
  for (const uint32_t branch : graph.layout.first_branches) {
    handles.push_back(
        details.listed_streams.try_emplace(branch, current_context()).first->second.handle());
  }
  return handles;
}

std::vector<void*> tasks_of_branch(Graph& graph, uint32_t branch) {
  GraphDetails& details = details_of(graph);
  std::vector<void*> handles;
  for (const uint32_t node : graph.layout.nodes_of_branch[branch]) {
    void*& handle = details.task_handles[node];
    if (handle == nullptr) {
      TaskHandle& task = task_handles.take();
      task.graph = &graph;
      task.node = node;
      handle = task_handles.publish(task);
      details.on_destroy.emplace_back(
          [handle] { task_handles.recycle(*task_handles.retire(handle)); });
    }
    handles.push_back(handle);
  }
  return handles;
}

std::vector<void*> tasks_of_stream(aclrtStream stream) {
  require(stream, "stream", kInvalid);
  any_stream(stream);
  std::optional<std::vector<void*>> found;
  graphs.for_each([&](Graph& graph) {
    if (graph.handle() == nullptr || graph.details == nullptr) return;
    for (const auto& [branch, handle] : graph.details->bound_streams) {
      if (handle == stream) found = tasks_of_branch(graph, branch);
    }
    for (const auto& [branch, helper] : graph.details->listed_streams) {
      if (helper.handle() == stream) found = tasks_of_branch(graph, branch);
    }
  });
  if (!found) fail(kInvalid, "the stream is not one that aclmdlRIGetStreams gave");
  return *found;
}

void give_list(const std::vector<void*>& found, void** list, uint32_t& count) {
  const uint32_t room = count;
  for (uint32_t i = 0; list != nullptr && i < room; ++i)
    list[i] = i < found.size() ? found[i] : nullptr;
  if (list != nullptr && room < found.size()) {
    fail(ACL_ERROR_RT_INSUFFICIENT_INPUT_ARRAY, "there are %zu, and room for %u", found.size(),
         room);
  }
  count = static_cast<uint32_t>(found.size());
}

aclmdlRITaskParams params_of(Graph& graph, uint32_t node) {
  const Task& task = task_at(graph, node);
  aclmdlRITaskParams params = {};
  params.type = type_of(graph, node);
  switch (task.kind) {
    case TaskKind::kKernel:
      params.kernelTaskParams = {task.kernel.function->handle(),
                                 nullptr,
                                 const_cast<void*>(task.arguments()),
                                 0,
                                 task.argument_size(),
                                 task.blocks,
                                 {}};
      break;
    case TaskKind::kRecordEvent:
      params.eventRecordTaskParams = {task.record.event->handle(), task.record.event->state.flags,
                                      0};
      break;
    case TaskKind::kWaitLatch:
    case TaskKind::kClearLatch:
      params.eventWaitTaskParams = {task.latch.event->handle(), task.latch.event->state.flags, 0};
      break;
    case TaskKind::kWriteValue:
    case TaskKind::kWaitValue:
      params.valueWaitTaskParams = {task.value.address, task.value.value, task.value.comparison};
      break;
    default:
      fail(kInvalid, "the task is the runtime's own, or of a type that has no parameters");
  }
  auto& infos = details_of(graph).op_infos;
  if (const auto info = infos.find(node); info != infos.end()) {
    params.opInfoPtr = info->second.data();
    params.opInfoSize = info->second.size();
  }
  return params;
}

Graph& changeable(Graph& graph) {
  if (graph.layout.is_built) fail(kUnsupported, "only a captured graph's tasks can be changed");
  if (graph.capturing || graph.is_running())
    fail(kCannotUpdate, "the graph is being captured or is running");
  return graph;
}

// It owns the task.
void note_change(aclmdlRITask handle, const Task& changed, bool type_is_taken) {
  try {
    const std::lock_guard hold(captures_lock);
    const TaskHandle& task = find_or_fail(task_handles, handle, "task", kInvalid);
    GraphDetails& details = details_of(changeable(*task.graph));
    if (!type_is_taken || type_of(*task.graph, task.node) == ACL_MODEL_RI_TASK_DEFAULT) {
      details.is_spoilt = true;
      fail(kInvalid,
           "a task of that type cannot be changed so, and the graph can no longer be updated");
    }
    if (changed.kind == TaskKind::kKernel)
      task.graph->modules.push_back(share_module(*changed.kernel.function));
    auto& modules = task.graph->modules;
    std::sort(modules.begin(), modules.end());
    modules.erase(std::unique(modules.begin(), modules.end()), modules.end());
    if (auto old = details.changes.extract(task.node)) release(old.mapped());
    details.changes.emplace(task.node, changed);
  } catch (...) {
    release(changed);
    throw;
  }
}

// `current` is where the task's arguments are now: aclmdlRITaskGetParams gives them as device
// memory.
Task kernel_task(const aclmdlRIKernelTaskParams& given, const void* current) {
  Task task(TaskKind::kKernel);
  task.kernel.function = &find_or_fail(functions, given.funcHandle, "function", kInvalid);
  if (given.numBlocks == 0) fail(kInvalid, "the number of blocks is 0");
  if (given.args == nullptr || given.argsSize == 0 || given.argsSize > UINT32_MAX) {
    fail(kInvalid, "the argument block is null, or has %zu bytes", given.argsSize);
  }
  task.blocks = static_cast<uint16_t>(given.numBlocks);
  task.timeout_ticks = timeout_ticks_of(given.cfg);
  task.storage = Storage::kDevice;
  task.kernel.outside = {given.args, given.argsSize};
  if (given.isHostArgs == 0 && given.args != current) return task;
  const size_t size = std::max<size_t>(given.argsSize, task.kernel.function->kernel.argument_bytes);
  uint8_t* copy = allocate_arguments(task, size);
  memset(copy, 0, size);
  if (try_access([&] { memcpy(copy, given.args, given.argsSize); })) return task;
  release(task);
  fail(kInvalid, "the arguments at %p cannot be read", given.args);
}

std::string quoted(const std::string& text) {
  std::string result = "\"";
  for (const unsigned char letter : text) {
    const bool is_plain = letter >= ' ' && letter != '"' && letter != '\\';
    result += is_plain ? std::string(1, static_cast<char>(letter)) : format("\\u%04x", letter);
  }
  return result + "\"";
}

std::string chrome_trace(Graph& graph, bool with_arguments) {
  std::string events;
  const GraphDetails& details = details_of(graph);
  for (uint32_t branch = 0; branch < graph.branches; ++branch) {
    uint32_t id = 0;
    for (const uint32_t node : graph.layout.nodes_of_branch[branch]) {
      const Task& task = graph.nodes[node].task;
      const char* type = kTypeNames[type_of(graph, node)];
      const bool is_kernel = task.kind == TaskKind::kKernel;
      events +=
          format(R"(%s{"name": %s, "ph": "X", "pid": %d, "tid": %u, "ts": %u, "dur": 9, "args": )"
                 R"({"Model Id": %d, "Stream Id": %u, "Task Id": %u, "Task Type": "%s")",
                 events.empty() ? "" : ",\n",
                 quoted(is_kernel ? task.kernel.function->kernel.name : type).c_str(),
                 graph.stream_id, branch, 10 * id, graph.stream_id, branch, id, type);
      ++id;
      if (const auto info = details.extend_infos.find(node); info != details.extend_infos.end()) {
        events += ", \"ExtendInfo\": " + quoted(info->second);
      }
      if (is_kernel && with_arguments && task.storage != Storage::kDevice) {
        std::string bytes;
        for (size_t at = 0; at < task.argument_size(); ++at) {
          bytes += format("%02x", static_cast<const uint8_t*>(task.arguments())[at]);
        }
        events += ", \"Kernel Args\": " + quoted(bytes);
      }
      events += "}}";
    }
  }
  return "[\n" + events + "\n]\n";
}

bool caches_op_info(Graph& graph) {
  const auto capture = captures.find(&graph);
  return capture != captures.end() && capture->second.members[0].stream->caches_op_info != 0;
}

void annotate(const void* bytes, size_t size, size_t most,
              std::map<uint32_t, std::string> GraphDetails::* notes) {
  require(bytes, "the information");
  if (size == 0 || size > most)
    fail(kInvalid, "the information has from 1 to %zu bytes, not %zu", most, size);
  const std::string text(static_cast<const char*>(bytes), size);
  const LastNode last = per_thread<LastNode>();
  const std::lock_guard hold(captures_lock);
  Graph* graph = submitter.last_was_stored ? graphs.find(last.graph) : nullptr;
  if (graph == nullptr) fail(ACL_ERROR_RT_INTERNAL_ERROR, "this thread's last task is in no graph");
  if (notes == &GraphDetails::op_infos && !caches_op_info(*graph)) {
    fail(ACL_ERROR_RT_INTERNAL_ERROR,
         "the capturing stream's ACL_STREAM_ATTR_CACHE_OP_INFO is off");
  }
  (details_of(*graph).*notes)[last.node] = text;
}

}  // namespace

aclError aclmdlRIGetId(aclmdlRI graph, uint32_t* id) {
  return api(__func__, [&] {
    require(id, "modelRIId");
    *id = find_or_fail(graphs, graph, "graph").table_index;
  });
}

aclError aclmdlRISetName(aclmdlRI graph, const char* name) {
  return api(__func__, [&] {
    require(name, "name");
    const std::string text(name, strnlen(name, kMostNameBytes + 1));
    if (text.size() > kMostNameBytes) fail(kInvalid, "a name has at most 512 bytes");
    const std::lock_guard hold(captures_lock);
    details_of(find_or_fail(graphs, graph, "graph")).name = text;
  });
}

aclError aclmdlRIGetName(aclmdlRI graph, uint32_t capacity, char* name) {
  return api(__func__, [&] {
    require(name, "name");
    const auto text =
        read_locked([&] { return details_of(find_or_fail(graphs, graph, "graph")).name; });
    if (capacity <= text.size())
      fail(ACL_ERROR_RT_INTERNAL_ERROR, "the name needs %zu bytes", text.size() + 1);
    memcpy(name, text.c_str(), text.size() + 1);
  });
}

aclError aclmdlRIDestroyRegisterCallback(aclmdlRI graph, aclrtCallback function, void* data) {
  return api(__func__, [&] {
    require(graph, "modelRI", kInvalid);
    if (function == nullptr) fail(kInvalid, "func is null");
    const std::lock_guard hold(captures_lock);
    auto& callbacks = details_of(whole_graph(graph)).destroy_callbacks;
    for (const auto& callback : callbacks) {
      if (callback.first == function) fail(kInvalid, "the function is registered already");
    }
    callbacks.emplace_back(function, data);
  });
}

aclError aclmdlRIDestroyUnregisterCallback(aclmdlRI graph, aclrtCallback function) {
  return api(__func__, [&] {
    require(graph, "modelRI", kInvalid);
    const std::lock_guard hold(captures_lock);
    auto& callbacks = details_of(whole_graph(graph)).destroy_callbacks;
    const auto found = std::find_if(callbacks.begin(), callbacks.end(),
                                    [&](const auto& each) { return each.first == function; });
    if (found == callbacks.end()) fail(kInvalid, "the function is not registered");
    callbacks.erase(found);
  });
}

aclError aclmdlRIGetStreams(aclmdlRI graph, aclrtStream* list, uint32_t* count) {
  return api(__func__, [&] {
    require(graph, "modelRI", kInvalid);
    require(count, "numStreams", kInvalid);
    give_list(read_locked([&] { return streams_of_graph(whole_graph(graph)); }), list, *count);
  });
}

aclError aclmdlRIGetTasksByStream(aclrtStream stream, aclmdlRITask* list, uint32_t* count) {
  return api(__func__, [&] {
    require(count, "numTasks", kInvalid);
    give_list(read_locked([&] { return tasks_of_stream(stream); }), list, *count);
  });
}

aclError aclmdlRITaskGetSeqId(aclmdlRITask task, uint32_t* id) {
  return api(__func__, [&] {
    require(id, "id", kInvalid);
    *id = find_or_fail(task_handles, task, "task", kInvalid).node;
  });
}

aclError aclmdlRITaskGetType(aclmdlRITask handle, aclmdlRITaskType* type) {
  return api(__func__, [&] {
    require(type, "type", kInvalid);
    *type = read_locked([&] {
      const TaskHandle& task = find_or_fail(task_handles, handle, "task", kInvalid);
      return type_of(*task.graph, task.node);
    });
  });
}

aclError aclmdlRITaskGetParams(aclmdlRITask handle, aclmdlRITaskParams* params) {
  return api(__func__, [&] {
    require(params, "params", kInvalid);
    *params = read_locked([&] {
      const TaskHandle& task = find_or_fail(task_handles, handle, "task", kInvalid);
      return params_of(*task.graph, task.node);
    });
  });
}

aclError aclmdlRIKernelTaskGetAttribute(aclmdlRITask handle, aclrtLaunchKernelAttrId id,
                                        aclrtLaunchKernelAttrValue* value) {
  return api(__func__, [&] {
    required(value, "attrValue") = {};
    const uint8_t ticks = read_locked([&] {
      const TaskHandle& task = find_or_fail(task_handles, handle, "task");
      if (type_of(*task.graph, task.node) != ACL_MODEL_RI_TASK_KERNEL)
        fail(kInvalid, "the task is no kernel");
      return task_at(*task.graph, task.node).timeout_ticks;
    });
    const uint64_t microseconds = ticks == 0 ? 0 : timeout_of(ticks) / kMicrosecond;
    if (id == ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT) {
      value->timeout = static_cast<uint16_t>(microseconds / 1'000'000);
    } else if (id == ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT_US) {
      value->timeoutUs = {static_cast<uint32_t>(microseconds),
                          static_cast<uint32_t>(microseconds >> 32)};
    } else if (id >= ACL_RT_LAUNCH_KERNEL_ATTR_ENGINE_TYPE &&
               id <= ACL_RT_LAUNCH_KERNEL_ATTR_BLOCK_TASK_PREFETCH) {
      fail(kInvalid, "attribute %u cannot be read back", id);
    } else {
      fail(kUnsupported, "of a launch's attributes, the host device keeps only the timeout");
    }
  });
}

aclError aclmdlRITaskSetParams(aclmdlRITask handle, aclmdlRITaskParams* params) {
  return api(__func__, [&] {
    const aclmdlRITaskParams given = required(params, "params", kInvalid);
    const void* current = read_locked([&] {
      const TaskHandle& task = find_or_fail(task_handles, handle, "task", kInvalid);
      const Task& old = task_at(*task.graph, task.node);
      return old.kind == TaskKind::kKernel && old.storage != Storage::kDevice ? old.arguments()
                                                                              : nullptr;
    });
    const aclmdlRIValueWaitTaskParams& word = given.valueWaitTaskParams;
    if (given.type == ACL_MODEL_RI_TASK_KERNEL) {
      note_change(handle, kernel_task(given.kernelTaskParams, current), true);
    } else if (given.type == ACL_MODEL_RI_TASK_VALUE_WRITE) {
      note_change(handle, value_task(TaskKind::kWriteValue, word.devAddr, word.value, 0), true);
    } else if (given.type == ACL_MODEL_RI_TASK_VALUE_WAIT) {
      note_change(handle, value_task(TaskKind::kWaitValue, word.devAddr, word.value, word.flag),
                  true);
    } else {
      note_change(handle, Task(TaskKind::kNothing), false);
    }
  });
}

aclError aclmdlRITaskDisable(aclmdlRITask task) {
  return api(__func__, [&] { note_change(task, Task(TaskKind::kNothing), true); });
}

aclError aclmdlRIUpdate(aclmdlRI handle) {
  return api(__func__, [&] {
    require(handle, "modelRI", kInvalid);
    const std::lock_guard hold(captures_lock);
    Graph& graph = changeable(whole_graph(handle));
    GraphDetails& details = details_of(graph);
    if (details.is_spoilt) fail(kCannotUpdate, "a change to one of the graph's tasks was refused");
    for (const auto& [node, changed] : std::exchange(details.changes, {})) {
      Task& task = graph.nodes[node].task;
      if (changed.kind == TaskKind::kNothing) {
        details.disabled.emplace(node, task);
      } else {
        release(task);
        if (auto old = details.disabled.extract(node)) release(old.mapped());
      }
      task = changed;
    }
    if (check::enabled()) check::graph_captured(graph);
  });
}

aclError aclmdlRIDebugJsonPrint(aclmdlRI graph, const char* path, uint32_t flags) {
  return api(__func__, [&] {
    require(path, "path");
    if (flags > ACL_MDLRI_DEBUG_JSON_PRINT_VERBOSE) fail(kInvalid, "the flags must be 0 or 1");
    const std::string name = path;
    const std::string text =
        read_locked([&] { return chrome_trace(whole_graph(graph), flags != 0); });
    FILE* file = fopen(name.c_str(), "we");
    const bool is_written = file != nullptr && fputs(text.c_str(), file) >= 0;
    if (file == nullptr || fclose(file) != 0 || !is_written)
      fail(kInvalid, "%s: %s", name.c_str(), strerror(errno));
  });
}

aclError aclmdlRIDebugPrint(aclmdlRI graph) {
  return api(__func__, [&] {
    const std::string text = read_locked([&] { return chrome_trace(whole_graph(graph), false); });
    for (size_t at = 0, end = 0; (end = text.find('\n', at)) != std::string::npos; at = end + 1) {
      aclAppLog(ACL_INFO, "aclmdlRIDebugPrint", "graph", 0, "%s",
                text.substr(at, end - at).c_str());
    }
  });
}

aclError aclrtCacheLastTaskExtendInfo(const char* const text, const size_t size) {
  return api(__func__, [&] {
    require(text, "extendInfoPtr", kInvalid);
    annotate(text, size, size_t{4} << 10, &GraphDetails::extend_infos);
  });
}

aclError aclrtCacheLastTaskOpInfo(const void* const bytes, const size_t size) {
  return api(__func__, [&] { annotate(bytes, size, size_t{64} << 10, &GraphDetails::op_infos); });
}
