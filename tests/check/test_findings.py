"""Each bug is found on every run, and its mended twin is clean.

A case takes the world and `mended`, and is followed by a device wait.
"""

import contextlib
import ctypes
import re
import threading

import numpy as np
import pytest
from check.helpers import finish_unseen, ints, line_of, peer_access, raw, zeros

import ascendrt as art
from ascendrt import acl
from ascendrt.testing import gate

CASES = []


def finds(kind, words):
    return lambda case: CASES.append(pytest.param(case, kind, words, id=case.__name__)) or case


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


@finds("uninitialized", rf"(?s)offset 128 .*{line_of(': get')}")
def using_what_a_copy_carried_along(w, mended):
    x, y = ints(w), zeros(w)
    w.put.launch(w.a, 1, x, 1, 32)
    y.copy_from(x, stream=w.a)
    w.get.launch(w.a, 1, ints(w), y, 32 if mended else 33)


@finds("uninitialized", "a synchronous copy")
def reading_back_a_driver_allocation(w, mended):
    with raw(4096) as address:
        w.put.launch(w.a, 1, address, 1, 1 if mended else 0)
        w.a.synchronize()
        acl.aclrtMemcpy(bytearray(4096), 4096, address, 4096, acl.ACL_MEMCPY_DEVICE_TO_HOST)


@finds("use-after-free", "(?s)freed memory is used.*kernel get")
def a_graph_whose_memory_is_allocated_again(w, mended):
    x, out = zeros(w), ints(w)
    with w.a.capture() as graph:
        w.get.launch(w.a, 1, out, x if mended else x.ptr, 64)
    address = x.ptr
    del x
    others = [zeros(w)]
    while not mended and others[-1].ptr != address:
        others.append(zeros(w))
    graph.launch(w.a)
    w.a.synchronize()


@finds("uninitialized", "kernel get")
def mapped_pages_that_nobody_wrote(w, mended):
    size = 2 << 20
    place = acl.aclrtMemLocation(0, acl.ACL_MEM_LOCATION_TYPE_DEVICE)
    wanted = acl.aclrtPhysicalMemProp(memAttr=acl.ACL_HBM_MEM_HUGE, location=place)
    with contextlib.ExitStack() as stack:
        pages = acl.aclrtMallocPhysical(size, wanted, 0)
        stack.callback(acl.aclrtFreePhysical, pages)
        first = acl.aclrtReserveMemAddress(2 * size, 0, None, 0)
        stack.callback(acl.aclrtReleaseMemAddress, first)
        for address in (first, first + size) if mended else (first,):
            acl.aclrtMapMem(address, size, 0, pages, 0)
            stack.callback(acl.aclrtUnmapMem, address)
        if mended:  # through the other mapping
            w.put.launch(w.a, 1, first + size, 1, 64)
        w.get.launch(w.a, 1, ints(w), first, 64)
        w.a.synchronize()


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
    with peer_access(mended):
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
        w.share.launch(w.a, 8, zeros(w, 128), zeros(w, 128), how, leader, mended)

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
