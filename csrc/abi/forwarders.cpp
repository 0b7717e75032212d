// The libraries under CANN's names. Each passes every call to the host library, so that a program
// links with -lascendcl and the like, and has one device state whichever names it uses.
#include <dlfcn.h>

#include <cstdarg>
#include <cstdio>

#include "abi/functions.h"
#include "acl/acl.h"

namespace {

#define ASCENDRT_TARGET(result, name, parameters, arguments) result(*to_##name) parameters;
ASCENDRT_EXPORTED_FUNCTIONS(ASCENDRT_TARGET)
decltype(&aclAppLog) to_log;

// The host library is a dependency, so it is loaded by now. A plain reference to one of its
// functions would find the forwarder of the same name.
[[gnu::constructor]] void find_targets() {
  void* host = dlopen("libascendrt_host.so", RTLD_NOW | RTLD_NOLOAD);
#define ASCENDRT_FIND(result, name, parameters, arguments) \
  to_##name = reinterpret_cast<decltype(to_##name)>(dlsym(host, #name));
  ASCENDRT_EXPORTED_FUNCTIONS(ASCENDRT_FIND)
  to_log = reinterpret_cast<decltype(to_log)>(dlsym(host, "aclAppLog"));
}

}  // namespace

#define ASCENDRT_FORWARD(result, name, parameters, arguments) \
  result name parameters { return to_##name arguments; }
ASCENDRT_EXPORTED_FUNCTIONS(ASCENDRT_FORWARD)

void aclAppLog(aclLogLevel level, const char* function, const char* file, uint32_t line,
               const char* pattern, ...) {
  char text[1024] = "";  // The runtime cuts a message here too.
  va_list values;
  va_start(values, pattern);
  if (pattern != nullptr) vsnprintf(text, sizeof text, pattern, values);
  va_end(values);
  to_log(level, function, file, line, "%s", text);
}
