#include "runtime/deadline.h"

#include <fstream>
#include <string>

namespace ascendrt {

bool is_being_debugged() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.rfind("TracerPid:", 0) == 0) return line != "TracerPid:\t0";
  }
  return false;
}

}  // namespace ascendrt
