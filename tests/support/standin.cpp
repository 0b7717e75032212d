// The stand-in CANN. With STANDIN_ENTRIES this is the acl* and rt* entry points; without, it is
// libstandin.so, which holds the rules and the record of calls for all of them.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "abi/functions.h"
#include "acl/acl.h"

#define STANDIN_ID(result, name, parameters, arguments) k_##name,
enum Function : int32_t { ASCENDRT_FUNCTIONS(STANDIN_ID) kFunctionCount };

struct Call {
  int32_t function;
  int32_t argument_count;
  uint64_t arguments[10];
};

extern "C" {
// Records the call. Gives the code to fail it with, or 0 and the host library's entry.
int32_t standin_enter(const Call* call, bool can_fail, void** target);
const char* standin_take_message();
}

#ifdef STANDIN_ENTRIES

// A struct that is passed by value is recorded as 0.
template <typename Value>
uint64_t word_of([[maybe_unused]] Value value) {
  if constexpr (std::is_class_v<Value>) {
    return 0;
  } else {
    return (uint64_t)value;
  }
}

template <typename Result>
struct Forward {
  Function function;

  template <typename... Arguments>
  Result operator()(Arguments... arguments) const {
    const Call call{function, sizeof...(arguments), {word_of(arguments)...}};
    void* target = nullptr;
    const int32_t code = standin_enter(&call, std::is_same_v<Result, aclError>, &target);
    if constexpr (std::is_same_v<Result, aclError>) {
      if (code != 0) return code;
    } else if constexpr (std::is_same_v<Result, const char*>) {
      const char* text = function == k_aclGetRecentErrMsg ? standin_take_message() : nullptr;
      if (text != nullptr) return text;
    }
    return reinterpret_cast<Result (*)(Arguments...)>(target)(arguments...);
  }
};

#define STANDIN_ENTRY(result, name, parameters, arguments) \
  result name parameters { return Forward<result>{k_##name} arguments; }
ASCENDRT_EXPORTED_FUNCTIONS(STANDIN_ENTRY)

void aclAppLog(aclLogLevel, const char*, const char*, uint32_t, const char*, ...) {}

#else

#include <pthread.h>

#include <atomic>
#include <cstdio>

#ifndef STANDIN_HOST_LIBRARY
#define STANDIN_HOST_LIBRARY "libascendrt_host.so"
#endif

namespace {

#define STANDIN_NAME(result, name, parameters, arguments) #name,
constexpr const char* kNames[] = {ASCENDRT_FUNCTIONS(STANDIN_NAME)};
constexpr uint64_t kRecordLength = 65536;
constexpr int kMaxRules = 64;

struct Rule {
  int32_t code;
  int32_t then;
  uint64_t nth;
  uint64_t every;
  double chance;
  uint64_t random;
  uint64_t seen;
  bool applies[kFunctionCount];
};

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;  // guards all below
Rule rules[kMaxRules];
int rule_count;
int32_t code_for_all;
Call record[kRecordLength];
uint64_t total, failures, counts[kFunctionCount];
void* targets[kFunctionCount];
int echo_descriptor = -1;
std::atomic<int32_t> function_to_pause{-1};
std::atomic<bool> is_paused{false};
thread_local char message[128];
thread_local bool has_message;

struct Lock {
  Lock() { pthread_mutex_lock(&mutex); }
  ~Lock() { pthread_mutex_unlock(&mutex); }
};

bool fires(Rule& rule) {
  ++rule.seen;
  if (rule.nth != 0) return rule.seen == rule.nth;
  if (rule.seen % rule.every != 0) return false;
  rule.random = rule.random * 6364136223846793005ULL + 1442695040888963407ULL;
  return static_cast<double>(rule.random >> 11U) * 0x1p-53 < rule.chance;
}

int32_t chosen_code(int32_t function) {
  if (code_for_all != 0) return code_for_all;
  for (int i = 0; i < rule_count; ++i) {
    if (!rules[i].applies[function] || !fires(rules[i])) continue;
    code_for_all = rules[i].then;
    return rules[i].code;
  }
  return 0;
}

[[gnu::constructor]] void become_stubs_in_devlib() {
  Dl_info info{};
  dladdr(&mutex, &info);
  if (std::strstr(info.dli_fname, "/devlib/")) code_for_all = ACL_ERROR_COMPILING_STUB_MODE;
}

}  // namespace

extern "C" {

int32_t standin_enter(const Call* call, bool can_fail, void** target) {
  static void* const host = dlopen(STANDIN_HOST_LIBRARY, RTLD_NOW);
  if (int32_t own = call->function; function_to_pause.compare_exchange_strong(own, -1)) {
    for (is_paused = true; is_paused;) usleep(100);
  }
  const Lock lock;
  const char* name = kNames[call->function];
  record[total++ % kRecordLength] = *call;
  ++counts[call->function];
  if (echo_descriptor >= 0) dprintf(echo_descriptor, "%s\n", name);
  if (const int32_t code = can_fail ? chosen_code(call->function) : 0) {
    ++failures;
    std::snprintf(message, sizeof message, "the stand-in was told to fail %s", name);
    has_message = true;
    return code;
  }
  void*& entry = targets[call->function];
  if (entry == nullptr && host != nullptr) entry = dlsym(host, name);
  if (entry == nullptr) {
    std::fprintf(stderr, "stand-in: %s has no %s\n", STANDIN_HOST_LIBRARY, name);
    _exit(70);
  }
  *target = entry;
  return 0;
}

const char* standin_take_message() {
  const char* text = has_message ? message : nullptr;
  has_message = false;
  return text;
}

const char* standin_name(int32_t function) {
  return function < kFunctionCount ? kNames[function] : nullptr;
}

bool standin_add_rule(const bool* applies, int32_t code, int32_t then, uint64_t nth, uint64_t every,
                      double chance, uint64_t seed) {
  const Lock lock;
  if (rule_count == kMaxRules) return false;
  Rule& rule = rules[rule_count++];
  rule = {code, then, nth, every, chance, seed, 0, {}};
  std::memcpy(rule.applies, applies, sizeof rule.applies);
  return true;
}

void standin_pause(int32_t function) { function_to_pause = function; }

int32_t standin_is_paused() { return is_paused ? 1 : 0; }

void standin_resume() { is_paused = false; }

void standin_repair() {
  const Lock lock;
  rule_count = code_for_all = 0;
}

void standin_forget() {
  const Lock lock;
  total = failures = 0;
  std::memset(counts, 0, sizeof counts);
}

void standin_echo(int descriptor) {
  const Lock lock;
  echo_descriptor = descriptor;
}

uint64_t standin_count(int32_t function) {
  const Lock lock;
  return function < 0 ? total : counts[function];
}

uint64_t standin_failures() {
  const Lock lock;
  return failures;
}

// Copies the latest calls, oldest first, and gives their number.
uint64_t standin_calls(Call* calls, uint64_t capacity) {
  const Lock lock;
  uint64_t length = total < kRecordLength ? total : kRecordLength;
  if (length > capacity) length = capacity;
  for (uint64_t i = 0; i < length; ++i) calls[i] = record[(total - length + i) % kRecordLength];
  return length;
}

}  // extern "C"

#endif
