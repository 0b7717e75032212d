// The macros of an operator's tiling header. Each definition is a plain struct with the bytes that
// the kernel reads, and the accessors that host code uses to fill it in.
#pragma once

#include <stddef.h>
#include <stdint.h>

// CANN pads the size of every struct to a multiple of 8.
#define BEGIN_TILING_DATA_DEF(name)                          \
  struct alignas(8) name {                                   \
    size_t GetDataSize() const { return sizeof(*this); }     \
    void SaveToBuffer(void* buffer, size_t capacity) const { \
      if (capacity < sizeof(*this)) __builtin_trap();        \
      __builtin_memcpy(buffer, this, sizeof(*this));         \
    }

#define TILING_DATA_FIELD_DEF(type, name)             \
  void set_##name(type value) { this->name = value; } \
  type get_##name() const { return this->name; }      \
  type name{};

#define TILING_DATA_FIELD_DEF_ARR(type, length, name)          \
  void set_##name(const type* values) {                        \
    __builtin_memmove(this->name, values, sizeof(this->name)); \
  }                                                            \
  type* get_##name() { return this->name; }                    \
  type name[length]{};

// A nested struct starts on 8 bytes, whatever it holds.
#define TILING_DATA_FIELD_DEF_STRUCT(type, name) alignas(8) type name{};

#define END_TILING_DATA_DEF \
  }                         \
  ;

// The assertion always holds. ascendrt reads the two names from it.
#define REGISTER_TILING_DATA_CLASS(op_type, name) \
  static_assert(sizeof(name) != 0, "ascendrt_tiling_class" #op_type #name);
