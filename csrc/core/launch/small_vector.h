// A vector of plain values that needs no heap while it is short.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <type_traits>

namespace ascendrt {

template <typename T, size_t kInline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  // Not defaulted, which would clear the inline storage.
  SmallVector() {}  // NOLINT(modernize-use-equals-default)
  SmallVector(const SmallVector& other) { *this = other; }
  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    size_ = 0;
    std::copy_n(other.data_, other.size_, extend(other.size_));
    return *this;
  }

  // Adds `count` values that are not initialised, and gives the first.
  T* extend(size_t count) {
    if (size_ + count > capacity_) grow(size_ + count);
    size_ += count;
    return data_ + size_ - count;
  }
  void push_back(const T& value) { *extend(1) = value; }
  void clear() { size_ = 0; }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T& operator[](size_t at) { return data_[at]; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }

 private:
  [[gnu::noinline]] void grow(size_t least) {
    capacity_ = std::max(least, 2 * capacity_);
    std::unique_ptr<T[]> larger(new T[capacity_]);
    std::copy_n(data_, size_, larger.get());
    heap_ = std::move(larger);
    data_ = heap_.get();
  }

  T* data_ = inline_;
  size_t size_ = 0;
  size_t capacity_ = kInline;
  std::unique_ptr<T[]> heap_;
  alignas(16) T inline_[kInline];
};

}  // namespace ascendrt
