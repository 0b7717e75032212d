#include "launch/transfer.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "driver/checking.h"
#include "memory/pinned_pool.h"
#include "runtime/loans.h"

namespace ascendrt {
namespace {

// Each queued fill holds this much pinned memory until it has run.
constexpr size_t kPatternBytes = 4096;

aclrtMemcpyKind kind_of(const Span& to, const Span& from) {
  if (!to.on_device) return ACL_MEMCPY_DEVICE_TO_HOST;
  return from.on_device ? ACL_MEMCPY_DEVICE_TO_DEVICE : ACL_MEMCPY_HOST_TO_DEVICE;
}

// Makes runtime calls either on a stream or synchronously, once the memory is safe to touch.
class Mover {
 public:
  Mover(Device& device, Submission* submission) : device_(device), submission_(submission) {}

  Status begin(const Span& to, const Span& from, size_t size) {
    if (submission_ != nullptr) ASCENDRT_TRY(submission_->begin());
    for (const Span* span : {&to, &from}) {
      if (submission_ == nullptr) {
        if (span->data != nullptr) ASCENDRT_TRY(wait_for_memory(span->resource, span->data, size));
      } else if (span->resource != nullptr) {
        ASCENDRT_TRY(submission_->use(*span->resource));
      }
    }
    return submission_ != nullptr ? kOk : device_.bind(binding_);
  }

  Status copy(void* to, const void* from, size_t size, aclrtMemcpyKind kind) {
    if (submission_ == nullptr) return ASCENDRT_CALL(aclrtMemcpy, to, size, from, size, kind);
    return ASCENDRT_CALL(aclrtMemcpyAsync, to, size, from, size, kind, submission_->handle());
  }

  Status set(void* to, unsigned char byte, size_t size) {
    if (submission_ == nullptr) return ASCENDRT_CALL(aclrtMemset, to, size, byte, size);
    return ASCENDRT_CALL(aclrtMemsetAsync, to, size, byte, size, submission_->handle());
  }

 private:
  Device& device_;
  Submission* submission_;
  Binding binding_;
};

template <typename Work>
Status move(Device& device, Stream* stream, const Span& to, const Span& from, size_t size,
            Work work) {
  if (stream == nullptr) {
    Mover mover(device, nullptr);
    ASCENDRT_TRY(mover.begin(to, from, size));
    ASCENDRT_TRY(work(mover));
    return check::take_report();
  }
  Submission submission(*stream);
  Mover mover(device, &submission);
  ASCENDRT_TRY(mover.begin(to, from, size));
  return work(mover);
}

}  // namespace

bool is_page_locked(Device& device, const char* data, size_t size) {
  Binding binding;
  if (size == 0 || ensure_usable() != kOk || device.bind(binding) != kOk) return false;
  // Users can register part of an array, so both ends are looked up.
  for (const char* end : {data, data + size - 1}) {
    aclrtPtrAttributes found{};
    if (api().aclrtPointerGetAttributes(end, &found) != 0) {
      forget_runtime_error();
      return false;
    }
    if (found.location.type != ACL_MEM_LOCATION_TYPE_HOST) return false;
  }
  return true;
}

Status copy_memory(Device& device, Span to, Span from, size_t size, Stream* stream) {
  if (size == 0) return ensure_usable();
  if (to.data != from.data && to.data < from.data + size && from.data < to.data + size) {
    return fail(kValueError, "the source and the destination overlap");
  }
  const auto copy = [&](Mover& mover) {
    return mover.copy(to.data, from.data, size, kind_of(to, from));
  };
  if (to.resource != nullptr && (stream == nullptr || !stream->is_capturing())) {
    to.resource->was_copied_to.store(true, std::memory_order_relaxed);
  }
  const bool pageable = to.resource == nullptr || from.resource == nullptr;
  if (stream == nullptr || !pageable) return move(device, stream, to, from, size, copy);
  if (stream->is_capturing()) {
    return move(device, stream, to, from, size, [&](Mover& mover) {
      const Status status = copy(mover);
      if (status != kOk)
        last_error().message += " (a graph copies only page-locked memory, as from Device.pinned)";
      return status;
    });
  }
  // The runtime would drain the stream itself, but deaf to Ctrl-C and swallowing any fault.
  ASCENDRT_TRY(stream->record_use(to.resource != nullptr ? *to.resource : *from.resource));
  ASCENDRT_TRY(stream->drain());
  return move(device, nullptr, {}, {}, 0, copy);
}

Status fill_memory(Device& device, Span to, size_t size, const char* element, size_t element_size,
                   Stream* stream) {
  if (size == 0) return ensure_usable();
  if (std::equal(element + 1, element + element_size, element)) {
    return move(device, stream, to, {}, size, [&](Mover& mover) {
      return mover.set(to.data, static_cast<unsigned char>(element[0]), size);
    });
  }
  // The runtime sets only single bytes: send a pattern, and double it on the device.
  const size_t first =
      std::min(size, std::max<size_t>(kPatternBytes / element_size, 1) * element_size);
  std::vector<char> pageable(stream == nullptr ? first : 0);
  Allocation* block = nullptr;
  if (stream != nullptr) ASCENDRT_TRY(allocate_pinned(device, first, &block));
  const auto pinned = Ref<Allocation>::adopt(block);
  char* pattern = pinned ? pinned->data : pageable.data();
  std::memcpy(pattern, element, element_size);
  for (size_t done = element_size; done < first; done *= 2) {
    std::memcpy(pattern + done, pattern, std::min(done, first - done));
  }
  return move(device, stream, to, {nullptr, block}, size, [&](Mover& mover) {
    ASCENDRT_TRY(mover.copy(to.data, pattern, first, ACL_MEMCPY_HOST_TO_DEVICE));
    for (size_t done = first; done < size; done *= 2) {
      ASCENDRT_TRY(mover.copy(to.data + done, to.data, std::min(done, size - done),
                              ACL_MEMCPY_DEVICE_TO_DEVICE));
    }
    return kOk;
  });
}

}  // namespace ascendrt
