#include "host/kernel/cross_core.h"

namespace ascendrt::host {
namespace {

// The cores of one kind in a range of blocks.
struct Party {
  template <class Test>
  bool all(Test test) const {
    for (uint32_t block = first_block; block < end_block; ++block) {
      for (uint32_t place = first_place; place < end_place; ++place) {
        if (!test(block * per_block + place)) return false;
      }
    }
    return true;
  }

  uint32_t per_block;
  uint32_t first_block;
  uint32_t end_block;
  uint32_t first_place;
  uint32_t end_place;
};

Party party_of(const AscendrtBlock& core, uint32_t mode, bool is_cube) {
  const uint32_t per_block = core.count / core.group_count;
  return {per_block, mode == 0 ? 0 : core.group, mode == 0 ? core.group_count : core.group + 1,
          is_cube || per_block == 1 ? 0U : 1U, is_cube ? 1 : per_block};
}

}  // namespace

CrossCoreFlags::Attempt CrossCoreFlags::conclude(bool succeeded, uint64_t failed_at) {
  if (succeeded) {
    stalled_ = 0;
    version_.fetch_add(1, std::memory_order_release);
  } else if (failed_at != version()) {
    ++stalled_;
  }
  return {succeeded, version(), stalled_};
}

CrossCoreFlags::Attempt CrossCoreFlags::set(const AscendrtBlock& core, uint32_t mode, uint32_t id,
                                            uint64_t failed_at) {
  const std::lock_guard hold(lock_);
  cores_.resize(core.count);
  const bool is_cube = core.core == ASCENDRT_CORE_CUBE;
  const Party senders = party_of(core, mode, is_cube);
  const Party receivers = party_of(core, mode, is_cube != (mode == 2));
  const auto has_set = [&](uint32_t each) {
    return each == core.index || cores_[each].sets[mode][id] != 0;
  };
  const auto has_room = [&](uint32_t each) { return cores_[each].counters[id] < kFull; };
  const bool completes = senders.all(has_set);
  if (completes && !receivers.all(has_room)) return conclude(false, failed_at);
  ++cores_[core.index].sets[mode][id];
  if (completes) {
    senders.all([&](uint32_t each) { return cores_[each].sets[mode][id]-- != 0; });
    receivers.all([&](uint32_t each) { return ++cores_[each].counters[id] != 0; });
  }
  return conclude(true, failed_at);
}

CrossCoreFlags::Attempt CrossCoreFlags::wait(const AscendrtBlock& core, uint32_t id,
                                             uint64_t failed_at) {
  const std::lock_guard hold(lock_);
  cores_.resize(core.count);
  uint8_t& counter = cores_[core.index].counters[id];
  if (counter == 0) return conclude(false, failed_at);
  --counter;
  return conclude(true, failed_at);
}

}  // namespace ascendrt::host
