// The runtime's log. The host device keeps no log files, so it is seen only on standard output.
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "host/base/call.h"

using namespace ascendrt::host;

namespace {

bool is_shown(aclLogLevel level) {
  const char* printing = std::getenv("ASCEND_SLOG_PRINT_TO_STDOUT");
  const char* least = std::getenv("ASCEND_GLOBAL_LOG_LEVEL");
  const long lowest = least != nullptr ? std::strtol(least, nullptr, 10) : long{ACL_ERROR};
  return printing != nullptr && std::strcmp(printing, "1") == 0 && level <= ACL_ERROR &&
         level >= lowest;
}

}  // namespace

void aclAppLog(aclLogLevel level, const char* function, const char* file, uint32_t line,
               const char* pattern, ...) {
  if (pattern == nullptr || function == nullptr || file == nullptr || !is_shown(level)) return;
  va_list values;
  va_start(values, pattern);
  api(__func__, [&] {
    constexpr const char* kLevels[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
    char text[1024];
    vsnprintf(text, sizeof text, pattern, values);
    const std::string entry =
        format("[%s] APP %s:%u %s: %s\n", kLevels[level], file, line, function, text);
    fputs(entry.c_str(), stdout);
    fflush(stdout);
  });
  va_end(values);
}
