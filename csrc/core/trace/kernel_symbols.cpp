#include "trace/kernel_symbols.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace ascendrt::trace {
namespace {

using std::string_view;

string_view part(string_view bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : string_view();
}

// Element `index` of an array that need not be aligned; all zero where it lies outside.
template <typename Item>
Item item(string_view array, uint64_t index) {
  Item value{};
  const string_view bytes = part(array, index * sizeof(Item), sizeof(Item));
  if (bytes.size() == sizeof(Item)) bytes.copy(reinterpret_cast<char*>(&value), sizeof(Item));
  return value;
}

// The two halves of a mixed kernel are one kernel.
string_view without_core(string_view name) {
  const size_t at = name.rfind("_mix_ai");
  return at != string_view::npos && name.size() - at == 8 ? name.substr(0, at) : name;
}

string_view text_at(string_view texts, uint64_t offset, char end) {
  const string_view rest = part(texts, offset, texts.size());
  return rest.substr(0, rest.find(end));
}

void add_if_keyed(string_view name, KeyedKernels& kernels) {
  const size_t mark = name.find_last_not_of("0123456789");
  if (mark == string_view::npos || name[mark] != '_' || mark + 1 == name.size()) return;
  const std::string digits(name.substr(mark + 1));
  errno = 0;
  const uint64_t key = std::strtoull(digits.c_str(), nullptr, 10);
  if (errno == 0) kernels.try_emplace(key, name);
}

void add_global_functions(string_view symbols, string_view names, KeyedKernels& kernels) {
  for (size_t index = 0; index < symbols.size() / sizeof(Elf64_Sym); ++index) {
    const auto symbol = item<Elf64_Sym>(symbols, index);
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL &&
        symbol.st_shndx != SHN_UNDEF) {
      add_if_keyed(without_core(text_at(names, symbol.st_name, '\0')), kernels);
    }
  }
}

// A binary for the host device exports no kernel. Its description, which is compact JSON from
// ascendrt/_compile/metadata.py, names them.
void add_described_kernels(string_view description, KeyedKernels& kernels) {
  constexpr string_view kField = R"("symbol":")";
  for (size_t at = 0; (at = description.find(kField, at)) != string_view::npos;) {
    at += kField.size();
    add_if_keyed(text_at(description, at, '"'), kernels);
  }
}

}  // namespace

KeyedKernels keyed_kernels(const void* image, size_t size) {
  KeyedKernels kernels;
  const string_view bytes(static_cast<const char*>(image), image != nullptr ? size : 0);
  const auto header = item<Elf64_Ehdr>(bytes, 0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return kernels;
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return kernels;
  const string_view sections = part(bytes, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const auto contents = [&](size_t index) {
    const auto section = item<Elf64_Shdr>(sections, index);
    return part(bytes, section.sh_offset, section.sh_size);
  };
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const auto section = item<Elf64_Shdr>(sections, index);
    if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM) {
      add_global_functions(contents(index), contents(section.sh_link), kernels);
    } else if (text_at(contents(header.e_shstrndx), section.sh_name, '\0') == ".ascendrt.meta") {
      add_described_kernels(contents(index), kernels);
    }
  }
  return kernels;
}

KeyedKernels keyed_kernels_in_file(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return {};
  struct stat status{};
  const size_t size = fstat(file, &status) == 0 ? status.st_size : 0;
  void* image = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (image == MAP_FAILED) return {};
  KeyedKernels kernels = keyed_kernels(image, size);
  munmap(image, size);
  return kernels;
}

}  // namespace ascendrt::trace
