"""The less common parts of CANN that operators' host code and kernels lean on."""

import numpy as np
import pytest

import ascendrt as art

pytestmark = pytest.mark.host_only

FOLDER = {
    "op_kernel/arch35/graph.h": """
#ifndef GRAPH_H
#define GRAPH_H
#include "atvoss/util/dag.h"
using Graph = Ops::Base::Bind<int>;
#endif""",
    "op_host/newer.cpp": '#include "atvoss/reduce/reduce_tiling.h"\nReduceOpTilingData data;',
    "op_host/stamp.cpp": """
        #include "../op_kernel/arch35/graph.h"
        #include "graph/operator_reg.h"
        #include "infershape_broadcast_util.h"
        #include "tiling/math/unused_tiling.h"
        #include "tiling/tiling_api.h"
        #include "util/const_util.h"
        namespace ge {
        REG_OP(Stamp).INPUT(a, TensorType({DT_FLOAT})).ATTR(n, Int, 0).OP_END_FACTORY_REG(Stamp)
        }
        namespace tuningtiling { struct KeyRegistry { KeyRegistry(int); } registered(1); }
        namespace RuntimeKb { uint32_t QueryBank(); }
        BEGIN_TILING_DATA_DEF(Plan)
        TILING_DATA_FIELD_DEF(int32_t, value);
        END_TILING_DATA_DEF;
        REGISTER_TILING_DATA_CLASS(Stamp, Plan)
        static ge::graphStatus Tile(gert::TilingContext* c) {
          if (RuntimeKb::QueryBank() == 0) return ge::GRAPH_FAILED;
          Plan plan;
          plan.SetDataPtr(c->GetRawTilingData()->GetData());
          c->GetRawTilingData()->SetDataSize(plan.GetDataSize());
          if (c->InputIsView(0)) return c->GetInputStride(0)->GetStride(0);
          int32_t value = 0;
          if (gert::TensorPlacementUtils::IsOnHost(c->GetInputTensor(0)->GetPlacement()) ||
              !Ops::Base::GetConstInt(c, 1, value)) return ge::GRAPH_NULL_PTR;
          if (value < 0) return OpLogSub(OP, DLOG_ERROR, c, "b is %d", value), ge::GRAPH_FAILED;
          plan.set_value(value + Ops::Base::CeilAlign(1U, AscendC::BLOCK_CUBE));
          return c->SetBlockDim(1);
        }
        static ge::graphStatus Supports(const ge::Operator& op, ge::AscendString&) {
          return op.GetInputDesc("a").GetShape().GetDimNum();
        }
        namespace ops {
        struct Stamp : OpDef {
          Stamp(const char* name) : OpDef(name) {
            Input("a").DataType({ge::DT_INT32, ge::DT_FLOAT}).FormatList({ge::FORMAT_NCDHW});
            Input("b").DataTypeList({ge::DT_INT32}).ValueDepend(REQUIRED);
            Output("y").DataType({ge::DT_INT32, ge::DT_FLOAT})
                .InitValue(std::vector<ScalarVar>{{ScalarType::INT32, -1},
                                                  {ScalarType::FLOAT32, 0.5}});
            SetInferShape(Ops::Base::InferShape4Broadcast);
            AICore().SetTiling(Tile).SetCheckSupport(Supports).AddConfig("ascend910b");
          }
        };
        OP_ADD(Stamp);
        }""",
    "op_kernel/stamp.cpp": """
        #include "op_kernel/math_util.h"
        static_assert(FORMAT_A == FORMAT_NCDHW && AscendC::AscendCUtils::GetC0Count(4) == 8);
        extern "C" __global__ __aicore__ void stamp(GM_ADDR, GM_ADDR, GM_ADDR y, GM_ADDR,
                                                    GM_ADDR tiling) {
          GET_TILING_DATA(plan, tiling);
          PRELOAD(4);
          *(DTYPE_Y*)y = Ops::Base::CeilAlign(plan.value, 10);
        }""",
}


@pytest.fixture(scope="module")
def stamp(device, tmp_path_factory):
    root = tmp_path_factory.mktemp("stamp")
    for name, text in FOLDER.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    with art.Operator(device, root) as operator:
        yield operator


@pytest.mark.parametrize(("dtype", "first"), [(np.int32, -1), (np.float32, 0.5)])
def test_broadcast_shape_constant_input_and_first_values(device, stamp, dtype, first):
    y = stamp(device.zeros((2, 1), dtype), device.to_device(np.int32([7, 0, 0])))
    assert y.numpy().tolist() == [[30, first, first], [first] * 3]


def test_refusals_are_explained(device, stamp):
    with pytest.raises(ValueError, match=r"the shape \[3\] does not broadcast"):
        stamp(device.zeros(2, np.int32), device.zeros(3, np.int32))
    with pytest.raises(ValueError, match="b is -4"):
        stamp(device.zeros(1, np.int32), device.to_device(np.int32([-4])))
