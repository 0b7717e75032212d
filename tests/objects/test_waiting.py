"""Waits write nothing to CANN's log, lose no fault, hear Ctrl-C and let the process exit."""

import threading

import numpy as np
import pytest
from support import standin

import ascendrt as art
from ascendrt import acl
from ascendrt.testing import gate

START = """
import os, signal, sys, threading, time
import numpy as np
import ascendrt as art
from ascendrt import acl
from ascendrt.testing import gate
signal.signal(signal.SIGINT, signal.default_int_handler)
device = art.Device(0)
module, stream = device.load(sys.argv[1]), device.create_stream()
flag = device.zeros(1, np.int32)

def soon(seconds, function, *arguments):
    threading.Timer(seconds, function, arguments).start()

def release():
    one = np.ones(1, np.int32)
    acl.aclrtSetDevice(0)
    acl.aclrtMemcpy(flag.ptr, 4, one.ctypes.data, 4, acl.ACL_MEMCPY_HOST_TO_DEVICE)
"""


@pytest.fixture
def run(run_python, binary):
    return lambda code, **options: run_python(START + code, binary, **options)


class ForeignStream:
    """A stream that ascendrt has never seen, held by a value wait until `release`."""

    def __init__(self, device):
        self.word = device.zeros(1, np.uint64)
        self.handle = acl.aclrtCreateStream()
        acl.aclrtValueWait(self.word.ptr, 1, acl.ACL_STREAM_WAIT_VALUE_EQ, self.handle)

    def release(self):
        self.word.copy_from(np.ones(1, np.uint64))


def test_a_long_wait_lets_no_timed_call_of_the_runtime_expire(run, tmp_path):
    code = """
from support.standin import Control
control = Control()
for wait in stream.synchronize, lambda: stream.record().synchronize(), device.synchronize:
    flag.fill(0)
    module.kernel("spin").launch(stream, 1, flag)
    control.forget()
    soon(0.35, release)
    wait()
    assert control.count("aclGetRecentErrMsg") <= 1, wait  # Each failed call is followed by one.
    assert control.count("aclrtSynchronizeStreamWithTimeout") <= 2, wait
with gate(stream):
    control.forget()
    try:
        stream.synchronize(timeout=0.05)
    except art.DeviceTimeoutError:
        print(control.count("aclrtSynchronizeStreamWithTimeout"))
"""
    assert run(code, env=standin.install(tmp_path).env).stdout == "0\n"


def test_the_timed_device_wait_of_the_runtime_loses_a_fault(device, stream, kernels):
    """This is the real runtime's rule, which the next test depends on."""
    lost = 0
    with device.create_stream() as other:
        for faulting, held in (stream, other), (other, stream):
            kernels.bad.launch(faulting, 1, None)
            faulting.record().synchronize()
            with gate(held), pytest.raises(art.DeviceTimeoutError):
                acl.aclrtSynchronizeDeviceWithTimeout(1)
            try:
                faulting.synchronize()
                lost += 1
            except art.KernelError:
                pass
    assert lost == 1


@pytest.mark.parametrize("faulting", [0, 1])
def test_a_device_wait_keeps_the_fault_of_an_unknown_stream(device, binary, faulting):
    streams = [ForeignStream(device), ForeignStream(device)]
    loaded = acl.aclrtBinaryLoadFromFile(str(binary), None)
    argument = np.zeros(2, np.uint64)
    acl.aclrtLaunchKernelWithHostArgs(
        acl.aclrtBinaryGetFunction(loaded, "bad"),
        *(1, streams[faulting].handle, None, argument.ctypes.data, argument.nbytes, None, 0),
    )
    streams[faulting].release()
    try:
        with pytest.raises(art.DeviceTimeoutError):
            device.synchronize(timeout=0.15)
    finally:
        streams[1 - faulting].release()
    with pytest.raises(art.KernelError, match="507035"):
        device.synchronize()
    device.synchronize(timeout=0)
    for foreign in streams:
        acl.aclrtDestroyStream(foreign.handle)
    acl.aclrtBinaryUnLoad(loaded)


def test_a_wait_ends_although_the_lender_keeps_the_stream_busy(device):
    """The lender always queues a new hold before it releases the one before."""
    word, handle, done = device.zeros(1, np.uint64), acl.aclrtCreateStream(), threading.Event()
    acl.aclrtValueWait(word.ptr, 1, acl.ACL_STREAM_WAIT_VALUE_GEQ, handle)

    def feed():
        acl.aclrtSetDevice(device.index)
        turn = 1
        while not done.wait(0.002):
            acl.aclrtValueWait(word.ptr, turn + 1, acl.ACL_STREAM_WAIT_VALUE_GEQ, handle)
            word.copy_from(np.full(1, turn, np.uint64))
            turn += 1
        word.copy_from(np.full(1, turn, np.uint64))
        acl.aclrtResetDevice(device.index)

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        with device.borrow_stream(handle) as borrowed:
            borrowed.synchronize(timeout=30)
    finally:
        done.set()
        feeder.join()
    acl.aclrtDestroyStream(handle)


def test_a_new_stream_gets_the_handle_of_a_destroyed_one(device):
    buffer, handle = device.empty(4, np.int32), acl.aclrtCreateStream()
    borrowed = device.borrow_stream(handle)
    buffer.fill(0, stream=borrowed)
    acl.aclrtDestroyStream(handle)
    with device.create_stream() as unrelated, gate(unrelated):
        assert unrelated.handle == handle
        assert not buffer.numpy().any()
        borrowed.close()


@pytest.mark.parametrize("hold", ["held.__enter__()", "spin.launch(stream, 1, flag)"])
def test_a_full_queue_hears_ctrl_c(run, hold):
    code = f"""
spin, empty, count = module.kernel("spin"), module.kernel("a"), 0
held = gate(stream)
{hold}
try:
    while True:
        empty.launch(stream, 1)
        count += 1
        if count == 2000:
            soon(0.3, os.kill, os.getpid(), signal.SIGINT)
except KeyboardInterrupt:
    print(count, flush=True)
    os._exit(0)
"""
    assert 2000 <= int(run(code, timeout=60).stdout) <= 2046


@pytest.mark.parametrize("hold", ["held.__enter__()", "spin.launch(stream, 1, flag)"])
@pytest.mark.parametrize(("work", "places"), [("stream.call(int)", 3), ("graph.launch(stream)", 2)])
def test_work_of_several_places_stops_short_of_a_full_cann_queue(run, tmp_path, hold, work, places):
    code = f"""
spin, count, held = module.kernel("spin"), 0, gate(stream)
with stream.capture() as graph:
    module.kernel("a").launch(stream, 1)
{hold}
try:
    while True:
        {work}
        count += 1
        if count == 1800 // {places}:
            soon(0.3, os.kill, os.getpid(), signal.SIGINT)
except KeyboardInterrupt:
    print(count, flush=True)
    os._exit(0)
"""
    queued = int(run(code, env=standin.install(tmp_path).env, timeout=60).stdout)
    assert 1800 <= queued * places <= 2047 - 4


def test_more_work_than_a_queue_holds_all_runs(device, stream, kernels):
    counter = device.zeros(1, np.int32)
    for _ in range(20_000):
        kernels.add.launch(stream, 1, counter, 1)
    assert counter.numpy()[0] == 20_000


def test_a_wait_for_an_unknown_stream_hears_ctrl_c_and_exit_does_not_hang(run):
    code = """
word = device.zeros(1, np.uint64)
acl.aclrtValueWait(word.ptr, 1, acl.ACL_STREAM_WAIT_VALUE_EQ, acl.aclrtCreateStream())
soon(0.2, os.kill, os.getpid(), signal.SIGINT)
try:
    device.synchronize()
except KeyboardInterrupt:
    sys.exit(7)
"""
    run(code, status=7, timeout=60)


def test_a_waiting_thread_leaves_the_runtime_alone_once_exit_handlers_run(run, tmp_path):
    code = """
import ctypes
from support.standin import Control
control, libc = Control(), ctypes.CDLL(None)
module.kernel("spin").launch(stream, 1, flag)
threading.Thread(target=stream.synchronize, daemon=True).start()
while control.count("aclrtStreamQuery") < 3:
    time.sleep(0.001)
# These run in reverse: from then on calls are echoed, and the thread gets time to make one.
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(100_000), None)
libc.__cxa_atexit(control._library.standin_echo, ctypes.c_void_p(1), None)
"""
    assert run(code, env=standin.install(tmp_path).env).stdout == ""


def test_a_forked_child_skips_the_exit_handlers_of_the_runtime(run_python):
    code = """
        import ctypes, os, sys, warnings
        import ascendrt as art
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc.putchar, ctypes.c_void_p(ord("R")), None)  # as the runtime's would
        art.Device(0)
        warnings.simplefilter("ignore", DeprecationWarning)
        if os.fork() == 0:
            libc.puts(b"buffered")
            sys.exit(3)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(code).stdout == "buffered\n3\nR"


@pytest.mark.parametrize(
    "passed_by",
    ["stream.record().synchronize()", "other = device.create_stream(); other.wait(stream)"],
)
def test_a_fault_that_no_wait_of_its_stream_saw_is_reported_at_exit(run, passed_by):
    code = f"""
module.kernel("bad").launch(stream, 1, None)
{passed_by}
while not stream.is_done:
    time.sleep(0.001)
"""
    said = run(code).stderr
    assert said.count("no wait has reported this failure") == 1
    assert "507035" in said


@pytest.mark.parametrize(
    ("chip", "facts"),
    [("Ascend910B4", (40, 20, 192 << 10, 96 << 20)), ("Ascend310P3", (7, 8, 256 << 10, 16 << 20))],
)
def test_properties_that_the_runtime_does_not_give(run_python, tmp_path, chip, facts):
    cann = standin.install(tmp_path, without=["aclrtGetDeviceInfo"])
    code = "import ascendrt as art; print(art.Device(0).properties[1:5])"
    assert run_python(code, env={**cann.env, "ASCENDRT_HOST_SOC": chip}).stdout == f"{facts}\n"


def test_the_unified_buffer_is_known_although_its_attribute_is_zero(device):
    assert acl.aclrtGetDeviceInfo(device.index, acl.ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE) == 0
    assert device.properties.ub_bytes == 192 << 10
