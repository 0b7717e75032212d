#include "driver/status.h"

#include <algorithm>
#include <cstdio>
#include <iterator>

#include "driver/checking.h"
#include "driver/codes.h"

namespace ascendrt {
namespace {

std::atomic<void (*)(const char*)> warning_handler{nullptr};

Status status_of(int32_t code) {
  switch (code) {
    case ACL_ERROR_BAD_ALLOC:
    case ACL_ERROR_RT_MEMORY_ALLOCATION:
    case ACL_ERROR_RT_DEVICE_OOM:
      return kOutOfMemory;
    case ACL_ERROR_RT_STREAM_SYNC_TIMEOUT:
    case ACL_ERROR_RT_EVENT_SYNC_TIMEOUT:
      return kWaitTimeout;
    case ACL_ERROR_API_NOT_SUPPORT:
    case ACL_ERROR_FEATURE_UNSUPPORTED:
    case ACL_ERROR_RT_FEATURE_NOT_SUPPORT:
      return kNotSupported;
    default:
      return is_device_fault(code) ? kKernelError : kRuntimeError;
  }
}

// Whether the table says that the function is given a range of memory, which it may refuse.
bool takes_memory(const std::string& call) {
#define ASCENDRT_NAME(name) #name,
  constexpr const char* kNames[] = {ASCENDRT_MEMORY_FUNCTIONS(ASCENDRT_NAME)};
#undef ASCENDRT_NAME
  return std::find(std::begin(kNames), std::end(kNames), call) != std::end(kNames);
}

std::string take_runtime_text() {
  const char* recent = api().aclGetRecentErrMsg();
  std::string text = recent != nullptr ? recent : "";
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  return text;
}

}  // namespace

Error& last_error() {
  thread_local Error error;
  return error;
}

Status fail(Error error) { return (last_error() = std::move(error)).status; }

Status fail(Status status, std::string message) {
  Error error;
  error.status = status;
  error.message = std::move(message);
  return fail(std::move(error));
}

Status fail_call(const char* call, int32_t code, const std::string& doing) {
  Error error;
  error.call = call;
  error.code = code == kMissingSymbol ? ACL_ERROR_RT_FEATURE_NOT_SUPPORT : code;
  error.status = status_of(error.code);
  error.message = code == kMissingSymbol ? "this CANN release does not have that function"
                                         : take_runtime_text();
  if (const std::string again = error.call + ": "; error.message.rfind(again, 0) == 0) {
    error.message.erase(0, again.size());
  }
  if (!doing.empty())
    error.message.insert(0, "while " + doing + (error.message.empty() ? "" : ": "));
  // Where a range was refused, the checker can say what it was and where it came from.
  if (code == ACL_ERROR_RT_PARAM_INVALID && takes_memory(error.call) &&
      check::take_report() != kOk) {
    error.status = kCheckError;
    error.kind = last_error().kind;
    error.message = last_error().message;
  }
  return fail(std::move(error));
}

void forget_runtime_error() {
  api().aclGetRecentErrMsg();
  api().aclrtGetLastError(ACL_RT_THREAD_LEVEL);
}

bool is_device_fault(int32_t code) {
  const auto within = [code](int32_t first, int32_t last) { return first <= code && code <= last; };
  return code == ACL_ERROR_RT_MODEL_EXECUTE ||
         within(ACL_ERROR_RT_SYS_DMA, ACL_ERROR_RT_AICPU_EXCEPTION) ||
         within(ACL_ERROR_RT_VECTOR_CORE_TIMEOUT, ACL_ERROR_RT_VECTOR_CORE_TRAP_EXCEPTION) ||
         within(ACL_ERROR_RT_AICORE_TRAP_READ_OVERFLOW,
                ACL_ERROR_RT_VECTOR_CORE_TRAP_WRITE_OVERFLOW) ||
         within(ACL_ERROR_RT_FFTS_PLUS_TIMEOUT, ACL_ERROR_RT_FFTS_PLUS_TRAP_EXCEPTION);
}

void warn(const std::string& message) {
  if (const auto handler = warning_handler.load()) {
    handler(message.c_str());
  } else {
    std::fprintf(stderr, "ascendrt: %s\n", message.c_str());
  }
}

void set_warning_handler(void (*handler)(const char*)) { warning_handler.store(handler); }

std::string describe(const Error& error) {
  if (error.code == 0) return error.message;
  std::string text = error.call + " failed with " + std::to_string(error.code);
  if (const char* name = code_name(error.code)) {
    text.append(" ").append(name).append(" (").append(code_meaning(error.code)).append(")");
  }
  return error.message.empty() ? text : text + ": " + error.message;
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1024) return std::to_string(bytes) + " bytes";
  auto value = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGTPE";
  for (uint64_t rest = bytes >> 20; rest != 0; rest >>= 10, ++unit) value /= 1024;
  char text[32];
  std::snprintf(text, sizeof text, "%.4g %ciB", value, *unit);
  return text;
}

}  // namespace ascendrt
