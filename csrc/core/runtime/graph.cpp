#include "runtime/graph.h"

#include <algorithm>
#include <map>

#include "driver/call_stack.h"
#include "driver/settings.h"
#include "runtime/event.h"

namespace ascendrt {
namespace {

constexpr size_t kMostNamedKernels = 8;

struct OpenCaptures {
  std::mutex mutex;
  std::map<uint64_t, Ref<Graph>> graphs;
};

OpenCaptures& open_graphs() {
  static auto* const instance = new OpenCaptures;
  return *instance;
}

std::atomic<uint64_t> next_id{1};
std::atomic<size_t> live_graphs{0};

}  // namespace

Graph::Graph(Stream& origin)
    : id_(next_id.fetch_add(1)), device_(origin.device()), context_(origin.context_) {
  live_graphs.fetch_add(1);
}

Graph::~Graph() {
  if (handle_ != nullptr) {
    release_in(context_, "aclmdlRIDestroy", [this] { return api().aclmdlRIDestroy(handle_); });
  }
  live_graphs.fetch_sub(1);
}

Status Graph::begin(Stream& stream, Ref<Graph>* graph, std::unique_ptr<GraphMemory> memory) {
  poll_and_collect();  // each live graph holds a stream id
  auto made = Ref<Graph>::adopt(new Graph(stream));
  made->memory_ = std::move(memory);
  return open(stream, std::move(made), graph);
}

Status Graph::begin_update(Stream& stream, aclrtTaskGrp group, Ref<Graph>* graph) {
  auto made = Ref<Graph>::adopt(new Graph(stream));
  made->updated_ = group;
  return open(stream, std::move(made), graph);
}

Status Graph::open(Stream& stream, Ref<Graph> made, Ref<Graph>* graph) {
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  ASCENDRT_TRY(made->enlist(stream, [&stream, group = made->updated_] {
    if (group != nullptr)
      return ASCENDRT_CALL(aclmdlRICaptureTaskUpdateBegin, stream.handle(), group);
    return ASCENDRT_CALL(aclmdlRICaptureBegin, stream.handle(), ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
  }));
  const std::lock_guard lock(open_graphs().mutex);
  open_graphs().graphs[made->id_] = made;
  *graph = std::move(made);
  return kOk;
}

Status Graph::enlist(Stream& stream, const std::function<Status()>& enter) {
  const std::lock_guard fence_lock(stream.fence_mutex_);
  // During capture neither a wait nor an event can tell of the earlier work, so it is fenced
  // now. The fence also covers the submission that the caller has open.
  const uint64_t sequence = stream.submitted.load() + 1;
  if (!stream.is_capturing()) {
    stream.submitted.store(sequence);
    aclrtEvent fence = nullptr;
    ASCENDRT_TRY(stream.cover_with_fence(sequence, &fence));
  }
  ASCENDRT_TRY(enter());
  stream.capture_.store(this);
  const std::lock_guard lock(mutex_);
  streams_.emplace_back(&stream);
  return kOk;
}

Ref<Graph> Graph::find_open(uint64_t id) {
  if (id == 0) return {};
  const std::lock_guard lock(open_graphs().mutex);
  const auto found = open_graphs().graphs.find(id);
  return found != open_graphs().graphs.end() ? found->second : Ref<Graph>();
}

void Graph::keep(Resource& resource) {
  const std::lock_guard lock(mutex_);
  if (!known_.insert(&resource).second) return;
  resources_.emplace_back(&resource);
  resource.open_captures.fetch_add(1);
  resource.note_held_by_graph();
}

void Graph::note_launch(const char* kernel) {
  const std::lock_guard lock(mutex_);
  const bool known = std::find(kernels_.begin(), kernels_.end(), kernel) != kernels_.end();
  if (!known && kernels_.size() <= kMostNamedKernels) kernels_.push_back(kernel);
}

void Graph::on_launch(std::function<Status(Submission&)> use) {
  const std::lock_guard lock(mutex_);
  late_uses_.push_back(std::move(use));
}

std::shared_ptr<ReplayStreams> Graph::share_replay_streams(std::shared_ptr<ReplayStreams> offered) {
  const std::lock_guard lock(mutex_);
  if (replay_streams_ != nullptr) return replay_streams_;
  replay_streams_ = std::move(offered);
  return nullptr;
}

Status Graph::close_capture() {
  ASCENDRT_TRY(ensure_usable());
  Ref<Graph> open;
  {
    const std::lock_guard lock(open_graphs().mutex);
    auto node = open_graphs().graphs.extract(id_);
    if (node.empty()) return fail(kValueError, "the graph is not being captured");
    open = std::move(node.mapped());
  }
  std::vector<Ref<Stream>> streams;
  {
    const std::lock_guard lock(mutex_);
    streams.swap(streams_);
  }
  Status status = kOk;
  for (const Ref<Stream>& stream : streams) {
    const std::lock_guard submission_lock(stream->submission_mutex_);
    const std::lock_guard fence_lock(stream->fence_mutex_);
    if (stream.get() == streams.front().get()) {
      Binding binding;
      status = binding.bind(context_);
      if (status == kOk) {
        status = updated_ != nullptr
                     ? ASCENDRT_CALL(aclmdlRICaptureTaskUpdateEnd, stream->handle())
                     : ASCENDRT_CALL(aclmdlRICaptureEnd, stream->handle(), &handle_);
      }
    }
    stream->capture_.store(nullptr);
  }
  if (status != kOk) handle_ = nullptr;
  for (const Ref<Resource>& resource : resources_) resource->open_captures.fetch_sub(1);
  known_.clear();
  if (memory_ == nullptr) return status;
  Error error = std::move(last_error());
  const Status ended = memory_->end();
  return status != kOk ? fail(std::move(error)) : ended;
}

Status Graph::end() {
  ASCENDRT_TRY(close_capture());
  std::string name = "graph(";
  for (size_t at = 0; at < kernels_.size(); ++at) {
    name.append(at == 0 ? "" : ", ").append(at < kMostNamedKernels ? kernels_[at] : "...");
  }
  name_.store(intern(name + ")"));
  return kOk;
}

// The caller has an error of its own to report, which matters more than any here.
void Graph::discard() {
  std::vector<Ref<Stream>> streams;
  {
    const std::lock_guard lock(mutex_);
    streams = streams_;
  }
  for (const Ref<Stream>& stream : streams) order_streams(*stream, *streams.front());
  close_capture();
}

Status Graph::launch(Stream& stream) {
  const char* name = name_.load();
  if (name == nullptr) return fail(kValueError, "the graph's capture has not ended");
  if (&stream.device() != &device_) {
    return fail(kValueError, "stream is of device " + std::to_string(stream.device().index()) +
                                 ", and the graph of device " + std::to_string(device_.index()));
  }
  ASCENDRT_TRY(submit(stream, name));
  return settings().launch_blocking && !stream.is_capturing() ? stream.synchronize() : kOk;
}

Status Graph::submit(Stream& stream, const char* name) {
  if (memory_ != nullptr && memory_->orders_replays()) {
    return memory_->replay(stream, [&](Submission& open) { return execute(open, name); });
  }
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  return execute(submission, name);
}

Status Graph::execute(Submission& submission, const char* name) {
  ASCENDRT_TRY(submission.use(*this));
  for (const Ref<Resource>& resource : resources_) ASCENDRT_TRY(submission.use(*resource));
  for (const auto& use : late_uses_) ASCENDRT_TRY(use(submission));
  ASCENDRT_TRY(ASCENDRT_CALL(aclmdlRIExecuteAsync, handle_, submission.handle()));
  submission.count_more_on_cann(kMoreForReplay);
  submission.note_launch(name);
  return kOk;
}

size_t graph_count() { return live_graphs.load(); }

}  // namespace ascendrt
