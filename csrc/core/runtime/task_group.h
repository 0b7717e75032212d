// Captured launches that can be replaced without capturing the graph again.
#pragma once

#include "runtime/graph.h"

namespace ascendrt {

// It keeps its graph alive. One thread uses it at a time.
class TaskGroup {
 public:
  // These surround launches on a stream that is capturing.
  Status begin(Stream& stream);
  Status end(Stream& stream);

  // These surround the launches that take the group's place, on a stream that is not capturing.
  // The first waits for the graph's replays, and the second until the change has been made.
  Status begin_update(Stream& stream);
  Status end_update(Stream& stream);

 private:
  // The graph that holds what the latest replacement uses. Each replay counts as a use of that.
  struct Replacement {
    std::mutex mutex;
    Ref<Graph> holder;
  };

  Ref<Graph> graph_;
  Ref<Graph> open_update_;
  aclrtTaskGrp handle_ = nullptr;
  std::shared_ptr<Replacement> replacement_ = std::make_shared<Replacement>();
};

}  // namespace ascendrt
