"""The raw calls that describe kernels and binaries."""

import ctypes

from ascendrt import acl, rt
from support import raw_launches
from support.graph_cases import Adder
from support.kernels import build_kernels
from support.raw_cases import TO_DEVICE, TO_HOST, case, code_of
from support.raw_launches import read_word, words

INVALID, UNSUPPORTED = 107000, 207000
WITH_VARIABLES = r"""
#include "kernel_operator.h"
__gm__ uint64_t totals[2] = {5, 6};
extern "C" __global__ __aicore__ void fold() { totals[0] += totals[1]; }
"""


@case
def facts_about_kernels(stream):
    add = Adder()
    function = add.function
    assert (acl.aclrtGetFunctionName(function), acl.aclrtFunctionGetBinary(function)) == (
        "add_1",
        add.binary,
    )
    assert code_of(acl.aclrtGetFunctionName, function, 5) == INVALID
    assert [acl.aclrtGetFunctionAttribute(function, item) for item in (1, 2, 3)] == [2, 0, 0]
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
def variables_of_a_binary(stream):
    first, second = (acl.aclrtBinaryLoadFromFile(build_kernels(WITH_VARIABLES)) for _ in range(2))
    address, size = acl.aclrtBinaryGetGlobal(first, "totals")
    assert (size, acl.aclrtPointerGetAttributes(address).location.id) == (16, 0)
    acl.aclrtMemcpy(address + 8, 8, words(10), 8, TO_DEVICE)
    fold = acl.aclrtBinaryGetFunction(first, "fold")
    acl.aclrtLaunchKernelWithHostArgs(fold, 1, stream, None, words(0), 8)
    acl.aclrtSynchronizeStream(stream)
    assert (read_word(address), read_word(acl.aclrtBinaryGetGlobal(second, "totals")[0])) == (15, 5)
    assert code_of(read_word, address + 12) == code_of(acl.aclrtFree, address) == INVALID
    assert code_of(acl.aclrtBinaryGetGlobal, first, "total") == acl.ACL_ERROR_RT_SYMBOL_NOT_FOUND
    for binary in (first, second):
        acl.aclrtBinaryUnLoad(binary)
    assert code_of(acl.aclrtBinaryGetGlobal, first, "totals") != 0


@case
def variables_by_address(stream):
    library = ctypes.CDLL(str(build_kernels(WITH_VARIABLES, options=["-fvisibility=default"])))
    symbol, seen = ctypes.addressof(ctypes.c_char.in_dll(library, "totals")), words(0, 0)
    assert acl.aclrtGetSymbolSize(symbol) == 16
    acl.aclrtMemcpyToSymbol(symbol, words(7), 8, 8, TO_DEVICE)
    acl.aclrtMemcpyFromSymbol(seen, 16, symbol, 16, 0, TO_HOST)
    assert (seen, read_word(acl.aclrtGetSymbolAddress(symbol) + 8)) == (words(5, 7), 7)
    acl.aclrtMemcpyToSymbolAsync(symbol, words(9), 8, 0, acl.ACL_MEMCPY_DEFAULT, stream)
    acl.aclrtMemcpyFromSymbolAsync(seen, 16, symbol, 16, 0, TO_HOST, stream)
    acl.aclrtSynchronizeStream(stream)
    assert seen == words(9, 7)
    for count, offset, kind in ((16, 8, TO_DEVICE), (8, 2**64 - 4, TO_DEVICE), (8, 0, TO_HOST)):
        assert code_of(acl.aclrtMemcpyToSymbol, symbol, seen, count, offset, kind) == 100000
    assert code_of(acl.aclrtMemcpyFromSymbol, seen, 8, symbol, 16, 0, TO_HOST) == 100000
    assert code_of(acl.aclrtMemcpyToSymbol, 1, seen, 0, 0, TO_HOST) == 0
    for wrong in (symbol + 4, id(seen)):
        assert code_of(acl.aclrtGetSymbolSize, wrong) == acl.ACL_ERROR_RT_INVALID_SYMBOL
    acl.aclrtSetDevice(1)
    assert code_of(acl.aclrtGetSymbolSize, symbol) == UNSUPPORTED
    acl.aclrtResetDevice(1)
    acl.aclrtSetDevice(0)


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
