import pickle

import numpy as np
import pytest
from support import standin

import ascendrt as art
from ascendrt.testing import gate


def test_a_fault_is_raised_once_with_its_launches(stream, kernels):
    kernels.c.launch(stream, 1)
    stream.synchronize()
    kernels.a.launch(stream, 1)
    kernels.bad.launch(stream, 1, None)
    kernels.c.launch(stream, 1)
    with pytest.raises(art.KernelError, match="507035 ACL_ERROR_RT_VECTOR_CORE_EXC") as caught:
        stream.synchronize()
    stream.synchronize()
    error = pickle.loads(pickle.dumps(caught.value))
    assert type(error) is art.KernelError
    assert str(error) == str(caught.value)
    assert "a, bad, c" in str(error)
    assert (error.code, error.launches) == (507035, ("a", "bad", "c"))
    assert error.name == "ACL_ERROR_RT_VECTOR_CORE_EXCEPTION"
    assert error.call.startswith("aclrtSynchronizeStream")


def test_a_long_history_is_cut(stream, kernels):
    for _ in range(1000):
        kernels.a.launch(stream, 1)
    kernels.bad.launch(stream, 1, None)
    with pytest.raises(art.KernelError, match=r"937 more, then a \(63 times\), bad"):
        stream.synchronize()


def test_launch_blocking_raises_at_the_launch(run_python, binary):
    done = run_python(
        """
        import sys, ascendrt as art
        module, stream = art.Device(0).load(sys.argv[1]), art.Device(0).create_stream()
        module.kernel("a").launch(stream, 1)
        try:
            module.kernel("bad").launch(stream, 1, None)
        except art.KernelError as error:
            print(error.launches)
        with stream.capture() as graph:
            module.kernel("bad").launch(stream, 1, None)
        try:
            graph.launch(stream)
        except art.KernelError as error:
            print(error.launches)
        """,
        binary,
        env={"ASCENDRT_LAUNCH_BLOCKING": " True "},
    )
    assert done.stdout == "('bad',)\n('graph(bad)',)\n"


def test_a_stream_that_stopped_on_failure_can_be_closed(run_python, binary):
    done = run_python(
        """
        import sys, ascendrt as art
        from ascendrt import acl
        from ascendrt._runtime import base as _base
        module, stream = art.Device(0).load(sys.argv[1]), art.Device(0).create_stream()
        acl.aclrtSetStreamFailureMode(stream.handle, 1)
        module.kernel("bad").launch(stream, 1, None)
        try:
            stream.close()
        except art.KernelError as error:
            print(error.launches, _base.census()["streams"])
        """,
        binary,
    )
    assert (done.stdout, done.stderr) == ("('bad',) 0\n", "")


@pytest.mark.parametrize(
    "report",
    [
        lambda stream, out: out.numpy(),
        lambda stream, out: out.fill(0),
        lambda stream, out: out.__dlpack__(),
        lambda stream, out: stream.close(),
        lambda stream, out: stream.synchronize(timeout=30),
        lambda stream, out: out.device.synchronize(),
    ],
)
@pytest.mark.parametrize(
    "first",
    [
        lambda stream, out: None,
        lambda stream, out: stream.record().synchronize(),
        lambda stream, out: out.copy_from(np.zeros(8, np.uint8), stream=stream),
    ],
)
def test_whatever_concerns_the_stream_raises_its_fault(device, stream, kernels, first, report):
    out = device.alloc(8)
    kernels.bad.launch(stream, 1, out)
    first(stream, out)
    with pytest.raises(art.KernelError, match="bad"):
        report(stream, out)
    device.synchronize()


def test_a_device_wait_loses_no_streams_fault(device, stream, other, kernels):
    for one in (stream, other):
        kernels.bad.launch(one, 1, None)
    assert not device.zeros(4, "i4").numpy().any()  # concerns neither
    for _ in range(2):
        with pytest.raises(art.KernelError):
            device.synchronize()
    device.synchronize()


def test_a_dropped_stream_warns_and_its_buffer_still_raises(device, kernels):
    stream, out = device.create_stream(), device.alloc(8)
    kernels.bad.launch(stream, 1, out)
    stream.record().synchronize()
    with pytest.warns(RuntimeWarning, match="507035"):
        del stream
    with pytest.raises(art.KernelError):
        out.numpy()


def test_a_wild_store_fails_the_stream_and_not_the_process(device, stream, kernels):
    kernels.add.launch(stream, 1, None, 1)
    with pytest.raises(art.KernelError):
        stream.synchronize()
    counter = device.zeros(1, "i4")
    kernels.add.launch(stream, 1, counter, 1)
    assert counter.numpy()[0] == 1


@pytest.mark.parametrize("timeout", [0, 0.01])
def test_an_expired_wait_leaves_the_work_running(device, stream, timeout):
    with gate(stream):
        event = stream.record()
        assert not stream.is_done and not event.is_done
        for waiter, code in ((stream, 507046), (device, 507046), (event, 507047)):
            with pytest.raises(art.DeviceTimeoutError) as caught:
                waiter.synchronize(timeout)
            assert isinstance(caught.value, TimeoutError)
            assert pickle.loads(pickle.dumps(caught.value)).code == code
    stream.synchronize()
    for waiter in (stream, device, event):
        waiter.synchronize(0)
    assert stream.is_done and event.is_done


@pytest.mark.parametrize(
    ("timeout", "error"), [(-1, ValueError), (float("nan"), ValueError), ("1", TypeError)]
)
def test_bad_timeouts(stream, timeout, error):
    with pytest.raises(error, match="timeout"):
        stream.synchronize(timeout)


def test_a_forgotten_gate_opens_and_fails(stream):
    with pytest.raises(art.DeviceTimeoutError, match="gate"), gate(stream, timeout=0.01):
        stream.synchronize()


def test_a_wait_gets_the_fault_that_another_threads_copy_has_just_taken(
    run_python, binary, tmp_path
):
    code = """
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor, wait
        import ascendrt as art
        from support.standin import Control

        device = art.Device(0)
        stream, buffer = device.create_stream(), device.zeros(8, "u1")
        device.load(sys.argv[1]).kernel("bad").launch(stream, 1, None)
        stream.record().synchronize()

        def copy():
            art.acl.aclrtSetDevice(0)  # or it would first ask for an unbound thread's error
            buffer.copy_to(bytearray(8), stream=stream)

        copying = threading.Thread(target=copy)
        # It is held between the runtime's answer and its note of that.
        with ThreadPoolExecutor(1) as pool, Control().pausing("aclGetRecentErrMsg", copying):
            waiting = pool.submit(stream.synchronize)
            wait([waiting], timeout=0.2)
        print(type(waiting.exception()).__name__)
    """
    assert run_python(code, binary, env=standin.install(tmp_path).env).stdout == "KernelError\n"
