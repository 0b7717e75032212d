#include "host/queue/scheduler.h"

#include <algorithm>
#include <cfenv>
#include <deque>
#include <mutex>
#include <utility>

#include "host/queue/stream.h"

namespace ascendrt::host {
namespace {

constexpr Nanos kTick = 2 * kMillisecond;
constexpr Nanos kIdleSpin = 30 * kMicrosecond;
// Blocks that make no progress for this long may be spinning on one that has not started.
constexpr Nanos kStalledBlock = 20 * kMillisecond;
// How long a cancelled kernel may stay in library code before it is stopped there.
constexpr Nanos kPatience = 2 * kSecond;
// A longer gap between two ticks is a stop of the whole process, as at a debugger's breakpoint.
constexpr Nanos kLeastStop = 500 * kMillisecond;

struct Job {
  Stream* stream;
  Launch* launch;
};

struct Pool {
  alignas(kApart) SpinLock lock;
  std::deque<Job> ready;
  uint64_t jobs_taken = 0;
  Worker* sleepers = nullptr;
  int workers = 0;
  int awake = 0;

  alignas(kApart) std::atomic<size_t> ready_count{0};
  alignas(kApart) std::atomic<int> occupied{0};
  alignas(kApart) std::atomic<int> spinners{0};
  alignas(kApart) std::atomic<uint32_t> watchdog_awake{1};  // a futex
  std::atomic<Worker*> all{nullptr};
  int cpus = 1;
};
Pool& pool = *new Pool;

void* work(void* /*unused*/);

// Unlocks. Gives false if there was no sleeper, and no thread could or might be started.
bool add_worker(std::unique_lock<SpinLock>& hold, bool beyond_cpus) {
  Worker* sleeper = pool.sleepers;
  if (sleeper == nullptr && pool.workers >= pool.cpus && !beyond_cpus) {
    hold.unlock();
    return false;
  }
  ++pool.awake;
  if (sleeper != nullptr) {
    pool.sleepers = sleeper->next_sleeper;
    hold.unlock();
    sleeper->awake.store(1);
    futex_wake(sleeper->awake);
    return true;
  }
  ++pool.workers;
  hold.unlock();
  if (start_thread("ascendrt-core", work, nullptr)) return true;
  hold.lock();
  --pool.awake;
  --pool.workers;
  hold.unlock();
  return false;
}

void wake_if_all_occupied(std::unique_lock<SpinLock>& hold) {
  if (!pool.ready.empty() && pool.awake <= pool.occupied.load()) add_worker(hold, false);
}

void push(Job job) {
  pool.ready.push_back(job);
  pool.ready_count.store(pool.ready.size());
}

void invite(Launch& launch) {
  launch.invitations.fetch_add(1, kRelaxed);
  push({nullptr, &launch});
}

void on_waking() {
  // Python's faulthandler, for one, may have replaced them meanwhile.
  arm_fault_handlers();
  resume_polling();
}

Job next_job(Worker& worker, bool may_spin) {
  if (may_spin && !work_is_waiting()) {
    if (const SpinPermit permit; permit) spin_until(work_is_waiting, kIdleSpin);
  }
  std::unique_lock hold(pool.lock);
  while (pool.ready.empty()) {
    worker.awake.store(0);
    worker.next_sleeper = std::exchange(pool.sleepers, &worker);
    --pool.awake;
    hold.unlock();
    while (worker.awake.load() == 0) futex_wait(worker.awake, 0);
    on_waking();
    hold.lock();
  }
  const Job job = pool.ready.front();
  pool.ready.pop_front();
  pool.ready_count.store(pool.ready.size(), kRelaxed);
  ++pool.jobs_taken;
  return job;
}

void* work(void* /*unused*/) {
  Worker& worker = *new Worker;
  worker.thread = pthread_self();
  worker.next = pool.all.load();
  while (!pool.all.compare_exchange_weak(worker.next, &worker)) relax();
  std::fesetenv(FE_DFL_ENV);
  prepare_guarded_thread();
  on_waking();
  for (bool may_spin = false;;) {
    const Job job = next_job(worker, may_spin);
    if (job.stream != nullptr) {
      may_spin = serve(worker, *job.stream);
    } else {
      job.launch->invitations.fetch_sub(1, kRelaxed);
      help(worker, *job.launch);
      may_spin = true;
    }
    vacate(worker);
  }
}

void stop(Worker& worker, Nanos time) {
  Watch& watch = worker.runner.watch;
  if (watch.cancel.exchange(worker.seen_launch) != worker.seen_launch) {
    worker.cancelled_since = time;
  }
  if (time - worker.cancelled_since > kPatience) watch.force.store(worker.seen_launch);
  interrupt(worker.thread);
}

// Finds threads for a launch that was expected to be brief, or whose blocks wait for each other.
void relieve(Worker& worker, Launch& launch, Nanos time) {
  const uint32_t block = launch.next_block.load(kRelaxed);
  if (block != std::exchange(worker.seen_block, block)) worker.block_since = time;
  if (!launch.has_room()) return;
  if (time - worker.block_since < kStalledBlock) {
    offer(launch);
  } else if (launch.invitations.load(kRelaxed) == 0) {
    worker.block_since = time;
    std::unique_lock hold(pool.lock);
    invite(launch);
    add_worker(hold, true);
  }
}

void inspect(Worker& worker, Nanos time) {
  Runner& runner = worker.runner;
  const uint64_t running = runner.watch.running.load(kAcquire);
  if (running != std::exchange(worker.seen_launch, running) || running == 0) {
    worker.seen_since = worker.block_since = time;
    return;
  }
  occupy(worker);
  // The launch may end while we look, but `cancel` names it, so no later one is harmed.
  Launch& launch = *runner.current.load(kAcquire);
  const Nanos timeout = timeout_of(running);
  if (launch.failed.load(kRelaxed) || launch.is_dropped() || time - worker.seen_since >= timeout) {
    stop(worker, time);
  } else if (&launch == &runner.own) {
    relieve(worker, launch, time);
  }
}

// Adds a worker where jobs wait and a CPU is free, or where none has been taken for a while. That
// while grows with the pool, since long kernels look just like spinning ones.
class Starvation {
 public:
  void check(Nanos time) {
    std::unique_lock hold(pool.lock);
    if (std::exchange(jobs_taken_, pool.jobs_taken) != pool.jobs_taken || pool.ready.empty()) {
      since_ = time;
    }
    if (pool.ready.empty()) return;
    const int extra = std::max(0, pool.workers - pool.cpus);
    if (pool.awake < pool.cpus || time - since_ >= kTick * (1 + extra / 4)) add_worker(hold, true);
  }

 private:
  uint64_t jobs_taken_ = 0;
  Nanos since_ = 0;
};

bool pool_is_asleep() {
  const std::lock_guard hold(pool.lock);
  return pool.awake == 0 && pool.ready.empty();
}

void* keep_watch(void* /*unused*/) {
  prepare_guarded_thread();
  Starvation starvation;
  // The watchdog's own clock, which leaves out such stops so that they time no kernel out.
  Nanos time = now();
  for (Nanos last_tick = time;;) {
    sleep_for(kTick);
    const Nanos gap = now() - last_tick;
    last_tick += gap;
    time += gap < kLeastStop ? gap : kTick;
    for (Worker* each = pool.all.load(); each != nullptr; each = each->next) inspect(*each, time);
    starvation.check(time);
    if (!pool_is_asleep()) {
      recheck_all_waits();
      continue;
    }
    // Cleared first: a worker that wakes from here on sets it again.
    pool.watchdog_awake.store(0);
    if (pool_is_asleep()) futex_wait(pool.watchdog_awake, 0, deadline_after(recheck_all_waits()));
    pool.watchdog_awake.store(1);
  }
}

}  // namespace

void start_scheduler() {
  static bool has_watchdog = false;
  static bool has_worker = false;
  if (!has_watchdog) {
    pool.cpus = static_cast<int>(usable_cpus());
    refuse_forked_children();
    has_watchdog = start_thread("ascendrt-watch", keep_watch, nullptr);
  }
  if (has_watchdog && !has_worker) {
    std::unique_lock hold(pool.lock);
    has_worker = add_worker(hold, true);
  }
  if (!has_worker) fail(ACL_ERROR_RT_DEV_SETUP_ERROR, "the device's threads cannot be started");
}

void resume_polling() {
  if (pool.watchdog_awake.load() == 0 && pool.watchdog_awake.exchange(1) == 0) {
    futex_wake(pool.watchdog_awake);
  }
}

void schedule(Stream& stream) {
  std::unique_lock hold(pool.lock);
  push({&stream, nullptr});
  wake_if_all_occupied(hold);
}

void offer(Launch& launch) {
  const int others = static_cast<int>(launch.count.load(kRelaxed)) - 1;
  const int wanted = std::min(others, pool.cpus - pool.occupied.load(kRelaxed));
  if (launch.invitations.load(kRelaxed) >= wanted) return;
  std::unique_lock hold(pool.lock);
  while (launch.invitations.load(kRelaxed) < wanted) invite(launch);
  wake_if_all_occupied(hold);
}

void occupy(Worker& worker) {
  if (worker.occupied.exchange(true)) return;
  // Counted before looking, as submitters queue before they read the count.
  pool.occupied.fetch_add(1);
  if (pool.ready_count.load() == 0) return;
  std::unique_lock hold(pool.lock);
  wake_if_all_occupied(hold);
}

bool vacate_slowly(Worker& worker) {
  worker.occupied.store(false);
  pool.occupied.fetch_sub(1);
  return true;
}

bool work_is_waiting() { return pool.ready_count.load(kRelaxed) != 0; }

SpinPermit::SpinPermit() : granted_(pool.spinners.fetch_add(1, kRelaxed) < pool.cpus - 1) {}

SpinPermit::~SpinPermit() { pool.spinners.fetch_sub(1, kRelaxed); }

}  // namespace ascendrt::host
