"""Spellings that real kernels use, beyond the operations themselves."""

import numpy as np
import pytest

import ascendrt as art

SOURCE = r"""
#include "kernel_operator.h"
#include "kernel_event.h"
#include "kernel_cube_intf.h"
#include "impl/dav_c220/kernel_operator_reg_others_impl.h"
#include "ascendc/host_api/tiling/template_argument.h"
ASCENDC_TPL_ARGS_DECL(Typed, ASCENDC_TPL_DATATYPE_DECL(kType, C_DT_FLOAT, C_DT_BF16), );
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(kType, C_DT_BF16)), );

struct Plan {
  Mc2InitTiling first;
  Mc2CcTiling second;
  uint32_t count;
};
constexpr AscendC::TQueConfig kHints = {.bufferNumber = 1};

// With no using-directive, these functions are found only through their arguments.
template <class T>
__aicore__ inline T SumOfTwos(AscendC::LocalTensor<T> work, uint32_t count) {
  Duplicate<T>(work, 1, count);
  Muls<float32_t>(work, work, 2, count);
  ReduceSum<T>(work, work, work, count);
  return work.GetValue(0);
}

extern "C" __global__ __aicore__ void spellings(__gm__ float* out, GM_ADDR tiling, __bf16 last) {
  REGISTER_TILING_DEFAULT(Plan);
  GET_TILING_DATA(plan, tiling);
  AscendC::TPipe pipe;
  AscendC::TQue<AscendC::TPosition::VECIN, 1, &kHints> queue;
  pipe.InitBuffer(queue, 1, AscendC::Ceil(plan.count, 8) * 32);
  const float sum = SumOfTwos(queue.AllocTensor<float>(), plan.count);
  static_assert(AscendC::IsSameType<__bf16, bfloat16_t>::Type::value);
  static_assert(AscendC::SupportBytes<float16_t, 1, 2>() && !AscendC::SupportEnum<3, 1, 2>());
  static_assert(AscendC::Std::is_floating_point_v<half> && C_DT_BF16 == 27);
  for (auto i = block_idx; i < 5; i += block_num) out[i] = sum + i + AscendC::ToFloat(last);
}
"""


@pytest.mark.host_only
def test_what_the_vendors_compiler_takes(device, stream):
    with device.compile(SOURCE) as module:
        plan = np.zeros((), module.tiling_dtype)
        assert plan.dtype.fields["count"][1] == 344
        plan["count"] = 21
        out = device.zeros(5, np.float32)
        module.kernel("spellings").launch(stream, 2, out, art.inline(plan), 0.5)
        assert out.numpy().tolist() == [42.5, 43.5, 44.5, 45.5, 46.5]


@pytest.mark.host_only
def test_copies_of_parts_of_the_tiling_and_a_pair_of_keys(device, stream):
    source = """
    struct Part { int32_t a, b; };
    struct Plan { int32_t sizes[2]; Part part; };
    extern "C" __global__ __aicore__ void k(__gm__ int32_t* out, GM_ADDR tiling) {
      REGISTER_NONE_TILING;
      GET_TILING_DATA_PTR_WITH_STRUCT(Plan, plan, tiling);
      COPY_TILING_WITH_STRUCT(Part, &plan->part, part);
      COPY_TILING_WITH_ARRAY(int32_t, 2, plan->sizes, sizes);
      if (TILING_KEY_LIST(1, 2)) *out = (*sizes)[1] + part->b;
    }"""
    out = device.zeros(1, np.int32)
    with device.compile(source) as module:
        module.kernel("k", tiling_key=2).launch(stream, 1, out, art.inline(np.int32([1, 2, 4, 8])))
        assert out.numpy().tolist() == [10]


@pytest.mark.host_only
def test_a_found_template_does_not_hide_an_unsupported_one(device):
    body = "AscendC::LocalTensor<float> t; Abs<float>(t, t, 8);\nHypot<float>(t);"
    with pytest.raises(art.CompileError, match="<source>:2: Hypot is unsupported") as caught:
        device.compile(f'extern "C" __global__ __aicore__ void k() {{ {body} }}')
    assert "'Abs'" not in str(caught.value)
