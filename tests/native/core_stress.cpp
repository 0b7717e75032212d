// Threads share streams, buffers and allocators of the core, over the host device, with no
// interpreter lock between them. Usage: core_stress KERNELS
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <random>
#include <thread>

#include "launch/kernel.h"
#include "launch/transfer.h"
#include "memory/caching_allocator.h"
#include "runtime/event.h"
#include "runtime/gate.h"
#include "runtime/graph.h"
#include "runtime/host_function.h"
#include "runtime/stream_registry.h"
#include "trace/recorder.h"

namespace ascendrt {
namespace {

constexpr int kThreads = 6;
constexpr int kSteps = 4000;
constexpr int kBlocks = 4;

void require(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "core_stress.cpp:%d: %s\n", line, describe(last_error()).c_str());
  std::_Exit(1);
}

void ok(Status status, int line = __builtin_LINE()) { require(status == kOk, line); }

Span span_of(const Ref<Allocation>& memory) { return {memory->data, memory.get(), true}; }

// What the threads of one device have in common.
struct Shared {
  Device* device = nullptr;
  Kernel add;
  Kernel fail;
  Ref<Stream> stream;
  Ref<Allocation> counters;
  std::atomic<int32_t> total{0};

  Ref<Allocation> filled(size_t count, int32_t value, Stream* on) const {
    Allocation* block = nullptr;
    ok(CachingAllocator::of(*device).allocate(count * sizeof value, on, &block));
    auto memory = Ref<Allocation>::adopt(block);
    const char* element = reinterpret_cast<const char*>(&value);
    ok(fill_memory(*device, span_of(memory), memory->size, element, sizeof value, on));
    return memory;
  }

  void launch_add(Stream& on, const Ref<Allocation>& memory, int32_t amount) const {
    Arguments arguments;
    add.start(arguments);
    arguments.append_pointer(reinterpret_cast<uintptr_t>(memory->data), memory.get());
    std::memcpy(arguments.append(sizeof amount, sizeof amount), &amount, sizeof amount);
    ok(add.finish(arguments));
    ok(add.launch(on, kBlocks, arguments, nullptr));
  }

  void expect(const Ref<Allocation>& memory, int32_t value, int line = __builtin_LINE()) const {
    std::array<int32_t, kBlocks> seen{};
    const Span host{reinterpret_cast<char*>(seen.data()), nullptr, false};
    ok(copy_memory(*device, host, span_of(memory), sizeof seen, nullptr), line);
    for (const int32_t one : seen) require(one == value, line);
  }

  Ref<Stream> new_stream() const {
    Ref<Stream> made;
    ok(Stream::create(*device, &made));
    return made;
  }
};

class Worker {
 public:
  Worker(Shared& shared, unsigned seed) : shared_(shared), random_(seed) {}

  void run() {
    for (int step = 0; step < kSteps; ++step) act(random_() % 100);
    shared_.expect(memory_, value_);
    ok(own_->synchronize());
    require(calls_ == expected_calls_);
  }

 private:
  void act(unsigned choice) {
    if (choice < 30) {
      shared_.launch_add(*shared_.stream, shared_.counters, 1);
      shared_.total += 1;
    } else if (choice < 60) {
      shared_.launch_add(*own_, memory_, 2);
      value_ += 2;
    } else if (choice < 75) {  // drops memory that queued work still uses
      value_ = static_cast<int32_t>(random_() % 100000);
      memory_ = shared_.filled(kBlocks + random_() % 5000, value_, own_.get());
    } else if (choice < 80) {  // takes memory on the shared stream, and first uses it on ours
      shared_.filled(300, 1, shared_.stream.get());
      Allocation* block = nullptr;
      ok(CachingAllocator::of(*shared_.device).allocate(1200, shared_.stream.get(), &block));
      const auto copy = Ref<Allocation>::adopt(block);
      ok(copy_memory(*shared_.device, span_of(copy), span_of(memory_), kBlocks * sizeof value_,
                     own_.get()));
      memory_ = copy;
    } else if (choice < 85) {  // drops a busy stream
      Ref<Stream> next = shared_.new_stream();
      ok(order_streams(*own_, *next));
      own_ = next;
    } else if (choice < 90) {
      shared_.expect(memory_, value_);
    } else if (choice < 93) {
      const auto count = [](void* calls) { return ++*static_cast<int*>(calls), kOk; };
      ok(call_on_stream(*own_, count, std::shared_ptr<void>(&calls_, [](void*) {})));
      ++expected_calls_;
    } else if (choice < 95) {
      replay();
    } else if (choice < 97) {
      ok(shared_.stream->synchronize());
    } else if (choice < 99) {
      fault();
    } else {
      ok(CachingAllocator::of(*shared_.device).empty_cache());
    }
  }

  void replay() {
    Ref<Gate> gate;
    Ref<Graph> graph;
    ok(Gate::hold(*own_, &gate));
    ok(Graph::begin(*own_, &graph));
    shared_.launch_add(*own_, memory_, 5);
    ok(graph->end());
    ok(graph->launch(*own_));
    value_ += 5;
    graph.reset();
    ok(gate->open());
  }

  void fault() {
    const Ref<Stream> doomed = shared_.new_stream();
    Arguments arguments;
    shared_.fail.start(arguments);
    ok(shared_.fail.finish(arguments));
    ok(shared_.fail.launch(*doomed, 1, arguments, nullptr));
    require(doomed->synchronize() == kKernelError);
  }

  Shared& shared_;
  std::minstd_rand random_;
  Ref<Stream> own_ = shared_.new_stream();
  int32_t value_ = 0;
  Ref<Allocation> memory_ = shared_.filled(kBlocks, 0, nullptr);
  int calls_ = 0;
  int expected_calls_ = 0;
};

// Overlapping traces come and go, and are read, while the workers run.
void trace_until(const std::atomic<bool>& done) {
  trace::Session* earlier = nullptr;
  for (int turn = 0; !done.load(); ++turn) {
    const std::shared_ptr<trace::Log> log = trace::Log::create({1000, 0, turn % 4 == 0}, -1);
    trace::Session* session = nullptr;
    // Calls that block keep their traces' places for a while.
    const bool started = trace::start(log, {}, &session) == kOk;
    if (earlier != nullptr) trace::stop(earlier);
    earlier = started ? session : nullptr;
    usleep(2000);
    for (uint64_t at = 0; at < log->size(); ++at) {
      const trace::Record* record = log->at(at);
      if (record == nullptr || record->call.kind != trace::Kind::kLaunch) continue;
      const std::string_view name = log->text(record->call.name);
      require(name == "add" || name == "fail");
    }
  }
  if (earlier != nullptr) trace::stop(earlier);
}

void stress(const std::string& image) {
  std::array<Shared, 2> devices;
  for (int32_t index = 0; index < 2; ++index) {
    Shared& shared = devices.at(index);
    Ref<Binary> binary;
    ok(Device::open(index, &shared.device));
    ok(Binary::load(*shared.device, image, kVectorCore, "the kernels", &binary));
    ok(Kernel::find(*binary, "add", "add", false, &shared.add));
    ok(Kernel::find(*binary, "fail", "fail", false, &shared.fail));
    shared.stream = shared.new_stream();
    shared.counters = shared.filled(kBlocks, 0, nullptr);
  }
  std::array<std::thread, kThreads> threads;
  for (unsigned at = 0; at < kThreads; ++at) {
    threads.at(at) = std::thread([&devices, at] { Worker(devices.at(at % 2), at + 1).run(); });
  }
  std::atomic<bool> done{false};
  std::thread tracer([&done] { trace_until(done); });
  for (std::thread& thread : threads) thread.join();
  done.store(true);
  tracer.join();
  for (Shared& shared : devices) {
    shared.expect(shared.counters, shared.total);
    shared.counters.reset();
    shared.stream.reset();
    ok(shared.device->synchronize({}));
    require(CachingAllocator::of(*shared.device).stats().blocks == 0);
  }
  require(stream_count() + event_count() + graph_count() + deferred_count() == 0);
}

}  // namespace
}  // namespace ascendrt

int main(int count, char** words) {
  ascendrt::require(count == 2);
  std::ifstream file(words[1], std::ios::binary);
  ascendrt::stress(std::string(std::istreambuf_iterator<char>(file), {}));
  std::puts("core_stress: all results are right");
}
