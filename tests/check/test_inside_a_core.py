"""The detectors inside a launch. The kernels are in core/, whose case.h says how they are run."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest

import ascendrt as art
from ascendrt._runtime.checking import ignoring

FOLDER = Path(__file__).with_name("core")
# The files that are built together, and their options.
BUILDS = {
    ("pipes.cpp", "local.cpp", "cores.cpp"): {},
    ("unsynchronised.cpp",): {"auto_sync": False},
    ("cube.cpp",): {"core": "cube"},
}


def cases(pattern):
    return [
        pytest.param(files, *found, id=found[0])
        for files in BUILDS
        for name in files
        for found in re.findall(pattern, (FOLDER / name).read_text(), re.M)
    ]


BUGS = cases(r'^BUG\((\w+), (\d+), "([\w-]+)",\s+"(.*)"\)')


@pytest.fixture(scope="module")
def run(device, checker):
    @functools.cache
    def module(files):
        source = "".join(f'#include "{FOLDER / name}"\n' for name in files)
        return device.compile(source, **BUILDS[files])

    def launch(files, name, blocks, mended=False):
        x, y = device.full(4096, 1, np.float32), device.zeros(4096, np.float32)
        kernel = module(files).kernel(name)
        kernel.launch(stream, int(blocks), x, y, device.empty(4096, np.float32), mended)
        stream.synchronize()

    with device.create_stream() as stream:
        yield launch


@pytest.mark.parametrize(("files", "name", "blocks", "kind", "words"), BUGS)
def test_found_every_time_and_clean_when_mended(run, files, name, blocks, kind, words):
    for _ in range(3):
        with pytest.raises(art.CheckError, match=f"(?s){words}") as caught:
            run(files, name, blocks)
        assert caught.value.kind == kind
        run(files, name, blocks, mended=True)
    with ignoring(kind):
        run(files, name, blocks)


@pytest.mark.parametrize(("files", "name", "blocks"), cases(r"^CLEAN\((\w+), (\d+)\)"))
def test_what_is_not_a_bug_is_clean(run, files, name, blocks):
    run(files, name, blocks)


OFFSETS = """
#include "kernel_operator.h"
template <class Offset> __aicore__ void mark(__gm__ int8_t* table, int32_t pitch) {
  AscendC::GlobalTensor<int8_t> rows;
  rows.SetGlobalBuffer(table);
  rows[static_cast<Offset>(AscendC::GetBlockIdx()) * pitch].SetValue(0, 1);
}
#define KERNEL(Offset) extern "C" __global__ __aicore__ \\
  void by_##Offset(__gm__ int8_t* table, int32_t pitch) { mark<Offset>(table, pitch); }
KERNEL(int32_t) KERNEL(uint32_t) KERNEL(int64_t)

extern "C" __global__ __aicore__ void undeclared(bool meets) { if (meets) AscendC::SyncAll(); }
extern "C" __global__ __vector__ void qualified(bool meets) { if (meets) AscendC::SyncAll(); }
extern "C" __global__ __aicore__ void vector_only(bool meets) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  if (meets) AscendC::SyncAll();
}
"""


@pytest.mark.parametrize(
    ("offset", "gibibytes", "spans"),
    [
        ("int32_t", 2, True),
        ("int32_t", 3, False),
        ("uint32_t", 4, True),
        ("uint32_t", 5, False),
        ("int64_t", 5, True),
    ],
)
def test_a_32_bit_offset_must_span_its_tensor(device, stream, checker, offset, gibibytes, spans):
    with device.empty(gibibytes << 30, np.int8) as table:
        device.compile(OFFSETS).kernel(f"by_{offset}").launch(stream, gibibytes, table, 1 << 30)
        if spans:
            stream.synchronize()
            assert table[(gibibytes - 1) << 30].numpy() == 1
        else:
            with pytest.raises(art.CheckError, match="does not fit|cannot span") as caught:
                stream.synchronize()
            assert caught.value.kind == "overflow"
    device.allocator.empty_cache()


def test_a_barrier_needs_a_kernel_type_that_allows_it(device, stream, checker):
    module = device.compile(OFFSETS)
    module.kernel("undeclared").launch(stream, 2, True)
    module.kernel("qualified").launch(stream, 2, True)
    module.kernel("vector_only").launch(stream, 2, False)
    stream.synchronize()
    module.kernel("vector_only").launch(stream, 2, True)
    with pytest.raises(art.CheckError, match="(?s)SyncAll at <source>.*MIX_AIV_1_0") as caught:
        stream.synchronize()
    assert caught.value.kind == "flag"
