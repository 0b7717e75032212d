#include "trace/native_stack.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <map>

#include "trace/lock.h"

namespace ascendrt::trace {
namespace {

constexpr int kMostOwnFrames = 8;

Frame describe(void* return_address) {
  char* const call = static_cast<char*>(return_address) - 1;
  Dl_info info{};
  link_map* object = nullptr;
  if (dladdr1(call, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) {
    return {"?", "?"};
  }
  char offset[24];
  std::snprintf(offset, sizeof(offset), "0x%" PRIxPTR,
                reinterpret_cast<uintptr_t>(call) - object->l_addr);
  if (info.dli_sname == nullptr) return {info.dli_fname, offset};
  return {info.dli_fname, std::string(offset) + " in " + info.dli_sname};
}

bool is_own(const Frame& frame) {
  return frame.file.find("libascendrt_core.so") != std::string::npos ||
         frame.file.find("libascendrt_preload.so") != std::string::npos;
}

}  // namespace

const CallStack* native_call_stack(int depth) {
  static auto* const known = new std::map<std::vector<void*>, const CallStack*>;
  std::vector<void*> path(depth + kMostOwnFrames);
  path.resize(backtrace(path.data(), static_cast<int>(path.size())));
  {
    const std::lock_guard lock(table_mutex());
    if (const auto found = known->find(path); found != known->end()) return found->second;
  }
  // With no lock held: dladdr takes the loader's, under which constructors register kernels.
  std::vector<Frame> frames;
  for (void* address : path) {
    Frame frame = describe(address);
    if (is_own(frame)) {
      frames.clear();
    } else {
      frames.push_back(std::move(frame));
    }
  }
  const std::lock_guard lock(table_mutex());
  return (*known)[path] = keep_call_stack(std::move(frames));
}

}  // namespace ascendrt::trace
