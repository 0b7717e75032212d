// Captured records and waits that reach outside their graph.
//
// Each has a helper stream, on which every execution queues an ordinary record or wait. A counter
// passes the signal between that stream and the graph's node.
#include <algorithm>

#include "host/api/events.h"
#include "host/queue/action.h"
#include "host/queue/capture.h"

using namespace ascendrt::host;

namespace {

struct Counts {
  std::atomic<uint64_t> signals{0};
  std::atomic<uint64_t> waits{0};
  uint64_t executions = 0;  // Under the graph's execute lock.
};

class Signal : public Action {
 public:
  explicit Signal(std::shared_ptr<Counts> counts) : Action("a record"), counts_(std::move(counts)) {
    signals = counts_.get();
  }
  const char* run() override {
    ++counts_->signals;
    wake_counter_waits(counts_.get());
    return nullptr;
  }

 private:
  std::shared_ptr<Counts> counts_;
};

class Wait : public Action {
 public:
  explicit Wait(std::shared_ptr<Counts> counts) : Action("a wait"), counts_(std::move(counts)) {
    observes = awaited = counts_.get();
  }
  const char* run() override {
    ++counts_->waits;
    return nullptr;
  }
  BranchState::State poll() override {
    return counts_->signals >= counts_->waits ? BranchState::State::kSatisfied
                                              : BranchState::State::kWaiting;
  }

 private:
  std::shared_ptr<Counts> counts_;
};

// It follows a replay, and counts for the graph's node if an abort has skipped that.
class CatchUp : public Action {
 public:
  CatchUp(std::shared_ptr<Counts> counts, EventUse use)
      : Action("a record"),
        counts_(std::move(counts)),
        use_(use),
        execution_(counts_->executions) {}
  ~CatchUp() override {
    std::atomic<uint64_t>& count = use_ == EventUse::kRecord ? counts_->signals : counts_->waits;
    uint64_t seen = count;
    while (seen < execution_ && !count.compare_exchange_weak(seen, execution_)) relax();
    wake_counter_waits(counts_.get());
  }

 private:
  std::shared_ptr<Counts> counts_;
  const EventUse use_;
  const uint64_t execution_;
};

void capture_external(aclrtEvent event, aclrtStream handle, EventUse use) {
  require(event, "event");
  Stream& stream = *own_stream(handle);
  const std::lock_guard hold(captures_lock);
  Graph& graph = graph_captured_by(stream);
  if (graph.root != &graph) fail(kUnsupported, "a conditional's body has no external events");
  require_external_use(event, use);
  GraphDetails& details = details_of(graph);
  auto& used = details.external_events;
  if (std::find(used.begin(), used.end(), event) != used.end()) {
    fail(kInvalid, "the graph uses that event externally already");
  }
  const auto helper = std::make_shared<HelperStream>(current_context());
  const auto counts = std::make_shared<Counts>();
  Task& node = graph.nodes[capture_node(graph, stream, Task(TaskKind::kNothing))].task;
  node = use == EventUse::kRecord ? task_of(std::make_unique<Signal>(counts))
                                  : task_of(std::make_unique<Wait>(counts));
  graph.nodes.back().type =
      use == EventUse::kRecord ? ACL_MODEL_RI_TASK_EVENT_RECORD : ACL_MODEL_RI_TASK_EVENT_WAIT;
  used.push_back(event);
  details.on_execute.emplace_back([=](StreamRef replaying, bool is_queued) {
    if (is_queued) {
      submit_action<CatchUp>(replaying, counts, use);
      return;
    }
    if (helper->handle() == nullptr)
      fail(ACL_ERROR_RT_MODEL_CONTEXT, "the graph's context has ended");
    const StreamRef outside = any_stream(helper->handle());
    ++counts->executions;
    if (use == EventUse::kRecord) submit_action<Wait>(outside, counts);
    use_event_for_graph(event, use, outside);
    if (use == EventUse::kWait) submit_action<Signal>(outside, counts);
  });
}

}  // namespace

aclError aclrtRecordEventWithFlag(aclrtEvent event, aclrtStream stream, uint32_t flag) {
  if (flag == ACL_EVENT_RECORD_DEFAULT) return aclrtRecordEvent(event, stream);
  return api(__func__, [&] {
    if (flag != ACL_EVENT_RECORD_EXTERNAL) fail(kAclInvalid, "the flag must be 0 or 1");
    capture_external(event, stream, EventUse::kRecord);
  });
}

aclError aclrtStreamWaitEventWithFlag(aclrtStream stream, aclrtEvent event, uint32_t timeout,
                                      uint32_t flag) {
  if (flag == ACL_EVENT_WAIT_DEFAULT && event != nullptr) {
    const auto seconds = static_cast<int32_t>(std::min<uint32_t>(timeout, INT32_MAX));
    return aclrtStreamWaitEventWithTimeout(stream, event, seconds);
  }
  return api(__func__, [&] {
    require(event, "event");
    if (flag != ACL_EVENT_WAIT_EXTERNAL) fail(kAclInvalid, "the flag must be 0 or 1");
    if (timeout != 0) fail(kAclInvalid, "an external wait takes no timeout");
    capture_external(event, stream, EventUse::kWait);
  });
}
