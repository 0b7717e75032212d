// libascendrt_preload.so: stands in front of the runtime in a program that `ascendrt trace` runs.
// It defines the functions that the table marks for the tracer.
#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <type_traits>
#include <vector>

#include "abi/kernel_abi.h"
#include "abi/traced.h"
#include "trace/dispatch.h"
#include "trace/handles.h"
#include "trace/recorder.h"

namespace ascendrt::trace {
namespace {

bool is_own(void* symbol) {
  Dl_info theirs{};
  Dl_info ours{};
  dladdr(symbol, &theirs);
  dladdr(reinterpret_cast<void*>(is_own), &ours);
  return theirs.dli_fbase == ours.dli_fbase;
}

// RTLD_NEXT does not reach a runtime that a plug-in brought in with RTLD_LOCAL, though the
// plug-in's calls come here. The handle stays open, so that the address stays good.
void* find_in_loaded_objects(const char* name) {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* list) {
        if (object->dlpi_name[0] != '\0') {
          static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        }
        return 0;
      },
      &paths);
  for (const std::string& path : paths) {
    void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    void* symbol = dlsym(handle, name);
    if (symbol != nullptr && !is_own(symbol)) return symbol;
    dlclose(handle);
  }
  return nullptr;
}

// A failure is not remembered, as the runtime may be loaded later.
[[gnu::noinline]] void* find_real(std::atomic<void*>& known, const char* name) {
  void* symbol = dlsym(RTLD_NEXT, name);
  if (symbol == nullptr) symbol = find_in_loaded_objects(name);
  dlerror();
  known.store(symbol, std::memory_order_release);
  return symbol;
}

template <typename Result, typename... Arguments>
Result call_real(std::atomic<void*>& known, const char* name, Arguments... arguments) {
  void* symbol = known.load(std::memory_order_acquire);
  if (symbol == nullptr) symbol = find_real(known, name);
  if (symbol != nullptr) return reinterpret_cast<Result (*)(Arguments...)>(symbol)(arguments...);
  if constexpr (std::is_same_v<Result, aclError>) return ACL_ERROR_RT_FEATURE_NOT_SUPPORT;
  return Result();
}

template <uint16_t kNumber, typename Result, typename... Arguments>
Result real_entry(Arguments... arguments) {
  static std::atomic<void*> known{nullptr};
  static const char* const name = function_name(kNumber);
  return call_real<Result>(known, name, arguments...);
}

// Made at the first call, which another library's constructor may make before ours has run.
const Api& wrappers() {
  static const Api table = [] {
    static Api real{};
#define ASCENDRT_FILL(result, name, parameters, arguments) \
  real.name = real_entry<ASCENDRT_FUNCTION_NUMBER(name)>;
    ASCENDRT_FUNCTIONS(ASCENDRT_FILL)
#undef ASCENDRT_FILL
    const char* log = std::getenv("ASCENDRT_TRACE_LOG");
    if (log != nullptr && join(log) != kOk) {
      std::fprintf(stderr, "ascendrt trace: this process is not recorded: %s\n",
                   last_error().message.c_str());
    }
    return interpose(real);
  }();
  return table;
}

// Calls through the dispatch never come here, so their recorder has to be started beforehand.
[[gnu::constructor]] void start_recording() { wrappers(); }

}  // namespace
}  // namespace ascendrt::trace

#define ASCENDRT_DEFINE(result, name, parameters, arguments) \
  extern "C" result name parameters { return ascendrt::trace::wrappers().name arguments; }
ASCENDRT_WRAPPED_FUNCTIONS(ASCENDRT_DEFINE)
#undef ASCENDRT_DEFINE

// How a kernel that is linked into the program, for kernel<<<...>>>, gets its handle.
extern "C" int ascendrtKernelRegister(uint32_t version, const AscendrtKernel* kernel,
                                      void** function) {
  static std::atomic<void*> known{nullptr};
  const int code =
      ascendrt::trace::call_real<int>(known, "ascendrtKernelRegister", version, kernel, function);
  if (code == 0) ascendrt::trace::note_function(nullptr, *function, kernel->name);
  return code;
}
