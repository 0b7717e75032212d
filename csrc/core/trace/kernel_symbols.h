// Finds the kernels that a tiling key selects, in a binary.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

namespace ascendrt::trace {

using KeyedKernels = std::map<uint64_t, std::string>;

// The functions named name_<key>, by key. Empty for what is not a 64-bit ELF image.
KeyedKernels keyed_kernels(const void* image, size_t size);
KeyedKernels keyed_kernels_in_file(const char* path);

}  // namespace ascendrt::trace
