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

KERNEL(sparse, int8_t, int32_t, uint8_t) {
  const TCubeTiling tiling = Plan(p);
  using Thin = SparseMatmulType<TPosition::GM, TPosition::GM, CubeFormat::ND, int8_t, true>;
  MatmulImpl<Nd<int8_t>, Thin, Nd<int32_t>> mm;
  mm.Init(&tiling);
  mm.SetTensorA(Global(a)), mm.SetTensorB(Global(b), true);
  if (p[4]) mm.SetSparseIndex(Global(extra));
  mm.IterateAll(Global(c));
}

// Both matrices lie in blocks of 32 by 32. The words say how many blocks a row of each has.
template <bool kRight>
void CopyBlock(const LocalTensor<int8_t>& to, const __gm__ void* matrix, int row, int column,
               int rows, int columns, const uint64_t a_across, const uint64_t b_across) {
  const auto from = Global((half*)matrix + (row * (kRight ? b_across : a_across) + column) * 1024);
  DataCopy(to.ReinterpretCast<half>(), from,
           Nd2NzParams(1, rows, columns, 0, 32, (rows + 15) / 16 * 16, 1, 0));
}
KERNEL(blocked, half, float, float) {
  TPipe pipe;
  const TCubeTiling tiling = Plan(p);
  using Copies = MatmulCallBackFunc<nullptr, CopyBlock<false>, CopyBlock<true>>;
  MatmulImpl<Nd<half>, Nd<half>, Nd<float>, Nd<float>, CFG_NORM, Copies> mm;
  for (int i = 0; i < 5; ++i) mm.Init(&tiling, &pipe);
  mm.SetUserDefInfo((p[2] + 31) / 32), mm.SetSelfDefineData((p[1] + 31) / 32);
  mm.SetTensorA(Global(a), p[4]), mm.SetTensorB(Global(b)), mm.SetBias(Global(extra));
  mm.IterateAll(Global(c));
}

// Each vector core fetches one of two rounds, of two products each.
KERNEL(rounds, half, float, float) {
  TPipe pipe;
  const TCubeTiling tiling = Plan(p);
  using Batch = Nd<half, TPosition::GM, LayoutMode::NORMAL>;
  Matmul<Batch, Batch, Nd<float, TPosition::GM, LayoutMode::NORMAL>> mm;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &tiling);
  const uint32_t size = 2 * p[0] * p[1], own = mm.GetSubBlockIdx();
  LocalTensor<float> fetched(TPosition::VECIN, 0, size);
  mm.SetTensorA(Global(a)), mm.SetTensorB(Global(b));
  mm.SetWorkspace(Global(extra + own * 2 * size));
  mm.IterateNBatch<false>(2, 2, 2, false);
  for (uint32_t i = 0; i <= own; ++i) mm.GetBatchC<false>(fetched, 2, 2);
  DataCopy(Global(c + own * size), fetched, size);
}

// What kernels with a constant tiling use beside the object.
constexpr uint8_t kBytes[sizeof(TCubeTiling)] = {2, 0, 0, 0, 1, 2};
static_assert(convert_from_bytes<TCubeTiling>(kBytes).M == 513);
constexpr auto kNested = MakeLayout(MakeShape(MakeShape(4, 3), Std::Int<5>{}),
                                    MakeStride(MakeStride(1, 100), 10));
static_assert(kNested(MakeCoord(MakeCoord(3, 2), 4)) == 243 && kNested(MakeCoord(11, 4)) == 243);
static_assert(Crd2Idx(59, kNested) == 243 && !is_layout<Coord<int>>::value);
static_assert(CeilAlign((1L << 32) + 1, 16L) == (1L << 32) + 16 && CeilAlign(17L, 16) == 32);
static_assert(clz(5) == 61 && UFMode3 == 3 && SYNC_AIC_AIV_FLAG == 13);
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


@pytest.mark.parametrize("seed", range(4))
def test_a_sparse_b_stands_for_two_of_four_rows(run, seed):
    rng = seeded("sparse", seed)
    m, n, fours = rng.integers(1, 100, 3)
    a, kept = integers(rng, np.int32, (m, 4 * fours), (n, 2 * fours))
    indices = np.zeros((-(-n // 16) * 16, -(-fours // 16) * 32), np.uint8)
    indices[:n, : 2 * fours] = rng.integers(0, 3, kept.shape)
    q = np.arange(2 * fours)
    expected = (a[:, q // 2 * 4 + q % 2 + indices[:n, : 2 * fours]] * kept).sum(axis=2)
    packed = np.uint8(indices.reshape(len(indices), -1, 8, 4) @ [1, 4, 16, 64]).swapaxes(0, 1)
    given = (np.int8(a), np.int8(kept), packed, np.zeros((m, n), np.int32), m, n, 4 * fours, 32)
    np.testing.assert_array_equal(run("sparse", *given, True), expected)


def test_a_sparse_b_needs_its_indices(run):
    four = np.zeros(4, np.int8)
    with pytest.raises(art.AscendError, match="needs SetSparseIndex"):
        run("sparse", four, four, np.uint8(four), np.int32(four), 1, 1, 4, 32, False)


def in_blocks(matrix):
    padded = np.pad(matrix, [(0, -size % 32) for size in matrix.shape], constant_values=np.nan)
    return np.float16(padded.reshape(len(padded) // 32, 32, -1, 32).swapaxes(1, 2))


@pytest.mark.parametrize("seed", range(4))
def test_callbacks_copy_each_block(run, seed):
    rng = seeded("blocked", seed)
    m, n, k = rng.integers(1, 120, 3)
    a, b, bias = integers(rng, np.float32, (m, k), (k, n), n)
    found = run("blocked", in_blocks(a), in_blocks(b), bias, np.zeros((m, n), "f4"), m, n, k, 32, 0)
    np.testing.assert_array_equal(found, a @ b + bias)


def test_a_callback_for_a_transposed_matrix_is_refused(run):
    one = np.zeros(1, np.float16)
    with pytest.raises(art.AscendError, match="transposed matrix is unsupported"):
        run("blocked", one, one, np.float32(one), np.float32(one), 1, 1, 1, 32, True)


def test_rounds_of_a_batch_are_fetched_in_order(run):
    a, b = integers(seeded("rounds"), np.float16, (4, 5, 7), (4, 7, 24))
    c = np.zeros((4, 5, 24), np.float32)
    np.testing.assert_array_equal(run("rounds", a, b, np.tile(c, 2), c, 5, 24, 7, 16), a @ b)


def test_a_tiling_must_fit_the_chip(run):
    one = np.zeros(1, np.float16)
    with pytest.raises(art.AscendError, match="tiles fit L0A, L0B and L0C"):
        run("tiles", one, one, np.float32(one), np.float32(one), 1, 1, 1, 256)
