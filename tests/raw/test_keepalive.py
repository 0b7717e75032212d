import ctypes
import gc
import sys
import weakref

import numpy as np
import pytest
from support import raw_launches
from support.raw_cases import TO_DEVICE, code_of, held
from support.raw_launches import read_word

from ascendrt import acl, rt
from ascendrt._raw import keepalive as _keepalive


@pytest.fixture
def pinned_word(raw_stream):
    """Gives new arrays over one word of pinned memory."""
    address = acl.aclrtMallocHost(8)
    ctypes.c_uint64.from_address(address).value = 11
    yield lambda: np.ctypeslib.as_array((ctypes.c_uint64 * 1).from_address(address))
    acl.aclrtFreeHost(address)


def copy_from_a_dropped_array(array, memory, stream):
    acl.aclrtMemcpyAsync(memory, 8, array, 8, TO_DEVICE, stream)
    return weakref.ref(array)


@pytest.mark.parametrize("default", [False, True])
@pytest.mark.parametrize(
    "wait", [acl.aclrtSynchronizeStream, lambda _: acl.aclrtSynchronizeDevice()]
)
def test_a_queued_copy_keeps_its_source(raw_stream, memory, pinned_word, wait, default):
    stream = None if default else raw_stream
    with held(stream):
        source = copy_from_a_dropped_array(pinned_word(), memory, stream)
        assert code_of(acl.aclrtSynchronizeStreamWithTimeout, stream, 1) == 507046
        gc.collect()
        assert source() is not None
    wait(stream)
    assert (source(), read_word(memory), _keepalive.busy_streams) == (None, 11, {})


def test_a_pageable_copy_keeps_nothing(raw_stream, memory):
    source = copy_from_a_dropped_array(np.ones(1), memory, raw_stream)
    assert source() is None


def test_a_stream_that_is_never_waited_for_keeps_a_bounded_number(raw_stream):
    with held(raw_stream):
        for _ in range(5000):
            _keepalive.keep_for_stream(raw_stream, object())
        assert 4096 <= len(_keepalive.busy_streams[raw_stream].held) < 4200


def test_a_graph_keeps_what_it_captured(raw_stream, memory, pinned_word):
    seen = []

    def note(text):
        seen.append(text)

    acl.aclmdlRICaptureBegin(raw_stream, acl.ACL_MODEL_RI_CAPTURE_MODE_GLOBAL)
    source = copy_from_a_dropped_array(pinned_word(), memory, raw_stream)
    acl.aclrtLaunchHostFunc(raw_stream, note, "ran")
    graph, function = acl.aclmdlRICaptureEnd(raw_stream), weakref.ref(note)
    del note
    for _ in range(2):
        acl.aclmdlRIExecuteAsync(graph, raw_stream)
        acl.aclrtSynchronizeStream(raw_stream)
    assert (seen, read_word(memory)) == (["ran", "ran"], 11)
    assert source() is not None
    acl.aclmdlRIDestroy(graph)
    assert source() is function() is None


def test_a_handle_keeps_its_memory_until_it_is_destroyed(raw_stream):
    image = np.fromfile(raw_launches.binaries()[0], np.uint8)
    kept = weakref.ref(image)
    handle = rt.rtDevBinaryRegister(raw_launches.describe(image))
    del image
    assert code_of(rt.rtDestroyLaunchArgs, handle) != 0
    assert kept() is not None
    rt.rtDevBinaryUnRegister(handle)
    assert kept() is None


def test_a_callback_lives_until_it_has_run_or_was_refused(raw_stream):
    payload, seen = np.arange(3), []
    kept = weakref.ref(payload)
    assert code_of(acl.aclrtLaunchCallback, print, payload, 1, raw_stream) == 107015
    with held(raw_stream):
        acl.aclrtLaunchHostFunc(raw_stream, lambda array: seen.append(array.sum()), payload)
        del payload
        gc.collect()
        assert kept() is not None
    acl.aclrtSynchronizeStream(raw_stream)
    assert (seen, kept()) == ([3], None)


def test_a_c_function_is_called_with_an_address(raw_stream):
    seen = []
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(seen.append)
    acl.aclrtLaunchHostFunc(raw_stream, ctypes.cast(function, ctypes.c_void_p).value, 5)
    acl.aclrtLaunchHostFunc(raw_stream, function, 6)
    acl.aclrtSynchronizeStream(raw_stream)
    assert seen == [5, 6]


def test_a_callback_s_exception_is_reported_and_the_stream_goes_on(raw_stream, monkeypatch):
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: seen.append(report.exc_type))
    acl.aclrtLaunchHostFunc(raw_stream, lambda zero: 1 / zero, 0)
    acl.aclrtLaunchHostFunc(raw_stream, seen.append, "next")
    acl.aclrtSynchronizeStream(raw_stream)
    assert seen == [ZeroDivisionError, "next"]


def test_exit_with_callbacks_queued_and_a_thread_waiting(run_python):
    code = """
        import sys, threading, time
        from ascendrt import acl
        acl.aclrtSetDevice(0)
        context, stream = acl.aclrtGetCurrentContext(), acl.aclrtCreateStream()
        for _ in range(1000):
            acl.aclrtLaunchHostFunc(stream, time.sleep, 0.001)
        def wait():
            acl.aclrtSetCurrentContext(context)
            acl.aclrtSynchronizeStream(stream)
        threading.Thread(target=wait, daemon=True).start()
        sys.exit(7)
    """
    assert run_python(code, status=7).stderr == ""
