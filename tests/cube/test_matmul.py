"""The Matmul object against NumPy, with ragged shapes."""

import numpy as np
import pytest
from support.workbench import seeded

import ascendrt as art

SOURCE = r"""
#include "lib/matmul_intf.h"
using namespace matmul;
template <class T, TPosition kAt = TPosition::GM, LayoutMode kLayout = LayoutMode::NONE>
using Nd = MatmulType<kAt, CubeFormat::ND, T, true, kLayout>;
template <class T> GlobalTensor<T> Global(T* address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(address);
  return tensor;
}
inline TCubeTiling Plan(const int32_t* p) {
  TCubeTiling t;
  t.M = t.singleCoreM = p[0], t.N = t.singleCoreN = p[1], t.Ka = t.Kb = t.singleCoreK = p[2];
  t.baseM = t.baseN = t.baseK = p[3], t.isBias = 1;
  return t;
}
#define KERNEL(name, In, Out, Extra) extern "C" __global__ __aicore__ void name( \
    __gm__ In* a, __gm__ In* b, __gm__ Extra* extra, __gm__ Out* c, __gm__ int32_t* p)

// Both vector cores add the same product, and the cube side returns at the macro.
KERNEL(served, half, float, float) {
  TPipe pipe;
  const TCubeTiling tiling = Plan(p);
  Matmul<Nd<half>, Nd<half>, Nd<float>> mm;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &tiling);
  if ASCEND_IS_AIC { Trap(); }
  mm.SetTensorA(Global(a), p[4]), mm.SetTensorB(Global(b), p[5]), mm.SetBias(Global(extra));
  mm.IterateAll(Global(c), 1);
}

KERNEL(tiles, half, float, float) {
  const TCubeTiling tiling = Plan(p);
  MatmulImpl<Nd<half>, Nd<half>, Nd<float>> mm;
  mm.Init(&tiling);
  mm.SetTensorA(Global(a)), mm.SetTensorB(Global(b));
  for (int i = 0; mm.Iterate(); ++i) mm.GetTensorC(Global(c + 256 * i), 0, true);
}

KERNEL(scaled, int8_t, half, uint64_t) {
  const TCubeTiling tiling = Plan(p);
  using Batch = Nd<int8_t, TPosition::GM, LayoutMode::NORMAL>;
  MatmulImpl<Batch, Batch, Nd<half, TPosition::GM, LayoutMode::NORMAL>, Nd<int32_t>> mm;
  mm.Init(&tiling);
  mm.SetTensorA(Global(a)), mm.SetTensorB(Global(b)), mm.SetQuantVector(Global(extra));
  mm.SetBatchNum(3, 1);
  mm.IterateBatch(Global(c), false, 0, false);
}
"""


@pytest.fixture(scope="module")
def module(load_kernels):
    with load_kernels(SOURCE) as loaded:
        yield loaded


@pytest.fixture
def run(module, device, stream):
    def launch(name, a, b, extra, c, *parameters):
        buffers = [device.to_device(array) for array in (a, b, extra, c, np.int32(parameters))]
        module.kernel(name).launch(stream, 1, *buffers)
        stream.synchronize()
        return buffers[3].numpy()

    return launch


def integers(rng, dtype, *shapes):
    return [rng.integers(-8, 9, shape).astype(dtype) for shape in shapes]


@pytest.mark.parametrize("seed", range(8))
def test_each_vector_core_is_served(run, seed):
    rng = seeded("served", seed)
    (m, n, k), flips = rng.integers(1, 300, 3), (seed % 2, seed // 2 % 2)
    a, b, bias = integers(rng, np.float32, (m, k), (k, n), n)
    stored = [np.float16(x.T if flip else x) for x, flip in zip((a, b), flips, strict=True)]
    found = run("served", *stored, bias, np.zeros((m, n), np.float32), m, n, k, 48, *flips)
    np.testing.assert_array_equal(found, 2 * (a @ b + bias))


def test_a_sequential_tile_is_as_wide_as_it_really_is(run):
    a, b = integers(seeded("tiles"), np.float16, (20, 9), (9, 21))
    found = run("tiles", a, b, np.zeros(1, "f4"), np.zeros((4, 256), "f4"), 20, 21, 9, 16)
    c = a @ b
    for row, tile in zip(found, (c[:16, :16], c[16:, :16], c[:16, 16:], c[16:, 16:]), strict=True):
        np.testing.assert_array_equal(row[: tile.size], tile.ravel())


def test_a_batch_repeats_the_smaller_operand_and_is_scaled_by_column(run):
    a, b = integers(seeded("scaled"), np.int32, (3, 19, 70), (70, 37))
    scales = np.float32(np.arange(1, 38) / 8)
    words = scales.view(np.uint32).astype(np.uint64)
    found = run(
        "scaled", np.int8(a), np.int8(b), words, np.zeros((3, 19, 37), "f2"), 19, 37, 70, 32
    )
    np.testing.assert_array_equal(found, np.float16((a @ b) * scales))


def test_a_tiling_must_fit_the_chip(run):
    one = np.zeros(1, np.float16)
    with pytest.raises(art.AscendError, match="tiles fit L0A, L0B and L0C"):
        run("tiles", one, one, np.float32(one), np.float32(one), 1, 1, 1, 256)
