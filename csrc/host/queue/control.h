// The nodes that steer a graph: conditionals, stream switches and jumps.
#pragma once

#include "host/queue/action.h"

namespace ascendrt::host {

class Control : public Action {
 public:
  // What the branch does after the node. By default it just goes on.
  struct Decision {
    // These branches run from their starts while this one waits. It may then take the node again.
    const std::vector<uint32_t>* body = nullptr;
    bool repeats = false;
    // A branch to start, and the place among its nodes.
    int64_t target = -1;
    uint32_t place = 0;
    bool stops = false;
    bool ends_graph = false;
  };

  using Action::Action;
  // It is guarded, and reads what ranges() names.
  virtual Decision decide() const = 0;
};

}  // namespace ascendrt::host
