"""The raw calls for the less common kinds of memory."""

import ctypes

import numpy as np

from ascendrt import acl
from support.peer import MIB, physical, write_word
from support.raw_cases import case, code_of, held, zeroed
from support.raw_launches import read_word

INVALID, ACL_INVALID, UNSUPPORTED = 107000, 100000, 207000
DEVICE_0 = acl.aclrtMemLocation(0, acl.ACL_MEM_LOCATION_TYPE_DEVICE)


@case
def access_to_mapped_memory(stream):
    handle, address = physical(), acl.aclrtReserveMemAddress(2 * MIB, 0, None, 0)
    assert acl.aclrtMemGetAllocationPropertiesFromHandle(handle).memAttr is acl.ACL_HBM_MEM_HUGE
    acl.aclrtMemMapNoAccess(address, 2 * MIB, 0, handle, 0)
    assert (acl.aclrtMemGetAccess(address, DEVICE_0), code_of(read_word, address)) == (0, INVALID)
    both = acl.aclrtMemAccessDesc(acl.ACL_RT_MEM_ACCESS_FLAGS_READWRITE, DEVICE_0)
    acl.aclrtMemSetAccess(address, 2 * MIB, [both], 1)
    write_word(address, 3)
    assert (acl.aclrtMemGetAccess(address, DEVICE_0), read_word(address)) == (3, 3)
    assert acl.aclrtMemRetainAllocationHandle(address) == handle
    assert [code_of(acl.aclrtFreePhysical, handle) for _ in range(3)] == [0, 0, 107017]
    assert code_of(acl.aclrtMemRetainAllocationHandle, address + 8) == INVALID
    acl.aclrtUnmapMem(address)


@case
def pools(stream):
    pool = acl.aclrtMemPoolCreate(acl.aclrtMemPoolProps(location=DEVICE_0, maxSize=3 * MIB))
    assert code_of(acl.aclrtMemPoolCreate, acl.aclrtMemPoolProps()) == ACL_INVALID

    def counts():
        return [acl.aclrtMemPoolGetAttr(pool, attribute) // MIB for attribute in (5, 6, 7, 8)]

    free, other = acl.aclrtGetMemInfo(acl.ACL_HBM_MEM)[0], acl.aclrtCreateStream()
    acl.aclrtMemPoolSetAttr(pool, acl.ACL_RT_MEM_POOL_ATTR_RELEASE_THRESHOLD, 2**40)
    result = zeroed()
    with held(stream):
        for value in (1, 2):  # The second fits only because the stream frees the first before it.
            block = acl.aclrtMemPoolMallocAsync(3 * MIB, pool, stream)
            acl.aclrtValueWrite(block, value, 0, stream)
            acl.aclrtMemcpyAsync(result, 8, block, 8, acl.ACL_MEMCPY_DEVICE_TO_DEVICE, stream)
            assert code_of(acl.aclrtMemPoolFreeAsync, block + 8, stream) == INVALID
            acl.aclrtMemPoolFreeAsync(block, stream)
        assert code_of(acl.aclrtMemPoolFreeAsync, block, stream) == INVALID
        assert code_of(acl.aclrtMemPoolMallocAsync, 1, pool, other) == 507000
        acl.aclrtMemPoolTrimTo(pool, 0)
        assert counts() == [4, 4, 0, 4]
    acl.aclrtSynchronizeStream(stream)
    assert (read_word(result), code_of(read_word, block)) == (2, INVALID)
    acl.aclrtMemPoolSetAttr(pool, acl.ACL_RT_MEM_POOL_ATTR_USED_MEM_HIGH, 0)
    assert code_of(acl.aclrtMemPoolSetAttr, pool, 5, 0) == INVALID
    block = acl.aclrtMemPoolMallocAsync(1, pool, other)
    acl.aclrtMemPoolTrimTo(pool, 0)
    assert counts() == [2, 4, 2, 2]
    acl.aclrtMemPoolDestroy(pool)
    assert code_of(acl.aclrtMemPoolMallocAsync, 1, pool, stream) == 507000
    acl.aclrtFreeWithDevSync(block)
    assert free - acl.aclrtGetMemInfo(acl.ACL_HBM_MEM)[0] < MIB


@case
def managed_memory(stream):
    block, other = acl.aclrtMemAllocManaged(3 * MIB, 1), acl.aclrtMemManagedLocation(1, 1)
    ctypes.c_uint64.from_address(block).value = 8
    acl.aclrtMemcpyAsync(block + 8, 8, block, 8, acl.ACL_MEMCPY_DEVICE_TO_DEVICE, stream)
    for advice in (0, 2, 4):
        acl.aclrtMemManagedAdvise(block, 1, advice, other)
    acl.aclrtMemManagedPrefetchAsync(block, 4 * MIB, other, 0, stream)
    host = acl.aclrtMemManagedLocation(acl.ACL_MEM_LOCATIONTYPE_HOST)
    acl.aclrtMemManagedPrefetchBatchAsync([block + 2 * MIB], [1], 1, [host], [0], 1, 0, stream)
    acl.aclrtSynchronizeStream(stream)
    assert ctypes.c_uint64.from_address(block + 8).value == 8

    def attributes(start, size):
        values = [np.zeros(2 if at == 2 else 1, np.int32) for at in range(4)]
        acl.aclrtMemManagedGetAttrs([1, 2, 3, 6], 4, start, size, values, [4, 4, 8, 4])
        return np.concatenate(values).tolist()

    assert attributes(block, 2 * MIB) == [1, 1, 1, -2, 1]
    assert attributes(block, 4 * MIB) == [0, -2, -2, -2, -2]
    acl.aclrtMemManagedGetAttr(6, block + 2 * MIB, 1, last := np.zeros(1, np.int32), 4)
    assert last == -1
    assert code_of(acl.aclrtMemManagedAdvise, zeroed(), 1, 0, other) == INVALID
    assert code_of(acl.aclrtMemAllocManaged, 8, 0) == ACL_INVALID
    acl.aclrtFree(block)


@case
def questions_about_memory(stream):
    block = acl.aclrtMallocCached(MIB, acl.ACL_MEM_MALLOC_HUGE_FIRST)
    start, size = acl.aclrtMemGetAddressRange(block + 100)
    assert (start, size // MIB, code_of(acl.aclrtMemGetAddressRange, 4096)) == (block, 1, INVALID)
    device_type = acl.ACL_RT_MEM_TYPE_DEV
    assert [acl.aclrtCheckMemType([block, at], 2, device_type) for at in (block + 1, 64)] == [1, 0]
    [usage] = acl.aclrtGetMemUsageInfo(0, 5)
    assert (usage.name, usage.curMemSize // MIB) == ("APP", 1)
    assert usage.memPeakSize >= usage.curMemSize
    for function in (acl.aclrtMemFlush, acl.aclrtMemInvalidate):
        assert [code_of(function, block, size) for size in (8, 0)] == [0, ACL_INVALID]
    assert [code_of(acl.aclrtMemP2PMap, block, 8, peer, 0) for peer in (1, 9)] == [0, 107001]
    assert [code_of(acl.aclrtDeviceL2CacheFlush, word) for word in (None, 8)] == [0, ACL_INVALID]
    assert [acl.aclrtHostMemMapCapabilities(0, engine) for engine in (3, 7)] == [1, 0]


@case
def data_buffers(stream):
    buffer, array = acl.aclCreateDataBuffer(None, 0), np.zeros(4, np.int8)
    assert (acl.aclGetDataBufferAddr(buffer), acl.aclGetDataBufferSize(buffer)) == (0, 0)
    acl.aclUpdateDataBuffer(buffer, array, 4)
    assert acl.aclGetDataBufferAddr(buffer) == array.ctypes.data
    acl.aclUpdateDataBuffer(buffer, 64, 2**32 + 5)
    assert (acl.aclGetDataBufferSize(buffer), acl.aclGetDataBufferSizeV2(buffer)) == (5, 2**32 + 5)
    assert [code_of(acl.aclDestroyDataBuffer, buffer) for _ in range(2)] == [0, 107017]


@case
def users_allocators(stream):
    description = acl.aclrtAllocatorCreateDesc()
    acl.aclrtAllocatorSetObjToDesc(description, 0x1000)
    acl.aclrtAllocatorSetAllocFuncToDesc(description, lambda allocator, size: allocator + size)
    acl.aclrtAllocatorSetFreeFuncToDesc(description, 0x2000)
    assert code_of(acl.aclrtAllocatorRegister, stream, description) == ACL_INVALID
    acl.aclrtAllocatorSetAllocAdviseFuncToDesc(description, 0x3000)
    acl.aclrtAllocatorSetGetAddrFromBlockFuncToDesc(description, 0x4000)
    acl.aclrtAllocatorRegister(stream, description)
    acl.aclrtAllocatorDestroyDesc(description)
    same, allocator, allocate, *others = acl.aclrtAllocatorGetByStream(stream)
    assert (same, others) == (description, [0x2000, 0x3000, 0x4000])
    word = ctypes.c_uint64
    assert ctypes.CFUNCTYPE(word, word, word)(allocate)(allocator, 2**40) == 2**40 + 0x1000
    acl.aclrtAllocatorUnregister(stream)
    assert code_of(acl.aclrtAllocatorGetByStream, stream) == ACL_INVALID
