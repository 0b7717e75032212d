// Capturing and replaying graphs.
#include "host/queue/graph.h"

using namespace ascendrt::host;

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  return api(__func__, [&] { begin_capture(stream, mode); });
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* graph) {
  return api(__func__, [&] {
    require(stream, "stream");
    required(graph, "modelRI", kInvalid) = nullptr;
    *graph = finish_capture(*own_stream(stream));
  });
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status,
                                aclmdlRI* handle) {
  return api(__func__, [&] {
    require(stream, "stream");
    if (status == nullptr && handle == nullptr) fail(kAclInvalid, "both results are null");
    aclmdlRI graph = capture_of(*any_stream(stream));
    if (handle != nullptr) *handle = graph;
    if (status == nullptr) return;
    *status =
        graph != nullptr ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  });
}

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode) {
  return api(__func__, [&] { exchange_capture_mode(required(mode, "mode")); });
}

aclError aclmdlRIDestroy(aclmdlRI handle) {
  return api(__func__, [&] { destroy_graph(handle); });
}

aclError aclmdlRIExecuteAsync(aclmdlRI graph, aclrtStream stream) {
  return api(__func__, [&] {
    require(graph, "modelRI");
    replay(graph, own_stream(stream));
  });
}

aclError aclmdlRIExecute(aclmdlRI graph, int32_t milliseconds) {
  return api(__func__, [&] {
    require(graph, "modelRI");
    const Nanos timeout = host_timeout(milliseconds);
    // On a stream of its own, so that it is ordered with no other. A timeout ends the replay.
    const StreamRef stream = own_stream(create_stream(current_context(), 0, 0));
    try {
      replay(graph, stream);
      synchronize(*stream, timeout);
    } catch (...) {
      destroy_stream(stream.handle, Queued::kDrop);
      throw;
    }
    destroy_stream(stream.handle, Queued::kFinish);
  });
}
