#include "ops/op_context.h"

#include <algorithm>
#include <cstring>

#include "memory/caching_allocator.h"
#include "memory/pinned_pool.h"
#include "ops/capture.h"

namespace ascendrt {
namespace {

struct ThreadSetting {
  std::weak_ptr<char> context;
  ExecuteType type;

  bool is_for(const std::shared_ptr<char>& other) const {
    return !context.owner_before(other) && !other.owner_before(context);
  }
};

// Those other than kNormal. They end with the thread, so one that gets its id starts afresh.
thread_local std::vector<ThreadSetting> thread_settings;

BlockSource pooled_source(Device& device, bool pinned) {
  const auto allocate = [&device, pinned](size_t size, BlockMemory* memory) {
    Allocation* block = nullptr;
    ASCENDRT_TRY(pinned ? allocate_pinned(device, size, &block)
                        : CachingAllocator::of(device).allocate(size, nullptr, &block));
    *memory = {block->data, {block, [](Allocation* done) { done->release(); }}};
    return kOk;
  };
  return {allocate};
}

BlockSource device_source(Device& device, const ContextOptions& options) {
  if (options.allocate == nullptr) return pooled_source(device, /*pinned=*/false);
  const auto allocate = [&device, options](size_t size, BlockMemory* memory) {
    Binding binding;  // a callback that calls the runtime itself needs a context
    ASCENDRT_TRY(device.bind(binding));
    return options.allocate(options.allocator.get(), size, memory);
  };
  return {allocate, /*foreign=*/true};
}

Status require_positive(const char* name, size_t value) {
  return value != 0 ? kOk : fail(kValueError, std::string(name) + " must be at least 1");
}

}  // namespace

OpContext::OpContext(Device& device, const ContextOptions& options)
    : device_(device),
      block_size_(options.block_size),
      host_pool_(std::make_shared<TilingPool>("host", options.host_blocks, options.block_size,
                                              pooled_source(device, /*pinned=*/true))),
      device_pool_(std::make_shared<TilingPool>("device", options.device_blocks, options.block_size,
                                                device_source(device, options))) {}

Status OpContext::create(Device& device, const ContextOptions& options,
                         std::shared_ptr<OpContext>* context) {
  ASCENDRT_TRY(ensure_usable());
  ASCENDRT_TRY(require_positive("host_blocks", options.host_blocks));
  ASCENDRT_TRY(require_positive("device_blocks", options.device_blocks));
  ASCENDRT_TRY(require_positive("tiling_block_size", options.block_size));
  auto made = std::make_shared<OpContext>(device, options);
  if (options.check_overflow) ASCENDRT_TRY(OverflowWatch::create(device, &made->parts_.overflow));
  *context = std::move(made);
  return kOk;
}

OpContext::~OpContext() {
  if (in_forked_child()) return;
  host_pool_->close();
  device_pool_->close();
}

template <typename Part>
Part OpContext::get(Part Parts::* part) {
  const std::lock_guard lock(mutex_);
  return parts_.*part;
}

template <typename Part>
void OpContext::replace(Part Parts::* part, Part value) {
  const std::lock_guard lock(mutex_);
  if (!closed_) std::swap(parts_.*part, value);
}

Status OpContext::close() {
  if (in_forked_child()) return kOk;
  Parts parts;
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    std::swap(parts, parts_);
  }
  if (parts.copier) parts.streams.emplace_back(&parts.copier->stream());
  // The failures of later streams stay with them, for their own next wait.
  Error first;
  for (const Ref<Stream>& stream : parts.streams) {
    if (stream->finish() == kOk) continue;
    first = std::move(last_error());
    break;
  }
  host_pool_->close();
  device_pool_->close();
  parts = {};
  return first.status == kOk ? kOk : fail(std::move(first));
}

Status OpContext::set_streams(const std::vector<Ref<Stream>>& streams) {
  if (streams.empty()) return fail(kValueError, "the stream list is empty: give at least one");
  if (const auto overflow = get(&Parts::overflow)) {
    for (const Ref<Stream>& stream : streams) ASCENDRT_TRY(overflow->switch_on(*stream));
  }
  replace(&Parts::streams, streams);
  return kOk;
}

Status OpContext::set_async_tiling_copy(bool on) {
  if (on == (get(&Parts::copier) != nullptr)) return kOk;
  std::shared_ptr<TilingCopier> copier;
  if (on) ASCENDRT_TRY(TilingCopier::create(device_, &copier));
  replace(&Parts::copier, std::move(copier));
  return kOk;
}

Ref<Stream> OpContext::copy_stream() {
  const auto copier = get(&Parts::copier);
  return Ref<Stream>(copier ? &copier->stream() : nullptr);
}

ExecuteType OpContext::execute_type() const {
  for (const ThreadSetting& setting : thread_settings) {
    if (setting.is_for(identity_)) return setting.type;
  }
  return kNormal;
}

void OpContext::set_execute_type(ExecuteType type) {
  const auto outdated = [this](const ThreadSetting& setting) {
    return setting.is_for(identity_) || setting.context.expired();
  };
  auto& all = thread_settings;
  all.erase(std::remove_if(all.begin(), all.end(), outdated), all.end());
  if (type != kNormal) all.push_back({identity_, type});
}

Status OpContext::check_tiling_size(size_t size) const {
  if (size <= block_size_) return kOk;
  return fail(kValueError, "the tiling has " + std::to_string(size) +
                               " bytes, which is larger than a block of " +
                               std::to_string(block_size_) + ": raise tiling_block_size");
}

Status OpContext::stage_tiling(const char* data, size_t size, Stream& stream,
                               Ref<Allocation>* staged) {
  ASCENDRT_TRY(check_tiling_size(size));
  aclmdlRI foreign = nullptr;
  ASCENDRT_TRY(find_foreign_capture(stream, &foreign));
  if (foreign != nullptr) {
    return fail(kRuntimeError,
                "another library is capturing the stream, and its graph cannot hold a tiling "
                "block: stage the tiling beforehand, and keep the buffer");
  }
  // Kernels read whole data blocks.
  const size_t padded = std::min(argument_buffer_size(size), block_size_);
  // The device block comes first, so that whoever holds a host block waits for no other lease.
  Ref<Allocation> on_device;
  Ref<Allocation> on_host;
  ASCENDRT_TRY(device_pool_->lease(padded, &on_device));
  ASCENDRT_TRY(host_pool_->lease(padded, &on_host));
  std::fill(std::copy_n(data, size, on_host->data), on_host->data + padded, 0);
  if (stream.is_capturing()) {
    ASCENDRT_TRY(copy_beside_capture(device_, on_device->data, on_host->data, padded));
  } else if (const auto copier = get(&Parts::copier)) {
    ASCENDRT_TRY(copier->copy(*on_device, *on_host, stream));
  } else {
    ASCENDRT_TRY(copy_tiling(*on_device, *on_host, stream));
  }
  device_pool_->hand_over(*on_device);
  *staged = std::move(on_device);
  return kOk;
}

Ref<Allocation> OpContext::overflow_output() {
  const auto overflow = get(&Parts::overflow);
  return Ref<Allocation>(overflow ? &overflow->output() : nullptr);
}

Status OpContext::fetch_overflow(Stream& stream) {
  const auto overflow = get(&Parts::overflow);
  if (!overflow) return fail(kValueError, "the OpContext was made without check_overflow=True");
  return overflow->fetch(stream);
}

}  // namespace ascendrt
