#include "driver/raw_call.h"

#include <cstring>
#include <type_traits>
#include <utility>

#include "abi/layouts.h"

namespace ascendrt {
namespace {

template <typename Value>
Value from_word(uint64_t word) {
  if constexpr (std::is_class_v<Value>) {
    return *reinterpret_cast<const Value*>(word);
  } else if constexpr (std::is_pointer_v<Value>) {
    return reinterpret_cast<Value>(word);
  } else if constexpr (std::is_same_v<Value, float>) {
    float value = 0;
    std::memcpy(&value, &word, sizeof value);
    return value;
  } else {
    return static_cast<Value>(word);
  }
}

template <typename Result, typename... Parameters, size_t... kAt>
uint64_t call_with(Result (*entry)(Parameters...), [[maybe_unused]] const uint64_t* words,
                   std::index_sequence<kAt...> /*places*/) {
  uint64_t word = 0;
  if constexpr (std::is_void_v<Result>) {
    entry(from_word<Parameters>(words[kAt])...);
  } else {
    const Result result = entry(from_word<Parameters>(words[kAt])...);
    std::memcpy(&word, static_cast<const void*>(&result), sizeof(Result));
  }
  return word;
}

template <typename Result, typename... Parameters>
uint64_t call_entry(Result (*entry)(Parameters...), const uint64_t* words) {
  return call_with(entry, words, std::index_sequence_for<Parameters...>());
}

#define ASCENDRT_CALL(result, name, parameters, arguments) \
  [](const uint64_t* words) { return call_entry(api().name, words); },
constexpr RawCall kCalls[] = {ASCENDRT_FUNCTIONS(ASCENDRT_CALL)};
#undef ASCENDRT_CALL

std::atomic<RawDispatch> raw_dispatch{nullptr};

[[gnu::noinline]] uint64_t dispatch(uint64_t first, uint64_t second, uint64_t third,
                                    uint64_t fourth, size_t handler) {
  const uint64_t words[] = {first, second, third, fourth};
  return raw_dispatch.load()(handler, words);
}

// On x86-64 and aarch64 these parameters are registers, so a caller may pass fewer, or narrower.
template <size_t kHandler>
uint64_t handle(uint64_t first, uint64_t second, uint64_t third, uint64_t fourth) {
  return dispatch(first, second, third, fourth, kHandler);
}

template <size_t... kHandlers>
uintptr_t address_of(size_t handler, std::index_sequence<kHandlers...> /*all*/) {
  static constexpr decltype(&handle<0>) kEntries[] = {handle<kHandlers>...};
  return reinterpret_cast<uintptr_t>(kEntries[handler]);
}

}  // namespace

RawCall raw_call(size_t index) { return kCalls[index]; }

void set_raw_dispatch(RawDispatch dispatch) { raw_dispatch.store(dispatch); }

uintptr_t raw_handler(size_t handler) {
  return address_of(handler, std::make_index_sequence<kRawHandlers>());
}

}  // namespace ascendrt
