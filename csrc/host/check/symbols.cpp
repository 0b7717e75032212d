// From an address in a kernel's code to its source line, by way of binutils' addr2line.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cinttypes>

#include "host/base/call.h"
#include "host/check/reports.h"

namespace ascendrt::host::check {
namespace {

class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// One "file:line" for each inlined call, the innermost first.
std::string run_addr2line(const File& binary, uintptr_t offset) {
  const File output(memfd_create("addr2line", MFD_CLOEXEC));
  std::string words[] = {"addr2line", "-i", "-e", "/proc/self/fd/0", format("%#" PRIxPTR, offset)};
  char* arguments[] = {words[0].data(), words[1].data(), words[2].data(),
                       words[3].data(), words[4].data(), nullptr};
  char* no_environment[] = {nullptr};  // above all, no LD_PRELOAD
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, binary.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int failed =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments, no_environment);
  posix_spawn_file_actions_destroy(&actions);
  if (failed != 0) return "";
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  std::string text(1 << 16, '\0');
  text.resize(std::max<ssize_t>(pread(output.get(), text.data(), text.size(), 0), 0));
  return text;
}

// The innermost that is neither ours nor the system's.
std::string users_line(const std::string& lines) {
  for (size_t at = 0, end = 0; (end = lines.find('\n', at)) != std::string::npos; at = end + 1) {
    std::string line = lines.substr(at, end - at);
    line = line.substr(0, line.find(" (discriminator"));
    const bool hidden = line.find("/include/ascendrt/") != std::string::npos ||
                        line.rfind("/usr/include/", 0) == 0 || line.rfind("??", 0) == 0;
    if (!hidden) return line;
  }
  return "";
}

const link_map* object_holding(uintptr_t code) {
  Dl_info info;
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(code), &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  return object;
}

}  // namespace

void module_loaded(uintptr_t base, const void* image, size_t size) {
  const std::string bytes(static_cast<const char*>(image), size);
  const std::lock_guard hold(model().lock);
  model().images[base] = std::make_shared<Image>(Image{base, bytes});
}

void module_unloaded(uintptr_t base) {
  const std::lock_guard hold(model().lock);
  model().images.erase(base);
}

std::shared_ptr<const Image> image_holding(uintptr_t code) {
  const auto after = model().images.upper_bound(code);
  if (after == model().images.begin()) return nullptr;
  const std::shared_ptr<const Image>& image = std::prev(after)->second;
  // Code comes early in a binary, so its size in the file bounds the code's addresses too.
  return code - image->base < image->bytes.size() ? image : nullptr;
}

std::string source_line(const Site& site, const Image* image) {
  if (site.where == nullptr) return "";
  if (site.line != 0) return format("%s:%u", static_cast<const char*>(site.where), site.line);
  const uintptr_t call = reinterpret_cast<uintptr_t>(site.where) - 1;  // from a return address
  if (image != nullptr) {
    const File copy(memfd_create("kernel", MFD_CLOEXEC));
    if (write(copy.get(), image->bytes.data(), image->bytes.size()) < 0) return "";
    return users_line(run_addr2line(copy, call - image->base));
  }
  const link_map* object = object_holding(call);
  if (object == nullptr) return "";
  const char* path = object->l_name[0] != '\0' ? object->l_name : "/proc/self/exe";
  return users_line(run_addr2line(File(open(path, O_RDONLY | O_CLOEXEC)), call - object->l_addr));
}

}  // namespace ascendrt::host::check
