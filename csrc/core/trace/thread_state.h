// What the tracer keeps for each thread. It is one object, because finding a thread-local
// variable of a shared library costs a call, and a traced launch needs most of these.
#pragma once

#include <cstdint>
#include <utility>

namespace ascendrt::trace {

struct Tally;

struct CachedText {
  const void* key;
  uint64_t serial;
  uint32_t id;
};

struct CachedName {
  const void* handle;
  uint64_t key;
  uint64_t generation;
  const char* name;
};

struct ThreadState {
  uint32_t process;
  uint32_t thread;  // 0 until the first event, and after a fork
  bool untraced;
  bool in_hook;
  int16_t known_device;      // that of `known_stream`
  int32_t known_id;          // likewise; negative if the runtime gave none
  const void* known_stream;  // null outside a SubmissionScope
  Tally* tally;
  CachedText texts[64];
  CachedName names[64];
};

extern __thread ThreadState thread_state;

inline ThreadState& this_thread() {
  ThreadState* address = &thread_state;
  asm("" : "+r"(address));  // or the compiler finds it anew for each use
  return *address;
}

// While one exists, this thread's calls pass through the wrappers unseen. Every wrapper holds
// one, so a call counts once however many layers of the runtime it goes through.
class Untraced {
 public:
  explicit Untraced(bool on = true)
      : thread_(this_thread()), was_on_(std::exchange(thread_.untraced, on)) {}
  Untraced(const Untraced&) = delete;
  Untraced& operator=(const Untraced&) = delete;
  ~Untraced() { thread_.untraced = was_on_; }

  bool is_nested() const { return was_on_; }
  ThreadState& thread() const { return thread_; }

 private:
  ThreadState& thread_;
  bool was_on_;
};

}  // namespace ascendrt::trace
