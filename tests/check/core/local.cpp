// Local buffers, undefined bytes, and numbers that do not fit.
#include "case.h"

BUG(a_write_into_the_next_buffer, 1, "out-of-bounds", "1056 bytes at offset 0 .* of 1024 bytes") {
  Duplicate(a, 0, mended ? 256 : 264);
}

BUG(an_element_past_the_end, 1, "out-of-bounds", "made at .*case.h.*SetValue at .*local.cpp") {
  a[128].SetValue(mended ? 127 : 128, 1);
}

BUG(a_load_that_is_too_long, 1, "out-of-bounds", "DataCopy") { load(b, x, mended ? 256 : 512); }

BUG(a_result_of_a_read_outside, 1, "out-of-bounds", "Adds at .* reads outside it") {
  load(a, x, 256);
  load(b, x, 256);
  Adds(c, a[224], 1, 64);
  store(y, c, mended ? 32 : 64);
}

BUG(a_work_buffer_that_is_too_small, 1, "out-of-bounds", "ReduceMax at .* writes") {
  pipe.InitBuffer(buffers[1], 32);
  ReduceMax(c, a, buffers[1].Get<float>(), 64, mended ? 4 : 5, 0);
}

BUG(a_use_after_free_tensor, 1, "use-after-free", "FreeTensor at .*Duplicate at") {
  LocalTensor<float> tile = in.AllocTensor<float>();
  if (!mended) in.FreeTensor(tile);
  Duplicate(tile, 1, 64);
}

BUG(an_input_read_after_free_tensor, 1, "use-after-free", "Adds at .* reads") {
  LocalTensor<float> tile = mended ? out.AllocTensor<float>() : in.AllocTensor<float>();
  load(tile, x, 64);
  mended ? out.FreeTensor(tile) : in.FreeTensor(tile);
  Adds(a, tile, tile.GetValue(0), 64);
}

BUG(junk_in_an_output, 1, "uninitialized", "stores them to global memory") {
  load(a, x, mended ? 64 : 56);
  Muls(b, a, 2, 64);
  store(y, b, 64);
}

BUG(junk_in_a_sum, 1, "uninitialized", "GetValue at .* reads them") {
  load(a, x, 56);
  ReduceSum(b, a, c, mended ? 56 : 57);
  y.SetValue(0, b.GetValue(0));
}

BUG(junk_in_the_accumulator, 1, "uninitialized", "GetAccVal at .*local.cpp.* reads them") {
  load(a, x, 56);
  ReduceSum(b, a, c, mended ? 56 : 57);
  y.SetValue(0, GetAccVal<float>());
}

BUG(padding_that_was_given_no_value, 1, "uninitialized", "never written") {
  Abs(c, a[224], 64);  // The read outside its buffer is not the cause.
  WholeReduceSum(c, c, 64, 1, 1, 1, 8);
  DataCopyPad(a, x, DataCopyExtParams(1, 40, 0, 0, 0), {mended, 0, 6, 0});
  y.SetValue(0, a.GetValue(15));
}

BUG(junk_in_an_atomic, 1, "uninitialized", "adds them") {
  Duplicate(a, 1, mended ? 8 : 1);
  SetAtomicAdd<float>();
  store(y, a, 8);
  SetAtomicNone();
}

BUG(an_accumulator_that_was_not_cleared, 1, "uninitialized", "never written") {
  load(a, x, 256);
  if (mended) Duplicate(b, 0, 64);
  Add(b, b, a, 64, 4, {1, 1, 1, 0, 0, 8});
  store(y, b, 64);
}

BUG(junk_that_is_selected, 1, "uninitialized", "never written") {
  load(a, x, 64);
  const LocalTensor<uint8_t> choices = c.ReinterpretCast<uint8_t>();
  CompareScalar(choices, a, 1, mended ? CMPMODE::EQ : CMPMODE::NE, 64);
  Select(a, choices, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 64);
  store(y, a, 64);
}

BUG(junk_that_is_transposed, 1, "uninitialized", "never written") {
  load(a, x, mended ? 128 : 64);
  Transpose(b.ReinterpretCast<half>(), a.ReinterpretCast<half>());
  y.SetValue(0, b.GetValue(7));
}

BUG(unwritten_memory_that_is_loaded_and_used, 1, "uninitialized", "offset 256 .*stores them") {
  load(a, x, 64);
  store(fresh, a, 64);
  load(b, fresh, 128);
  store(y, b, mended ? 64 : 128);
}

BUG(padding_that_is_read_back, 1, "uninitialized", "offset 4 ") {
  Duplicate(a, 1, 1);
  store(fresh, a, 8);
  y.SetValue(0, fresh.GetValue(mended ? 0 : 1));
}

BUG(too_many_repeats, 1, "overflow", "repeat count of 257 does not fit its 8 bits") {
  Duplicate(a, 1, 64, mended ? 255 : 257, 1, 0);
}

BUG(a_stride_that_is_too_long, 1, "overflow", "stride of 264") {
  load(a, x, 256);
  Adds(b, a, 1, 64, 2, UnaryRepeatParams(1, 1, 8, mended ? 8 : 264));
}

BUG(a_burst_that_is_too_long, 1, "overflow", "length of 65568") {
  DataCopyPad(a, x, DataCopyParams(1, mended ? 32 : 65568, 0, 0), {});
}

BUG(a_signed_product, 1, "overflow", "65536 . 65536 does not fit a signed integer of 32 bits") {
  const auto side = static_cast<int32_t>(x.GetValue(0)) << 16;
  y.SetValue(0,
             mended ? static_cast<float>(int64_t{side} * side) : static_cast<float>(side * side));
}

CLEAN(rounding_views_and_addresses, 1) {
  pipe.InitBuffer(buffers[0], 20);
  Duplicate(buffers[0].Get<float>(2).ReinterpretCast<half>(), half(1), 16);
  Duplicate(LocalTensor<float>(TPosition::VECCALC, 0, 8), 1, 512);
}

CLEAN(pools_that_share_bytes, 1) {
  TBufPool<TPosition::VECCALC> first, second;
  pipe.InitBufPool(first, 256);
  pipe.InitBufPool(second, 256, first);
  first.InitBuffer(buffers[0], 256);
  second.InitBuffer(buffers[1], 256);
  Duplicate(buffers[0].Get<float>(), 1, 64);
  store(y, buffers[1].Get<float>(), 64);
}

CLEAN(a_junk_tail_that_is_not_stored, 1) {
  load(a, x, 8);
  Exp(b, a, 64);
  WholeReduceSum(c, b, 8, 1, 1, 1, 8);
  store(y, c, 8);
}

CLEAN(junk_in_a_workspace, 1) {
  SetSysWorkspace(reinterpret_cast<GM_ADDR>(fresh.GetPhyAddr(0)));
  store(fresh, a, 64);
}

CLEAN(an_unused_stride_and_lanes_that_wrap, 1) {
  const LocalTensor<int32_t> words = a.ReinterpretCast<int32_t>();
  Duplicate(words, INT32_MAX, 64);
  Adds(words, words, 1, 64, 1, UnaryRepeatParams(1, 1, 8, 264 + own));
}

CLEAN(comparisons_of_a_junk_tail_that_are_combined, 1) {
  load(a, x, 8);
  const LocalTensor<uint16_t> choices = c.ReinterpretCast<uint16_t>();
  CompareScalar(choices.ReinterpretCast<uint8_t>(), a, 0, CMPMODE::LT, 64);
  Not(choices, choices, 4);
  Select(b, choices, a, 2, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8);
  store(y, b, 8);
}
