"""Operators from their folders: the definition, the host code, and what is said when they fail."""

import shutil

import numpy as np
import pytest
from manual.pages import ROOT

import ascendrt as art
from ascendrt._ops import operator as operator_module

pytestmark = pytest.mark.host_only

# A repository in the vendor's layout. Pick's tiling is in the operator that it depends on.
REPOSITORY = {
    "common/inc/op_kernel/shared.h": '#include "unit.h"\nconst int kOffset = THOUSANDS * kUnit;',
    "index/base/op_kernel/twice.h": "inline int Twice(int x) { return 2 * x; }",
    "index/base/op_host/keys.h": """
        #include "ascendc/host_api/tiling/template_argument.h"
        ASCENDC_TPL_ARGS_DECL(Pick, ASCENDC_TPL_DATATYPE_DECL(T, C_DT_INT32, C_DT_FLOAT),
            ASCENDC_TPL_UINT_DECL(kStep, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_MIX, 1, 2, 4, 9),);""",
    "index/base/op_host/base_tiling.cpp": """
        #include "keys.h"
        #include "log/log.h"
        struct Info { uint32_t cores; };
        struct Plan { int64_t at, count, sum; };
        ge::graphStatus OnlyOnNewerChips();
        static ge::graphStatus Parse(gert::TilingParseContext* c) {
          c->GetCompiledInfo<Info>()->cores =
              platform_ascendc::PlatformAscendC(c->GetPlatformInfo()).GetCoreNumAiv();
          return ge::GRAPH_SUCCESS;
        }
        static ge::graphStatus Tile(gert::TilingContext* c) {
          const std::string mode = c->GetAttrs()->GetStr(1);
          std::printf("noise\\n");
          if (mode == "crash") return OnlyOnNewerChips();
          OP_CHECK_IF(mode != "", OP_LOGE(c, "no mode %s", mode.c_str()), return ge::GRAPH_FAILED);
          const auto* terms = c->GetAttrs()->GetListInt(2);
          *c->GetTilingData<Plan>() = {*c->GetRequiredInputTensor(2)->GetData<int64_t>(),
              int64_t(c->GetIrInputInstanceInfo(0)->GetInstanceNum()),
              std::accumulate(terms->GetData(), terms->GetData() + terms->GetSize(), 0)};
          const int64_t step = *c->GetAttrs()->GetInt(0) + c->GetDeterministicLevel();
          ASCENDC_TPL_SEL_PARAM(c, c->GetInputDesc(0)->GetDataType(), step, );
          c->GetWorkspaceSizes(1)[0] = c->GetCompileInfo<Info>()->cores;
          return c->SetBlockDim(1);
        }
        IMPL_OP_OPTILING(Pick).Tiling(Tile).TilingParse<Info>(Parse);""",
    "index/pick/op_host/CMakeLists.txt": """
        add_modules_sources(OPTYPE pick DEPENDENCIES base)
        set(EXTRA "${CMAKE_SOURCE_DIR}/extra")  # set(EXTRA nowhere)
        add_ops_compile_options(OP_NAME Pick OPTIONS -I${EXTRA} -DTHOUSANDS=1 -I${UNKNOWN})
        add_ops_compile_options(OP_NAME Pick COMPUTE_UNIT Ascend950PR OPTIONS -DTHOUSANDS=2)
        if("${ASCEND_COMPUTE_UNIT}" STREQUAL "ascend950")
          add_ops_compile_options(OP_NAME Pick OPTIONS -DTHOUSANDS=3)
        else()
          add_ops_compile_options(OP_NAME Pick OPTIONS --cce-auto-sync=off)
        endif()""",
    "extra/unit.h": "constexpr int kUnit = 1000;",
    "index/pick/op_host/pick_tiling_arch35.cpp": "#error for another chip",
    "index/pick/op_host/pick_def.cpp": """
        #include "register/op_def_registry.h"
        namespace ops {
        struct Pick : OpDef {
          Pick(const char* name) : OpDef(name) {
            Input("xs").ParamType(DYNAMIC).DataType({ge::DT_INT32, ge::DT_FLOAT});
            Input("bias").ParamType(OPTIONAL).DataType({ge::DT_INT32, ge::DT_FLOAT});
            Input("at").DataTypeList({ge::DT_INT64}).ValueDepend(REQUIRED);
            Output("y").DataType({ge::DT_INT32, ge::DT_FLOAT}).InitValue(5);
            Attr("step").Int();
            Attr("mode").AttrType(OPTIONAL).String("");
            Attr("terms").AttrType(OPTIONAL).ListInt({1, 2});
            AICore().AddConfig("ascend910b");
          }
        };
        OP_ADD(Pick);
        }""",
    "index/pick/op_kernel/pick.cpp": """
        #include "kernel_operator.h"
        #include "../base/twice.h"
        #include "../inc/shared.h"
        struct Plan { int64_t at, count, sum; };
        template <class T, int kStep>
        __global__ __aicore__ void pick(GM_ADDR xs, GM_ADDR bias, GM_ADDR, GM_ADDR y, GM_ADDR,
                                        GM_ADDR tiling) {
          REGISTER_TILING_DEFAULT(Plan);
          GET_TILING_DATA(plan, tiling);
          AscendC::ListTensorDesc list(xs);
          for (int i = 0; i < plan.count; ++i) {
            ((DTYPE_Y*)y)[i] = list.GetDataPtr<T>(i)[plan.at] + (bias ? *(T*)bias : 0) +
                               Twice(kStep) + plan.sum * kOffset;
          }
        }""",
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    root = tmp_path_factory.mktemp("a repository")
    for name, text in REPOSITORY.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.fixture
def pick(device, repository):
    with art.Operator(device, repository / "index/pick") as operator:
        yield operator


@pytest.fixture
def given(device):
    xs = [device.to_device(np.int32(row)) for row in ([10, 20], [30, 40, 50])]
    return {
        "xs": xs,
        "at": device.to_device(np.int64([1])),
        "out": device.empty(3, np.int32),
        "step": 9,
    }


def test_lists_optional_inputs_values_and_template_keys(device, pick, given):
    assert repr(pick) == "<Operator Pick([xs], bias=None, at, *, step, mode='', terms=[1, 2]) -> y>"
    assert pick(**given).numpy().tolist() == [3038, 3058, 5]
    given |= {"bias": device.to_device(np.int32([100])), "at": device.to_device(np.int64([0]))}
    with device.create_stream() as stream:
        assert pick(**given, terms=[], stream=stream).numpy().tolist() == [128, 148, 5]


def test_prepare_gives_what_the_tiling_function_said(device, pick, given):
    call = pick.prepare(**given)
    # Type 3, and above its eight bits the place of 9 among 2, 3, 4 and 9.
    assert call.key == 3 | 3 << 8
    assert call.workspaces == (device.properties.vector_cores,)
    assert call.tiling == (1, np.int64([1, 2, 3]).tobytes(), call.workspaces[0], 0)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"step": None}, TypeError, "needs the attribute step"),
        ({"step": 1.5}, TypeError, "step is declared as Int"),
        ({"stop": 1}, TypeError, "no input or attribute stop; its attributes are: step, mode"),
        ({"at": None}, TypeError, "needs the input at"),
        ({"at": np.int64([1])}, TypeError, "at is host memory"),
        ({"xs": 3}, TypeError, "xs must be a list of tensors"),
        ({"out": None}, TypeError, "no shape inference, so pass y in out="),
        ({"step": 5}, ValueError, "kStep is not declared to take 5"),
        ({"mode": "a %s b"}, ValueError, "(?s)tiling function of Pick failed:.*no mode a %s b"),
        ({"mode": "crash"}, ValueError, r"(?s)crashed.*OnlyOnNewerChips\(\) is not defined"),
    ],
)
def test_a_bad_call_is_explained(pick, given, change, error, message, monkeypatch):
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # A sanitizer would report the crash itself.
    with pytest.raises(error, match=message):
        pick(**given | change)


def test_types_must_be_a_declared_combination(device, pick, given):
    with pytest.raises(
        TypeError, match=r"does not take xs: int32, at: int64, y: float32; it takes \("
    ):
        pick(**given | {"out": device.empty(3, np.float32)})


def test_the_folder_says_whether_the_compiler_synchronises(device, repository, given, monkeypatch):
    asked, compile_module = [], operator_module.compile_module

    def noting(*arguments, auto_sync, **named):
        asked.append(auto_sync)
        return compile_module(*arguments, auto_sync=False, **named)

    monkeypatch.setattr(operator_module, "compile_module", noting)
    for auto_sync in (None, True):
        with art.Operator(device, repository / "index/pick", auto_sync=auto_sync) as pick:
            pick.prepare(**given)
    assert asked == [False, True]


def test_closed(pick, given):
    pick.close()
    with pytest.raises(ValueError, match="closed"):
        pick(**given)


def test_what_a_folder_lacks_is_named(device, tmp_path):
    with pytest.raises(ValueError, match="has no op_host or op_kernel"):
        art.Operator(device, tmp_path)
    folder = shutil.copytree(ROOT / "examples/row_softmax", tmp_path / "copy")
    tiling = folder / "op_host/row_softmax_tiling.cpp"
    tiling.write_text("")
    with pytest.raises(art.CompileError, match="registers no tiling function for RowSoftmax"):
        art.Operator(device, folder)
    tiling.write_text('#include "elsewhere.h"')
    with pytest.raises(art.CompileError, match=r"(?s)elsewhere\.h.*include_dirs"):
        art.Operator(device, folder)
