"""The CANN target, against stand-in programs that log their arguments and run the C++ compiler."""

import shlex
from dataclasses import replace

import pytest
from support.standin import cann_shaped_folder

import ascendrt as art
from ascendrt._compile import build, metadata, tools
from ascendrt._compile.elf import Elf
from ascendrt._compile.request import make_request

CCEC = """#!/bin/sh
echo "ccec $*" >> "$LOG"
for word; do
  shift
  case $word in -xcce|--cce-*|-mllvm|-cce-*) ;; *) set -- "$@" "$word";; esac
done
exec {compiler} "$@"
"""
LINKER = """#!/bin/sh
echo "ld.lld $*" >> "$LOG"
shift 3
exec ld -r "$@"
"""
VENDOR_HEADER = """#pragma once
#include <stdint.h>
#define __global__
#define __aicore__
#define __gm__
#define GM_ADDR uint8_t*
#define KERNEL_TASK_TYPE_DEFAULT(type)
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
extern uint64_t TILING_KEY_VAR;
"""
TILING = "BEGIN_TILING_DATA_DEF(Sizes) TILING_DATA_FIELD_DEF(uint32_t, total); END_TILING_DATA_DEF"
SOURCE = """#include "kernel_operator.h"
struct Pair { uint8_t a; double b; };
extern "C" __global__ __aicore__ void plain(__gm__ float* x, Pair pair) {}
__global__ __aicore__ void mangled(int32_t n) {}
template <int N> __global__ __aicore__ void sized(GM_ADDR x) { *x = N; }
template __global__ __aicore__ void sized<1>(GM_ADDR);
extern "C" __global__ __aicore__ void keyed(GM_ADDR x, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(7)) *x = data.total;
}
"""
MIXED = """#include "kernel_operator.h"
extern "C" __global__ __aicore__ void both() { KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2); }
"""


@pytest.fixture
def compile_for_npu(tmp_path, monkeypatch):
    """Gives the binary, its description and the logged commands."""
    root, log = tmp_path / "cann", tmp_path / "log"
    files = {
        "tools/ccec_compiler/bin/ccec": CCEC.format(compiler=shlex.join(tools.system_compiler())),
        "tools/ccec_compiler/bin/ld.lld": LINKER,
        "compiler/tikcpp/tikcfw/kernel_operator.h": VENDOR_HEADER,
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    monkeypatch.setenv("LOG", str(log))
    monkeypatch.setenv("ASCENDRT_CACHE_DIR", str(tmp_path / "cache"))

    def run(source, tiling=None, **changes):
        log.write_text("")
        changes = {"chip": "Ascend910B3", "toolkit": str(root), **changes}
        _, image = build(replace(make_request(source, tiling=tiling), **changes))
        return image, metadata.read(image), log.read_text().splitlines()

    return run


def test_commands_signatures_and_symbols(compile_for_npu):
    _, described, (*_, compiled, linked) = compile_for_npu(SOURCE, TILING)
    assert compiled.startswith("ccec -xcce -O2 -std=gnu++17 --cce-aicore-only ")
    for part in ("--cce-aicore-arch=dav-c220-vec ", "tikcfw/interface ", "tikcfw/impl ", " -c "):
        assert part in compiled
    assert linked.startswith("ld.lld -m aicorelinux -Ttext=0 ")
    assert " -static -o " in linked
    kernels = {info.name: info for info in described.kernels}
    symbols = {name: info.symbol for name, info in kernels.items()}
    assert symbols == {"plain": "plain", "mangled": "_Z7mangledi", "sized": None, "keyed": None}
    pointer, pair = (type_.parameter(name) for name, type_ in kernels["plain"].parameters)
    assert (pointer.type, pair.type.itemsize, pair.alignment) == (art.PTR["f4"], 16, 8)
    assert (described.target, described.tiling.dtype().names) == ("cann", ("total",))
    assert compile_for_npu(SOURCE, TILING)[2] == []


@pytest.mark.parametrize(
    ("variant", "symbol"),
    [
        ({"kernel": "keyed", "tiling_key": 7}, "keyed_7"),
        ({"kernel": "sized<64>"}, "_Z5sizedILi64EEvPh"),
    ],
)
def test_variants(compile_for_npu, variant, symbol):
    image, described, _ = compile_for_npu(SOURCE, TILING, **variant)
    assert [info.symbol for info in described.kernels] == [symbol]
    assert symbol in Elf(image).functions()


def test_a_mixed_kernel_is_built_for_both_cores_and_paired(compile_for_npu):
    image, described, commands = compile_for_npu(MIXED, chip="Ascend950PR")
    assert ["dav-c310-cube" in commands[1], "dav-c310-vec" in commands[2]] == [True, True]
    assert sorted(Elf(image).functions()) == ["both_mix_aic", "both_mix_aiv"]
    assert [(info.symbol, info.mixed) for info in described.kernels] == [("both", True)]

    foreign = bytearray(image.replace(metadata.SECTION.encode(), b".some.other.se"))
    foreign[18:20] = metadata.NPU_MACHINE.to_bytes(2, "little")
    (info,) = metadata.read(bytes(foreign)).kernels
    assert (info.name, info.mixed, info.parameters) == ("both", True, None)


def test_what_cannot_be_built_says_so(compile_for_npu, tmp_path, monkeypatch):
    with pytest.raises(art.CompileError, match="<source>:2:"):
        compile_for_npu(MIXED.replace("{ K", "{ 1 +; K"))
    with pytest.raises(art.NotSupportedError, match="not Ascend310P3"):
        compile_for_npu(MIXED, chip="Ascend310P3")
    with pytest.raises(art.NotSupportedError, match="AI CPU"):
        compile_for_npu(MIXED, core="aicpu")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(art.CompileError, match=r"ccec is neither.*set_env\.sh"):
        compile_for_npu(MIXED, toolkit=str(tmp_path))


def test_compile_uses_the_tools_of_the_loaded_cann(tmp_path, run_python):
    root = cann_shaped_folder(tmp_path / "cann")
    code = "import ascendrt; ascendrt.Device(0).compile('')"
    variables = {"ASCENDRT_BACKEND": "cann", "ASCEND_HOME_PATH": root, "PATH": ""}
    done = run_python(code, env=variables, status=1)
    assert f"CompileError: ccec is neither in the CANN install at {root} nor" in done.stderr
