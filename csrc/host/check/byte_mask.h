// A set of bytes within one chunk of an allocation.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

namespace ascendrt::host::check {

constexpr uint32_t kChunkBytes = 4096;

// Most sets are one run, which needs no bitmap. All ranges are [begin, end), and not empty.
class ByteMask {
 public:
  bool empty() const { return begin_ == end_; }

  // These give `end` where there is none.
  uint32_t first_in(uint32_t begin, uint32_t end) const {
    const uint32_t from = std::max(begin, begin_), to = std::min(end, end_);
    if (from >= to) return end;
    const uint32_t found = bits_ == nullptr ? from : scan(from, to, 0);
    return found < to ? found : end;
  }
  uint32_t first_out(uint32_t begin, uint32_t end) const {
    if (begin < begin_ || begin >= end_) return begin;
    const uint32_t to = std::min(end, end_);
    return bits_ == nullptr ? to : scan(begin, to, ~uint64_t{0});
  }

  void add(uint32_t begin, uint32_t end) {
    if (empty() || (begin <= begin_ && end >= end_)) return become_run(begin, end);
    if (bits_ != nullptr || begin > end_ || end < begin_) paint(begin, end, true);
    begin_ = std::min(begin_, begin);
    end_ = std::max(end_, end);
  }

  void remove(uint32_t begin, uint32_t end) {
    if (begin >= end_ || end <= begin_) return;
    if (begin <= begin_ && end >= end_) return become_run(0, 0);
    if (bits_ != nullptr || (begin > begin_ && end < end_)) paint(begin, end, false);
    if (begin <= begin_) {
      begin_ = first_in(end, end_);
    } else if (end >= end_) {
      end_ = begin;
    }
    if (empty()) become_run(0, 0);
  }

 private:
  using Bits = std::array<uint64_t, kChunkBytes / 64>;

  void become_run(uint32_t begin, uint32_t end) {
    bits_.reset();
    begin_ = begin;
    end_ = end;
  }

  // The first byte whose bit, flipped by `flip`, is set.
  uint32_t scan(uint32_t begin, uint32_t end, uint64_t flip) const {
    for (uint32_t at = begin; at < end; at = (at | 63) + 1) {
      const uint64_t word = ((*bits_)[at / 64] ^ flip) >> (at % 64);
      if (word != 0) return std::min(end, at + __builtin_ctzll(word));
    }
    return end;
  }

  void paint(uint32_t begin, uint32_t end, bool value) {
    if (bits_ == nullptr) {
      bits_ = std::make_unique<Bits>();
      paint(begin_, end_, true);
    }
    for (uint32_t at = begin; at < end; at = (at | 63) + 1) {
      const uint32_t count = std::min(end - at, 64 - at % 64);
      const uint64_t part = ~uint64_t{0} >> (64 - count) << (at % 64);
      uint64_t& word = (*bits_)[at / 64];
      word = value ? word | part : word & ~part;
    }
  }

  // No member lies outside these bounds, and `begin_` is one.
  uint32_t begin_ = 0;
  uint32_t end_ = 0;
  std::unique_ptr<Bits> bits_;
};

}  // namespace ascendrt::host::check
