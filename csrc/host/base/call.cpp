#include "host/base/call.h"

#include <cstdarg>
#include <cstdio>
#include <exception>
#include <new>
#include <utility>

namespace ascendrt::host {

std::atomic<Process> process{Process::kUnguarded};

namespace {

constexpr size_t kMaxErrorText = size_t{64} << 10;

struct Failure : std::exception {
  Failure(int failure_code, std::string reason) : code(failure_code), text(std::move(reason)) {}
  int code;
  std::string text;
};

std::string format_list(const char* pattern, va_list values) {
  va_list again;
  va_copy(again, values);
  const int length = vsnprintf(nullptr, 0, pattern, again);
  va_end(again);
  std::string text(length < 0 ? 0 : length, '\0');
  vsnprintf(text.data(), text.size() + 1, pattern, values);
  return text;
}

bool raised_by_rt_layer(int code) { return code / 1000 % 100 == 7; }

[[gnu::cold]] int report(const char* call, int code, const char* text) {
  try {
    Errors& errors = per_thread<Errors>();
    if (raised_by_rt_layer(code)) errors.last = code;
    if (errors.text.size() > kMaxErrorText) {
      errors.text.erase(0, errors.text.find('\n', errors.text.size() - kMaxErrorText / 2) + 1);
    }
    errors.text += format("%s: %s\n", call, text);
  } catch (const std::bad_alloc&) {
    return code;
  }
  return code;
}

}  // namespace

std::string format(const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  std::string text = format_list(pattern, values);
  va_end(values);
  return text;
}

void fail(int code, const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  std::string text = format_list(pattern, values);
  va_end(values);
  throw Failure(code, std::move(text));
}

void fail_handle(const void* handle, const char* name, int null_code) {
  if (handle == nullptr) fail(null_code, "the %s is null", name);
  fail(ACL_ERROR_RT_INVALID_HANDLE, "the %s %p was destroyed, or never was one", name, handle);
}

int report_exception(const char* name, const std::exception& error) {
  if (const auto* failure = dynamic_cast<const Failure*>(&error)) {
    return report(name, failure->code, failure->text.c_str());
  }
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return report(name, kOutOfMemory, "the host is out of memory");
  }
  return report(name, ACL_ERROR_RT_INTERNAL_ERROR, error.what());
}

int run_entry_point(const char* name, InChild in_child, void (*body)(void*), void* closure) {
  const Process stage = process.load(kAcquire);
  if (stage == Process::kUnguarded) {
    arm_access_handlers();
    process.store(Process::kGuarded, kRelease);
  } else if (stage == Process::kForked && in_child == InChild::kRefused) {
    return report(name, ACL_ERROR_RT_DRV_INTERNAL_ERROR,
                  "this process was forked after a device was opened; start it by spawn instead");
  }
  try {
    void* address;
    if (run_guarded(body, closure, &address)) return ACL_SUCCESS;
    fail(kInvalid, "an argument leads to memory that cannot be accessed, at %p", address);
  } catch (const std::exception& error) {
    return report_exception(name, error);
  }
}

void refuse_forked_children() {
  pthread_atfork(nullptr, nullptr, [] { process = Process::kForked; });
}

}  // namespace ascendrt::host
