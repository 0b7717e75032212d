// What generated code needs to turn a kernel function into an AscendrtKernel. It includes no
// standard header, because it is part of every kernel's compile time.
#pragma once

#include "ascendrt/kernel_abi.h"

// AI CPU kernels and plain host files are ordinary C++.
#ifdef __CCE_AICORE__
#include "kernel_operator.h"
#endif

// This follows kernel_operator.h, which defines half.
#include "ascendrt/layout.h"

// The host device then treats the binary as the runtime treats an object without type records.
#ifdef ASCENDRT_NO_TYPE_RECORDS
extern "C" __attribute__((weak, visibility("default"))) const int ascendrt_no_type_records = 1;
#endif

namespace ascendrt::entry {

template <uint32_t... kIndex>
struct Indices {};
template <uint32_t kCount, uint32_t... kIndex>
struct Count : Count<kCount - 1, kCount - 1, kIndex...> {};
template <uint32_t... kIndex>
struct Count<0, kIndex...> : Indices<kIndex...> {};

// Where each parameter lies in the argument block.
template <uint32_t kParameters>
struct Layout {
  AscendrtParameter slots[kParameters + 1];
  uint32_t end;
};

template <uint32_t kCore, uint32_t kFlags, typename... Parameter>
constexpr Layout<sizeof...(Parameter)> lay_out() {
  constexpr uint32_t kSizes[] = {sizeof(Parameter)..., 0};
  constexpr uint32_t kAlignments[] = {alignof(Parameter)..., 0};
  Layout<sizeof...(Parameter)> layout{};
  layout.end = (kFlags & ASCENDRT_KERNEL_MIXED) != 0 ? sizeof(void*) : 0;
  for (uint32_t i = 0; i != sizeof...(Parameter); ++i) {
    const uint32_t natural = kAlignments[i] < 4 ? 4 : kAlignments[i];
    const uint32_t alignment = kCore == ASCENDRT_CORE_AICPU ? 1 : natural;
    layout.slots[i] = {(layout.end + alignment - 1) / alignment * alignment, kSizes[i]};
    layout.end = layout.slots[i].offset + kSizes[i];
  }
  return layout;
}

// A value from bytes that may be less aligned than its type, which may lack a default constructor.
template <typename T>
T load(const void* from) {
  alignas(T) unsigned char bytes[sizeof(T)];
  __builtin_memcpy(bytes, from, sizeof(T));
  return *reinterpret_cast<T*>(bytes);
}

template <typename T>
inline constexpr bool kIsReference = false;
template <typename T>
inline constexpr bool kIsReference<T&> = true;

template <typename... Parameter>
inline constexpr bool kIsOneAddress = false;
template <>
inline constexpr bool kIsOneAddress<void*> = true;
template <>
inline constexpr bool kIsOneAddress<const void*> = true;

template <auto kFunction, uint32_t kCore, uint32_t kFlags, typename Result, typename... Parameter>
class Kernel {
  static_assert(!(kIsReference<Parameter> || ...), "a kernel's parameter cannot be a reference");

 public:
  template <uint32_t kIndex>
  using Type = typename layout::Nth<kIndex, Parameter..., void>::Type;

  static constexpr auto kLayout = lay_out<kCore, kFlags, Parameter...>();

  static constexpr AscendrtKernel describe(const char* name, uint64_t tiling_key) {
    const uint32_t count = kTakesBlock ? 0 : sizeof...(Parameter);
    return {name,  run,    kLayout.slots, count, kTakesBlock ? 0 : kLayout.end,
            kCore, kFlags, tiling_key};
  }

 private:
  static constexpr bool kTakesBlock = kCore == ASCENDRT_CORE_AICPU && kIsOneAddress<Parameter...>;

  template <uint32_t... kIndex>
  static Result call([[maybe_unused]] const char* block, Indices<kIndex...> /*indices*/) {
    if constexpr (kTakesBlock) {
      return kFunction(const_cast<char*>(block));
    } else {
      return kFunction(load<Parameter>(block + kLayout.slots[kIndex].offset)...);
    }
  }

  static void run(const void* arguments) {
#ifdef __CCE_AICORE__
    device::BlockScope scope;
#endif
    const auto* block = static_cast<const char*>(arguments);
    constexpr uint32_t kResultKind = layout::Description<Result>::kCode & 0xFFU;
    if constexpr (kResultKind == layout::kSigned || kResultKind == layout::kUnsigned) {
      if (call(block, Count<sizeof...(Parameter)>{}) != Result{}) {
        ascendrtKernelFault(nullptr, 0, "the kernel returned a non-zero status");
      }
    } else {
      call(block, Count<sizeof...(Parameter)>{});
    }
  }
};

template <auto kFunction, uint32_t kCore, uint32_t kFlags, typename Result, typename... Parameter>
Kernel<kFunction, kCore, kFlags, Result, Parameter...> deduce(Result (*)(Parameter...));

template <auto kFunction, uint32_t kCore, uint32_t kFlags>
using KernelOf = decltype(deduce<kFunction, kCore, kFlags>(kFunction));

}  // namespace ascendrt::entry
