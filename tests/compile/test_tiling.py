"""Tiling headers, structs and keys."""

import numpy as np
import pytest

import ascendrt as art

HEADER = r"""
#include "register/tilingdata_base.h"
#include "tiling/tiling_api.h"
#include "graph/utils/type_utils.h"
namespace optiling {
constexpr uint32_t kAxes = 3;
BEGIN_TILING_DATA_DEF(Window)
  TILING_DATA_FIELD_DEF(uint16_t, width);
END_TILING_DATA_DEF
REGISTER_TILING_DATA_CLASS(WindowOp, Window)
BEGIN_TILING_DATA_DEF(PoolTilingData)
  TILING_DATA_FIELD_DEF(uint8_t, mode);
  TILING_DATA_FIELD_DEF_STRUCT(Window, window);
  TILING_DATA_FIELD_DEF_ARR(int64_t, kAxes, shape);
  TILING_DATA_FIELD_DEF(float, scale);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Pool, PoolTilingData)
BEGIN_TILING_DATA_DEF(Small)
  TILING_DATA_FIELD_DEF(int32_t, scale);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Pool_30, Small);
ge::graphStatus TilingFunc(gert::TilingContext* context) { return ge::GRAPH_SUCCESS; }
}
"""
POOL = r"""
#include "kernel_operator.h"
#define WIDE 20
extern "C" __global__ __aicore__ void pool(__gm__ DTYPE_Y* out, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(10)) {
    GET_TILING_DATA_WITH_STRUCT(PoolTilingData, all, tiling);
    *out = all.mode + all.window.width + all.shape[2] * data.scale;
  } else if constexpr (TILING_KEY_IS(WIDE)) {
    GET_TILING_DATA_MEMBER(PoolTilingData, window, window, tiling);
    *out = window.width;
  } else if (TILING_KEY_IS(30)) {
#if ORIG_DTYPE_Y == DT_FLOAT
    *out = data.scale;
#endif
  }
}
"""


@pytest.fixture(scope="module")
def pool(load_kernels):
    with load_kernels(POOL, tiling=HEADER, defines={"DTYPE_Y": "float"}) as module:
        yield module


def run(device, stream, kernel, tiling):
    out = device.zeros(1, np.float32)
    kernel.launch(stream, 1, out, art.inline(tiling))
    return out.numpy()[0]


def test_the_header_gives_the_dtype(pool):
    dtype = pool.tiling_dtype
    assert {name: field[1] for name, field in dtype.fields.items()} == {
        "mode": 0,
        "window": 8,
        "shape": 16,
        "scale": 40,
    }
    assert (dtype["shape"], dtype["window"].names) == (np.dtype("3i8"), ("width",))


def test_each_key_runs_its_branch_with_its_struct(device, stream, pool):
    tiling = np.array((1, (20,), (0, 0, 600), 0.5), pool.tiling_dtype)
    assert pool.kernels == ("pool",)
    assert pool.kernel("pool", tiling_key=10).name == "pool_10"
    assert run(device, stream, pool.kernel("pool", tiling_key=10), tiling) == 321
    assert run(device, stream, pool.kernel("pool_20"), tiling) == 20
    assert run(device, stream, pool.kernel("pool", tiling_key=30), np.int32(7)) == 7


@pytest.mark.parametrize(
    ("key", "error", "text"),
    [
        (None, ValueError, "pass tiling_key=, one of 10, 20, 30"),
        (11, ValueError, "no tiling key 11; pass tiling_key=, one of 10, 20, 30"),
        (-1, OverflowError, "tiling_key"),
        (1.0, TypeError, "integer"),
    ],
)
def test_a_missing_key_says_what_to_pass(pool, key, error, text):
    with pytest.raises(error, match=text):
        pool.kernel("pool", tiling_key=key)


REGISTERED = r"""
#include "kernel_operator.h"
namespace op { struct Usual { float value; }; struct Large { int32_t value; }; }
__aicore__ inline float Sign() {
#if TILING_KEY_VAR == 2
  return -1;
#else
  return 1;
#endif
}
extern "C" __global__ __aicore__ void k(__gm__ float* out, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(op::Usual);
  REGISTER_TILING_FOR_TILINGKEY("TILING_KEY_VAR >= 10000000000", op::Large);
  GET_TILING_DATA(data, tiling);
  *out = data.value * Sign();
}
"""


@pytest.mark.host_only
def test_registered_structs_and_keys_that_the_preprocessor_tests(device, stream):
    with device.compile(REGISTERED) as module:
        assert module.tiling_dtype == np.dtype([("value", "f4")])
        assert run(device, stream, module.kernel("k", tiling_key=2), np.float32(1.5)) == -1.5
        assert run(device, stream, module.kernel("k", tiling_key=10**10), np.int32(3)) == 3
        with pytest.raises(ValueError, match="pass tiling_key="):
            module.kernel("k")


def test_a_kernel_may_define_get_tiling_data_itself(device, stream, load_kernels):
    source = """
    #ifndef GET_TILING_DATA
    #define GET_TILING_DATA(name, address) float name = *(__gm__ float*)address
    #endif
    __global__ __aicore__ void k(__gm__ float* out, GM_ADDR at) {
      GET_TILING_DATA(t, at);
      *out = t;
    }
    """
    with load_kernels(source) as module:
        assert module.tiling_dtype is None
        assert run(device, stream, module.kernel("k"), np.float32(4)) == 4


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("header", "text"),
    [
        ("struct Plain { int a; };", "BEGIN_TILING_DATA_DEF"),
        (
            HEADER.replace("(Window, window)", "(Unheard, window)"),
            "<tiling>:13:.*Unheard",
        ),
    ],
)
def test_a_header_that_cannot_be_used(device, header, text):
    with pytest.raises(art.CompileError, match=text):
        device.compile(POOL, tiling=header, defines={"DTYPE_Y": "float"})


@pytest.mark.host_only
def test_a_struct_that_is_not_read_may_have_an_unsupported_field(device):
    other = """BEGIN_TILING_DATA_DEF(Other)
      TILING_DATA_FIELD_DEF_STRUCT(OtherChipsTiling, other);
    END_TILING_DATA_DEF;
    REGISTER_TILING_DATA_CLASS(Pool_99, Other)"""
    with device.compile(POOL, tiling=HEADER + other, defines={"DTYPE_Y": "float"}) as module:
        assert module.tiling_dtype.names == ("mode", "window", "shape", "scale")


@pytest.mark.host_only
def test_a_kernel_may_have_its_own_copy_of_the_header_struct(device, stream):
    header = """BEGIN_TILING_DATA_DEF(Gain)
      TILING_DATA_FIELD_DEF(float, value);
    END_TILING_DATA_DEF;"""
    source = """
    struct Gain { float value; };
    __global__ __aicore__ void k(__gm__ float* out, GM_ADDR at) {
      GET_TILING_DATA(t, at);
      *out = t.value;
    }
    """
    with device.compile(source, tiling=header) as module:
        assert module.tiling_dtype.names == ("value",)
        assert run(device, stream, module.kernel("k"), np.float32(4)) == 4
