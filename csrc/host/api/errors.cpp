// The text and the code of a thread's latest errors.
#include <utility>

#include "host/base/call.h"
#include "host/device/context.h"

using namespace ascendrt::host;

namespace {

int last_error(const char* call, aclrtLastErrLevel level, bool clear) {
  int last = ACL_SUCCESS;
  const auto read = [&] {
    if (level != ACL_RT_THREAD_LEVEL) fail(kAclInvalid, "level %u is not the thread level", level);
    Errors& errors = per_thread<Errors>();
    last = clear ? std::exchange(errors.last, ACL_SUCCESS) : errors.last;
  };
  const int code = api(call, read, InChild::kWorks);
  return code != ACL_SUCCESS ? code : last;
}

}  // namespace

const char* aclGetRecentErrMsg() {
  const char* text = nullptr;
  const auto take = [&] {
    Errors& errors = per_thread<Errors>();
    // The real runtime asks the device for its messages first, and reports that it could not.
    if (bound_context() == nullptr) errors.text += "aclGetRecentErrMsg: no context is current\n";
    errors.reported = std::exchange(errors.text, {});
    if (!errors.reported.empty()) text = errors.reported.c_str();
  };
  api(__func__, take, InChild::kWorks);
  return text;
}

aclError aclrtGetLastError(aclrtLastErrLevel level) { return last_error(__func__, level, true); }

aclError aclrtPeekAtLastError(aclrtLastErrLevel level) {
  return last_error(__func__, level, false);
}
