// Replays a graph that has control flow. Each branch has a cursor, and the branches take turns.
#include "host/queue/control.h"

#include <algorithm>

#include "host/memory/words.h"
#include "host/queue/graph.h"
#include "host/queue/step.h"

namespace ascendrt::host {
namespace {

// A branch that loops must not keep the others from changing what it tests.
constexpr int kNodesInTurn = 64;

class Program {
 public:
  explicit Program(const Step& replay)
      : replay_(replay), stream_(replay.stream), graph_(*replay.task.graph) {}

  // Takes the branch one node further. Gives false if it is idle or has to wait.
  bool advance(uint32_t index) {
    BranchState::Cursor& cursor = stream_.branches[index].cursor;
    if (!cursor.is_active || (cursor.body != nullptr && !leave_body(index))) return false;
    const std::vector<uint32_t>& order = graph_.layout.nodes_of_branch[index];
    if (cursor.next >= order.size()) {
      cursor.is_active = false;
      return true;
    }
    const Node& node = graph_.nodes[order[cursor.next]];
    const Task& task = node.task;
    if (task.kind == TaskKind::kJoin && !stream_.finished_nodes[task.joined_node]) return false;
    if (!advance_node(replay_, node)) return false;
    vacate(replay_.worker);
    stream_.finished_nodes[order[cursor.next++]] = true;
    if (task.kind == TaskKind::kControl) steer(index, static_cast<const Control&>(*task.action));
    return true;
  }

  bool is_active(uint32_t index) const { return stream_.branches[index].cursor.is_active; }

 private:
  void start(uint32_t index, uint32_t place, uint32_t starter) {
    stream_.branches[index].cursor = {true, false, place, nullptr};
    stream_.branches[index].state = BranchState::State::kFree;
    if (check::enabled()) check::branch_follows(stream_, index, starter);
  }

  void steer(uint32_t index, const Control& control) {
    Control::Decision decision;
    if (void* address = nullptr; !try_access([&] { decision = control.decide(); }, &address)) {
      fail_task(stream_, ACL_ERROR_RT_SYS_DMA,
                format("%s cannot read %p; was it freed?", control.what, address));
      decision.ends_graph = true;
    }
    BranchState::Cursor& cursor = stream_.branches[index].cursor;
    stream_.graph_has_ended |= decision.ends_graph;
    cursor.is_active = !decision.stops && !decision.ends_graph;
    if (stream_.graph_has_ended) return;
    if (decision.target >= 0) start(static_cast<uint32_t>(decision.target), decision.place, index);
    if (decision.body == nullptr) return;
    cursor.body = decision.body;
    cursor.repeats = decision.repeats;
    for (const uint32_t branch : *decision.body) {
      for (const uint32_t node : graph_.layout.nodes_of_branch[branch])
        stream_.finished_nodes[node] = false;
      start(branch, 0, index);
    }
  }

  bool leave_body(uint32_t index) {
    BranchState::Cursor& cursor = stream_.branches[index].cursor;
    const auto is_running = [this](uint32_t branch) { return is_active(branch); };
    if (std::any_of(cursor.body->begin(), cursor.body->end(), is_running)) return false;
    for (const uint32_t branch : *cursor.body) {
      if (check::enabled()) check::branch_follows(stream_, index, branch);
    }
    if (cursor.repeats) --cursor.next;
    cursor.body = nullptr;
    return true;
  }

  const Step& replay_;
  Stream& stream_;
  const Graph& graph_;
};

}  // namespace

void begin_program(const Step& replay) {
  Stream& stream = replay.stream;
  const Graph& graph = *replay.task.graph;
  stream.finished_nodes.assign(graph.nodes.size(), false);
  stream.graph_has_ended = false;
  for (uint32_t branch = 0; branch < graph.branches; ++branch) stream.branches[branch].cursor = {};
  for (const uint32_t branch : graph.layout.first_branches)
    stream.branches[branch].cursor.is_active = true;
  for (const auto& [address, value] : graph.layout.defaults)
    write_bytes(address, &value, sizeof value);
}

bool advance_program(const Step& replay) {
  Stream& stream = replay.stream;
  const Graph& graph = *replay.task.graph;
  Program program(replay);
  bool any_is_active = false;
  for (bool progressed = true; progressed;) {
    progressed = any_is_active = false;
    for (uint32_t branch = 0; branch < graph.branches; ++branch) {
      for (int turn = 0; turn < kNodesInTurn; ++turn) {
        if (is_dropped(stream, replay.number)) return false;
        if (!program.advance(branch)) break;
        progressed = true;
      }
      any_is_active |= program.is_active(branch);
    }
  }
  if (any_is_active && !stream.graph_has_ended) return false;
  for (BranchState& branch : stream.branches) branch.state = BranchState::State::kFree;
  if (graph.layout.is_built && !stream.graph_has_ended) {
    fail_task(stream, ACL_ERROR_RT_MODEL_EXECUTE,
              "every stream of the graph has stopped, and none has reached aclmdlRIEndTask's mark");
  }
  return true;
}

}  // namespace ascendrt::host
