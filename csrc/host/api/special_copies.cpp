// Batches of copies, copies whose operands are in device memory, and fills with 32-bit words.
#include <algorithm>
#include <cstring>

#include "host/api/copies.h"
#include "host/check/observer.h"
#include "host/memory/allocations.h"
#include "host/queue/action.h"
#include "host/queue/graph.h"

using namespace ascendrt::host;

namespace {

constexpr size_t kMostInBatch = 4096;
constexpr size_t kMostDescribed = size_t{4} << 30;
constexpr size_t kDescriptorAlignment = 64;

using Use = Action::Range::Use;

struct Batch {
  // Gives false if there is nothing to copy.
  bool check_shape() const {
    require(targets, "dsts");
    require(limits, "destMaxs");
    require(sources, "srcs");
    require(sizes, "sizes");
    require(attributes, "attrs");
    require(firsts, "attrsIndexes");
    if (count == 0) fail(kAclInvalid, "the number of copies is 0");
    if (std::all_of(sizes, sizes + count, [](size_t size) { return size == 0; })) return false;
    for (size_t i = 0; i < count; ++i) {
      if (sizes[i] > limits[i]) fail(kAclInvalid, "copy %zu is larger than its destination", i);
    }
    for (size_t i = 0; i < attribute_count; ++i) {
      const auto& reserved = attributes[i].rsv;
      if (std::any_of(std::begin(reserved), std::end(reserved),
                      [](uint8_t byte) { return byte != 0; })) {
        fail(kAclInvalid, "the reserved bytes of attribute %zu are not 0", i);
      }
    }
    return true;
  }

  static void check_end(const void* begin, size_t size, bool writes,
                        const aclrtMemLocation& stated) {
    require(begin, "a copy's address", kInvalid);
    const Place place = locate(begin, size, writes);
    const bool says_device = stated.type == ACL_MEM_LOCATION_TYPE_DEVICE;
    if (says_device != place.is_device() ||
        (says_device && stated.id != static_cast<uint32_t>(place.device->index()))) {
      fail(kInvalid, "%p is not where its attribute says", begin);
    }
  }

  void check_copy(size_t index) const {
    const aclrtMemcpyBatchAttr& attribute =
        attributes[std::upper_bound(firsts, firsts + attribute_count, index) - firsts - 1];
    if ((attribute.dstLoc.type == ACL_MEM_LOCATION_TYPE_DEVICE) ==
        (attribute.srcLoc.type == ACL_MEM_LOCATION_TYPE_DEVICE)) {
      fail(kInvalid, "a batch copies only between the host and a device");
    }
    check_end(targets[index], sizes[index], true, attribute.dstLoc);
    check_end(sources[index], sizes[index], false, attribute.srcLoc);
  }

  // In these two, `failed` is left at the copy that is refused.
  void copy(size_t& failed) const {
    if (!begin(failed)) return;
    if (count > kMostInBatch) fail(kInvalid, "a batch has at most %zu copies", kMostInBatch);
    for (failed = 0; failed < count; ++failed) {
      if (sizes[failed] != 0) check_copy(failed);
    }
    for (failed = 0; failed < count; ++failed) {
      if (sizes[failed] != 0) copy_and_wait(targets[failed], sources[failed], sizes[failed]);
    }
    failed = SIZE_MAX;
  }

  void queue(size_t& failed, aclrtStream stream) const {
    if (!begin(failed)) return;
    own_stream(stream);
    for (failed = 0; failed < count; ++failed) {
      if (sizes[failed] == 0) fail(kInvalid, "copy %zu has no bytes", failed);
      check_copy(failed);
      queue_copy(targets[failed], sources[failed], sizes[failed], stream);
    }
    failed = SIZE_MAX;
  }

  bool begin(size_t& failed) const {
    const bool has_work = check_shape();
    failed = SIZE_MAX;
    if (!has_work) return false;
    current_context();
    check_batch_indexes(firsts, attribute_count, count);
    return true;
  }

  void** targets;
  size_t* limits;
  void** sources;
  size_t* sizes;
  size_t count;
  aclrtMemcpyBatchAttr* attributes;
  size_t* firsts;
  size_t attribute_count;
};

// What aclrtSetMemcpyDesc and aclrtCmoSetDesc write.
struct Descriptor {
  const char* from;
  char* to;
  uint64_t size;
  uint64_t reserved;
};

// A copy that finds its ends only when it runs.
class IndirectCopy : public Action {
 public:
  explicit IndirectCopy(const void* descriptor) : Action("a queued copy"), descriptor_(descriptor) {
    is_long = true;
  }
  IndirectCopy(void** to, size_t to_offset, const void** from, size_t from_offset, size_t size)
      : Action("a queued copy"),
        to_(to),
        from_(from),
        to_offset_(to_offset),
        from_offset_(from_offset),
        size_(size) {
    is_long = true;
  }

  std::vector<Range> ranges() const override {
    const Descriptor ends = read();
    std::vector<Range> all = {{ends.from, ends.size, Use::kReads},
                              {ends.to, ends.size, Use::kWrites}};
    if (descriptor_ != nullptr) {
      all.push_back({descriptor_, sizeof ends, Use::kReads});
    } else {
      all.insert(all.end(),
                 {{to_, sizeof(void*), Use::kReads}, {from_, sizeof(void*), Use::kReads}});
    }
    return all;
  }

  // Device memory can hold anything, and a wrong address must not reach the program's own memory.
  const char* run() override {
    const Descriptor ends = read();
    if (!is_device_memory(ends.from, ends.size) || !is_device_memory(ends.to, ends.size)) {
      return "the addresses that it found are not device memory";
    }
    memmove(ends.to, ends.from, ends.size);
    return nullptr;
  }

 private:
  Descriptor read() const {
    Descriptor ends = {nullptr, nullptr, size_, 0};
    if (descriptor_ != nullptr) {
      memcpy(&ends, descriptor_, sizeof ends);
      return ends;
    }
    uintptr_t to = 0;
    uintptr_t from = 0;
    memcpy(&to, to_, sizeof to);
    memcpy(&from, from_, sizeof from);
    return {reinterpret_cast<char*>(from + from_offset_), reinterpret_cast<char*>(to + to_offset_),
            size_, 0};
  }

  const void* descriptor_ = nullptr;
  const void* to_ = nullptr;
  const void* from_ = nullptr;
  size_t to_offset_ = 0;
  size_t from_offset_ = 0;
  size_t size_ = 0;
};

class WordFill : public Action {
 public:
  WordFill(void* to, size_t limit, uint32_t value, size_t count)
      : Action("a queued fill"), to_(static_cast<uint32_t*>(to)), value_(value), count_(count) {
    require(to, "ptr");
    if (reinterpret_cast<uintptr_t>(to) % sizeof value != 0)
      fail(kAclInvalid, "%p is not aligned to 4", to);
    if (count > limit / sizeof value)
      fail(kAclInvalid, "%zu words do not fit %zu bytes", count, limit);
    current_context();
    const Place place = locate(to, size(), true);
    if (place.is_pageable()) fail(kAclInvalid, "%p is pageable memory", to);
    is_on_device = place.is_device();
    is_long = true;
  }

  std::vector<Range> ranges() const override { return {{to_, size(), Use::kWrites}}; }
  const char* run() override {
    std::fill_n(to_, count_, value_);
    return nullptr;
  }

  void run_here() {
    if (check::enabled()) check::host_fills({to_, size(), 0});
    run();
    wake_memory_waits(to_, size());
  }

  bool is_on_device = false;

 private:
  size_t size() const { return count_ * sizeof value_; }

  uint32_t* const to_;
  const uint32_t value_;
  const size_t count_;
};

void require_inner(aclrtMemcpyKind kind, int code = kUnsupported) {
  if (kind != ACL_MEMCPY_INNER_DEVICE_TO_DEVICE)
    fail(code, "the kind must be ACL_MEMCPY_INNER_DEVICE_TO_DEVICE");
}

void require_descriptor(const void* descriptor) {
  require_device_memory(descriptor, sizeof(Descriptor), "the descriptor");
  if (reinterpret_cast<uintptr_t>(descriptor) % kDescriptorAlignment != 0) {
    fail(kInvalid, "the descriptor is not aligned to 64");
  }
}

void write_descriptor(void* descriptor, void* from, void* to, size_t size) {
  require_descriptor(descriptor);
  if (size == 0 || size > kMostDescribed)
    fail(kInvalid, "the size is %zu, but must be from 1 to 4 GiB", size);
  if (&require_device_memory(from, size, "the source") !=
      &require_device_memory(to, size, "the destination")) {
    fail(kInvalid, "the source and the destination are on different devices");
  }
  const Descriptor ends = {static_cast<char*>(from), static_cast<char*>(to), size, 0};
  copy_and_wait(descriptor, &ends, sizeof ends);
}

}  // namespace

void ascendrt::host::check_batch_indexes(const size_t* firsts, size_t count, size_t items) {
  const size_t* end = firsts + count;
  if (count == 0 || count > items || firsts[0] != 0 || end[-1] >= items ||
      std::adjacent_find(firsts, end, std::greater_equal<>()) != end) {
    fail(kInvalid, "the indexes must start at 0, rise strictly and stay below %zu", items);
  }
}

aclError aclrtMemcpyBatch(void** to, size_t* limits, void** from, size_t* sizes, size_t count,
                          aclrtMemcpyBatchAttr* attributes, size_t* firsts, size_t attribute_count,
                          size_t* failed) {
  const Batch batch = {to, limits, from, sizes, count, attributes, firsts, attribute_count};
  return api(__func__, [&] { batch.copy(required(failed, "failIndex")); });
}

aclError aclrtMemcpyBatchV2(void** to, size_t* limits, void** from, size_t* sizes, size_t count,
                            aclrtMemcpyBatchAttr* attributes, size_t* firsts,
                            size_t attribute_count) {
  const Batch batch = {to, limits, from, sizes, count, attributes, firsts, attribute_count};
  size_t failed = 0;
  return api(__func__, [&] { batch.copy(failed); });
}

aclError aclrtMemcpyBatchAsync(void** to, size_t* limits, void** from, size_t* sizes, size_t count,
                               aclrtMemcpyBatchAttr* attributes, size_t* firsts,
                               size_t attribute_count, size_t* failed, aclrtStream stream) {
  const Batch batch = {to, limits, from, sizes, count, attributes, firsts, attribute_count};
  return api(__func__, [&] { batch.queue(required(failed, "failIndex"), stream); });
}

aclError aclrtMemcpyBatchAsyncV2(void** to, size_t* limits, void** from, size_t* sizes,
                                 size_t count, aclrtMemcpyBatchAttr* attributes, size_t* firsts,
                                 size_t attribute_count, aclrtStream stream) {
  const Batch batch = {to, limits, from, sizes, count, attributes, firsts, attribute_count};
  size_t failed = 0;
  return api(__func__, [&] { batch.queue(failed, stream); });
}

aclError aclrtGetMemcpyDescSize(aclrtMemcpyKind kind, size_t* size) {
  return api(__func__, [&] {
    require(size, "descSize");
    require_inner(kind);
    *size = sizeof(Descriptor);
  });
}

aclError aclrtSetMemcpyDesc(void* descriptor, aclrtMemcpyKind kind, void* from, void* to,
                            size_t size, void* reserved) {
  return api(__func__, [&] {
    require_inner(kind);
    if (reserved != nullptr) fail(kAclInvalid, "config must be null");
    if (size == 0) fail(kAclInvalid, "the count is 0");
    write_descriptor(descriptor, from, to, size);
  });
}

aclError aclrtMemcpyAsyncWithDesc(void* descriptor, aclrtMemcpyKind kind, aclrtStream stream) {
  return api(__func__, [&] {
    require_inner(kind);
    require_descriptor(descriptor);
    submit_action<IndirectCopy>(own_stream(stream), descriptor);
  });
}

aclError aclrtMemcpyAsyncWithOffset(void** to, size_t limit, size_t to_offset, const void** from,
                                    size_t size, size_t from_offset, aclrtMemcpyKind kind,
                                    aclrtStream stream) {
  if (size == 0) return ACL_SUCCESS;
  return api(__func__, [&] {
    require(to, "dst", kInvalid);
    require_device_memory(to, sizeof(void*), "dst");
    require_device_memory(from, sizeof(void*), "src");
    require_inner(kind, kInvalid);
    if (size > limit || to_offset > limit - size) fail(kInvalid, "the copy passes destMax");
    submit_action<IndirectCopy>(own_stream(stream), to, to_offset, from, from_offset, size);
  });
}

aclError aclrtMemsetD32(void* to, size_t limit, uint32_t value, size_t count) {
  if (count == 0) return ACL_SUCCESS;
  return api(__func__, [&] {
    WordFill fill(to, limit, value, count);
    refuse_during_strict_capture(current_context());
    fill.run_here();
  });
}

aclError aclrtMemsetD32Async(void* to, size_t limit, uint32_t value, size_t count,
                             aclrtStream handle) {
  if (count == 0) return ACL_SUCCESS;
  return api(__func__, [&] {
    WordFill fill(to, limit, value, count);
    const StreamRef stream = own_stream(handle);
    if (!fill.is_on_device) return fill.run_here();
    submit_action<WordFill>(stream, to, limit, value, count);
  });
}

aclError aclrtCmoGetDescSize(size_t* size) {
  return api(__func__, [&] { required(size, "size", kInvalid) = sizeof(Descriptor); });
}

aclError aclrtCmoSetDesc(void* descriptor, void* begin, size_t size) {
  return api(__func__, [&] {
    require(descriptor, "cmoDesc", kInvalid);
    require(begin, "src", kInvalid);
    write_descriptor(descriptor, begin, begin, size);
  });
}

// There is no device cache to fill, but the task takes its place in the stream.
aclError aclrtCmoAsyncWithDesc(void* descriptor, aclrtCmoType type, aclrtStream stream,
                               const void* reserved) {
  return api(__func__, [&] {
    require(descriptor, "cmoDesc", kInvalid);
    require_descriptor(descriptor);
    if (reserved != nullptr) fail(kInvalid, "the reserved parameter must be null");
    if (type != ACL_RT_CMO_TYPE_PREFETCH) fail(kUnsupported, "a descriptor can only prefetch");
    const StreamRef bound = own_stream(stream);
    const Graph* graph = bound->capture.load(kAcquire);
    if (graph == nullptr || !graph->layout.is_built)
      fail(ACL_ERROR_RT_INTERNAL_ERROR, "the stream must be bound to a built graph");
    submit(bound, Task(TaskKind::kNothing));
  });
}
