#include "host/kernel/module.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstring>
#include <map>
#include <optional>

#include "host/base/anonymous_file.h"
#include "host/base/file.h"
#include "host/kernel/elf.h"
#include "host/kernel/loader_path.h"
#include "host/queue/stream.h"

namespace ascendrt::host {

HandleTable<Function, HandleType::kFunction> functions;

namespace {

constexpr uint64_t kMaxBinaryBytes = uint64_t{32} << 30;
constexpr size_t kMaxListedBytes = 1024;

void check_size(uint64_t size) {
  if (size == 0) fail(kInvalid, "the binary is empty");
  if (size > kMaxBinaryBytes) fail(kInvalid, "the binary has %" PRIu64 " bytes, over 32 GiB", size);
}

struct Code {
  uintptr_t address;
  uintptr_t begin;
  uintptr_t end;
  uintptr_t base;
};

// The executable segment around an address; empty if there is none.
Code code_around(uintptr_t address) {
  Code code = {address, 0, 0, 0};
  const auto visit = [](dl_phdr_info* object, size_t /*size*/, void* result) {
    Code& found = *static_cast<Code*>(result);
    for (int i = 0; i < object->dlpi_phnum; ++i) {
      const auto& segment = object->dlpi_phdr[i];
      const uintptr_t begin = object->dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0 ||
          found.address - begin >= segment.p_memsz) {
        continue;
      }
      found = {found.address, begin, begin + segment.p_memsz, object->dlpi_addr};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, &code);
  return code;
}

// An element of a table of that version, with the fields of later versions at their defaults.
AscendrtKernel kernel_at(const AscendrtKernel* table, uint32_t index, uint32_t version) {
  AscendrtKernel kernel = {};
  const size_t size = ascendrtKernelSize(version);
  memcpy(static_cast<void*>(&kernel), reinterpret_cast<const char*>(table) + index * size, size);
  return kernel;
}

bool is_sound(const AscendrtKernel& kernel) {
  bool sound = kernel.name != nullptr && kernel.name[0] != '\0' && kernel.entry != nullptr &&
               kernel.core <= ASCENDRT_CORE_AICPU && kernel.vector_cores <= 2 &&
               (kernel.vector_cores == 0 || kernel.cube_entry != nullptr);
  for (uint32_t i = 0; sound && i < kernel.parameter_count; ++i) {
    const AscendrtParameter& parameter = kernel.parameters[i];
    sound = uint64_t{parameter.offset} + parameter.size <= UINT32_MAX;
  }
  return sound;
}

// `code` is where the last entry was found, which saves a search through every library.
Function& make_function(const AscendrtKernel& kernel, Module* module, const Device* device,
                        Code& code) {
  const auto entry = reinterpret_cast<uintptr_t>(kernel.entry);
  if (entry < code.begin || entry >= code.end) code = code_around(entry);
  if (code.begin == code.end) fail(kInvalid, "the entry of kernel %s is not code", kernel.name);
  Function& function = functions.take();
  function.kernel = kernel;
  function.module = module;
  function.device = device;
  function.text_begin = code.begin;
  function.text_end = code.end;
  function.warned_of_type = false;
  function.block_cost = kUnknownCost;
  functions.publish(function);
  return function;
}

std::optional<uint64_t> key_in(std::string_view name) {
  const size_t mark = name.rfind('_');
  if (mark == std::string_view::npos) return {};
  uint64_t key = 0;
  if (mark + 1 == name.size()) return {};
  for (const char digit : name.substr(mark + 1)) {
    const bool fits = digit >= '0' && digit <= '9' && !__builtin_mul_overflow(key, 10, &key);
    if (!fits || __builtin_add_overflow(key, digit - '0', &key)) return {};
  }
  return key;
}

}  // namespace

class Module : public std::enable_shared_from_this<Module> {
 public:
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  ~Module() {
    retire_functions();
    variables_.withdraw();
    for (const auto& [name, function] : by_name_) functions.recycle(*function);
    if (library_ == nullptr) return;
    const GuardScope unguarded(nullptr);
    dlclose(library_);
  }

  // Loads a private copy, so that the image may change or go, and two loads share nothing.
  void load(const void* image, size_t size, const std::string& path, const Device* device) {
    const File copy(create_anonymous_file("ascendrt-kernels"));
    if (copy.descriptor() < 0) fail(kOutOfMemory, "no file for the binary: %s", strerror(errno));
    if (!copy.write_all(image, size)) {
      fail(kInvalid, "the binary cannot be read: %s", strerror(errno));
    }
    file_ = std::make_shared<LoadedFile>(copy);
    soname_ = check_elf(file_->bytes.data(), size);
    path_ = path;
    {
      const GuardScope unguarded(nullptr);
      library_ = dlopen(loader_path_.name(copy.descriptor()).c_str(), RTLD_NOW | RTLD_LOCAL);
    }
    if (library_ == nullptr) fail(kInvalid, "the binary cannot be loaded: %s", dlerror());
    add_functions(device);
    device_ = device;
  }

  std::shared_ptr<const LoadedFile> file() const { return file_; }

  // The real runtime would run such a kernel on the wrong cores, with no error.
  void check_untyped_kernels(uint32_t default_core) const {
    if (dlsym(library_, "ascendrt_no_type_records") == nullptr) return;
    for (const auto& [name, function] : by_name_) {
      const uint32_t core = function->kernel.core;
      if (core == default_core || core == ASCENDRT_CORE_AICPU) continue;
      fail(kInvalid, "kernel %s has no type record, so this load would send it to the %s cores; %s",
           function->kernel.name, default_core == ASCENDRT_CORE_CUBE ? "cube" : "vector",
           "give the magic of its own core type");
    }
  }

  void retire_functions() {
    for (const auto& [name, function] : by_name_) functions.retire(function->handle());
  }

  bool is_called(std::string_view name) const {
    return name == soname_ || name == path_ ||
           name == std::string_view(path_).substr(path_.rfind('/') + 1);
  }

  Variable variable(std::string_view name) {
    return variables_.named(*file_, name, device_ != nullptr ? *device_ : current_device());
  }

  const Function* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  void* named(std::string_view name) const {
    if (const Function* function = find(name)) return function->handle();
    fail(kInvalid, "the binary has no kernel named \"%.*s\"; it has: %s",
         static_cast<int>(name.size()), name.data(), list().c_str());
  }

  void* with_key(uint64_t key) const {
    if (const auto found = by_key_.find(key); found != by_key_.end())
      return found->second->handle();
    // A lone kernel that was built without keys has key 0.
    if (key == 0 && by_key_.empty() && by_name_.size() == 1) {
      return by_name_.begin()->second->handle();
    }
    fail(kInvalid, "the binary has no kernel for tiling key %" PRIu64 "; it has: %s", key,
         list().c_str());
  }

 private:
  void add_functions(const Device* device) {
    const auto* table = static_cast<const AscendrtModule*>(dlsym(library_, kModuleSymbol));
    bool sound = true;
    const auto examine = [&] {
      for (uint32_t i = 0; sound && i < table->kernel_count; ++i)
        sound = is_sound(kernel_at(table->kernels, i, table->version));
    };
    if (table == nullptr || !try_access(examine) || !sound) {
      fail(kInvalid, "the binary is damaged in its list of kernels");
    }
    Code code = {};
    for (uint32_t i = 0; i < table->kernel_count; ++i) {
      const AscendrtKernel kernel = kernel_at(table->kernels, i, table->version);
      if (find(kernel.name) != nullptr) continue;
      Function* function = &make_function(kernel, this, device, code);
      by_name_.emplace(kernel.name, function);
      if (const auto key = key_in(kernel.name)) by_key_.emplace(*key, function);
    }
    file_->base = code.base;
  }

  std::string list() const {
    std::string names;
    for (const auto& [name, function] : by_name_) {
      if (names.size() > kMaxListedBytes) return names + ", ...";
      names.append(names.empty() ? "" : ", ").append(name);
    }
    return names.empty() ? "none" : names;
  }

  LoaderPath loader_path_;
  Variables variables_;
  const Device* device_ = nullptr;
  void* library_ = nullptr;
  std::shared_ptr<LoadedFile> file_;
  std::string path_;
  std::string soname_;
  std::map<std::string_view, Function*> by_name_;
  std::map<uint64_t, Function*> by_key_;
};

namespace {

struct Binary : Handled {
  std::shared_ptr<Module> module;
  std::vector<const void*> stubs;
};

// An unloaded module, and the launches that still need it.
struct Leaving {
  std::shared_ptr<Module> module;
  std::vector<Position> last_uses;
};

// The lock also guards the fields of each Binary. No module is loaded or destroyed under it.
struct Registry {
  std::mutex lock;
  std::map<const void*, void*> stubs;
  std::map<const AscendrtKernel*, void*> linked;
  std::vector<Leaving> leaving;
};

HandleTable<Binary, HandleType::kBinary> binaries;
Registry& registry = *new Registry;

void destroy_unused_modules() {
  std::vector<Leaving> unused;
  const std::lock_guard hold(registry.lock);
  std::vector<Leaving> needed;
  for (Leaving& each : registry.leaving) {
    const bool done = std::all_of(each.last_uses.begin(), each.last_uses.end(), reached);
    (done ? unused : needed).push_back(std::move(each));
  }
  registry.leaving = std::move(needed);
}

std::vector<Position> last_uses_of(const Module& module) {
  std::vector<Position> uses;
  streams.for_each([&](Stream& stream) {
    const std::lock_guard hold(stream.lock);
    const uint64_t done = stream.done.load(kAcquire);
    for (uint64_t count = stream.submitted.load(kRelaxed); count > done; --count) {
      const Task& task = stream.slot(count - 1).task;
      if (task.kind != TaskKind::kKernel || task.kernel.function->module != &module) continue;
      uses.push_back({&stream, count});
      return;
    }
  });
  return uses;
}

void* load(const void* image, size_t size, const std::string& path, const Device* device,
           uint32_t default_core) {
  uint8_t header[kElfHeaderBytes];
  const size_t header_size = std::min(size, sizeof header);
  if (!try_access([&] { memcpy(header, image, header_size); })) {
    fail(kInvalid, "the binary at %p cannot be read", image);
  }
  check_elf_header(header, header_size);
  destroy_unused_modules();
  const auto module = std::make_shared<Module>();
  module->load(image, size, path, device);
  module->check_untyped_kernels(default_core);
  const std::lock_guard hold(registry.lock);
  Binary& binary = binaries.take();
  binary.module = module;
  return binaries.publish(binary);
}

const Module& module_of(void* binary) {
  return *find_or_fail(binaries, binary, "binary", kInvalid).module;
}

// Gives null if no loaded binary has that name.
void* find_aicpu_function(const std::string& library, std::string_view name) {
  const std::lock_guard hold(registry.lock);
  const Module* chosen = nullptr;
  binaries.for_each([&](const Binary& binary) {
    if (binary.handle() == nullptr || !binary.module->is_called(library)) return;
    if (chosen == nullptr || chosen->find(name) == nullptr) chosen = binary.module.get();
  });
  return chosen != nullptr ? chosen->named(name) : nullptr;
}

}  // namespace

std::shared_ptr<Module> share_module(const Function& function) {
  Module* module = function.module;
  return module != nullptr ? module->shared_from_this() : nullptr;
}

std::shared_ptr<const LoadedFile> file_of(const Function& function) {
  const Module* module = function.module;
  return module != nullptr ? module->file() : nullptr;
}

void* load_image(const void* image, size_t size, const Device* device, uint32_t default_core) {
  check_size(size);
  return load(image, size, "", device, default_core);
}

void* load_file(const std::string& path, const Device* device, uint32_t default_core) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (file.descriptor() < 0 || fstat(file.descriptor(), &status) != 0) {
    fail(kInvalid, "%s: %s", path.c_str(), strerror(errno));
  }
  if (!S_ISREG(status.st_mode)) fail(kInvalid, "%s is not a file", path.c_str());
  check_size(status.st_size);
  const Mapping bytes(file);
  return load(bytes.data(), bytes.size(), path, device, default_core);
}

void unload(void* handle) {
  std::unique_lock hold(registry.lock);
  Binary& binary = retire_or_fail(binaries, handle, "binary", kInvalid);
  Leaving leaving = {std::move(binary.module), {}};
  leaving.module->retire_functions();
  for (const void* stub : binary.stubs) registry.stubs.erase(stub);
  binary.stubs.clear();
  binaries.recycle(binary);
  hold.unlock();
  leaving.last_uses = last_uses_of(*leaving.module);
  hold.lock();
  registry.leaving.push_back(std::move(leaving));
  hold.unlock();
  destroy_unused_modules();
}

void* function_named(void* binary, std::string_view name) {
  const std::lock_guard hold(registry.lock);
  return module_of(binary).named(name);
}

void* function_with_key(void* binary, uint64_t tiling_key) {
  const std::lock_guard hold(registry.lock);
  return module_of(binary).with_key(tiling_key);
}

Variable variable_named(void* binary, std::string_view name) {
  const std::lock_guard hold(registry.lock);
  return find_or_fail(binaries, binary, "binary", kInvalid).module->variable(name);
}

void register_stub(void* handle, const void* stub, std::string_view name) {
  const std::lock_guard hold(registry.lock);
  if (!registry.stubs.emplace(stub, module_of(handle).named(name)).second) {
    fail(ACL_ERROR_RT_KERNEL_DUPLICATE, "the stub %p is registered already", stub);
  }
  binaries.find(handle)->stubs.push_back(stub);
}

void* binary_of(const Function& function) {
  const std::lock_guard hold(registry.lock);
  void* found = nullptr;
  binaries.for_each([&](const Binary& binary) {
    if (binary.handle() != nullptr && binary.module.get() == function.module)
      found = binary.handle();
  });
  return found;
}

std::pair<void*, size_t> code_of_binary(void* binary) {
  const std::lock_guard hold(registry.lock);
  const Module* module = &module_of(binary);
  std::pair<void*, size_t> code;
  functions.for_each([&](const Function& function) {
    if (function.handle() == nullptr || function.module != module) return;
    code = {reinterpret_cast<void*>(function.text_begin), function.text_end - function.text_begin};
  });
  return code;
}

void* function_of_stub(const void* stub) {
  const std::lock_guard hold(registry.lock);
  const auto found = registry.stubs.find(stub);
  if (found == registry.stubs.end()) fail(kInvalid, "no kernel is registered for stub %p", stub);
  return found->second;
}

void* aicpu_function(const std::string& library, std::string_view name) {
  if (library.empty()) fail(kInvalid, "the library's name is empty");
  if (void* function = find_aicpu_function(library, name)) return function;
  return function_named(load_file(library, nullptr), name);
}

void* register_kernel(const AscendrtKernel* stored, uint32_t version) {
  const AscendrtKernel kernel = kernel_at(stored, 0, version);
  if (!is_sound(kernel)) fail(kInvalid, "the kernel has no name, entry or known core");
  // Searched first: the caller may be a library's constructor, which holds the loader's lock.
  Code code = code_around(reinterpret_cast<uintptr_t>(kernel.entry));
  const std::lock_guard hold(registry.lock);
  void*& handle = registry.linked[stored];
  if (handle == nullptr) handle = make_function(kernel, nullptr, nullptr, code).handle();
  return handle;
}

}  // namespace ascendrt::host
