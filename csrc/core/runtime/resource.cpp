#include "runtime/resource.h"

#include <algorithm>

#include "driver/checking.h"
#include "runtime/graph.h"
#include "runtime/loans.h"
#include "runtime/stream.h"
#include "runtime/stream_registry.h"

namespace ascendrt {
namespace {

constexpr size_t kLeastCrowd = 64;

struct Deferred {
  std::mutex mutex;
  std::vector<Resource*> resources;
  std::atomic<size_t> count{0};
  std::atomic<size_t> crowd{kLeastCrowd};
};

Deferred& deferred() {
  static auto* const instance = new Deferred;
  return *instance;
}

void destroy(Resource* resource) {
  const check::Polling polling;
  delete resource;
}

// One mark for each stream that a dropped resource waits for.
std::vector<Mark> awaited_marks() {
  std::vector<Mark> awaited;
  const std::lock_guard lock(deferred().mutex);
  for (const Resource* resource : deferred().resources) {
    resource->uses.for_each([&awaited](const Mark& mark) {
      if (mark.done()) return;
      for (Mark& known : awaited) {
        if (known.timeline != mark.timeline) continue;
        known.sequence = std::max(known.sequence, mark.sequence);
        return;
      }
      awaited.push_back(mark);
    });
  }
  return awaited;
}

class BorrowedMemory : public Allocation {
 public:
  const void* foreign_owner() const override { return owner.get(); }

  std::shared_ptr<void> owner;
};

}  // namespace

std::vector<Mark> Uses::marks() const {
  std::vector<Mark> all;
  for_each([&all](const Mark& mark) { all.push_back(mark); });
  return all;
}

bool Uses::advance_other(const Mark& mark) {
  Others* others = others_.load(std::memory_order_acquire);
  if (others == nullptr) return false;
  const std::lock_guard lock(others->lock);
  for (Mark& known : others->marks) {
    if (known.timeline != mark.timeline) continue;
    known.sequence = mark.sequence;
    return true;
  }
  return false;
}

void Uses::add(const Mark& mark) {
  Timeline* no_home = nullptr;
  if (home_.compare_exchange_strong(no_home, mark.timeline)) {
    home_sequence_.store(mark.sequence, std::memory_order_release);
    return;
  }
  Others* others = others_.load(std::memory_order_acquire);
  if (others == nullptr) {
    auto made = std::make_unique<Others>();
    if (others_.compare_exchange_strong(others, made.get())) others = made.release();
  }
  const std::lock_guard lock(others->lock);
  const auto of_gone_stream = [](const Mark& old) {
    return old.sequence <= old.timeline->inherited.load();
  };
  auto& marks = others->marks;
  marks.erase(std::remove_if(marks.begin(), marks.end(), of_gone_stream), marks.end());
  marks.push_back(mark);
}

Status Resource::use_in_capture(Submission& submission) {
  submission.capture()->keep(*this);
  return kOk;
}

void Resource::dispose() {
  if (uses.idle() && may_call_runtime()) return destroy(this);
  const std::lock_guard lock(deferred().mutex);
  deferred().resources.push_back(this);
  deferred().count.store(deferred().resources.size());
}

Allocation* borrow_memory(void* data, size_t size, std::shared_ptr<void> owner) {
  collect_if_crowded();
  auto* memory = new BorrowedMemory;
  memory->data = static_cast<char*>(data);
  memory->size = size;
  memory->owner = std::move(owner);
  return memory;
}

void check::tell_of_free(const Allocation& block) {
  std::vector<void*> streams;
  block.uses.for_each([&streams](const Mark& mark) {
    if (!mark.done() && !mark.timeline->is_graph_pool) streams.push_back(Stream::of(mark).handle());
  });
  api().ascendrtCheckBlockFree(block.data, streams.data(), streams.size());
}

Status wait_for_uses(Resource& resource) {
  ASCENDRT_TRY(ensure_usable());
  if (resource.open_captures.load() != 0) {
    return fail(kRuntimeError,
                "the buffer is used by a graph that is still being captured, and nothing of that "
                "has run: pass stream=, or make this call after the capture");
  }
  resource.used_by_host.store(true, std::memory_order_relaxed);
  const std::vector<Mark> marks = resource.uses.marks();
  for (const Mark& mark : marks) ASCENDRT_TRY(Stream::of(mark).verify(mark.sequence, {}));
  for (const Mark& mark : marks) {
    if (mark.sequence > mark.timeline->inherited.load()) {
      ASCENDRT_TRY(Stream::of(mark).failures().take());
    }
  }
  collect();
  return check::take_report();
}

void collect() {
  collect_streams(/*poll=*/false);
  collect_loans();
  if (deferred().count.load(std::memory_order_relaxed) == 0 || !may_call_runtime()) return;
  std::vector<Resource*> idle;
  {
    const std::lock_guard lock(deferred().mutex);
    auto& all = deferred().resources;
    const auto first_idle =
        std::partition(all.begin(), all.end(), [](Resource* one) { return !one->uses.idle(); });
    idle.assign(first_idle, all.end());
    all.erase(first_idle, all.end());
    deferred().count.store(all.size());
    deferred().crowd.store(kLeastCrowd + 2 * all.size());
  }
  for (Resource* resource : idle) destroy(resource);
}

void poll_and_collect() {
  if (!may_call_runtime()) return;
  collect_streams(/*poll=*/true);
  for (const Mark& mark : awaited_marks()) mark.poll();
  poll_loans();
  collect();
}

void collect_if_crowded() {
  if (deferred().count.load() >= deferred().crowd.load() || loans_are_crowded()) poll_and_collect();
}

size_t deferred_count() { return deferred().count.load() + listed_loan_count(); }

}  // namespace ascendrt
