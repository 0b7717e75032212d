#include "trace/handles.h"

#include <atomic>
#include <unordered_map>
#include <unordered_set>

#include "driver/call_stack.h"
#include "trace/lock.h"
#include "trace/log.h"

namespace ascendrt::trace {
namespace {

constexpr uint64_t kArgumentAlignment = 8;

struct Binary {
  KeyedKernels kernels;
  std::unordered_set<const void*> functions;
};

struct Image {
  const void* data;
  size_t size;
};

struct Function {
  const void* binary;
  const char* name;
};

// Under the table mutex.
struct Handles {
  std::unordered_map<const void*, Binary> binaries;
  std::unordered_map<const void*, Image> images;
  std::unordered_map<const void*, Function> functions;
  std::unordered_map<const void*, uint64_t> arguments;
  std::unordered_map<const void*, uint32_t> graphs;
  uint32_t graph_count = 0;
};

Handles& handles() {
  static auto* const instance = new Handles;
  return *instance;
}

// Launches find their names in a cache of the thread's, which any change of a name voids.
std::atomic<uint64_t> generation{1};

template <typename Find>
[[gnu::noinline]] const char* renew(CachedName& cached, const void* handle, uint64_t key,
                                    Find find) {
  const std::lock_guard lock(table_mutex());
  cached = {handle, key, generation.load(), find()};
  return cached.name;
}

template <typename Find>
const char* cached_name(ThreadState& thread, const void* handle, uint64_t key, Find find) {
  const uint64_t hash = (reinterpret_cast<uintptr_t>(handle) + key) * 0x9E3779B97F4A7C15;
  CachedName& cached = thread.names[hash >> 58];
  const bool is_current = cached.handle == handle && cached.key == key &&
                          cached.generation == generation.load(std::memory_order_acquire);
  return is_current ? cached.name : renew(cached, handle, key, find);
}

}  // namespace

void note_binary(const void* binary, KeyedKernels kernels) {
  const std::lock_guard lock(table_mutex());
  handles().binaries[binary].kernels = std::move(kernels);
  generation.fetch_add(1);
}

void note_image(const void* handle, const void* image, size_t size) {
  const std::lock_guard lock(table_mutex());
  handles().images[handle] = {image, size};
}

void note_loaded_image(const void* handle, const void* binary) {
  Image image{};
  {
    const std::lock_guard lock(table_mutex());
    if (handles().images.count(handle) != 0) image = handles().images[handle];
  }
  note_binary(binary, keyed_kernels(image.data, image.size));
}

void forget_binary(const void* binary) {
  const std::lock_guard lock(table_mutex());
  handles().images.erase(binary);
  const auto node = handles().binaries.extract(binary);
  if (node.empty()) return;
  for (const void* function : node.mapped().functions) {
    const auto found = handles().functions.find(function);
    if (found != handles().functions.end() && found->second.binary == binary) {
      handles().functions.erase(found);
    }
  }
  generation.fetch_add(1);
}

void note_function(const void* binary, const void* function, const char* name) {
  const std::lock_guard lock(table_mutex());
  handles().binaries[binary].functions.insert(function);
  handles().functions[function] = {binary, intern(name)};
  generation.fetch_add(1);
}

const char* kernel_name(ThreadState& thread, const void* function) {
  return cached_name(thread, function, UINT64_MAX, [function] {
    const auto found = handles().functions.find(function);
    return found != handles().functions.end() ? found->second.name : "(unknown kernel)";
  });
}

const char* keyed_kernel_name(ThreadState& thread, const void* binary, uint64_t key) {
  return cached_name(thread, binary, key, [binary, key] {
    if (const auto found = handles().binaries.find(binary); found != handles().binaries.end()) {
      const KeyedKernels& kernels = found->second.kernels;
      if (const auto kernel = kernels.find(key); kernel != kernels.end()) {
        return intern(kernel->second);
      }
    }
    return intern("(tiling key " + std::to_string(key) + ")");
  });
}

void note_arguments(const void* handle, size_t size) {
  const std::lock_guard lock(table_mutex());
  handles().arguments[handle] = size;
}

void append_argument(const void* handle, size_t size) {
  const std::lock_guard lock(table_mutex());
  const auto found = handles().arguments.find(handle);
  if (found == handles().arguments.end()) return;
  found->second += (size + kArgumentAlignment - 1) / kArgumentAlignment * kArgumentAlignment;
}

void forget_arguments(const void* handle) {
  const std::lock_guard lock(table_mutex());
  handles().arguments.erase(handle);
}

uint64_t arguments_size(const void* handle) {
  const std::lock_guard lock(table_mutex());
  const auto found = handles().arguments.find(handle);
  return found != handles().arguments.end() ? found->second : kUnknownSize;
}

uint32_t graph_number(const void* graph) {
  const std::lock_guard lock(table_mutex());
  uint32_t& number = handles().graphs[graph];
  if (number == 0) number = ++handles().graph_count;
  return number;
}

void forget_graph(const void* graph) {
  const std::lock_guard lock(table_mutex());
  handles().graphs.erase(graph);
}

}  // namespace ascendrt::trace
