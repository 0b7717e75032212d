// Where in the Python program the current call was made. The binding notes it on the way in,
// so that nothing in the core has to take the GIL to find out.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

namespace ascendrt {

struct Frame {
  std::string file;
  std::string function;
  uint32_t line = 0;
};

// Lives for ever. There is one for each distinct path through the program.
struct CallStack {
  std::vector<Frame> frames;  // innermost first
  std::string where;          // "file:line" of the innermost
};

// How many frames the binding should note; 0 while nobody asks.
extern std::atomic<int> call_stack_depth;

// Requests are counted: pair each with a withdrawal of the same depth.
void request_call_stacks(int depth);
void withdraw_call_stacks(int depth);

const CallStack* keep_call_stack(std::vector<Frame> frames);
void set_call_stack(const CallStack* stack);

// Null while nobody asks, and on a thread that has noted none.
const CallStack* current_call_stack();

// A copy of `text` that lives for ever; equal texts share one.
const char* intern(const std::string& text);

}  // namespace ascendrt
