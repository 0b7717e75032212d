// Correct kernels whose blocks order their writes by hand. Each runs as 8 blocks, is given two
// buffers of zeros, and leaves 8 in out[0].
#include "block.h"

#define KERNEL(name) \
  extern "C" __global__ __aicore__ void name(__gm__ int32_t* out, __gm__ int32_t* work)

KERNEL(all_clear_before_a_partial_barrier) {
  Block block(out, work);
  if (block.own >= 4) return;
  block.put(block.out, 0);
  SyncAll(block.work, block.scratch(), 4);
  block.add(block.out, 2);
}

KERNEL(flags_and_data_in_one_workspace) {
  Block block(out, work);
  for (int32_t round = 0; round < 3; ++round) {
    if (block.own == round + 2) block.put(block.work[512], 0);
    block.barrier(block.work, 3 * round + 1);
    block.add(block.work[512], 1);
    block.barrier(block.work, 3 * round + 2);
    block.put(block.out, block.get(block.work[512]));
    block.barrier(block.work, 3 * round + 3);
  }
}

KERNEL(adjacent_flags) {
  Block block(out, work);
  if (block.own == 7) block.put(block.out, 0);
  WriteGmBypassDCache(work + block.own, 1);
  for (int32_t arrived = 0; arrived < 8;) {
    DataCacheCleanAndInvalid<int32_t, CacheLine::ENTIRE_DATA_CACHE>(block.work);
    arrived = 0;
    for (int32_t other = 0; other < 8; ++other) arrived += block.work.GetValue(other);
  }
  block.add(block.out, 1);
}

KERNEL(all_flags_in_one_copy) {
  Block block(out, work);
  if (block.own == 5) block.put(block.out, 0);
  block.put(block.work[block.own * 8], 1);
  for (int32_t arrived = 0; arrived < 8;) {
    DataCopy(block.scratch(), block.work, 64);
    arrived = 0;
    for (int32_t other = 0; other < 8; ++other) arrived += block.scratch().GetValue(other * 8);
  }
  block.add(block.out, 1);
}

KERNEL(a_chain_that_clears_its_flags) {
  Block block(out, work);
  if (block.own == 0) {
    block.put(block.out, 1);
  } else {
    block.await(block.work[block.own * 8], 1);
    block.put(block.work[block.own * 8], 0);
    block.add(block.out, 1);
  }
  block.put(block.work[block.own * 8 + 8], 1);
}

KERNEL(a_chain_that_writes_elsewhere_after_clearing) {
  Block block(out, work);
  if (block.own != 0) {
    block.await(block.work[block.own * 8], 1);
    block.put(block.work[block.own * 8], 0);
    block.put(block.work[512 + block.own * 8], 1);
  }
  block.add(block.out, 1);
  block.put(block.work[block.own * 8 + 8], 1);
}

KERNEL(through_a_third_block_and_buffer) {
  Block block(out, work);
  if (block.own == 6) block.put(block.out, 0);
  block.add(block.work, 1);
  if (block.own == 2) {
    block.await(block.work, 8);
    block.put(block.out[512], 1);
  }
  block.await(block.out[512], 1);
  block.add(block.out, 1);
}

KERNEL(sets_and_waits) {
  Block block(out, work);
  const auto own = static_cast<int32_t>(block.own);
  if (own != 7) IBWait(block.work, block.scratch(), own + 1, 0);
  *out += 1;
  flush();
  IBSet(block.work, block.scratch(), own, 0);
}

KERNEL(spinning_on_a_volatile_word) {
  volatile int32_t* flags = work;
  const int64_t own = GetBlockIdx();
  while (own != 7 && flags[own * 16 + 16] == 0) flush();
  *out += 1;
  flush();
  __sync_synchronize();
  flags[own * 16] = 1;
  flush();
}

KERNEL(a_ticket_lock) {
  const int32_t ticket = __atomic_fetch_add(work, 1, __ATOMIC_RELAXED);
  while (ReadGmBypassDCache(work + 16) != ticket) {
  }
  *out += 1;
  flush();
  WriteGmBypassDCache(work + 16, ticket + 1);
}

// Rows of 12: the last 4 are added, with a padding of zeros that falls on the next row.
KERNEL(a_padded_tail) {
  Block block(out, work);
  const int64_t row = block.own * 3 % 8 * 12;
  block.put(block.out[row], 8);
  for (uint32_t at = 4; at < 8; ++at) block.scratch().SetValue(at, 0);
  SetAtomicAdd<int32_t>();
  DataCopy(block.out[row + 8], block.scratch(), 8);
  SetAtomicNone();
}
