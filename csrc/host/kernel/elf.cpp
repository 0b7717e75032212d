#include "host/kernel/elf.h"

#include <elf.h>

#include <cstring>
#include <map>
#include <vector>

#include "abi/kernel_abi.h"
#include "host/base/call.h"

namespace ascendrt::host {
namespace {

constexpr uint16_t kAscendMachine = 0x1029;
#if defined(__x86_64__)
constexpr uint16_t kOwnMachine = EM_X86_64;
#else
constexpr uint16_t kOwnMachine = EM_AARCH64;
#endif

[[noreturn]] void damaged(const char* part) {
  fail(kInvalid, "the binary is truncated or damaged in its %s", part);
}

class Image {
 public:
  Image(const uint8_t* bytes, size_t size) : bytes_(bytes), size_(size) {}

  void require_range(uint64_t offset, uint64_t size, const char* part) const {
    if (offset > size_ || size > size_ - offset) damaged(part);
  }

  template <class T>
  std::vector<T> table(uint64_t offset, uint64_t count, const char* part) const {
    if (count > size_ / sizeof(T)) damaged(part);
    require_range(offset, count * sizeof(T), part);
    std::vector<T> entries(count);
    if (count > 0) memcpy(entries.data(), bytes_ + offset, count * sizeof(T));
    return entries;
  }

  std::string text(const Elf64_Shdr& strings, uint64_t index) const {
    if (strings.sh_type != SHT_STRTAB || index >= strings.sh_size) damaged("names");
    const uint8_t* begin = bytes_ + strings.sh_offset + index;
    if (memchr(begin, 0, strings.sh_size - index) == nullptr) damaged("names");
    return reinterpret_cast<const char*>(begin);
  }

 private:
  const uint8_t* bytes_;
  size_t size_;
};

class Segments {
 public:
  Segments(const Image& image, const Elf64_Ehdr& header)
      : all_(image.table<Elf64_Phdr>(header.e_phoff, header.e_phnum, "program headers")) {
    uint64_t end = 0;
    for (const Elf64_Phdr& segment : all_) {
      image.require_range(segment.p_offset, segment.p_filesz, "segments");
      if (segment.p_type != PT_LOAD) continue;
      if (segment.p_filesz > segment.p_memsz || segment.p_vaddr < end ||
          __builtin_add_overflow(segment.p_vaddr, segment.p_memsz, &end)) {
        damaged("segments");
      }
    }
  }

  const Elf64_Phdr& dynamic() const {
    for (const Elf64_Phdr& segment : all_) {
      if (segment.p_type == PT_DYNAMIC) return segment;
    }
    damaged("dynamic section");
  }

  // The place in the file of a loaded range, whose segment must have these flags.
  uint64_t offset_of(uint64_t address, uint64_t size, uint32_t flags, const char* part) const {
    for (const Elf64_Phdr& segment : all_) {
      const uint64_t inside = address - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && (segment.p_flags & flags) == flags &&
          inside <= segment.p_filesz && size <= segment.p_filesz - inside) {
        return segment.p_offset + inside;
      }
    }
    damaged(part);
  }

 private:
  std::vector<Elf64_Phdr> all_;
};

using Tags = std::map<int64_t, uint64_t>;

void check_relocations(const Image& image, const Segments& segments, uint64_t address,
                       uint64_t size, size_t symbols) {
  if (size == 0) return;
  const char* part = "relocations";
  const uint64_t offset = segments.offset_of(address, size, PF_R, part);
  for (const Elf64_Rela& entry : image.table<Elf64_Rela>(offset, size / sizeof(Elf64_Rela), part)) {
    if (ELF64_R_SYM(entry.r_info) >= symbols) damaged(part);
    if (ELF64_R_TYPE(entry.r_info) != 0) segments.offset_of(entry.r_offset, 8, PF_W, part);
  }
}

Tags read_tags(const Image& image, const Segments& segments, const Elf64_Shdr& strings) {
  const char* part = "dynamic section";
  const Elf64_Phdr& dynamic = segments.dynamic();
  const uint64_t offset = segments.offset_of(dynamic.p_vaddr, dynamic.p_filesz, PF_R, part);
  Tags tags;
  for (const Elf64_Dyn& entry :
       image.table<Elf64_Dyn>(offset, dynamic.p_filesz / sizeof(Elf64_Dyn), part)) {
    const uint64_t value = entry.d_un.d_val;
    switch (entry.d_tag) {
      case DT_NULL:
        return tags;
      case DT_NEEDED:
      case DT_RPATH:
      case DT_RUNPATH:
        image.text(strings, value);
        break;
      case DT_INIT:
      case DT_FINI:
        segments.offset_of(value, 1, PF_X, part);
        break;
      case DT_HASH:
      case DT_GNU_HASH:
      case DT_VERSYM:
      case DT_VERNEED:
      case DT_INIT_ARRAY:
      case DT_FINI_ARRAY:
        segments.offset_of(value, 0, PF_R, part);
        break;
      default:
        break;
    }
    tags[entry.d_tag] = value;
  }
  damaged(part);
}

void check_version(const Image& image, const Segments& segments, const Elf64_Sym& symbol) {
  const char* part = "list of kernels";
  const uint64_t offset = segments.offset_of(symbol.st_value, sizeof(uint32_t), PF_R, part);
  const uint32_t version = image.table<uint32_t>(offset, 1, part)[0];
  if (version < ASCENDRT_OLDEST_KERNEL_ABI_VERSION || version > ASCENDRT_KERNEL_ABI_VERSION) {
    fail(kInvalid, "the binary has format version %u, but this ascendrt reads %u; compile it again",
         version, ASCENDRT_KERNEL_ABI_VERSION);
  }
}

[[noreturn]] void foreign(const char* what) {
  fail(kInvalid, "the binary is %s, not a kernel binary built by ascendrt", what);
}

}  // namespace

void check_elf_header(const uint8_t* image, size_t size) {
  if (size < SELFMAG || memcmp(image, ELFMAG, SELFMAG) != 0) {
    fail(kInvalid, "the binary is not an ELF file");
  }
  const auto header = Image(image, size).table<Elf64_Ehdr>(0, 1, "header")[0];
  if (header.e_machine == kAscendMachine) {
    fail(kInvalid,
         "the binary is for an NPU, which the host device cannot run; compile its source instead");
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
      header.e_machine != kOwnMachine) {
    fail(kInvalid, "the binary is for another kind of processor (ELF machine %u)",
         header.e_machine);
  }
  if (header.e_type != ET_DYN) foreign("an object file or a program");
  if (header.e_phentsize != sizeof(Elf64_Phdr) || header.e_shentsize != sizeof(Elf64_Shdr)) {
    damaged("header");
  }
}

std::string check_elf(const uint8_t* bytes, size_t size) {
  check_elf_header(bytes, size);
  const Image image(bytes, size);
  const auto header = image.table<Elf64_Ehdr>(0, 1, "header")[0];
  const Segments segments(image, header);
  const auto sections = image.table<Elf64_Shdr>(header.e_shoff, header.e_shnum, "section headers");
  const Elf64_Shdr* table = nullptr;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type == SHT_NOBITS) continue;
    image.require_range(section.sh_offset, section.sh_size, "sections");
    if (section.sh_type == SHT_DYNSYM) table = &section;
  }
  if (table == nullptr || table->sh_link >= sections.size()) damaged("symbols");
  const Elf64_Shdr& strings = sections[table->sh_link];
  const auto symbols =
      image.table<Elf64_Sym>(table->sh_offset, table->sh_size / sizeof(Elf64_Sym), "symbols");
  const Elf64_Sym* module = nullptr;
  for (const Elf64_Sym& symbol : symbols) {
    const bool is_module = image.text(strings, symbol.st_name) == kModuleSymbol;
    if (is_module && symbol.st_shndx != SHN_UNDEF) module = &symbol;
  }
  if (module == nullptr) foreign("an ordinary library or program");
  check_version(image, segments, *module);

  Tags tags = read_tags(image, segments, strings);
  if (segments.offset_of(tags[DT_SYMTAB], table->sh_size, PF_R, "symbols") != table->sh_offset ||
      segments.offset_of(tags[DT_STRTAB], strings.sh_size, PF_R, "names") != strings.sh_offset) {
    damaged("symbols");
  }
  check_relocations(image, segments, tags[DT_RELA], tags[DT_RELASZ], symbols.size());
  check_relocations(image, segments, tags[DT_JMPREL], tags[DT_PLTRELSZ], symbols.size());
  return tags.count(DT_SONAME) != 0 ? image.text(strings, tags[DT_SONAME]) : "";
}

DataSymbols data_symbols(const uint8_t* bytes, size_t size) {
  const Image image(bytes, size);
  const auto header = image.table<Elf64_Ehdr>(0, 1, "header")[0];
  const auto sections = image.table<Elf64_Shdr>(header.e_shoff, header.e_shnum, "section headers");
  DataSymbols found;
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB || table.sh_link >= sections.size()) continue;
    const Elf64_Shdr& strings = sections[table.sh_link];
    image.require_range(strings.sh_offset, strings.sh_size, "names");
    for (const Elf64_Sym& symbol :
         image.table<Elf64_Sym>(table.sh_offset, table.sh_size / sizeof(Elf64_Sym), "symbols")) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_size == 0 ||
          symbol.st_shndx == SHN_UNDEF) {
        continue;
      }
      found[image.text(strings, symbol.st_name)] = {symbol.st_value, symbol.st_size};
    }
  }
  return found;
}

}  // namespace ascendrt::host
