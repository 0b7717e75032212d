// One task on its way through a worker.
#pragma once

#include "host/check/observer.h"
#include "host/queue/scheduler.h"

namespace ascendrt::host {

// The task of a ring, or of a graph that a ring's task replays.
struct Step {
  Worker& worker;
  Stream& stream;
  uint64_t number;  // in the ring
  const Task& task;
  const Node* node;

  check::Running running() const { return {stream, number, task, node}; }
};

// Runs a graph's node as far as it can go. Gives false if it has to wait.
bool advance_node(const Step& replay, const Node& node);

// For a graph that has control flow. The second gives false if the replay has to wait.
void begin_program(const Step& replay);
bool advance_program(const Step& replay);

}  // namespace ascendrt::host
