#include "host/base/sync.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <csignal>

namespace ascendrt::host {
namespace {

constexpr size_t kThreadStack = size_t{8} << 20;

timespec to_timespec(Nanos time) { return {time / kSecond, time % kSecond}; }

}  // namespace

void sleep_for(Nanos duration) {
  const timespec time = to_timespec(duration);
  nanosleep(&time, nullptr);
}

void futex_wait(std::atomic<uint32_t>& word, uint32_t seen, Nanos deadline) {
  const timespec time = to_timespec(deadline);
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, seen, deadline == kNever ? nullptr : &time,
          nullptr, FUTEX_BITSET_MATCH_ANY);
}

void futex_wake(std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

void SpinLock::contend() {
  const auto take = [this] { return !held_.load(kRelaxed) && !held_.exchange(true, kAcquire); };
  // A holder that takes longer than this has lost its CPU.
  while (!spin_until(take, 4 * kMicrosecond)) sleep_for(kMicrosecond);
}

bool start_thread(const char* name, void* (*body)(void*), void* argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kThreadStack);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  const bool started = pthread_create(&thread, &attributes, body, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  if (started) {
    pthread_setname_np(thread, name);
    pthread_detach(thread);
  }
  return started;
}

unsigned usable_cpus() {
  cpu_set_t cpus;
  // The main thread's set: the caller may be a thread that was pinned to one CPU.
  if (sched_getaffinity(getpid(), sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  return static_cast<unsigned>(sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace ascendrt::host
