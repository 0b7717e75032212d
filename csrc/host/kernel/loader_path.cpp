#include "host/kernel/loader_path.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <filesystem>

namespace ascendrt::host {

LoaderPath::~LoaderPath() {
  if (kept_ >= 0) close(kept_);
}

std::string LoaderPath::name(int descriptor) {
  // A program that loads very many binaries needs its descriptors more than a debugger does.
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
      static_cast<rlim_t>(descriptor) < limit.rlim_cur / 4) {
    kept_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  }
  // In a process namespace, getpid() need not be the number that /proc knows.
  std::error_code error;
  const std::string process = std::filesystem::read_symlink("/proc/self", error);
  std::string path = "/proc/" + (error ? "self" : process) + "/fd/";
  // The loader takes a library with a path that it has seen for the one it has. Descriptor numbers
  // come round again, so each load spells its own number in "/" and "./".
  static std::atomic<uint64_t> loads{0};
  for (uint64_t bits = ++loads; bits != 0; bits >>= 1) path += (bits & 1) != 0 ? "./" : "/";
  return path + std::to_string(kept_ >= 0 ? kept_ : descriptor);
}

}  // namespace ascendrt::host
