// Sorting, from the largest score down. Equal scores keep their order.
// Included on demand for: Sort(32)? MrgSort(SrcList|4Info)? GetMrgSortResult Concat Extract
// Included on demand for: GetSort(Len|Offset) TopK(Info|Mode)? MRG_SORT_ELEMENT_LEN
#pragma once

#include "ascendrt/lib/operation.h"
#include "ascendrt/lib/options.h"
#include "ascendrt/lib/tiling_data.h"

namespace AscendC {

constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;

template <class T>
struct MrgSortSrcList {
  MrgSortSrcList() = default;
  MrgSortSrcList(ASCENDRT_OF(T) a, ASCENDRT_OF(T) b, ASCENDRT_OF(T) c, ASCENDRT_OF(T) d)
      : src1(a), src2(b), src3(c), src4(d) {}

  LocalTensor<T> src1, src2, src3, src4;
};

struct MrgSort4Info {
  MrgSort4Info() = default;
  MrgSort4Info(const uint16_t lengths[4], bool stop_at_first_end, uint16_t valid, uint16_t repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(stop_at_first_end),
        validBit(valid),
        repeatTimes(repeats) {}

  uint16_t elementLengths[4] = {};
  bool ifExhaustedSuspension = false;
  uint16_t validBit = 0;
  uint16_t repeatTimes = 1;
};

struct TopKInfo {
  int32_t outter = 1;  // rows
  int32_t inner;       // a row with its padding
  int32_t n;           // the elements of a row that count
};

// How many elements of T the records of `count` scores take.
template <class T>
constexpr uint32_t GetSortLen(uint32_t count) {
  return count * (ascendrt::lib::kRecordBytes / sizeof(T));
}

template <class T>
constexpr uint32_t GetSortOffset(uint32_t count) {
  return GetSortLen<T>(count);
}

}  // namespace AscendC

namespace ascendrt::lib {

// A record has its score in the low bytes, and its index in the high four.
template <class T>
ASCENDRT_INLINE LocalTensor<uint64_t> records_of(const LocalTensor<T>& tensor) {
  ASCENDRT_TAKES(Sorting, T, half, float);
  return tensor.template ReinterpretCast<uint64_t>();
}

template <class T>
ASCENDRT_INLINE T score_of(uint64_t record) {
  return bit_cast<T>(static_cast<Raw<T>>(record));
}

// An integer that is smaller for a larger score. NaN comes first, and the two zeros are equal.
ASCENDRT_INLINE uint32_t rank_of(float score) {
  const uint32_t bits = bits_of(score + 0.0F);
  return is_nan(score) ? 0 : (bits & kSignBit) != 0 ? bits : ~bits & ~kSignBit;
}

constexpr uint32_t kMostSorted = 255 * 32;

// The positions of a row's scores in sorted order. Each key is a rank above a position, so no two
// are equal, and a heap sort of them is stable.
class Order {
 public:
  template <class T>
  ASCENDRT_OUTLINED Order(const Line<T>& scores, uint32_t first, uint32_t count, float sign) {
    for (uint32_t i = 0; i < count; ++i) {
      keys_[i] = uint64_t{rank_of(sign * scores[first + i])} << 32 | (first + i);
    }
    for (uint32_t root = count / 2; root-- > 0;) sift(root, count, keys_[root]);
    for (uint32_t end = count; end-- > 1;) {
      const uint64_t displaced = keys_[end];
      keys_[end] = keys_[0];
      sift(0, end, displaced);
    }
  }

  ASCENDRT_INLINE uint32_t operator[](uint32_t i) const { return static_cast<uint32_t>(keys_[i]); }

  // Replaces each position by what `gather` gives for it, and then stores them all, so that the
  // results may lie over the scores.
  template <class Gather>
  ASCENDRT_INLINE void store(const Line<uint64_t>& to, uint32_t first, uint32_t count,
                             Gather gather) {
    for (uint32_t i = 0; i < count; ++i) keys_[i] = gather((*this)[i]);
    for (uint32_t i = 0; i < count; ++i) to.set(first + i, keys_[i]);
  }

 private:
  ASCENDRT_INLINE void sift(uint32_t hole, uint32_t end, uint64_t key) {
    for (uint32_t child = 2 * hole + 1; child < end; hole = child, child = 2 * hole + 1) {
      child += child + 1 < end && keys_[child + 1] > keys_[child];
      if (keys_[child] < key) break;
      keys_[hole] = keys_[child];
    }
    keys_[hole] = key;
  }

  uint64_t keys_[kMostSorted];
};

// Sorts each 32 scores, or all of them.
template <class T>
ASCENDRT_OUTLINED void sort(const Request& request, const LocalTensor<T>& dst,
                            const LocalTensor<T>& src, const LocalTensor<uint32_t>& indices,
                            int32_t repeats, bool all) {
  const uint32_t count = repeats * 32;
  Operation op(request, all && repeats > 1 && repeats <= 255 ? count * kRecordBytes : 0);
  op.require(repeats >= 0 && repeats <= 255, "repeatTime must be from 0 to 255");
  const Line<T> x = op.read(src, 0, count);
  const Line<uint32_t> index = op.read(indices, 0, count);
  const Line<uint64_t> y = op.write(records_of(dst), 0, count);
  const uint32_t run = all ? count : 32;
  for (uint32_t first = 0; first < count; first += run) {
    Order(x, first, run, 1)
        .store(y, first, run, ASCENDRT_AT(uint64_t{index[i]} << 32 | bits_of(x[i])));
  }
}

// How many records the latest merge took from each list.
inline thread_local uint16_t merged_counts[4];

template <class T>
ASCENDRT_OUTLINED void merge(const Request& request, const LocalTensor<T>& dst,
                             const AscendC::MrgSortSrcList<T>& sources,
                             const AscendC::MrgSort4Info& info, uint32_t* taken_counts) {
  Operation op(request);
  op.require(info.validBit == 3 || info.validBit == 7 || info.validBit == 15,
             "validBit must be 3, 7 or 15");
  op.require(info.repeatTimes <= 255, "repeatTimes must be at most 255");
  const LocalTensor<T>* tensors[] = {&sources.src1, &sources.src2, &sources.src3, &sources.src4};
  const uint32_t lists = __builtin_popcount(info.validBit);
  uint32_t total = 0;
  for (uint32_t list = 0; list < lists; ++list) total += info.elementLengths[list];
  for (uint64_t repeat = 0; repeat < info.repeatTimes; ++repeat) {
    Line<uint64_t> from[4] = {};
    for (uint32_t list = 0; list < lists; ++list) {
      // A list need only start on a record.
      const Local at = local_of(*tensors[list]) + repeat * total * kRecordBytes;
      const uint32_t length = info.elementLengths[list];
      from[list] = {const_cast<uint8_t*>(read_local(op.call, at, length * kRecordBytes)), length,
                    at};
    }
    // A merge that stops early is run twice, first to learn how much it writes.
    uint32_t count = total;
    for (int pass = info.ifExhaustedSuspension ? 0 : 1; pass < 2; ++pass) {
      const Line<uint64_t> y =
          pass == 1 ? op.write(records_of(dst), repeat * total, count) : Line<uint64_t>{};
      uint32_t taken[4] = {};
      const auto head = ASCENDRT_AT(taken[i] < from[i].size
                                        ? uint64_t{rank_of(score_of<T>(from[i][taken[i]]))} << 2 | i
                                        : ~uint64_t{0});
      uint64_t heads[] = {head(0), head(1), head(2), head(3)};
      for (uint32_t i = 0; i < count; ++i) {
        const uint32_t list = smaller(smaller(heads[0], heads[1]), smaller(heads[2], heads[3])) & 3;
        if (pass == 1) y.set(i, from[list][taken[list]]);
        if (++taken[list] == from[list].size && pass == 0) count = i + 1;
        heads[list] = head(list);
      }
      for (uint32_t list = 0; list < 4; ++list) merged_counts[list] = taken[list];
    }
  }
  for (uint32_t list = 0; taken_counts && list < 4; ++list)
    taken_counts[list] = merged_counts[list];
}

template <class T>
ASCENDRT_OUTLINED void extract(const Request& request, const LocalTensor<T>& scores,
                               const LocalTensor<uint32_t>& indices, const LocalTensor<T>& sorted,
                               int32_t repeats) {
  Operation op(request);
  op.require(repeats >= 0 && repeats <= 255, "repeatTime must be from 0 to 255");
  const uint32_t count = repeats * 32;
  const Line<uint64_t> x = op.read(records_of(sorted), 0, count);
  const Line<T> score = op.write(scores, 0, count, x, count);
  const Line<uint32_t> index = op.write(indices, 0, count, x, count);
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t record = x[i];
    score.set(i, score_of<T>(record));
    index.set(i, record >> 32);
  }
}

// Null `given` numbers the elements from 0. A row that is `finished` gets the index n throughout.
template <class T>
ASCENDRT_OUTLINED void top_k(const Request& request, const LocalTensor<T>& values,
                             const LocalTensor<int32_t>& indices, const LocalTensor<T>& src,
                             const LocalTensor<int32_t>* given, const LocalTensor<bool>* finished,
                             int32_t k, const AscendC::TopKInfo& shape, bool largest, bool dense) {
  ASCENDRT_TAKES(TopK, T, half, float);
  Operation op(request, shape.inner * kRecordBytes);
  op.require(shape.inner % 32 == 0 && shape.inner <= (dense ? 32 : 4096),
             "inner must be a multiple of 32 up to 4096, and 32 in the small mode");
  op.require(1 <= k && k <= shape.n && shape.n <= shape.inner, "1 <= k <= n <= inner must hold");
  const uint32_t value_stride = dense ? k : whole_blocks(k * sizeof(T)) / sizeof(T);
  const uint32_t index_stride = dense ? k : whole_blocks(k * sizeof(int32_t)) / sizeof(int32_t);
  for (int64_t row = 0; row < shape.outter; ++row) {
    const Line<T> x = op.read(src, row * shape.inner, shape.n);
    const Line<int32_t> own =
        given ? op.read(*given, dense ? row * shape.inner : 0, shape.n) : Line<int32_t>{};
    const bool is_finished = finished != nullptr && op.get(*finished, row);
    const Order order(x, 0, shape.n, largest ? 1 : -1);
    const Line<T> value = op.write(values, row * value_stride, k, x);
    const Line<int32_t> index = op.write(indices, row * index_stride, k, x);
    for (int32_t i = 0; i < k; ++i) {
      value.set(i, x[order[i]]);
      index.set(i, is_finished ? shape.n : given ? own[order[i]] : order[i]);
    }
  }
}

}  // namespace ascendrt::lib

namespace AscendC {

ASCENDRT_PLAIN(Sort32, (class T),
               (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src, ASCENDRT_OF(uint32_t) indices,
                int32_t repeats, ),
               ascendrt::lib::sort(request, dst, src, indices, repeats, false))
ASCENDRT_PLAIN(Sort, (class T, bool kAll),
               (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src, ASCENDRT_OF(uint32_t) indices,
                ASCENDRT_OF(T) buffer, int32_t repeats, ),
               ascendrt::lib::sort(with_buffer(request.name, site, buffer), dst, src, indices,
                                   repeats, kAll))
ASCENDRT_PLAIN(MrgSort, (class T),
               (ASCENDRT_OF(T) dst, const MrgSortSrcList<T>& lists, const MrgSort4Info& info, ),
               ascendrt::lib::merge(request, dst, lists, info, nullptr))
ASCENDRT_PLAIN(MrgSort, (class T, bool kStopAtFirstEnd = false),
               (ASCENDRT_OF(T) dst, const MrgSortSrcList<T>& lists, const uint16_t lengths[4],
                uint32_t taken[4], uint16_t valid, int32_t repeats, ),
               ascendrt::lib::merge(request, dst, lists,
                                    MrgSort4Info(lengths, kStopAtFirstEnd, valid, repeats),
                                    kStopAtFirstEnd ? taken : nullptr))
ASCENDRT_PLAIN(Extract, (class T),
               (ASCENDRT_OF(T) scores, ASCENDRT_OF(uint32_t) indices, ASCENDRT_OF(T) sorted,
                int32_t repeats, ),
               extract(request, scores, indices, sorted, repeats))
ASCENDRT_LIBRARY(TopK,
                 (class T, bool kHasIndices = false, bool kHasFinished = false,
                  bool kReuseSource = false, TopKMode kMode = TopKMode::TOPK_NORMAL),
                 (ASCENDRT_OF(T) values, ASCENDRT_OF(int32_t) indices, ASCENDRT_OF(T) src,
                  ASCENDRT_OF(int32_t) given, ASCENDRT_OF(bool) finished),
                 (int32_t k, const TopkTiling&, const TopKInfo& shape, bool largest = true, ),
                 top_k(request, values, indices, src, kHasIndices ? &given : nullptr,
                       kHasFinished ? &finished : nullptr, k, shape, largest,
                       kMode == TopKMode::TOPK_NSMALL))

// This chip sorts the scores as they are, so `prepared` becomes the source itself.
template <class T>
ASCENDRT_INLINE void Concat(LocalTensor<T>& prepared, ASCENDRT_OF(T) src, ASCENDRT_OF(T) /*buffer*/,
                            int32_t /*repeats*/) {
  prepared = src;
}

ASCENDRT_OUTLINED void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third,
                                        uint16_t& fourth) {
  const uint16_t* counts = ascendrt::lib::merged_counts;
  first = counts[0];
  second = counts[1];
  third = counts[2];
  fourth = counts[3];
}

}  // namespace AscendC
