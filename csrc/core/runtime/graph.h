// Work that was captured once, to be replayed.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>
#include <vector>

#include "runtime/resource.h"
#include "runtime/stream.h"

namespace ascendrt {

class ReplayStreams;

// Looks after a graph's temporaries; memory/graph_pool.cpp has the implementation.
class GraphMemory {
 public:
  virtual ~GraphMemory() = default;

  // The events of the capture say which of its work comes before which.
  virtual void note_record(const void* event, const Stream& stream) = 0;
  virtual void note_wait(const void* event, const Stream& stream) = 0;
  virtual Status end() = 0;

  // Whether launches must go through replay(), which calls `execute` in a submission of its own.
  virtual bool orders_replays() const = 0;
  virtual Status replay(Stream& stream, const std::function<Status(Submission&)>& execute) = 0;
};

// Keeps all that it captured alive, except for the temporaries that its GraphMemory looks after.
class Graph : public Resource {
 public:
  // Captures in relaxed mode. Every capture must be closed by end() or discard().
  static Status begin(Stream& stream, Ref<Graph>* graph, std::unique_ptr<GraphMemory> memory = {});
  // Until end(), the stream's launches replace those of `group`. The graph only keeps what they
  // use.
  static Status begin_update(Stream& stream, aclrtTaskGrp group, Ref<Graph>* graph);
  Status end();
  void discard();
  ~Graph() override;

  Status launch(Stream& stream);

  // The rest is for streams, events and callbacks.

  uint64_t id() const { return id_; }
  GraphMemory* memory() const { return memory_.get(); }
  static Ref<Graph> find_open(uint64_t id);
  void keep(Resource& resource);
  void note_launch(const char* kernel);

  // For captured work that finds its operands only when it runs: each launch calls `use`.
  void on_launch(std::function<Status(Submission&)> use);

  // `enter` makes the runtime capture `stream`, whose submission lock the caller holds.
  Status enlist(Stream& stream, const std::function<Status()>& enter);

  // Gives the ReplayStreams that an earlier call was given. The first call gives null.
  std::shared_ptr<ReplayStreams> share_replay_streams(std::shared_ptr<ReplayStreams> offered);

  // What it keeps alive, once the capture has ended.
  const std::vector<Ref<Resource>>& resources() const { return resources_; }

 private:
  explicit Graph(Stream& origin);
  static Status open(Stream& stream, Ref<Graph> made, Ref<Graph>* graph);
  Status close_capture();
  Status submit(Stream& stream, const char* name);
  Status execute(Submission& submission, const char* name);

  const uint64_t id_;
  Device& device_;
  aclrtContext context_;
  aclmdlRI handle_ = nullptr;
  aclrtTaskGrp updated_ = nullptr;
  std::unique_ptr<GraphMemory> memory_;
  std::atomic<const char*> name_{nullptr};  // set once the graph can be launched

  std::mutex mutex_;                  // a leaf; the members below are fixed once capture has ended
  std::vector<Ref<Stream>> streams_;  // the origin first
  std::unordered_set<Resource*> known_;
  std::vector<Ref<Resource>> resources_;
  std::vector<const char*> kernels_;
  std::vector<std::function<Status(Submission&)>> late_uses_;
  std::shared_ptr<ReplayStreams> replay_streams_;
};

size_t graph_count();

}  // namespace ascendrt
