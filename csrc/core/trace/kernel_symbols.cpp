#include "trace/kernel_symbols.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

#include "abi/kernel_abi.h"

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

string_view text_at(string_view texts, uint64_t offset) {
  const string_view rest = part(texts, offset, texts.size());
  return rest.substr(0, rest.find('\0'));
}

void add_if_keyed(string_view name, KeyedKernels& kernels) {
  const size_t mark = name.find_last_not_of("0123456789");
  if (mark == string_view::npos || name[mark] != '_' || mark + 1 == name.size()) return;
  const std::string digits(name.substr(mark + 1));
  errno = 0;
  const uint64_t key = std::strtoull(digits.c_str(), nullptr, 10);
  if (errno == 0) kernels.try_emplace(key, name);
}

// An ELF file as it lies on disk. Whatever lies outside it reads as empty, or as zero.
class Image {
 public:
  explicit Image(string_view bytes) : bytes_(bytes) {
    const auto header = item<Elf64_Ehdr>(bytes, 0);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return;
    if (header.e_ident[EI_CLASS] != ELFCLASS64) return;
    const string_view table = part(bytes, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    for (size_t index = 0; index < table.size() / sizeof(Elf64_Shdr); ++index) {
      sections_.push_back(item<Elf64_Shdr>(table, index));
    }
  }

  // Calls `visit(symbol, name)` for each global symbol that the file defines.
  template <typename Visit>
  void for_each_symbol(Visit visit) const {
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) continue;
      if (section.sh_link >= sections_.size()) continue;
      const string_view symbols = contents(section), names = contents(sections_[section.sh_link]);
      for (size_t index = 0; index < symbols.size() / sizeof(Elf64_Sym); ++index) {
        const auto symbol = item<Elf64_Sym>(symbols, index);
        if (ELF64_ST_BIND(symbol.st_info) != STB_LOCAL && symbol.st_shndx != SHN_UNDEF) {
          visit(symbol, text_at(names, symbol.st_name));
        }
      }
    }
  }

  // The bytes from a load address to the end of its section.
  string_view at(uint64_t address) const {
    for (const Elf64_Shdr& section : sections_) {
      const bool is_loaded = section.sh_type == SHT_PROGBITS && (section.sh_flags & SHF_ALLOC) != 0;
      if (is_loaded && address - section.sh_addr < section.sh_size) {
        return part(contents(section), address - section.sh_addr, section.sh_size);
      }
    }
    return {};
  }

  // The pointers that the loader would write, by their places, with the file at address 0.
  std::map<uint64_t, uint64_t> relocations() const {
    std::map<uint64_t, uint64_t> found;
    for (const Elf64_Shdr& section : sections_) {
      const string_view entries = section.sh_type == SHT_RELA ? contents(section) : "";
      for (size_t index = 0; index < entries.size() / sizeof(Elf64_Rela); ++index) {
        const auto entry = item<Elf64_Rela>(entries, index);
        found[entry.r_offset] = entry.r_addend;
      }
    }
    return found;
  }

 private:
  string_view contents(const Elf64_Shdr& section) const {
    return part(bytes_, section.sh_offset, section.sh_size);
  }

  string_view bytes_;
  std::vector<Elf64_Shdr> sections_;
};

// A binary for the host device exports no kernel, but the table that abi/kernel_abi.h describes.
void add_module_kernels(const Image& image, uint64_t module, KeyedKernels& kernels) {
  const std::map<uint64_t, uint64_t> relocations = image.relocations();
  const auto pointer_at = [&](uint64_t place) {
    const auto found = relocations.find(place);
    return found != relocations.end() ? found->second : item<uint64_t>(image.at(place), 0);
  };
  const uint64_t table = pointer_at(module + offsetof(AscendrtModule, kernels));
  const auto header = item<AscendrtModule>(image.at(module), 0);
  const size_t size = ascendrtKernelSize(header.version);
  const size_t count = std::min<size_t>(header.kernel_count, image.at(table).size() / size);
  for (size_t index = 0; index < count; ++index) {
    const uint64_t name = table + index * size + offsetof(AscendrtKernel, name);
    add_if_keyed(text_at(image.at(pointer_at(name)), 0), kernels);
  }
}

}  // namespace

KeyedKernels keyed_kernels(const void* image, size_t size) {
  KeyedKernels kernels;
  const Image file(string_view(static_cast<const char*>(image), image != nullptr ? size : 0));
  file.for_each_symbol([&](const Elf64_Sym& symbol, string_view name) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) add_if_keyed(without_core(name), kernels);
    if (name == "ascendrt_module") add_module_kernels(file, symbol.st_value, kernels);
  });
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
