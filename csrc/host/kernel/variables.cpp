#include "host/kernel/variables.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include "host/memory/allocations.h"

namespace ascendrt::host {

const DataSymbols& Variables::symbols(const LoadedFile& file) {
  if (!symbols_) symbols_ = data_symbols(file.bytes.data(), file.bytes.size());
  return *symbols_;
}

Variable Variables::publish(const LoadedFile& file, const DataSymbols::value_type& symbol,
                            const Device& device) {
  const auto& [name, place] = symbol;
  // A source that is built for both kinds of core has each variable twice.
  if (symbols(file).count(name + ".cube") != 0) {
    fail(kUnsupported, "%s is used on both sides of a mixed build, which do not share it on %s",
         name.c_str(), "the host device");
  }
  const uintptr_t begin = file.base + place.address;
  const Variable variable = {reinterpret_cast<uint8_t*>(begin), place.size};
  const std::lock_guard hold(memory.lock);
  if (const Region* known = memory.starting_at(variable.data)) {
    if (known->place.device == &device) return variable;
    fail(kUnsupported, "%s is in use on another device, and the host device has one copy of it",
         name.c_str());
  }
  published_.push_back(variable.data);
  const Place kind = {MemoryKind::kVariable, const_cast<Device*>(&device)};
  memory.add({begin, place.size, place.size, kind, 0, nullptr, false});
  return variable;
}

Variable Variables::named(const LoadedFile& file, std::string_view name, const Device& device) {
  const auto found = symbols(file).find(name);
  if (found != symbols(file).end()) return publish(file, *found, device);
  fail(ACL_ERROR_RT_SYMBOL_NOT_FOUND, "no kernel of the binary uses a variable named \"%.*s\"",
       static_cast<int>(name.size()), name.data());
}

Variable Variables::starting_at(const LoadedFile& file, const void* address, const Device& device) {
  for (const auto& symbol : symbols(file)) {
    const auto* begin = reinterpret_cast<const void*>(file.base + symbol.second.address);
    if (begin == address) return publish(file, symbol, device);
  }
  fail(ACL_ERROR_RT_INVALID_SYMBOL, "no global variable starts at %p, or its program is stripped",
       address);
}

void Variables::withdraw() {
  if (published_.empty()) return;
  const std::lock_guard hold(memory.lock);
  for (const void* begin : published_) memory.remove(*memory.starting_at(begin));
  published_.clear();
}

Variable linked_variable(const void* address) {
  struct Linked {
    Linked(const File& opened, uintptr_t base) : file(opened) { file.base = base; }
    LoadedFile file;
    Variables variables;
  };
  static std::mutex lock;
  static auto& files = *new std::map<const link_map*, Linked>;
  const Device& device = current_device();
  Dl_info unused;
  link_map* object = nullptr;
  if (dladdr1(address, &unused, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) {
    fail(ACL_ERROR_RT_INVALID_SYMBOL, "%p is not the address of a global variable", address);
  }
  const bool is_program = object->l_name[0] == '\0';
  // A library must stay, as its variables are device memory from now on.
  if (!is_program) dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
  const std::lock_guard hold(lock);
  auto known = files.find(object);
  if (known == files.end()) {
    const File file(open(is_program ? "/proc/self/exe" : object->l_name, O_RDONLY | O_CLOEXEC));
    if (file.descriptor() < 0) {
      fail(ACL_ERROR_RT_INVALID_SYMBOL, "the file that holds %p cannot be read", address);
    }
    known = files.try_emplace(object, file, object->l_addr).first;
  }
  return known->second.variables.starting_at(known->second.file, address, device);
}

}  // namespace ascendrt::host
