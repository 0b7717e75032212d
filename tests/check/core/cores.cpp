// The scalar cache, and cores that read each other's work.
#include "case.h"

BUG(stores_to_one_line, 8, "cache-line", "one 64-byte cache line.*block 0: .*block 1: ") {
  y.SetValue(own * (mended ? 16 : 15), 1);
  flush(y[own * 15]);
}

BUG(stores_through_a_pointer, 2, "cache-line", "a scalar store at .*cores.cpp") {
  const int64_t share = mended ? 48 : 40;
  for (int64_t at = own * share; at < (own + 1) * share; ++at) y.GetPhyAddr(0)[at] = 1;
}

BUG(a_barrier_and_no_flush, 2, "cache-line", "may still be in its core's cache") {
  if (own == 1) y.SetValue(0, 7);
  if (mended) flush(y);
  SyncAll();
  if (own == 0) load(a, y, 8);
}

BUG(a_load_of_the_cores_own_store, 1, "cache-line", "may still be in its core's cache") {
  y.SetValue(0, 7);
  if (mended) flush(y);
  load(a, y, 8);
}

BUG(a_stale_line, 2, "cache-line", "cached before the write") {
  load(a, x, 8);
  if (own == 0) b.SetValue(0, y.GetValue(8));
  SyncAll();
  if (own == 1) store(y, a, 8);
  SyncAll();
  if (mended) flush(y);
  if (own == 0) b.SetValue(0, y.GetValue(0));
}

BUG(a_line_that_the_cores_own_transfer_has_changed, 1, "cache-line", "cached before the write") {
  load(a, x, 8);
  b.SetValue(0, y.GetValue(0));
  store(y, a, 8);
  if (mended) flush(y);
  b.SetValue(0, y.GetValue(0));
}

BUG(a_flush_of_the_first_line_only, 1, "cache-line", "may still be in its core's cache") {
  for (int64_t at = 0; at < 32; ++at) y.SetValue(at, 7);
  mended ? DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(y) : flush(y);
  load(a, y, 32);
}

BUG(a_transfer_into_a_dirty_line, 1, "cache-line", "written back over another write") {
  y.SetValue(0, 7);
  if (mended) flush(y);
  load(a, x, 8);
  store(y[8], a, 8);
}

// Whichever block runs first, the missing barrier is found.
BUG(the_first_core_gathers, 4, "race", "one core reads what another writes") {
  load(a, x, 8);
  store(y[own * 8], a, 8);
  if (mended) SyncAll();
  if (own == 0) load(b, y, 32), store(fresh, b, 32);
}

BUG(the_last_core_gathers, 4, "race", "one core reads what another writes") {
  load(a, x, 8);
  store(y[own * 8], a, 8);
  if (mended) SyncAll();
  if (own == 3) load(b, y, 32), store(fresh, b, 32);
}

BUG(a_scalar_load_of_a_neighbours_result, 2, "race", "a scalar load") {
  load(a, x, 8);
  if (own == 0) store(y, a, 8);
  if (mended) SyncAll();
  if (own == 1) fresh.SetValue(0, y.GetValue(0));
}

BUG(a_flag_on_the_wrong_pipe, 2, "race", "one core reads what another writes") {
  load(a, x, 8);
  DataCopy(y[own * 8], a, 8);
  mended ? CrossCoreSetFlag<0, PIPE_MTE3>(1) : CrossCoreSetFlag<0, PIPE_V>(1);
  CrossCoreWaitFlag(1);
  load(b, y[8 - own * 8], 8);
  store(fresh[own * 8], b, 8);
}

// The wait ends only when every core has set the flag, and so this one too.
BUG(a_load_of_a_sum_that_the_core_has_added_to, 2, "pipe", "MTE3_MTE2") {
  load(a, x, 8);
  SetAtomicAdd<float>();
  DataCopy(y, a, 8);
  SetAtomicNone();
  mended ? CrossCoreSetFlag<0, PIPE_MTE3>(1) : CrossCoreSetFlag<0, PIPE_MTE2>(1);
  CrossCoreWaitFlag(1);
  DataCopy(b, y, 8);
}

CLEAN(shared_reads_and_the_same_stores, 4) {
  y.SetValue(0, x.GetValue(0));
  y.SetValue(1, x.GetValue(1));
}

CLEAN(stores_that_bypass_the_cache, 4) {
  WriteGmBypassDCache(y.ReinterpretCast<int32_t>().GetPhyAddr(own), 1);
}

CLEAN(turns_in_a_workspace_that_nothing_has_written, 2) {
  const GlobalTensor<int32_t> turns = fresh.ReinterpretCast<int32_t>();
  InitDetermineComputeWorkspace(turns, a.ReinterpretCast<int32_t>());
  WaitPreBlock(turns, a.ReinterpretCast<int32_t>());
  NotifyNextBlock(turns, a.ReinterpretCast<int32_t>());
}

CLEAN(turns_at_one_line, 2) {
  if (own == 0) y.SetValue(0, 1), flush(y);
  SyncAll();
  if (own == 1) y.SetValue(1, 1);
}

CLEAN(a_rounded_load_beside_a_neighbours_row, 2) {
  load(a, y[own * 12], 16);
  DataCopyPad(y[own * 12], a, DataCopyExtParams(1, 48, 0, 0, 0));
}
