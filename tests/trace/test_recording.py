"""What gets into a trace, and what does not."""

import gc
import os
import signal
import sys
import threading
import time
from itertools import pairwise

import numpy as np
import pytest

import ascendrt as art
from ascendrt import acl
from ascendrt.testing import gate


def of_kind(trace, *kinds):
    return [event for event in trace.events if event.kind in kinds]


def assert_no_trace_lingers():
    assert len([art.trace(capacity=1) for _ in range(8)]) == 8


def test_a_launch_has_its_kernel_stream_thread_and_time(stream, bump, counter):
    bump.launch(stream, 1, counter)
    before = time.monotonic_ns()
    with art.trace() as trace:
        bump.launch(stream, 5, counter)
    elapsed = time.monotonic_ns() - before
    bump.launch(stream, 1, counter)
    (launch,) = trace.events
    assert (launch.kind, launch.name, launch.blocks, launch.result) == ("launch", "bump", 5, 0)
    assert (launch.stream, launch.device) == (stream.handle, 0)
    assert launch.nbytes == 16  # with the hidden overflow pointer
    assert (launch.process, launch.thread) == (os.getpid(), threading.get_native_id())
    assert 0 < launch.time_ns < launch.time_ns + launch.duration_ns < elapsed
    assert (launch.stack, launch.device_start_ns, launch.graph) == ((), None, None)
    assert counter.numpy()[0] == 3
    assert trace.backend == art.backend()


def test_copies_fills_and_waits(device, stream):
    buffer, other = device.empty(100, np.int32), device.create_stream()
    host = device.pinned(100, np.int32)
    with other, art.trace() as trace:
        buffer.copy_from(host, stream=stream)
        buffer.fill(0, stream=stream)
        buffer.copy_to(host, stream=stream)
        event = stream.record()
        other.wait(event)
        event.synchronize()
        stream.synchronize()
        device.synchronize()
    seen = [(event.kind, event.name, event.nbytes, event.stream) for event in trace.events]
    assert seen[:6] == [
        ("copy", "host to device", 400, stream.handle),
        ("fill", "fill", 400, stream.handle),
        ("copy", "device to host", 400, stream.handle),
        ("stream_wait", "event", None, seen[3][3]),
        ("wait", "event", None, None),
        ("wait", "stream", None, stream.handle),
    ]
    assert seen[3][3] not in (None, stream.handle)
    assert seen[-1] == ("wait", "device", None, None)
    assert (trace.events[0].address, trace.events[0].source) == (buffer.ptr, host.ctypes.data)
    assert trace.events[5].device == 0


def test_the_slices_of_one_wait_are_one_event_and_polls_are_none(device, stream, bump):
    with gate(stream), art.trace() as trace:
        for _ in range(2):
            with pytest.raises(art.DeviceTimeoutError):
                stream.synchronize(timeout=0.25)
        assert not stream.is_done
        for _ in range(5):  # each allocation polls the stream for the block before it
            bump.launch(stream, 1, device.zeros(1, np.uint32, stream=stream))
            device.alloc(4)
    waits = of_kind(trace, "wait")
    assert [(wait.result, wait.duration_ns > 0.24e9) for wait in waits] == [(507046, True)] * 2
    assert not of_kind(trace, "copy", "stream_wait")


def test_a_wait_is_seen_while_it_lasts_and_may_outlive_the_trace(stream):
    waiter = threading.Thread(target=stream.synchronize)
    with gate(stream):
        with art.trace() as trace:
            waiter.start()
            while not trace.events:
                time.sleep(0.001)
            assert trace.events[0].result in (None, 507046)
        with art.trace() as later:
            later.mark("only this")
    waiter.join()
    assert [event.name for event in trace.events + later.events] == ["stream", "only this"]


def test_each_thread_is_recorded_and_nothing_is_lost(device, module):
    spin = module.kernel("spin")

    def work():
        with device.create_stream() as own:
            for blocks in range(1, 501):
                spin.launch(own, blocks % 8 + 1, 0)

    threads = [threading.Thread(target=work) for _ in range(4)]
    with art.trace() as trace:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    launches = of_kind(trace, "launch")
    for thread in threads:
        own = [launch.blocks for launch in launches if launch.thread == thread.native_id]
        assert own == [blocks % 8 + 1 for blocks in range(1, 501)]


def test_traces_come_and_go_while_threads_launch(device, module):
    spin, stop = module.kernel("spin"), threading.Event()

    def work():
        with device.create_stream() as own:
            while not stop.is_set():
                spin.launch(own, 1, 0)
                device.alloc(8, stream=own)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        for turn in range(30):
            hooked = threading.Event()
            with art.trace(
                capacity=200, device_times=turn % 2 == 0, after_launch=lambda _, e=hooked: e.set()
            ) as trace:
                assert hooked.wait(60)
            assert {event.name for event in of_kind(trace, "launch")} == {"spin"}
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert_no_trace_lingers()


def test_a_range_keeps_its_trace_until_another_thread_ends_it():
    def on_a_new_thread(function, *arguments):
        thread = threading.Thread(target=function, args=arguments)
        thread.start()
        thread.join()

    with art.trace() as trace:
        scope = trace.range("handed over")
        on_a_new_thread(scope.__enter__)
    others = [art.trace(capacity=1) for _ in range(7)]
    with pytest.raises(art.AscendError, match="at most 8 traces"):
        art.trace()
    others.clear()
    scope.__exit__(None, None, None)
    on_a_new_thread(assert_no_trace_lingers)
    assert trace.events[0].duration_ns > 0


# Makes membarrier fail with ENOSYS, as old kernels and some containers do.
SANDBOX = """
import ctypes, platform, struct

def forbid_membarrier():
    number = {"x86_64": 324, "aarch64": 283}[platform.machine()]
    rules = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    libc, word = ctypes.CDLL(None), ctypes.c_ulong
    assert libc.prctl(38, word(1), word(0), word(0), word(0)) == 0
    assert libc.prctl(22, word(2), struct.pack("HP", len(rules), ctypes.addressof(code))) == 0
    assert libc.syscall(number, 0, 0, 0) == -1
"""


@pytest.mark.parametrize("turn", [0, 1], ids=["from the start", "later"])
def test_traces_come_and_go_without_the_systems_barrier(run_python, turn):
    code = f"""
import threading
import ascendrt as art

device, stop = art.Device(0), threading.Event()

def work():
    while not stop.is_set():
        device.alloc(8)

threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads:
    thread.start()
try:
    for turn in range(20):
        if turn == {turn}:
            forbid_membarrier()
        with art.trace(capacity=1000) as trace:
            while not trace.dropped:
                pass
        assert {{event.kind for event in trace.events}} == {{"alloc", "free"}}
finally:
    stop.set()
"""
    run_python(SANDBOX + code)


def test_each_call_has_its_own_device(device, stream):
    other = art.Device(1)
    with other.create_stream() as far, other.alloc(8) as there, device.alloc(8) as here:
        with art.trace() as trace:
            there.fill(1, stream=far)
            here.fill(1, stream=stream)
            there.fill(1, stream=far)
            acl.aclrtSetDevice(0)
            acl.aclrtMemsetAsync(here.ptr, 8, 1, 8, stream.handle)
        stream.synchronize()
    assert [event.device for event in of_kind(trace, "fill")] == [1, 0, 1, 0]


def test_a_forked_child_leaves_the_trace_alone(run_python):
    run_python("""
        import os, sys
        import ascendrt as art
        device = art.Device(0)
        with art.trace(device_times=True) as trace:
            kept = device.zeros(8, "uint8", stream=device.create_stream())
            if (child := os.fork()) == 0:
                trace.mark("child")
                sys.exit(0)
            assert os.waitpid(child, 0)[1] == 0
            trace.mark("parent")
        assert [event.name for event in trace.events if event.kind == "mark"] == ["parent"]
    """)


def test_a_full_trace_keeps_the_first_events_and_counts_the_rest(stream, bump, counter):
    hooked = []
    with art.trace(capacity=10, after_launch=hooked.append) as trace:
        for blocks in range(1, 26):
            bump.launch(stream, blocks, counter)
    assert [event.blocks for event in trace.events] == list(range(1, 11))
    assert (trace.dropped, len(hooked)) == (15, 25)
    assert "dropped 15 events" in trace.summary()
    with pytest.warns(RuntimeWarning, match="dropped 15 events"):
        trace.leaks()


def test_ranges_marks_and_steps():
    with art.trace() as trace:
        with pytest.raises(KeyError), trace.range("outer"), trace.range("inner \N{SNOWMAN}"):
            trace.mark("here")
            raise KeyError
        trace.step()
    outer, inner, mark, step = trace.events
    assert [event.kind for event in trace.events] == ["range", "range", "mark", "step"]
    assert (inner.name, mark.name, step.name) == ("inner \N{SNOWMAN}", "here", "step")
    moments = [outer.time_ns, inner.time_ns, mark.time_ns]
    moments += [inner.time_ns + inner.duration_ns, outer.time_ns + outer.duration_ns, step.time_ns]
    assert moments == sorted(moments)
    with pytest.raises(ValueError, match="closed"):
        trace.step()
    with pytest.raises(ValueError, match="closed"), trace:
        pass


def test_stacks_are_the_callers(stream, bump, counter):
    def helper():
        bump.launch(stream, 1, counter)

    with art.trace(stacks=True) as deep, art.trace(stacks=1) as shallow, art.trace() as plain:
        helper()
        line = sys._getframe().f_lineno - 1
    (launch,) = deep.events
    assert launch.where == f"{__file__}:{helper.__code__.co_firstlineno + 1}"
    assert launch.stack[1] == (__file__, "test_stacks_are_the_callers", line)
    assert shallow.events[0].stack == launch.stack[:1]
    assert plain.events[0].stack == ()


def test_traces_nest_and_overlap(stream, bump, counter):
    first = art.trace()
    bump.launch(stream, 1, counter)
    second = art.trace()
    bump.launch(stream, 2, counter)
    first.step()
    first.close()
    bump.launch(stream, 3, counter)
    second.close()
    first.close()
    assert [event.blocks for event in first.events] == [1, 2, None]
    assert [event.blocks for event in second.events] == [2, 3]


def test_a_ninth_trace_is_refused_and_dropping_one_ends_it():
    traces = [art.trace(capacity=1) for _ in range(8)]
    with pytest.raises(art.AscendError, match="at most 8 traces"):
        art.trace()
    traces.clear()
    gc.collect()
    with art.trace() as trace:
        assert repr(trace) == "<Trace, recording>"
    assert repr(trace) == "<Trace of 0 events, 0 dropped>"


def test_a_kernel_that_takes_an_unloaded_ones_place_has_its_own_name(device, stream, binaries):
    with art.trace() as trace:
        for name, argument in [("spin", 0), ("keyed_3", device.zeros(1, np.uint32))] * 3:
            with device.load(binaries[0]) as loaded:
                loaded.kernel(name).launch(stream, 1, argument)
                stream.synchronize()
    assert [event.name for event in of_kind(trace, "launch")] == ["spin", "keyed_3"] * 3


@pytest.mark.parametrize("device_times", [False, True])
def test_captured_launches_and_replays(stream, bump, counter, device_times):
    with art.trace(device_times=device_times) as trace:
        with stream.capture() as graph:
            bump.launch(stream, 1, counter)
            bump.launch(stream, 1, counter)
        with graph:
            graph.launch(stream)
            bump.launch(stream, 1, counter)
            stream.synchronize()
    first, second, replay, plain = of_kind(trace, "launch", "replay")
    assert first.captured and second.captured and not replay.captured and not plain.captured
    assert first.graph == second.graph == replay.graph
    assert replay.name == f"graph {replay.graph} (bump)"
    assert first.device_start_ns is None
    assert (replay.device_start_ns is not None) == device_times
    assert counter.numpy()[0] == 3


def test_device_times_say_when_work_ran(device, stream, module):
    spin = module.kernel("spin")
    with device.create_stream() as idle, art.trace(device_times=True) as trace, gate(stream):
        for rounds in (0, 20_000_000, 0):
            spin.launch(stream, 1, rounds)
        for _ in range(20):  # these tie the device's clock to the host's
            spin.launch(idle, 2, 0)
            idle.synchronize()
        time.sleep(0.15)
        trace.mark("opening")
    launches = of_kind(trace, "launch")
    held, (opening,) = launches[:3], of_kind(trace, "mark")
    assert all(each.time_ns <= each.device_start_ns <= each.device_end_ns for each in launches)
    assert held[0].device_start_ns > opening.time_ns - 0.05e9 > held[2].time_ns
    assert all(a.device_end_ns <= b.device_start_ns + 100 for a, b in pairwise(held))
    assert held[1].device_end_ns - held[1].device_start_ns > 2e6


def test_device_times_of_a_long_queue_and_of_a_context_that_ends(device, stream, module):
    spin = module.kernel("spin")
    with art.trace(device_times=True) as trace:
        for _ in range(10_000):
            spin.launch(stream, 1, 0)
        previous, context = acl.aclrtGetCurrentContext(), acl.aclrtCreateContext(1)
        address = acl.aclrtMalloc(64, 0)
        acl.aclrtMemsetAsync(address, 64, 0, 64, None)
        acl.aclrtSynchronizeStream(None)
        acl.aclrtFree(address)
        acl.aclrtDestroyContext(context)
        acl.aclrtSetCurrentContext(previous)
    assert acl.aclrtGetCurrentContext() == previous
    queued = of_kind(trace, "launch", "fill")
    assert sum(event.device_end_ns is not None for event in queued) == 10_001
    assert (queued[-1].device, queued[-1].stream) == (1, 0)


def test_closing_does_not_hang_on_work_that_cannot_run(stream, bump, counter):
    with gate(stream), art.trace(device_times=True) as trace:
        bump.launch(stream, 1, counter)
    assert trace.events[0].device_end_ns is None
    assert counter.numpy()[0] == 1


def test_hooks_run_around_each_launch(stream, bump, counter):
    seen = []

    def hook(event):
        seen.append((event.name, event.blocks, event.stream, event.result, event.where is None))

    with art.trace(before_launch=hook, after_launch=hook, stacks=1):
        bump.launch(stream, 3, counter)
        counter.fill(0, stream=stream)
    bump.launch(stream, 4, counter)
    assert seen == [("bump", 3, stream.handle, None, False), ("bump", 3, stream.handle, 0, False)]


def test_what_a_hook_raises_is_raised_on_closing(stream, bump, counter):
    def hook(event):
        raise KeyError(event.blocks)

    trace = art.trace(before_launch=hook)
    bump.launch(stream, 1, counter)
    bump.launch(stream, 2, counter)
    with pytest.warns(RuntimeWarning, match="raised 2 times"), pytest.raises(KeyError, match="1"):
        trace.close()
    trace.close()
    assert len(trace.events) == counter.numpy()[0] == 2


def test_the_hook_error_of_a_dropped_trace_is_a_warning(stream, bump, counter):
    trace = art.trace(after_launch=lambda event: 1 / 0)
    bump.launch(stream, 1, counter)
    with pytest.warns(RuntimeWarning, match="ZeroDivisionError"):
        del trace
        gc.collect()


@pytest.mark.parametrize("action", ["launch", "wait", "allocate"])
def test_a_hook_that_uses_the_device_raises_and_does_not_hang(
    device, stream, bump, counter, action
):
    actions = {
        "launch": lambda event: bump.launch(stream, 1, counter),
        "wait": lambda event: stream.synchronize(),
        "allocate": lambda event: device.alloc(8),
    }
    with pytest.raises(art.AscendError, match="hook"), art.trace(after_launch=actions[action]):
        bump.launch(stream, 1, counter)
    assert counter.numpy()[0] == 1


def test_a_hook_may_mark_and_close_the_trace(stream, bump, counter):
    def hook(event):
        trace.mark(event.name)
        trace.close()

    trace = art.trace(after_launch=hook, device_times=True)
    for _ in range(2):
        bump.launch(stream, 1, counter)
    assert [event.kind for event in trace.events] == ["launch", "mark"]
    assert_no_trace_lingers()


def test_ctrl_c_in_a_hook_ends_the_loop(run_python, binaries):
    done = run_python(
        """
        import signal, sys
        import ascendrt as art
        signal.signal(signal.SIGINT, signal.default_int_handler)
        device = art.Device(0)
        spin, stream = device.load(sys.argv[1]).kernel("spin"), device.create_stream()
        with art.trace(before_launch=lambda event: signal.raise_signal(signal.SIGINT)):
            for count in range(1000):
                print(count, flush=True)
                spin.launch(stream, 1, 0)
        """,
        binaries[0],
        status=-signal.SIGINT,
    )
    assert done.stdout == "0\n"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"capacity": 0}, ValueError, "capacity must be from 1"),
        ({"capacity": 2**64}, ValueError, "capacity must be from 1"),
        ({"capacity": 1.5}, TypeError, "capacity must be an integer"),
        ({"stacks": 1001}, ValueError, "stacks must be from 0 to 1000"),
        ({"stacks": "python"}, TypeError, "stacks must be an integer"),
        ({"after_launch": 3}, TypeError, "after_launch must be callable"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        art.trace(**options)


def test_bad_names():
    with art.trace() as trace:
        with pytest.raises(TypeError, match="must be a str"):
            trace.mark(3)
        with pytest.raises(ValueError, match="NUL"):
            trace.mark("a\0b")
        trace.mark("\udc80")
        trace.mark("")
    assert [event.name for event in trace.events] == ["\\udc80", ""]
