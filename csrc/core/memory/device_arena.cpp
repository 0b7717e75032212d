#include "memory/device_arena.h"

#include "driver/checking.h"
#include "runtime/event.h"

namespace ascendrt {
namespace {

constexpr size_t kPacking = 64;

// A new layout reuses the memory, so the arena's stream goes behind the others that still use it.
// To the checker the slab is one buffer throughout, whose uses a poll does not order.
Status follow_other_streams(const Allocation& memory, Stream& stream) {
  const bool polls_count = !check::enabled();
  if ((polls_count && memory.uses.idle()) || stream.is_capturing()) return kOk;
  for (const Mark& mark : memory.uses.marks()) {
    if (mark.timeline == &stream || mark.timeline->verified.load() >= mark.sequence ||
        (polls_count && mark.poll()))
      continue;
    const StreamPin other(Stream::of(mark));
    if (other && !other->is_capturing()) ASCENDRT_TRY(order_streams(Stream::of(mark), stream));
  }
  return kOk;
}

}  // namespace

Status DeviceArena::lay_out(CachingAllocator& allocator, const std::vector<size_t>& sizes,
                            std::vector<size_t>* offsets, size_t* total) {
  ASCENDRT_TRY(ensure_usable());
  *total = 0;
  offsets->clear();
  for (const size_t size : sizes) {
    if (size > round_down(kLargestRequest - *total, kPacking)) {
      return fail(kOverflowError, "the sizes overflow when they are rounded and added up");
    }
    offsets->push_back(*total);
    *total += round_up(size, kPacking);
  }
  return allocator.admit(*total);
}

// A new slab is idle memory, so that filling it need not wait for work on the old one.
Status DeviceArena::reserve(CachingAllocator& allocator, Slab slab, size_t bytes, Stream& stream) {
  if (bytes == 0) return kOk;
  if (bytes <= capacity(slab)) {
    return slab == kArguments ? follow_other_streams(*slabs_[slab], stream) : kOk;
  }
  ASCENDRT_TRY(release(slab, &stream));
  Allocation* memory = nullptr;
  ASCENDRT_TRY(allocator.allocate(bytes, nullptr, &memory));
  slabs_[slab] = Ref<Allocation>::adopt(memory);
  return kOk;
}

Status DeviceArena::release(Slab slab, Stream* stream) {
  const Ref<Allocation> memory = std::move(slabs_[slab]);
  if (!memory || stream == nullptr) return kOk;
  ASCENDRT_TRY(stream->record_use(*memory));
  stream->tail().poll();  // an idle stream should not leave the memory pending
  return kOk;
}

Status prefetch(Allocation& memory, Stream& stream) {
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  ASCENDRT_TRY(submission.use(memory));
  return ASCENDRT_CALL(aclrtCmoAsync, memory.data, memory.size, ACL_RT_CMO_TYPE_PREFETCH,
                       submission.handle());
}

}  // namespace ascendrt
