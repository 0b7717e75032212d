#include "trace/wait_scope.h"

#include "driver/loader.h"
#include "trace/dispatch.h"
#include "trace/traced_call.h"

namespace ascendrt::trace {

struct TracedWait {
  explicit TracedWait(uint16_t function) : call(this_thread(), route, function) {}

  const Route route{&library_api(), false};
  TracedCall call;
};

TracedWait* begin_wait(Awaited what, void* handle) {
  const Untraced beneath;
  if (beneath.is_nested()) return nullptr;
  TracedWait* wait = nullptr;
  if (what == Awaited::kStream) {
    wait = new TracedWait(ASCENDRT_FUNCTION_NUMBER(aclrtSynchronizeStreamWithTimeout));
    wait->call.wait("stream").on(handle);
  } else if (what == Awaited::kEvent) {
    wait = new TracedWait(ASCENDRT_FUNCTION_NUMBER(aclrtSynchronizeEventWithTimeout));
    wait->call.wait("event").at(handle);
  } else {
    wait = new TracedWait(ASCENDRT_FUNCTION_NUMBER(aclrtSynchronizeDeviceWithTimeout));
    wait->call.wait("device");
  }
  wait->call.begin();
  return wait;
}

void end_wait(TracedWait* wait, Status status) {
  const Untraced beneath;
  aclError code = status == kOk ? 0 : last_error().code;
  if (status != kOk && code == 0) code = ACL_ERROR_RT_WAIT_TIMEOUT;  // Ctrl-C ended it.
  wait->call.end(code);
  delete wait;
}

}  // namespace ascendrt::trace
