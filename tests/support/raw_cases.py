"""Cases that together call every function of the raw layer and check what it did.

Several change the whole process, so they run in one of their own: `main()` prints a report.
"""

import ctypes
import importlib
import json
import mmap
import sys
import threading
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from ascendrt import AscendError, acl, rt
from ascendrt._runtime import driver as _driver
from support import raw_launches
from support.interface import bound, plain_arguments, rows
from support.raw_launches import read_word

CASES = {}
HUGE_FIRST = acl.ACL_MEM_MALLOC_HUGE_FIRST
TO_DEVICE, TO_HOST = acl.ACL_MEMCPY_HOST_TO_DEVICE, acl.ACL_MEMCPY_DEVICE_TO_HOST
MIB = 1 << 20


def case(function):
    """It is given a stream on a device that is reset afterwards."""
    CASES[function.__name__] = function
    return function


def code_of(function, *arguments):
    try:
        function(*arguments)
    except AscendError as error:
        return error.code
    return 0


def zeroed(size=64):
    address = acl.aclrtMalloc(size, HUGE_FIRST)
    acl.aclrtMemset(address, size, 0, size)
    return address


def is_busy(stream):
    return acl.aclrtStreamQuery(stream) is acl.ACL_STREAM_STATUS_NOT_READY


@contextmanager
def held(stream):
    word, opener = zeroed(), acl.aclrtCreateStream()
    acl.aclrtValueWait(word, 1, acl.ACL_STREAM_WAIT_VALUE_EQ, stream)
    try:
        yield
    finally:
        acl.aclrtValueWrite(word, 1, 0, opener)
        acl.aclrtDestroyStream(opener)


@case
def initialization(stream):
    acl.aclInit()
    assert code_of(acl.aclInit, None) == acl.ACL_ERROR_REPEAT_INITIALIZE
    assert acl.aclFinalizeReference() == 1
    acl.aclFinalize()
    assert code_of(acl.aclFinalizeReference) == acl.ACL_ERROR_REPEAT_FINALIZE


@case
def versions(stream):
    assert acl.aclrtGetVersion() == (1, 17, 0)
    text = acl.aclsysGetVersionStr("runtime")
    parts = acl.aclsysGetCANNVersion(acl.ACL_PKG_NAME_RUNTIME)
    assert parts.version == text
    assert text.startswith(f"{parts.majorVersion}.{parts.minorVersion}")
    assert round(acl.aclsysGetVersionNum("runtime") / 10**7) == int(parts.majorVersion)


@case
def data_types(stream):
    assert [acl.aclDataTypeSize(kind) for kind in (acl.ACL_BF16, acl.ACL_INT64)] == [2, 8]
    assert acl.aclFloatToFloat16(-1.625) == np.float16(-1.625).view(np.uint16)
    assert acl.aclFloat16ToFloat(0x3C00) == 1.0
    assert acl.aclFloat16ToFloat(0) == acl.aclFloatToFloat16(0) == 0


@case
def device_facts(stream):
    assert (acl.aclrtGetDeviceCount(), acl.aclrtGetDevice()) == (2, 0)
    assert acl.aclrtGetSocName() == rt.rtGetSocVersion() == "Ascend910B1"
    assert code_of(rt.rtGetSocVersion, 4) != 0
    assert acl.aclrtGetRunMode() is acl.ACL_HOST
    assert acl.aclrtGetDeviceInfo(0, acl.ACL_DEV_ATTR_VECTOR_CORE_NUM) == 48
    assert acl.aclrtGetResInCurrentThread(acl.ACL_RT_DEV_RES_CUBE_CORE) == 24
    assert acl.aclrtGetLogicDevIdByUserDevId(1) == rt.rtGetVisibleDeviceIdByLogicDeviceId(1) == 1
    least, greatest = acl.aclrtDeviceGetStreamPriorityRange()
    assert least >= greatest == 0
    address, length = rt.rtGetC2cCtrlAddr()
    assert address == acl.aclrtGetHardwareSyncAddr() != 0 != length


@case
def references_to_a_device(stream):
    for _ in range(3):
        acl.aclrtSetDevice(1)
    acl.aclrtResetDevice(1)
    assert acl.aclrtGetDevice() == 1
    acl.aclrtResetDeviceForce(1)
    assert code_of(acl.aclrtResetDevice, 1) == acl.ACL_ERROR_RT_CONTEXT_RELEASE_ERROR


@case
def contexts(stream):
    first, default = acl.aclrtGetCurrentContext(), acl.aclrtCtxGetCurrentDefaultStream()
    second = acl.aclrtCreateContext(1)
    assert (acl.aclrtGetCurrentContext(), acl.aclrtGetDevice()) == (second, 1)
    assert acl.aclrtCtxGetCurrentDefaultStream() != default
    acl.aclrtDestroyContext(second)
    assert code_of(acl.aclrtGetDevice) == acl.ACL_ERROR_RT_CONTEXT_NULL
    acl.aclrtSetCurrentContext(first)
    assert acl.aclrtGetDevice() == 0


@case
def peers(stream):
    near = zeroed()
    acl.aclrtSetDevice(1)
    far = zeroed()
    acl.aclrtMemset(far, 8, 1, 1)
    assert acl.aclrtDeviceCanAccessPeer(1, 0) == 1
    acl.aclrtDeviceEnablePeerAccess(0, 0)
    acl.aclrtSetDevice(0)
    acl.aclrtDeviceEnablePeerAccess(1, 0)
    copy = (acl.aclrtMemcpy, near, 8, far, 8, acl.ACL_MEMCPY_DEVICE_TO_DEVICE)
    assert (code_of(*copy), read_word(near)) == (0, 1)
    acl.aclrtDeviceDisablePeerAccess(1)
    acl.aclrtResetDeviceForce(1)
    assert code_of(acl.aclrtDeviceDisablePeerAccess, 99) != 0


@case
def timeouts(stream):
    assert 4_290_000 < acl.aclrtSetOpExecuteTimeOutV2(1000) < 4_300_000
    assert code_of(acl.aclrtSetOpExecuteTimeOut, 0) == code_of(acl.aclrtSetOpWaitTimeout, 0) == 0
    with held(stream):
        assert code_of(acl.aclrtSynchronizeStreamWithTimeout, stream, 1) == 507046
        assert code_of(acl.aclrtSynchronizeDeviceWithTimeout, 1) == 507046
    acl.aclrtSynchronizeDevice()
    assert not is_busy(stream)


@case
def errors(stream):
    level = acl.ACL_RT_THREAD_LEVEL
    assert code_of(acl.aclrtSetDevice, -1) == acl.aclrtPeekAtLastError(level) == 107001
    assert [acl.aclrtGetLastError(level) for _ in range(2)] == [107001, 0]
    assert acl.aclGetRecentErrMsg() is None
    assert ctypes.CDLL(_driver.library_path()).aclrtSetDevice(-1) == 107001
    assert "-1" in acl.aclGetRecentErrMsg()
    assert acl.aclrtGetErrorVerbose(0).errorType is acl.ACL_RT_NO_ERROR


@case
def stream_settings(stream):
    other = acl.aclrtCreateStreamWithConfig(
        0, acl.ACL_STREAM_FAST_LAUNCH | acl.ACL_STREAM_FAST_SYNC
    )
    assert acl.aclrtStreamGetId(other) != acl.aclrtStreamGetId(stream)
    tag = acl.ACL_STREAM_ATTR_USER_CUSTOM_TAG
    acl.aclrtSetStreamAttribute(other, tag, acl.aclrtStreamAttrValue(userCustomTag=77))
    assert acl.aclrtGetStreamAttribute(other, tag).userCustomTag == 77
    acl.aclrtSetStreamFailureMode(other, acl.ACL_STOP_ON_FAILURE)
    assert acl.aclrtGetStreamAttribute(other, acl.ACL_STREAM_ATTR_FAILURE_MODE).failureMode == 1
    acl.aclrtDestroyStream(other)
    assert code_of(acl.aclrtSynchronizeStream, other) == acl.ACL_ERROR_RT_INVALID_HANDLE


@case
def dropping_work(stream):
    word = zeroed()
    acl.aclrtValueWait(word, 1, acl.ACL_STREAM_WAIT_VALUE_EQ, stream)
    acl.aclrtValueWrite(word, 5, 0, stream)
    acl.aclrtStreamAbort(stream)
    acl.aclrtSynchronizeStream(stream)
    assert read_word(word) == 0
    acl.aclrtValueWait(word, 1, acl.ACL_STREAM_WAIT_VALUE_EQ, stream)
    acl.aclrtDestroyStreamForce(stream)
    assert code_of(acl.aclrtStreamQuery, stream) == acl.ACL_ERROR_RT_INVALID_HANDLE


@case
def overflow(stream):
    assert acl.aclrtGetDeviceSatMode() is acl.ACL_RT_OVERFLOW_MODE_INFNAN
    acl.aclrtSetDeviceSatMode(acl.ACL_RT_OVERFLOW_MODE_SATURATION)
    assert acl.aclrtGetDeviceSatMode() is acl.ACL_RT_OVERFLOW_MODE_SATURATION
    assert acl.aclrtGetStreamOverflowSwitch(stream) == 0
    acl.aclrtSetStreamOverflowSwitch(stream, 1)
    assert acl.aclrtGetStreamOverflowSwitch(stream) == 1
    status = zeroed()
    acl.aclrtMemset(status, 64, 0xFF, 64)
    acl.aclrtResetOverflowStatus(stream)
    acl.aclrtGetOverflowStatus(status, 64, stream)
    acl.aclrtSynchronizeStream(stream)
    assert read_word(status) == 0


@case
def events(stream):
    start = acl.aclrtCreateEvent()
    end = acl.aclrtCreateEventExWithFlag(acl.ACL_EVENT_SYNC | acl.ACL_EVENT_TIME_LINE)
    follower = acl.aclrtCreateStream()
    acl.aclrtRecordEvent(start, stream)
    with held(stream):
        acl.aclrtRecordEvent(end, stream)
        acl.aclrtStreamWaitEventWithTimeout(follower, end, 600)
        assert acl.aclrtQueryEventStatus(end) is acl.ACL_EVENT_RECORDED_STATUS_NOT_READY
        assert code_of(acl.aclrtSynchronizeEventWithTimeout, end, 2) == 507047
        assert is_busy(follower)
    acl.aclrtSynchronizeEvent(end)
    assert acl.aclrtQueryEvent(start) is acl.ACL_EVENT_STATUS_COMPLETE
    assert acl.aclrtEventElapsedTime(start, end) > 0
    assert acl.aclrtEventGetTimestamp(end) > acl.aclrtEventGetTimestamp(start)
    acl.aclrtDestroyEvent(start)
    assert code_of(acl.aclrtDestroyEvent, start) == acl.ACL_ERROR_RT_INVALID_HANDLE


@case
def an_event_that_needs_resetting(stream):
    event, follower = acl.aclrtCreateEventWithFlag(acl.ACL_EVENT_SYNC), acl.aclrtCreateStream()
    acl.aclrtRecordEvent(event, stream)
    acl.aclrtResetEvent(event, stream)
    acl.aclrtSynchronizeStream(stream)
    acl.aclrtStreamWaitEvent(follower, event)
    assert acl.aclrtQueryEventWaitStatus(event) is acl.ACL_EVENT_WAIT_STATUS_NOT_READY
    acl.aclrtRecordEvent(event, stream)
    acl.aclrtSynchronizeStream(follower)
    assert acl.aclrtQueryEventWaitStatus(event) is acl.ACL_EVENT_WAIT_STATUS_COMPLETE


@case
def notifies(stream):
    notify = acl.aclrtCreateNotify(acl.ACL_NOTIFY_DEFAULT)
    acl.aclrtWaitAndResetNotify(notify, stream, 0)
    assert is_busy(stream)
    acl.aclrtRecordNotify(notify, None)
    acl.aclrtSynchronizeStreamWithTimeout(stream, 60_000)
    acl.aclrtDestroyNotify(notify)
    assert code_of(acl.aclrtRecordNotify, notify, stream) != 0


@case
def allocation(stream):
    module = acl.aclrtMallocAttrValue(moduleId=33)
    cfg = acl.aclrtMallocConfig([acl.aclrtMallocAttribute(acl.ACL_RT_MEM_ATTR_MODULE_ID, module)])
    free, total = acl.aclrtGetMemInfo(acl.ACL_HBM_MEM)
    on_device = [
        acl.aclrtMalloc(MIB, HUGE_FIRST | acl.ACL_MEM_TYPE_HIGH_BAND_WIDTH),
        acl.aclrtMallocAlign32(MIB, HUGE_FIRST),
        acl.aclrtMallocWithCfg(MIB, HUGE_FIRST, cfg),
        acl.aclrtMallocForTaskScheduler(MIB, HUGE_FIRST),
    ]
    assert acl.aclrtGetMemInfo(acl.ACL_HBM_MEM)[0] <= free - 4 * MIB < total
    for address in on_device:
        where = acl.aclrtPointerGetAttributes(address).location
        assert where == acl.aclrtMemLocation(0, acl.ACL_MEM_LOCATION_TYPE_DEVICE)
        acl.aclrtFree(address)
    assert acl.aclrtGetMemInfo(acl.ACL_HBM_MEM) == (free, total)
    for address in (acl.aclrtMallocHost(64), acl.aclrtMallocHostWithCfg(64, cfg)):
        assert (
            acl.aclrtPointerGetAttributes(address).location.type is acl.ACL_MEM_LOCATION_TYPE_HOST
        )
        acl.aclrtFreeHost(address)
        assert code_of(acl.aclrtFreeHost, address) == acl.ACL_ERROR_RT_PARAM_INVALID


@case
def registered_memory(stream):
    pages = mmap.mmap(-1, 4096)
    pages[0] = 9
    assert read_word(acl.aclrtHostRegister(pages, 4096, acl.ACL_HOST_REGISTER_MAPPED)) == 9
    acl.aclrtHostUnregister(pages)
    acl.aclrtHostRegisterV2(pages, 4096, acl.ACL_HOST_REG_MAPPED | acl.ACL_HOST_REG_PINNED)
    assert read_word(acl.aclrtHostGetDevicePointer(pages, 0)) == 9
    acl.aclrtHostUnregister(pages)
    assert code_of(acl.aclrtHostUnregister, pages) != 0
    pages.close()


@case
def copies(stream):
    address, grid = zeroed(), np.arange(32, dtype=np.uint8).reshape(4, 8)
    acl.aclrtMemcpy2d(address, 3, grid, 8, 3, 4, TO_DEVICE)
    acl.aclrtMemsetAsync(address, 64, 0x1FF, 1, stream)
    flat, rows = bytearray(12), np.zeros((4, 5), np.uint8)
    acl.aclrtMemcpyAsync(flat, 12, address, 12, TO_HOST, stream)
    acl.aclrtMemcpy2dAsync(rows, 5, address, 3, 3, 4, TO_HOST, stream)
    acl.aclrtSynchronizeStream(stream)
    grid[0, 0] = 0xFF
    assert flat == grid[:, :3].tobytes() == rows[:, :3].tobytes()
    assert not rows[:, 3:].any()


@case
def cache_operations(stream):
    prefetch = (zeroed(), 64, acl.ACL_RT_CMO_TYPE_PREFETCH)
    with held(stream):
        assert code_of(acl.aclrtCmoAsync, *prefetch, stream) == 0
    invalidate = (zeroed(), 64, acl.ACL_RT_CMO_TYPE_INVALID)
    assert code_of(acl.aclrtCmoAsyncWithBarrier, *invalidate, 0, stream) == 207000


@case
def virtual_memory(stream):
    device = acl.aclrtMemLocation(0, acl.ACL_MEM_LOCATION_TYPE_DEVICE)
    prop = acl.aclrtPhysicalMemProp(memAttr=acl.ACL_HBM_MEM_HUGE, location=device)
    size = acl.aclrtMemGetAllocationGranularity(prop, acl.ACL_RT_MEM_ALLOC_GRANULARITY_MINIMUM)
    assert size == 2 * MIB
    base = acl.aclrtReserveMemAddress(2 * size, 0, None, 0)
    physical = acl.aclrtMallocPhysical(size, prop, 0)
    acl.aclrtMapMem(base, size, 0, physical, 0)
    access = acl.aclrtMemAccessDesc(acl.ACL_RT_MEM_ACCESS_FLAGS_READWRITE, device)
    acl.aclrtMemSetAccess(base, size, [access], 1)
    acl.aclrtMemcpy(base, 8, np.uint64(42), 8, TO_DEVICE)
    acl.aclrtUnmapMem(base)
    acl.aclrtMapMem(base + size, size, 0, physical, 0)
    assert read_word(base + size) == 42
    acl.aclrtUnmapMem(base + size)
    acl.aclrtFreePhysical(physical)
    acl.aclrtReleaseMemAddress(base)
    assert (
        code_of(acl.aclrtFreePhysical, physical) != 0 != code_of(acl.aclrtReleaseMemAddress, base)
    )


@case
def callbacks(stream):
    seen, me = [], threading.get_ident()
    acl.aclrtLaunchHostFunc(stream, seen.append, "from the runtime's thread")
    acl.aclrtSynchronizeStream(stream)
    other = acl.aclrtCreateStream()
    acl.aclrtSubscribeReport(me, other)
    callback = (lambda text: seen.append((text, threading.get_ident())), "from", 1, other)
    acl.aclrtLaunchCallback(*callback)
    acl.aclrtProcessReport(60_000)
    acl.aclrtSynchronizeStream(other)
    acl.aclrtUnSubscribeReport(me, other)
    assert code_of(acl.aclrtLaunchCallback, *callback) == acl.ACL_ERROR_RT_STREAM_NO_CB_REG
    assert seen == ["from the runtime's thread", ("from", me)]


@case
def graphs(stream):
    relaxed, strict = acl.ACL_MODEL_RI_CAPTURE_MODE_RELAXED, acl.ACL_MODEL_RI_CAPTURE_MODE_GLOBAL
    assert acl.aclmdlRICaptureThreadExchangeMode(relaxed) is strict
    assert acl.aclmdlRICaptureThreadExchangeMode(strict) is relaxed
    with raw_launches.launcher(stream, 3) as launcher:
        acl.aclmdlRICaptureBegin(stream, strict)
        launcher.launch("aclrtLaunchKernel")
        status, growing = acl.aclmdlRICaptureGetInfo(stream)
        graph = acl.aclmdlRICaptureEnd(stream)
        assert (status, growing) == (acl.ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE, graph)
        assert launcher.total() == 0
        acl.aclmdlRIExecuteAsync(graph, stream)
        assert launcher.total() == 3
        acl.aclmdlRIExecute(graph, -1)
        assert read_word(launcher.counter) == 6
        acl.aclmdlRIDestroy(graph)
        assert code_of(acl.aclmdlRIExecuteAsync, graph, stream) != 0


@case
def launches(stream):
    with raw_launches.launcher(stream, 7) as launcher:
        for count, way in enumerate(raw_launches.WAYS, 1):
            launcher.launch(way)
            assert launcher.total() == 7 * count, way


@case
def binaries_in_memory(stream):
    image = raw_launches.binaries()[0].read_bytes()
    described = acl.aclrtCreateBinary(bytearray(image), len(image))
    loaded = [acl.aclrtBinaryLoad(described), acl.aclrtBinaryLoadFromData(image, len(image))]
    acl.aclrtDestroyBinary(described)
    for binary in loaded:
        counter, function = zeroed(), acl.aclrtBinaryGetFunctionByEntry(binary, 2)
        block, place = raw_launches.words(counter, 0, 4), acl.aclrtPlaceHolderInfo(8, 16)
        acl.aclrtLaunchKernelWithHostArgs(function, 1, stream, None, block, 24, [place], 1)
        acl.aclrtSynchronizeStream(stream)
        assert read_word(counter) == 4000
        acl.aclrtBinaryUnLoad(binary)
        assert code_of(acl.aclrtBinaryGetFunction, binary, "add_2") != 0


@case
def refusals(stream):
    for row in rows("functions"):
        if "answer" in row or row["library"] is None:
            function, arguments = bound(row["name"]), plain_arguments(row)
            if row["ret"] == "aclError" and "answer" in row:
                assert code_of(function, *arguments) == row["answer"], row["name"]
            elif row["library"] is None:
                assert not _driver.has_symbol(row["name"])
                assert code_of(function, *arguments) == 207000, row["name"]
            else:
                with suppress(AscendError):
                    assert not function(*arguments), row["name"]


def main(*chosen):
    for path in sorted(Path(__file__).parent.glob("*_cases.py")):
        importlib.import_module(f"support.{path.stem}")
    functions = {id(getattr(module, name)): name for module in (acl, rt) for name in module.__all__}
    called, failures = set(), {}

    def note(frame, event, function):
        if event == "c_call" and id(function) in functions:
            called.add(functions[id(function)])

    for name in chosen or CASES:
        acl.aclrtSetDevice(0)
        sys.setprofile(note)
        try:
            CASES[name](acl.aclrtCreateStream())
        except Exception:
            failures[name] = traceback.format_exc()
        sys.setprofile(None)
        if name in failures:
            break  # it may have left a stream held, which a reset would wait for
        acl.aclrtResetDeviceForce(0)
    print(json.dumps({"called": sorted(called), "failures": failures}))
