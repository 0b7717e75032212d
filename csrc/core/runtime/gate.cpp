#include "runtime/gate.h"

#include <map>
#include <mutex>
#include <vector>

#include "driver/checking.h"

namespace ascendrt {
namespace {

constexpr size_t kWordsAtOnce = 512;

// Apart from the caching allocator, so that a gate does not disturb what a test counts.
struct Words {
  std::mutex mutex;
  std::map<Device*, std::vector<uint64_t*>> spare;
};

Words& words() {
  static auto* const instance = new Words;
  return *instance;
}

Status take_word(Device& device, uint64_t** word) {
  Binding binding;
  ASCENDRT_TRY(device.bind(binding));
  const std::lock_guard lock(words().mutex);
  std::vector<uint64_t*>& spare = words().spare[&device];
  if (spare.empty()) {
    const check::Polling ours;
    void* page = nullptr;
    ASCENDRT_TRY(ASCENDRT_CALL(aclrtMalloc, &page, kWordsAtOnce * sizeof(uint64_t),
                               ACL_MEM_MALLOC_HUGE_FIRST));
    for (size_t at = 0; at < kWordsAtOnce; ++at) spare.push_back(static_cast<uint64_t*>(page) + at);
  }
  *word = spare.back();
  spare.pop_back();
  return kOk;
}

}  // namespace

Status Gate::hold(Stream& stream, Ref<Gate>* gate) {
  collect_if_crowded();
  uint64_t* word = nullptr;
  ASCENDRT_TRY(take_word(stream.device(), &word));
  auto made = Ref<Gate>::adopt(new Gate(stream.device(), word));
  ASCENDRT_TRY(made->store(0));
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  ASCENDRT_TRY(submission.use(*made));
  ASCENDRT_TRY(
      ASCENDRT_CALL(aclrtValueWait, word, 1, ACL_STREAM_WAIT_VALUE_EQ, submission.handle()));
  if (submission.capture() == nullptr && stream.first_gate_.load() == nullptr) {
    made->stream_ = &stream;
    stream.first_gate_.store(made.get());
    stream.room_.store(Stream::kQueueTasks - 1);
    // Room is kept for the largest submission, a replay with callbacks, to begin in the last place.
    submission.count_more_on_cann(kMoreForReplay + 1 + kMoreForCallback);
  }
  submission.count_more_on_cann(kMoreForGate);
  *gate = std::move(made);
  return kOk;
}

void Gate::leave_stream() {
  const Gate* self = this;
  if (stream_ != nullptr) stream_->first_gate_.compare_exchange_strong(self, nullptr);
}

Gate::~Gate() {
  leave_stream();
  const std::lock_guard lock(words().mutex);
  words().spare[&device_].push_back(word_);
}

Status Gate::open() {
  ASCENDRT_TRY(store(1));
  leave_stream();
  return kOk;
}

// Allowed inside a callback, as a synchronous copy waits for no stream. It orders nothing for
// the checker: a gate only chooses which of the possible orders a test sees.
Status Gate::store(uint64_t value) {
  if (in_forked_child()) return ensure_usable();
  const check::Polling ours;
  Binding binding;
  ASCENDRT_TRY(binding.bind(device_.context()));
  return ASCENDRT_CALL(aclrtMemcpy, word_, sizeof value, &value, sizeof value,
                       ACL_MEMCPY_HOST_TO_DEVICE);
}

}  // namespace ascendrt
