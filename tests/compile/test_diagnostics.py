"""Warnings that change a program's meaning, and the form of a CompileError."""

import pickle

import pytest

import ascendrt as art

pytestmark = pytest.mark.host_only


def kernel_with(body):
    return f"__global__ __aicore__ void k(__gm__ int32_t* out) {{\n{body}\n}}\n"


def test_a_comment_that_swallows_a_line_warns_also_from_the_cache(device, tmp_path):
    path = tmp_path / "k.cpp"
    harmless = "// a drawing \\\n// goes on\n"
    path.write_bytes(kernel_with(f"{harmless}// 數據搬運\n*out = 2;").encode("gbk"))
    for _ in range(2):
        with pytest.warns(
            RuntimeWarning, match=r"k\.cpp:4: this comment ends in a backslash"
        ) as seen:
            device.compile(path).close()
        assert [warning.filename for warning in seen] == [__file__]


def test_other_changes_of_meaning_warn(device):
    source = "#define N 8\nint f(int n) { if (n) return 1; }\n"
    with pytest.warns(RuntimeWarning) as seen:
        device.compile(
            source + kernel_with("int8_t a = 300; *out = f(*out) + a;"), defines={"N": 4}
        ).close()
    texts = sorted(str(warning.message) for warning in seen)
    assert [text.split(":")[1] for text in texts] == ["1", "2", "4"]
    assert "overrides the value given in defines" in texts[0]


def test_an_error_ends_with_its_hint_and_the_first_real_error(device):
    source = '#include "not/here.h"\nint unused() { return 1; }\n'
    source += kernel_with("DTYPE_X x;\n" + "AscendC::Add(out, 1);\n" * 30)
    with pytest.raises(art.CompileError) as caught:
        device.compile(source)
    *before, hint, error, line = str(caught.value).splitlines()
    assert hint.startswith("DTYPE_X must name the element type")
    assert error.startswith("<source>:4:")
    assert line == "    4 | DTYPE_X x;"
    assert len(before) < 20
    assert "fatal error" not in str(caught.value)
    assert caught.value.unsupported == ()


def test_what_the_host_device_lacks_is_listed(device):
    lacking = ["AscendC::MicroAPI::RegTensor<float> r;", "AscendC::NdDmaDci();"]
    mistakes = ["*out = tpyo;", "MySort(out);", "AscendC::Addd(out);", "*out = GetBlockNum();"]
    with pytest.raises(art.CompileError) as caught:
        device.compile(kernel_with("\n".join([*lacking, *mistakes])))
    assert pickle.loads(pickle.dumps(caught.value)).unsupported == ("MicroAPI", "NdDmaDci")


def test_utf_16_is_named(device, tmp_path):
    (tmp_path / "k.h").write_bytes(kernel_with("").encode("utf-16"))
    for source in (tmp_path / "k.h", '#include "k.h"'):
        with pytest.raises(art.CompileError, match="UTF-16"):
            device.compile(source, include_dirs=[tmp_path])


@pytest.mark.parametrize("value", ["1 /*", '"*/" /* a', 'R"x(a'])
def test_a_define_cannot_run_into_the_next(device, value):
    with pytest.raises(ValueError, match="the value of A opens a comment or string"):
        device.compile("", defines={"OK": '"/*" /* a */', "A": value})


def test_a_chip_whose_kernels_are_not_modelled_is_named(run_python):
    code = f"import ascendrt; ascendrt.Device(0).compile({kernel_with('')!r})"
    done = run_python(
        code, env={"ASCENDRT_HOST_SOC": "Ascend310P3", "PYTHONWARNINGS": "error"}, status=1
    )
    assert "does not model the kernels of an Ascend310P3" in done.stderr
