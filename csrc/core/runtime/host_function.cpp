#include "runtime/host_function.h"

#include <unistd.h>

#include "runtime/graph.h"

namespace ascendrt {
namespace {

struct HostFunction : Resource {
  Status (*function)(void*) = nullptr;
  std::shared_ptr<void> data;
  Stream* stream = nullptr;
  Graph* graph = nullptr;  // which then owns this
};

void run(void* argument) {
  auto* call = static_cast<HostFunction*>(argument);
  const CallbackScope scope;
  try {
    if (call->function(call->data.get()) != kOk) {
      Stream* stream = call->graph != nullptr ? call->graph->running_on() : call->stream;
      stream->failures().keep(std::move(last_error()));
    }
    if (call->graph == nullptr) delete call;
  } catch (...) {
    // An exiting interpreter ends, by unwinding it, a thread that asks for its lock. The
    // runtime's frames above this one cannot take that.
    for (;;) pause();
  }
}

}  // namespace

Status call_on_stream(Stream& stream, Status (*function)(void*), std::shared_ptr<void> data) {
  auto call = Ref<HostFunction>::adopt(new HostFunction);
  call->function = function;
  call->data = std::move(data);
  call->stream = &stream;
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  Graph* graph = call->graph = submission.capture();
  if (graph != nullptr) graph->keep(*call);
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtLaunchHostFunc, submission.handle(), run, call.get()));
  if (graph == nullptr) call.detach();  // run() deletes it
  return kOk;
}

}  // namespace ascendrt
