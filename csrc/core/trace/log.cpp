#include "trace/log.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace ascendrt::trace {
namespace {

// The low bytes change with the layout, so that another version's library leaves a log alone.
constexpr uint64_t kMagic = 0x4152'5454'5243'0200 + sizeof(Record);
constexpr size_t kHeaderBytes = 4096;
constexpr size_t kHugePageBytes = size_t{2} << 20;

size_t text_bytes(const Options& options) {
  return std::min<size_t>((size_t{16} << 20) + options.capacity * 64, size_t{1} << 31);
}

// Whole huge pages, so that the system aligns the mapping to one.
size_t total_bytes(const Options& options) {
  const size_t bytes = kHeaderBytes + options.capacity * sizeof(Record) + text_bytes(options);
  return (bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
}

void* map(const Options& options, int file) {
  const int flags = (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | MAP_NORESERVE;
  void* memory = mmap(nullptr, total_bytes(options), PROT_READ | PROT_WRITE, flags, file, 0);
  if (memory == MAP_FAILED) return nullptr;
  // A fault for every 40 records would cost more than writing them. A small log stays small.
  if (const size_t bytes = options.capacity * sizeof(Record); bytes > kHugePageBytes) {
    madvise(memory, bytes, MADV_HUGEPAGE);
  }
  return memory;
}

// The first log of a process decides which clock all of its logs are on.
void choose_clock(bool cycle_counter) {
  [[maybe_unused]] static const bool chosen = uses_cycle_counter.exchange(cycle_counter);
}

}  // namespace

Log::Log(void* memory, const Options& options)
    : options_(options),
      header_(static_cast<Header*>(memory)),
      records_(reinterpret_cast<Record*>(static_cast<char*>(memory) + kHeaderBytes)),
      texts_(reinterpret_cast<char*>(records_ + options.capacity)) {}

Log::~Log() { munmap(header_, total_bytes(options_)); }

std::unique_ptr<Log> Log::create(const Options& options, int file) {
  if (file >= 0 && ftruncate(file, static_cast<off_t>(total_bytes(options))) != 0) return nullptr;
  void* memory = map(options, file);
  if (memory == nullptr) return nullptr;
  std::unique_ptr<Log> log(new Log(memory, options));
  log->header_->magic = kMagic;
  log->header_->options = options;
  choose_clock(cycle_counter_is_steady());
  log->header_->uses_cycle_counter = uses_cycle_counter.load();
  log->header_->origin = Moment::take();
  log->header_->text_used.store(sizeof(uint32_t));  // the empty text
  return log;
}

std::unique_ptr<Log> Log::open(const char* path) {
  const int file = ::open(path, O_RDWR | O_CLOEXEC | O_NOCTTY);
  if (file < 0) return nullptr;
  Header header{};
  struct stat status{};
  void* memory = nullptr;
  errno = EINVAL;
  if (pread(file, &header, sizeof(header), 0) == sizeof(header) && header.magic == kMagic &&
      header.options.capacity <= kMostRecords && fstat(file, &status) == 0 &&
      static_cast<size_t>(status.st_size) == total_bytes(header.options)) {
    choose_clock(header.uses_cycle_counter);
    memory = map(header.options, file);
  }
  close(file);
  return std::unique_ptr<Log>(memory != nullptr ? new Log(memory, header.options) : nullptr);
}

uint64_t Log::size() const { return std::min(header_->claimed.load(), options_.capacity); }

uint64_t Log::dropped() const {
  return std::max(header_->claimed.load(), options_.capacity) - options_.capacity;
}

const Record* Log::at(uint64_t index) const {
  const Record& record = records_[index];
  return record.outcome.published.load(std::memory_order_acquire) ? &record : nullptr;
}

// A text is its length and then its bytes, and its id is where it starts.
uint32_t Log::add_text(std::string_view text) {
  if (text.empty()) return 0;
  const size_t bytes = sizeof(uint32_t) + text.size();
  uint64_t id = header_->text_used.load();
  do {
    if (id + bytes > text_bytes(options_)) {
      header_->dropped_texts.fetch_add(1);
      return 0;
    }
  } while (!header_->text_used.compare_exchange_weak(id, id + bytes));
  const auto length = static_cast<uint32_t>(text.size());
  std::memcpy(texts_ + id, &length, sizeof(length));
  std::memcpy(texts_ + id + sizeof(length), text.data(), length);
  return static_cast<uint32_t>(id);
}

// A program that crashed may have written anywhere, so nothing here is trusted.
std::string_view Log::text(uint32_t id) const {
  uint32_t length = 0;
  const size_t first = size_t{id} + sizeof(length);
  if (first > text_bytes(options_)) return {};
  std::memcpy(&length, texts_ + id, sizeof(length));
  return {texts_ + first, first + length <= text_bytes(options_) ? length : 0};
}

}  // namespace ascendrt::trace
