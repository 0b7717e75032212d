#include "ops/device_launch.h"

#include <cstring>

#include "memory/caching_allocator.h"
#include "memory/pinned_pool.h"
#include "ops/capture.h"
#include "runtime/graph.h"

namespace ascendrt {

Status DeviceLaunch::create(Device& device, int64_t blocks, size_t size,
                            std::shared_ptr<DeviceLaunch>* launch) {
  Allocation* memory = nullptr;
  ASCENDRT_TRY(CachingAllocator::of(device).allocate(size, nullptr, &memory));
  *launch = std::make_shared<DeviceLaunch>();
  (*launch)->blocks_ = blocks;
  (*launch)->memory_ = Ref<Allocation>::adopt(memory);
  return kOk;
}

// What the runtime does with the placeholders of a launch from host arguments.
void DeviceLaunch::point_at_inline_data(Arguments& arguments) const {
  for (const aclrtPlaceHolderInfo& placeholder : arguments.placeholders()) {
    const char* address = memory_->data + placeholder.dataOffset;
    std::memcpy(&arguments.block()[placeholder.addrOffset], &address, sizeof address);
  }
}

// Leaves the earlier ones in `spare_`.
void DeviceLaunch::hold_resources(const Arguments& arguments) {
  for (Resource* resource : arguments.resources()) spare_.emplace_back(resource);
  const std::lock_guard lock(mutex_);
  resources_.swap(spare_);
}

void DeviceLaunch::forget_resources() {
  {
    const std::lock_guard lock(mutex_);
    resources_.swap(spare_);
  }
  spare_.clear();
}

Status DeviceLaunch::use(Submission& submission) {
  const std::lock_guard lock(mutex_);
  for (const Ref<Resource>& resource : resources_) {
    resource->note_held_by_graph();
    ASCENDRT_TRY(submission.use(*resource));
  }
  return kOk;
}

Status DeviceLaunch::capture(Stream& stream, const Kernel& kernel, const LaunchConfig& config,
                             Arguments& arguments) {
  point_at_inline_data(arguments);
  written_.assign(arguments.block().begin(), arguments.block().end());
  ASCENDRT_TRY(copy_beside_capture(stream.device(), memory_->data, written_.data(), memory_->size));
  hold_resources(arguments);
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  ASCENDRT_TRY(submission.use(kernel.binary()));
  ASCENDRT_TRY(submission.use(*memory_));
  aclrtLaunchKernelCfg storage;
  const aclError code =
      api().aclrtLaunchKernelV2(kernel.handle(), static_cast<uint32_t>(blocks_), memory_->data,
                                memory_->size, config.for_acl(&storage), submission.handle());
  if (code != 0) {
    return fail_call("aclrtLaunchKernelV2", code, std::string("capturing ") + kernel.name());
  }
  submission.note_launch(kernel.name());
  if (Graph* graph = submission.capture()) {
    graph_id_ = graph->id();
    graph->on_launch([self = shared_from_this()](Submission& replay) { return self->use(replay); });
  }
  return kOk;
}

Status DeviceLaunch::rewrite(Stream& stream, Arguments& arguments) {
  point_at_inline_data(arguments);
  const char* wanted = arguments.block().data();
  const size_t size = memory_->size;
  if (std::memcmp(wanted, written_.data(), size) == 0) {
    hold_resources(arguments);
  } else {
    Allocation* block = nullptr;
    ASCENDRT_TRY(allocate_pinned(stream.device(), size, &block));
    const auto pinned = Ref<Allocation>::adopt(block);
    std::memcpy(pinned->data, wanted, size);
    Submission submission(stream);
    ASCENDRT_TRY(submission.begin());
    ASCENDRT_TRY(submission.use(*pinned));
    ASCENDRT_TRY(submission.use(*memory_));
    ASCENDRT_TRY(use(submission));  // another library's replays left no mark on them
    ASCENDRT_TRY(ASCENDRT_CALL(aclrtMemcpyAsync, memory_->data, size, pinned->data, size,
                               ACL_MEMCPY_HOST_TO_DEVICE, submission.handle()));
    std::memcpy(written_.data(), wanted, size);
    hold_resources(arguments);
  }
  spare_.clear();
  return kOk;
}

}  // namespace ascendrt
