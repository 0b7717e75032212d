// The graph engine's element types, formats and shape, as host code names them.
#pragma once

#include <stdint.h>

#include <string>
#include <utility>
#include <vector>

// A name, its number, and its size in bits.
// clang-format off
#define ASCENDRT_DATA_TYPES(X) \
  X(FLOAT, 0, 32) X(FLOAT16, 1, 16) X(INT8, 2, 8) X(INT32, 3, 32) X(UINT8, 4, 8) X(INT16, 6, 16) \
  X(UINT16, 7, 16) X(UINT32, 8, 32) X(INT64, 9, 64) X(UINT64, 10, 64) X(DOUBLE, 11, 64) \
  X(BOOL, 12, 8) X(STRING, 13, 0) X(COMPLEX64, 16, 64) X(COMPLEX128, 17, 128) X(QINT8, 18, 8) \
  X(QINT16, 19, 16) X(QINT32, 20, 32) X(QUINT8, 21, 8) X(QUINT16, 22, 16) X(RESOURCE, 23, 64) \
  X(BF16, 27, 16) X(UNDEFINED, 28, 0) X(INT4, 29, 4) X(UINT1, 30, 1) X(INT2, 31, 2) \
  X(UINT2, 32, 2) X(COMPLEX32, 33, 32) X(HIFLOAT8, 34, 8) X(FLOAT8_E5M2, 35, 8) \
  X(FLOAT8_E4M3FN, 36, 8) X(FLOAT8_E8M0, 37, 8) X(FLOAT6_E3M2, 38, 6) X(FLOAT6_E2M3, 39, 6) \
  X(FLOAT4_E2M1, 40, 4) X(FLOAT4_E1M2, 41, 4) X(MAX, 42, 0) X(DUAL_SUB_INT8, 14, 8) \
  X(DUAL_SUB_UINT8, 15, 8) X(STRING_REF, 24, 0) X(DUAL, 25, 40) X(VARIANT, 26, 64)
#define ASCENDRT_FORMATS(X) \
  X(NCHW, 0) X(NHWC, 1) X(ND, 2) X(NC1HWC0, 3) X(FRACTAL_Z, 4) X(NC1HWC0_C04, 12) \
  X(FRACTAL_Z_C04, 13) X(CHWN, 14) X(HWCN, 16) X(NDHWC, 27) X(FRACTAL_NZ, 29) X(NCDHW, 30) \
  X(DHWCN, 31) X(NDC1HWC0, 32) X(FRACTAL_Z_3D, 33) X(RESERVED, 40) X(ALL, 41) X(NULL, 42) \
  X(NCL, 47) X(FRACTAL_NZ_C0_16, 50) X(FRACTAL_NZ_C0_32, 51) X(FRACTAL_NZ_C0_2, 52) \
  X(FRACTAL_NZ_C0_4, 53) X(FRACTAL_NZ_C0_8, 54) X(END, 55) X(MAX, 0xFF) X(NC1C0HWPAD, 5) \
  X(NHWC1C0, 6) X(FRACTAL_DECONV, 8) X(C1HWNC0, 9) X(C1HWNCoC0, 25) X(MD, 26) X(FRACTAL_ZZ, 28) \
  X(CN, 34) X(NC, 35) X(DHWNC, 36) X(FRACTAL_Z_3D_TRANSPOSE, 37) X(FRACTAL_ZN_LSTM, 38) \
  X(FRACTAL_Z_G, 39) X(ND_RNN_BIAS, 43) X(FRACTAL_ZN_RNN, 44) X(C1HWC0, 49)
// clang-format on

namespace ge {

using char_t = char;
using float32_t = float;
using graphStatus = uint32_t;
using Status = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0;
constexpr graphStatus GRAPH_FAILED = 0xFFFFFFFF;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649;
constexpr graphStatus GRAPH_PARAM_OUT_OF_RANGE = 50331644;
constexpr graphStatus GRAPH_NULL_PTR = 50331538;
constexpr graphStatus GRAPH_MEMCPY_FAILED = 50331537;
constexpr graphStatus GRAPH_ADD_OVERFLOW = 50331428;
constexpr graphStatus GRAPH_MUL_OVERFLOW = 50331427;
constexpr Status SUCCESS = GRAPH_SUCCESS;
constexpr Status FAILED = GRAPH_FAILED;
constexpr int64_t UNKNOWN_DIM = -1;
constexpr int64_t UNKNOWN_DIM_NUM = -2;
// The size of a type that is not whole bytes is this plus its bits.
constexpr int kDataTypeSizeBitOffset = 1000;

#define ASCENDRT_ENTRY(name, number, bits) DT_##name = (number),
enum DataType { ASCENDRT_DATA_TYPES(ASCENDRT_ENTRY) };
#undef ASCENDRT_ENTRY
#define ASCENDRT_ENTRY(name, number) FORMAT_##name = (number),
enum Format { ASCENDRT_FORMATS(ASCENDRT_ENTRY) };
#undef ASCENDRT_ENTRY

inline int GetSizeByDataType(DataType type) {
#define ASCENDRT_ENTRY(name, number, bits) \
  if (type == (number) && (bits) != 0)     \
    return (bits) % 8 == 0 ? (bits) / 8 : kDataTypeSizeBitOffset + (bits);
  ASCENDRT_DATA_TYPES(ASCENDRT_ENTRY)
#undef ASCENDRT_ENTRY
  return -1;
}

inline int64_t GetSizeInBytes(int64_t count, DataType type) {
  const int size = GetSizeByDataType(type);
  return size > kDataTypeSizeBitOffset ? (count * (size - kDataTypeSizeBitOffset) + 7) / 8
                                       : count * size;
}

inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }

class AscendString {
 public:
  AscendString(const char* text = "") : text_(text) {}
  const char* GetString() const { return text_.c_str(); }
  size_t GetLength() const { return text_.size(); }
  bool operator==(const AscendString& other) const { return text_ == other.text_; }
  bool operator!=(const AscendString& other) const { return text_ != other.text_; }

 private:
  std::string text_;
};

struct TypeUtils {
  static std::string DataTypeToSerialString(DataType type) {
#define ASCENDRT_ENTRY(name, number, bits) \
  if (type == (number)) return "DT_" #name;
    ASCENDRT_DATA_TYPES(ASCENDRT_ENTRY)
#undef ASCENDRT_ENTRY
    return "UNDEFINED";
  }
  static std::string FormatToSerialString(Format format) {
#define ASCENDRT_ENTRY(name, number) \
  if (format == (number)) return #name;
    ASCENDRT_FORMATS(ASCENDRT_ENTRY)
#undef ASCENDRT_ENTRY
    return "RESERVED";
  }
  static AscendString DataTypeToAscendString(DataType type) {
    return DataTypeToSerialString(type).c_str();
  }
  static AscendString FormatToAscendString(Format format) {
    return FormatToSerialString(format).c_str();
  }
  static bool GetDataTypeLength(DataType type, uint32_t& bytes) {
    bytes = GetSizeInBytes(1, type);
    return GetSizeByDataType(type) > 0;
  }
};

class Shape {
 public:
  Shape() = default;
  explicit Shape(std::vector<int64_t> extents) : extents_(std::move(extents)) {}

  size_t GetDimNum() const { return extents_.size(); }
  int64_t GetDim(size_t axis) const { return axis < extents_.size() ? extents_[axis] : 0; }
  std::vector<int64_t> GetDims() const { return extents_; }
  int64_t GetShapeSize() const {
    int64_t size = extents_.empty() ? 0 : 1;
    for (const int64_t extent : extents_) size *= extent;
    return size;
  }

 private:
  std::vector<int64_t> extents_;
};

}  // namespace ge
