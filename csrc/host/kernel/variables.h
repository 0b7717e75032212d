// Kernels' global variables. Each lies in its binary's own data, and counts as device memory from
// the first time that the host asks for it.
#pragma once

#include <optional>
#include <vector>

#include "host/base/file.h"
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
  Variable named(const LoadedFile& file, std::string_view name, const Device& device);
  Variable starting_at(const LoadedFile& file, const void* address, const Device& device);
  // Call this before the file is unloaded.
  void withdraw();

 private:
  const DataSymbols& symbols(const LoadedFile& file);
  Variable publish(const LoadedFile& file, const DataSymbols::value_type& symbol,
                   const Device& device);

  std::optional<DataSymbols> symbols_;  // Few programs ask, so they are read when one does.
  std::vector<const void*> published_;
};

// For kernels that are linked into a program, whose host code names a variable by its address.
Variable linked_variable(const void* address);

}  // namespace ascendrt::host
