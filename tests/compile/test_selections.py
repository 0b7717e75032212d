"""ASCENDC_TPL_SEL gives each instance of a kernel its kind and its tiling struct."""

import numpy as np
import pytest

import ascendrt as art

pytestmark = pytest.mark.host_only

SOURCE = """
#include "ascendc/host_api/tiling/template_argument.h"
using namespace AscendC;
struct Narrow { int16_t value; };
struct Wide { int32_t value; };
namespace keys {
constexpr int kLast = 9;
ASCENDC_TPL_ARGS_DECL(Any, ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT, C_DT_FLOAT16),
    ASCENDC_TPL_UINT_DECL(MODE, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_RANGE, 1, 0, kLast), );
ASCENDC_TPL_SEL(
    ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_AIV_ONLY),
        ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT),
        ASCENDC_TPL_UINT_SEL(MODE, ASCENDC_TPL_UI_LIST, 3)),
    ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_MIX_AIC_1_1),
        ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT16), ASCENDC_TPL_TILING_STRUCT_SEL(Wide),
        ASCENDC_TPL_UINT_SEL(MODE, ASCENDC_TPL_UI_MIX, 1, 2, 4, kLast)), );
}
template <class T, int kMode>
__global__ __aicore__ void any(__gm__ int32_t* out, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
  REGISTER_TILING_DEFAULT(Narrow);
  GET_TILING_DATA(plan, tiling);
  if ASCEND_IS_AIC {
    out[32] = 7;
    NotifyEvent<PIPE_FIX>(1);
  } else {
    if (sizeof(T) == 2) WaitEvent<PIPE_S>(1);
    out[16 * GetBlockIdx()] = plan.value + out[32];
  }
}
"""


@pytest.fixture(scope="module")
def module(device):
    with device.compile(SOURCE) as compiled:
        yield compiled


@pytest.mark.parametrize(
    ("name", "expected"), [("any<float, 3>", [5, 0, 0]), ("any<half, 3>", [65548, 0, 7])]
)
def test_an_instance_is_built_as_it_is_selected(device, stream, module, name, expected):
    out = device.zeros(48, np.int32)
    module.kernel(name).launch(stream, 1, out, art.inline(np.int32([65541])))
    assert out.numpy()[::16].tolist() == expected


def test_an_instance_that_is_not_selected_warns(module):
    with pytest.warns(RuntimeWarning, match="ASCENDC_TPL_SEL does not list any<half, ?5>"):
        module.kernel("any<half, 5>")
