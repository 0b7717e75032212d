#include "launch/batch.h"

namespace ascendrt {

Status CopyBatch::add(Span to, Span from, size_t size) {
  if (size == 0) return kOk;
  if (to.data != from.data && to.data < from.data + size && from.data < to.data + size) {
    return fail(kValueError, "the source and the destination overlap");
  }
  for (Resource* resource : {to.resource, from.resource}) {
    if (resource != nullptr) held_.emplace_back(resource);
    has_pageable_ |= resource == nullptr;
  }
  copies_.push_back({to, from, size});
  return kOk;
}

// The runtime's batch goes one way between the host and a device, and an older CANN has none.
Status CopyBatch::queue(Submission& submission, Device& device, bool uploads) const {
  std::vector<void*> targets;
  std::vector<void*> sources;
  std::vector<size_t> sizes;
  for (const Copy& copy : copies_) {
    if (copy.to.on_device != uploads || copy.from.on_device == uploads) continue;
    targets.push_back(copy.to.data);
    sources.push_back(copy.from.data);
    sizes.push_back(copy.size);
  }
  if (sizes.empty()) return kOk;
  const aclrtMemLocation host = {0, ACL_MEM_LOCATION_TYPE_HOST};
  const aclrtMemLocation here = {static_cast<uint32_t>(device.index()),
                                 ACL_MEM_LOCATION_TYPE_DEVICE};
  aclrtMemcpyBatchAttr attribute = {uploads ? here : host, uploads ? host : here, {}};
  size_t first = 0;
  size_t failed = 0;
  const aclError code = api().aclrtMemcpyBatchAsync(targets.data(), sizes.data(), sources.data(),
                                                    sizes.data(), sizes.size(), &attribute, &first,
                                                    1, &failed, submission.handle());
  if (code != kMissingSymbol && code != ACL_ERROR_RT_FEATURE_NOT_SUPPORT)
    return checked("aclrtMemcpyBatchAsync", code);
  forget_runtime_error();
  const aclrtMemcpyKind kind = uploads ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_HOST;
  for (size_t at = 0; at < sizes.size(); ++at) {
    ASCENDRT_TRY(ASCENDRT_CALL(aclrtMemcpyAsync, targets[at], sizes[at], sources[at], sizes[at],
                               kind, submission.handle()));
  }
  return kOk;
}

Status CopyBatch::run(Device& device, Stream* stream) {
  if (stream == nullptr || has_pageable_ || copies_.empty()) {
    for (const Copy& copy : copies_)
      ASCENDRT_TRY(copy_memory(device, copy.to, copy.from, copy.size, stream));
    return ensure_usable();
  }
  Submission submission(*stream);
  ASCENDRT_TRY(submission.begin());
  for (const Ref<Resource>& resource : held_) ASCENDRT_TRY(submission.use(*resource));
  for (const Copy& copy : copies_) {
    if (!copy.to.on_device || !copy.from.on_device) continue;
    ASCENDRT_TRY(ASCENDRT_CALL(aclrtMemcpyAsync, copy.to.data, copy.size, copy.from.data, copy.size,
                               ACL_MEMCPY_DEVICE_TO_DEVICE, submission.handle()));
  }
  ASCENDRT_TRY(queue(submission, device, true));
  return queue(submission, device, false);
}

}  // namespace ascendrt
