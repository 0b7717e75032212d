// Blocks, barriers, faults and timeouts.

#include <deque>

#include "host_support.h"

namespace {

constexpr int kFault = ACL_ERROR_RT_VECTOR_CORE_EXCEPTION;

uint64_t load(const uint64_t* word) { return __atomic_load_n(word, __ATOMIC_ACQUIRE); }
void add_one(uint64_t* word) { __atomic_fetch_add(word, 1, __ATOMIC_ACQ_REL); }
void sync_all() { ascendrtKernelSyncAll("kernel.cpp", 7); }

// Each block passes its value to its neighbour, ten times.
void rotate(uint64_t* words) {
  const uint32_t index = ascendrt_block->index;
  auto* own = reinterpret_cast<uint64_t*>(ascendrt_block->unified_buffer);
  *own = index;
  for (int round = 0; round < 10; ++round) {
    words[index] = *own;
    sync_all();
    *own = words[(index + 1) % ascendrt_block->count];
    sync_all();
  }
  words[index] = *own;
}

void one_skips_the_barrier(uint64_t* /*words*/) {
  if (ascendrt_block->index != 5) sync_all();
}

void one_faults_before_the_barrier(uint64_t* words) {
  if (ascendrt_block->index == 40) store_through_null(words);
  sync_all();
}

template <bool kYields>
void wait_for_all_blocks(uint64_t* words) {
  add_one(words);
  while (load(words) < ascendrt_block->count) {
    if (kYields) ascendrtKernelYield();
  }
}

void spin_until_set(uint64_t* words) {
  add_one(words + 1);
  while (load(words) == 0) continue;
}

void trap(uint64_t* /*words*/) { __builtin_trap(); }
void report(uint64_t* /*words*/) { ascendrtKernelFault("kernel.cpp", 12, "the reason"); }
void throw_something(uint64_t* /*words*/) { throw std::exception(); }
void note_overflow(uint64_t* /*words*/) { ascendrtKernelOverflow(); }

}  // namespace

TEST(every_block_runs_once) {
  const Stream stream;
  for (const uint32_t blocks : {2U, 48U, 1000U, 65535U}) {
    const Words counts(blocks + 1);
    for (int i = 0; i < 3; ++i) OK(launch(kernel<count_blocks>(), stream, counts.data, blocks));
    OK(finish(stream));
    for (uint32_t i = 0; i <= blocks; ++i) EXPECT_EQ(counts.get(i), i < blocks ? 3 : 0);
  }
}

TEST(the_block_count_is_cut_to_16_bits) {
  const Stream stream;
  const Words counts(2);
  OK(launch(kernel<count_blocks>(), stream, counts.data, 65536));
  OK(launch(kernel<count_blocks>(), stream, counts.data, 65537));
  OK(finish(stream));
  EXPECT_EQ(counts.get(0), 1);
  EXPECT_EQ(counts.get(1), 0);
}

TEST(barriers_hold_all_blocks) {
  const Stream stream;
  const Words words(48);
  for (const uint32_t blocks : {1U, 2U, 7U, 48U, 48U}) {
    OK(launch(kernel<rotate>(), stream, words.data, blocks));
    OK(finish(stream));
    for (uint32_t i = 0; i < blocks; ++i) EXPECT_EQ(words.get(i), (i + 10) % blocks);
  }
}

TEST(a_barrier_that_cannot_open_is_a_fault) {
  const Stream stream;
  const Words words(49);
  OK(launch(kernel<one_skips_the_barrier>(), stream, words.data, 48));
  EXPECT_EQ(finish(stream), kFault);
  EXPECT(error_text_has("kernel.cpp:7: SyncAll waits for a block that has ended"));
  OK(launch(kernel<one_faults_before_the_barrier>(), stream, words.data, 48));
  EXPECT_EQ(finish(stream), kFault);
  EXPECT(error_text_has("kernel subject, block 40 of 48: invalid memory access at address 0x180"));
  OK(launch(kernel<rotate>(), stream, words.data, 49));
  EXPECT_EQ(finish(stream), kFault);
  EXPECT(error_text_has("49 blocks never ends on 48 cores"));
  OK(launch(kernel<rotate>(), stream, words.data, 48));
  OK(finish(stream));
}

TEST(blocks_that_poll_for_each_other_all_get_to_run) {
  const Stream stream;
  const Words words(2);
  OK(launch(kernel<wait_for_all_blocks<true>>(), stream, words.data, 48));
  OK(launch(kernel<wait_for_all_blocks<false>>(), stream, words.data + 1, 5));
  OK(finish(stream));
  EXPECT_EQ(words.get(0), 48);
  EXPECT_EQ(words.get(1), 5);
}

TEST(spinning_streams_starve_no_other) {
  const Words words(2);
  const std::deque<Stream> spinning(6);
  const Stream last;
  for (const Stream& stream : spinning) OK(launch(kernel<spin_until_set>(), stream, words.data));
  OK(aclrtValueWait(words.data + 1, spinning.size(), ACL_STREAM_WAIT_VALUE_EQ, last));
  OK(launch(kernel<add_one>(), last, words.data));
  OK(aclrtSynchronizeDeviceWithTimeout(60'000));
}

TEST(a_fault_is_reported_once_and_later_work_runs) {
  const struct {
    aclrtFuncHandle function;
    int code;
    const char* text;
  } cases[] = {
      {kernel<store_through_null>(), kFault, "invalid memory access"},
      {kernel<trap, ASCENDRT_CORE_CUBE>(), ACL_ERROR_RT_AICORE_EXCEPTION, "trap"},
      {kernel<report, ASCENDRT_CORE_AICPU>(), ACL_ERROR_RT_AICPU_EXCEPTION, "cpp:12: the reason"},
      {kernel<throw_something>(), kFault, "exception"}};
  const Stream stream;
  const Words total;
  uint64_t expected = 0;
  for (const auto& each : cases) {
    for (const uint32_t blocks : {1U, 6U}) {
      OK(launch(each.function, stream, total.data, blocks));
      OK(launch(kernel<count>(), stream, total.data));
      EXPECT_EQ(finish(stream), each.code);
      EXPECT(error_text_has(each.text));
      OK(finish(stream));
      EXPECT_EQ(total.get(), ++expected);
    }
  }
}

// ThreadSanitizer holds a signal back until a point of its own choosing.
#ifndef ASCENDRT_TSAN
TEST(an_abort_stops_a_running_kernel) {
  const Stream stream;
  const Stream other;
  const Words words(2);
  OK(launch(kernel<spin_until_set>(), stream, words.data, 3));
  OK(aclrtValueWait(words.data + 1, 2, ACL_STREAM_WAIT_VALUE_GEQ, other));
  OK(finish(other));
  OK(aclrtStreamAbort(stream));
  OK(finish(stream));
}

TEST(a_launch_attribute_sets_the_timeout) {
  const Stream stream;
  Words words(2);
  aclrtLaunchKernelAttr attribute = {ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT_US, {}};
  attribute.value.timeoutUs = {1000, 0};
  aclrtLaunchKernelCfg config = {&attribute, 1};
  OK(aclrtLaunchKernelWithHostArgs(kernel<spin_until_set>(), 2, stream, &config,
                                   static_cast<void*>(&words.data), 8, nullptr, 0));
  EXPECT_EQ(finish(stream), ACL_ERROR_RT_VECTOR_CORE_TIMEOUT);
  EXPECT(error_text_has("kernel subject ran past its timeout of 4.3 s"));
}
#endif

TEST(overflow_is_noted_only_with_the_switch_on) {
  const Stream stream;
  const Words status(8);
  const auto read_status = [&] {
    OK(aclrtGetOverflowStatus(status.data, 64, stream));
    OK(finish(stream));
    return status.get();
  };
  OK(launch(kernel<note_overflow>(), stream, nullptr));
  EXPECT_EQ(read_status(), 0);
  OK(aclrtSetStreamOverflowSwitch(stream, 1));
  OK(launch(kernel<note_overflow>(), stream, nullptr));
  EXPECT_EQ(read_status(), 1);
  OK(aclrtResetOverflowStatus(stream));
  EXPECT_EQ(read_status(), 0);
}
