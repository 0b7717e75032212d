// Shapes, tensors and attributes, as an operator's host code sees them.
#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "ascendrt/op_host/types.h"

namespace gert {

class Shape {
 public:
  static constexpr size_t kMaxDimNum = 25;
  static constexpr int64_t kInvalidDimValue = std::numeric_limits<int64_t>::min();

  Shape() = default;
  Shape(std::initializer_list<int64_t> extents) {
    for (const int64_t extent : extents) AppendDim(extent);
  }

  size_t GetDimNum() const { return rank_; }
  void SetDimNum(size_t rank) { rank_ = rank; }
  bool IsScalar() const { return rank_ == 0; }
  void SetScalar() { rank_ = 0; }
  int64_t GetDim(size_t axis) const {
    return axis < kMaxDimNum ? extents_[axis] : kInvalidDimValue;
  }
  void SetDim(size_t axis, int64_t extent) {
    if (axis >= kMaxDimNum) return;
    extents_[axis] = extent;
    rank_ = std::max(rank_, axis + 1);
  }
  Shape& AppendDim(int64_t extent) {
    SetDim(rank_, extent);
    return *this;
  }
  int64_t& operator[](size_t axis) { return extents_[axis]; }
  const int64_t& operator[](size_t axis) const { return extents_[axis]; }
  int64_t GetShapeSize() const {
    int64_t size = 1;
    for (size_t axis = 0; axis < rank_; ++axis) size *= extents_[axis];
    return size;
  }
  bool operator==(const Shape& other) const {
    return std::equal(extents_, extents_ + rank_, other.extents_, other.extents_ + other.rank_);
  }
  bool operator!=(const Shape& other) const { return !(*this == other); }

 private:
  size_t rank_ = 0;
  int64_t extents_[kMaxDimNum] = {};
};

struct Stride : Shape {
  int64_t GetStride(size_t axis) const { return GetDim(axis); }
};

// Tensors here are stored as they are given, so the original and the stored shape are one.
struct StorageShape {
  const Shape& GetOriginShape() const { return shape; }
  const Shape& GetStorageShape() const { return shape; }
  const Shape& GetShape() const { return shape; }
  Shape& MutableOriginShape() { return shape; }
  Shape& MutableStorageShape() { return shape; }
  bool operator==(const StorageShape& other) const { return shape == other.shape; }
  bool operator!=(const StorageShape& other) const { return shape != other.shape; }

  Shape shape;
};

struct StorageFormat {
  ge::Format GetOriginFormat() const { return format; }
  ge::Format GetStorageFormat() const { return format; }

  ge::Format format = ge::FORMAT_ND;
};

struct CompileTimeTensorDesc : StorageFormat {
  ge::DataType GetDataType() const { return type; }
  const StorageFormat& GetFormat() const { return *this; }

  ge::DataType type = ge::DT_UNDEFINED;
};

enum TensorPlacement { kOnDeviceHbm, kOnHost, kFollowing };

struct TensorPlacementUtils {
  static bool IsOnDevice(TensorPlacement place) { return place == kOnDeviceHbm; }
  static bool IsOnHost(TensorPlacement place) { return !IsOnDevice(place); }
};

// It has data only if the operator says that its host code depends on the values.
struct Tensor : CompileTimeTensorDesc, StorageShape {
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): both names are the vendor's.
  const StorageShape& GetShape() const { return *this; }
  int64_t GetShapeSize() const { return shape.GetShapeSize(); }
  size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), type); }
  TensorPlacement GetPlacement() const { return data.empty() ? kOnDeviceHbm : kOnHost; }
  const void* GetAddr() const { return data.empty() ? nullptr : data.data(); }
  template <class T>
  const T* GetData() const {
    return static_cast<const T*>(GetAddr());
  }

  std::vector<char> data;
};

class ContinuousVector {
 public:
  size_t GetSize() const { return size; }
  size_t GetCapacity() const { return size; }
  const void* GetData() const { return elements; }

  const void* elements = nullptr;
  size_t size = 0;
};

template <class T>
class TypedContinuousVector : public ContinuousVector {
 public:
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): both names are the vendor's.
  const T* GetData() const { return static_cast<const T*>(elements); }
};

// Each attribute points at its value, or at a ContinuousVector if it is a list.
class RuntimeAttrs {
 public:
  size_t GetAttrNum() const { return values.size(); }
  template <class T>
  const T* GetAttrPointer(size_t index) const {
    return index < values.size() ? static_cast<const T*>(values[index]) : nullptr;
  }
  const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
  const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
  const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
  const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
  auto GetListInt(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
  }
  auto GetListFloat(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<float>>(index);
  }

  std::vector<const void*> values;
};

class TilingData {
 public:
  void* GetData() { return words_.data(); }
  const void* GetData() const { return words_.data(); }
  size_t GetCapacity() const { return words_.size() * sizeof(uint64_t); }
  size_t GetDataSize() const { return size_; }
  void SetDataSize(size_t size) { size_ = size; }

  template <class T>
  ge::graphStatus Append(const T* values, size_t count) {
    if (size_ + count * sizeof(T) > GetCapacity()) return ge::GRAPH_FAILED;
    __builtin_memcpy(static_cast<char*>(GetData()) + size_, values, count * sizeof(T));
    size_ += count * sizeof(T);
    return ge::GRAPH_SUCCESS;
  }
  template <class T>
  ge::graphStatus Append(const T& value) {
    return Append(&value, 1);
  }

 private:
  std::vector<uint64_t> words_ = std::vector<uint64_t>(128 << 10);
  size_t size_ = 0;
};

}  // namespace gert
