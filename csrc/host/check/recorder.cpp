// What a kernel really reads and writes. Each place in its code keeps one open run of bytes, which
// most accesses only lengthen; a run goes to the shadow when it breaks off.
#include <cstring>

#include "host/base/call.h"
#include "host/check/reports.h"
#include "host/check/rivals.h"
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
  return (reinterpret_cast<uintptr_t>(site.where) << 3) + access + (uint64_t{site.line} << 51);
}

struct Range {
  bool holds(uintptr_t address) const { return address >= begin && address < end; }
  uintptr_t begin = 0;
  uintptr_t end = 0;
};

// A timeout must not jump out while we hold the model's lock.
class Uninterrupted {
 public:
  Uninterrupted() : was_(active_guard != nullptr && active_guard->interruptible) {
    if (was_) active_guard->interruptible = false;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (was_) active_guard->interruptible = true;
  }

 private:
  bool was_;
};

class Recorder {
 public:
  // Gives whether the launch is being checked.
  bool begin_block(const Running& running, uintptr_t stack_top) {
    if (&running.task != task_ || running.number != number_) begin_launch(running);
    if (operation_ != nullptr) blocks_.at(ascendrt_block->index) = {stack_top + kStackSlack};
    return operation_ != nullptr;
  }

  void end_launch() {
    task_ = nullptr;
    admitted_.clear();
    segments_.clear();
    rivals_.end_launch();
    file_ = nullptr;
    operation_.reset();
  }

  [[gnu::always_inline]] void touch(const void* pointer, size_t size, uint32_t access, Site site) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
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
  }

  void pass_flag() {
    pause();
    rivals_.see_all(ascendrt_block->index);
  }

  // The running block is about to give way to another, or has ended.
  void pause() {
    if (open_.empty()) return;
    const Uninterrupted scope;
    const std::lock_guard hold(model().lock);
    end_stretch();
    for (Run* run : open_) *run = {};
    open_.clear();
    wild_.reset();
  }

  // The source line of the access that has faulted, or empty.
  std::string line_of_fault() const {
    return wild_ ? source_line(*wild_, operation_->image.get()) : "";
  }

 private:
  struct Block {
    uintptr_t stack_top = 0;
    uint32_t phase = 0;
  };

  Run& run_of(uint64_t key) { return runs_[key * 0x9E3779B97F4A7C15 >> 56]; }

  void begin_launch(const Running& running) {
    end_launch();
    task_ = &running.task;
    number_ = running.number;
    if ((running.task.kernel.function->kernel.flags & ASCENDRT_KERNEL_INSTRUMENTED) == 0) return;
    device_ = &running.stream.device();
    const auto arguments = reinterpret_cast<uintptr_t>(running.task.arguments());
    arguments_ = {arguments, arguments + running.task.argument_size()};
    blocks_.assign(ascendrt_block->count, {});
    rivals_.begin_launch(ascendrt_block->count);
    const std::lock_guard hold(model().lock);
    operation_ = operation_of(running);
  }

  // A block that keeps to the same bytes may be spinning on a flag, on the thread of all blocks.
  [[gnu::noinline]] void give_way(uintptr_t address, size_t size, uint32_t how, const void* where,
                                  uint32_t line) {
    if (how == ASCENDRT_ACCESS_READ && line == 0) ascendrtKernelYield();
    start_run(address, size, how, where, line);
  }

  [[gnu::noinline]] void start_run(uintptr_t address, size_t size, uint32_t how, const void* where,
                                   uint32_t line) {
    if (size == 0 || !enabled() || ascendrt_block->index >= blocks_.size()) return;
    const Uninterrupted scope;
    const Site site{where, line};
    const uint64_t key = key_of(site, how);
    Run& run = run_of(key);
    const auto use = static_cast<Use>(how & ~(ASCENDRT_ACCESS_WHOLE_BLOCKS | ASCENDRT_ACCESS_POLL));
    const bool whole_blocks = (how & ASCENDRT_ACCESS_WHOLE_BLOCKS) != 0;
    if (run.site.where == nullptr) open_.push_back(&run);
    if (run.allocation != nullptr) {
      const std::lock_guard hold(model().lock);
      close(run);
    }
    const Range own = own_memory(address);
    run = {key, site, own.begin, own.end, own.end, nullptr, use};
    if (own.holds(address)) return;
    const Access access = access_of(site, use);
    Allocation* allocation = admit(address, size, access, whole_blocks);
    if (allocation == nullptr) return;
    const size_t offset = address - allocation->begin;
    size_t room = allocation->size - offset;
    size = std::min(size, room);
    if (use != Use::kWrite) {
      const std::lock_guard hold(model().lock);
      room = check_written(*allocation, offset, size, std::min(room, kLookAhead), access,
                           whole_blocks);
      if (use != Use::kRead) {  // has no run, since its place among the others matters
        end_stretch();
        return rivals_.record(*allocation, offset, size, access, turn());
      }
      if (rivals_.sees_others(*allocation, offset, size, access, turn())) end_stretch();
    }
    run = {key, site, address, address + size, address + room, allocation, use};
    run.polls = (how & ASCENDRT_ACCESS_POLL) != 0;
  }

  Turn turn() const { return {ascendrt_block->index, blocks_[ascendrt_block->index].phase}; }

  Access access_of(Site site, Use use) {
    if (site.line != 0) {  // the file's name must outlive the kernel's module
      if (site.where != file_) kept_file_ = keep_text(static_cast<const char*>(site.where));
      file_ = std::exchange(site.where, kept_file_);
    }
    return {operation_, use, site};
  }

  // The block's stack, state, unified buffer and arguments, and the constants of its code.
  Range own_memory(uintptr_t address) const {
    const auto around = [](const void* begin, size_t size) {
      return Range{reinterpret_cast<uintptr_t>(begin), reinterpret_cast<uintptr_t>(begin) + size};
    };
    const AscendrtBlock& block = *ascendrt_block;
    const Range stack{reinterpret_cast<uintptr_t>(__builtin_frame_address(0)),
                      blocks_[block.index].stack_top};
    const Range arguments{arguments_.begin, round_up(arguments_.end, kBlockBytes) + kBlockBytes};
    for (const Range& range :
         {stack, around(block.unified_buffer, block.unified_bytes), around(&block, sizeof block),
          around(&ascendrt_block, sizeof(void*)), arguments}) {
      if (range.holds(address)) return range;
    }
    for (const Range& range : segments_) {
      if (range.holds(address)) return range;
    }
    return {};
  }

  bool is_passed_as_argument(const Range& range) const {
    for (uintptr_t at = arguments_.begin; at + sizeof at <= arguments_.end; at += sizeof at) {
      uintptr_t word = 0;
      std::memcpy(&word, reinterpret_cast<const void*>(at), sizeof word);
      if (range.holds(word)) return true;
    }
    return false;
  }

  // Memory that the runtime does not know is the kernel's own static data, or the host's.
  void check_foreign(uintptr_t address, const Access& access) {
    if (const std::optional<Segment> loaded = segment_holding(address)) {
      const Range segment{loaded->begin, loaded->end};
      if (!is_passed_as_argument(segment)) return segments_.push_back(segment);
    }
    // An AI CPU kernel has a heap. And an access to no memory at all is an ordinary fault.
    const Range near{address - std::min(address, kLookAhead), address + 1};
    if (ascendrt_block->core == ASCENDRT_CORE_AICPU && !is_passed_as_argument(near)) return;
    const auto read = [address] { *reinterpret_cast<const volatile char*>(address); };
    if (address == 0 || !try_access(read)) {
      wild_ = access.site;
      return;
    }
    const std::lock_guard hold(model().lock);
    report_bad_pointer(nullptr, address, access);
  }

  bool can_reach(const Allocation& allocation) const {
    if (const Device* owner = allocation.place.device) {
      return owner == device_ || (device_->peers.load() >> owner->index() & 1) != 0;
    }
    const std::lock_guard hold(memory.lock);
    const Region* region = memory.holding(allocation.begin);
    return region == nullptr || region->has_device_pointer;
  }

  // Reports what is wrong with the address. Gives the allocation whose bytes it starts in.
  Allocation* admit(uintptr_t address, size_t size, const Access& access, bool whole_blocks) {
    for (const auto& known : admitted_) {
      if (address >= known->begin && address + size <= known->end()) return known.get();
    }
    std::unique_lock hold(model().lock);
    const bool settled = operation_->reported;
    Allocation* allocation = check_bounds(address, size, access, whole_blocks);
    if (allocation == nullptr) {
      const bool foreign = !settled && find(address, *operation_).verdict == Verdict::kForeign;
      hold.unlock();
      if (foreign) check_foreign(address, access);
      return nullptr;
    }
    const auto held = allocation->shared_from_this();
    if (std::find(admitted_.begin(), admitted_.end(), held) != admitted_.end()) return allocation;
    admitted_.push_back(held);
    note_use(*allocation, access, address - allocation->begin);  // before the access can fault
    hold.unlock();
    if (can_reach(*allocation)) return allocation;
    hold.lock();
    report_bad_pointer(allocation, address, access);
    return allocation;
  }

  // Gives how many bytes from `offset` on, of at most `most`, need no such check.
  size_t check_written(Allocation& allocation, size_t offset, size_t size, size_t most,
                       const Access& read, bool whole_blocks) {
    most = std::max(most, size);
    size_t run = written_run(allocation, offset, most);
    if (run >= size) return run;
    for (Run* open : open_) {
      if (open->allocation == &allocation && open->use != Use::kRead) close(*open);
    }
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
    Access access = access_of(run.site, run.use);
    access.polls = run.polls;
    rivals_.record(*run.allocation, run.begin - run.allocation->begin, run.end - run.begin,
                   std::move(access), turn());
    run.begin = run.end;
  }

  void end_stretch() {
    for (Run* open : open_) close(*open);
    rivals_.end_stretch(ascendrt_block->index);
  }

  std::array<Run, kRuns> runs_;
  std::vector<Run*> open_;
  uint32_t repeats_ = 0;

  // Of the launch.
  const Task* task_ = nullptr;
  uint64_t number_ = 0;
  std::shared_ptr<Operation> operation_;
  const Device* device_ = nullptr;
  Range arguments_;
  std::vector<Block> blocks_;
  const void* file_ = nullptr;
  const char* kept_file_ = nullptr;
  std::vector<std::shared_ptr<Allocation>> admitted_;
  std::vector<Range> segments_;
  Rivals rivals_;
  std::optional<Site> wild_;  // of this turn's access to no memory at all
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

void flag_awaited() {
  if (recording != nullptr) recording->pass_flag();
}

void end_recording() {
  per_thread<Recorder>().end_launch();
  recording = nullptr;
}

}  // namespace ascendrt::host::check

using ascendrt::host::check::recording;

void ascendrtKernelTouch(const void* address, size_t size, uint32_t access, const void* code) {
  if (recording != nullptr) recording->touch(address, size, access, {code, 0});
}

void ascendrtKernelAccess(const void* address, size_t size, uint32_t access, const char* file,
                          uint32_t line) {
  if (recording == nullptr) return;
  recording->touch(address, size, access, {file != nullptr ? file : "?", std::max(line, 1U)});
}
