"""ascendrt as a guest: beside other users of the runtime, across fork, and at exit."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import standin
from support.kernels import build_kernels

THEIRS = """
import ctypes, os
import ascendrt as art

if art.backend() == "host":
    library = ctypes.CDLL(str(art.host.library_path()))
else:
    library = ctypes.CDLL(os.environ["ASCEND_HOME_PATH"] + "/lib64/libacl_rt.so")
theirs, memory = ctypes.c_void_p(), ctypes.c_void_p()

def start():
    assert library.aclInit(None) in (0, 100002)
    assert library.aclrtSetDevice(1) == 0
    assert library.aclrtCreateStream(ctypes.byref(theirs)) == 0
    assert library.aclrtMalloc(ctypes.byref(memory), 64, 0) == 0

def ours():
    with art.Device(0).create_stream() as stream, art.Device(0).alloc(8) as buffer:
        buffer.fill(3, stream=stream)
        assert (buffer.numpy() == 3).all()

def go_on():
    assert library.aclrtMemsetAsync(memory, 64, 1, 64, theirs) == 0
    assert library.aclrtSynchronizeStream(theirs) == 0
"""


@pytest.mark.parametrize("order", ["start(); ours(); go_on()", "ours(); start(); ours(); go_on()"])
def test_beside_another_user_of_the_runtime(run_python, order):
    run_python(THEIRS + order)


def test_fork(run_python):
    done = run_python(
        """
        import os, sys, warnings
        import ascendrt as art

        warnings.simplefilter("ignore", DeprecationWarning)

        def in_child(*calls):
            sys.stdout.flush()
            if os.fork() == 0:
                for call in calls:
                    try:
                        print(call())
                    except art.AscendError as error:
                        print("spawn" in str(error))
                sys.exit(0)
            assert os.wait()[1] == 0

        art.backend(), art.device_count()
        in_child(lambda: art.Device(0).full(1, 7, "i4").numpy())
        device = art.Device(0)
        stream, buffer = device.create_stream(), device.zeros(4, "i4")
        device.alloc(8)
        refused = lambda: device.alloc(8), buffer.numpy, stream.synchronize, art.Device
        in_child(*refused, stream.close)
        print(buffer.numpy())
        """
    )
    assert done.stdout.split("\n") == ["[7]", *["True"] * 4, "None", "[0 0 0 0]", ""]


EXIT = """
import sys, threading
import ascendrt as art
from ascendrt._runtime.gate import Hold

device = art.Device(0)
module, buffer = device.load(sys.argv[1]), device.zeros(1, "i4")
held, faulted, calling, busy = (device.create_stream() for _ in range(4))
hold = Hold(held)
buffer.fill(258, stream=held)
module.kernel("bad").launch(faulted, 1, None)
threading.Thread(target=held.synchronize, daemon=True).start()
for _ in range(500):
    calling.call(lambda: sum(range(1000)))

def launch(add=module.kernel("add")):
    while True:
        add.launch(busy, 1, device.zeros(1, "i4"), 1)

threading.Thread(target=launch, daemon=True).start()
sys.exit(int(sys.argv[2]))
"""


def test_exit_with_everything_under_way(run_python, binary):
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(lambda status: run_python(EXIT, binary, status, status=status), range(20))
        for done in runs:  # The fault is reported if the kernel has run by then.
            assert done.stderr == "" or done.stderr.count("507035") == done.stderr.count("Warning")


def test_no_runtime_call_is_made_during_exit(run_python, binary, tmp_path):
    done = run_python(
        """
        import sys
        import ascendrt as art
        from support.standin import Control

        device = art.Device(0)
        stream, module = device.create_stream(), device.load(sys.argv[1])
        kept = device.zeros(9, "i4"), device.pinned(9, "i4"), stream.record()
        with stream.capture() as graph:
            module.kernel("bad").launch(stream, 1, None)
        graph.launch(stream)
        kept[0].copy_from(bytes(36), stream=stream)
        Control().echo(1)
        """,
        binary,
        env=standin.install(tmp_path).env,
    )
    assert done.stdout == ""
    assert "no wait has reported this failure" in done.stderr


def test_loading_a_bfloat16_kernel_does_not_import_ml_dtypes(run_python, binary):
    """That import takes a second."""
    code = """
        import sys
        import ascendrt as art

        device = art.Device(0)
        out, echo = device.zeros(5, "u8"), device.load(sys.argv[1]).kernel("echo_more")
        echo.launch(device.create_stream(), 1, out, True, 0, 0, 96.0, 0.0)
        print(out.numpy()[3], "ml_dtypes" in sys.modules)
    """
    assert run_python(code, binary).stdout == "96 False\n"


def test_waits_hear_ctrl_c(run_python):
    done = run_python(
        """
        import signal
        import ascendrt as art
        from ascendrt.testing import gate

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        device = art.Device(0)
        stream, buffer = device.create_stream(), device.alloc(8)
        with gate(stream):
            buffer.fill(1, stream=stream)
            pageable = lambda: buffer.copy_to(bytearray(8), stream=stream)
            waits = [one.synchronize for one in (stream, stream.record(), device)]
            for wait in *waits, buffer.numpy, pageable:
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.02)
                    wait()
                except KeyboardInterrupt:
                    print("heard")
        print(buffer.numpy().sum(), art.acl.aclGetRecentErrMsg())
        """
    )
    assert done.stdout.split() == ["heard"] * 5 + ["8", "None"]


def test_an_older_cann_launches_through_the_rt_calls(run_python, binary, tmp_path):
    newer = [
        "aclrtLaunchKernelWithHostArgs",
        "aclrtBinaryLoadFromData",
        "aclrtGetHardwareSyncAddr",
        "aclrtCreateEventExWithFlag",
        "aclrtSynchronizeDeviceWithTimeout",
        "aclrtSynchronizeEventWithTimeout",
        "aclrtGetDeviceInfo",
        "aclrtStreamGetId",
        "aclrtLaunchHostFunc",
    ]
    run_python(
        """
        import sys, pytest
        import ascendrt as art
        from support.standin import Control

        device = art.Device(0)
        stream, out = device.create_stream(), device.alloc(3)
        for _ in range(2):
            with device.load(sys.argv[1]) as module:
                copy = module.kernel("copy")
                config = art.LaunchConfig(schedule="batch")
                copy.launch(stream, 1, out, device.to_device(b"abc"), 3, config=config)
                with pytest.raises(art.NotSupportedError, match="inline data"):
                    copy.launch(stream, 1, out, art.inline(b"abc"), 3)
                with pytest.raises(art.NotSupportedError, match="timeout"):
                    copy.launch(stream, 1, out, out, 3, config=art.LaunchConfig(timeout=1))
        stream.record().synchronize()
        device.synchronize()
        assert out.numpy().tobytes() == b"abc" and device.ffts_address
        assert Control().count("rtKernelLaunchWithFlagV2") == 2
        with pytest.raises(art.NotSupportedError, match="aclrtLaunchHostFunc"):
            stream.call(print)
        """,
        binary,
        env=standin.install(tmp_path, without=newer).env,
    )


@pytest.mark.skipif("san" in os.environ.get("LD_PRELOAD", ""), reason="sanitizers need the space")
@pytest.mark.parametrize("limit_mib", [1200, 2500, 3500, 81920])
def test_a_limited_address_space_is_left_to_the_program(run_python, limit_mib):
    code = """
        import resource, sys
        limit = int(sys.argv[1]) << 20
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        import mmap
        import ascendrt as art
        device = art.Device(0)
        buffers = [device.alloc(size) for size in (4096, 8 << 20, limit // 10)]
        mmap.mmap(-1, limit // 2, mmap.MAP_PRIVATE, prot=0)
    """
    run_python(code, limit_mib, env={"OPENBLAS_NUM_THREADS": "1"})


def test_a_kernels_printf_comes_after_what_the_host_printed_before(run_python):
    source = '__global__ __aicore__ void say() { AscendC::printf("kernel\\n"); }'
    code = """
        import ctypes, sys
        import ascendrt as art
        device = art.Device(0)
        stream, say = device.create_stream(), device.load(sys.argv[1]).kernel("say")
        for write in print, lambda text: ctypes.CDLL(None).puts(text.encode()):
            write("host")
            say.launch(stream, 1)
            stream.synchronize()
    """
    done = run_python(code, build_kernels(source), env={"PYTHONUNBUFFERED": None})
    assert done.stdout.split() == ["host", "kernel"] * 2
