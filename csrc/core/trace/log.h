// The memory that a trace is written to: a bounded array of records, and their texts. Threads and
// processes append to it with no lock, and it is readable at every moment, so also after a crash.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "trace/clock.h"

namespace ascendrt::trace {

// ascendrt/_trace/recorder.pyx names these, in this order.
enum class Kind : uint8_t {
  kLaunch,
  kReplay,
  kAlloc,
  kFree,
  kCopy,
  kFill,
  kWait,
  kStreamWait,
  kRange,
  kMark,
  kStep,
  kCompile,
};

enum Flag : uint8_t {
  kHasStream = 1,
  kPoolBlock = 2,
  kLibraryMemory = 4,  // a driver allocation that backs a pool or serves the library itself
  kPinnedMemory = 8,
};

constexpr uint64_t kUnknownSize = UINT64_MAX;
constexpr int16_t kUnknownDevice = -1;
constexpr int32_t kUnknownStream = -1;

// What is known before a call is made. Times are now()'s.
struct Call {
  int64_t start = 0;
  uint64_t stream = 0;
  uint64_t address = 0;
  uint64_t source = 0;
  uint64_t size = kUnknownSize;
  uint32_t blocks = 0;
  uint32_t process = 0;
  uint32_t thread = 0;
  uint32_t name = 0;      // a text
  uint32_t stack = 0;     // a text: the file, function and line of each frame, each ended by NUL
  uint16_t function = 0;  // for function_name()
  Kind kind = Kind::kMark;
  uint8_t flags = 0;
};

// What is known after it. The tracer changes it after the record is published, so it is atomic.
struct Outcome {
  std::atomic<int64_t> end;  // 0 until the call returns; stored last
  // A pool's used and reserved bytes, or the start and end on the device clock numbered `clock`.
  std::atomic<int64_t> first;
  std::atomic<int64_t> second;
  std::atomic<uint32_t> clock;  // 0 for none; stored after the times
  std::atomic<int32_t> result;
  std::atomic<uint32_t> graph;  // the one that captured the work, or was replayed; 0 for none
  std::atomic<int32_t> stream_id;
  std::atomic<int16_t> device;
  std::atomic<bool> published;  // `call` is complete
};

struct Record {
  Call call;
  Outcome outcome;
};

struct Options {
  uint64_t capacity = 0;
  int32_t stack_depth = 0;
  bool device_times = false;
};

constexpr uint64_t kMostRecords = uint64_t{1} << 27;

class Log {
 public:
  // These give null and set errno on failure. `file` is an empty file, or -1 for private memory.
  static std::unique_ptr<Log> create(const Options& options, int file);
  static std::unique_ptr<Log> open(const char* path);

  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  const Options& options() const { return options_; }
  const Moment& origin() const { return header_->origin; }

  // Null when the log is full.
  Record* claim() {
    const uint64_t index = header_->claimed.fetch_add(1, std::memory_order_relaxed);
    if (index >= options_.capacity) return nullptr;
    // Fresh memory is not in the cache, and the call's next locked instruction would wait for it.
    const char* const later = reinterpret_cast<char*>(records_ + index + 12);
    __builtin_prefetch(later, 1);
    __builtin_prefetch(later + 64, 1);
    return records_ + index;
  }

  uint64_t size() const;
  uint64_t dropped() const;

  // Null for a record that is still being written, or whose writer died.
  const Record* at(uint64_t index) const;

  // 0 is the empty text, which is also given when there is no room.
  uint32_t add_text(std::string_view text);
  std::string_view text(uint32_t id) const;
  uint64_t dropped_texts() const { return header_->dropped_texts.load(); }

 private:
  struct Header {
    uint64_t magic;
    Options options;
    bool uses_cycle_counter;
    Moment origin;
    alignas(64) std::atomic<uint64_t> claimed;
    alignas(64) std::atomic<uint64_t> text_used;
    std::atomic<uint64_t> dropped_texts;
  };

  Log(void* memory, const Options& options);

  const Options options_;
  Header* header_;
  Record* records_;
  char* texts_;
};

}  // namespace ascendrt::trace
