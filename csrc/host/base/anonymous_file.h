// Files that live in memory and have no path.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace ascendrt::host {

// The flags of memfd_create, which glibc has wrapped and declared only since 2.27.
constexpr unsigned kCloseOnExec = 1;
constexpr unsigned kAllowSealing = 2;

// Gives a descriptor that is closed on exec, or -1 and errno.
inline int create_anonymous_file(const char* name, unsigned flags = 0) {
  return static_cast<int>(syscall(SYS_memfd_create, name, kCloseOnExec | flags));
}

}  // namespace ascendrt::host
