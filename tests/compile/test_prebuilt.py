"""The part of the kernel library that is compiled once, with the package."""

import platform
import re
import shutil
import subprocess

import numpy as np
import pytest

from ascendrt import host
from ascendrt._compile import tools

pytestmark = pytest.mark.host_only

LIBRARY = '#define ASCENDRT_MAKES_LIBRARY\n#include "kernel_operator.h"\n'
DOUBLE = r"""
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void twice(__gm__ float* x) {
  LocalTensor<float> local(TPosition::VECCALC, 0, 64);
  GlobalTensor<float> global;
  global.SetGlobalBuffer(x, 64);
  DataCopy(local, global, 64);
  // This length ends inside a vector of the CPU, whichever width each part was compiled for.
  Add(local, local, local, 61, 1, {1, 1, 1, 8, 8, 8});
  DataCopy(global, local, 64);
}
"""


def assembly(*flags):
    command = [*tools.system_compiler(), "-std=c++17", "-O1", f"-I{host.include_dir()}"]
    if platform.machine() == "x86_64":
        command += ["-mavx2", "-mf16c"]
    command += ["-D__CCE_AICORE__=220", *flags, "-x", "c++", "-S", "-", "-o", "-"]
    return subprocess.run(command, input=LIBRARY, capture_output=True, text=True, check=True).stdout


def test_it_is_the_same_code_for_every_kernel():
    plain = assembly("-D__DAV_C220_VEC__")
    assert "copy_in_padded" in plain
    macros = ["ASCENDRT_ROUND_DOWN", "ASCENDRT_NO_AUTO_SYNC", "K_MAX_SHAPE_DIM=0", "NDEBUG"]
    assert assembly("-D__DAV_C220_CUBE__", *(f"-D{macro}" for macro in macros)) == plain
    # Labels are numbered by what else the headers define, which depends on the CPU.
    for_any_cpu = assembly("-D__DAV_C220_VEC__", "-U__AVX2__", "-U__F16C__")
    assert re.sub(r"\.L\w+", "", for_any_cpu) == re.sub(r"\.L\w+", "", plain)


@pytest.mark.parametrize("options", [(), ("-O1",)], ids=["prebuilt", "from the headers"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_either_compiler_builds_with_and_without_it(device, stream, monkeypatch, compiler, options):
    if shutil.which(compiler) is None:
        pytest.skip(f"{compiler} is not installed")
    monkeypatch.setenv("CXX", compiler)
    x = device.to_device(np.arange(64, dtype=np.float32))
    device.compile(DOUBLE, options=options).kernel("twice").launch(stream, 1, x)
    assert x.numpy().tolist() == [*range(0, 122, 2), 61, 62, 63]
