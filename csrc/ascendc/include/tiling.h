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

template <typename T, unsigned long kCount>
struct Array {
  T elements[kCount];
};

}  // namespace ascendrt::tiling

#undef GET_TILING_DATA_WITH_STRUCT
#undef GET_TILING_DATA_PTR_WITH_STRUCT
#undef GET_TILING_DATA_MEMBER
#undef COPY_TILING_WITH_STRUCT
#undef COPY_TILING_WITH_ARRAY

#define GET_TILING_DATA_WITH_STRUCT(type, name, address) \
  auto name = ::ascendrt::tiling::read<type>(address);
#define GET_TILING_DATA_PTR_WITH_STRUCT(type, name, address) \
  const __gm__ type* name = reinterpret_cast<const __gm__ type*>(address);
#define GET_TILING_DATA_MEMBER(type, member, name, address) \
  auto name =                                               \
      ::ascendrt::tiling::read<decltype(type::member)>(address, __builtin_offsetof(type, member));
#define COPY_TILING_WITH_STRUCT(type, address, name)                         \
  const auto ascendrt_copy_##name = ::ascendrt::tiling::read<type>(address); \
  const auto* name = &ascendrt_copy_##name;
#define COPY_TILING_WITH_ARRAY(type, count, address, name)                       \
  const auto ascendrt_copy_##name =                                              \
      ::ascendrt::tiling::read<::ascendrt::tiling::Array<type, count>>(address); \
  const auto* name = &ascendrt_copy_##name.elements;
