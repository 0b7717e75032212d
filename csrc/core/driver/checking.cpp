#include "driver/checking.h"

#include <cstring>
#include <utility>

#include "driver/call_stack.h"

namespace ascendrt::check {
namespace {

thread_local bool polling = false;

}  // namespace

std::atomic<bool> active{false};

Status enable(bool on) {
  if (api().ascendrtCheckEnable == nullptr) {
    return on ? fail(kNotSupported, "the checker needs the host device: ASCENDRT_BACKEND=host")
              : kOk;
  }
  ASCENDRT_TRY(ASCENDRT_CALL(ascendrtCheckEnable, on ? 1 : 0));
  if (active.exchange(on) != on) (on ? request_call_stacks : withdraw_call_stacks)(1);
  return kOk;
}

void ignore(uint32_t kinds) {
  if (api().ascendrtCheckIgnore != nullptr) api().ascendrtCheckIgnore(kinds);
}

Status fetch_report() {
  const char* kind = nullptr;
  const char* text = nullptr;
  for (;; warn(text)) {
    if (api().ascendrtCheckReport(&kind, &text) != 1) return kOk;
    if (std::strcmp(kind, "unchecked") != 0) break;
  }
  Error error;
  error.status = kCheckError;
  error.kind = kind;
  error.message = text;
  return fail(std::move(error));
}

bool is_polling() { return polling; }

Polling::Polling() : outermost_(!std::exchange(polling, true)), told_(outermost_ && enabled()) {
  if (told_) api().ascendrtCheckPolling(1);
}

Polling::~Polling() {
  if (outermost_) polling = false;
  if (told_) api().ascendrtCheckPolling(0);
}

}  // namespace ascendrt::check
