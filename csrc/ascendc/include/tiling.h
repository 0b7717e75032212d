// How a kernel reads its tiling data. The NPU's compiler takes this file too, because the vendor's
// operator build generates these macros rather than shipping them. GET_TILING_DATA itself is
// written out by ascendrt, which chooses its struct.
#pragma once

namespace ascendrt::tiling {

template <typename T>
__aicore__ inline T read(const __gm__ void* address, unsigned long offset = 0) {
  T value;
  const auto* from = static_cast<const __gm__ unsigned char*>(address) + offset;
  auto* to = reinterpret_cast<unsigned char*>(&value);
  for (unsigned long i = 0; i < sizeof(T); ++i) to[i] = from[i];
  return value;
}

}  // namespace ascendrt::tiling

#undef GET_TILING_DATA_WITH_STRUCT
#undef GET_TILING_DATA_PTR_WITH_STRUCT
#undef GET_TILING_DATA_MEMBER

#define GET_TILING_DATA_WITH_STRUCT(type, name, address) \
  auto name = ::ascendrt::tiling::read<type>(address);
#define GET_TILING_DATA_PTR_WITH_STRUCT(type, name, address) \
  const __gm__ type* name = reinterpret_cast<const __gm__ type*>(address);
#define GET_TILING_DATA_MEMBER(type, member, name, address) \
  auto name =                                               \
      ::ascendrt::tiling::read<decltype(type::member)>(address, __builtin_offsetof(type, member));
