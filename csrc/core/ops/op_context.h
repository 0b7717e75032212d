// What operations share: streams, tiling pools, runners and the ways of executing.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "ops/overflow.h"
#include "ops/runner_pools.h"
#include "ops/tiling_copier.h"
#include "ops/tiling_pool.h"

namespace ascendrt {

enum ExecuteType : uint8_t { kNormal, kPrelaunch, kLaunch };

// Argument buffers are whole data blocks.
constexpr size_t argument_buffer_size(size_t size) { return (size + 31) / 32 * 32; }

struct ContextOptions {
  size_t host_blocks = 0;
  size_t device_blocks = 0;
  size_t block_size = 0;
  bool check_overflow = false;

  // Where the device tiling blocks come from, if not from the device's allocator.
  Status (*allocate)(void* allocator, size_t size, BlockMemory* memory) = nullptr;
  std::shared_ptr<void> allocator;
};

// Any thread may make any call.
class OpContext {
 public:
  static Status create(Device& device, const ContextOptions& options,
                       std::shared_ptr<OpContext>* context);
  OpContext(Device& device, const ContextOptions& options);  // for create()
  ~OpContext();

  // Waits for the streams and reports the first failure. It is closed either way: its memory goes
  // back as the leases and the work end.
  Status close();

  Status set_streams(const std::vector<Ref<Stream>>& streams);

  Status set_async_tiling_copy(bool on);
  Ref<Stream> copy_stream();  // empty while that is off

  // Of the calling thread.
  ExecuteType execute_type() const;
  void set_execute_type(ExecuteType type);

  LaunchMode launch_mode() const { return launch_mode_.load(std::memory_order_relaxed); }
  void set_launch_mode(LaunchMode mode) { launch_mode_.store(mode); }

  Status check_tiling_size(size_t size) const;

  // Leases a device block that holds `data` for the work that `stream` is given from now on.
  Status stage_tiling(const char* data, size_t size, Stream& stream, Ref<Allocation>* staged);

  // The rest of the status follows its first word. Empty unless overflow is checked.
  Ref<Allocation> overflow_output();
  Status fetch_overflow(Stream& stream);

  TilingPool& host_pool() { return *host_pool_; }
  TilingPool& device_pool() { return *device_pool_; }
  RunnerPools& runners() { return runners_; }

 private:
  // What settings and close() replace. Calls work on a copy.
  struct Parts {
    std::vector<Ref<Stream>> streams;
    std::shared_ptr<TilingCopier> copier;
    std::shared_ptr<OverflowWatch> overflow;
  };

  template <typename Part>
  Part get(Part Parts::* part);
  template <typename Part>
  void replace(Part Parts::* part, Part value);

  Device& device_;
  const size_t block_size_;
  const std::shared_ptr<TilingPool> host_pool_;
  const std::shared_ptr<TilingPool> device_pool_;
  RunnerPools runners_;
  std::atomic<LaunchMode> launch_mode_{kKernelMode};
  const std::shared_ptr<char> identity_ = std::make_shared<char>();  // for the threads' settings

  std::mutex mutex_;  // a leaf; nothing is dropped under it
  Parts parts_;
  bool closed_ = false;
};

}  // namespace ascendrt
