#include "ops/overflow.h"

#include "launch/transfer.h"
#include "memory/caching_allocator.h"

namespace ascendrt {
namespace {

// The only size that aclrtGetOverflowStatus takes.
constexpr size_t kStatusBytes = 64;

}  // namespace

Status OverflowWatch::create(Device& device, std::shared_ptr<OverflowWatch>* watch) {
  Allocation* output = nullptr;
  ASCENDRT_TRY(CachingAllocator::of(device).allocate(kStatusBytes, nullptr, &output));
  *watch = std::make_shared<OverflowWatch>();
  (*watch)->output_ = Ref<Allocation>::adopt(output);
  const char zero = 0;
  return fill_memory(device, {output->data, output, true}, kStatusBytes, &zero, 1, nullptr);
}

OverflowWatch::~OverflowWatch() {
  if (!may_call_runtime()) return;
  for (const Ref<Stream>& stream : switched_) {
    release_in(stream->device().context(), "aclrtSetStreamOverflowSwitch",
               [&stream] { return api().aclrtSetStreamOverflowSwitch(stream->handle(), 0); });
  }
}

Status OverflowWatch::switch_on(Stream& stream) {
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  uint32_t on = 0;
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtGetStreamOverflowSwitch, stream.handle(), &on));
  if (on != 0) return kOk;
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtSetStreamOverflowSwitch, stream.handle(), 1));
  const std::lock_guard lock(mutex_);
  switched_.emplace_back(&stream);
  return kOk;
}

Status OverflowWatch::fetch(Stream& stream) {
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  ASCENDRT_TRY(submission.use(*output_));
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtGetOverflowStatus, output_->data, kStatusBytes, stream.handle()));
  return ASCENDRT_CALL(aclrtResetOverflowStatus, stream.handle());
}

}  // namespace ascendrt
