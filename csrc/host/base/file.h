// Owners of a descriptor, and of a file's bytes in memory.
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
    if (descriptor_ >= 0) close(descriptor_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  int descriptor() const { return descriptor_; }

  // Gives false and errno on failure.
  bool write_all(const void* bytes, size_t size) const {
    for (size_t done = 0; done < size;) {
      const ssize_t wrote = write(descriptor_, static_cast<const char*>(bytes) + done, size - done);
      if (wrote < 0) return false;
      done += wrote;
    }
    return true;
  }

 private:
  int descriptor_;
};

// The whole of a file, for reading. It may outlive the descriptor.
class Mapping {
 public:
  explicit Mapping(const File& file)
      : size_(lseek(file.descriptor(), 0, SEEK_END)),
        bytes_(mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.descriptor(), 0)) {
    if (bytes_ == MAP_FAILED) fail(kInvalid, "the binary cannot be read: %s", strerror(errno));
  }
  ~Mapping() { munmap(bytes_, size_); }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  const uint8_t* data() const { return static_cast<const uint8_t*>(bytes_); }
  size_t size() const { return size_; }

 private:
  size_t size_;
  void* bytes_;
};

// A binary's ELF file, and where the loader put its contents.
struct LoadedFile {
  explicit LoadedFile(const File& file) : bytes(file) {}
  Mapping bytes;
  uintptr_t base = 0;
};

}  // namespace ascendrt::host
