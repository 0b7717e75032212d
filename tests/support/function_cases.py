"""The raw calls that describe kernels and binaries."""

import ctypes

from ascendrt import acl, rt
from support import raw_launches
from support.graph_cases import Adder
from support.raw_cases import case, code_of
from support.raw_launches import read_word, words

INVALID, UNSUPPORTED = 107000, 207000


@case
def facts_about_kernels(stream):
    add = Adder()
    function = add.function
    assert (acl.aclrtGetFunctionName(function), acl.aclrtFunctionGetBinary(function)) == (
        "add_1",
        add.binary,
    )
    assert code_of(acl.aclrtGetFunctionName, function, 5) == INVALID
    assert [acl.aclrtGetFunctionAttribute(function, item) for item in (1, 2, 3)] == [2, 1, 0]
    assert acl.aclrtFunctionGetParamCount(function) == 2
    assert acl.aclrtFunctionGetParamInfo(function, 1) == (8, 8)
    assert code_of(acl.aclrtFunctionGetParamInfo, function, 2) == INVALID
    assert acl.aclrtFunctionGetAvailDynUbufPerBlock(function, 0) == 0
    (cube, vector), (start, size) = (
        acl.aclrtGetFunctionAddr(function),
        acl.aclrtBinaryGetDevAddress(add.binary),
    )
    assert (cube, acl.aclrtGetFunctionSize(function)) == (0, (0, size))
    assert start <= vector < start + size
    on_cpu = acl.aclrtBinaryLoadFromFile(raw_launches.binaries()[1])
    entry = acl.aclrtRegisterCpuFunc(on_cpu, "add_on_cpu", "Add")
    assert (
        acl.aclrtGetFunctionAttribute(entry, 1),
        code_of(acl.aclrtFunctionGetParamCount, entry),
    ) == (100, UNSUPPORTED)
    assert code_of(acl.aclrtRegisterCpuFunc, add.binary, "add_1", "Add") == INVALID
    acl.aclrtBinaryUnLoad(on_cpu)


@case
def finding_kernels(stream):
    image = raw_launches.binaries()[0].read_bytes()
    binary = rt.rtBinaryLoadWithoutTilingKey(image, len(image))
    function = rt.rtBinaryGetFunctionByName(binary, "add_2")
    rt.rtFunctionRegister(binary, 0x6100, "a name", "add_2", 0)
    assert (rt.rtGetFunctionByName("a name"), acl.aclrtGetFuncBySymbol(0x6100)) == (
        0x6100,
        function,
    )
    rt.rtQueryFunctionRegistered("a name")
    rt.rtBinaryUnLoad(binary)
    assert code_of(rt.rtQueryFunctionRegistered, "a name") == 507027
    assert code_of(acl.aclrtGetFuncBySymbol, 0x6100) == 107044


@case
def arguments_in_the_callers_memory(stream):
    add, amount = Adder(), Adder().counter
    acl.aclrtValueWrite(amount, 6, 0, stream)
    block = bytearray(acl.aclrtKernelArgsGetMemSize(add.function, 16))
    room = ctypes.create_string_buffer(acl.aclrtKernelArgsGetHandleMemSize(add.function))
    acl.aclrtKernelArgsInitByUserMem(
        add.function, handle := ctypes.addressof(room), block, len(block)
    )
    for address in (add.counter, amount):
        acl.aclrtKernelArgsAppend(handle, words(address), 8)
    assert code_of(acl.aclrtKernelArgsAppend, handle, bytes(96), 96) == INVALID
    acl.aclrtKernelArgsFinalize(handle)
    acl.aclrtLaunchKernelWithConfig(add.function, 1, stream, None, handle)
    acl.aclrtSynchronizeStream(stream)
    assert (len(block), block[:16], read_word(add.counter)) == (96, words(add.counter, amount), 6)
