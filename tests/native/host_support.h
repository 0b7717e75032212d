// What the host device's C++ tests share.
#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "abi/kernel_abi.h"
#include "acl/acl.h"
#include "host/base/sanitizers.h"

struct Test {
  const char* name;
  void (*run)();
};
std::vector<Test>& all_tests();

#define TEST(name)                                                               \
  static void name();                                                            \
  static const bool name##_added = (all_tests().push_back({#name, name}), true); \
  static void name()

void expect_equal(long long got, long long wanted, const char* what, const char* file, int line);
#define EXPECT_EQ(got, wanted)                                                              \
  expect_equal(static_cast<long long>(got), static_cast<long long>(wanted), #got, __FILE__, \
               __LINE__)
#define EXPECT(condition) EXPECT_EQ(static_cast<bool>(condition), true)
#define OK(call) EXPECT_EQ(call, ACL_SUCCESS)

inline bool error_text_has(const char* part) {
  const char* text = aclGetRecentErrMsg();
  return text != nullptr && strstr(text, part) != nullptr;
}

struct Stream {
  Stream() { OK(aclrtCreateStream(&handle)); }
  ~Stream() { OK(aclrtDestroyStream(handle)); }
  Stream(const Stream&) = delete;
  operator aclrtStream() const { return handle; }
  aclrtStream handle = nullptr;
};

struct Event {
  Event() { OK(aclrtCreateEventExWithFlag(&handle, ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE)); }
  ~Event() { OK(aclrtDestroyEvent(handle)); }
  Event(const Event&) = delete;
  operator aclrtEvent() const { return handle; }
  aclrtEvent handle = nullptr;
};

// Zeroed 64-bit words of device memory.
struct Words {
  explicit Words(size_t count = 1) {
    OK(aclrtMalloc(reinterpret_cast<void**>(&data), 8 * count, ACL_MEM_MALLOC_HUGE_FIRST));
    OK(aclrtMemset(data, 8 * count, 0, 8 * count));
  }
  ~Words() { OK(aclrtFree(data)); }
  Words(const Words&) = delete;

  uint64_t get(size_t index = 0) const {
    uint64_t value = 0;
    OK(aclrtMemcpy(&value, 8, data + index, 8, ACL_MEMCPY_DEVICE_TO_HOST));
    return value;
  }
  void set(uint64_t value) const { OK(aclrtMemcpy(data, 8, &value, 8, ACL_MEMCPY_HOST_TO_DEVICE)); }

  uint64_t* data = nullptr;
};

struct Gate {
  void hold(aclrtStream stream) const {
    OK(aclrtValueWait(word.data, 1, ACL_STREAM_WAIT_VALUE_EQ, stream));
  }
  void open() const { word.set(1); }
  Words word;
};

inline bool is_busy(aclrtStream stream) {
  aclrtStreamStatus status = ACL_STREAM_STATUS_RESERVED;
  OK(aclrtStreamQuery(stream, &status));
  return status == ACL_STREAM_STATUS_NOT_READY;
}

// Fails the test, rather than hang it, if the stream is stuck.
inline int finish(aclrtStream stream) { return aclrtSynchronizeStreamWithTimeout(stream, 60'000); }

// Test kernels take one pointer to words.
template <void (*kBody)(uint64_t*), AscendrtCore kCore = ASCENDRT_CORE_VECTOR>
aclrtFuncHandle kernel() {
  static constexpr AscendrtParameter kParameter = {0, 8};
  static const AscendrtKernel described = {
      "subject",   [](const void* arguments) { kBody(*static_cast<uint64_t* const*>(arguments)); },
      &kParameter, 1,
      8,           kCore,
      0,           0};
  void* function = nullptr;
  OK(ascendrtKernelRegister(ASCENDRT_KERNEL_ABI_VERSION, &described, &function));
  return function;
}

inline int launch(aclrtFuncHandle function, aclrtStream stream, uint64_t* words,
                  uint32_t blocks = 1) {
  return aclrtLaunchKernelWithHostArgs(function, blocks, stream, nullptr,
                                       static_cast<void*>(&words), 8, nullptr, 0);
}

inline void count(uint64_t* words) { ++words[0]; }
inline void count_blocks(uint64_t* words) { ++words[ascendrt_block->index]; }
inline void store_through_null(uint64_t* /*words*/) {
  uint64_t* volatile nowhere = reinterpret_cast<uint64_t*>(64) + ascendrt_block->index;
  *nowhere = 1;
}

// A thread in the caller's context.
template <class Body>
std::thread in_thread(Body body) {
  aclrtContext context = nullptr;
  OK(aclrtGetCurrentContext(&context));
  return std::thread([=] {
    OK(aclrtSetCurrentContext(context));
    body();
  });
}
