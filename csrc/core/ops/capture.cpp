#include "ops/capture.h"

namespace ascendrt {

Status find_foreign_capture(Stream& stream, aclmdlRI* graph) {
  *graph = nullptr;
  if (stream.is_capturing()) return kOk;
  Binding binding;
  ASCENDRT_TRY(stream.device().bind(binding));
  aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  aclmdlRI found = nullptr;
  // It fails where there are no graphs: on an old CANN, or for the default stream.
  if (api().aclmdlRICaptureGetInfo(stream.handle(), &status, &found) != 0) {
    forget_runtime_error();
  } else if (status != ACL_MODEL_RI_CAPTURE_STATUS_NONE) {
    *graph = found;
  }
  return kOk;
}

Status copy_beside_capture(Device& device, void* to, const void* from, size_t size) {
  Binding binding;
  ASCENDRT_TRY(device.bind(binding));
  aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
  const bool exchanged = api().aclmdlRICaptureThreadExchangeMode(&mode) == 0;
  if (!exchanged) forget_runtime_error();
  const Status status = ASCENDRT_CALL(aclrtMemcpy, to, size, from, size, ACL_MEMCPY_HOST_TO_DEVICE);
  if (exchanged) api().aclmdlRICaptureThreadExchangeMode(&mode);
  return status;
}

}  // namespace ascendrt
