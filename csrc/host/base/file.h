// Owns a descriptor, and the one mapping that is made of it.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "host/base/call.h"

namespace ascendrt::host {

class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  ~File() {
    if (bytes_ != MAP_FAILED) munmap(bytes_, size_);
    if (descriptor_ >= 0) close(descriptor_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  int descriptor() const { return descriptor_; }
  const uint8_t* map(size_t size) {
    size_ = size;
    bytes_ = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (bytes_ == MAP_FAILED) fail(kInvalid, "the binary cannot be read: %s", strerror(errno));
    return static_cast<const uint8_t*>(bytes_);
  }

 private:
  int descriptor_;
  void* bytes_ = MAP_FAILED;
  size_t size_ = 0;
};

}  // namespace ascendrt::host
