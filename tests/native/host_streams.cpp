// Streams, waits, host calls and graphs.

#include <dirent.h>

#include <deque>

#include "host_support.h"

namespace {

int thread_count() {
  int threads = 0;
  DIR* folder = opendir("/proc/self/task");
  while (const dirent* entry = readdir(folder)) threads += entry->d_name[0] != '.' ? 1 : 0;
  closedir(folder);
  return threads;
}

void set_to_one(uint64_t* words) { __atomic_store_n(words, 1, __ATOMIC_RELEASE); }
void double_it(uint64_t* words) { words[0] *= 2; }
void add_second(uint64_t* words) { words[0] += words[1]; }

}  // namespace

TEST(many_threads_submit_to_one_stream) {
  const Stream stream;
  const Words total;
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.push_back(in_thread([&] {
      const auto function = kernel<count>();
      for (int n = 0; n < 5000; ++n) {
        OK(launch(function, stream, total.data));
        if (n % 1000 == 0) OK(finish(stream));
      }
    }));
  }
  for (std::thread& thread : threads) thread.join();
  OK(finish(stream));
  EXPECT_EQ(total.get(), 20000);
}

TEST(a_full_ring_blocks_the_next_submit) {
  const Stream stream;
  const Words total;
  const Gate gate;
  gate.hold(stream);
  for (int i = 1; i < 2047; ++i) OK(launch(kernel<count>(), stream, total.data));
  std::atomic<bool> returned{false};
  std::thread late = in_thread([&] {
    OK(launch(kernel<count>(), stream, total.data));
    returned = true;
  });
  EXPECT_EQ(aclrtSynchronizeStreamWithTimeout(stream, 50), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
  EXPECT(!returned);
  gate.open();
  late.join();
  OK(finish(stream));
  EXPECT_EQ(total.get(), 2047);
}

TEST(an_abort_drops_work_and_releases_waiters) {
  const Stream stream;
  const Words total;
  const Gate gate;
  std::atomic<int> code{0};
  gate.hold(stream);
  std::thread waiter = in_thread([&] {
    while (code == 0) code = aclrtSynchronizeStream(stream);
  });
  // An abort that comes before the wait is not seen by it.
  while (code == 0) {
    gate.hold(stream);
    OK(launch(kernel<count>(), stream, total.data));
    std::this_thread::yield();
    OK(aclrtStreamAbort(stream));
  }
  waiter.join();
  EXPECT_EQ(code, ACL_ERROR_RT_STREAM_ABORT);
  OK(launch(kernel<count>(), stream, total.data));
  OK(finish(stream));
  EXPECT_EQ(total.get(), 1);
}

TEST(every_stream_can_be_gated_without_a_thread_each) {
  const int threads_before = thread_count();
  const Gate gate;
  const Words totals(1982);
  std::deque<Stream> streams(1982);
  aclrtStream extra = nullptr;
  EXPECT_EQ(aclrtCreateStream(&extra), ACL_ERROR_RT_NO_STREAM_RESOURCE);
  for (size_t i = 0; i < streams.size(); ++i) {
    gate.hold(streams[i]);
    OK(launch(kernel<count>(), streams[i], totals.data + i));
  }
  OK(aclrtMemsetAsync(gate.word.data, 1, 1, 1, nullptr));
  OK(aclrtSynchronizeDeviceWithTimeout(60'000));
  for (size_t i = 0; i < streams.size(); ++i) EXPECT_EQ(totals.get(i), 1);
  EXPECT(thread_count() - threads_before <
         64 + static_cast<int>(std::thread::hardware_concurrency()));
}

TEST(a_value_wait_is_released_by_any_writer) {
  const Stream held;
  const Stream other;
  for (int writer = 0; writer < 4; ++writer) {
    const Gate gate;
    gate.hold(held);
    EXPECT_EQ(aclrtSynchronizeStreamWithTimeout(held, 2), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
    if (writer == 0) gate.open();
    if (writer == 1) OK(aclrtMemset(gate.word.data, 1, 1, 1));
    if (writer == 2) OK(aclrtValueWrite(gate.word.data, 1, 0, other));
    if (writer == 3) OK(launch(kernel<set_to_one>(), other, gate.word.data));
    OK(finish(held));
    OK(finish(other));
  }
}

TEST(a_value_wait_compares_as_its_flag_says) {
  const struct {
    uint32_t flag;
    uint64_t value, holds, releases;
  } cases[] = {{ACL_STREAM_WAIT_VALUE_GEQ, 5, 4, 6},
               {ACL_STREAM_WAIT_VALUE_GEQ, UINT64_MAX, UINT64_MAX - 1, 1},
               {ACL_STREAM_WAIT_VALUE_EQ, 5, 6, 5},
               {ACL_STREAM_WAIT_VALUE_AND, 6, 9, 2},
               {ACL_STREAM_WAIT_VALUE_NOR, ~uint64_t{1}, 1, 2}};
  const Stream stream;
  const Words word;
  for (const auto& each : cases) {
    word.set(each.holds);
    OK(aclrtValueWait(word.data, each.value, each.flag, stream));
    EXPECT_EQ(aclrtSynchronizeStreamWithTimeout(stream, 2), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
    word.set(each.releases);
    OK(finish(stream));
  }
}

TEST(events_and_notifies_order_two_streams) {
  const Stream first;
  const Stream second;
  const Event event;
  const Words value;
  aclrtNotify notify = nullptr;
  OK(aclrtCreateNotify(&notify, 0));
  uint64_t expected = 0;
  for (int i = 0; i < 1500; ++i) {
    OK(launch(kernel<count>(), first, value.data));
    OK(aclrtRecordEvent(event, first));
    OK(aclrtStreamWaitEvent(second, event));
    OK(launch(kernel<double_it>(), second, value.data));
    OK(aclrtRecordNotify(notify, second));
    OK(aclrtWaitAndResetNotify(notify, first, 0));
    expected = (expected + 1) * 2;
  }
  OK(aclrtDestroyNotify(notify));
  OK(finish(first));
  EXPECT_EQ(value.get(), expected);
}

TEST(a_reset_event_holds_streams_again) {
  const Stream first;
  const Stream second;
  aclrtEvent event = nullptr;
  OK(aclrtCreateEventWithFlag(&event, ACL_EVENT_SYNC));
  OK(aclrtRecordEvent(event, first));
  OK(aclrtStreamWaitEvent(second, event));
  OK(aclrtResetEvent(event, second));
  OK(aclrtStreamWaitEvent(second, event));
  EXPECT_EQ(aclrtSynchronizeStreamWithTimeout(second, 10), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
  aclrtEventWaitStatus status = ACL_EVENT_WAIT_STATUS_RESERVED;
  OK(aclrtQueryEventWaitStatus(event, &status));
  EXPECT_EQ(status, ACL_EVENT_WAIT_STATUS_NOT_READY);
  OK(aclrtRecordEvent(event, first));
  OK(aclrtDestroyEvent(event));
  OK(finish(second));
}

TEST(a_wait_on_the_device_can_time_out) {
  const Stream stream;
  aclrtNotify notify = nullptr;
  OK(aclrtCreateNotify(&notify, 0));
  OK(aclrtWaitAndResetNotify(notify, stream, 1));
  EXPECT_EQ(finish(stream), ACL_ERROR_RT_WAIT_TIMEOUT);
  OK(aclrtDestroyNotify(notify));
}

TEST(host_functions_keep_their_place_in_the_stream) {
  const Stream stream;
  const Words value;
  uint64_t expected = 0;
  for (int i = 0; i < 300; ++i) {
    OK(launch(kernel<count>(), stream, value.data));
    OK(aclrtLaunchHostFunc(
        stream, [](void* words) { double_it(static_cast<uint64_t*>(words)); }, value.data));
    expected = (expected + 1) * 2;
  }
  OK(finish(stream));
  EXPECT_EQ(value.get(), expected);
}

TEST(only_a_blocking_callback_holds_its_stream) {
  const Stream stream;
  int calls = 0;
  const auto callback = [](void* counter) { ++*static_cast<int*>(counter); };
  OK(aclrtSubscribeReport(pthread_self(), stream));
  EXPECT_EQ(aclrtProcessReport(1), ACL_ERROR_RT_REPORT_TIMEOUT);
  OK(aclrtLaunchCallback(callback, &calls, ACL_CALLBACK_NO_BLOCK, stream));
  OK(finish(stream));
  OK(aclrtLaunchCallback(callback, &calls, ACL_CALLBACK_BLOCK, stream));
  OK(aclrtProcessReport(-1));
  EXPECT(is_busy(stream));
  OK(aclrtProcessReport(-1));
  OK(finish(stream));
  EXPECT_EQ(calls, 2);
  OK(aclrtUnSubscribeReport(pthread_self(), stream));
}

TEST(stop_on_failure_skips_the_work_of_the_whole_context) {
  const Stream stream;
  const Stream other;
  const Words total;
  const Gate never;
  const Gate gate;
  OK(aclrtSetStreamFailureMode(stream, ACL_STOP_ON_FAILURE));
  never.hold(other);
  gate.hold(stream);
  OK(launch(kernel<store_through_null>(), stream, total.data));
  OK(launch(kernel<count>(), stream, total.data));
  OK(launch(kernel<count>(), other, total.data));
  gate.open();
  for (aclrtStream each : {other.handle, stream.handle, stream.handle}) {
    EXPECT_EQ(finish(each), ACL_ERROR_RT_VECTOR_CORE_EXCEPTION);
  }
  EXPECT_EQ(launch(kernel<count>(), other, total.data), ACL_ERROR_RT_VECTOR_CORE_EXCEPTION);
  EXPECT_EQ(total.get(), 0);
}

TEST(a_graph_forks_and_joins) {
  const Stream origin;
  const Stream branch;
  const Event fork;
  const Event join;
  const Words words(3);
  aclmdlRI graph = nullptr;
  OK(aclmdlRICaptureBegin(origin, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  OK(aclrtRecordEvent(fork, origin));
  OK(aclrtStreamWaitEvent(branch, fork));
  // The branch waits for a write that is captured after it.
  OK(aclrtValueWait(words.data + 2, 1, ACL_STREAM_WAIT_VALUE_EQ, branch));
  OK(launch(kernel<count>(), branch, words.data + 1));
  OK(aclrtRecordEvent(join, branch));
  OK(aclrtValueWrite(words.data + 2, 1, 0, origin));
  OK(aclrtStreamWaitEvent(origin, join));
  OK(aclrtValueWrite(words.data + 2, 0, 0, origin));
  OK(launch(kernel<add_second>(), origin, words.data));
  EXPECT_EQ(aclrtSynchronizeEvent(join), ACL_ERROR_RT_EVENT_CAPTURED);
  OK(aclmdlRICaptureEnd(origin, &graph));
  EXPECT_EQ(words.get(1), 0);
  OK(aclmdlRIExecute(graph, 60'000));
  const Gate gate;
  gate.hold(branch);
  for (int i = 1; i < 100; ++i) OK(aclmdlRIExecuteAsync(graph, branch));
  OK(aclmdlRIDestroy(graph));
  gate.open();
  OK(finish(branch));
  EXPECT_EQ(words.get(), 5050);
}

TEST(a_forced_destroy_ends_a_gated_replay) {
  const Words total;
  const Gate never;
  aclrtStream stream = nullptr;
  aclmdlRI graph = nullptr;
  OK(aclrtCreateStream(&stream));
  OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
  never.hold(stream);
  OK(launch(kernel<count>(), stream, total.data));
  OK(aclmdlRICaptureEnd(stream, &graph));
  EXPECT_EQ(aclmdlRIExecute(graph, 5), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
  OK(aclmdlRIExecuteAsync(graph, stream));
  OK(aclrtDestroyStreamForce(stream));
  EXPECT_EQ(total.get(), 0);
  OK(aclmdlRIDestroy(graph));
}

TEST(a_global_capture_refuses_the_copies_of_other_threads) {
  const Stream stream;
  const Words word;
  for (const auto mode :
       {ACL_MODEL_RI_CAPTURE_MODE_GLOBAL, ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL}) {
    aclmdlRI graph = nullptr;
    OK(aclmdlRICaptureBegin(stream, mode));
    in_thread([&] {
      EXPECT_EQ(aclrtMemset(word.data, 8, 0, 8), mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL
                                                     ? ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT
                                                     : 0);
      auto relaxed = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
      OK(aclmdlRICaptureThreadExchangeMode(&relaxed));
      OK(aclrtMemset(word.data, 8, 0, 8));
    }).join();
    OK(aclmdlRICaptureEnd(stream, &graph));
    OK(aclmdlRIDestroy(graph));
  }
}

TEST(a_fault_in_a_replay_skips_only_its_own_kernel) {
  const Stream stream;
  const Words total;
  aclmdlRI graph = nullptr;
  OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
  auto* unmapped = reinterpret_cast<uint64_t*>(64);
  for (int i = 0; i < 101; ++i)
    OK(launch(kernel<count>(), stream, i == 60 ? unmapped : total.data));
  OK(aclmdlRICaptureEnd(stream, &graph));
  for (int replays = 1; replays <= 5; ++replays) {
    OK(aclmdlRIExecuteAsync(graph, stream));
    EXPECT_EQ(finish(stream), ACL_ERROR_RT_VECTOR_CORE_EXCEPTION);
    EXPECT_EQ(total.get(), 100 * replays);
  }
  OK(aclmdlRIDestroy(graph));
}
