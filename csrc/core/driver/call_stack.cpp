#include "driver/call_stack.h"

#include <deque>
#include <mutex>
#include <set>

#include "driver/checking.h"

namespace ascendrt {
namespace {

struct Registry {
  std::mutex mutex;
  std::multiset<int> depths{0};
  std::deque<CallStack> stacks;
  std::set<std::string> texts;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

thread_local const CallStack* current = nullptr;

}  // namespace

std::atomic<int> call_stack_depth{0};

void request_call_stacks(int depth) {
  const std::lock_guard lock(registry().mutex);
  registry().depths.insert(depth);
  call_stack_depth.store(*registry().depths.rbegin());
}

void withdraw_call_stacks(int depth) {
  const std::lock_guard lock(registry().mutex);
  registry().depths.erase(registry().depths.find(depth));
  call_stack_depth.store(*registry().depths.rbegin());
}

const CallStack* keep_call_stack(std::vector<Frame> frames) {
  std::string where;
  if (!frames.empty()) where = frames[0].file + ":" + std::to_string(frames[0].line);
  const std::lock_guard lock(registry().mutex);
  return &registry().stacks.emplace_back(CallStack{std::move(frames), std::move(where)});
}

void set_call_stack(const CallStack* stack) {
  current = stack;
  check::name_caller(stack->where.empty() ? nullptr : stack->where.c_str());
}

const CallStack* current_call_stack() {
  return call_stack_depth.load(std::memory_order_relaxed) != 0 ? current : nullptr;
}

const char* intern(const std::string& text) {
  const std::lock_guard lock(registry().mutex);
  return registry().texts.insert(text).first->c_str();
}

}  // namespace ascendrt
