// What a block needs of its own while it is suspended: a stack and a unified buffer.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>

namespace ascendrt::host {

// A core's other local memories lie in this many bytes below its unified buffer.
constexpr size_t kCubeBytes = size_t{788} << 10;

// Memory between two guard pages, kept for ever. Gives null if there is none to be had.
uint8_t* map_fenced(size_t size);

class Fiber {
 public:
  // From a pool; null if there is no memory for another. `body` runs at the first resume.
  static Fiber* take(void (*body)(void*), void* argument);
  // Back to the pool, once `body` has returned.
  void give_back();
  // After a jump from the signal stack, AddressSanitizer still guards the frames that it left.
  void forget_frames();

  // Runs the fiber, always on one thread, until it suspends. Gives false once it has ended.
  bool resume();
  // Called on the fiber.
  void suspend();

  uint8_t* unified_buffer() const { return unified_buffer_; }

 private:
  static void enter(unsigned high, unsigned low);
  void begin(void (*body)(void*), void* argument);
  void arrived();

  ucontext_t own_ = {};
  ucontext_t caller_ = {};
  uint8_t* stack_ = nullptr;
  uint8_t* unified_buffer_ = nullptr;
  void (*body_)(void*) = nullptr;
  void* argument_ = nullptr;
  bool ended_ = false;
  Fiber* next_free_ = nullptr;
  // What the sanitizers need to follow a switch.
  [[maybe_unused]] void* own_state_ = nullptr;
  [[maybe_unused]] void* caller_state_ = nullptr;
  [[maybe_unused]] const void* caller_stack_ = nullptr;
  [[maybe_unused]] size_t caller_stack_size_ = 0;
};

}  // namespace ascendrt::host
