// The cube core's pipes, which automatic synchronisation does not cover.
#include "case.h"

// The steps of a product of two matrices of 16 by 16, or of 64 by 64.
struct Product {
  __aicore__ Product(const Case& kernel, uint16_t length = 16) : y(kernel.y), side(length) {
    x = kernel.x.ReinterpretCast<half>();
  }
  __aicore__ void fetch() { DataCopy(staged, x, side * side); }
  __aicore__ void split() {
    const LoadData2DParams fractals(0, side * side / 256, 1, 0, 0, false, 0);
    LoadData(left, staged, fractals);
    LoadData(right, staged, fractals);
  }
  __aicore__ void prepare() { fetch(), all(), split(), all(); }
  __aicore__ void multiply(bool from_zero = true, uint8_t unit_flag = 0) {
    Mmad(sums, left, right, MmadParams(side, side, side, unit_flag, false, from_zero));
  }
  __aicore__ void store(uint8_t unit_flag = 0) {
    FixpipeParamsV220 rows(side, side, side, side, false);
    rows.unitFlag = unit_flag;
    Fixpipe(y, sums, rows);
  }

  GlobalTensor<half> x;
  GlobalTensor<float> y;
  uint16_t side;
  LocalTensor<half> staged{TPosition::A1, 0, 4096};
  LocalTensor<half> left{TPosition::A2, 0, 4096};
  LocalTensor<half> right{TPosition::B2, 0, 4096};
  LocalTensor<float> sums{TPosition::CO1, 0, 4096};
};

BUG(a_split_before_its_fetch_ends, 1, "pipe", "L1 buffer.*DataCopy at .*LoadData at .*MTE2_MTE1") {
  Product p(*this);
  p.fetch();
  if (mended) order<HardEvent::MTE2_MTE1>();
  p.split();
}

BUG(a_fetch_over_what_is_being_split, 1, "pipe", "MTE1_MTE2") {
  Product p(*this);
  p.prepare();
  p.split();
  if (mended) order<HardEvent::MTE1_MTE2>();
  p.fetch();
}

BUG(a_product_before_its_operands, 1, "pipe", "L0A buffer.*Mmad at .*MTE1_M>") {
  Product p(*this);
  p.prepare();
  p.split();
  if (mended) order<HardEvent::MTE1_M>();
  p.multiply();
}

BUG(operands_replaced_during_a_product, 1, "pipe", "M_MTE1") {
  Product p(*this);
  p.prepare();
  p.multiply();
  if (mended) order<HardEvent::M_MTE1>();
  p.split();
}

BUG(a_store_before_its_product, 1, "pipe", "L0C buffer.*Fixpipe at .*M_FIX") {
  Product p(*this);
  p.prepare();
  p.multiply();
  if (mended) order<HardEvent::M_FIX>();
  p.store();
}

BUG(a_product_over_what_is_being_stored, 1, "pipe", "FIX_M>") {
  Product p(*this);
  p.prepare();
  p.multiply(), all(), p.store();
  if (mended) order<HardEvent::FIX_M>();
  p.multiply();
}

BUG(a_result_fetched_as_it_is_stored, 1, "pipe", "FIX_MTE2") {
  Product p(*this);
  p.prepare();
  p.multiply(), all(), p.store();
  if (mended) order<HardEvent::FIX_MTE2>();
  p.x = y.ReinterpretCast<half>();
  p.fetch();
}

BUG(small_products_into_one_sum, 1, "pipe", "PipeBarrier<PIPE_M>") {
  Product p(*this);
  p.prepare();
  p.multiply();
  if (mended) PipeBarrier<PIPE_M>();
  p.multiply(false);
}

BUG(a_unit_flag_on_one_side, 1, "pipe", "M_FIX") {
  Product p(*this);
  p.prepare();
  p.multiply(true, 3);
  p.store(mended ? 3 : 0);
}

BUG(a_sum_that_does_not_start_from_zero, 1, "uninitialized", "L0C buffer.*Fixpipe at .* stores") {
  Product p(*this);
  p.prepare();
  p.multiply(mended), all(), p.store();
}

CLEAN(large_products_and_unit_flags, 1) {
  Product p(*this, 64);
  p.prepare();
  for (int tile = 0; tile < 2; ++tile) {
    p.multiply(true, 2);
    p.multiply(false, 3);
    p.store(3);
  }
}

CLEAN(the_cubes_queues, 1) {
  TQue<TPosition::A1, 1> staged;
  TQue<TPosition::A2, 1> left;
  TQue<TPosition::B2, 1> right;
  TQue<TPosition::CO1, 1> sums;
  pipe.InitBuffer(staged, 1, 512);
  pipe.InitBuffer(left, 1, 512);
  pipe.InitBuffer(right, 1, 512);
  pipe.InitBuffer(sums, 1, 1024);
  Product p(*this);
  for (int tile = 0; tile < 2; ++tile) {
    staged.AllocTensor(p.staged), p.fetch(), staged.EnQue(p.staged), staged.DeQue(p.staged);
    left.AllocTensor(p.left), right.AllocTensor(p.right), p.split(), staged.FreeTensor(p.staged);
    left.EnQue(p.left), right.EnQue(p.right), left.DeQue(p.left), right.DeQue(p.right);
    sums.AllocTensor(p.sums), p.multiply(), left.FreeTensor(p.left), right.FreeTensor(p.right);
    sums.EnQue(p.sums), sums.DeQue(p.sums), p.store(), sums.FreeTensor(p.sums);
  }
}
