// Checks a kernel binary before the system's loader, which trusts what it is given, sees it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

namespace ascendrt::host {

constexpr char kModuleSymbol[] = "ascendrt_module";
constexpr size_t kElfHeaderBytes = 64;

// Both fail with the reason. This one needs only the first bytes of the image.
void check_elf_header(const uint8_t* image, size_t size);
// Gives the library's own name (its soname), which may be empty.
std::string check_elf(const uint8_t* image, size_t size);

// A named piece of data, at its address within the file's own layout.
struct DataSymbol {
  uint64_t address;
  uint64_t size;
};
using DataSymbols = std::map<std::string, DataSymbol, std::less<>>;

// Those of any program or library. A stripped file has none.
DataSymbols data_symbols(const uint8_t* image, size_t size);

}  // namespace ascendrt::host
