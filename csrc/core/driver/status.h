// How the core reports failure: a Status is returned, and the details wait on the thread.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "driver/api.h"

namespace ascendrt {

// One value for each exception class that the Python layer raises.
enum Status : int {
  kOk = 0,
  kRuntimeError,
  kOutOfMemory,
  kWaitTimeout,
  kKernelError,
  kNotSupported,
  kBackendError,
  kCheckError,
  kValueError,
  kTypeError,
  kOverflowError,
  kForeignError,  // raised by Python code, and carried in Error::payload
};

struct Error {
  Status status = kOk;
  int32_t code = 0;  // the runtime's, or 0 where no call failed
  std::string call;
  std::string message;                                  // without the call and the code's name
  std::string kind;                                     // of a checker report
  std::vector<std::string> launches;                    // before a device fault
  std::vector<std::pair<std::string, uint64_t>> facts;  // become attributes of the exception
  std::shared_ptr<void> payload;
};

// Describes the latest Status other than kOk that this thread was given.
Error& last_error();

[[gnu::cold]] Status fail(Error error);
[[gnu::cold]] Status fail(Status status, std::string message);

// For a runtime call that returned `code`: picks the Status and takes the runtime's own text.
// `doing` says what the call was for, as in "opening device 3".
[[gnu::cold]] Status fail_call(const char* call, int32_t code, const std::string& doing = {});

// Drains the thread's error text and last error after a failure that is expected.
[[gnu::cold]] void forget_runtime_error();

// A device fault or an execution timeout, as opposed to a refused call.
bool is_device_fault(int32_t code);

// For failures that nobody can be given, as in destructors. The binding shows them.
void warn(const std::string& message);
void set_warning_handler(void (*handler)(const char* message));

// Call, code and message on one line.
std::string describe(const Error& error);

// "1.5 MiB"
std::string format_bytes(uint64_t bytes);

inline Status checked(const char* call, int32_t code) {
  return __builtin_expect(code == 0, 1) ? kOk : fail_call(call, code);
}

}  // namespace ascendrt

// ASCENDRT_CALL(aclrtFree, pointer) calls through the table and gives a Status.
#define ASCENDRT_CALL(name, ...) ::ascendrt::checked(#name, ::ascendrt::api().name(__VA_ARGS__))

#define ASCENDRT_TRY(expression)                                               \
  do {                                                                         \
    const ::ascendrt::Status try_status = (expression);                        \
    if (__builtin_expect(try_status != ::ascendrt::kOk, 0)) return try_status; \
  } while (false)
