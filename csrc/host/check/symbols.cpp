// From an address in a kernel's or the program's code to its source line, by way of binutils'
// addr2line.
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#include <cinttypes>

#include "host/base/anonymous_file.h"
#include "host/base/call.h"
#include "host/check/reports.h"

namespace ascendrt::host::check {
namespace {

// Enough for our own frames, a launcher and the program's call.
constexpr size_t kMostFrames = 24;

// One "file:line" for each inlined call, the innermost first.
std::string run_addr2line(const File& binary, uintptr_t offset) {
  const File output(create_anonymous_file("addr2line"));
  std::string words[] = {"addr2line", "-i", "-e", "/proc/self/fd/0", format("%#" PRIxPTR, offset)};
  char* arguments[] = {words[0].data(), words[1].data(), words[2].data(),
                       words[3].data(), words[4].data(), nullptr};
  char* no_environment[] = {nullptr};  // above all, no LD_PRELOAD
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, binary.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int failed =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments, no_environment);
  posix_spawn_file_actions_destroy(&actions);
  if (failed != 0) return "";
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  std::string text(1 << 16, '\0');
  text.resize(std::max<ssize_t>(pread(output.descriptor(), text.data(), text.size(), 0), 0));
  return text;
}

// The innermost that is neither ours nor the system's. A <<<...>>> launch passes through the
// kernel's own function on its way to launch.h, and that is not where it was made.
std::string users_line(const std::string& lines) {
  int to_skip = lines.find("/include/ascendrt/launch.h:") < lines.find('\n') ? 1 : 0;
  for (size_t at = 0, end = 0; (end = lines.find('\n', at)) != std::string::npos; at = end + 1) {
    std::string line = lines.substr(at, end - at);
    line = line.substr(0, line.find(" (discriminator"));
    // A name like <source> is no file, so the compiler's folder does not belong before it.
    if (const size_t name = line.rfind("/<"); name != std::string::npos) line.erase(0, name + 1);
    const bool hidden = line.find("/include/ascendrt/") != std::string::npos ||
                        line.find("/include/c++/") != std::string::npos ||
                        line.rfind("/usr/include/", 0) == 0 || line.rfind("??", 0) == 0 ||
                        line.rfind("<launcher>", 0) == 0 || line.find(":?") != std::string::npos;
    if (!hidden && to_skip-- == 0) return line;
  }
  return "";
}

std::optional<Code> locate_code(uintptr_t address) {
  const std::optional<Segment> segment = segment_holding(address);
  if (!segment) return {};
  return Code{segment->file, address - segment->base};
}

// While this stays the same, an address stands for the same code.
uintptr_t libraries_unloaded() {
  uintptr_t count = 0;
  const auto visit = [](dl_phdr_info* object, size_t, void* result) {
    *static_cast<uintptr_t*>(result) = object->dlpi_subs;
    return 1;
  };
  dl_iterate_phdr(visit, &count);
  return count;
}

const std::string& lines_at(const Code& code) {
  const auto [place, is_new] = model().lines.try_emplace({code.file, code.offset});
  if (is_new)
    place->second = run_addr2line(File(open(code.file, O_RDONLY | O_CLOEXEC)), code.offset);
  return place->second;
}

// This library, and those that stand between it and a program.
bool is_ours(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const std::string_view start :
       {"libascendrt_", "libascendcl", "libacl_rt", "libruntime.so"}) {
    if (name.substr(0, start.size()) == start) return true;
  }
  return false;
}

}  // namespace

// Not by dladdr, whose lock is held while a library's constructors run, and so call us.
std::optional<Segment> segment_holding(uintptr_t address) {
  std::pair<uintptr_t, std::optional<Segment>> search{address, {}};
  const auto visit = [](dl_phdr_info* object, size_t, void* state) {
    auto& [wanted, found] = *static_cast<decltype(search)*>(state);
    for (int at = 0; at < object->dlpi_phnum; ++at) {
      const auto& part = object->dlpi_phdr[at];
      const uintptr_t begin = object->dlpi_addr + part.p_vaddr;
      if (part.p_type != PT_LOAD || wanted - begin >= part.p_memsz) continue;
      const char* file = object->dlpi_name[0] != '\0' ? object->dlpi_name : "/proc/self/exe";
      found = {begin, begin + part.p_memsz, object->dlpi_addr, keep_text(file)};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.second;
}

Origin current_origin() {
  if (caller().where != nullptr || are_fetched()) return {caller().where, nullptr};
  std::vector<uintptr_t> key;
  key.reserve(kMostFrames + 1);
  const auto add = [](_Unwind_Context* frame, void* result) {
    auto& addresses = *static_cast<std::vector<uintptr_t>*>(result);
    addresses.push_back(_Unwind_GetIP(frame));
    return addresses.size() < kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(add, &key);
  key.push_back(libraries_unloaded());
  const auto [place, is_new] = model().stacks.try_emplace(std::move(key));
  for (size_t at = 0; is_new && at + 1 < place->first.size(); ++at) {
    const std::optional<Code> call = locate_code(place->first[at] - 1);
    if (call && !is_ours(call->file)) place->second.push_back(*call);
  }
  return {nullptr, &place->second};
}

std::string line_of(const Origin& origin) {
  if (origin.stack == nullptr) return origin.text != nullptr ? origin.text : "";
  std::string lines;
  for (const Code& call : *origin.stack) {
    // With no line table here, a line further out would be the C library's, or the wrong call's.
    if (lines_at(call).rfind("??", 0) == 0) break;
    if (std::string line = users_line(lines += lines_at(call)); !line.empty()) return line;
  }
  return "";
}

std::string source_line(const Site& site, const LoadedFile* binary) {
  if (site.where == nullptr) return "";
  if (site.line != 0) return format("%s:%u", static_cast<const char*>(site.where), site.line);
  const uintptr_t call = reinterpret_cast<uintptr_t>(site.where) - 1;  // from a return address
  if (binary != nullptr) {
    const File copy(create_anonymous_file("kernel"));
    if (!copy.write_all(binary->bytes.data(), binary->bytes.size())) return "";
    return users_line(run_addr2line(copy, call - binary->base));
  }
  const std::optional<Code> code = locate_code(call);
  return code ? users_line(lines_at(*code)) : "";
}

}  // namespace ascendrt::host::check
