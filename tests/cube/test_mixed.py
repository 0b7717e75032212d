"""Kernels with both kinds of core: their types, indices, flags and workspace."""

import numpy as np
import pytest

import ascendrt as art

SOURCE = r"""
#include "kernel_operator.h"
using namespace AscendC;
#define KERNEL(type, name) extern "C" __global__ type void name(__gm__ int32_t* out)

// The two sides have one name for different code.
template <int32_t kCore = g_coreType> struct Side { static int32_t code() { return 10 * kCore; } };
__attribute__((noinline)) inline int32_t macro() {
#if defined(__CCE__) && defined(__DAV_C220_CUBE__) && defined(__DAV_CUBE__)
  return 1;
#elif defined(__CCE__) && defined(__DAV_C220_VEC__) && defined(__DAV_VEC__)
  return 2;
#endif
}
inline void note(__gm__ int32_t* out) {
  __gm__ int32_t* row = out + (g_coreType == AIC ? 0 : 64) + 8 * GetBlockIdx();
  const int64_t seen[] = {
      Side<>::code() + macro(), block_idx, GetBlockNum(), GetSubBlockIdx(), GetTaskRation()};
  for (int i = 0; i < 5; ++i) row[i] = seen[i];
}
inline void cube_work() {
  Fill(LocalTensor<half>(TPosition::A1, 0, 16), InitConstValueParams<half>(1, 1, 0, 0));
}
inline void vector_work() { Duplicate(LocalTensor<half>(TPosition::VECCALC, 0, 16), half(0), 16); }

KERNEL(__mix__(1, 2), two) { note(out); }
KERNEL(__aicore__, one) { KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1); note(out); }
KERNEL(__cube__, cube) { vector_work(); note(out); }
KERNEL(__vector__, vector) { cube_work(); note(out); }
KERNEL(__aicore__, no_sign) { note(out); }
KERNEL(__aicore__, does_cube) { cube_work(); note(out); }
KERNEL(__aicore__, does_both) { cube_work(); vector_work(); note(out); }
KERNEL(__aicore__, does_vector) { if ASCEND_IS_AIV { cube_work(); vector_work(); } note(out); }

// Arguments that would fault on their own side.
KERNEL(__mix__(1, 1), other_side) {
  GlobalTensor<half> nowhere;
  LocalTensor<half> unified(TPosition::VECIN, 0, 16), l1(TPosition::A1, 0, 16);
  if ASCEND_IS_AIC { DataCopy(nowhere, unified, 16); Add(unified[1], unified, unified, -1); }
  if ASCEND_IS_AIV { DataCopy(l1, nowhere, 16); LoadData(l1, l1, {0, 9, 0, 0, 0, 0, 0}); }
  // Sizes are checked at each access, so this is no fault.
  TPipe pipe;
  TBuf<TPosition::C2PIPE2GM> large;
  pipe.InitBuffer(large, 7 * 1024);
  note(out);
}

// The cube runs ahead of its vector cores by more than a counter holds.
KERNEL(__mix__(1, 2), relay) {
  __gm__ int32_t* own = out + 128 * block_idx;
  if ASCEND_IS_AIC {
    for (int i = 0; i < 40; ++i) { own[i] = i + block_idx; CrossCoreSetFlag<2, PIPE_FIX>(17); }
    CrossCoreWaitFlag(2);
    own[100] = own[64] + own[96];
  } else {
    int32_t sum = 0;
    for (int i = 0; i < 40; ++i) { CrossCoreWaitFlag(1); sum += own[i]; }
    own[64 + 32 * GetSubBlockIdx()] = sum;
    CrossCoreSetFlag<1, PIPE_MTE3>(3);
    CrossCoreWaitFlag(3);
    own[101 + GetSubBlockIdx()] = own[96 - 32 * GetSubBlockIdx()];
    CrossCoreSetFlag<2, PIPE_MTE3>(2);
  }
}

KERNEL(__mix__(1, 2), meet) {
  const int32_t me = g_coreType == AIC ? GetBlockIdx() : GetBlockNum() + GetBlockIdx();
  out[me] = 1;
  SyncAll<false>();
  for (int i = 0; i < 3 * GetBlockNum(); ++i) out[128 + me] += out[i];
  if ASCEND_IS_AIV { SyncAll(); }
}

// Block 1 passes its wait before block 0 has reached its own.
KERNEL(__mix__(0, 1), split) {
  GlobalTensor<int32_t> flags;
  flags.SetGlobalBuffer(out + 64);
  LocalTensor<int32_t> scratch(TPosition::VECCALC, 0, 8);
  CrossCoreSetFlag<0, PIPE_MTE3>(1);
  if (GetBlockIdx() == 0) IBWait(flags, scratch, 1, 0);
  CrossCoreWaitFlag(1);
  if (GetBlockIdx() == 1) IBSet(flags, scratch, 1, 0);
  out[GetBlockIdx()] = 1;
}

KERNEL(__mix__(1, 2), one_sibling) {
  if ASCEND_IS_AIC { CrossCoreWaitFlag(4); }
  for (int i = 0; g_coreType == AIV && GetSubBlockIdx() == 0 && i < 2; ++i) {
    CrossCoreSetFlag<2, PIPE_V>(4);
  }
}
KERNEL(__mix__(1, 1), unheard) {
  if ASCEND_IS_AIC for (int i = 0; i < 16; ++i) CrossCoreSetFlag<2, PIPE_FIX>(0);
}
KERNEL(__mix__(0, 1), no_cube) { CrossCoreSetFlag<2, PIPE_V>(0); }
KERNEL(__vector__, not_mixed) { SyncAll(); }
KERNEL(__aicore__, untyped) { SyncAll(); }

// The atomic mode belongs to one core, although the cores of a block share a thread.
KERNEL(__mix__(1, 2), modes) {
  if ASCEND_IS_AIV {
    if (GetSubBlockIdx() == 0) SetAtomicAdd<int32_t>();
    CrossCoreSetFlag<1, PIPE_V>(0);
    CrossCoreWaitFlag(0);
    GlobalTensor<int32_t> to;
    to.SetGlobalBuffer(out + 8 * GetSubBlockIdx());
    LocalTensor<int32_t> from(TPosition::VECOUT, 0, 8);
    Duplicate(from, 5, 8);
    for (int i = 0; i < 2; ++i) DataCopy(to, from, 8);
    SetAtomicNone();
  }
}

template <class T> void divide(__gm__ int32_t* out) {
  volatile T dividend = 77, zero = 0;
  out[0] = dividend / zero + 1;
  out[1] = dividend % zero;
}
KERNEL(__vector__, by_zero) {
  divide<uint8_t>(out), divide<uint16_t>(out + 2);
  divide<int32_t>(out + 4), divide<int64_t>(out + 6);
}

DataCopyPadExtParams<int4b_t> padding(false, 0, 0, 0);

extern "C" __global__ __vector__ void marked(__kfc_workspace__ GM_ADDR room, __gm__ int32_t* out) {
  out[0] = GetSysWorkSpacePtr() == room && GetUserWorkspace(nullptr) == room + (16 << 20);
}
extern "C" __global__ __aicore__ void op(__gm__ int32_t* out, GM_ADDR workspace, GM_ADDR tiling) {
  out[0] = GetSysWorkSpacePtr() == workspace;
}
"""


@pytest.fixture(scope="module")
def module(load_kernels):
    with load_kernels(SOURCE) as loaded:
        yield loaded


@pytest.fixture
def run(module, device, stream):
    def launch(name, blocks, size=256):
        out = device.zeros(size, np.int32)
        module.kernel(name).launch(stream, blocks, out)
        stream.synchronize()
        return out.numpy()

    return launch


@pytest.mark.parametrize(
    ("name", "cubes", "vectors"),
    [
        ("two", 1, 2),
        ("one", 1, 1),
        ("cube", 1, 0),
        ("vector", 0, 1),
        ("no_sign", 0, 1),
        ("does_cube", 1, 0),
        ("does_both", 1, 2),
        ("does_vector", 0, 1),
        ("other_side", 1, 1),
    ],
)
def test_each_core_runs_its_own_side_with_its_own_indices(run, name, cubes, vectors):
    expected = np.zeros((32, 8), np.int32)
    for block in range(3):
        expected[block, :5] = np.multiply([11, block, 3, 0, 1], cubes)
        for sub in range(vectors):
            expected[8 + block * vectors + sub, :5] = 22, block, 3, sub, vectors
    np.testing.assert_array_equal(run(name, 3).reshape(32, 8), expected)


@pytest.mark.parametrize("blocks", [1, 3, 100])
def test_flags_are_counters_within_a_block(run, blocks):
    sums = 780 + 40 * np.arange(blocks)
    found = run("relay", blocks, 128 * blocks).reshape(blocks, 128)[:, 100:103]
    np.testing.assert_array_equal(found, np.outer(sums, [2, 1, 1]))


def test_barriers_join_both_kinds_of_core(run):
    assert list(run("meet", 20)[128:189]) == [60] * 60 + [0]


def test_a_round_completes_at_the_last_set(run):
    assert list(run("split", 2)[:2]) == [1, 1]


@pytest.mark.parametrize(
    ("name", "blocks", "message"),
    [
        ("one_sibling", 2, r"cube core: .*CrossCoreWaitFlag\(4\) has no CrossCoreSetFlag"),
        ("one_sibling", 500, r"CrossCoreWaitFlag\(4\) has no CrossCoreSetFlag"),
        ("unheard", 1, "overflows its counter"),
        ("no_cube", 1, "needs a kernel with both kinds of core"),
        ("meet", 40, "with 40 blocks never ends"),
    ],
)
def test_flags_that_would_hang_the_chip_fail_the_launch(run, name, blocks, message):
    with pytest.raises(art.AscendError, match=message):
        run(name, blocks, 512)


def test_sync_all_warns_once_where_the_stated_type_has_no_flags(run, capfd):
    for name in ("untyped", "not_mixed", "not_mixed"):
        run(name, 2)
    (line,) = capfd.readouterr().err.splitlines()
    assert "declare kernel not_mixed __mix__(0, 1)" in line


def test_registers_belong_to_one_core(run):
    assert list(run("modes", 1)[:16:8]) == [10, 5]


def test_division_by_zero_goes_on(run):
    assert list(run("by_zero", 1)[:8]) == [1, 77] * 4


def test_the_system_workspace_is_set_before_the_body(module, device, stream):
    out, room = device.zeros(2, np.int32), device.alloc(64)
    module.kernel("marked").launch(stream, 1, room, out)
    module.kernel("op").launch(stream, 1, out[1:], room, None)
    assert list(out.numpy()) == [1, 1]


@pytest.mark.host_only
def test_cube_work_behind_a_side_macro_is_found(device, stream):
    source = """#include "kernel_operator.h"
    extern "C" __global__ __aicore__ void hidden(__gm__ int32_t* out) {
    #ifdef __DAV_C220_CUBE__
      AscendC::Fill(AscendC::LocalTensor<half>(AscendC::TPosition::A1, 0, 16),
                    AscendC::InitConstValueParams<half>(1, 1, 0, 0));
    #endif
      out[0] = g_coreType;
    }"""
    out = device.zeros(1, np.int32)
    with device.compile(source) as module:
        module.kernel("hidden").launch(stream, 1, out)
        assert out.numpy()[0] == 1
