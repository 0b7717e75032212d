#include "runtime/binding.h"

namespace ascendrt {

aclrtContext Binding::current_context() {
  aclrtContext current = nullptr;
  if (api().aclrtGetCurrentContext(&current) == 0) return current;
  forget_runtime_error();
  return nullptr;
}

Status Binding::change(aclError code, aclrtContext current, aclrtContext wanted) {
  const bool was_unbound = code == ACL_ERROR_RT_CONTEXT_NULL;
  if (code != 0 && !was_unbound) return fail_call("aclrtGetCurrentContext", code);
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtSetCurrentContext, wanted));
  if (was_unbound) forget_runtime_error();  // On an unbound thread, this would log errors itself.
  previous_ = was_unbound ? nullptr : current;
  return kOk;
}

void Binding::restore() {
  // Left on the wrong device, the thread would go on to do its owner's work there: try twice.
  if (api().aclrtSetCurrentContext(previous_) == 0) return;
  const aclError code = api().aclrtSetCurrentContext(previous_);
  forget_runtime_error();
  if (code != 0) warn("this thread's context could not be restored: " + std::to_string(code));
}

}  // namespace ascendrt
