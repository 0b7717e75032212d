"""`ascendrt cc`."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest

from ascendrt._cli import main

pytestmark = pytest.mark.host_only

SHARED_HEADER = r"""
#pragma once
#include <stdint.h>
#include "register/tilingdata_base.h"
BEGIN_TILING_DATA_DEF(Step)
  TILING_DATA_FIELD_DEF(int32_t, amount);
END_TILING_DATA_DEF;
"""
KERNELS = r"""
#include "kernel_operator.h"
#include "step.h"
extern "C" __global__ __aicore__ void step(GM_ADDR out, Step by, uint8_t times) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0);
  reinterpret_cast<__gm__ int32_t*>(out)[AscendC::GetBlockIdx()] += by.amount * times;
}
extern "C" void step_do(uint32_t blocks, void* stream, void* out, int32_t amount) {
  Step by;
  by.set_amount(amount);
  step<<<blocks, nullptr, stream>>>(out, by, FACTOR);
}
"""
PROGRAM = r"""
#include <stdio.h>
#include "acl/acl.h"
#include "step.h"
extern "C" __global__ __aicore__ void step(GM_ADDR out, Step by, uint8_t times);
extern "C" int through_header(void* stream, void* out);
extern "C" int from_c(void);
namespace ops {
template <typename T, int N, typename = void>
__global__ __vector__ void put(__gm__ T* out, int) { *out = N; }
template <typename... Rest>
__global__ __vector__ void sum(__gm__ int32_t* out, Rest... rest) { *out = (rest + ...); }
}
template <typename T> __global__ __vector__ void deduced(__gm__ T* out, T value) { *out = value; }
__global__ __vector__ void overloaded(__gm__ int32_t* out, float) { *out = 1; }
__global__ __vector__ void overloaded(__gm__ int32_t* out, int) { *out = 2; }
__global__ __vector__ void empty() {}
template <int N> struct Size { static constexpr int kValue = N; };
template <typename T, int N> uint32_t dependent(T* out, aclrtStream stream) {
  return ::ops::put<T, Size<(N > 2)>::kValue + N><<<1, 0, stream>>>(out, 0);
}
#define LAUNCH(kernel, ...) kernel<<<blocks >> 1, nullptr, stream>>>(__VA_ARGS__)

int main() {
  aclInit(nullptr);
  aclrtSetDevice(0);
  aclrtStream stream;
  aclrtCreateStream(&stream);
  int32_t values[7] = {}, *out;
  aclrtMalloc(reinterpret_cast<void**>(&out), sizeof(values), ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemset(out, sizeof(values), 0, sizeof(values));
  const unsigned blocks = 2;
  Step by;
  by.set_amount(5);
  if (blocks == 2) step<<<blocks, nullptr, stream>>>(out, &by, 2); else empty<<<1>>>();
  uint32_t status = through_header(stream, out + 1) + dependent<int32_t, 3>(out + 2, stream);
  LAUNCH(deduced, out + 3, 7);
  LAUNCH(overloaded, out + 4, 0);
  LAUNCH(ops::sum, out + 5, 1, 2, 3);
  const int refused = empty<<<0, nullptr, stream>>>();
  aclrtSynchronizeStream(stream);
  aclrtMemcpy(values, sizeof(values), out, sizeof(values), ACL_MEMCPY_DEVICE_TO_HOST);
  values[6] = from_c();
  for (int32_t value : values) printf("%d ", value);
  printf("%u %d\n", status, refused);
  aclrtFree(out);
}
"""
HOST = r"""
#include "aclrtlaunch_step.h"
#include "step.h"
#ifdef __CCE_AICORE__
#error a file with no device code is plain C++
#endif
extern "C" int through_header(void* stream, void* out) {
  Step by;
  by.set_amount(100);
  return ACLRT_LAUNCH_KERNEL(step)(1, stream, out, &by, 1);
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "my headers").mkdir()
    files = {"my headers/step.h": SHARED_HEADER, "kernels.cpp": KERNELS, "main.asc": PROGRAM}
    files |= {"host.cpp": HOST, "plain.c": "int from_c(void) { int new = FACTOR; return new; }"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)


def test_a_program_of_several_files():
    words = ["main.asc", "-I", "my headers", "kernels.cpp", "-DFACTOR=3", "host.cpp", "plain.c"]
    assert (
        main(
            ["cc", "-O1", "-std=c++17", "-Wall", "-fPIC", *words, "-lascendcl", "-o", "the program"]
        )
        == 0
    )
    done = subprocess.run(["./the program"], capture_output=True, text=True, timeout=60, check=True)
    assert done.stdout == "10 110 4 7 2 6 3 0 107000\n"
    assert "launching empty failed with 107000" in done.stderr


def test_a_launcher_library_shares_the_process_device(device, stream):
    assert (
        main(["cc", "--shared", "kernels.cpp", "-Imy headers", "-D", "FACTOR", "-o", "l.so"]) == 0
    )
    library = ctypes.CDLL(str(Path("l.so").absolute()))
    out = device.zeros(4, np.int32)
    library.step_do(4, stream, out, 6)
    assert library.aclrtlaunch_step(2, stream, out, ctypes.byref(ctypes.c_int32(10)), 3) == 0
    out.record_stream(stream)
    assert out.numpy().tolist() == [36, 36, 6, 6]


def test_a_kernel_binary(device, stream):
    Path("more.cpp").write_text("__global__ __aicore__ void more() {}")
    assert main(["cc", "kernels.cpp", "more.cpp", "--kernel", "-Imy headers", "-o", "k.o"]) == 0
    with device.load("k.o") as module:
        assert module.kernels == ("step", "more")
        out = device.zeros(1, np.int32)
        module.kernel("step").launch(stream, 1, out, np.array((4,), [("amount", "i4")]), 2)
        assert out.numpy()[0] == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('#include "absent.h"\nint main() {}', "bad.cpp:1:"),
        ("int main() {\n  k<<<1, 0, 0>>(1);\n}", "bad.cpp:2: error: a launch is written"),
        ("void f() {}", "--shared builds a library"),
        ("__global__ void k() { if (TILING_KEY_IS(1)) {} }", "-DTILING_KEY_VAR="),
    ],
)
def test_a_failure_is_explained_and_leaves_the_old_output(capsys, text, message):
    Path("bad.cpp").write_text(text)
    Path("a.out").write_text("old")
    assert main(["cc", "bad.cpp"]) == 1
    assert message in capsys.readouterr().err
    assert Path("a.out").read_text() == "old"


def test_an_input_is_never_overwritten(capsys):
    with pytest.raises(SystemExit):
        main(["cc", "host.cpp", "-o", "./host.cpp"])
    assert "also an input" in capsys.readouterr().err
    assert Path("host.cpp").read_text() == HOST


def test_host_code_can_ask_for_the_chips_figures(monkeypatch):
    Path("chip.cpp").write_text(r"""
    #include <stdio.h>
    #include "tiling/tiling_api.h"
    int main() {
      const auto* chip = platform_ascendc::PlatformAscendCManager::GetInstance();
      uint64_t bytes;
      chip->GetCoreMemSize(platform_ascendc::CoreMemType::UB, bytes);
      printf("%u %u %lu", chip->GetCoreNumAic(), chip->GetCoreNumAiv(), bytes);
    }""")
    assert main(["cc", "chip.cpp", "-o", "chip"]) == 0
    monkeypatch.setenv("ASCENDRT_HOST_SOC", "Ascend910B3")
    assert subprocess.check_output(["./chip"], timeout=60) == b"20 40 196608"


PRINTING = r"""
#include <stdio.h>
#include "acl/acl.h"
#include "kernel_operator.h"
bool Init(aclrtStream* stream) { return printf("open\n") < 0 || aclrtCreateStream(stream) != 0; }
struct Quiet { __aicore__ void Init() {} };
struct Loud { __aicore__ void Say(int number); };
__aicore__ void Loud::Say(int number) { AscendC::printf("said %d\n", number); }
__global__ __aicore__ void quiet() { Quiet().Init(); }
__global__ __aicore__ void loud(int number) {
  for (volatile int i = 0; i < 5000000;) i = i + 1;
  Loud().Say(number);
  if (number == 2) AscendC::Trap();
}
int main() {
  setvbuf(stdout, nullptr, _IONBF, 0);
  aclrtStream stream;
  aclrtNotify never;
  aclmdlRI graph;
  if (aclrtSetDevice(0) || Init(&stream) || aclrtCreateNotify(&never, 0)) return 1;
  loud<<<1, nullptr, nullptr>>>(1);
  puts("after");
  loud<<<1, nullptr, stream>>>(2);
  printf("fault %d\n", aclrtSynchronizeStream(stream));
  aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
  loud<<<1, nullptr, stream>>>(3);
  printf("captured %d\n", aclmdlRICaptureEnd(stream, &graph));
  aclrtWaitAndResetNotify(never, stream, 0);
  quiet<<<1, nullptr, stream>>>();
  return aclrtDestroyStreamForce(stream);
}
"""


def test_only_the_launch_of_a_kernel_that_prints_waits_for_it():
    Path("printing.asc").write_text(PRINTING)
    assert main(["cc", "printing.asc"]) == 0
    done = subprocess.run(["./a.out"], capture_output=True, text=True, timeout=60, check=True)
    assert done.stdout == "open\nsaid 1\nafter\nsaid 2\nfault 507035\ncaptured 0\n"
