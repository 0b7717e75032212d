#include "runtime/host_function.h"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <map>

#include "runtime/graph.h"

namespace ascendrt {

// The runtime does not tell a graph's callback which launch it belongs to. So each launch of such a
// graph starts with a callback of ours, which notes the stream.
class ReplayStreams {
 public:
  void add(const Resource* callback) {
    const std::lock_guard lock(mutex_);
    due_[callback];
  }

  void start(Stream* stream) {
    const std::lock_guard lock(mutex_);
    for (auto& [callback, streams] : due_) {
      // If this stream's previous replay is still listed, it was aborted.
      streams.erase(std::remove(streams.begin(), streams.end(), stream), streams.end());
      streams.push_back(stream);
    }
  }

  // Gives the stream of the oldest replay that has not run `callback`, or null.
  Stream* take(const Resource* callback) {
    const std::lock_guard lock(mutex_);
    std::deque<Stream*>& streams = due_[callback];
    if (streams.empty()) return nullptr;
    Stream* stream = streams.front();
    streams.pop_front();
    return stream;
  }

 private:
  std::mutex mutex_;  // a leaf
  std::map<const Resource*, std::deque<Stream*>> due_;
};

namespace {

struct HostFunction : Resource {
  const void* foreign_owner() const override { return data.get(); }

  Status (*function)(void*) = nullptr;
  std::shared_ptr<void> data;
  Stream* stream = nullptr;
  std::shared_ptr<ReplayStreams> replays;  // It is set if a graph owns this.
};

struct ReplayStart {
  std::shared_ptr<ReplayStreams> replays;
  Stream* stream;
};

void run(void* argument) {
  auto* call = static_cast<HostFunction*>(argument);
  const CallbackScope scope;
  try {
    Stream* replaying = call->replays != nullptr ? call->replays->take(call) : nullptr;
    if (call->function(call->data.get()) != kOk) {
      (replaying != nullptr ? replaying : call->stream)->failures().keep(std::move(last_error()));
    }
    if (call->replays == nullptr) delete call;
  } catch (...) {
    // When the interpreter exits, it unwinds a thread that asks for the GIL. The runtime's frames
    // above this one cannot take that.
    for (;;) pause();
  }
}

void start_replay(void* argument) {
  const std::unique_ptr<ReplayStart> start(static_cast<ReplayStart*>(argument));
  start->replays->start(start->stream);
}

std::shared_ptr<ReplayStreams> watch_replays(Graph& graph) {
  auto replays = std::make_shared<ReplayStreams>();
  if (auto earlier = graph.share_replay_streams(replays)) return earlier;
  graph.on_launch([replays](Submission& launch) {
    if (launch.capture() != nullptr) return kOk;
    std::unique_ptr<ReplayStart> start(new ReplayStart{replays, &Stream::of(launch.mark())});
    ASCENDRT_TRY(ASCENDRT_CALL(aclrtLaunchHostFunc, launch.handle(), start_replay, start.get()));
    launch.count_more_on_cann(1 + kMoreForCallback);
    [[maybe_unused]] const ReplayStart* deleted_by_start_replay = start.release();
    return kOk;
  });
  return replays;
}

}  // namespace

Status call_on_stream(Stream& stream, Status (*function)(void*), std::shared_ptr<void> data) {
  auto call = Ref<HostFunction>::adopt(new HostFunction);
  call->function = function;
  call->data = std::move(data);
  call->stream = &stream;
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  Graph* graph = submission.capture();
  if (graph != nullptr) {
    call->replays = watch_replays(*graph);
    call->replays->add(call.get());
    graph->keep(*call);
  }
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtLaunchHostFunc, submission.handle(), run, call.get()));
  submission.count_more_on_cann(kMoreForCallback);
  if (graph == nullptr) call.detach();  // run() deletes it.
  return kOk;
}

}  // namespace ascendrt
