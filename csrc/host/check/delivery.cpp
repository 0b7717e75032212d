// Switching the checker on, and getting its findings to the user.
//
// Where a library has called ascendrtCheckEnable, findings wait until it fetches them. Under
// ASCENDRT_CHECK alone they are printed as they are made. `ascendrt check` learns of them from
// the file that ASCENDRT_CHECK_LOG names, to which each adds its kind.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <new>
#include <sstream>

#include "abi/check.h"
#include "host/base/call.h"
#include "host/check/reports.h"
#include "host/device/settings.h"
#include "host/queue/stream.h"

namespace ascendrt::host::check {
namespace {

constexpr const char* kKindNames[] = {
    "race", "use-after-free", "out-of-bounds", "uninitialized", "bad-pointer", "leak",
    "pipe", "flag",           "cache-line",    "state",         "overflow",    "unchecked"};
constexpr size_t kMostKeys = 1000;
constexpr size_t kMostTold = 8;

struct Finding {
  Kind kind;
  std::string text;
};

// Under the model's lock.
struct Outbox {
  bool fetched = false;
  uint32_t ignored = 0;
  uint32_t always_ignored = 0;  // by the setting
  std::set<std::string> keys;
  std::set<std::string> noticed;
  std::deque<Finding> findings;
  std::deque<Finding> notices;
  pid_t process = getpid();
};

Outbox& outbox() {
  static auto* const instance = new Outbox;
  return *instance;
}

const char* name_of(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

void print(const Finding& finding) {
  std::fprintf(stderr, "ascendrt check: %s\n", finding.text.c_str());
}

void log(Kind kind) {
  const char* path = std::getenv("ASCENDRT_CHECK_LOG");
  const int file = path != nullptr ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (file < 0) return;
  dprintf(file, "%s\n", name_of(kind));
  close(file);
}

void switch_to(bool on) {
  const std::lock_guard hold_memory(memory.lock);
  Model& state = model();
  const std::lock_guard hold(state.lock);
  if (is_on.exchange(on) == on || !on) return;
  // What happened while it was off is unknown. Serials and ticks go on, for work still queued.
  state.streams.clear();
  state.unfinished.clear();
  state.running_kernels.clear();
  state.suspects.clear();
  state.regions.clear();
  state.blocks.clear();
  state.dead.clear();
  state.dead_without_chunks = 0;
  for (const auto& [begin, region] : memory.regions) {
    if (region.place.is_checked()) adopt_region(region, true);
  }
}

// The kinds that a setting lists, between commas or spaces.
uint32_t kinds_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::string list = value != nullptr ? value : "";
  std::replace(list.begin(), list.end(), ',', ' ');
  std::istringstream words(list);
  uint32_t kinds = 0;
  for (std::string word; words >> word;) {
    const auto* last = std::end(kKindNames) - 1;
    const auto* kind = std::find(std::begin(kKindNames), last, word);
    if (kind != last) {
      kinds |= 1U << (kind - kKindNames);
    } else {
      std::fprintf(stderr, "ascendrt check: %s names '%s', which is not a kind of finding\n",
                   variable, word.c_str());
    }
  }
  return kinds;
}

[[gnu::constructor]] void start_if_asked() {
  // No memory exists yet, and the other objects of this library may not either.
  if (checker_is_asked_for()) is_on.store(true);
  outbox().always_ignored = kinds_in("ASCENDRT_CHECK_IGNORE");
}

// Runs after the program's own exit handlers, which may still free memory.
[[gnu::destructor]] void report_at_exit() {
  if (!enabled() || outbox().process != getpid()) return;
  const std::lock_guard hold(model().lock);
  outbox().fetched = false;
  for (auto* waiting : {&outbox().notices, &outbox().findings}) {
    for (const Finding& finding : std::exchange(*waiting, {})) print(finding);
  }
  decide_suspects();
  report_leaks(nullptr);
}

// Several findings make one report, of the kind of the first.
Finding take_findings() {
  const std::deque<Finding> all = std::exchange(outbox().findings, {});
  outbox().keys.clear();
  Finding whole = all.front();
  for (size_t at = 1; at < std::min(all.size(), kMostTold); ++at) whole.text += "\n" + all[at].text;
  if (all.size() > kMostTold) whole.text += format("\nand %zu more", all.size() - kMostTold);
  return whole;
}

template <class Body>
int32_t locked(Body body) {
  try {
    const std::lock_guard hold(model().lock);
    body();
    return 0;
  } catch (const std::bad_alloc&) {
    return ACL_ERROR_BAD_ALLOC;
  }
}

}  // namespace

std::atomic<bool> is_on{false};

Model& model() {
  static auto* const instance = new Model;
  return *instance;
}

Caller& caller() { return per_thread<Caller>(); }

bool are_fetched() { return outbox().fetched; }

bool is_ignored(Kind kind) {
  return ((outbox().ignored | outbox().always_ignored) >> static_cast<int>(kind) & 1) != 0;
}

bool is_first_report(Kind kind, const std::string& key) {
  if (kind == Kind::kUnchecked) return outbox().noticed.insert(key).second;
  return !is_ignored(kind) && outbox().keys.size() < kMostKeys &&
         outbox().keys.insert(name_of(kind) + key).second;
}

void deliver(Kind kind, const std::string& text) {
  const Finding finding{kind, name_of(kind) + (": " + text)};
  log(kind);
  if (!outbox().fetched) return print(finding);
  (kind == Kind::kUnchecked ? outbox().notices : outbox().findings).push_back(finding);
}

}  // namespace ascendrt::host::check

using namespace ascendrt::host;
using namespace ascendrt::host::check;

int32_t ascendrtCheckEnable(int32_t on) {
  return api(__func__, [&] {
    switch_to(on != 0);
    locked([] {
      outbox().fetched = true;
      outbox().process = getpid();
    });
  });
}

int32_t ascendrtCheckIgnore(uint32_t kinds) {
  return locked([&] { outbox().ignored = kinds; });
}

int32_t ascendrtCheckBlockLive(void* ptr, size_t size) {
  return locked([&] { block_allocated(reinterpret_cast<uintptr_t>(ptr), size); });
}

int32_t ascendrtCheckBlockFree(void* ptr, void* const* streams, size_t count) {
  return locked([&] { block_freed(reinterpret_cast<uintptr_t>(ptr), streams, count); });
}

int32_t ascendrtCheckPolling(int32_t on) {
  caller().polling = on != 0;
  return 0;
}

int32_t ascendrtCheckCaller(const char* where) {
  caller().where = where;
  return 0;
}

int32_t ascendrtCheckReport(const char** kind, const char** text) {
  Finding& latest = per_thread<Finding>();
  latest.text.clear();
  locked([&] {
    decide_suspects();
    if (!outbox().notices.empty()) {
      latest = outbox().notices.front();
      outbox().notices.pop_front();
    } else if (!outbox().findings.empty()) {
      latest = take_findings();
    }
  });
  *kind = name_of(latest.kind);
  *text = latest.text.c_str();
  return latest.text.empty() ? 0 : 1;
}
