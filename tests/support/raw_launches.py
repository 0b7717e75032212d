"""Every launch entry point, set up through the raw layer to add to one counter."""

import ctypes
import struct
from contextlib import ExitStack, contextmanager
from functools import partial

from ascendrt import acl, rt
from support.kernels import build_kernels

VECTOR = r"""
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void add(__gm__ uint64_t* counter, __gm__ uint64_t* amount) {
    if (TILING_KEY_IS(1)) {
        *counter += *amount;
    } else if (TILING_KEY_IS(2)) {
        *counter += 1000 * *amount;
    }
}
"""
AICPU = r"""
#include <stdint.h>
extern "C" uint32_t add_on_cpu(uint64_t* counter, uint64_t* amount) {
    *counter += *amount;
    return 0;
}
"""
TEN_WAYS = (
    "rtKernelLaunch",
    "rtKernelLaunchWithHandleV2",
    "rtKernelLaunchWithFlagV2",
    "rtAicpuKernelLaunchExWithArgs",
    "rtLaunchKernelByFuncHandle",
    "rtLaunchKernelByFuncHandleV2",
    "aclrtLaunchKernel",
    "aclrtLaunchKernelV2",
    "aclrtLaunchKernelWithConfig",
    "aclrtLaunchKernelWithHostArgs",
)
WAYS = (
    *TEN_WAYS,
    *(f"{way}Impl" for way in TEN_WAYS[6:]),
    "aclrtLaunchKernelWithArgsArray",
    "rtKernelLaunchWithFlag",
    "rtKernelLaunchWithHandle",
    "rtLaunchKernelByFuncHandleV3",
)
STUB = 0x5100  # any address will do


def binaries():
    return build_kernels(VECTOR), build_kernels(AICPU, core="aicpu")


def words(*numbers):
    return bytearray(struct.pack(f"{len(numbers)}Q", *numbers))


def read_word(address):
    word = words(0)
    acl.aclrtMemcpy(word, 8, address, 8, acl.ACL_MEMCPY_DEVICE_TO_HOST)
    return struct.unpack("Q", word)[0]


def describe(image, magic=rt.RT_DEV_BINARY_MAGIC_ELF_AIVEC):
    return rt.rtDevBinary_t(magic=magic, data=image)


class Launcher:
    """`ways[name]()` adds `amount` to the device word at `counter`, on `stream`."""

    def __init__(self, cleanup, stream, amount):
        self._cleanup, self.stream, self.amount = cleanup, stream, amount
        self.vector, self.aicpu = binaries()
        self.counter = self._upload(words(0))
        self._pointers = words(self.counter, self._upload(words(amount)))
        self._arguments = {**self._acl_ways(), **self._registered_ways(), **self._handle_ways()}
        self._arguments["rtAicpuKernelLaunchExWithArgs"] = self._aicpu_way()
        self.ways = {name: partial(self.entry(name), *self._arguments[name]) for name in WAYS}

    @staticmethod
    def entry(name):
        return getattr(rt if name.startswith("rt") else acl, name)

    def launch(self, name):
        self.entry(name)(*self._arguments[name])

    def total(self):
        acl.aclrtSynchronizeStream(self.stream)
        return read_word(self.counter)

    def _until_the_end(self, release, handle):
        self._cleanup.callback(lambda: release(handle))
        return handle

    def _upload(self, data):
        address = acl.aclrtMalloc(len(data), acl.ACL_MEM_MALLOC_HUGE_FIRST)
        acl.aclrtMemcpy(address, len(data), data, len(data), acl.ACL_MEMCPY_HOST_TO_DEVICE)
        return self._until_the_end(acl.aclrtFree, address)

    def _with_inline_amount(self):
        """The second pointer is to be patched, to point at the word at offset 16."""
        return words(self.counter, 0, self.amount)

    def _acl_ways(self):
        binary = self._until_the_end(
            acl.aclrtBinaryUnLoad, acl.aclrtBinaryLoadFromFile(self.vector)
        )
        self.function = function = acl.aclrtBinaryGetFunction(binary, "add_1")
        seconds = acl.aclrtLaunchKernelAttrValue(timeout=600)
        cfg = acl.aclrtLaunchKernelCfg(
            [acl.aclrtLaunchKernelAttr(acl.ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT, seconds)]
        )
        listed = acl.aclrtKernelArgsInit(function)
        first = acl.aclrtKernelArgsAppend(listed, words(0), 8)
        placeholder = acl.aclrtKernelArgsAppendPlaceHolder(listed)
        room = acl.aclrtKernelArgsGetPlaceHolderBuffer(listed, placeholder, 8)
        ctypes.c_uint64.from_address(room).value = self.amount
        acl.aclrtKernelArgsParaUpdate(listed, first, ctypes.c_void_p(self.counter), 8)
        acl.aclrtKernelArgsFinalize(listed)
        on_device, stream = self._upload(self._pointers), self.stream
        patched = (self._with_inline_amount(), 24, acl.aclrtPlaceHolderInfo(8, 16), 1)
        ways = {
            "aclrtLaunchKernel": (function, 1, on_device, 16, stream),
            "aclrtLaunchKernelV2": (function, 1, on_device, 16, cfg, stream),
            "aclrtLaunchKernelWithConfig": (function, 1, stream, cfg, listed, None),
            "aclrtLaunchKernelWithHostArgs": (function, 1, stream, cfg, *patched),
        }
        ways |= {f"{name}Impl": arguments for name, arguments in ways.items()}
        pieces = [self._pointers[:8], self._pointers[8:]]
        return ways | {"aclrtLaunchKernelWithArgsArray": (function, 1, stream, None, pieces)}

    def _registered_ways(self):
        one = rt.rtDevBinaryRegister(describe(self.vector.read_bytes()))
        self._until_the_end(rt.rtDevBinaryUnRegister, one)
        rt.rtFunctionRegister(one, STUB, "the stub", "add_1", rt.FUNC_MODE_NORMAL)
        self.keyed = rt.rtRegisterAllKernel(describe(self.vector.read_bytes()))
        self._until_the_end(rt.rtDevBinaryUnRegister, self.keyed)
        self.tiled = rt.rtArgsEx_t(
            self._with_inline_amount(), hasTiling=1, tilingAddrOffset=8, tilingDataOffset=16
        )
        host_input = rt.rtArgsEx_t(self._with_inline_amount(), [rt.rtHostInputInfo_t(8, 16)])
        task, stream = rt.rtTaskCfgInfo_t(), self.stream
        return {
            "rtKernelLaunch": (STUB, 1, self._pointers, 16, rt.rtSmDesc_t(), stream),
            "rtKernelLaunchWithFlag": (STUB, 1, host_input, None, stream, 0),
            "rtKernelLaunchWithHandle": (self.keyed, 1, 1, self.tiled, None, stream),
            "rtLaunchKernelByFuncHandleV3": (self.function, 1, host_input, stream),
            "rtKernelLaunchWithFlagV2": (STUB, 1, host_input, None, stream, 0, task),
            "rtKernelLaunchWithHandleV2": (self.keyed, 1, 1, self.tiled, None, stream, task),
        }

    def _handle_ways(self):
        binary = rt.rtBinaryLoad(describe(self.vector.read_bytes()))
        function = rt.rtBinaryGetFunction(self._until_the_end(rt.rtBinaryUnLoad, binary), 1)
        built = rt.rtCreateLaunchArgs(16, 8, 1, bytearray(rt.rtCalcLaunchArgsSize(16, 8, 1)))
        self._until_the_end(rt.rtDestroyLaunchArgs, built)
        rt.rtAppendLaunchAddrInfo(built, 0xBAD0)
        rt.rtResetLaunchArgs(built)
        rt.rtAppendLaunchAddrInfo(built, self.counter)
        ctypes.c_uint64.from_address(rt.rtAppendLaunchHostInfo(built, 8)).value = self.amount
        arguments = (function, 1, built, self.stream)
        return {
            "rtLaunchKernelByFuncHandle": arguments,
            "rtLaunchKernelByFuncHandleV2": (*arguments, rt.rtTaskCfgInfo_t()),
        }

    def _aicpu_way(self):
        self._until_the_end(acl.aclrtBinaryUnLoad, acl.aclrtBinaryLoadFromFile(self.aicpu))
        library = self.aicpu.name.encode() + b"\0"
        arguments = rt.rtAicpuArgsEx_t(
            self._with_inline_amount() + library + b"add_on_cpu\0",
            [rt.rtHostInputInfo_t(8, 16)],
            soNameAddrOffset=24,
            kernelNameAddrOffset=24 + len(library),
        )
        return (rt.KERNEL_TYPE_AICPU, "add", 1, arguments, None, self.stream, 0)


@contextmanager
def launcher(stream, amount):
    with ExitStack() as cleanup:
        yield Launcher(cleanup, stream, amount)
        acl.aclrtSynchronizeStream(stream)
