"""Each bug is found on every run, and its mended twin is clean.

A case takes the world and `mended`, and is followed by a device wait.
"""

import contextlib
import ctypes
import re
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import ascendrt as art
from ascendrt import acl
from ascendrt._checking import ignoring
from ascendrt.testing import gate

CASES = []


def finds(kind, words):
    return lambda case: CASES.append(pytest.param(case, kind, words, id=case.__name__)) or case


def ints(world, count=64):
    return world.device.empty(count, np.int32)


def zeros(world, count=64):
    return world.device.zeros(count, np.int32)


def line_of(mark):
    lines = Path(__file__).with_name("kernels.cpp").read_text().splitlines()
    return rf"kernels\.cpp:{1 + next(n for n, line in enumerate(lines) if line.endswith(mark))}\b"


def finish_unseen(stream):
    """Let the stream's work end, by a wait that the checker takes for the library's."""
    polling = ctypes.CDLL(str(art.host.library_path())).ascendrtCheckPolling
    polling(1)
    acl.aclrtSynchronizeStream(stream.handle)
    polling(0)


@contextlib.contextmanager
def raw(size):
    address = acl.aclrtMalloc(size, 0)
    try:
        yield address
    finally:
        acl.aclrtFree(address)


@finds("race", rf"(?s)offset 0 of .* 256 bytes.*{line_of(': put')}.*{line_of(': get')}.*fix: make")
def write_then_read(w, mended):
    x = ints(w)
    w.put.launch(w.a, 1, x, 1, 64)
    if mended:
        w.b.wait(w.a.record())
    w.get.launch(w.b, 1, ints(w), x, 64)


@finds("race", "(?s)kernel get on stream .* reads.*queued fill on stream .* writes")
def read_then_write(w, mended):
    x = zeros(w)
    w.get.launch(w.a, 1, ints(w), x, 64)
    if mended:
        w.a.synchronize()
    x.fill(0, stream=w.b)


@finds("race", "offset 124 ")
def overlapping_halves(w, mended):
    x = ints(w)
    w.put.launch(w.a, 1, x, 1, 32)
    w.put.launch(w.b, 1, x[32 if mended else 31 :], 2, 32)


@finds("race", "kernel stride")
def interleaved_elements(w, mended):
    x = ints(w, 5000)
    w.stride.launch(w.a, 1, x, 0, 5000)
    w.stride.launch(w.b, 1, x, 1 if mended else 4998, 5000)


@finds("race", "kernel library")
def through_memcpy(w, mended):
    x = zeros(w)
    w.library.launch(w.a, 1, ints(w), x, 256)
    w.library.launch(w.b, 1, *((ints(w), x) if mended else (x, zeros(w))), 256)


@finds("race", "kernel put")
def event_recorded_too_early(w, mended):
    x, event = zeros(w), w.a.record()
    w.put.launch(w.a, 1, x, 1, 64)
    w.b.wait(w.a.record(event) if mended else event)
    w.bump.launch(w.b, 1, x, 64)


@finds("race", "kernel put")
def ordered_by_a_notify(w, mended):
    x, notify = zeros(w), acl.aclrtCreateNotify(0)
    w.put.launch(w.a, 1, x, 1, 64)
    if mended:
        acl.aclrtRecordNotify(notify, w.a.handle)
        acl.aclrtWaitAndResetNotify(notify, w.b.handle, 0)
    w.bump.launch(w.b, 1, x, 64)
    acl.aclrtDestroyNotify(notify)


@finds("race", "kernel put")
def ordered_by_a_value(w, mended):
    x, flag = zeros(w), w.device.zeros(1, np.uint64)
    if mended:
        acl.aclrtValueWait(flag.ptr, 1, acl.ACL_STREAM_WAIT_VALUE_EQ, w.b.handle)
    w.bump.launch(w.b, 1, x, 64)
    w.put.launch(w.a, 1, x, 1, 64)
    acl.aclrtValueWrite(flag.ptr, 1, 0, w.a.handle)
    w.device.synchronize()


@finds("race", "branches of the graph")
def graph_branches(w, mended):
    x = zeros(w)
    with w.a.capture() as graph:
        w.b.wait(w.a)
        w.bump.launch(w.a, 1, x, 64)
        if mended:
            w.b.wait(w.a)
        w.bump.launch(w.b, 1, x, 64)
        w.a.wait(w.b)
    graph.launch(w.a)
    graph.launch(w.a)


@finds("race", "kernel put")
def an_allocators_poll_orders_nothing(w, mended):
    x = zeros(w)
    w.put.launch(w.a, 1, x, 1, 64)
    w.device.alloc(64).fill(0, stream=w.a)
    while w.device.allocator.stats().pending:
        w.device.allocator.empty_cache()
    if mended:
        assert w.a.is_done
    w.bump.launch(w.b, 1, x, 64)


@finds(
    "race", rf"(?s)a synchronous copy reads, called at {re.escape(__file__)}.*synchronize stream"
)
def copy_without_a_wait(w, mended):
    x = ints(w)
    w.put.launch(w.a, 1, x, 1, 64)
    if mended:
        w.a.record().synchronize()
    acl.aclrtMemcpy(bytearray(256), 256, x.ptr, 256, acl.ACL_MEMCPY_DEVICE_TO_HOST)


@pytest.mark.parametrize("size", [256, 1 << 20])
def test_a_driver_free_behind_a_gate(world, size):
    with gate(world.a), raw(size) as address:
        world.put.launch(world.a, 1, address, 1, 64)
    with pytest.raises(art.CheckError, match="freed while queued work uses") as caught:
        acl.aclrtSynchronizeStream(world.a.handle)
    assert caught.value.kind == "use-after-free"


@finds("use-after-free", "(?s)freed while queued work.*synchronize stream")
def free_without_a_wait(w, mended):
    with raw(1 << 20) as address:
        w.put.launch(w.a, 1, address, 1, 64)
        if mended:
            w.a.synchronize()


@finds("use-after-free", "(?s)is freed twice.*it is freed at.*and again at")
def double_free(w, mended):
    with raw(64) as address:
        pass
    if not mended:
        acl.aclrtFree(address)


@finds("use-after-free", "record_stream")
def forgotten_record_stream(w, mended):
    x = ints(w)
    w.put.launch(w.a, 1, x.ptr, 1, 64)
    if mended:
        x.record_stream(w.a)


@finds("use-after-free", "(?s)freed memory is used.*it is freed at")
def launch_after_free(w, mended):
    x = ints(w)
    address = x.ptr
    if not mended:
        x.close()
    w.put.launch(w.a, 1, address, 1, 64)
    w.a.synchronize()


@finds("out-of-bounds", rf"(?s)offset 256 .* 256 bytes .*ends 4 bytes past.*{line_of(': put')}")
def one_element_past_the_end(w, mended):
    w.put.launch(w.a, 1, ints(w), 1, 64 if mended else 65)


@finds("out-of-bounds", "offset -4 |past its end")
def one_element_before_the_start(w, mended):
    _neighbour, x = ints(w), ints(w)
    w.put.launch(w.a, 1, x.ptr - (0 if mended else 4), 1, 1)
    x.record_stream(w.a)


@finds("out-of-bounds", line_of(": move"))
def data_copy_past_the_rounding(w, mended):
    w.move.launch(w.a, 1, w.device.empty(16, "f4"), w.device.zeros(9 if mended else 8, "f4"), 16, 0)


@finds("out-of-bounds", "a queued copy")
def copy_past_a_pooled_buffer(w, mended):
    x, y, size = ints(w), zeros(w, 128), 256 if mended else 260
    acl.aclrtMemcpyAsync(x.ptr, size, y.ptr, size, acl.ACL_MEMCPY_DEVICE_TO_DEVICE, w.a.handle)
    w.a.synchronize()


@pytest.mark.parametrize("size", [101, 5000])
def test_a_copy_past_a_driver_allocation(world, size):
    with raw(100) as address, pytest.raises(art.CheckError, match="past its end") as caught:
        acl.aclrtMemcpy(address, size, bytes(size), size, acl.ACL_MEMCPY_HOST_TO_DEVICE)
        world.device.synchronize()
    assert caught.value.kind == "out-of-bounds"


@finds("uninitialized", rf"(?s)offset 252 .*{line_of(': get')}")
def partly_written(w, mended):
    x = ints(w)
    w.put.launch(w.a, 1, x, 1, 64 if mended else 63)
    w.get.launch(w.a, 1, ints(w), x, 64)


@finds("uninitialized", "kernel bump")
def accumulating_into_reused_memory(w, mended):
    zeros(w)
    w.bump.launch(w.a, 1, zeros(w) if mended else ints(w), 64)


@finds("uninitialized", "a synchronous copy")
def reading_back_an_unwritten_output(w, mended):
    x = ints(w)
    w.put.launch(w.a, 1, x, 1, 64 if mended else 0)
    x.numpy()


@finds("race", "source was changed too early")
def pinned_source_changed(w, mended):
    source = w.device.pinned(64, np.int32)
    source[:] = 1
    ints(w).copy_from(source, stream=w.a)
    if mended:
        w.a.synchronize()
    source[63] = 2


def test_a_source_rewritten_behind_a_gate_arrives_and_is_reported(world):
    source, target = world.device.pinned(64, np.int32), ints(world)
    source[:] = 1
    with gate(world.a):
        target.copy_from(source, stream=world.a)
        source[:] = 2
    with pytest.raises(art.CheckError, match="changed too early"):
        world.a.synchronize()
    assert (target.numpy() == 2).all()


@finds("bad-pointer", "host memory")
def host_pointer(w, mended):
    host, x = np.zeros(64, np.int32), zeros(w)
    w.get.launch(w.a, 1, ints(w), x if mended else host.ctypes.data, 64)
    w.a.synchronize()


@finds("bad-pointer", "pinned host buffer")
def pinned_pointer(w, mended):
    host, x = w.device.pinned(64, np.int32), zeros(w)
    w.get.launch(w.a, 1, ints(w), x if mended else host.ctypes.data, 64)
    w.a.synchronize()


@finds("bad-pointer", "(?s)another device's.*PeerAccess")
def other_devices_pointer(w, mended):
    theirs = art.Device(1).zeros(64, np.int32)
    with contextlib.ExitStack() as stack:
        if mended:
            acl.aclrtSetDevice(0)
            acl.aclrtDeviceEnablePeerAccess(1, 0)
            stack.callback(acl.aclrtDeviceDisablePeerAccess, 1)
        w.get.launch(w.a, 1, ints(w), theirs.ptr, 64)
        w.a.synchronize()


@finds("race", "(?s)two blocks of one launch.*block 0 of.*block 1 of")
def blocks_without_a_barrier(w, mended):
    w.rivals.launch(w.a, 8, ints(w, 1), 1, mended)


@finds("race", "different values")
def blocks_with_different_values(w, mended):
    w.rivals.launch(w.a, 48, ints(w, 1), 0 if mended else 1, False)


def sharing(name, how, leader, words):
    def case(w, mended):
        w.share.launch(w.a, 8, zeros(w), zeros(w), how, leader, mended)

    case.__name__ = f"blocks_{name}_{leader}"
    finds("race", words)(case)


sharing("overlap_and_accumulate_elsewhere", 0, 0, "different values to offset 20 ")
sharing("overlap_and_count_themselves", 1, 0, "different values to offset 20 ")
sharing("keep_a_sum_and_a_count", 3, 0, "different values")
sharing("take_turns", 4, 0, "different values")
sharing("overlap_after_a_partial_barrier", 7, 0, "different values")
sharing("overlap_before_their_own_barrier", 8, 0, "different values")
sharing("read_a_sum_and_a_count_first", 9, 0, "different values")
for leader in (0, 3, 7):
    sharing("accumulate_after_a_barrier", 2, leader, "writes while another accumulates")
    sharing("accumulate_after_a_plain_flag", 5, leader, "writes while another accumulates")
    sharing("accumulate_after_an_added_flag", 6, leader, "writes while another accumulates")


@finds("race", "a queued copy")
def a_value_wait_beside_a_running_kernel(w, mended):
    x, (started, stop, flag) = ints(w), (w.device.zeros(1, np.uint64) for _ in range(3))
    with w.device.create_stream() as busy:
        x.fill(0, stream=busy)
        filled = busy.record()
        w.linger.launch(busy, 1, started, stop)
        while not ctypes.c_uint64.from_address(started.ptr).value:
            pass
        acl.aclrtValueWrite(flag.ptr, 1, 0, w.a.handle)
        acl.aclrtValueWait(flag.ptr, 1, acl.ACL_STREAM_WAIT_VALUE_EQ, w.b.handle)
        if mended:
            w.b.wait(filled)
        ints(w).copy_from(x, stream=w.b)
        try:
            w.b.synchronize()
        finally:
            ctypes.c_uint64.from_address(stop.ptr).value = 1


@finds("race", "source was changed too early")
def source_changed_beside_an_unrelated_callback(w, mended):
    source, entered, leave = w.device.pinned(64, np.int32), threading.Event(), threading.Event()
    source[:] = 1
    w.b.call(lambda: (entered.set(), leave.wait(60)))
    assert entered.wait(60)
    with gate(w.a):
        ints(w).copy_from(source, stream=w.a)
        source[0] = 1 if mended else 2
        leave.set()
        w.b.synchronize()


def test_a_callback_that_a_copy_waits_for_may_fill_its_source(world):
    w, source = world, world.device.pinned(64, np.int32)
    with gate(w.b):
        w.b.call(lambda: source.fill(9))
        w.a.wait(w.b)
        copy = w.device.to_device(source, stream=w.a)
    assert (copy.numpy() == 9).all()


@finds("race", "nothing orders")
def streams_that_are_dropped(w, mended):
    x = ints(w)
    for value in (1, 2):
        stream = w.device.create_stream()
        w.put.launch(stream, 1, x, value, 64)
        if mended:
            stream.synchronize()
        else:
            finish_unseen(stream)
        del stream


@finds("race", "source was changed too early")
def source_changed_before_a_callback(w, mended):
    staging = w.device.pinned(64, np.int32)
    staging[:] = 1
    with gate(w.a):
        ints(w).copy_from(staging, stream=w.a)
        w.a.call(lambda: staging.fill(2))
        staging[63] = 1 if mended else 3


@finds("race", "source was changed too early")
def source_changed_before_the_copy_back(w, mended):
    x, staging = ints(w), w.device.pinned(64, np.int32)
    staging[:] = 1
    with gate(w.a):
        x.copy_from(staging, stream=w.a)
        x.copy_to(staging, stream=w.a)
        staging[63] = 1 if mended else 3


@finds("out-of-bounds", "offset -4 of .* 256 bytes .* starts 4 bytes before it")
def one_element_before_a_buffer(w, mended):
    ints(w, 4096).close()  # what lies before it may once have been another buffer
    before, x = ints(w), ints(w)
    before.close()
    w.stride.launch(w.a, 1, x, 0 if mended else -1, 1)


@finds("out-of-bounds", "offset 480 of .* 480 bytes .* ends 4 bytes past its end")
def one_element_into_the_least_padding(w, mended):
    with ints(w, 120) as x, ints(w):
        w.put.launch(w.a, 1, x, 1, 120 if mended else 121)


@pytest.mark.parametrize(("case", "kind", "words"), CASES)
def test_found_every_time_and_clean_when_mended(world, case, kind, words):
    for _ in range(20):
        with pytest.raises(art.CheckError, match=words) as caught:
            case(world, mended=False)
            world.device.synchronize()
        assert caught.value.kind == kind
        case(world, mended=True)
        world.device.synchronize()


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


def test_a_report_numbers_streams_as_their_repr_does(world):
    a, b = (repr(stream).split()[1] for stream in (world.a, world.b))
    with pytest.raises(art.CheckError, match=f"make stream {b} wait for stream {a} "):
        write_then_read(world, mended=False)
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
        from ascendrt._checking import ignoring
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
