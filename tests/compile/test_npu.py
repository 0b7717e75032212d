"""The NPU target. No vendor's compiler is at hand, so the system's compiler plays its part.

The objects are then real code for this CPU, and their entries are called to see what they pass on.
"""

import ctypes
import platform
import shlex
import struct
import subprocess
from dataclasses import replace
from typing import NamedTuple

import pytest
from support import npu_objects as npu
from support.standin import cann_shaped_folder

import ascendrt as art
from ascendrt._compile import build, metadata, tools
from ascendrt._compile.elf import Elf
from ascendrt._compile.request import make_request

ARCH = f"{platform.machine()}-linux"
COMPILER = """#!/bin/sh
echo "bisheng $*" >> "$LOG"
for word; do
  shift
  case $word in
    *-cube) set -- "$@" -D__DAV_C220_CUBE__;;
    -xcce|--cce-*|--npu-*|-mllvm|-cce-*) ;;
    *) set -- "$@" "$word";;
  esac
done
exec {compiler} -fPIC -D__CCE_AICORE__=220 "$@"
"""
LINKER = """#!/bin/sh
echo "ld.lld $*" >> "$LOG"
shift 3
exec ld -r "$@"
"""
# It keeps the source, and gives back the object that the test has prepared.
RTC = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static char image[4096];
static size_t size;
static const char* text;
int aclrtcCreateProg(void** p, const char* source, ...) { text = source; *p = image; return 0; }
int aclrtcCompileProg(void* p, int count, const char** options) {
  FILE* log = fopen(getenv("LOG"), "a");
  for (int i = 0; i < count; ++i) fprintf(log, "%s ", options[i]);
  fprintf(log, "\n%s", strstr(text, "<entry points>"));
  fclose(log);
  FILE* prepared = fopen(getenv("PREPARED"), "rb");
  if (prepared) size = fread(image, 1, sizeof image, prepared);
  return prepared ? 0 : 576000;
}
int aclrtcGetBinDataSize(void* p, size_t* out) { *out = size; return 0; }
int aclrtcGetBinData(void* p, char* out) { memcpy(out, image, size); return 0; }
int aclrtcGetCompileLogSize(void* p, size_t* out) { *out = 32; return 0; }
int aclrtcGetCompileLog(void* p, char* out) {
  strcpy(out, size ? "" : "a.h:1:1: error: no");
  return 0;
}
"""
VENDOR_HEADER = """#pragma once
#include "include/utils/base.h"
#define __global__
#define __aicore__
#define __gm__
#define GM_ADDR uint8_t*
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
struct half { uint16_t bits; };
struct bfloat16_t { uint16_t bits; };
inline uint64_t sync_base;
inline void set_ffts_base_addr(uint64_t address) { sync_base = address; }
namespace AscendC {
inline GM_ADDR system_workspace;
inline void SetSysWorkspaceForce(GM_ADDR address) { system_workspace = address; }
inline GM_ADDR GetUserWorkspace(GM_ADDR) { return system_workspace + (16 << 20); }
inline void SyncAll(...) {}
inline void Mmad() {}
enum class TPosition { VECIN };
}
"""
TILING = "BEGIN_TILING_DATA_DEF(Sizes) TILING_DATA_FIELD_DEF(uint32_t, total); END_TILING_DATA_DEF"
SOURCE = """#include "kernel_operator.h"
enum __attribute__((packed)) Mode { kOff };
class Pair { Mode a; uint8_t b; double c; };
extern "C" __global__ __aicore__ void plain(__gm__ float* x, Pair pair) {}
namespace ops { __global__ __cube__ void mangled(decltype(1) n) {} }
template <int N> __global__ __aicore__ void sized(__gm__ uint64_t* x) { *x = N; }
template __global__ __aicore__ void sized<1>(__gm__ uint64_t*);
extern "C" __global__ __aicore__ void keyed(GM_ADDR x, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(7)) *x = data.total;
}
"""
MIXED = """extern "C" __global__ __aicore__ void both(__gm__ uint64_t* x, GM_ADDR workspace) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1);
  x[0] = sync_base;
  x[1] = (uint64_t)AscendC::GetUserWorkspace(workspace);
}"""
UNTYPED = """__aicore__ inline void helper() { %s; }
__global__ __aicore__ void k(GM_ADDR x) { helper(); }"""
TWO_SIDED = (
    UNTYPED % "AscendC::TPosition::VECIN;\n#ifdef __DAV_C220_CUBE__\nAscendC::Mmad();\n#endif\n"
)


class Built(NamedTuple):
    image: bytes
    described: metadata.Metadata
    log: str

    def records(self, symbol):
        return Elf(self.image).section(f".ascend.meta.{symbol}")


@pytest.fixture
def root(tmp_path, monkeypatch):
    files = {
        "ccec_compiler/bin/bisheng": COMPILER.format(compiler=shlex.join(tools.system_compiler())),
        "ccec_compiler/bin/ld.lld": LINKER,
        "tikcpp/tikcfw/kernel_operator.h": VENDOR_HEADER,
        "tikcpp/tikcfw/kernel_tiling/kernel_tiling.h": "",
        "asc/include/utils/base.h": "#include <stdint.h>",
    }
    for name, text in files.items():
        path = tmp_path / "cann" / ARCH / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    monkeypatch.setenv("ASCENDRT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cann"


@pytest.fixture
def for_npu(root, tmp_path):
    def run(source, tiling=None, **changes):
        (tmp_path / "log").write_text("")
        changes = {"chip": "Ascend910B3", "toolkit": str(root), **changes}
        _, image = build(replace(make_request(source, tiling=tiling), **changes))
        return Built(image, metadata.read(image), (tmp_path / "log").read_text())

    return run


def library_of(built, folder):
    (folder / "k.o").write_bytes(built.image)
    command = [*tools.system_compiler(), "-shared", "k.o", "-o", "k.so"]
    subprocess.run(command, cwd=folder, check=True)
    return ctypes.CDLL(folder / "k.so")


def test_commands_signatures_symbols_and_records(for_npu):
    built = for_npu(SOURCE, TILING)
    *_, compiled, linked = built.log.splitlines()
    flags = ("-O3", "--cce-auto-sync", "-cce-aicore-stack-size=0x8000")
    assert {*flags, "-cce-aicore-record-overflow=true"} <= set(compiled.split())
    assert linked.startswith("ld.lld -m aicorelinux -Ttext=0 ")
    kernels = {info.name: info for info in built.described.kernels}
    assert [kernels[name].symbol for name in ("sized", "keyed")] == [None, None]
    registered = Elf(built.image).functions()
    assert sorted(registered) == ["mangled", "plain", kernels["sized<1>"].symbol]
    assert built.records("plain") == struct.pack("<HHI", 1, 4, 3)
    assert built.records("mangled") == struct.pack("<HHI", 1, 4, 2)
    pointer, pair = (type_.parameter(name) for name, type_ in kernels["plain"].parameters)
    assert (pointer.type, pair.type.fields["b"][1], pair.alignment) == (art.PTR["f4"], 1, 8)
    assert kernels["mangled"].parameters[0][1].kind == "int32"
    tiling = built.described.tiling.dtype()
    assert (built.described.target, tiling.names, tiling.itemsize) == ("cann", ("total",), 8)
    assert for_npu(SOURCE, TILING).log == ""


def test_variants_have_entries_of_their_own(for_npu, tmp_path):
    built = for_npu(SOURCE, TILING, kernel="keyed", tiling_key=7, auto_sync=False)
    assert Elf(built.image).functions() == ["keyed_7"]
    assert "--cce-auto-sync=off" in built.log
    built, out = for_npu(SOURCE, TILING, kernel="sized<64>"), ctypes.c_uint64()
    library_of(built, tmp_path)[built.described.kernels[0].symbol](ctypes.byref(out))
    assert out.value == 64


def test_a_mixed_kernels_entries_take_the_ffts_address_and_set_the_workspace(for_npu, tmp_path):
    built = for_npu(MIXED)
    assert [(info.symbol, info.mixed) for info in built.described.kernels] == [("both", True)]
    library = library_of(built, tmp_path)
    for number, symbol in enumerate(("both_mix_aic", "both_mix_aiv"), 1):
        assert built.records(symbol) == struct.pack("<HHIHHHH", 1, 4, 4, 3, 4, 1, 1)
        out = (ctypes.c_uint64 * 2)()
        library[symbol](ctypes.c_uint64(number), out, ctypes.c_uint64(number << 32))
        assert [*out] == [number, (number << 32) + (16 << 20)]


@pytest.mark.parametrize(
    ("statement", "core", "symbol", "kind"),
    [
        ("AscendC::SyncAll()", "vector", "k_mix_aiv", 5),
        ("AscendC::SyncAll(1, 2)", "vector", "k", 3),
        ("AscendC::Mmad()", "vector", "k", 2),
        ("", "cube", "k", 2),
    ],
)
def test_a_type_that_is_not_stated_is_inferred(for_npu, statement, core, symbol, kind):
    assert for_npu(UNTYPED % statement, core=core).records(symbol)[4] == kind


def test_the_run_time_compiler_is_preferred(root, for_npu, tmp_path, monkeypatch):
    (root / "lib64").mkdir()
    command = [*tools.system_compiler(), "-xc", "-shared", "-fPIC", "-", "-o", "libacl_rtc.so"]
    subprocess.run(command, input=RTC, text=True, cwd=root / "lib64", check=True)
    monkeypatch.setenv("PREPARED", str(tmp_path / "prepared"))
    with pytest.raises(art.CompileError, match=r"a\.h:1:1: error: no"):
        for_npu(MIXED)
    halves = [f"{name}_mix_{side}" for name in ("both", "k") for side in ("aic", "aiv")]
    image = npu.npu_object(dict.fromkeys(halves, npu.typed(npu.MIXED_CUBE)), npu.FFTS_IN_A_GLOBAL)
    (tmp_path / "prepared").write_bytes(image)
    built = for_npu(MIXED, chip="Ascend950PR")
    assert "--npu-arch=dav-3510 -O3 --cce-auto-sync " in built.log
    assert 'extern "C" __global__ __mix__(1, 1) void both(' in built.log
    assert ", __kfc_workspace__ GM_ADDR argument1)" in built.log
    assert (built.described.core, built.described.kernels[0].mixed) == ("mixed", False)
    assert 'extern "C" __global__ __aicore__ void k(' in for_npu(TWO_SIDED).log


def test_a_toolkit_header_is_never_replaced_by_an_empty_one(root, for_npu):
    with pytest.raises(art.CompileError, match=r"lib/matmul_intf\.h"):
        for_npu('#include "lib/matmul_intf.h"\n' + MIXED)
    (root / ARCH / "asc/include/utils/base.h").write_text('#include "lost.h"')
    with pytest.raises(art.CompileError, match=r"base\.h:1:.*lost\.h"):
        for_npu(MIXED)


@pytest.mark.parametrize(
    ("source", "changes", "text"),
    [
        (MIXED, {"chip": "Ascend310P3"}, "not Ascend310P3"),
        (MIXED, {"chip": "Ascend950PR"}, "no libacl_rtc.so"),
        (MIXED, {"core": "aicpu"}, "AI CPU"),
        (MIXED.replace("MIX_AIC_1_1", "MIX_VECTOR_CORE"), {}, "type KERNEL_TYPE_MIX_VECTOR_CORE"),
        (MIXED.replace("workspace", "other"), {}, "mark that parameter __kfc_workspace__"),
        (UNTYPED % "struct KfcServer", {}, "REGIST_MATMUL_OBJ in k needs"),
        (TWO_SIDED, {}, "declare it __cube__, __vector__ or __mix__"),
    ],
)
def test_what_cannot_be_built_rightly_is_refused(for_npu, source, changes, text):
    with pytest.raises(art.NotSupportedError, match=text):
        for_npu(source, **changes)


def test_an_error_names_the_users_line(for_npu):
    with pytest.raises(art.CompileError, match="<source>:3:"):
        for_npu(MIXED.replace("sync_base", "1 +"))


def test_compile_uses_the_tools_of_the_loaded_cann(tmp_path, run_python):
    root = cann_shaped_folder(tmp_path / "cann")
    code = "import ascendrt; ascendrt.Device(0).compile('')"
    variables = {"ASCENDRT_BACKEND": "cann", "ASCEND_HOME_PATH": root, "PATH": ""}
    done = run_python(code, env=variables, status=1)
    assert f"bisheng or ccec is neither in the CANN install at {root} nor" in done.stderr
