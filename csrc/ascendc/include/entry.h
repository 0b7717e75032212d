// What generated code needs to turn a kernel function into an AscendrtKernel. It includes no
// standard header, because it is part of every kernel's compile time.
#pragma once

#include "ascendrt/kernel_abi.h"

// AI CPU kernels and plain host files are ordinary C++.
#ifdef __CCE_AICORE__
#include "kernel_operator.h"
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

// The order is shared with the reader, ascendrt/_compile/entry_code.py.
enum Kind : uint32_t { kOther, kBool, kSigned, kUnsigned, kFloat, kBfloat, kPointer };

// kCode is a scalar's kind, with its size from bit 8 on.
template <Kind kKind, uint32_t kBytes>
struct Described {
  static constexpr uint32_t kCode = kKind | kBytes << 8U;
  static constexpr uint32_t kElementCode = kOther;
};

template <typename T, typename = decltype(static_cast<T>(0) % 1)>
Described<(static_cast<T>(-1) < static_cast<T>(0) ? kSigned : kUnsigned), sizeof(T)> as_integer(
    int);
template <typename T>
Described<kOther, 0> as_integer(long);

template <typename T, bool kIsClass = __is_class(T) || __is_union(T), bool kIsEnum = __is_enum(T)>
struct Description : decltype(as_integer<T>(0)) {};
template <typename T>
struct Description<T, true, false> : Described<kOther, 0> {};
template <typename T>
struct Description<T, false, true> : Description<__underlying_type(T)> {};
template <>
struct Description<bool> : Described<kBool, 1> {};
template <>
struct Description<float> : Described<kFloat, 4> {};
template <>
struct Description<double> : Described<kFloat, 8> {};
#ifdef __CCE_AICORE__
template <>
struct Description<half> : Described<kFloat, 2> {};
template <>
struct Description<bfloat16_t> : Described<kBfloat, 2> {};
#endif

template <typename T>
struct Pointed;
template <typename T>
struct Pointed<T*> {
  using Type = T;
};
template <typename T>
struct Pointed<const T*> : Pointed<T*> {};
template <typename T>
struct Pointed<volatile T*> : Pointed<T*> {};
template <typename T>
struct Pointed<const volatile T*> : Pointed<T*> {};
template <typename Pointer>
using Pointee = typename Pointed<Pointer>::Type;

template <typename T>
inline constexpr bool kIsReference = false;
template <typename T>
inline constexpr bool kIsReference<T&> = true;

template <typename T>
struct Description<T*, false, false> : Described<kPointer, sizeof(T*)> {
  static constexpr uint32_t kElementCode = Description<Pointee<T*>>::kCode;
};

template <uint32_t kIndex, typename First, typename... Rest>
struct Nth : Nth<kIndex - 1, Rest...> {};
template <typename First, typename... Rest>
struct Nth<0, First, Rest...> {
  using Type = First;
};

// What `check` says of the layout of T. A field that it may not see passes.
template <typename T, typename Check>
constexpr auto holds(Check check, int) -> decltype(check(static_cast<T*>(nullptr))) {
  return check(static_cast<T*>(nullptr));
}
template <typename T, typename Check>
constexpr bool holds(Check /*check*/, long) {
  return true;
}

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
  using Type = typename Nth<kIndex, Parameter..., void>::Type;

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
    constexpr uint32_t kResultKind = Description<Result>::kCode & 0xFFU;
    if constexpr (kResultKind == kSigned || kResultKind == kUnsigned) {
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
