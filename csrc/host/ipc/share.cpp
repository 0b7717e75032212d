#include "host/ipc/share.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdlib>
#include <cstring>
#include <random>

#include "host/base/anonymous_file.h"

namespace ascendrt::host {
namespace {

static_assert(sizeof(Share::Header) <= Share::kDataOffset);

// A token is a process id, a descriptor of that process, and a serial number. The file's name has
// the first and the last, which tells it from whatever has the descriptor later.
constexpr int kSerialBits = 22;
constexpr int kDescriptorBits = 20;
constexpr std::string_view kKeyPrefix = "ascendrt-";
constexpr size_t kKeyDigits = 16;

std::string file_name(int32_t process, uint32_t serial) {
  return format("ascendrt-share-%d-%u", process, serial);
}

uint32_t next_serial() {
  static std::atomic<uint32_t> serial{std::random_device()()};
  return serial.fetch_add(1) % (1U << kSerialBits);
}

[[noreturn]] void fail_stale() {
  fail(kInvalid, "the key or handle is unknown, or its exporter has closed it or has ended");
}

// The file is examined before it is opened, since a stale token can lead to any file at all.
int open_exported(int32_t process, int descriptor, uint32_t serial) {
  const int found = open(format("/proc/%d/fd/%d", process, descriptor).c_str(), O_PATH | O_CLOEXEC);
  if (found < 0 && (errno == EACCES || errno == EPERM)) {
    fail(kInvalid, "process %d is another user's, or forbids access to its files", process);
  }
  if (found < 0 && errno != ENOENT)
    fail(kInvalid, "the export cannot be opened: %s", strerror(errno));
  if (found < 0) fail_stale();
  const std::string path = format("/proc/self/fd/%d", found);
  char target[128] = {};
  struct stat status = {};
  const bool is_ours = readlink(path.c_str(), target, sizeof target - 1) > 0 &&
                       target == "/memfd:" + file_name(process, serial) + " (deleted)" &&
                       fstat(found, &status) == 0 && status.st_uid == geteuid() &&
                       status.st_size >= static_cast<off_t>(Share::kDataOffset);
  const int opened = is_ours ? open(path.c_str(), O_RDWR | O_CLOEXEC) : -1;
  close(found);
  if (opened < 0) fail_stale();
  return opened;
}

}  // namespace

std::shared_ptr<Share> Share::create(Kind kind, size_t size, const Device* device) {
  const uint32_t serial = next_serial();
  const int file = create_anonymous_file(file_name(getpid(), serial).c_str(), kAllowSealing);
  if (file < 0) fail(kOutOfMemory, "there is no file to share it by: %s", strerror(errno));
  std::shared_ptr<Share> share(new Share(file));
  // With its size sealed, no process can take pages from under another's mapping.
  if (file >= 1 << kDescriptorBits || fchmod(file, S_IRUSR | S_IWUSR) != 0 ||
      ftruncate(file, static_cast<off_t>(kDataOffset + size)) != 0 ||
      fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    fail(kOutOfMemory, "the file to share it by cannot be set up: %s", strerror(errno));
  }
  share->map_header();
  const uint64_t place = static_cast<uint64_t>(getpid()) << kDescriptorBits | file;
  share->token_ = place << kSerialBits | serial;
  Header& header = share->header();
  header.kind = kind;
  header.owner = device != nullptr ? settings().physical[device->index()] : kHostMemory;
  header.size = header.requested = size;
  return share;
}

std::shared_ptr<Share> Share::open(Kind kind, uint64_t token) {
  const auto process = static_cast<int32_t>(token >> (kSerialBits + kDescriptorBits));
  const auto descriptor = static_cast<int>((token >> kSerialBits) % (1U << kDescriptorBits));
  std::shared_ptr<Share> share(
      new Share(open_exported(process, descriptor, token % (1U << kSerialBits))));
  share->token_ = token;
  share->is_imported_ = true;
  share->map_header();
  const Header& header = share->header();
  if (!header.is_open) fail_stale();
  if (header.kind != kind) fail(kInvalid, "the key or handle is for another kind of object");
  const int32_t self = getpid();
  if (process == self) fail(kInvalid, "a process cannot import what it has exported");
  if (header.admits_all) return share;
  for (const auto& admitted : header.admitted) {
    if (admitted == self) return share;
  }
  fail(kInvalid, "process %d is not on the exporter's list", self);
}

uint64_t Share::token_of(const char* key) {
  const std::string text(key, strnlen(key, kKeyBytes));
  if (text.size() != kKeyPrefix.size() + kKeyDigits) fail_stale();
  const uint64_t token = strtoull(text.c_str() + kKeyPrefix.size(), nullptr, 16);
  if (text != key_of(token)) fail_stale();
  return token;
}

std::string Share::key_of(uint64_t token) {
  return std::string(kKeyPrefix) + format("%016" PRIx64, token);
}

Share::~Share() {
  if (header_ != nullptr) munmap(header_, kDataOffset);
  close(descriptor_);
}

void Share::map_header() {
  void* start = mmap(nullptr, kDataOffset, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  header_ = static_cast<Header*>(start);
}

void* Share::map(void* address, size_t offset, size_t size, int protection) const {
  void* start = mmap(address, size, protection, MAP_SHARED | (address != nullptr ? MAP_FIXED : 0),
                     descriptor_, static_cast<off_t>(kDataOffset + offset));
  return start != MAP_FAILED ? start : nullptr;
}

Device* Share::owner() const {
  for (int index = 0; index < settings().device_count; ++index) {
    if (settings().physical[index] == header_->owner) return &device_at(index);
  }
  return nullptr;
}

void Share::offer(bool to_all) {
  header_->admits_all = to_all;
  header_->is_open = true;
}

void Share::admit(const std::vector<int32_t>& processes) {
  if (is_imported_ || !header_->is_open) fail(kInvalid, "this process has not exported it");
  for (const int32_t process : processes) {
    size_t at = 0;
    for (; at < header_->admitted.size(); ++at) {
      int32_t listed = 0;
      if (header_->admitted[at].compare_exchange_strong(listed, process) || listed == process)
        break;
    }
    if (at == header_->admitted.size()) fail(kInvalid, "a list holds %zu processes", at);
  }
}

std::vector<int32_t> read_processes(const int32_t* processes, size_t count, int code_for_none) {
  if (count == 0) fail(code_for_none, "the list of processes is empty");
  constexpr size_t kMost = std::tuple_size_v<decltype(Share::Header::admitted)>;
  if (count > kMost) fail(kInvalid, "a list holds %zu processes", kMost);
  for (size_t i = 0; i < count; ++i) {
    if (processes[i] <= 0) fail(kInvalid, "%d is not a process id", processes[i]);
  }
  return {processes, processes + count};
}

Device& reach_owner(const Share& share, Device& user, bool enable) {
  Device* owner = share.owner();
  if (owner == &user) return user;
  const uint64_t bit = owner != nullptr ? uint64_t{1} << owner->index() : 0;
  if (!enable && (user.peers & bit) == 0) {
    fail(kInvalid,
         "it is on physical device %d, so device %d needs peer access; the import's flag "
         "can turn that on",
         share.header().owner, user.index());
  }
  user.peers |= bit;
  return owner != nullptr ? *owner : user;
}

bool process_is_alive(int32_t process) {
  const int file = open(format("/proc/%d/stat", process).c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return errno != ENOENT && errno != ESRCH;
  char text[128] = {};
  const ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  const char* name_end = strrchr(text, ')');  // The state follows the program's name.
  return size > 0 && (name_end == nullptr || (name_end[2] != 'Z' && name_end[2] != 'X'));
}

}  // namespace ascendrt::host
