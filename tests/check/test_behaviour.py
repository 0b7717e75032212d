"""What the checker leaves alone, how its reports read, and how it is switched."""

import contextlib
import re
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from check.helpers import finish_unseen, ints, line_of, raw, zeros

import ascendrt as art
from ascendrt import acl
from ascendrt._runtime import base as _base
from ascendrt._runtime.checking import ignoring
from ascendrt.testing import gate


def test_what_programs_do_on_purpose_is_clean(world):
    w, shared, total = world, zeros(world), world.device.zeros(8, np.float32)
    ones, out = w.device.full(8, 1, np.float32), ints(w, 1)
    for stream in (w.a, w.b):
        w.get.launch(stream, 1, ints(w), shared, 64)
        w.move.launch(stream, 4, total, ones, 8, True)
    w.local.launch(w.a, 3, out, 1)
    w.get.launch(w.a, 1, ints(w), art.inline(np.arange(64, dtype=np.int32)), 64)
    for _ in range(100):  # blocks are reused while their earlier work is pending
        w.device.full(64, 258, np.int32, stream=w.a).fill(1, stream=w.a)
        w.put.launch(w.b, 1, w.device.empty(64, np.int32, stream=w.a), 1, 64)
    staging = w.device.pinned(64, np.int32)
    w.a.call(lambda: staging.fill(5))
    shared_copy = w.device.to_device(staging, stream=w.a)
    w.bump.launch(w.a, 1, shared_copy, 64)
    shared_copy.copy_to(staging, stream=w.a)
    w.device.synchronize()
    assert (total.numpy()[0], out.numpy()[0], staging[0]) == (8, 4, 6)


HANDOVERS = Path(__file__).with_name("handovers.cpp")


@pytest.mark.parametrize("name", re.findall(r"^KERNEL\((\w+)\)", HANDOVERS.read_text(), re.M))
def test_blocks_that_order_their_writes_by_hand_are_clean(world, name):
    out = zeros(world, 1024)
    world.device.compile(HANDOVERS).kernel(name).launch(world.a, 8, out, zeros(world, 1024))
    world.a.synchronize(timeout=60)
    assert out.numpy()[0] == 8


def test_a_callback_that_a_copy_waits_for_may_fill_its_source(world):
    w, source = world, world.device.pinned(64, np.int32)
    with gate(w.b):
        w.b.call(lambda: source.fill(9))
        w.a.wait(w.b)
        copy = w.device.to_device(source, stream=w.a)
    assert (copy.numpy() == 9).all()


@pytest.mark.parametrize("captured", [False, True], ids=["queued", "in a graph"])
@pytest.mark.parametrize("begun", [False, True], ids=["later", "already running"])
def test_a_callback_may_fill_a_source_and_release_its_copy_by_a_flag(world, captured, begun):
    w, entered, go = world, threading.Event(), threading.Event()
    source, flag, target = w.device.pinned(64, np.int32), w.device.pinned(1, np.uint64), ints(w)
    source[:], flag[:] = 0, 0

    def fill():
        entered.set()
        go.wait(60)
        source[:], flag[:] = 9, 1

    if begun:
        w.b.call(fill)
        assert entered.wait(60)
    with w.a.capture() if captured else contextlib.nullcontext() as graph:
        acl.aclrtValueWait(flag.ctypes.data, 1, acl.ACL_STREAM_WAIT_VALUE_EQ, w.a.handle)
        target.copy_from(source, stream=w.a)
    if captured:
        graph.launch(w.a)
    if not begun:
        w.b.call(fill)
    go.set()
    w.device.synchronize()
    assert (target.numpy() == 9).all()


def test_a_null_pointer_is_still_a_fault_and_has_its_line(world):
    world.put.launch(world.a, 1, None, 1, 1)
    with pytest.raises(art.KernelError, match=f"at address 0, at .*{line_of(': put')}"):
        world.a.synchronize()
    world.unset.launch(world.a, 1)
    with pytest.raises(art.KernelError, match=line_of(": unset")):
        world.a.synchronize()


def test_a_line_is_found_where_binaries_were_unloaded_while_the_checker_was_off(world):
    header, kernel = '#include "kernel_operator.h"\n', 'extern "C" __global__ __aicore__ void'
    earlier = [world.device.compile(f"{header}{kernel} idle() {{}}") for _ in range(100)]
    _base.set_checking(False)
    for module in earlier:
        module.close()
    _base.set_checking(True)
    # Its code is long enough to cover the places of several of those.
    source = f"""{header}{kernel} wide() {{ asm volatile(".space 262144"); }}
        {kernel} put(__gm__ int* out) {{ out[64] = 1; }}"""
    with world.device.compile(source) as module:
        module.kernel("put").launch(world.a, 1, ints(world))
        with pytest.raises(art.CheckError, match=r"(?s)past its end.*<source>:3\b"):
            world.a.synchronize()


@pytest.mark.parametrize("when_run", [False, True])
@pytest.mark.parametrize("when_queued", [False, True])
def test_work_that_is_queued_across_a_switch_runs_and_is_clean(world, when_queued, when_run):
    w, x, source = world, ints(world), world.device.pinned(64, np.int32)
    source[:] = 1
    with w.a.capture() as graph:
        w.bump.launch(w.a, 1, x, 64)
    try:
        with gate(w.a):
            _base.set_checking(when_queued)
            x.copy_from(source, stream=w.a)
            w.bump.launch(w.a, 1, x, 64)
            graph.launch(w.a)
            w.a.call(int)
            w.b.wait(w.a)
            _base.set_checking(not when_run)
            _base.set_checking(when_run)
            w.bump.launch(w.b, 1, x, 64)
        w.b.synchronize()
    finally:
        _base.set_checking(True)
    graph.launch(w.a)
    assert (x.numpy() == 5).all()


def test_a_report_numbers_streams_as_their_repr_does(world):
    a, b = (repr(stream).split()[1] for stream in (world.a, world.b))
    with pytest.raises(art.CheckError, match=f"make stream {b} wait for stream {a} "):
        x = ints(world)
        world.put.launch(world.a, 1, x, 1, 64)
        world.get.launch(world.b, 1, ints(world), x, 64)
        world.device.synchronize()


def test_a_line_of_text_source_has_no_folder(world):
    source = 'extern "C" __global__ __aicore__ void far(__gm__ int* out) { out[1] = 7; }'
    module = world.device.compile(f'#include "kernel_operator.h"\n{source}')
    module.kernel("far").launch(world.a, 1, ints(world, 1))
    with pytest.raises(art.CheckError, match="writes at <source>:2,"):
        world.a.synchronize()


def test_ignoring_one_kind_leaves_the_others(world):
    with ignoring("uninitialized"):
        ints(world).numpy()
        world.bump.launch(world.a, 1, ints(world), 65)
        with pytest.raises(art.CheckError, match="out-of-bounds"):
            world.a.synchronize()
    with pytest.raises(ValueError, match="bad-pointer"), ignoring("races"):
        pass


def test_an_ignored_race_is_clean_when_the_reader_wins(world):
    x = ints(world)
    with ignoring("race"):
        with gate(world.a):
            world.put.launch(world.a, 1, x, 1, 64)
            world.get.launch(world.b, 1, ints(world), x, 64)
            world.b.synchronize()
        world.device.synchronize()
    assert (x.numpy() == 1).all()


def test_fresh_driver_memory_is_poisoned(world):
    with raw(64) as address, ignoring("uninitialized"):
        acl.aclrtMemcpy(seen := bytearray(64), 64, address, 64, acl.ACL_MEMCPY_DEVICE_TO_HOST)
    assert seen == b"\xff" * 64


def test_a_reused_block_is_poisoned(run_python):
    done = run_python(
        """
        import ascendrt as art
        from ascendrt._runtime.checking import ignoring
        art.Device(0).zeros(1000, "u1").close()
        with ignoring("uninitialized"):
            print(set(art.Device(0).alloc(1000).numpy().tolist()))
        """,
        env={"ASCENDRT_CHECK": "1", "ASCENDRT_BACKEND": "host"},
    )
    assert done.stdout == "{255}\n"


def test_a_relay_through_pinned_memory_is_clean(world):
    count = 4 << 20
    x, y, staging = ints(world, count), ints(world, count), world.device.pinned(count, np.int32)
    for value in (-1, 0, -1, 0):
        x.fill(value)
        staging[:] = 7
        x.copy_to(staging, stream=world.a)
        while staging[0] == 7 and staging[-1] == 7:  # until the first copy is under way
            pass
        y.copy_from(staging, stream=world.a)
        assert y[-1].numpy() == value


def test_the_result_of_a_dropped_stream_is_clean(world):
    x, stream = ints(world), world.device.create_stream()
    world.put.launch(stream, 1, x, 5, 64)
    finish_unseen(stream)
    del stream
    assert (x.numpy() == 5).all()


def test_an_unchecked_kernel_is_announced_and_causes_no_false_finding(world, load_kernels):
    source = 'extern "C" __global__ __aicore__ void plain(__gm__ int* out) { *out = 7; }'
    out = ints(world, 1)
    load_kernels(f'#include "kernel_operator.h"\n{source}').kernel("plain").launch(world.a, 1, out)
    with pytest.warns(RuntimeWarning, match="kernel plain was not built for the checker"):
        assert out.numpy()[0] == 7


def test_a_buffer_that_dies_with_a_frame_called_from_c_has_its_free_named(world):
    class Maker:
        def __call__(self):
            buffer = ints(world)
            return buffer.ptr

    world.put.launch(world.a, 1, Maker()(), 1, 1)
    with pytest.raises(art.CheckError, match=f"it is freed at {re.escape(__file__)}"):
        world.a.synchronize()


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
def test_clang_hides_no_vectorised_store_and_invents_no_flag(world, monkeypatch):
    monkeypatch.setenv("CXX", "clang++")
    module = world.device.compile(Path(__file__).with_name("kernels.cpp"))
    module.kernel("put").launch(world.a, 1, ints(world, 1020), 1, 1024)
    with pytest.raises(art.CheckError, match="past its end"):
        world.a.synchronize()
    module.kernel("share").launch(world.a, 8, zeros(world), zeros(world), 2, 0, False)
    with pytest.raises(art.CheckError, match="while another accumulates"):
        world.a.synchronize()
