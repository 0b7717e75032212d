// The entry points with which ascendrt.torch runs PyTorch's CPU operators in stream order. They are
// not in the function table, since that module exists only for the host device.
//
// An NPU would queue such an operator and not wait. So these waits leave a stream's fault for the
// program's own next wait, and the checker does not take them for synchronisation.

#include "host/check/foreign_work.h"

#include <utility>

#include "host/check/model.h"
#include "host/queue/stream.h"

using namespace ascendrt::host;

namespace {

class Unobserved {
 public:
  Unobserved() : was_polling_(std::exchange(check::caller().polling, true)) {}
  ~Unobserved() { check::caller().polling = was_polling_; }
  Unobserved(const Unobserved&) = delete;
  Unobserved& operator=(const Unobserved&) = delete;

 private:
  bool was_polling_;
};

// PyTorch's operators work on any thread, whatever its context.
StreamRef find_stream(aclrtStream handle) {
  Stream* stream = streams.find(handle);
  if (stream == nullptr) fail_stream(handle);
  return {stream, handle};
}

}  // namespace

extern "C" {

// Waits until the work that the stream holds has run.
aclError ascendrtHostAwaitTurn(aclrtStream handle, int32_t milliseconds) {
  bool is_done = true;
  const aclError code = api(__func__, [&] {
    Stream& stream = *find_stream(handle);
    refuse_if_capturing(stream);
    const Unobserved unobserved;
    is_done = wait_for({&stream, stream.submitted.load(kAcquire)}, host_timeout(milliseconds));
  });
  // The caller waits in slices, so an expiry is no error and leaves no text.
  return is_done ? code : ACL_ERROR_RT_STREAM_SYNC_TIMEOUT;
}

// Tells the checker what the operator `what`, called at `where`, did in its turn.
aclError ascendrtHostReportAccesses(aclrtStream handle, const char* what, const char* where,
                                    const check::ForeignAccess* accesses, size_t count) {
  return api(__func__, [&] {
    if (!check::enabled()) return;
    const StreamRef stream = find_stream(handle);
    refuse_if_capturing(*stream);
    const Position after = submit(stream, Task(TaskKind::kNothing));
    if (after.stream == nullptr) return;
    const Unobserved unobserved;
    wait_for(after, kNever);
    check::attribute_accesses(after, what, where, accesses, count);
  });
}

}  // extern "C"
