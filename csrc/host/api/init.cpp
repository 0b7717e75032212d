// aclInit, its configuration file, and the versions that the host device follows.

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string_view>

#include "host/device/callbacks.h"
#include "host/device/context.h"

using namespace ascendrt::host;

namespace {

constexpr int kMajor = 9;
constexpr int kMinor = 1;
constexpr int kPatch = 0;
constexpr size_t kMaxConfigBytes = size_t{10} << 20;

struct Initialisation {
  std::mutex lock;
  uint64_t count = 0;
  bool finalized = false;
  std::optional<std::string> first_config;
};
Initialisation& state = *new Initialisation;

// Checks the shape of a JSON text, and keeps the one value that matters here.
class ConfigReader {
 public:
  explicit ConfigReader(std::string_view text) : rest_(text) {}

  bool read() { return at_end() || (value({}, 0) && at_end()); }
  std::string_view default_device() const { return default_device_; }

 private:
  static constexpr int kMaxDepth = 16;

  bool at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.empty();
  }

  bool take(char wanted) {
    if (at_end() || rest_[0] != wanted) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool rest_of_string(std::string_view& text) {
    size_t end = 0;
    while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) return false;
    text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return true;
  }

  bool members(char close, int depth) {
    if (take(close)) return true;
    do {
      std::string_view key;
      if (close == '}' && !(take('"') && rest_of_string(key) && take(':'))) return false;
      if (!value(key, depth + 1)) return false;
    } while (take(','));
    return take(close);
  }

  bool value(std::string_view key, int depth) {
    if (depth > kMaxDepth) return false;
    if (take('{')) return members('}', depth);
    if (take('[')) return members(']', depth);
    std::string_view text;
    if (take('"')) {
      if (!rest_of_string(text)) return false;
    } else {
      text = rest_.substr(0, rest_.find_first_of(",]} \t\r\n"));
      rest_.remove_prefix(text.size());
      const bool number = !text.empty() && text.find_first_not_of("0123456789+-.eE") == text.npos;
      if (!number && text != "true" && text != "false" && text != "null") return false;
    }
    if (key == "default_device") default_device_ = text;
    return true;
  }

  std::string_view rest_;
  std::string_view default_device_;
};

std::string read_config(const std::string& path) {
  std::string text;
  if (path.empty()) return text;
  FILE* file = fopen(path.c_str(), "re");
  if (file == nullptr) fail(ACL_ERROR_INVALID_FILE, "%s: %s", path.c_str(), strerror(errno));
  char piece[4096];
  while (text.size() <= kMaxConfigBytes && feof(file) == 0 && ferror(file) == 0) {
    text.append(piece, fread(piece, 1, sizeof piece, file));
  }
  const bool whole = feof(file) != 0;
  fclose(file);
  if (!whole) fail(ACL_ERROR_INVALID_FILE, "%s is not a file of at most 10 MiB", path.c_str());
  return text;
}

int default_device_of(const std::string& config) {
  ConfigReader reader(config);
  if (!reader.read()) fail(ACL_ERROR_PARSE_FILE, "the configuration is not JSON");
  const std::string text(reader.default_device());
  if (text.empty()) return -1;
  char* end = nullptr;
  const long index = strtol(text.c_str(), &end, 10);
  if (*end != '\0') fail(kAclInvalid, "default_device is \"%s\", not a number", text.c_str());
  settings_with_device(index);
  return static_cast<int>(index);
}

void initialise(const std::string& path) {
  std::unique_lock hold(state.lock);
  if (state.count > 0) {
    ++state.count;
    fail(ACL_ERROR_REPEAT_INITIALIZE, "the runtime is initialised already");
  }
  if (read_settings().device_count == 0) {
    fail(ACL_ERROR_INTERNAL_ERROR, "ASCEND_RT_VISIBLE_DEVICES shows no device");
  }
  const std::string config = read_config(path);
  if (state.first_config && *state.first_config != config) {
    fail(kAclInvalid, "the configuration differs from that of the first aclInit");
  }
  set_default_device(default_device_of(config));
  state.first_config = config;
  state.count = 1;
  state.finalized = false;
  hold.unlock();
  tell_of_init(config);
}

// Gives the count that is left.
uint64_t finalize(bool by_reference) {
  std::unique_lock hold(state.lock);
  if (by_reference ? state.count == 0 : state.finalized) {
    fail(ACL_ERROR_REPEAT_FINALIZE, "the runtime is not initialised");
  }
  state.count = by_reference ? state.count - 1 : 0;
  state.finalized = state.count == 0;
  if (!state.finalized) return state.count;
  set_default_device(-1);
  hold.unlock();
  tell_of_finalize();
  return 0;
}

// The host device stands in for the runtime and the driver, and for no other package.
void require_package(const char* name) {
  require(name, "pkgName");
  for (const char* known : {"runtime", "driver", "CANN", "cann"}) {
    if (strcmp(name, known) == 0) return;
  }
  fail(ACL_ERROR_INVALID_FILE, "the package \"%.64s\" is not installed", name);
}

void write_version(char* text) {
  snprintf(text, ACL_PKG_VERSION_MAX_SIZE, "%d.%d.%d", kMajor, kMinor, kPatch);
}

}  // namespace

aclError aclInit(const char* path) {
  const auto run = [&] { initialise(path != nullptr ? path : ""); };
  return api(__func__, run, InChild::kWorks);
}

aclError aclFinalize() {
  return api(__func__, [] { finalize(false); });
}

aclError aclFinalizeReference(uint64_t* count) {
  return api(__func__, [&] {
    const uint64_t left = finalize(true);
    if (count != nullptr) *count = left;
  });
}

aclError aclrtGetVersion(int32_t* major, int32_t* minor, int32_t* patch) {
  return api(__func__, [&] {
    required(major, "majorVersion") = ACL_MAJOR_VERSION;
    required(minor, "minorVersion") = ACL_MINOR_VERSION;
    required(patch, "patchVersion") = ACL_PATCH_VERSION;
  });
}

aclError aclsysGetCANNVersion(aclCANNPackageName name, aclCANNPackageVersion* version) {
  return api(__func__, [&] {
    required(version, "version") = {};
    if (name > ACL_PKG_NAME_DRIVER) fail(kAclInvalid, "%u is not a package", name);
    if (name > ACL_PKG_NAME_RUNTIME && name != ACL_PKG_NAME_DRIVER) {
      fail(ACL_ERROR_INVALID_FILE, "package %u is not installed", name);
    }
    write_version(version->version);
    snprintf(version->majorVersion, sizeof version->majorVersion, "%d", kMajor);
    snprintf(version->minorVersion, sizeof version->minorVersion, "%d", kMinor);
    snprintf(version->releaseVersion, sizeof version->releaseVersion, "%d", kPatch);
  });
}

aclError aclsysGetVersionNum(char* package, int32_t* number) {
  return api(__func__, [&] {
    require(number, "versionNum");
    require_package(package);
    *number = kMajor * 10'000'000 + kMinor * 100'000 + kPatch * 1000;
  });
}

aclError aclsysGetVersionStr(char* package, char* text) {
  return api(__func__, [&] {
    require(text, "versionStr");
    require_package(package);
    write_version(text);
  });
}
