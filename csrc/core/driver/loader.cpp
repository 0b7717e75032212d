#include "driver/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <type_traits>

#include "driver/settings.h"

namespace ascendrt {

std::atomic<const Api*> active_api{nullptr};

namespace {

using std::string;

#if defined(__aarch64__)
#define ASCENDRT_ARCH "aarch64"
#else
#define ASCENDRT_ARCH "x86_64"
#endif

constexpr const char* kAclNames[] = {"libacl_rt.so", "libascendcl.so"};
constexpr const char* kLibraryFolders[] = {"/lib64", "/" ASCENDRT_ARCH "-linux/lib64"};
constexpr const char* kStubFolders[] = {"/devlib", "/" ASCENDRT_ARCH "-linux/devlib"};
constexpr const char* kRootVariables[] = {"ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME",
                                          "ASCEND_INSTALL_PATH"};
constexpr const char* kRootsInHome[] = {"/Ascend/cann", "/Ascend/ascend-toolkit/latest"};
constexpr const char* kSystemRoots[] = {
    "/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest", "/opt/Ascend/cann"};
// Every CANN release has these, and nothing works without them. The rest fail when called.
constexpr const char* kRequired[] = {"aclInit",
                                     "aclrtGetDeviceCount",
                                     "aclrtSetDevice",
                                     "aclrtMalloc",
                                     "aclrtGetCurrentContext",
                                     "aclrtSetCurrentContext",
                                     "aclrtFree",
                                     "aclrtMemcpy",
                                     "aclrtSynchronizeStream",
                                     "aclrtCreateStream",
                                     "aclrtDestroyStream"};
constexpr const char* kStubProblem =
    "devlib holds link-time stubs, not the runtime (set_env.sh falls back to it when it finds no "
    "driver)";

struct Library {
  Api api{};
  const char* backend = nullptr;
  string path;
  std::vector<string> symbols;
};

struct Loader {
  std::mutex mutex;  // guards attempts, and library until active_api is set
  std::vector<LoadAttempt> attempts;
  Library library;
};

Loader& loader() {
  static auto* const instance = new Loader;
  return *instance;
}

string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// A dangling link counts: it is the trace of an install.
bool exists(const string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0;
}

string resolved(const string& path) {
  char buffer[PATH_MAX];
  return realpath(path.c_str(), buffer) != nullptr ? buffer : path;
}

string folder_of(const string& path) { return path.substr(0, path.rfind('/')); }

string file_of(void* handle) {
  link_map* map = nullptr;
  return dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

string own_folder() {
  Dl_info info{};
  dladdr(kStubProblem, &info);
  return folder_of(resolved(info.dli_fname));
}

// Stubs lie in devlib itself, or in its linux/ARCH and ARCH folders.
bool is_stub(const string& path) {
  string folder = folder_of(resolved(path));
  for (const char* tail : {"/x86_64", "/aarch64", "/linux", "/devlib"}) {
    if (folder.substr(std::min(folder.rfind('/'), folder.size())) != tail) continue;
    if (std::strcmp(tail, "/devlib") == 0) return true;
    folder = folder_of(folder);
  }
  return false;
}

template <typename Result, typename... Parameters>
Result missing_entry(Parameters...) {
  if constexpr (std::is_same_v<Result, aclError>) return kMissingSymbol;
  return Result();
}

// One search for a library, from the most to the least deliberate place.
class Search {
 public:
  explicit Search(Loader& state) : attempts_(state.attempts), library_(state.library) {}

  bool open_host() { return open_file(own_folder_ + "/libascendrt_host.so", "host"); }

  bool open_cann() {
    // A second copy of the runtime beside another library's would share nothing with it.
    for (const char* name : kAclNames) {
      if (take_by_name(dlopen(name, RTLD_NOW | RTLD_NOLOAD))) return true;
    }
    for (const char* variable : kRootVariables) {
      const string root = environment(variable);
      if (root.empty()) continue;
      if (open_root(root)) return true;
      if (broken_) return false;  // the user chose this install, and no other may stand in
    }
    const string home = environment("HOME");
    for (const char* root : kRootsInHome) {
      if (!home.empty() && open_root(home + root)) return true;
    }
    for (const char* root : kSystemRoots) {
      if (open_root(root)) return true;
    }
    return open_by_name();
  }

  // Whether something of CANN was seen that could not be used.
  bool broken() const { return broken_; }

 private:
  bool pass_over(const string& path, const string& why) {
    attempts_.push_back({path, why});
    return false;
  }

  bool refuse(const string& path, const string& problem) {
    broken_ = true;
    return pass_over(path, problem);
  }

  bool open_root(const string& root) {
    if (!exists(root)) return pass_over(root, "no such folder");
    const size_t earlier = attempts_.size();
    for (const char* folder : kLibraryFolders) {
      if (open_folder(root + folder)) return true;
    }
    if (attempts_.size() != earlier) return false;
    for (const char* folder : kStubFolders) {
      if (exists(root + folder)) return refuse(root + folder, kStubProblem);
    }
    const bool installed =
        exists(root + "/lib64/libruntime.so") || exists(root + "/share/info/runtime/version.info");
    const char* problem = "has no lib64/libacl_rt.so or lib64/libascendcl.so";
    return installed ? refuse(root, problem) : pass_over(root, problem);
  }

  bool open_folder(const string& folder) {
    for (const char* name : kAclNames) {
      const string path = folder + "/" + name;
      if (exists(path) && !is_own(path) && open_file(path, "cann")) return true;
    }
    return false;
  }

  // LD_LIBRARY_PATH is walked here, because the system's loader would stop at a stub.
  bool open_by_name() {
    const size_t earlier = attempts_.size();
    const string folders = environment("LD_LIBRARY_PATH") + ":";
    for (size_t first = 0, end; (end = folders.find(':', first)) != string::npos; first = end + 1) {
      if (end != first && open_folder(folders.substr(first, end - first))) return true;
    }
    if (attempts_.size() != earlier) return false;
    for (const char* name : kAclNames) {
      if (void* handle = dlopen(name, RTLD_NOW)) {
        if (take_by_name(handle)) return true;
      } else if (const string problem = dlerror(); problem.rfind(string(name) + ":", 0) == 0) {
        pass_over(name, "not on the library search path");
      } else {
        refuse(name, problem);
      }
    }
    return false;
  }

  // The package's own files under CANN's names lead to the host device.
  bool is_own(const string& path) const { return resolved(folder_of(path)) == own_folder_; }

  bool take_by_name(void* handle) {
    if (handle == nullptr) return false;
    const string path = file_of(handle);
    dlclose(handle);
    return !is_own(path) && open_file(path, "cann");
  }

  bool open_file(const string& path, const char* backend) {
    if (is_stub(path)) return refuse(path, kStubProblem);
    void* handle = dlopen(path.c_str(), RTLD_NOW);
    if (handle == nullptr) return refuse(path, dlerror());
    string lacking;
    for (const char* name : kRequired) {
      if (dlsym(handle, name) == nullptr) lacking.append(lacking.empty() ? "" : ", ").append(name);
    }
    if (!lacking.empty()) {
      dlclose(handle);
      return refuse(path, "lacks " + lacking);
    }
    attempts_.push_back({path, ""});
    library_.backend = backend;
    library_.path = path;
    acl_ = handle;
    fill_table();
    return true;
  }

  // The acl library's handle comes first: it reaches the libruntime.so that the library itself
  // uses, whereas another file could hold a second device state.
  void* find(const string& name) {
    if (void* address = dlsym(acl_, name.c_str())) return address;
    if (const size_t twin = name.rfind("Impl"); twin != string::npos) {
      return dlsym(acl_, name.substr(0, twin).c_str());
    }
    if (name.rfind("rt", 0) != 0) return nullptr;
    if (!std::exchange(tried_runtime_, true)) {
      const string path = folder_of(library_.path) + "/libruntime.so";
      runtime_ = dlopen(path.c_str(), RTLD_NOW);
      attempts_.push_back({path, runtime_ != nullptr ? "" : dlerror()});
    }
    return runtime_ != nullptr ? dlsym(runtime_, name.c_str()) : nullptr;
  }

  [[gnu::noinline]] void* resolve(const char* name, void* otherwise) {
    void* address = find(name);
    if (address == nullptr) return otherwise;
    library_.symbols.emplace_back(name);
    return address;
  }

  void fill_table() {
    Api& table = library_.api;
#define ASCENDRT_FILL(result, name, parameters, arguments) \
  table.name = missing_entry;                              \
  table.name =                                             \
      reinterpret_cast<decltype(table.name)>(resolve(#name, reinterpret_cast<void*>(table.name)));
    ASCENDRT_FUNCTIONS(ASCENDRT_FILL)
#undef ASCENDRT_FILL
    if (std::strcmp(library_.backend, "host") != 0) return;
#define ASCENDRT_FILL(result, name, parameters, arguments) \
  table.name = reinterpret_cast<decltype(table.name)>(resolve(#name, nullptr));
    ASCENDRT_CHECK_FUNCTIONS(ASCENDRT_FILL)
#undef ASCENDRT_FILL
  }

  std::vector<LoadAttempt>& attempts_;
  Library& library_;
  const string own_folder_ = own_folder();
  void* acl_ = nullptr;
  void* runtime_ = nullptr;
  bool tried_runtime_ = false;
  bool broken_ = false;
};

Status fail_search(const char* headline, const char* advice) {
  string message = string(headline) + ". Tried:\n";
  for (const LoadAttempt& attempt : loader().attempts) {
    message.append("  ").append(attempt.path).append(": ").append(attempt.problem).append("\n");
  }
  return fail(kBackendError, message + advice);
}

Status open_backend(BackendChoice choice) {
  Search search(loader());
  if (choice != BackendChoice::kHost) {
    if (search.open_cann()) return kOk;
    if (search.broken()) {
      return fail_search("CANN is installed but cannot be used",
                         "Check that the NPU driver is installed and source CANN's set_env.sh, or "
                         "set ASCENDRT_BACKEND=host to run on the CPU.");
    }
    if (choice == BackendChoice::kCann) {
      return fail_search("ASCENDRT_BACKEND is cann, but no CANN install was found",
                         "Source CANN's set_env.sh or set ASCEND_HOME_PATH, or set "
                         "ASCENDRT_BACKEND=host to run on the CPU.");
    }
  }
  if (search.open_host()) return kOk;
  return fail_search("the host device could not be loaded", "Install ascendrt again.");
}

}  // namespace

Status open_library() {
  Loader& state = loader();
  const std::lock_guard lock(state.mutex);
  state.attempts.clear();
  ASCENDRT_TRY(read_settings());
  return open_backend(settings().backend);
}

std::vector<LoadAttempt> load_attempts() {
  const std::lock_guard lock(loader().mutex);
  return loader().attempts;
}

const char* backend_name() { return loader().library.backend; }

const char* library_path() { return loader().library.path.c_str(); }

const Api& library_api() { return loader().library.api; }

bool has_symbol(const char* name) {
  const std::vector<string>& symbols = loader().library.symbols;
  return std::find(symbols.begin(), symbols.end(), name) != symbols.end();
}

}  // namespace ascendrt
