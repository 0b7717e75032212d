// What every C entry point shares: failing with a code and a text, and per-thread state.
#pragma once

#include <exception>
#include <string>

#include "acl/acl.h"
#include "host/base/guard.h"

namespace ascendrt::host {

// The ACL layer's code for a bad argument, and the RT layer's.
constexpr int kAclInvalid = ACL_ERROR_INVALID_PARAM;
constexpr int kInvalid = ACL_ERROR_RT_PARAM_INVALID;
constexpr int kUnsupported = ACL_ERROR_RT_FEATURE_NOT_SUPPORT;
constexpr int kOutOfMemory = ACL_ERROR_RT_MEMORY_ALLOCATION;

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

// Ends the running entry point with `code`, by an exception that `api` catches.
[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void fail(int code, const char* pattern, ...);

template <class T>
T& required(T* pointer, const char* name, int code = kAclInvalid) {
  if (pointer == nullptr) fail(code, "%s is null", name);
  return *pointer;
}

inline void require(const void* pointer, const char* name, int code = kAclInvalid) {
  if (pointer == nullptr) fail(code, "%s is null", name);
}

[[noreturn, gnu::cold]] void fail_handle(const void* handle, const char* name, int null_code);

template <class Table>
auto& find_or_fail(const Table& table, const void* handle, const char* name,
                   int null_code = kAclInvalid) {
  auto* object = table.find(handle);
  if (object == nullptr) fail_handle(handle, name, null_code);
  return *object;
}

template <class Table>
auto& retire_or_fail(Table& table, void* handle, const char* name, int null_code = kAclInvalid) {
  auto* object = table.retire(handle);
  if (object == nullptr) fail_handle(handle, name, null_code);
  return *object;
}

// What a thread's failed calls have left behind.
struct Errors {
  std::string text;      // oldest first
  std::string reported;  // what aclGetRecentErrMsg last returned
  int last = ACL_SUCCESS;
};

// Whether an entry point works in a child that was forked after a device was opened.
enum class InChild : bool { kRefused, kWorks };

enum class Process : uint8_t { kUnguarded, kGuarded, kForked };
extern std::atomic<Process> process;

[[gnu::cold]] int report_exception(const char* name, const std::exception& error);
int run_entry_point(const char* name, InChild in_child, void (*body)(void*), void* closure);

// Runs the body of an entry point and gives its code. The body is guarded, so that a wild pointer
// is an error; it must read and write the caller's memory only while it holds no lock.
template <class Body>
int api(const char* name, Body body, InChild in_child = InChild::kRefused) {
  return run_entry_point(
      name, in_child, [](void* closure) { (*static_cast<Body*>(closure))(); }, &body);
}

// As `api`, for the calls around every launch and wait, whose body follows no pointer but `output`.
// That cannot be wild if it is null or lies in the frames just above, and then no guard is needed.
template <class Body>
int frequent_api(const char* name, const void* output, Body body,
                 InChild in_child = InChild::kRefused) {
  constexpr uintptr_t kNearbyBytes = 1024;
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const bool is_safe =
      output == nullptr || reinterpret_cast<uintptr_t>(output) - frame < kNearbyBytes;
  if (!is_safe || process.load(kAcquire) != Process::kGuarded) return api(name, body, in_child);
  try {
    body();
    return ACL_SUCCESS;
  } catch (const std::exception& error) {
    return report_exception(name, error);
  }
}

// Called once the process has threads and mappings that a fork would not carry over.
void refuse_forked_children();

// A T for each thread, made at first use. It is on the heap because this library's thread-local
// storage is static, of which a process has very little.
template <class T>
T& per_thread() {
  static __thread T* object __attribute__((tls_model("initial-exec"))) = nullptr;
  if (object == nullptr) {
    static const pthread_key_t key = [] {
      pthread_key_t made;
      pthread_key_create(&made, [](void* ended) {
        object = nullptr;
        delete static_cast<T*>(ended);
      });
      return made;
    }();
    object = new T();
    pthread_setspecific(key, object);
  }
  return *object;
}

}  // namespace ascendrt::host
