"""The raw calls that update, steer, build and inspect graphs."""

import ctypes
import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from ascendrt import AscendError, acl
from support import raw_launches
from support.compute_cases import UNIFORM, download, random_task, upload
from support.peer import write_word
from support.raw_cases import case, code_of, held, is_busy, zeroed
from support.raw_launches import read_word, words

INVALID, UNSUPPORTED, INTERNAL = 107000, 207000, 507000
RELAXED, SLEEPS = acl.ACL_MODEL_RI_CAPTURE_MODE_RELAXED, 0x7FFFFFFF


class Adder:
    """Launches that add a number to a device word."""

    def __init__(self):
        self.binary = acl.aclrtBinaryLoadFromFile(raw_launches.binaries()[0])
        self.function = acl.aclrtBinaryGetFunction(self.binary, "add_1")
        self.counter = zeroed()

    def __call__(self, stream, amount, word=None):
        block = words(word or self.counter, 0, amount % 2**64)
        place = [acl.aclrtPlaceHolderInfo(8, 16)]
        acl.aclrtLaunchKernelWithHostArgs(self.function, 1, stream, None, block, 24, place, 1)

    def run(self, graph, stream):
        """Gives what one replay adds."""
        write_word(self.counter, 0)
        acl.aclmdlRIExecuteAsync(graph, stream)
        acl.aclrtSynchronizeStream(stream)
        return read_word(self.counter)


@contextmanager
def capturing(stream, body=None):
    if body is None:
        acl.aclmdlRICaptureBegin(stream, RELAXED)
    else:
        acl.aclmdlRICaptureToModelRIBegin(stream, body, RELAXED)
    yield acl.aclmdlRICaptureGetInfo(stream)[1]
    acl.aclmdlRICaptureEnd(stream)


@case
def task_groups(stream):
    add, updater = Adder(), acl.aclrtCreateStream()
    released = acl.aclrtCreateEventWithFlag(acl.ACL_EVENT_EXTERNAL)
    assert code_of(acl.aclmdlRICaptureTaskGrpBegin, stream) == 107029
    with capturing(stream) as graph:
        add(stream, 1)
        acl.aclrtStreamWaitEvent(stream, released)
        acl.aclrtResetEvent(released, stream)
        assert code_of(acl.aclmdlRICaptureTaskGrpEnd, stream) == 107033
        acl.aclmdlRICaptureTaskGrpBegin(stream)
        assert code_of(acl.aclmdlRICaptureTaskGrpBegin, stream) == 107033
        add(stream, 10)
        group = acl.aclmdlRICaptureTaskGrpEnd(stream)
    for amount in (200, 3000):  # Each replay is under way before its update is made.
        write_word(add.counter, 0)
        acl.aclmdlRIExecuteAsync(graph, stream)
        acl.aclmdlRICaptureTaskUpdateBegin(updater, group)
        assert code_of(acl.aclmdlRICaptureTaskUpdateBegin, updater, group) == 107033
        assert code_of(acl.aclrtMemsetAsync, add.counter, 8, 0, 8, updater) == 507009
        add(updater, amount)
        assert code_of(add, updater, 5) == INTERNAL
        acl.aclmdlRICaptureTaskUpdateEnd(updater)
        acl.aclrtRecordEvent(released, updater)
        acl.aclrtSynchronizeStream(stream)
        assert read_word(add.counter) == 1 + amount
    acl.aclmdlRICaptureTaskUpdateBegin(updater, group)
    assert code_of(acl.aclmdlRICaptureTaskUpdateEnd, updater) == INTERNAL
    acl.aclmdlRIDestroy(graph)
    assert code_of(acl.aclmdlRICaptureTaskUpdateBegin, updater, group) == 107017


@case
def external_events(stream):
    add, other = Adder(), acl.aclrtCreateStream()
    before, after = (acl.aclrtCreateEventExWithFlag(acl.ACL_EVENT_SYNC) for _ in range(2))
    assert code_of(acl.aclrtRecordEventWithFlag, after, stream, 1) == 107029
    with capturing(stream) as graph:
        assert code_of(acl.aclrtRecordEventWithFlag, acl.aclrtCreateEvent(), stream, 1) == 207000
        acl.aclrtStreamWaitEventWithFlag(stream, before, 0, 1)
        add(stream, 1)
        acl.aclrtRecordEventWithFlag(after, stream, 1)
        assert code_of(acl.aclrtRecordEventWithFlag, after, stream, 1) == INVALID
    assert code_of(acl.aclrtRecordEventWithFlag, after, other, 0) == INVALID
    assert add.run(graph, stream) == 1  # With no record to wait for.
    for aborted in (True, False):
        with held(other):
            acl.aclrtRecordEventWithFlag(before, other, 0)
            acl.aclmdlRIExecuteAsync(graph, stream)
            assert code_of(acl.aclrtSynchronizeEventWithTimeout, after, 5) == 507047
            if aborted:
                acl.aclrtStreamAbort(stream)
        acl.aclrtStreamWaitEventWithFlag(other, after, 0, 0)
        acl.aclrtSynchronizeStream(other)
        assert read_word(add.counter) == 2 - aborted
    acl.aclmdlRIDestroy(graph)


def conditional(stream, graph, kind, count, default=None):
    """Gives the address of its value, and its bodies."""
    handle = acl.aclmdlRICondHandleCreate(graph, default or 0, default is not None)
    bodies = np.zeros(count, np.uint64)
    task = acl.aclmdlRICondTaskParams(handle, kind, modelRIArray=bodies)
    acl.aclmdlRIAddCondTask(task, stream, 0)
    made = bodies.tolist()
    assert code_of(acl.aclmdlRIAddCondTask, task, stream, 0) == INVALID
    return acl.aclmdlRICondHandleGetCondPtr(handle), made


@case
def conditionals(stream):
    add, outer, inner = Adder(), acl.aclrtCreateStream(), acl.aclrtCreateStream()
    with capturing(stream) as graph:
        rounds, [loop] = conditional(stream, graph, acl.ACL_MODEL_RI_COND_TYPE_WHILE, 1, default=3)
        with capturing(outer, loop):
            add(outer, -1, rounds)
            test, sides = conditional(outer, loop, acl.ACL_MODEL_RI_COND_TYPE_IF, 2)
            for side, amount in zip(sides, (10, 100), strict=True):
                with capturing(inner, side):
                    add(inner, amount)
        index, arms = conditional(stream, graph, acl.ACL_MODEL_RI_COND_TYPE_SWITCH, 3)
        for arm in arms:
            with capturing(inner, arm):
                if arm == arms[2]:
                    add(inner, 1000)
        assert code_of(conditional, stream, graph, acl.ACL_MODEL_RI_COND_TYPE_WHILE, 2) == INVALID
        add(stream, 1)
    for chosen, arm, expected in ((0, 0, 301), (7, 2, 1031), (1, 3, 31)):
        write_word(test, chosen)
        write_word(index, arm)
        assert add.run(graph, stream) == expected
    assert code_of(acl.aclmdlRIDestroy, loop) == UNSUPPORTED
    assert code_of(acl.aclmdlRICaptureToModelRIBegin, inner, graph, RELAXED) == INVALID
    acl.aclmdlRIDestroy(graph)
    assert code_of(acl.aclmdlRIGetId, loop) == 107017


@case
def a_body_that_was_not_captured(stream):
    with pytest.raises(AscendError) as caught, capturing(stream) as graph:
        conditional(stream, graph, acl.ACL_MODEL_RI_COND_TYPE_IF, 1)
    assert caught.value.code == acl.ACL_ERROR_RT_SUB_ACLGRAPH_IS_CAPTURING
    assert acl.aclmdlRICaptureGetInfo(stream)[0] is acl.ACL_MODEL_RI_CAPTURE_STATUS_NONE


def bound_streams(*flags):
    graph = acl.aclmdlRIBuildBegin(0)
    streams = [acl.aclrtCreateStreamWithConfig(0, acl.ACL_STREAM_PERSISTENT) for _ in flags]
    for stream, flag in zip(streams, flags, strict=True):
        acl.aclmdlRIBindStream(graph, stream, flag)
    return graph, *streams


@case
def stream_switches(stream):
    add, left, right = Adder(), zeroed(), zeroed()
    graph, head, taken, last = bound_streams(0, SLEEPS, SLEEPS)
    assert code_of(acl.aclmdlRIBindStream, graph, stream, 0) == INVALID
    assert code_of(acl.aclmdlRIBindStream, graph, head, 0) == 107005
    assert code_of(acl.aclrtRecordEvent, acl.aclrtCreateEvent(), head) == UNSUPPORTED
    acl.aclrtSwitchStream(left, acl.ACL_RT_LESS, right, acl.ACL_RT_SWITCH_INT32, taken, None, head)
    acl.aclrtCmoSetDesc(descriptor := zeroed(), left, 8)
    acl.aclrtCmoAsyncWithDesc(descriptor, acl.ACL_RT_CMO_TYPE_PREFETCH, taken)
    for branch, amount in ((head, 10), (taken, 100)):
        add(branch, amount)
        acl.aclrtActiveStream(last, branch)
    add(last, 1)
    assert code_of(acl.aclmdlRIBuildEnd, graph) == 507011
    acl.aclmdlRIEndTask(graph, last)
    acl.aclmdlRIBuildEnd(graph)
    assert add.run(graph, stream) == 11
    write_word(left, 0xFFFFFFFF)
    assert add.run(graph, stream) == 101
    acl.aclrtPersistentTaskClean(taken)
    assert code_of(add.run, graph, stream) == 507011  # Nothing leads to the end now.
    assert code_of(acl.aclrtDestroyStream, head) == 107005
    for each in (head, taken, last):
        acl.aclmdlRIUnbindStream(graph, each)
        acl.aclrtDestroyStream(each)
    acl.aclmdlRIDestroy(graph)


@case
def labels(stream):
    add, index, (graph, head, tail) = Adder(), zeroed(), bound_streams(0, SLEEPS)
    leave, again = acl.aclrtCreateLabel(), acl.aclrtCreateLabel()
    assert code_of(acl.aclrtSetLabel, again, head) == INTERNAL
    listed = acl.aclrtCreateLabelList([leave, again], 2)
    assert code_of(acl.aclrtCreateLabelList, [leave], 1) == INTERNAL
    acl.aclrtSetLabel(again, head)
    add(head, 10)
    add(head, -1, index)
    acl.aclrtSwitchLabelByIndex(index, 2, listed, head)
    acl.aclrtSetLabel(leave, tail)
    add(tail, 1)
    acl.aclmdlRIEndTask(graph, tail)
    acl.aclmdlRIBuildEnd(graph)
    acl.aclrtDestroyLabelList(listed)
    acl.aclrtDestroyLabel(again)
    write_word(index, 4)
    assert add.run(graph, stream) == 41
    acl.aclmdlRIExecuteAsync(graph, stream)  # From 0, the index takes 2**32 rounds.
    assert is_busy(stream)
    acl.aclmdlRIAbort(graph)
    assert code_of(acl.aclrtSynchronizeStream, stream) == 507023
    write_word(index, 1)
    assert add.run(graph, stream) == 11
    acl.aclmdlRIDestroy(graph)


@case
def updating_stored_tasks(stream):
    add, result, (graph, first, second) = Adder(), zeroed(), bound_streams(0, SLEEPS)
    add(second, 2)
    kernel_id = acl.aclrtGetThreadLastTaskId()
    acl.aclrtRandomNumAsync(random_task(UNIFORM, np.int32([5, 6]), result, 2), second)
    random_id = acl.aclrtGetThreadLastTaskId()
    acl.aclmdlRIEndTask(graph, second)
    info = acl.aclrtTaskUpdateInfo(acl.ACL_RT_UPDATE_AIC_AIV_TASK)
    info.val.aicAivTaskAttr = acl.aclrtAicAivTaskUpdateAttr(
        add.binary, upload(words(2)), upload(words(1))
    )
    assert code_of(acl.aclrtTaskUpdateAsync, second, kernel_id, info, stream) == 107005
    acl.aclrtTaskUpdateAsync(second, kernel_id, info, first)
    acl.aclrtActiveStream(second, first)
    acl.aclmdlRIBuildEnd(graph)
    assert (add.run(graph, stream), download(result, np.int32, 2).tolist()) == (2000, [5, 5])
    source = upload(random_task(UNIFORM, np.int32([8, 9]), result, 1))
    info = acl.aclrtTaskUpdateInfo(acl.ACL_RT_UPDATE_RANDOM_TASK)
    info.val.randomTaskAttr = acl.aclrtRandomTaskUpdateAttr(source, 104)
    acl.aclrtTaskUpdateAsync(second, random_id, info, stream)
    assert (add.run(graph, stream), download(result, np.int32, 2).tolist()) == (2000, [8, 5])
    acl.aclmdlRIDestroy(graph)


@case
def changing_tasks(stream):
    add, word = Adder(), zeroed()
    with capturing(stream) as graph:
        add(stream, 1)
        assert code_of(acl.aclrtCacheLastTaskOpInfo, b"op", 2) == INTERNAL
        switch = acl.aclrtStreamAttrValue(cacheOpInfoSwitch=1)
        acl.aclrtSetStreamAttribute(stream, acl.ACL_STREAM_ATTR_CACHE_OP_INFO, switch)
        acl.aclrtCacheLastTaskOpInfo(b"op", 2)
        acl.aclrtValueWrite(word, 5, 0, stream)
        acl.aclrtMemsetAsync(word + 8, 8, 0, 8, stream)
    assert acl.aclmdlRIGetStreams(graph) == ([], 1)
    [listed], _ = acl.aclmdlRIGetStreams(graph, 4)
    assert code_of(acl.aclmdlRIGetTasksByStream, listed, 2) == 107039
    assert code_of(acl.aclmdlRIGetTasksByStream, stream) == INVALID
    launch, write, fill = tasks = acl.aclmdlRIGetTasksByStream(listed, 3)[0]
    assert [acl.aclmdlRITaskGetType(task) for task in tasks] == [1, 5, 0]
    assert [acl.aclmdlRITaskGetSeqId(task) for task in tasks] == [0, 1, 2]
    limit = acl.aclmdlRIKernelTaskGetAttribute(launch, acl.ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT)
    assert limit.timeout == acl.aclrtGetOpExecuteTimeout() // 1000
    params = acl.aclmdlRITaskGetParams(launch)
    assert ctypes.string_at(params.opInfoPtr, params.opInfoSize) == b"op"
    kernel = params.kernelTaskParams
    assert (kernel.funcHandle, read_word(kernel.args)) == (add.function, add.counter)
    block = np.uint64([add.counter, upload(words(7))])
    kernel.args, kernel.argsSize, kernel.isHostArgs, kernel.numBlocks = block.ctypes.data, 16, 1, 1
    acl.aclmdlRITaskSetParams(launch, params)
    acl.aclmdlRITaskDisable(write)
    assert code_of(add.run, graph, stream) == 507011
    acl.aclmdlRIUpdate(graph)
    assert (add.run(graph, stream), read_word(word)) == (7, 0)
    params = acl.aclmdlRITaskGetParams(write)
    params.valueWriteTaskParams.value += 1
    acl.aclmdlRITaskSetParams(write, params)
    acl.aclmdlRIUpdate(graph)
    assert (add.run(graph, stream), read_word(word)) == (7, 6)
    assert code_of(acl.aclmdlRITaskDisable, fill) == INVALID
    assert code_of(acl.aclmdlRIUpdate, graph) == 107040
    acl.aclmdlRIDestroy(graph)
    assert code_of(acl.aclmdlRITaskGetType, launch) == 107017


@case
def describing_graphs(stream):
    add, kept, dropped = Adder(), [], []
    with capturing(stream) as graph:
        add(stream, 1)
        acl.aclrtCacheLastTaskExtendInfo(b'{"a":\n1}', 8)
    with capturing(stream) as other:
        assert acl.aclmdlRIGetId(graph) != acl.aclmdlRIGetId(other)
    assert acl.aclmdlRIGetName(graph) == ""
    acl.aclmdlRISetName(graph, "n" * 512)
    assert (acl.aclmdlRIGetName(graph), code_of(acl.aclmdlRIGetName, graph, 512)) == (
        "n" * 512,
        INTERNAL,
    )
    with tempfile.TemporaryDirectory() as folder:
        acl.aclmdlRIDebugJsonPrint(graph, path := Path(folder, "graph.json"), 1)
        [event] = json.loads(path.read_text())
    assert (event["name"], event["args"]["ExtendInfo"]) == ("add_1", '{"a":\n1}')
    assert bytes.fromhex(event["args"]["Kernel Args"])[:8] == words(add.counter)
    acl.aclmdlRIDebugPrint(graph)

    def drop(payload):
        dropped.append(payload)

    acl.aclmdlRIDestroyRegisterCallback(graph, kept.append, "payload")
    acl.aclmdlRIDestroyRegisterCallback(graph, drop)
    assert code_of(acl.aclmdlRIDestroyRegisterCallback, graph, drop) == INVALID
    acl.aclmdlRIDestroyUnregisterCallback(graph, drop)
    for each in (graph, other):
        acl.aclmdlRIDestroy(each)
    assert (kept, dropped, code_of(acl.aclmdlRIDebugPrint, graph)) == (["payload"], [], 107017)
