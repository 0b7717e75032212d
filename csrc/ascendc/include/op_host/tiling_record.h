// The host's side of a tiling header and of a template tiling key. Each notes what the kernel's
// build must know: the fields of the structs, and the template arguments that a key stands for.
#pragma once

#include <algorithm>
#include <string>
#include <type_traits>
#include <vector>

#include "ascendc/host_api/tiling/template_argument.h"
#include "ascendrt/op_host/registry.h"
#include "tiling/tiling_api.h"

namespace ascendrt::op_host {

// These are in program.h. A nested struct has the length -1, and a scalar 0.
bool note_field(const char* owner, const char* type, const char* name, int64_t length);
bool note_struct(const char* operator_name, const char* name);

// A struct that SetDataPtr has tied to a buffer is copied there when it or the tiling function
// ends.
void tie_struct(const void* data, size_t bytes, void* buffer);
void untie_struct(const void* data, size_t bytes);

template <class T>
constexpr const char* scalar_name() {
  if constexpr (std::is_enum_v<T>) return scalar_name<std::underlying_type_t<T>>();
  if constexpr (std::is_same_v<T, bool>) return "bool";
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? "float" : "double";
  constexpr const char* kNames[2][4] = {{"uint8_t", "uint16_t", "uint32_t", "uint64_t"},
                                        {"int8_t", "int16_t", "int32_t", "int64_t"}};
  return kNames[std::is_signed_v<T>][__builtin_ctz(sizeof(T)) % 4];
}

// One template parameter of the kernel, and its share of the key's bits.
struct KeyField {
  enum Kind { kUnsigned, kNumber, kType };
  const char* name;
  Kind kind;
  uint64_t bits;
  // For kUnsigned: how the values are listed, and then the list.
  std::vector<uint64_t> values;
};

uint64_t encode_key(const std::vector<KeyField>& fields, const std::vector<uint64_t>& arguments);

// Lists are in braces, since operators end them with a comma. An element may be of any enum.
struct Number {
  template <class T>
  Number(T given) : value(static_cast<uint64_t>(given)) {}
  operator uint64_t() const { return value; }

  uint64_t value;
};
inline std::vector<uint64_t> numbers(std::initializer_list<Number> values) {
  return {values.begin(), values.end()};
}

}  // namespace ascendrt::op_host

namespace optiling {

// The base of the vendor's tiling structs, for code that names it.
struct TilingDef {};

}  // namespace optiling

#undef BEGIN_TILING_DATA_DEF
#undef TILING_DATA_FIELD_DEF
#undef TILING_DATA_FIELD_DEF_ARR
#undef TILING_DATA_FIELD_DEF_STRUCT
#undef REGISTER_TILING_DATA_CLASS

#define ASCENDRT_NOTE_FIELD(type, name, length) \
  static inline const bool ascendrt_##name =    \
      ::ascendrt::op_host::note_field(kOwnName, type, #name, length);

#define BEGIN_TILING_DATA_DEF(name)                                     \
  struct alignas(8) name {                                              \
    static constexpr const char* kOwnName = #name;                      \
    ~name() { ::ascendrt::op_host::untie_struct(this, sizeof(*this)); } \
    void SetDataPtr(void* buffer) {                                     \
      ::ascendrt::op_host::tie_struct(this, sizeof(*this), buffer);     \
    }                                                                   \
    size_t GetDataSize() const { return sizeof(*this); }                \
    void SaveToBuffer(void* buffer, size_t capacity) const {            \
      if (capacity < sizeof(*this)) __builtin_trap();                   \
      __builtin_memcpy(buffer, this, sizeof(*this));                    \
    }
#define TILING_DATA_FIELD_DEF(type, name)                                \
  ASCENDRT_NOTE_FIELD(::ascendrt::op_host::scalar_name<type>(), name, 0) \
  void set_##name(type value) { this->name = value; }                    \
  type get_##name() const { return this->name; }                         \
  type name{};
#define TILING_DATA_FIELD_DEF_ARR(type, length, name)                         \
  ASCENDRT_NOTE_FIELD(::ascendrt::op_host::scalar_name<type>(), name, length) \
  void set_##name(const type* values) {                                       \
    __builtin_memmove(this->name, values, sizeof(this->name));                \
  }                                                                           \
  type* get_##name() const { return const_cast<type*>(this->name); }          \
  type name[length]{};
#define TILING_DATA_FIELD_DEF_STRUCT(type, name) \
  ASCENDRT_NOTE_FIELD(#type, name, -1)           \
  alignas(8) type name{};
#define REGISTER_TILING_DATA_CLASS(op_type, name) \
  ASCENDRT_AT_START = ::ascendrt::op_host::note_struct(#op_type, #name);

#undef ASCENDC_TPL_ARGS_DECL
#define ASCENDC_TPL_ARGS_DECL(op_type, ...) \
  static const std::vector<::ascendrt::op_host::KeyField> ascendrt_key_fields = {__VA_ARGS__};
#define ASCENDRT_KEY_FIELD(name, kind, bits, ...) \
  {#name, ::ascendrt::op_host::KeyField::kind, bits, ::ascendrt::op_host::numbers({__VA_ARGS__})}
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) \
  ASCENDRT_KEY_FIELD(name, kUnsigned, bits, __VA_ARGS__)
#define ASCENDC_TPL_BOOL_DECL(name, ...) ASCENDRT_KEY_FIELD(name, kNumber, 1, )
#define ASCENDC_TPL_DTYPE_DECL(name, ...) ASCENDRT_KEY_FIELD(name, kNumber, 8, )
#define ASCENDC_TPL_FORMAT_DECL(name, ...) ASCENDRT_KEY_FIELD(name, kNumber, 8, )
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) ASCENDRT_KEY_FIELD(name, kNumber, 8, )
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) ASCENDRT_KEY_FIELD(name, kType, 8, )
#define GET_TPL_TILING_KEY(...) \
  ::ascendrt::op_host::encode_key(ascendrt_key_fields, ::ascendrt::op_host::numbers({__VA_ARGS__}))
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
