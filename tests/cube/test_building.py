"""Binaries of the first kernel ABI, programs with two sides, clang's dialect, and the counts."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ascendrt as art
from ascendrt import host, tune
from ascendrt._compile import metadata

pytestmark = pytest.mark.host_only

# The layouts of ABI 1, with no header of today's. The second kernel is found by the old stride.
VERSION_1 = r"""
#include <stdint.h>
struct Kernel {
  const char* name; void (*entry)(const void*); const void* parameters;
  uint32_t parameter_count, argument_bytes, core, flags; uint64_t tiling_key;
};
struct Module { uint32_t version, count; const Kernel* kernels; };
struct Block { uint32_t index, count; };
extern "C" __thread Block* ascendrt_block __attribute__((tls_model("initial-exec")));
template <int kTag> void mark(const void* arguments) {
  (*static_cast<int32_t* const*>(arguments))[ascendrt_block->index] = kTag + ascendrt_block->count;
}
const uint32_t kParameter[] = {0, 8};
const Kernel kKernels[] = {{"first", mark<10>, kParameter, 1, 8, 0, 0, 0},
                           {"second", mark<20>, kParameter, 1, 8, 1, 0, 0}};
extern "C" const Module ascendrt_module = {1, 2, kKernels};
"""

# g++ rejects the specialisations inside the class.
PROGRAM = r"""
#include <cstdio>
#include "acl/acl.h"
#include "kernel_operator.h"
#include "lib/matrix/matmul/tiling.h"
#include "opdev/fp16_t.h"
// Host code works out its expected values in this type, which rounds after each step.
static_assert(op::fp16_t(2048) + op::fp16_t(1) + op::fp16_t(1) == 2048);
static_assert(op::fp16_t(2048) + 1.0f == 2049);
static const int announced = std::printf("once ");
struct Both {
  template <int32_t kCore = g_coreType> void run(int32_t* out);
  template <> void run<AscendC::AIC>(int32_t* out) {
    out[2] = 1;
    AscendC::CrossCoreSetFlag<2, PIPE_FIX>(0);
  }
  template <> void run<AscendC::AIV>(int32_t* out) {
    AscendC::CrossCoreWaitFlag(0);
    out[AscendC::GetBlockIdx()] = out[2] + 1;
  }
};
template <class Op>
static __global__ __aicore__ void adapter(__gm__ int32_t* __restrict out) { Op().run(out); }
int main() {
  aclInit(nullptr), aclrtSetDevice(0);
  int32_t *out, seen[3];
  aclrtMalloc((void**)&out, sizeof seen, ACL_MEM_MALLOC_HUGE_FIRST);
  adapter<Both><<<1, nullptr, nullptr>>>(out);
  aclrtSynchronizeDevice();
  aclrtMemcpy(seen, sizeof seen, out, sizeof seen, ACL_MEMCPY_DEVICE_TO_HOST);
  std::printf("%d %d %d", seen[0], seen[1], seen[2]);
}
"""


def test_a_binary_of_abi_1_loads_and_runs(device, stream, tmp_path):
    (tmp_path / "old.cpp").write_text(VERSION_1)
    command = ["c++", "-shared", "-fPIC", "old.cpp", host.library_path(), "-o", "old.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    kernels = (
        metadata.KernelInfo("first", "first"),
        metadata.KernelInfo("second", "second", core="cube"),
    )
    described = metadata.Metadata("host", "vector", kernels)
    out = device.zeros(3, np.int32)
    with device.load(metadata.attach((tmp_path / "old.so").read_bytes(), described)) as module:
        module.kernel("first").launch(stream, 3, out)
        module.kernel("second").launch(stream, 2, out)
        assert list(out.numpy()) == [22, 22, 13]


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang")
def test_a_program_in_clangs_dialect_has_its_type_inferred(tmp_path, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    (tmp_path / "both.asc").write_text(PROGRAM)
    command = [sys.executable, "-m", "ascendrt", "cc", "-O0", "both.asc", "-o", "both"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "both"], text=True) == "once 2 2 1"


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang")
def test_a_templates_local_constant_can_be_a_template_argument(device, stream, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    source = """
    struct Config { constexpr Config(int n) : n(n) {} int n; };
    template <class T, const Config& kConfig> void put(T* out) {
      if constexpr (kConfig.n == 7) *out = 7;
    }
    template <int> struct Op {
      void run(int32_t* out) { static constexpr Config kOwn{7}; put<int32_t, kOwn>(out); }
    };
    extern "C" __global__ __aicore__ void k(__gm__ int32_t* out) { Op<0>().run(out); }
    """
    out = device.zeros(1, np.int32)
    with device.compile(source, options=["-O0"]) as module:
        module.kernel("k").launch(stream, 1, out)
        assert out.numpy()[0] == 7


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_without_clang_the_error_says_what_to_install(device, monkeypatch):
    monkeypatch.setenv("CXX", "g++")
    source = "struct S { template <int> void f(); template <> void f<0>() {} };"
    with pytest.raises(art.CompileError, match="apt install clang"):
        device.compile(source + " __global__ __aicore__ void k() { S().f<0>(); }")


def test_a_sweep_counts_the_work_of_each_candidate(tmp_path):
    a = np.ones((256, 256), np.float16)
    launch = tune.Launch(2, a, a, tune.output(a.shape, np.float32), 256, 256, 256)
    source = Path(__file__).parents[2] / "examples/kernels/matmul.cpp"
    expected, csv = np.full(a.shape, 256, np.float32), tmp_path / "counts.csv"
    results = tune.sweep(source, {"only": [0]}, lambda _: launch, expected, repeats=1, csv=csv)
    tile = 128 * 128 * 2
    assert results.best.counts == {
        "peak L1": 4 * tile,
        "peak L0A": tile,
        "peak L0B": tile,
        "peak L0C": 2 * tile,
        "GM to L1": 16 * tile,
        "L1 to L0A": 8 * tile,
        "L1 to L0B": 8 * tile,
        "L0C to GM": 8 * tile,
        "multiply-adds": 256**3,
    }
    assert tune.load(csv) == results
