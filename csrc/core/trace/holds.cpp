#include "trace/holds.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <thread>

namespace ascendrt::trace {

std::atomic<bool> closer_orders_holds{false};

namespace {

// Numbers, since the headers of older systems lack the names.
constexpr int kBarrier = 1 << 3;   // MEMBARRIER_CMD_PRIVATE_EXPEDITED
constexpr int kRegister = 1 << 4;  // MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED
constexpr std::chrono::milliseconds kStoresDrain{20};

std::atomic<Tally*> tallies{nullptr};

// Should there be no key left, a thread's tally just stays taken.
pthread_key_t tally_key;
bool has_tally_key = false;

bool membarrier([[maybe_unused]] int command) {
#ifdef SYS_membarrier
  return syscall(SYS_membarrier, command, 0, 0) == 0;
#else
  return false;
#endif
}

void return_tally(void* tally) {
  this_thread().tally = nullptr;
  static_cast<Tally*>(tally)->is_taken.store(false);
}

}  // namespace

void prepare_holds() {
  static bool is_prepared = false;
  if (std::exchange(is_prepared, true)) return;
  has_tally_key = pthread_key_create(&tally_key, return_tally) == 0;
  closer_orders_holds.store(membarrier(kRegister));
}

Tally& take_tally(ThreadState& thread) {
  Tally* tally = tallies.load();
  while (tally != nullptr && tally->is_taken.exchange(true)) tally = tally->next;
  if (tally == nullptr) {
    tally = new Tally;
    tally->next = tallies.load();
    while (!tallies.compare_exchange_weak(tally->next, tally)) {
    }
  }
  if (has_tally_key) pthread_setspecific(tally_key, tally);
  thread.tally = tally;
  return *tally;
}

void settle_holds() {
  if (!closer_orders_holds.load() || membarrier(kBarrier)) return;
  // A sandbox has taken the call away since. Holds that relied on it get time to show.
  closer_orders_holds.store(false);
  std::this_thread::sleep_for(kStoresDrain);
}

// No hold begins on a closed session, so a sum that is read piecemeal errs only upwards.
bool is_held(size_t slot) {
  int64_t sum = 0;
  for (const Tally* tally = tallies.load(); tally != nullptr; tally = tally->next) {
    sum += tally->holds[slot].load();
  }
  return sum != 0;
}

}  // namespace ascendrt::trace
