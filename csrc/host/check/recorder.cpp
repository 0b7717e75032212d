// What a kernel really reads and writes. Each place in its code keeps one open run of bytes, which
// most accesses only lengthen; a run goes to the shadow when it breaks off.
#include "host/check/recorder.h"

#include "host/base/call.h"
#include "host/check/admission.h"
#include "host/check/block_races.h"
#include "host/check/core/core.h"
#include "host/check/reports.h"
#include "host/kernel/fiber.h"
#include "host/kernel/module.h"
#include "host/queue/stream.h"

namespace ascendrt::host::check {
namespace {

constexpr size_t kRuns = 256;
constexpr uint32_t kRepeatsInATurn = 65521;  // a prime, so that it falls on each access of a loop
constexpr size_t kBlockBytes = 32;
// The entry code's frames above that of block_begins.
constexpr uintptr_t kStackSlack = 4096;
// How far ahead a run of reads learns that memory has been written.
constexpr size_t kLookAhead = 64 << 10;

// Our own additions to an AscendrtAccess.
constexpr uint32_t kCached = 16;   // a scalar access, through the core's cache
constexpr uint32_t kCarried = 32;  // a load that carries unwritten bytes along
constexpr uint32_t kUseBits = ASCENDRT_ACCESS_ACCUMULATE;

struct alignas(64) Run {
  uint64_t key = 0;  // of `site` and `use`
  Site site;
  uintptr_t begin = 0;
  uintptr_t end = 0;
  uintptr_t limit = 0;               // `end` can grow to here with no further look
  Allocation* allocation = nullptr;  // null for the kernel's own memory
  Use use = Use::kRead;
  bool polls = false;
};

// Addresses have 48 bits. Two lines of a file share a key only if they are 8,192 apart.
uint64_t key_of(Site site, uint32_t access) {
  return ((reinterpret_cast<uintptr_t>(site.where) << 3) + (uint64_t{site.line} << 51)) ^
         access * 0x1000000001;
}

class Recorder {
 public:
  // Gives whether the launch is being checked.
  bool begin_block(const Running& running, uintptr_t stack_top) {
    if (&running.task != task_ || running.number != number_) begin_launch(running);
    if (operation_ != nullptr)
      blocks_.at(ascendrt_block->index) = {stack_top + kStackSlack, 0, nullptr};
    return operation_ != nullptr;
  }

  void end_launch() {
    // A launch that has faulted has not shown which of its reads were of flags.
    const auto has_ended = [](const Block& block) { return block.core == nullptr; };
    if (std::all_of(blocks_.begin(), blocks_.end(), has_ended)) sharing_.report_all();
    sharing_.end_launch();
    findings_.begin_launch(nullptr);
    blocks_.clear();
    task_ = nullptr;
    admission_.end_launch();
    block_races_.end_launch();
    file_ = nullptr;
    operation_.reset();
  }

  [[gnu::always_inline]] void touch(uintptr_t address, size_t size, uint32_t access, Site site) {
    const uint64_t key = key_of(site, access);
    Run& run = run_of(key);
    if (__builtin_expect(run.key == key && address + size <= run.limit, true)) {
      if (__builtin_expect(address == run.end, true)) {
        run.end = address + size;
        return;
      }
      if (address >= run.begin && address + size <= run.end) {
        if (run.allocation == nullptr || ++repeats_ % kRepeatsInATurn != 0) return;
        return give_way(address, size, access, site.where, site.line);
      }
    }
    start_run(address, size, access, site.where, site.line);
  }

  void pass_barrier() {
    pause();
    ++blocks_[ascendrt_block->index].phase;
    sharing_.pass_barrier(ascendrt_block->index);
  }

  // The running block is about to give way to another, or has ended.
  void pause() {
    if (open_.empty()) return;
    const Uninterrupted scope;
    settle();
    const std::lock_guard hold(model().lock);
    end_stretch();
    for (Run* run : open_) *run = {};
    open_.clear();
    admission_.wild.reset();
  }

  // The source line of the access that has faulted, or empty.
  std::string line_of_fault() const {
    const std::optional<Site>& wild = admission_.wild;
    return wild ? source_line(*wild, operation_->binary.get()) : "";
  }

  void begin_core(bool auto_sync) {
    std::unique_ptr<CoreCheck>& core = blocks_[ascendrt_block->index].core;
    core = spare_ != nullptr ? std::move(spare_) : std::make_unique<CoreCheck>(findings_, sharing_);
    core->begin(ascendrt_block->index, auto_sync, ascendrt_block->core == ASCENDRT_CORE_CUBE);
  }
  void end_core() { spare_ = std::move(blocks_[ascendrt_block->index].core); }
  CoreCheck* core() const { return blocks_[ascendrt_block->index].core.get(); }
  Findings& findings() { return findings_; }
  Admission& admission() { return admission_; }

  // Tells the core of its open runs of scalar accesses, and makes the next access start a new one.
  void settle() {
    for (Run* run : scalar_runs_) {
      tell_core(*run);
      run->limit = 0;
    }
    scalar_runs_.clear();
    sharing_.advance();
  }

  // An access on no pipe that passes the cache by, as those to flags do.
  void touch_directly(uintptr_t address, size_t size, uint32_t access, Site site) {
    touch(address, size, access, site);
    if (core() == nullptr || (access & kUseBits) == ASCENDRT_ACCESS_ATOMIC) return;
    const Uninterrupted scope;
    tell_core_now(site, address, size, static_cast<Use>(access & kUseBits));
  }

  const std::vector<Range>& load(uintptr_t address, size_t size, uint32_t access, Site site) {
    undefined_.clear();
    touch(address, size, access | kCarried, site);
    return undefined_;
  }

  void suspect_load(uintptr_t address, Site site, const std::string& use) {
    Allocation* allocation = admission_.admitted_at(address);
    if (allocation == nullptr) return;
    const Access read = access_of(site, Use::kRead);
    const std::lock_guard hold(model().lock);
    suspect(*allocation, address - allocation->begin, read, use);
  }

  void store_junk(uintptr_t address, size_t size) {
    Allocation* allocation = admission_.admitted_at(address);
    if (allocation == nullptr) return;
    const std::lock_guard hold(model().lock);
    for (Run* open : open_) {
      if (open->allocation != allocation) continue;
      close(*open);
      open->limit = 0;  // what a run of reads has looked ahead at is out of date
    }
    mark_junk(*allocation, address - allocation->begin, size);
  }

  void cross_core_flag(uint32_t channel, bool sets) {
    pause();
    if (sets) return block_races_.signal(channel);
    block_races_.observe(ascendrt_block->index, channel);
  }

 private:
  struct Block {
    uintptr_t stack_top = 0;
    uint32_t phase = 0;
    std::unique_ptr<CoreCheck> core;  // while it runs, unless it is of the first release
  };

  Run& run_of(uint64_t key) { return runs_[key * 0x9E3779B97F4A7C15 >> 56]; }

  void begin_launch(const Running& running) {
    end_launch();
    task_ = &running.task;
    number_ = running.number;
    if ((running.task.kernel.function->kernel.flags & ASCENDRT_KERNEL_INSTRUMENTED) == 0) return;
    blocks_.resize(ascendrt_block->count);
    block_races_.begin_launch(ascendrt_block->count);
    sharing_.begin_launch(ascendrt_block->count);
    const std::lock_guard hold(model().lock);
    operation_ = operation_of(running);
    if (operation_ == nullptr) return;
    admission_.begin_launch(running, *operation_);
    findings_.begin_launch(operation_);
  }

  void tell_core(const Run& run) {
    const uintptr_t begin = std::exchange(untold_[&run - runs_.data()], 0);
    if (begin != 0) core()->scalar_global(run.site, Path::kCached, begin, run.end, run.use);
  }

  void tell_core_now(Site site, uintptr_t address, size_t size, Use use) {
    settle();
    core()->scalar_global(site, Path::kDirect, address, address + size, use);
    sharing_.advance();
  }

  // A block that keeps to the same bytes may be spinning on a flag, on the thread of all blocks.
  [[gnu::noinline]] void give_way(uintptr_t address, size_t size, uint32_t how, const void* where,
                                  uint32_t line) {
    if ((how & kUseBits) == ASCENDRT_ACCESS_READ && line == 0) ascendrtKernelYield();
    start_run(address, size, how, where, line);
  }

  [[gnu::noinline]] void start_run(uintptr_t address, size_t size, uint32_t how, const void* where,
                                   uint32_t line) {
    if (size == 0 || !enabled() || ascendrt_block->index >= blocks_.size()) return;
    const Uninterrupted scope;
    const Site site{where, line};
    const uint64_t key = key_of(site, how);
    Run& run = run_of(key);
    const auto use = static_cast<Use>(how & kUseBits);
    const bool whole_blocks = (how & ASCENDRT_ACCESS_WHOLE_BLOCKS) != 0;
    const bool is_cached = (how & kCached) != 0 && core() != nullptr;
    const Range own = admission_.own_memory(address, blocks_[ascendrt_block->index].stack_top);
    if (is_cached && own.begin == reinterpret_cast<uintptr_t>(ascendrt_block->cube_memory)) {
      // Each access to local memory counts, so it has no run.
      settle();
      return core()->raw_local(address, size, use != Use::kRead, site);
    }
    const bool is_listed = untold_[&run - runs_.data()] != 0;
    tell_core(run);
    if (run.site.where == nullptr) open_.push_back(&run);
    if (run.allocation != nullptr) {
      const std::lock_guard hold(model().lock);
      close(run);
    }
    run = {key, site, own.begin, own.end, own.end, nullptr, use};
    if (own.holds(address)) return;
    const Access access = access_of(site, use);
    Allocation* allocation = admission_.admit(address, size, access, whole_blocks);
    if (allocation == nullptr) return;
    const size_t offset = address - allocation->begin;
    size_t room = allocation->size - offset;
    size = std::min(size, room);
    if (use == Use::kAtomic && core() != nullptr) tell_core_now(site, address, size, use);
    if (use != Use::kWrite) {
      const std::lock_guard hold(model().lock);
      room = check_written(*allocation, offset, size, std::min(room, kLookAhead), access, how);
      if (use != Use::kRead) {  // has no run, since its place among the others matters
        end_stretch();
        return block_races_.record(*allocation, offset, size, access, turn());
      }
      if (block_races_.sees_others(*allocation, offset, size, access, turn())) end_stretch();
    }
    run = {key, site, address, address + size, address + room, allocation, use};
    run.polls = (how & ASCENDRT_ACCESS_POLL) != 0;
    if (!is_cached) return;
    untold_[&run - runs_.data()] = address;
    if (!is_listed) scalar_runs_.push_back(&run);
  }

  Turn turn() const { return {ascendrt_block->index, blocks_[ascendrt_block->index].phase}; }

  Access access_of(Site site, Use use) {
    if (site.line != 0) {  // the file's name must outlive the kernel's module
      if (site.where != file_) kept_file_ = keep_text(static_cast<const char*>(site.where));
      file_ = std::exchange(site.where, kept_file_);
    }
    return {operation_, use, site};
  }

  // Gives how many bytes from `offset` on, of at most `most`, need no such check.
  size_t check_written(Allocation& allocation, size_t offset, size_t size, size_t most,
                       const Access& read, uint32_t how) {
    most = std::max(most, size);
    size_t run = defined_run(allocation, offset, most);
    if (run >= size) return run;
    for (Run* open : open_) {
      if (open->allocation == &allocation && open->use != Use::kRead) close(*open);
    }
    run = defined_run(allocation, offset, most);
    if (run >= size) return run;
    if ((how & kCarried) != 0) {
      for (const auto& [begin, end] : unwritten_parts(allocation, offset, size, true)) {
        undefined_.push_back({allocation.begin + begin, allocation.begin + end});
      }
      return 0;
    }
    if ((how & kCached) != 0 && read.use == Use::kRead) {
      suspect(allocation, offset + run, read);
      return most;
    }
    const bool whole_blocks = (how & ASCENDRT_ACCESS_WHOLE_BLOCKS) != 0;
    // A transfer of whole blocks carries the unwritten rest of a block along with its data.
    while ((run += written_run(allocation, offset + run, most - run)) < size) {
      const size_t first = run / kBlockBytes * kBlockBytes;
      if (!whole_blocks || !any_written(allocation, offset + first, kBlockBytes)) {
        suspect(allocation, offset + run, read);
        return most;
      }
      run = std::min(first + kBlockBytes, most);
    }
    return run;
  }

  // Leaves the run open, and empty at its end.
  void close(Run& run) {
    if (run.allocation == nullptr || run.begin == run.end) return;
    // A read of these bytes goes first, or this write would hide the one that it saw.
    if (run.use != Use::kRead) {
      for (Run* open : open_) {
        if (open->use == Use::kRead && open->begin < run.end && run.begin < open->end) flush(*open);
      }
    }
    flush(run);
  }

  void flush(Run& run) {
    if (run.allocation == nullptr || run.begin == run.end) return;
    Access access = access_of(run.site, run.use);
    access.polls = run.polls;
    block_races_.record(*run.allocation, run.begin - run.allocation->begin, run.end - run.begin,
                        std::move(access), turn());
    run.begin = run.end;
  }

  void end_stretch() {
    for (Run* open : open_) close(*open);
    block_races_.end_stretch(ascendrt_block->index);
  }

  std::array<Run, kRuns> runs_;
  std::vector<Run*> open_;
  uint32_t repeats_ = 0;
  // Where each run of scalar accesses begins, until the core has been told of it; else 0.
  std::array<uintptr_t, kRuns> untold_{};
  std::vector<Run*> scalar_runs_;
  std::vector<Range> undefined_;  // of the latest load
  std::unique_ptr<CoreCheck> spare_;

  // Of the launch.
  const Task* task_ = nullptr;
  uint64_t number_ = 0;
  std::shared_ptr<Operation> operation_;
  std::vector<Block> blocks_;
  const void* file_ = nullptr;
  const char* kept_file_ = nullptr;
  Admission admission_;
  BlockRaces block_races_;
  Findings findings_;
  Sharing sharing_{findings_};
};

// Set while a checked launch is under way on this thread.
__thread Recorder* recording __attribute__((tls_model("initial-exec"))) = nullptr;

}  // namespace

void block_begins(const Running& running) {
  auto& recorder = per_thread<Recorder>();
  const auto stack_top = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  recording = recorder.begin_block(running, stack_top) ? &recorder : nullptr;
}

void block_pauses() {
  if (recording != nullptr) recording->pause();
}

std::string line_of_fault() { return recording != nullptr ? recording->line_of_fault() : ""; }

void barrier() {
  if (recording != nullptr) recording->pass_barrier();
}

void end_recording() {
  per_thread<Recorder>().end_launch();
  recording = nullptr;
}

void begin_core(bool auto_sync) {
  if (recording != nullptr && ascendrt_block != nullptr) recording->begin_core(auto_sync);
}

void end_core() { recording->end_core(); }

CoreCheck* running_core() {
  if (recording == nullptr || ascendrt_block == nullptr || !enabled()) return nullptr;
  recording->settle();
  return recording->core();
}

Findings* running_findings() {
  return running_core() != nullptr ? &recording->findings() : nullptr;
}

void record_scalar(uintptr_t address, size_t size, uint32_t access, Site site) {
  if (recording != nullptr) recording->touch(address, size, access | kCached, site);
}

void record_transfer(uintptr_t address, size_t size, uint32_t access, Site site) {
  recording->touch(address, size, access, site);
}

const std::vector<Range>& record_load(uintptr_t address, size_t size, uint32_t access, Site site) {
  return recording->load(address, size, access, site);
}

void suspect_load(uintptr_t address, Site site, const std::string& use) {
  recording->suspect_load(address, site, use);
}

void record_junk(uintptr_t address, size_t size) { recording->store_junk(address, size); }

void note_workspace(uintptr_t address) { recording->admission().note_workspace(address); }
bool is_workspace(uintptr_t address) { return recording->admission().is_workspace(address); }
Range allocation_around(uintptr_t address) {
  return recording->admission().allocation_around(address);
}

void record_signal(uint32_t channel) { recording->cross_core_flag(channel, true); }
void record_observation(uint32_t channel) { recording->cross_core_flag(channel, false); }

}  // namespace ascendrt::host::check

using namespace ascendrt::host::check;

void ascendrtKernelTouch(const void* address, size_t size, uint32_t access, const void* code) {
  if (recording == nullptr) return;
  recording->touch(reinterpret_cast<uintptr_t>(address), size, access | kCached, {code, 0});
}

void ascendrtKernelAccess(const void* address, size_t size, uint32_t access, const char* file,
                          uint32_t line) {
  if (recording == nullptr) return;
  recording->touch_directly(reinterpret_cast<uintptr_t>(address), size, access,
                            site_of({file, line}));
}
