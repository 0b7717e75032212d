"""Group barriers and a user's own pool, and that other kernels get none of the library."""

import re

import numpy as np
import pytest

from ascendrt import host
from ascendrt._compile.host import on_demand

SOURCE = """
#include "kernel_operator.h"
#include "tiling/tiling_api.h"
using namespace AscendC;
BEGIN_TILING_DATA_DEF(Lengths)
TILING_DATA_FIELD_DEF(uint32_t, total);
END_TILING_DATA_DEF;

struct Backwards {
  template <class Queue> void InitBuffer(Queue& queue, uint32_t bytes) {
    auto first = GetBufHandle(GetCurBufSize());
    queue.InitStartBufHandle(first, 1, bytes);
    queue.InitBufHandle(this, 0, first, GetCurAddr() + 1024 - bytes, bytes);
    SetCurBufSize(GetCurBufSize() + 1);
  }
  EXTERN_IMPL_BUFPOOL(Backwards, TPosition::VECCALC, 2);
};

extern "C" __global__ __vector__ void relay(GM_ADDR workspace, __gm__ int32_t* out) {
  TPipe pipe;
  Backwards pool;
  TBuf<> buffer;
  pipe.InitBufPool(pool, 1024);
  pool.InitBuffer(buffer, 64);
  GroupBarrier<PipeMode::MTE3_MODE> barrier(workspace, 1, 1);
  if (GetBlockIdx() == 1) {
    out[0] = buffer.Get<float>().address_.bufferAddr;
    barrier.Arrive(0);
  } else {
    barrier.Wait(0);
    out[16] = out[0] + 1;
  }
}
"""


def test_a_waiting_group_sees_the_arriving_one(device, stream, load_kernels):
    out = device.zeros(32, np.int32)
    with load_kernels(SOURCE) as module:
        module.kernel("relay").launch(stream, 2, device.zeros(512, np.uint8), out)
        assert out.numpy()[::16].tolist() == [960, 961]


@pytest.mark.host_only
def test_only_the_headers_that_a_kernel_names_are_compiled(device, monkeypatch, tmp_path):
    monkeypatch.setenv("ASCENDRT_CACHE_DIR", str(tmp_path))
    added, missing_from = [], on_demand.missing_from

    def noting(*arguments):
        headers = missing_from(*arguments)
        added.extend(header.name for header in headers)
        return headers

    monkeypatch.setattr(on_demand, "missing_from", noting)
    kernel = 'extern "C" __global__ __vector__ void k() { AscendC::LocalTensor<float> t; %s; }'
    own = "template <class T> void Tanh(const AscendC::LocalTensor<T>&, int) {}"
    device.compile(own + kernel % "Exp(t, t, 8); Tanh(t, 8) /* Sort */").close()
    assert added == []
    device.compile(kernel % "Sigmoid(t, t, 8)").close()
    assert added == ["math.h"]


@pytest.mark.host_only
def test_a_kernel_keeps_its_own_types_of_the_librarys_names(device, stream):
    source = """
    using namespace AscendC;
    struct SumParams { int32_t value; };
    enum class Pattern { kPlain = 2 };
    using TopKInfo = int32_t;
    extern "C" __global__ __vector__ void k(__gm__ TopKInfo* out) {
      *out = SumParams{40}.value + static_cast<int32_t>(Pattern::kPlain);
    }"""
    out = device.zeros(1, np.int32)
    with device.compile(source) as module:
        module.kernel("k").launch(stream, 1, out)
        assert out.numpy().tolist() == [42]


def test_no_formatter_has_wrapped_a_list_of_names():
    for header in (host.include_dir() / "ascendrt").rglob("*.h"):
        for after in re.findall(r"Included on demand for:.*\n(?=(.*))", header.read_text("utf-8")):
            assert after.startswith(("// Included on demand for: ", "#pragma once")), header.name
