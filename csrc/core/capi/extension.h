// What is behind the handles of the public ascendrt/extension.h.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ascendrt/extension.h"
#include "launch/kernel.h"
#include "launch/numbers.h"

struct AscendrtBufferRef {
  ascendrt::Ref<ascendrt::Allocation> memory;  // It is empty for a buffer of no bytes.
  ascendrt::Device* device = nullptr;
  char* data = nullptr;
  size_t size = 0;
  ascendrt::NumberType element = {};  // Bytes and structs are of no kind, and fit any pointer.
};

struct AscendrtStreamRef {
  ascendrt::Ref<ascendrt::Stream> stream;
};

struct AscendrtKernelRef {
  struct Parameter {
    std::string label;
    bool is_pointer = false;
    size_t size = 0;  // It is 0 for a struct whose layout is not known.
    size_t alignment = 1;
    ascendrt::NumberType element = {};
    uint64_t supplied = 0;  // The FFTS address takes no argument.
  };

  ascendrt::Kernel kernel;
  bool has_signature = false;
  std::vector<Parameter> parameters;
};

namespace ascendrt::extension {

// Fills the members of the table that need no Python. `let_go` releases the GIL if this thread has
// it, and `take_back` is given its result.
void fill_table(AscendrtExtension* table, void* (*let_go)(), void (*take_back)(void*));

}  // namespace ascendrt::extension
