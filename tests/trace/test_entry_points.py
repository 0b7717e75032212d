"""Every way to launch, through the raw layer, with handles that are older than the trace."""

import struct
from contextlib import ExitStack

import numpy as np
import pytest

import ascendrt as art
from ascendrt import acl, rt

STUB = 0x5700


@pytest.fixture
def cleanup(stream):
    with ExitStack() as stack:
        yield stack.callback
        stream.synchronize()


def launches(trace):
    found = [event for event in trace.events if event.kind == "launch"]
    return [(event.call, event.name, event.blocks, event.nbytes) for event in found]


def test_the_rt_launches(stream, binaries, counter, cleanup):
    data = binaries[0].read_bytes()
    image = rt.rtDevBinary_t(magic=rt.RT_DEV_BINARY_MAGIC_ELF_AIVEC, data=data, length=len(data))
    cleanup(rt.rtDevBinaryUnRegister, registered := rt.rtDevBinaryRegister(image))
    cleanup(rt.rtDevBinaryUnRegister, keyed := rt.rtRegisterAllKernel(image))
    cleanup(rt.rtBinaryUnLoad, loaded := rt.rtBinaryLoad(image))
    rt.rtFunctionRegister(registered, STUB, "a_stub", "bump", 0)
    function = rt.rtBinaryGetFunction(loaded, 3)
    cleanup(rt.rtDestroyLaunchArgs, handle := rt.rtCreateLaunchArgs(8, 8, 1, bytearray(16)))
    rt.rtAppendLaunchAddrInfo(handle, counter.ptr)
    flat = bytearray(struct.pack("QQ", counter.ptr, 0))
    block = rt.rtArgsEx_t(args=flat, argsSize=16)
    names = bytearray(struct.pack("512s16s", bytes(binaries[1]), b"on_cpu"))
    cpu_block = rt.rtAicpuArgsEx_t(args=names, argsSize=528, kernelNameAddrOffset=512)
    with art.trace() as trace:
        rt.rtKernelLaunch(STUB, 1, flat, 16, None, stream.handle)
        rt.rtKernelLaunchWithHandleV2(keyed, 7, 2, block, None, stream.handle)
        rt.rtKernelLaunchWithFlagV2(STUB, 3, block, None, stream.handle, 0)
        rt.rtAicpuKernelLaunchExWithArgs(2, "label", 4, cpu_block, None, stream.handle, 0)
        rt.rtLaunchKernelByFuncHandle(function, 5, handle, stream.handle)
        rt.rtLaunchKernelByFuncHandleV2(function, 6, handle, stream.handle)
    assert launches(trace) == [
        ("rtKernelLaunch", "bump", 1, 16),
        ("rtKernelLaunchWithHandleV2", "keyed_7", 2, 16),
        ("rtKernelLaunchWithFlagV2", "bump", 3, 16),
        ("rtAicpuKernelLaunchExWithArgs", "on_cpu", 4, 528),
        ("rtLaunchKernelByFuncHandle", "keyed_3", 5, 16),
        ("rtLaunchKernelByFuncHandleV2", "keyed_3", 6, 16),
    ]
    assert {(event.stream, event.result) for event in trace.events} == {(stream.handle, 0)}


@pytest.mark.parametrize("suffix", ["", "Impl"])
def test_the_acl_launches(device, stream, binaries, counter, cleanup, suffix):
    data = binaries[0].read_bytes()
    cleanup(acl.aclrtDestroyBinary, image := acl.aclrtCreateBinary(data, len(data)))
    loaded = acl.aclrtBinaryLoad(image) if suffix else acl.aclrtBinaryLoadFromData(data, len(data))
    cleanup(acl.aclrtBinaryUnLoad, loaded)
    bump = acl.aclrtBinaryGetFunction(loaded, "bump")
    keyed = acl.aclrtBinaryGetFunctionByEntry(loaded, 7)
    flat = np.array([counter.ptr, 0], np.uint64)
    on_device = device.to_device(flat)
    handle = acl.aclrtKernelArgsInit(bump)
    acl.aclrtKernelArgsAppend(handle, flat, 8)
    acl.aclrtKernelArgsAppend(handle, flat, 4)
    acl.aclrtKernelArgsFinalize(handle)
    calls = [
        ("aclrtLaunchKernel", bump, 1, on_device.ptr, 16, stream.handle),
        ("aclrtLaunchKernelV2", keyed, 2, on_device.ptr, 16, None, stream.handle),
        ("aclrtLaunchKernelWithConfig", bump, 3, stream.handle, None, handle),
        ("aclrtLaunchKernelWithHostArgs", bump, 4, stream.handle, None, flat, 16),
    ]
    with art.trace() as trace:
        for name, *arguments in calls:
            getattr(acl, name + suffix)(*arguments)
    stream.synchronize()
    assert launches(trace) == [
        (name + suffix, "bump" if function == bump else "keyed_7", blocks, 16)
        for name, function, blocks, *_ in calls
    ]


@pytest.mark.parametrize("device_times", [False, True])
def test_a_refused_launch_has_its_code_and_keeps_its_message(stream, bump, device_times):
    def refused():
        with pytest.raises(art.AscendError) as caught:
            acl.aclrtLaunchKernelWithHostArgs(
                bump.handle, 0, stream.handle, None, bytearray(16), 16
            )
        return str(caught.value)

    untraced, seen = refused(), []
    with art.trace(device_times=device_times, after_launch=seen.append) as trace:
        assert refused() == untraced
        with pytest.raises(art.AscendError):
            rt.rtKernelLaunchWithFlagV2(STUB, 1, None, None, None, 0)
    assert launches(trace) == [
        ("aclrtLaunchKernelWithHostArgs", "bump", 0, 16),
        ("rtKernelLaunchWithFlagV2", "(unknown kernel)", 1, None),
    ]
    assert [event.result for event in trace.events] == [event.result for event in seen]
    assert trace.events[0].result == 107000
    assert "1 refused" in trace.summary()
