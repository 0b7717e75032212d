// Hazards between pipes, flags, and what a kernel leaves behind, with automatic synchronisation.
#include "case.h"

BUG(load_then_compute, 1, "pipe", "DataCopy at .*pipes.cpp:5 .*Adds at .*pipes.cpp:7 .*MTE2_V") {
  DataCopy(a, x, 64);
  if (mended) order<HardEvent::MTE2_V>();
  Adds(b, a, 1, 64);
}

BUG(a_result_overwritten_while_it_is_stored, 1, "pipe", "reads on pipe MTE3.*MTE3_V") {
  for (int tile = 0; tile < 2; ++tile) {
    if (mended) order<HardEvent::MTE3_V>();
    Duplicate(a, 1, 64);
    order<HardEvent::V_MTE3>();
    DataCopy(y[tile * 64L], a, 64);
  }
}

BUG(a_flag_set_too_early, 1, "pipe", "V_MTE2") {
  load(a, x, 64);
  if (!mended) SetFlag<HardEvent::V_MTE2>(3);
  Muls(b, a, 2, 64);
  if (mended) SetFlag<HardEvent::V_MTE2>(3);
  WaitFlag<HardEvent::V_MTE2>(3);
  DataCopy(a, x, 64);
}

BUG(a_load_through_an_output_queue, 1, "pipe", "MTE2_V") {
  LocalTensor<float> tile = mended ? in.AllocTensor<float>() : out.AllocTensor<float>();
  DataCopy(tile, x, 64);
  mended ? in.EnQue(tile) : out.EnQue(tile);
  Muls(b, mended ? in.DeQue<float>() : out.DeQue<float>(), 2, 64);
}

BUG(a_store_from_an_input_queue, 1, "pipe", "MTE2_MTE3") {
  LocalTensor<float> tile = in.AllocTensor<float>();
  DataCopy(tile, x, 64);
  mended ? in.EnQue<TPosition::VECIN, TPosition::VECOUT>(tile) : in.EnQue(tile);
  DataCopy(y, in.DeQue<float>(), 64);
}

BUG(two_loads_into_one_buffer, 1, "pipe", "PipeBarrier<PIPE_MTE2>") {
  DataCopy(a, x, 64);
  if (mended) PipeBarrier<PIPE_MTE2>();
  DataCopy(a[56], y, 64);
}

BUG(two_stores_to_one_place, 1, "pipe", "offset 224 of the buffer on device.*<PIPE_MTE3>") {
  load(a, x, 64);
  load(b, y, 64);
  DataCopy(y, a, 64);
  if (mended) PipeBarrier<PIPE_MTE3>();
  DataCopy(y[56], b, 64);
}

BUG(a_store_and_its_load, 1, "pipe", "MTE3_MTE2") {
  load(a, x, 64);
  DataCopy(y, a, 64);
  if (mended) order<HardEvent::MTE3_MTE2>();
  DataCopy(b, y, 64);
}

BUG(a_barrier_of_the_wrong_pipe, 1, "pipe", "V_MTE3") {
  Duplicate(a, 1, 64);
  mended ? all() : PipeBarrier<PIPE_V>();
  DataCopy(y, a, 64);
}

BUG(a_raw_pointer, 1, "pipe", "a scalar load at .*pipes.cpp.*MTE2_S") {
  DataCopy(a, x, 64);
  if (mended) order<HardEvent::MTE2_S>();
  y.SetValue(0, *reinterpret_cast<__ubuf__ float*>(a.GetPhyAddr()));
}

BUG(a_reset_pool, 1, "pipe", "MTE3_V") {
  load(a, x, 64);
  DataCopy(y, a, 64);
  if (mended) all();
  pipe.Reset();
  pipe.InitBuffer(buffers[1], 256);
  Duplicate(buffers[1].Get<float>(), 0, 64);
}

BUG(a_copy_within_the_buffer_is_vector_work, 1, "pipe", "V_MTE3") {
  load(a, x, 64);
  DataCopy(b, a, 64);
  mended ? order<HardEvent::V_MTE3>() : order<HardEvent::MTE2_MTE3>();
  DataCopy(y, b, 64);
}

BUG(calls_that_order_nothing, 1, "pipe", "MTE2_V") {
  DataCopy(a, x, 64);
  buffers[0].EnQue(a);
  DataSyncBarrier<MemDsbT::ALL>();
  order<HardEvent::MTE2_MTE1>();
  order<HardEvent::MTE1_V>();
  CrossCoreSetFlag<0, PIPE_MTE3>(1);
  CrossCoreWaitFlag(1);
  if (mended) {
    TQueSync<PIPE_MTE2, PIPE_V> flags;
    flags.SetFlag(0);
    flags.WaitFlag(0);
  }
  Adds(b, buffers[0].DeQue<float>(), 1, 64);
}

BUG(a_sum_into_an_output_that_is_being_cleared, 1, "pipe", "InitOutput.*<PIPE_MTE3>") {
  Duplicate(a, 1, 64);
  mended ? InitGlobalMemory(y, 64, 0) : InitOutput(y, 64, 0);
  SetAtomicAdd<float>();
  DataCopy(y, a, 64);
  SetAtomicNone();
}

BUG(a_scalar_store_over_a_transfer, 1, "pipe", "a scalar store.*MTE3_S") {
  load(a, x, 64);
  DataCopy(y, a, 64);
  if (mended) order<HardEvent::MTE3_S>();
  y.SetValue(3, 2);
}

BUG(a_reductions_work_buffer_that_is_being_stored, 1, "pipe", "ReduceMax.*MTE3_V") {
  load(a, x, 256);
  DataCopy(y, a, 64);
  mended ? ReduceSum(b, a, a, 256) : ReduceMax(b, a, a, 256);
}

BUG(a_flag_set_twice, 1, "flag", "flag 2 of MTE2_V is set twice") {
  SetFlag<HardEvent::MTE2_V>(2);
  SetFlag<HardEvent::MTE2_V>(mended ? 3 : 2);
  WaitFlag<HardEvent::MTE2_V>(2);
  WaitFlag<HardEvent::MTE2_V>(mended ? 3 : 2);
}

BUG(a_flag_left_set, 1, "flag", "flag 0 of MTE3_MTE2 is still set") {
  SetFlag<HardEvent::MTE3_MTE2>(0);
  if (mended) WaitFlag<HardEvent::MTE3_MTE2>(0);
}

BUG(atomics_left_on, 1, "state", "switched on at .*pipes.cpp.*SetAtomicNone") {
  SetAtomicAdd<float>();
  if (mended) SetAtomicNone();
}

BUG(counter_mode_left_on, 1, "state", "SetMaskNorm") {
  SetMaskCount();
  if (mended) SetMaskNorm();
}

CLEAN(what_the_compiler_orders, 1) {
  DataCopy(a, x, 64);
  Duplicate(b, a.GetValue(0), 64);
  Adds(b, b, 1, 64);
  b(1) = b(0);
  b.SetValue(2, 5);
  DataCopy(y, b, 64);
  c.SetValue(0, y.GetValue(0));
}

CLEAN(order_from_another_buffers_queue, 1) {
  LocalTensor<float> tile = in.AllocTensor<float>();
  DataCopy(a, x, 64);
  DataCopy(tile, x, 64);
  in.EnQue(tile);
  Add(b, a, in.DeQue<float>(), 64);
}

CLEAN(order_from_a_wait_of_the_scalar_unit, 1) {
  DataCopy(a, x, 64);
  order<HardEvent::MTE2_S>();
  DataCopy(y, a, 64);
}

CLEAN(order_from_a_ring_of_flags, 1) {
  DataCopy(a, x, 64);
  order<HardEvent::MTE2_V>();
  order<HardEvent::V_MTE2>();
  DataCopy(a, y, 64);
}

CLEAN(a_buffer_that_passes_through_and_comes_back, 1) {
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> through;
  pipe.InitBuffer(through, 1, 256);
  for (int tile = 0; tile < 2; ++tile) {
    LocalTensor<float> row = through.AllocTensor<float>();
    DataCopy(row, x, 64);
    through.EnQue(row);
    DataCopy(y, through.DeQue<float>(), 64);
    through.FreeTensor(row);
  }
}

CLEAN(order_from_inside_barriers_and_the_end_of_a_pipe, 1) {
  DataCopy(a, x, 64);
  SyncAll();
  Adds(a, a, 1, 64);
  IBSet(y[64].ReinterpretCast<int32_t>(), b.ReinterpretCast<int32_t>(), 0, 0);
  DataCopy(y, a, 64);
  pipe.Destroy();
  DataCopy(a, x, 64);
}

CLEAN(a_new_pipe_restores_the_modes, 1) {
  SetAtomicAdd<float>();
  SetMaskCount();
  pipe.Destroy();
  const TPipe next;
}

CLEAN(interleaved_halves, 1) {
  load(a, x, 256);
  DataCopy(a, x, {8, 1, 0, 1});
  Adds(b, a[8], 1, 64, 1, {1, 2, 8, 16});
}

CLEAN(lanes_outside_the_mask, 1) {
  Duplicate(a, 1, 4, 1, 1, 8);
  order<HardEvent::V_MTE3>();
  const uint64_t upper[] = {0xF0, 0};
  Duplicate(a, 2, upper, 1, 1, 8);
  DataCopyPad(y, a, DataCopyExtParams(1, 16, 0, 0, 0));
}

CLEAN(loads_that_are_far_apart, 1) {
  for (int at = 0; at < 18; ++at) DataCopy(a[at % 17 * 8], x[at * 8L], 8);
}

CLEAN(two_atomic_stores, 1) {
  load(a, x, 64);
  SetAtomicAdd<float>();
  DataCopy(y, a, 64);
  DataCopy(y, a, 64);
  SetAtomicNone();
}

CLEAN(reserved_ids_used_again_and_a_narrow_mask, 1) {
  for (int round = 0; round < 4; ++round) {
    SetFlag<HardEvent::V_MTE3>(6 + round / 2);
    WaitFlag<HardEvent::V_MTE3>(6 + round / 2);
  }
  Duplicate(a, 1, 3, 1, 1, 8);
}

CLEAN(queues_hold_event_ids, 1) {
  const auto next = [this] { return pipe.FetchEventID(HardEvent::V_MTE2); };
  LocalTensor<float> tile = in.AllocTensor<float>();
  in.EnQue(tile);
  assert(pipe.FetchEventID(HardEvent::MTE2_V) == 1 && next() == 0);
  in.FreeTensor(in.DeQue<float>());
  assert(pipe.FetchEventID(HardEvent::MTE2_V) == 0 && next() == 1);
  in.FreeAllEvent();
  assert(next() == 0);
  TQue<TPosition::VECIN, 0> in_place;
  pipe.InitBuffer(in_place, 2, 32);
  assert(next() == 2);
}
