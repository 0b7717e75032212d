// The two tasks that compute without a kernel: element-wise reductions and random numbers.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "host/api/random_task.h"
#include "host/memory/allocations.h"

using namespace ascendrt::host;

namespace {

constexpr size_t kMostSummed = size_t{4} << 30;
constexpr size_t kCounterBytes = 16;
constexpr double kTruncation = 2;  // In standard deviations.

using Use = Action::Range::Use;

bool is_real(aclDataType type) {
  return type == ACL_FLOAT || type == ACL_FLOAT16 || type == ACL_BF16;
}

template <class To, class From>
To from_bits(From bits) {
  To value = 0;
  memcpy(&value, &bits, std::min(sizeof value, sizeof bits));
  return value;
}

// The number whose bits are the low ones of `bits`.
float real_of(uint64_t bits, aclDataType type) {
  if (type != ACL_FLOAT16) return from_bits<float>(type == ACL_BF16 ? bits << 16 : bits);
  const float finite = aclFloat16ToFloat(static_cast<uint16_t>(bits));
  if ((bits & 0x7C00) != 0x7C00) return finite;
  return (bits & 0x3FF) != 0 ? NAN : std::copysign(INFINITY, finite);
}

// Rounds to the nearest, with ties to even.
uint64_t bits_of(float value, aclDataType type) {
  const auto bits = from_bits<uint32_t>(value);
  if (type == ACL_FLOAT) return bits;
  if (std::isnan(value)) return 0x7FFF;
  if (type == ACL_BF16) return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  return std::fabs(value) >= 65520 ? (bits >> 16 & 0x8000) | 0x7C00 : aclFloatToFloat16(value);
}

uint64_t load(const void* address, size_t size) {
  uint64_t bits = 0;
  memcpy(&bits, address, size);
  return bits;
}

class Reduction : public Action {
 public:
  Reduction(void* to, const void* from, size_t size, aclrtReduceKind kind, aclDataType type)
      : Action("a queued reduction"),
        to_(static_cast<char*>(to)),
        from_(static_cast<const char*>(from)),
        size_(size),
        kind_(kind),
        type_(type) {
    is_long = true;
  }

  std::vector<Range> ranges() const override {
    return {{from_, size_, Use::kReads}, {to_, size_, Use::kReads}, {to_, size_, Use::kWrites}};
  }

  const char* run() override {
    const size_t step = aclDataTypeSize(type_);
    const size_t spare = 64 - 8 * step;
    const auto signed_of = [spare](uint64_t bits) {
      return static_cast<int64_t>(bits << spare) >> spare;
    };
    for (size_t at = 0; at + step <= size_; at += step) {
      const uint64_t old = load(to_ + at, step);
      const uint64_t given = load(from_ + at, step);
      const uint64_t result =
          is_real(type_) ? bits_of(combine(real_of(old, type_), real_of(given, type_)), type_)
                         : combine(signed_of(old), signed_of(given));
      memcpy(to_ + at, &result, step);
    }
    return nullptr;
  }

 private:
  template <class Number>
  Number combine(Number old, Number given) const {
    if (kind_ == ACL_RT_MEMCPY_SDMA_AUTOMATIC_SUM) return old + given;
    return kind_ == ACL_RT_MEMCPY_SDMA_AUTOMATIC_MAX ? std::max(old, given) : std::min(old, given);
  }

  char* const to_;
  const char* const from_;
  const size_t size_;
  const aclrtReduceKind kind_;
  const aclDataType type_;
};

void check_reduced_type(aclDataType type) {
  if (is_real(type) || type == ACL_INT8 || type == ACL_INT16 || type == ACL_INT32) return;
  const bool is_known =
      type == ACL_INT4 || type == ACL_UINT8 || type == ACL_UINT16 || type == ACL_UINT32;
  fail(is_known ? kUnsupported : kAclInvalid, "type %d cannot be reduced", type);
}

// SplitMix64. The hardware's generator is not known, so only the distributions match it.
class Generator {
 public:
  Generator(uint64_t seed, uint64_t low, uint64_t high) : state_(seed) {
    state_ = next() ^ low;
    state_ = next() ^ high;
  }
  uint64_t next() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * M_PI * uniform());
  }

 private:
  uint64_t state_;
};

class RandomFill : public Action {
 public:
  explicit RandomFill(const aclrtRandomNumTaskInfo& info)
      : Action("a queued random fill"),
        info_(info),
        type_(info.dataType),
        kind_(info.randomNumFuncParaInfo.funcType) {
    is_long = true;
    const bool is_integer =
        type_ == ACL_INT32 || type_ == ACL_UINT32 || type_ == ACL_INT64 || type_ == ACL_UINT64;
    if (!is_real(type_) && !is_integer) fail(kAclInvalid, "type %d has no random numbers", type_);
    if (kind_ > ACL_RT_RANDOM_NUM_FUNC_TYPE_TRUNCATED_NORMAL_DIS)
      fail(kInvalid, "%u is not a distribution", kind_);
    if (is_integer && kind_ != ACL_RT_RANDOM_NUM_FUNC_TYPE_UNIFORM_DIS)
      fail(kInvalid, "integers can only be uniform");
    require_device_memory(info.randomResultAddr, 1, "randomResultAddr", kInvalid);
    require_device_memory(info.randomCounterAddr, kCounterBytes, "randomCounterAddr", kInvalid);
    check(info.randomSeed, sizeof(uint64_t));
    check(info.randomNum, sizeof(uint64_t));
    check(first(), aclDataTypeSize(type_));
    if (!is_mask()) check(second(), aclDataTypeSize(type_));
  }

  std::vector<Range> ranges() const override {
    std::vector<Range> all;
    for (const auto* each :
         {&info_.randomSeed, &info_.randomNum, &first(), is_mask() ? &first() : &second()}) {
      if (each->isAddr != 0) all.push_back({address_in(*each), each->size, Use::kReads});
    }
    all.insert(all.end(),
               {{info_.randomCounterAddr, kCounterBytes, Use::kReads},
                {info_.randomCounterAddr, kCounterBytes, Use::kWrites},
                {info_.randomResultAddr, bytes_for(value_of(info_.randomNum)), Use::kWrites}});
    return all;
  }

  const char* run() override {
    const uint64_t count = value_of(info_.randomNum);
    auto* result = static_cast<uint8_t*>(info_.randomResultAddr);
    if (!is_device_memory(result, bytes_for(count)))
      return "its numbers do not fit the result's memory";
    uint64_t counter[2];
    memcpy(counter, info_.randomCounterAddr, sizeof counter);
    Generator generator(value_of(info_.randomSeed), counter[0], counter[1]);
    const uint64_t low = value_of(first());
    if (is_mask()) {
      memset(result, 0, bytes_for(count));
      for (uint64_t at = 0; at < count; ++at) {
        if (generator.uniform() >= real_of(low, type_)) result[at / 8] |= 1U << at % 8;
      }
    } else {
      const uint64_t high = value_of(second());
      const size_t step = aclDataTypeSize(type_);
      for (uint64_t at = 0; at < count; ++at) {
        const uint64_t bits = draw(generator, low, high);
        memcpy(result + at * step, &bits, step);
      }
    }
    counter[1] += __builtin_add_overflow(counter[0], count, &counter[0]) ? 1 : 0;
    memcpy(info_.randomCounterAddr, counter, sizeof counter);
    return nullptr;
  }

 private:
  // All the distributions have their parameters in the same places.
  const aclrtRandomParaInfo& first() const {
    return info_.randomNumFuncParaInfo.paramInfo.uniformDisInfo.min;
  }
  const aclrtRandomParaInfo& second() const {
    return info_.randomNumFuncParaInfo.paramInfo.uniformDisInfo.max;
  }
  bool is_mask() const { return kind_ == ACL_RT_RANDOM_NUM_FUNC_TYPE_DROPOUT_BITMASK; }

  size_t bytes_for(uint64_t count) const {
    count = std::min<uint64_t>(count, 8 * kAbsurdSize);
    return is_mask() ? (count + 7) / 8 : count * aclDataTypeSize(type_);
  }

  static const void* address_in(const aclrtRandomParaInfo& parameter) {
    return reinterpret_cast<const void*>(load(parameter.valueOrAddr, sizeof(void*)));
  }

  static uint64_t value_of(const aclrtRandomParaInfo& parameter) {
    return load(parameter.isAddr != 0 ? address_in(parameter) : parameter.valueOrAddr,
                parameter.size);
  }

  static void check(const aclrtRandomParaInfo& parameter, size_t most) {
    if (parameter.isAddr > 1 || parameter.size == 0 || parameter.size > most) {
      fail(kInvalid, "a parameter's isAddr is 0 or 1, and its size from 1 to %zu", most);
    }
    if (parameter.isAddr != 0)
      require_device_memory(address_in(parameter), parameter.size, "a parameter", kInvalid);
  }

  // A uniform number is below the upper bound.
  uint64_t draw(Generator& generator, uint64_t low, uint64_t high) const {
    if (!is_real(type_)) {
      const uint64_t width =
          aclDataTypeSize(type_) == 4 ? static_cast<uint32_t>(high - low) : high - low;
      return low + static_cast<uint64_t>(static_cast<__uint128_t>(generator.next()) * width >> 64);
    }
    const double a = real_of(low, type_);
    const double b = real_of(high, type_);
    if (kind_ == ACL_RT_RANDOM_NUM_FUNC_TYPE_UNIFORM_DIS) {
      const uint64_t bits = bits_of(static_cast<float>(a + (b - a) * generator.uniform()), type_);
      return bits == high ? low : bits;
    }
    double deviation = generator.normal();
    while (kind_ != ACL_RT_RANDOM_NUM_FUNC_TYPE_NORMAL_DIS && std::fabs(deviation) > kTruncation) {
      deviation = generator.normal();
    }
    return bits_of(static_cast<float>(a + b * deviation), type_);
  }

  const aclrtRandomNumTaskInfo info_;
  const aclDataType type_;
  const aclrtRandomNumFuncType kind_;
};

}  // namespace

std::unique_ptr<Action> ascendrt::host::random_task(const aclrtRandomNumTaskInfo& info) {
  return std::make_unique<RandomFill>(info);
}

bool ascendrt::host::is_random_task(const Task& task) {
  return task.kind == TaskKind::kAction && dynamic_cast<RandomFill*>(task.action) != nullptr;
}

aclError aclrtReduceAsync(void* to, const void* from, uint64_t size, aclrtReduceKind kind,
                          aclDataType type, aclrtStream handle, void* reserved) {
  return api(__func__, [&] {
    require(to, "dst");
    require(from, "src");
    if (reserved != nullptr) fail(kAclInvalid, "the reserved parameter must be null");
    check_reduced_type(type);
    if (kind == ACL_RT_MEMCPY_SDMA_AUTOMATIC_EQUAL)
      fail(kUnsupported, "the host device has no \"equal\" reduction");
    if (kind < ACL_RT_MEMCPY_SDMA_AUTOMATIC_SUM || kind > ACL_RT_MEMCPY_SDMA_AUTOMATIC_MIN) {
      fail(kInvalid, "%u is not a reduction", kind);
    }
    if (size == 0 || (kind == ACL_RT_MEMCPY_SDMA_AUTOMATIC_SUM && size > kMostSummed)) {
      fail(kInvalid, "the count is 0, or above 4 GiB for a sum");
    }
    const StreamRef stream = own_stream(handle);
    for (const void* end : {static_cast<const void*>(to), from}) {
      if (reinterpret_cast<uintptr_t>(end) % aclDataTypeSize(type) != 0) {
        fail(ACL_ERROR_RT_ADDR_UNALIGNED, "%p is not aligned for its elements", end);
      }
      if (&require_device_memory(end, size, "an operand") != &stream->device()) {
        fail(kInvalid, "%p is not on the stream's device", end);
      }
    }
    submit_action<Reduction>(stream, to, from, size, kind, type);
  });
}

aclError aclrtRandomNumAsync(const aclrtRandomNumTaskInfo* info, const aclrtStream handle,
                             void* reserved) {
  return api(__func__, [&] {
    const aclrtRandomNumTaskInfo given = required(info, "taskInfo");
    if (reserved != nullptr) fail(kInvalid, "the reserved parameter must be null");
    const StreamRef stream = own_stream(handle);
    submit(stream, task_of(random_task(given)));
  });
}
