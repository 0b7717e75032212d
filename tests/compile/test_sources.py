"""Files as people really have them, and what is said when they do not compile."""

import numpy as np
import pytest

import ascendrt as art
from ascendrt._compile import diagnostics
from ascendrt._compile.request import Source

pytestmark = pytest.mark.host_only


def result(device, stream, kernel, count=1):
    out = device.zeros(count, np.int32)
    kernel.launch(stream, 1, out)
    return out.numpy().tolist()


def kernel_with(body):
    head = 'extern "C" __global__ __aicore__ void k(__gm__ int32_t* out)'
    return f'#include "kernel_operator.h"\n{head} {{\n{body}\n}}\n'


def test_encodings_paths_defines_and_macros(device, stream, tmp_path):
    folder = tmp_path / '算子 "one", $two'
    (folder / "头 files").mkdir(parents=True)
    (folder / "near.h").write_bytes("\ufeff#define NEAR 1\r\n".encode())
    (folder / "头 files/far.h").write_bytes("// 远处的头文件\r\n#define FAR 2\r\n".encode("gbk"))
    body = """int all[] = {NEAR, FAR, N, T(2.5), FLAG, OFF, TWICE(4), __CCE_AICORE__, __NPU_ARCH__};
    #if defined(__DAV_C220_VEC__) && !defined(__DAV_C220_CUBE__) && !defined(ASCENDC_CPU_DEBUG)
    for (int i = 0; i < 9; ++i) out[i] = all[i];  /* 注释 */
    #endif"""
    text = '#include "near.h"\n#include <far.h>\n' + kernel_with(body)
    path = folder / "加 法,1.asc"
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode("gbk"))
    defines = {"N": np.int64(3), "T": "int", "FLAG": None, "OFF": False, "TWICE(x)": "2 * x"}
    with device.compile(path, defines=defines, include_dirs=[folder / "头 files"]) as module:
        assert result(device, stream, module.kernel("k"), 9) == [1, 2, 3, 2, 1, 0, 8, 220, 2201]


def test_an_error_shows_the_users_file_and_line(device, tmp_path):
    path = tmp_path / "坏 kernel.cpp"
    path.write_text(kernel_with("*out = 1;\n*out = undeclared;"))
    with pytest.raises(art.CompileError) as caught:
        device.compile(path)
    assert f"{path}:4:" in str(caught.value)
    assert "*out = undeclared;" in str(caught.value)


HOST_AND_DEVICE = r"""
#include <torch/extension.h>
#include "../generated/launchers.h"
#include "lib/matmul_intf.h"
#include "kernel_operator.h"
using namespace at;
using at::Tensor;
namespace demo {
constexpr int kBase = 40;
struct Sum { int value; };
__aicore__ inline Sum operator+(Sum a, Sum b) { return {a.value + b.value}; }
template <typename T> class Worker { public: __aicore__ T Run(T x); };
template <typename T> __aicore__ T Worker<T>::Run(T x) { return (Sum{x} + Sum{kBase}).value; }
struct Runner { void Run(Tensor x); c10::Stream stream; };
void Runner::Run(Tensor x) { TORCH_CHECK(x.defined()); }
}
using namespace demo;
template <int N> __global__ __aicore__ void k(__gm__ int32_t* out) { *out = Worker<int>().Run(N); }
static auto registered = torch::RegisterOperators("demo::k", nullptr);
at::Tensor launch(const at::Tensor& x) {
  k<1><<<8, nullptr, current_stream()>>>(x.data_ptr());
  return x;
}
TORCH_LIBRARY(demo, m) { m.def("k", &launch); }
"""


def test_host_code_and_its_includes_stay_out_of_the_way(device, stream):
    with device.compile(HOST_AND_DEVICE) as module:
        assert result(device, stream, module.kernel("k<2>")) == [42]


def test_unused_helpers_in_headers_may_use_what_is_unsupported(device, stream, tmp_path):
    (tmp_path / "shared.h").write_text("""
    #define __aicore__ [aicore]
    __aicore__ inline void Unused(__ubuf__ void* to, GM_ADDR from) { copy_gm_to_cbuf(to, from); }
    struct Shape { int size; };
    // The NPU's compiler lets a member take the name of its type.
    struct Holder { Shape Shape; };""")
    source = '#include "shared.h"\n' + kernel_with("*out = Holder{{5}}.Shape.size;")
    with device.compile(source, include_dirs=[tmp_path]) as module:
        assert result(device, stream, module.kernel("k")) == [5]


def test_a_stated_core_type_sets_the_macros(device, stream):
    body = "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY);\n*out = __DAV_C220_CUBE__;"
    with device.compile(kernel_with(body)) as module:
        assert result(device, stream, module.kernel("k")) == [1]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (kernel_with("*out = 1 +;"), r"<source>:3:.*\n +3 \| \*out = 1 \+;"),
        ('#include "mistyped.h"\n' + kernel_with(""), "<source>:1:.*mistyped.h"),
        ("#error not for this chip", "<source>:1:.*not for this chip"),
        (kernel_with("if (out) {"), r"(?s)\A(?!.*entry points).*<source>:2:"),
        ("struct A {}\n__global__ void k() {}", "<source>:1:.*expected ';'"),
        ("void plain() {}", "defines no kernel"),
        ("kernels/add.cpp", "pass a file as a pathlib.Path"),
        (kernel_with("void absent(); absent();"), "undefined.*absent"),
        (kernel_with("DTYPE_X x; DTYPE_Y y;"), 'defines={"DTYPE_X": "half", "DTYPE_Y": "half"}'),
        (kernel_with("#if ORIG_DTYPE_X == DT_FLOAT\n#endif"), 'defines={"DTYPE_X"'),
        (
            kernel_with("GET_TILING_DATA(data, out);"),
            "<source>:3:.*tiling=.*REGISTER_TILING_DEFAULT",
        ),
    ],
)
def test_errors_say_what_is_wrong(device, source, text):
    with pytest.raises(art.CompileError, match=text):
        device.compile(source)


def test_unsupported_features_are_named(device):
    uses = {
        "AscendC::Conv2D(out);": "Conv2D .* \\(convolution",
        "AscendC::RpSort16(out);": "RpSort16 .* \\(region proposals",
        "vadd(out, out, out);": "vadd .* \\(raw intrinsics",
        "using namespace AscendC; Hccl<float>(out);": "Hccl .* \\(collective",
        "AscendC::MicroAPI::RegTensor<float> r;": "MicroAPI .* \\(MicroAPI",
        "AscendC::Nonesuch();": "AscendC::Nonesuch is unsupported",
    }
    with pytest.raises(art.CompileError) as caught:
        device.compile('#include "lib/matmul_intf.h"\n' + kernel_with("\n".join(uses)))
    for line, text in enumerate(uses.values(), 4):
        caught.match(f"<source>:{line}: {text}")


@pytest.mark.parametrize(
    "message",
    [
        "no member named 'Conv2D' in namespace 'AscendC'",
        "use of undeclared identifier 'Conv2D'",
        "there are no arguments to 'Conv2D' that depend on a template parameter, so a declaration",
        "'Conv2D' in namespace 'AscendC' does not name a template type",
    ],
)
def test_either_compilers_wording_is_understood(message):
    error = diagnostics.explain(f"a.cpp:7:3: error: {message}", Source.of(""), on_host=True)
    assert "a.cpp:7: Conv2D is unsupported" in str(error)


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"source": b"void f();"}, TypeError, "text or a Path"),
        ({"core": "gpu"}, ValueError, "vector, cube, aicpu"),
        ({"defines": ["N=1"]}, TypeError, "map names to values"),
        ({"defines": {"A B": 1}}, ValueError, "not a macro name"),
        ({"defines": {"A": "1\n#error"}}, ValueError, "one line"),
        ({"defines": {"A": [1]}}, TypeError, "text or a number"),
        ({"include_dirs": "include"}, TypeError, "sequence of folders"),
    ],
)
def test_bad_options(device, options, error, text):
    with pytest.raises(error, match=text):
        device.compile(**{"source": "", **options})


@pytest.mark.parametrize("variables", [{"CXX": "no-such-compiler -O2"}, {"CXX": "", "PATH": ""}])
def test_no_compiler_says_what_to_do(device, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(art.CompileError, match=r"install g\+\+ or clang\+\+"):
        device.compile(kernel_with(""))


def test_a_compiler_that_is_too_old_says_what_to_do(device, monkeypatch, tmp_path):
    (tmp_path / "g++").write_text("#!/bin/sh\necho '#define __GNUC__ 7'")
    (tmp_path / "g++").chmod(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / "g++"))
    with pytest.raises(art.CompileError, match=r"need g\+\+ 9 or later, and .* is version 7"):
        device.compile(kernel_with(""))
