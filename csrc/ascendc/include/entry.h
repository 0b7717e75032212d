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

// A file that is compiled for both kinds of core has one of these for each kernel, and then zeros.
struct Sides {
  enum Work : uint64_t { kNone, kVector, kCube, kBoth };
  void (*vector)(const void*);
  void (*cube)(const void*);
  Work work;
};

// Gives a kernel its cube side. One that declares no type takes it from the work that it does.
inline void pair(AscendrtKernel& kernel, const Sides* sides) {
  while (sides->vector != nullptr && sides->vector != kernel.entry) ++sides;
  if ((kernel.flags & ASCENDRT_KERNEL_TYPED) == 0 && sides->work != Sides::kNone) {
    kernel.core = sides->work == Sides::kVector ? ASCENDRT_CORE_VECTOR : ASCENDRT_CORE_CUBE;
    kernel.vector_cores = sides->work == Sides::kBoth ? 2 : 0;
  }
  if (kernel.vector_cores != 0) {
    kernel.cube_entry = sides->cube;
  } else if (kernel.core == ASCENDRT_CORE_CUBE) {
    kernel.entry = sides->cube;
  }
}

// The lower half of kFlags is the kernel's flags. Bits 16 and 17 are its vector_cores, and the
// rest is the number, from 1, of the parameter that is the system workspace.
template <auto kFunction, uint32_t kCore, uint32_t kFlags, typename Result, typename... Parameter>
class Kernel {
  static_assert(!(kIsReference<Parameter> || ...), "a kernel's parameter cannot be a reference");

 public:
  template <uint32_t kIndex>
  using Type = typename layout::Nth<kIndex, Parameter..., void>::Type;

  static constexpr auto kLayout = lay_out<kCore, kFlags, Parameter...>();

  static constexpr AscendrtKernel describe(const char* name, uint64_t tiling_key) {
    const uint32_t count = kTakesBlock ? 0 : sizeof...(Parameter);
    return {name,
            run,
            kLayout.slots,
            count,
            kTakesBlock ? 0 : kLayout.end,
            kCore,
            kFlags & 0xFFFF,
            tiling_key,
            nullptr,
            kFlags >> 16 & 3};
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
#ifdef __CCE_AICORE__
    if constexpr (kFlags >> 18 != 0) {
      AscendC::SetSysWorkspace(load<uint8_t*>(block + kLayout.slots[(kFlags >> 18) - 1].offset));
    }
#endif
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

extern "C" __attribute__((visibility("hidden"))) const ascendrt::entry::Sides ascendrt_sides[];
