// Makes a context current for a scope.
#pragma once

#include "driver/status.h"

namespace ascendrt {

// The thread's own context comes back at the end. The runtime cannot unbind a thread, so one
// that had none keeps this one.
class Binding {
 public:
  Binding() = default;
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  ~Binding() {
    if (previous_ != nullptr) restore();
  }

  Status bind(aclrtContext context) {
    aclrtContext current = nullptr;
    const aclError code = api().aclrtGetCurrentContext(&current);
    return code == 0 && current == context ? kOk : change(code, current, context);
  }

  // For a call that changes the context itself.
  void restore_later() { previous_ = current_context(); }

  // Null on an unbound thread.
  static aclrtContext current_context();

 private:
  Status change(aclError code, aclrtContext current, aclrtContext wanted);
  void restore();

  aclrtContext previous_ = nullptr;
};

}  // namespace ascendrt
