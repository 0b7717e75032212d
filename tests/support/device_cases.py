"""The raw calls that describe devices, and set limits, options and callbacks."""

import ctypes
import os
import tempfile
import threading
from unittest import mock

from ascendrt import acl, rt
from support.graph_cases import Adder, capturing
from support.raw_cases import case, code_of, held, zeroed
from support.raw_launches import read_word

INVALID, ACL_INVALID, UNSUPPORTED = 107000, 100000, 207000


@case
def event_numbers(stream):
    available = acl.aclrtGetEventAvailNum()
    first, second = (acl.aclrtCreateEventWithFlag(acl.ACL_EVENT_SYNC) for _ in range(2))
    assert acl.aclrtGetEventAvailNum() == available - 2
    assert acl.aclrtGetEventId(first) != acl.aclrtGetEventId(second)
    assert code_of(acl.aclrtGetEventId, acl.aclrtCreateEvent()) == 507000


@case
def the_log(stream):
    with (
        tempfile.TemporaryFile() as log,
        mock.patch.dict(os.environ, ASCEND_SLOG_PRINT_TO_STDOUT="1"),
    ):
        original = os.dup(1)
        os.dup2(log.fileno(), 1)
        acl.aclAppLog(acl.ACL_INFO, "main", "a.py", 3, "too quiet")
        acl.aclAppLog(acl.ACL_ERROR, "main", "a.py", 4, "100%s %n")
        os.dup2(original, 1)
        os.close(original)
        log.seek(0)
        assert log.read() == b"[ERROR] APP a.py:4 main: 100%s %n\n"


@case
def capabilities(stream):
    assert [acl.aclGetDeviceCapability(0, item) for item in range(3)] == [24, 48, 192 << 20]
    assert code_of(acl.aclGetDeviceCapability, 9, 0) == ACL_INVALID
    assert acl.aclGetCannAttributeList() == list(map(acl.aclCannAttr, range(3)))
    assert [acl.aclGetCannAttribute(attribute) for attribute in range(3)] == [1, 1, 1]
    chips = ("Ascend910B4", "Ascend310P3")
    assert [acl.aclrtCheckArchCompatibility(chip) for chip in chips] == [1, 0]
    assert code_of(acl.aclrtCheckArchCompatibility, "Ascend1") == INVALID
    assert [acl.aclrtGetDeviceCapability(0, feature) for feature in (1, 21)] == [1, 0]
    assert [rt.rtGetDeviceInfo(0, module, 3) for module in (4, 7)] == [24, 48]
    assert acl.aclrtQueryDeviceStatus(0) is acl.ACL_RT_DEVICE_STATUS_NORMAL
    assert [acl.aclrtGetPrimaryCtxState(index) for index in (0, 1)] == [1, 0]
    assert [code_of(acl.aclrtSetTsDevice, number) for number in (1, 2)] == [0, ACL_INVALID]
    operations = [acl.ACL_RT_ATOMIC_OPERATION_CAS, acl.ACL_RT_ATOMIC_OPERATION_DMA_MAX]
    assert acl.aclrtDeviceGetHostAtomicCapabilities(operations, 2, 0) == [0, 0]
    assert acl.aclrtDeviceGetP2PAtomicCapabilities(operations, 2, 0, 1) == [0, 57]


@case
def names_of_devices(stream):
    assert acl.aclrtDeviceGetUuid(0) != acl.aclrtDeviceGetUuid(1) == acl.aclrtDeviceGetUuid(1)
    assert acl.aclrtDeviceGetByPCIBusId(acl.aclrtDeviceGetPCIBusId(1, 13)) == 1
    assert code_of(acl.aclrtDeviceGetPCIBusId, 1, 12) == INVALID
    for way in (
        "LogicDevIdByPhy",
        "PhyDevIdByLogic",
        "PhyDevIdByUser",
        "UserDevIdByLogic",
        "UserDevIdByPhy",
    ):
        convert = getattr(acl, f"aclrtGet{way}DevId")
        assert (convert(1), code_of(convert, 2)) == (1, 107001)
    assert acl.aclrtGetDevicesTopo(0, 1) == 1 << rt.rtGetPairDevicesInfo(0, 1, 0) == 1
    assert acl.aclrtDevicePeerAccessStatus(0, 1) == 0
    acl.aclrtDeviceEnablePeerAccess(1, 0)
    assert (acl.aclrtDevicePeerAccessStatus(0, 1), acl.aclrtDevicePeerAccessStatus(1, 0)) == (1, 0)


@case
def core_limits(stream):
    def vector_cores():
        own = acl.aclrtGetStreamResLimit(stream, 1)
        return acl.aclrtGetDeviceResLimit(0, 1), own, acl.aclrtGetResInCurrentThread(1)

    assert code_of(acl.aclrtSetDeviceResLimit, 0, 1, 49) == INVALID
    assert code_of(acl.aclrtSetDeviceResLimit, 1, 1, 8) == 507033
    acl.aclrtSetDeviceResLimit(0, 1, 8)
    assert vector_cores() == (8, 8, 8)
    acl.aclrtSetStreamResLimit(stream, 1, 16)
    assert vector_cores() == (8, 16, 8)
    acl.aclrtUseStreamResInCurrentThread(stream)
    acl.aclrtUnuseStreamResInCurrentThread(None)
    assert vector_cores() == (8, 16, 16)
    acl.aclrtUnuseStreamResInCurrentThread(stream)
    acl.aclrtResetDeviceResLimit(0)
    assert vector_cores() == (48, 16, 48)
    acl.aclrtResetStreamResLimit(stream)
    assert vector_cores() == (48, 48, 48)


@case
def options(stream):
    stack = acl.ACL_RT_DEV_LIMIT_SIMD_STACK_SIZE
    acl.aclrtDeviceSetLimit(stack, 33 << 10)
    assert (acl.aclrtDeviceGetLimit(stack), code_of(acl.aclrtDeviceGetLimit, 0)) == (
        48 << 10,
        207000,
    )
    acl.aclrtSetSysParamOpt(acl.ACL_OPT_DETERMINISTIC, 3)
    assert (acl.aclrtGetSysParamOpt(0), code_of(acl.aclrtCtxGetSysParamOpt, 0)) == (3, 107021)
    acl.aclrtCtxSetSysParamOpt(1, 1)
    assert (acl.aclrtCtxGetSysParamOpt(1), code_of(acl.aclrtCtxSetSysParamOpt, 1, 2)) == (
        1,
        INVALID,
    )
    acl.aclrtSetOpExecuteTimeOutWithMs(5000)
    assert acl.aclrtGetOpExecuteTimeout() == -(2 * acl.aclrtGetOpTimeOutInterval() // -1000) == 8590
    acl.aclrtSetOpExecuteTimeOutWithMs(0)


@case
def stream_queries_and_stops(stream):
    available = acl.aclrtGetStreamAvailableNum()
    other = acl.aclrtCreateStreamWithConfig(3, acl.ACL_STREAM_FAST_SYNC)
    assert (acl.aclrtStreamGetPriority(other), acl.aclrtStreamGetFlags(other)) == (3, 2)
    assert acl.aclrtGetStreamAvailableNum() == available - 1
    word = zeroed()
    acl.aclrtValueWait(word, 9, acl.ACL_STREAM_WAIT_VALUE_EQ, stream)
    acl.aclrtValueWrite(word, 4, 0, stream)
    acl.aclrtStreamStop(stream)
    acl.aclrtSynchronizeStream(stream)
    assert (read_word(word), code_of(acl.aclrtStreamStop, None)) == (4, INVALID)


@case
def aborting_a_device(stream):
    word, seen = zeroed(), []

    def note(device, stage, timeout, payload):
        seen.append((device, stage, timeout, payload, code_of(read_word, word)))

    acl.aclrtSetDeviceTaskAbortCallback("mine", note, "payload")
    acl.aclrtValueWait(word, 9, acl.ACL_STREAM_WAIT_VALUE_EQ, stream)
    acl.aclrtValueWrite(word, 4, 0, stream)
    acl.aclrtDeviceTaskAbort(0, 60_000)
    acl.aclrtSetDeviceTaskAbortCallback("mine", None)
    assert seen == [(0, stage, 60_000, "payload", 107022) for stage in (0, 1)]
    acl.aclrtValueWrite(word + 8, 5, 0, stream)
    acl.aclrtSynchronizeStream(stream)
    assert (read_word(word), read_word(word + 8)) == (0, 5)


@case
def state_callbacks(stream):
    seen = []

    def note(thing, state, kind):
        seen.append((kind, thing, int(state)))

    acl.aclrtRegStreamStateCallback("mine", note, "stream")
    acl.aclrtRegDeviceStateCallback("mine", note, "device")
    assert code_of(acl.aclrtRegDeviceStateCallback, "mine", note) == INVALID
    acl.aclrtSetDevice(1)
    default, made = acl.aclrtCtxGetCurrentDefaultStream(), acl.aclrtCreateStream()
    acl.aclrtDestroyStream(made)
    acl.aclrtResetDevice(1)
    acl.aclrtRegStreamStateCallback("mine", None)
    acl.aclrtRegDeviceStateCallback("mine", None)
    acl.aclrtSetDevice(0)
    setting = [("device", 1, 0), ("stream", default, 1), ("device", 1, 1)]
    resetting = [("device", 1, 2), ("stream", default, 2), ("device", 1, 3)]
    assert seen == [*setting, ("stream", made, 1), ("stream", made, 2), *resetting]


@case
def init_callbacks(stream):
    seen = []

    def note(*arguments):
        seen.append(arguments)

    acl.aclInitCallbackRegister(acl.ACL_REG_TYPE_ACL_DVPP, note, "early")
    assert code_of(acl.aclInitCallbackRegister, acl.ACL_REG_TYPE_ACL_DVPP, print) == 500000
    acl.aclFinalizeCallbackRegister(acl.ACL_REG_TYPE_OTHER, note, "end")
    acl.aclInit()
    acl.aclInitCallbackRegister(acl.ACL_REG_TYPE_OTHER, note, "late")
    acl.aclFinalize()
    assert seen == [("", 0, "early"), ("", 0, "late"), ("end",)]
    for kind in (acl.ACL_REG_TYPE_ACL_DVPP, acl.ACL_REG_TYPE_OTHER):
        acl.aclInitCallbackUnRegister(kind, note)
    assert [code_of(acl.aclFinalizeCallbackUnRegister, 65535, note) for _ in range(2)] == [
        0,
        500000,
    ]
    assert [code_of(acl.aclrtSnapShotCallbackRegister, 0, note) for _ in range(2)] == [0, 507913]
    assert [code_of(acl.aclrtSnapShotCallbackUnregister, 0, note) for _ in range(2)] == [0, INVALID]


@case
def exception_callbacks(stream):
    add, seen, infos = Adder(), [], []

    def note(info):
        infos.append(info)
        address, size = acl.aclrtGetArgsFromExceptionInfo(info)
        parts = ("TaskId", "StreamId", "ThreadId", "DeviceId", "ErrorCode", "FuncHandle")
        facts = [getattr(acl, f"aclrtGet{part}FromExceptionInfo")(info) for part in parts]
        seen.append((*facts, ctypes.c_uint64.from_address(address).value, size))

    def in_thread():
        acl.aclrtSetDevice(0)
        add(stream, 1)

    acl.aclrtSetExceptionInfoCallback(note)
    acl.aclrtExceptionInfoCallbackRegister(note)
    acl.aclrtBinarySetExceptionCallback(
        add.binary, lambda info, payload: seen.append(payload), "own"
    )
    with held(stream):
        add(stream, 1, word=8)
        task = acl.aclrtGetThreadLastTaskId()
        (thread := threading.Thread(target=in_thread)).start()
        thread.join()
    assert code_of(acl.aclrtSynchronizeStream, stream) == 507035
    facts = (
        task,
        acl.aclrtStreamGetId(stream),
        threading.get_native_id(),
        0,
        507035,
        add.function,
        8,
        24,
    )
    assert seen == [facts, facts, "own"]
    for part in ("TaskId", "StreamId", "ThreadId", "DeviceId", "ErrorCode"):
        assert getattr(acl, f"aclrtGet{part}FromExceptionInfo")(infos[0]) == 0xFFFFFFFF
    for getter in (acl.aclrtGetArgsFromExceptionInfo, acl.aclrtGetFuncHandleFromExceptionInfo):
        assert code_of(getter, infos[0]) == INVALID
    acl.aclrtSetExceptionInfoCallback(None)
    acl.aclrtExceptionInfoCallbackUnregister(note)
    add(stream, 1, word=8)
    assert (code_of(acl.aclrtSynchronizeStream, stream), seen[3:]) == (507035, ["own"])


@case
def overflow_status(stream):
    status = zeroed(128)
    acl.aclrtMemset(status, 128, 1, 128)
    acl.aclrtResetFloatOverflowStatus(stream)
    acl.aclrtNpuClearFloatOverFlowStatus(0, stream)
    acl.aclrtGetFloatOverflowStatus(status, 64, stream)
    acl.aclrtNpuGetFloatOverFlowStatus(status + 64, 64, 0, stream)
    acl.aclrtSynchronizeStream(stream)
    assert (
        read_word(status)
        == read_word(status + 64)
        == read_word(acl.aclrtCtxGetFloatOverflowAddr())
        == 0
    )
    with capturing(stream) as graph:
        assert code_of(acl.aclrtResetFloatOverflowStatus, stream) == 107027
    acl.aclmdlRIDestroy(graph)


@case
def placeholders(stream):
    assert acl.aclrtGetMemUceInfo(0, 4) == []
    assert [code_of(acl.aclrtMemUceRepair, at, [acl.aclrtMemUceInfo()], 1) for at in (0, 9)] == [
        0,
        107001,
    ]
    assert [code_of(acl.aclrtRepairError, 0, info) for info in (acl.aclrtErrorInfo(), None)] == [
        0,
        100000,
    ]
    assert acl.aclrtGetDeviceUtilizationRate(0) == acl.aclrtUtilizationInfo(0, 0, 0, -1)
    assert [code_of(acl.aclrtProfTrace, bytes(19), size, stream) for size in (18, 19)] == [
        0,
        INVALID,
    ]
    acl.aclmdlInitDump()
    assert [code_of(acl.aclmdlSetDump, path) for path in (__file__, "missing")] == [0, 100003]
    assert [code_of(acl.aclmdlFinalizeDump) for _ in range(2)] == [0, 100045]
