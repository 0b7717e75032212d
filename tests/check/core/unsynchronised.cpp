// These are built with auto_sync=False.
#include "case.h"

BUG(vector_after_vector, 1, "pipe", "PipeBarrier<PIPE_V>") {
  Duplicate(a, 1, 64);
  if (mended) PipeBarrier<PIPE_V>();
  Adds(b, a, 1, 64);
}

BUG(work_in_place_after_a_read, 1, "pipe", "Abs at .* reads on pipe V.*Muls at .* writes") {
  load(a, x, 64);
  Abs(b, a, 64);
  if (mended) PipeBarrier<PIPE_V>();
  Muls(a, a, 2, 64);
}

BUG(a_high_level_call_that_reads_at_once, 1, "pipe", "Broadcast at .* reads") {
  Duplicate(a, 1, 64);
  if (mended) PipeBarrier<PIPE_V>();
  Duplicate(b, 1, 64);
  const uint32_t rows[] = {8, 8}, column[] = {8, 1};
  Broadcast<float, 2, 1>(b, a, rows, column);
}

BUG(scalar_after_vector, 1, "pipe", "GetValue.*V_S") {
  Duplicate(a, 1, 64);
  if (mended) order<HardEvent::V_S>();
  y.SetValue(0, a.GetValue(0));
}

BUG(store_after_scalar, 1, "pipe", "SetValue.*S_MTE3") {
  for (int at = 0; at < 8; ++at) a.SetValue(at, 1);
  if (mended) order<HardEvent::S_MTE3>();
  DataCopy(y, a, 8);
}

BUG(a_queue_does_not_order_the_scalar_unit, 1, "pipe", "GetValue.*MTE2_S") {
  LocalTensor<float> tile = in.AllocTensor<float>();
  DataCopy(tile, x, 64);
  in.EnQue(tile);
  if (mended) order<HardEvent::MTE2_S>();
  y.SetValue(0, in.DeQue<float>().GetValue(0));
}

BUG(a_reduction_has_no_barrier_before_it, 1, "pipe", "ReduceSum.*PipeBarrier<PIPE_V>") {
  Duplicate(a, 1, 64);
  if (mended) order<HardEvent::V_V>();
  ReduceSum(b, a, c, 64);
}

CLEAN(a_scalar_in_a_register_and_a_load_before_a_write, 1) {
  load(a, x, 64);
  Duplicate(a, a.GetValue(0), 64);
}

CLEAN(order_from_inside_a_reduction, 1) {
  load(a, x, 64);
  for (int at = 56; at < 64; ++at) c.SetValue(at, 1);
  Adds(c, a, 1, 56);
  ReduceSum(a[64], a, b, 64);
  Adds(b, c, 1, 64);
  DataCopy(y, c, 64);
  y.SetValue(128, a.GetValue(64));
}

CLEAN(order_from_inside_an_index_and_a_selection, 1) {
  a.SetValue(0, 1);
  CreateVecIndex(b, 0, 64);
  Adds(a, a, 1, 1);
  CompareScalar(c.ReinterpretCast<uint8_t>(), b, 5, CMPMODE::LT, 64);
  Select(b, c.ReinterpretCast<uint8_t>(), b, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 64);
  Adds(b, b, 1, 64);
}
