// Something that other processes can open: a memory file of its own, with a header in front.
//
// The file has no name in any folder, so nothing is left behind however a process ends. An importer
// opens it through the exporter's /proc/PID/fd, which the system allows only to the same user.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "host/device/context.h"

namespace ascendrt::host {

class Share {
 public:
  enum class Kind : uint32_t { kMemory = 1, kPhysical, kEvent, kNotify };

  static constexpr size_t kKeyBytes = 65;
  static constexpr size_t kDataOffset = size_t{64} << 10;  // A multiple of every page size.
  static constexpr int32_t kHostMemory = -1;

  struct Header {
    Kind kind;
    int32_t owner;  // The physical number of the device, or kHostMemory.
    uint64_t size;
    uint64_t requested;
    aclrtPhysicalMemProp properties;
    std::atomic<bool> is_open;
    std::atomic<bool> admits_all;
    std::array<std::atomic<int32_t>, 4096> admitted;  // Ends at the first 0.
  };

  // Nobody can import it before offer(). `device` is null for host memory.
  static std::shared_ptr<Share> create(Kind kind, size_t size, const Device* device);
  static std::shared_ptr<Share> open(Kind kind, uint64_t token);

  // A key is a token as text.
  static uint64_t token_of(const char* key);
  static std::string key_of(uint64_t token);

  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;
  ~Share();

  Header& header() const { return *header_; }
  uint64_t token() const { return token_; }
  int descriptor() const { return descriptor_; }
  bool is_imported() const { return is_imported_; }
  // The device that holds it, if this process can see that one.
  Device* owner() const;

  void offer(bool to_all);
  // Only the exporter can end the offer.
  void withdraw() {
    if (!is_imported_) header_->is_open = false;
  }
  void admit(const std::vector<int32_t>& processes);

  // Maps part of the data at `address`, or anywhere for null. Gives null on failure.
  void* map(void* address, size_t offset, size_t size, int protection) const;

 private:
  explicit Share(int descriptor) : descriptor_(descriptor) {}
  void map_header();

  const int descriptor_;
  Header* header_ = nullptr;
  uint64_t token_ = 0;
  bool is_imported_ = false;
};

// Copies the caller's list of process ids.
std::vector<int32_t> read_processes(const int32_t* processes, size_t count, int code_for_none);

// Gives the device on which an import lies. Another device's needs peer access, which `enable`
// turns on.
Device& reach_owner(const Share& share, Device& user, bool enable);

// False also for one that has ended and not yet been waited for.
bool process_is_alive(int32_t process);

}  // namespace ascendrt::host
