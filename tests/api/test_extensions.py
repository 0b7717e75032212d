"""Extension modules, and the headers that C programs include."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import standin
from support.kernels import build_kernels

import ascendrt as art
from ascendrt import host

pytestmark = pytest.mark.host_only

USE = """
import numpy as np, pytest, ascendrt as art
from repeat import repeat

device = art.Device(0)
stream = device.create_stream()
module = device.load(binary)
add, wide = module.kernel("add"), module.kernel("wide")
counter = device.zeros(1, np.int32)
with art.trace() as trace:
    assert repeat(add, stream, counter, 100).numpy().tolist() == [4950]
calls = [event.call for event in trace.events]
assert (calls.count("aclrtLaunchKernelWithHostArgs"), calls.count("aclrtMemcpyAsync")) == (100, 1)
with pytest.raises(TypeError, match="total.* another element type"):
    repeat(add, stream, device.zeros(1, np.float32), 1)
with pytest.raises(TypeError, match="step.* has 8 bytes, not 4"):
    repeat(wide, stream, counter, 1)
with pytest.raises(ValueError, match="of device 1"):
    repeat(add, stream, art.Device(1).zeros(1, np.int32), 1)
with pytest.raises(TypeError, match="a Buffer is needed, not list"):
    repeat(add, stream, [1], 1)
print(art.backend())
"""
KERNELS = """
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void add(__gm__ int32_t* total, int32_t step) { *total += step; }
extern "C" __global__ __aicore__ void wide(__gm__ int32_t* total, int64_t step) { *total += step; }
"""
PROGRAM = r"""
#include <stdio.h>
#include "acl/acl_prof.h"
#include "acl/acl_rt_allocator.h"
#include "runtime/mem.h"
#include "securec.h"

int main(void) {
  char text[4] = "abc";
  aclrtAllocatorDesc description = aclrtAllocatorCreateDesc();
  aclAppLog(ACL_ERROR, "main", "a.c", 1, "%d of %s", 2, text);
  printf("%d %d ", aclprofInit(".", 1), aclprofCreateStamp() == NULL);
  printf("%d ", memcpy_s(text, sizeof text, "xy", 2) == EOK);
  printf("%d ", strcat_s(text, sizeof text, "d") == ERANGE && text[0] == 0);
  printf("%d ", snprintf_s(text, sizeof text, 2, "%d", 789));
  printf("%s %d\n", text, aclrtAllocatorDestroyDesc(description));
  return 0;
}
"""


def test_the_example_extension_works_on_either_backend(run_python, tmp_path):
    pytest.importorskip("Cython")
    shutil.copytree(Path(__file__).parents[2] / "examples/extension", tmp_path, dirs_exist_ok=True)
    env = {"PYTHONPATH": str(Path(art.__file__).parents[1]), "CFLAGS": "-O0 -g0 -Werror"}
    command = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | env, check=True)
    binary = build_kernels(KERNELS)
    code = f"import sys; sys.path.append({str(tmp_path)!r}); binary = {str(binary)!r}\n{USE}"
    assert run_python(code).stdout == "host\n"
    cann = {"ASCEND_HOME_PATH": str(standin.cann_shaped_folder(tmp_path / "cann"))}
    assert run_python(code, env=cann | {"ASCENDRT_BACKEND": "cann"}).stdout == "cann\n"


def test_a_c_program_finds_the_less_common_headers(tmp_path):
    folder = host.library_path().parent
    command = ["cc", "-Wall", "-Werror", "-x", "c", "-", f"-I{art.get_include()}", f"-L{folder}"]
    command += [
        "-lascendcl",
        f"-Wl,-rpath,{folder},--allow-shlib-undefined",
        "-o",
        tmp_path / "program",
    ]
    subprocess.run(command, input=PROGRAM, text=True, check=True)
    env = os.environ | {"ASCEND_SLOG_PRINT_TO_STDOUT": "1"}
    output = subprocess.check_output(tmp_path / "program", env=env, text=True)
    assert output == "[ERROR] APP a.c:1 main: 2 of abc\n207000 1 1 1 -1 78 0\n"
