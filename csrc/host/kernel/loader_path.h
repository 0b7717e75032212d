// The name under which the system's loader opens a binary that exists only in memory.
#pragma once

#include <string>

namespace ascendrt::host {

// A debugger opens the same name from its own process, and may do so at any time while the binary
// is loaded. So the name holds our process id, and its descriptor stays open for as long as this
// object lives. Otherwise the name could lead to a pipe, on which the debugger would hang.
class LoaderPath {
 public:
  LoaderPath() = default;
  ~LoaderPath();
  LoaderPath(const LoaderPath&) = delete;
  LoaderPath& operator=(const LoaderPath&) = delete;

  // Call it once. `descriptor` must stay open until the loader has returned.
  std::string name(int descriptor);

 private:
  int kept_ = -1;
};

}  // namespace ascendrt::host
