// ListTensorDesc: an operator's input that is a list of tensors. In global memory it is 64-bit
// words: the byte offset of the pointers; for each tensor its rank and index in one word, then its
// shape; then the pointers. A tensor of rank 0 still takes one word of shape.
#pragma once

#include "ascendrt/memory/tensor.h"

namespace AscendC {

template <class T>
class TensorDesc {
 public:
  // Where GetDesc is to put the shape.
  void SetShapeAddr(uint64_t* shape) { shape_ = shape; }
  uint64_t GetDim() const { return rank_; }
  uint64_t GetIndex() const { return index_; }
  uint64_t GetShape(uint32_t axis) const { return shape_[axis]; }
  T* GetDataPtr() const { return data_.address_; }
  GlobalTensor<T> GetDataObj() const { return data_; }

 private:
  friend class ListTensorDesc;
  GlobalTensor<T> data_;
  uint64_t* shape_ = nullptr;
  uint32_t rank_ = 0;
  uint32_t index_ = 0;
};

class ListTensorDesc {
  using Site = ascendrt::device::Site;

 public:
  ListTensorDesc() = default;
  ListTensorDesc(void* data, uint32_t /*bytes*/ = UINT32_MAX, uint32_t /*size*/ = UINT32_MAX) {
    Init(data);
  }
  void Init(void* data, uint32_t /*bytes*/ = UINT32_MAX, uint32_t /*size*/ = UINT32_MAX) {
    words_.SetGlobalBuffer(static_cast<uint64_t*>(data));
  }

  uint32_t GetSize(Site site = {}) const { return (first_pointer(site) - 1) / entry_words(site); }

  template <class T>
  T* GetDataPtr(uint32_t index, Site site = {}) const {
    return reinterpret_cast<T*>(words_.GetValue(first_pointer(site) + index, site));
  }

  template <class T>
  void GetDesc(TensorDesc<T>& tensor, uint32_t index, Site site = {}) const {
    const uint64_t entry = 1 + index * entry_words(site);
    const uint64_t head = words_.GetValue(entry, site);
    tensor.rank_ = static_cast<uint32_t>(head);
    tensor.index_ = static_cast<uint32_t>(head >> 32);
    uint64_t size = 1;
    for (uint32_t axis = 0; axis < tensor.rank_; ++axis) {
      const uint64_t extent = words_.GetValue(entry + 1 + axis, site);
      if (tensor.shape_ != nullptr) tensor.shape_[axis] = extent;
      size *= extent;
    }
    tensor.data_.SetGlobalBuffer(GetDataPtr<T>(index, site), size);
  }

 private:
  uint64_t first_pointer(Site site) const { return words_.GetValue(0, site) / sizeof(uint64_t); }
  uint64_t entry_words(Site site) const {
    const auto rank = static_cast<uint32_t>(words_.GetValue(1, site));
    return uint64_t{1} + (rank == 0 ? 1 : rank);
  }

  GlobalTensor<uint64_t> words_;
};

}  // namespace AscendC
