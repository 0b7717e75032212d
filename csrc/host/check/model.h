// The checker's picture of the program: who did what, in which order, to which memory.
//
// Order is happens-before, kept as vector clocks. An actor is a stream, a further branch of a graph
// on a stream, or the host. All host threads are one actor, since their own ordering is not seen.
// All of it is under `Model::lock`, which comes after the host device's own locks.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "host/base/file.h"
#include "host/check/byte_mask.h"
#include "host/check/observer.h"
#include "host/memory/allocations.h"

namespace ascendrt::host::check {

constexpr uint32_t kHostActor = 0;

struct Moment {
  uint32_t actor = kHostActor;
  uint64_t tick = 0;
};

class Clock {
 public:
  bool covers(Moment moment) const {
    return moment.actor < ticks_.size() && ticks_[moment.actor] >= moment.tick;
  }
  void set(Moment moment) {
    if (ticks_.size() <= moment.actor) ticks_.resize(moment.actor + 1);
    ticks_[moment.actor] = moment.tick;
  }
  void join(const Clock& other) {
    if (ticks_.size() < other.ticks_.size()) ticks_.resize(other.ticks_.size());
    for (size_t at = 0; at < other.ticks_.size(); ++at) {
      ticks_[at] = std::max(ticks_[at], other.ticks_[at]);
    }
  }

 private:
  std::vector<uint64_t> ticks_;
};

// A place in a kernel's source: a file and line, or else an address in its code.
struct Site {
  bool operator==(const Site& other) const { return where == other.where && line == other.line; }
  const void* where = nullptr;
  uint32_t line = 0;
};

// A place in the program or one of its libraries.
struct Code {
  const char* file;  // from keep_text()
  uintptr_t offset;
};

// Where the program made a call: as the library above named it, or else by the calls that led to
// it, the innermost first. Both live for ever.
struct Origin {
  const char* text = nullptr;
  const std::vector<Code>* stack = nullptr;
};

struct Allocation;

// A task, a node of a replayed graph, or a synchronous call of the host.
struct Operation : std::enable_shared_from_this<Operation> {
  const char* what = "";  // "a copy", "kernel add"; lives for ever
  Origin origin;
  Stream* stream = nullptr;  // null for the host
  int stream_id = 0;
  std::shared_ptr<const LoadedFile> binary;  // a kernel's, kept for its line table
  // Of a replay: memory that the graph was captured with, and that has been freed since.
  std::vector<std::shared_ptr<Allocation>> stale;

  uint64_t serial = 0;  // places its submission among allocations and frees
  Moment moment;
  Clock clock;  // what came before it, and itself; final once it has ended
  bool ended = false;
  bool unchecked = false;  // a kernel whose accesses are not seen
  bool raced = false;      // also where races are ignored
  bool reported = false;   // one finding for each operation is enough

  std::shared_ptr<const Clock> host_clock;            // at submission, until it begins
  std::shared_ptr<Operation> awaited;                 // the record that an event wait is for
  std::vector<std::shared_ptr<Allocation>> releases;  // freed blocks that wait for its end
};

// As AscendrtAccess.
enum class Use : uint8_t { kRead, kWrite, kAtomic, kAccumulate };

// A block of a launch, between two barriers.
struct Turn {
  uint32_t block = 0;
  uint32_t phase = 0;
};

struct Access {
  std::shared_ptr<Operation> operation;
  Use use = Use::kRead;
  Site site;
  // For all but the reads of a launch with several blocks; see block_races.h.
  Turn turn{};
  uint64_t time = 0;
  bool polls = false;  // a read that is meant for a flag
};

// Whether an access of the same launch can be another block's doing, with no barrier since. An
// atomic one stands for those before it.
inline bool is_unordered_with(Turn turn, const Access& earlier) {
  return earlier.use != Use::kRead && earlier.turn.phase == turn.phase &&
         (earlier.use != Use::kWrite || earlier.turn.block != turn.block);
}

struct Chunk {
  struct Entry {
    Access access;
    ByteMask bytes;   // those for which no later access has made this one redundant
    uint64_t latest;  // the time of the last access that it stands for; `access` has the first
  };
  ByteMask written;
  ByteMask junk;  // written, but with undefined bytes of a core's local memory
  std::vector<Entry> entries;
};

// One life of a driver allocation or of a pool's block.
struct Allocation : std::enable_shared_from_this<Allocation> {
  bool holds(uintptr_t address) const { return address >= begin && address - begin < span; }
  uintptr_t end() const { return begin + size; }

  uintptr_t begin = 0;
  size_t size = 0;  // as requested
  size_t span = 0;  // with the padding, which is certain to be nobody else's
  Place place{};
  bool pooled = false;
  bool internal = false;  // the library's own, or older than the checker: never a leak
  bool predates = false;  // older than the checker, so it may hold blocks that we do not know
  bool carved = false;    // holds a pool's blocks, and is out of bounds between them
  bool starts_written = false;
  size_t watches = 0;

  uint64_t born = 0;
  uint64_t died = UINT64_MAX;
  Origin allocated_at;
  Origin freed_at;

  // What the free is ordered after. It is complete once `awaited_streams` is 0.
  Clock safe;
  size_t awaited_streams = 0;

  struct LastUse {
    Access access;
    size_t offset;
  };
  std::map<uint32_t, LastUse> last_uses;  // by actor
  std::unordered_map<size_t, Chunk> chunks;
};

// A queued copy's pinned source, which the host must leave alone until it has waited.
struct Watch {
  std::shared_ptr<Operation> copy;
  std::shared_ptr<Allocation> source;
  CopyOperands operands;
  uint64_t digest;
  // A callback may fill the source for the copy. If the copy comes after one of these moments, it
  // may come after such a one.
  std::vector<Moment> callbacks;
  bool was_compared = false;  // before the first callback since
};

struct StreamState {
  std::vector<uint32_t> actors;  // one for each branch
  Clock clock;
  // By the count of their Position: the unfinished tasks, a few finished ones, and the latest
  // record of each event.
  std::map<uint64_t, std::shared_ptr<Operation>> recent;
  std::map<uint64_t, std::shared_ptr<Operation>> records;
  std::deque<Watch> watches;
  // Ended with their source changed, before it was known which callbacks their copy comes after.
  std::deque<Watch> changed_sources;
  bool fault_is_explained = false;

  // Of the replay under way.
  const Node* first_node = nullptr;
  std::vector<std::shared_ptr<Operation>> nodes;
  std::vector<Clock> branches;
};

// A read of bytes that nothing had written. It stands only if no racing writer turns up.
struct Suspect {
  Access read;
  std::shared_ptr<Allocation> allocation;
  size_t offset;
  std::string use;             // what became of a load into local memory, or empty
  uint64_t decided_after = 0;  // the serial at which the host learnt of the read
};

struct Model {
  std::mutex lock;
  uint64_t serial = 0;
  uint64_t last_unchecked = 0;  // an unseen kernel may have written anything older

  std::vector<uint64_t> ticks{0};  // by actor
  Clock host;                      // what the user has waited for
  Clock pool;                      // that, and what the library's polls have learnt
  std::shared_ptr<const Clock> host_copy;
  Clock horizon;                  // comes before all that is still to run
  std::set<uint64_t> unfinished;  // serials
  std::set<const Operation*> running_kernels;
  std::vector<Moment> running_callbacks;
  std::unordered_map<Stream*, StreamState> streams;
  std::unordered_map<const Event*, Position> last_records;
  std::unordered_map<const void*, Clock> latches;  // Also the channels of actions.

  using Allocations = std::map<uintptr_t, std::shared_ptr<Allocation>>;
  std::atomic<size_t> largest_allocation{0};  // ever; needs no lock
  Allocations regions;
  Allocations blocks;
  std::deque<std::shared_ptr<Allocation>> dead;  // in the order of their deaths
  size_t dead_without_chunks = 0;
  std::vector<Suspect> suspects;

  std::map<std::vector<uintptr_t>, std::vector<Code>> stacks;
  std::map<std::pair<const char*, uintptr_t>, std::string> lines;  // by Code
};

Model& model();

// What the library above has said of this thread.
struct Caller {
  const char* where = nullptr;
  bool polling = false;
  Moment callback;  // the one that the thread is running; tick 0 if it predates the checker
};
Caller& caller();

// symbols.cpp. Of the call that this thread is in.
Origin current_origin();

// ordering.cpp
std::shared_ptr<Operation> host_operation(const char* what);
// Null for a task that was submitted before the checker was switched on.
std::shared_ptr<Operation> operation_of(const Running& running);
const char* keep_text(const std::string& text);

// lifetimes.cpp
enum class Verdict : uint8_t {
  kInside,
  kFreed,
  kOutside,  // of the allocation given, which is the nearest
  kUnknown,  // memory of the runtime's that we know nothing of
  kForeign,  // not the runtime's
};
struct Found {
  Verdict verdict;
  Allocation* allocation;
};
// The live allocation that holds the address, or null.
Allocation* live_allocation(uintptr_t address);
// As things stood when the operation was submitted.
Found find(uintptr_t address, const Operation& operation);
// Reports a range that is freed or out of bounds. Gives the allocation whose bytes it starts in.
// A transfer of whole blocks may end in the allocation's rounding.
Allocation* check_bounds(uintptr_t address, size_t size, const Access& access,
                         bool whole_blocks = false);
void note_use(Allocation& allocation, const Access& access, size_t offset);
void operation_ended(Operation& operation);
void block_allocated(uintptr_t begin, size_t size);
void block_freed(uintptr_t begin, void* const* streams, size_t count);
// For a free in stream order, which comes after all that `safe` covers.
void region_freed(uintptr_t begin, const Clock& safe);
void adopt_region(const Region& region, bool predates);
void report_leaks(const Device* device);  // null for all

// shadow.cpp
struct Overlap {
  Access earlier;
  uint64_t latest;
  size_t offset;
  size_t end;
};
// Reports races. What other blocks did, unseen by `turn`, goes to `overlaps`, if that is not null.
void record(Allocation& allocation, size_t offset, size_t size, const Access& access,
            Turn turn = {}, std::vector<Overlap>* overlaps = nullptr);
// How many of these bytes, from the first on, have been written.
size_t written_run(const Allocation& allocation, size_t offset, size_t size);
// The parts that nothing has written and, `with_junk`, those that hold junk; as offsets.
using Parts = std::vector<std::pair<size_t, size_t>>;
Parts unwritten_parts(const Allocation& allocation, size_t offset, size_t size, bool with_junk);
// How many of these bytes, from the first on, have been written with defined values.
size_t defined_run(const Allocation& allocation, size_t offset, size_t size);
void mark_junk(Allocation& allocation, size_t offset, size_t size);
bool any_written(const Allocation& allocation, size_t offset, size_t size);
// Whether one of the accesses that are on record for these bytes passes the test.
bool any_access(const Allocation& allocation, size_t offset, size_t size,
                const std::function<bool(const Access&)>& test);
// Whether a task that has begun and not ended writes any of these bytes.
bool is_being_written(const Allocation& allocation, size_t offset, size_t size);
void suspect(Allocation& allocation, size_t offset, const Access& read,
             const std::string& use = "");
void decide_suspects();
// All of it, for a copy or a fill.
void check_transfer(const void* begin, size_t size, const Access& access);
// Both sides of one row of a copy. What is unwritten in its source stays so in its destination.
void check_copied(void* to, const void* from, size_t size, const std::shared_ptr<Operation>& copy);

// recorder.cpp. Without the lock, on the thread that ran the kernel.
void end_recording();

// watches.cpp
void watch_source(StreamState& stream, const std::shared_ptr<Operation>& operation,
                  const CopyOperands& copy);
void end_awaited_watches();
// Before queued work writes the range, or it is freed.
void end_watches(const Allocation& allocation, uintptr_t begin, size_t size);
// Before a callback runs.
void end_watches_before(const Clock& callback);
void note_callback(Moment callback);

}  // namespace ascendrt::host::check
