"""Compile times, beside the bare compiler on the same source."""

import itertools
import subprocess

import pytest
from support.process import run_python

from ascendrt import host
from ascendrt._compile import tools

SOURCE = r"""
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void twice(GM_ADDR x, uint32_t n) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue;
  GlobalTensor<float> global;
  global.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(x), n);
  pipe.InitBuffer(queue, 1, n * sizeof(float));
  LocalTensor<float> local = queue.AllocTensor<float>();
  DataCopy(local, global, n);
  Add(local, local, local, n);
  DataCopy(global, local, n);
  queue.FreeTensor(local);
}
"""
FIRST_COMPILE = """
import sys, time, ascendrt
device = ascendrt.Device(0)
start = time.perf_counter()
device.compile(sys.argv[1]).kernel("twice")
print(time.perf_counter() - start)
"""


@pytest.fixture
def bare_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDRT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CCACHE_DISABLE", "1")
    source = tmp_path / "twice.cpp"
    source.write_text(SOURCE)
    command = [*tools.system_compiler(), "-std=c++17", "-O3", "-march=native", "-fPIC", "-shared"]
    command += [f"-I{host.include_dir()}", source, "-o", tmp_path / "twice.so"]
    return {"the bare compiler": lambda: subprocess.run(command, check=True)}


def test_compile_with_an_empty_cache(device, compare, bare_compiler, tmp_path, monkeypatch):
    numbers = itertools.count()

    def cold():
        monkeypatch.setenv("ASCENDRT_CACHE_DIR", str(tmp_path / f"cache{next(numbers)}"))
        device.compile(SOURCE).close()

    compare(cold, bare_compiler, rounds=5)


def test_compile_a_new_source(device, compare, bare_compiler):
    numbers = itertools.count()
    compare(lambda: device.compile(f"{SOURCE}// {next(numbers)}").close(), bare_compiler, rounds=7)


def test_compile_a_cached_source(device, compare, bare_compiler, report):
    compare(lambda: device.compile(SOURCE).close(), bare_compiler, rounds=5)
    first = min(float(run_python(FIRST_COMPILE, SOURCE).stdout) for _ in range(5))
    report(f"{first * 1e3:.1f} ms as a new process's first, imports included")
