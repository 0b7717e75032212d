// Kernels' global variables. Each lies in its binary's own data, and counts as device memory from
// the first time that the host asks for it.
#pragma once

#include <vector>

#include "host/device/context.h"
#include "host/kernel/elf.h"

namespace ascendrt::host {

struct Variable {
  uint8_t* data;
  size_t size;
};

// Those of one loaded file. Its owner serialises the calls.
class Variables {
 public:
  void read(const uint8_t* image, size_t size, uintptr_t base);
  Variable named(std::string_view name, const Device& device);
  Variable starting_at(const void* address, const Device& device);
  // Call this before the file is unloaded.
  void withdraw();

 private:
  Variable publish(const DataSymbols::value_type& symbol, const Device& device);

  DataSymbols symbols_;
  uintptr_t base_ = 0;
  std::vector<const void*> published_;
};

// For kernels that are linked into a program, whose host code names a variable by its address.
Variable linked_variable(const void* address);

}  // namespace ascendrt::host
