// Random allocations, frees, held streams and captures, with the allocator's invariants checked
// after each step. The seeds are fixed, and one thread does all of it.
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "memory/caching_allocator.h"
#include "memory/graph_pool.h"
#include "runtime/gate.h"

namespace ascendrt {
namespace {

constexpr unsigned kSeeds = 6;
constexpr int kSteps = 1500;
constexpr size_t kStreams = 3;

void ok(Status status, int line = __builtin_LINE()) {
  if (status == kOk) return;
  std::fprintf(stderr, "line %d: %s\n", line, describe(last_error()).c_str());
  std::_Exit(1);
}

class Scenario {
 public:
  Scenario(Device& device, unsigned seed) : seed_(seed), random_(seed) {
    PoolOptions options;
    options.slack = seed % 2 == 0 ? 0.02 : 0;
    allocator_ = CachingAllocator::create(device, options);
    for (Ref<Stream>& stream : streams_) ok(Stream::create(device, &stream));
  }

  void run() {
    for (step_ = 0; step_ < kSteps; ++step_) {
      step();
      check();
    }
    for (size_t at = 0; at < kStreams; ++at) finish(at);
    live_.clear();
    graph_.reset();
    ok(allocator_->empty_cache());
    check();
    if (allocator_->stats().reserved != 0) ok(fail(kRuntimeError, "memory is left"));
    allocator_->close();
  }

 private:
  size_t below(size_t bound) { return random_() % bound; }

  void check() {
    const char* problem = allocator_->validate();
    if (problem == nullptr) return;
    std::fprintf(stderr, "seed %u, step %d: this does not hold: %s\n", seed_, step_, problem);
    std::_Exit(1);
  }

  Ref<Allocation> allocate(Stream* stream) {
    const auto size = static_cast<size_t>(std::exp2(static_cast<double>(below(2600)) / 100));
    Allocation* block = nullptr;
    ok(allocator_->allocate(size, stream, &block));
    return Ref<Allocation>::adopt(block);
  }

  void finish(size_t at) {
    if (gates_.at(at)) ok(gates_.at(at)->open());
    gates_.at(at).reset();
    ok(streams_.at(at)->synchronize());
  }

  void capture(Stream& stream) {
    ok(begin_capture(stream, pool_, &graph_));
    std::array<Ref<Allocation>, 3> temporaries;
    for (int count = 0; count < 10; ++count) {
      Ref<Allocation>& slot = temporaries.at(below(temporaries.size()));
      slot = allocate(&stream);
      ok(stream.record_use(*slot));
      check();
    }
    ok(graph_->end());
  }

  void step() {
    const size_t at = below(kStreams);
    Stream& stream = *streams_.at(at);
    const size_t choice = below(200);
    if (live_.empty() || (choice < 80 && live_.size() < 60)) {
      // An allocation may wait for its own stream, so a held one is not named.
      live_.push_back(allocate(gates_.at(at) || below(2) == 0 ? nullptr : &stream));
    } else if (choice < 140) {
      std::swap(live_[below(live_.size())], live_.back());
      live_.pop_back();
    } else if (choice < 180) {
      Allocation& block = *live_[below(live_.size())];
      if (block.uses.inherited().done()) ok(stream.record_use(block));
    } else if (choice < 186) {
      if (!gates_.at(at)) ok(Gate::hold(stream, &gates_.at(at)));
    } else if (choice < 196) {
      finish(at);
    } else if (choice < 198) {
      ok(allocator_->empty_cache());
    } else {
      capture(stream);
    }
  }

  const unsigned seed_;
  int step_ = 0;
  std::mt19937 random_;
  std::shared_ptr<CachingAllocator> allocator_;
  std::shared_ptr<GraphPool> pool_ = create_graph_pool();
  std::array<Ref<Stream>, kStreams> streams_;
  std::array<Ref<Gate>, kStreams> gates_;
  Ref<Graph> graph_;
  std::vector<Ref<Allocation>> live_;
};

}  // namespace
}  // namespace ascendrt

int main() {
  using namespace ascendrt;
  Device* device = nullptr;
  ok(Device::open(0, &device));
  for (unsigned seed = 1; seed <= kSeeds; ++seed) Scenario(*device, seed).run();
  std::puts("allocator_invariants: all hold");
}
