"""The raw calls for the less common copies, and for reductions and random numbers."""

import ctypes

import ml_dtypes
import numpy as np

from ascendrt import acl
from support.raw_cases import HUGE_FIRST, TO_DEVICE, TO_HOST, case, code_of, held, zeroed
from support.raw_launches import read_word, words

INVALID, ACL_INVALID, UNSUPPORTED = 107000, 100000, 207000
INNER, UNIFORM = acl.ACL_MEMCPY_INNER_DEVICE_TO_DEVICE, acl.ACL_RT_RANDOM_NUM_FUNC_TYPE_UNIFORM_DIS
TYPES = {
    np.int8: acl.ACL_INT8,
    np.int16: acl.ACL_INT16,
    np.int32: acl.ACL_INT32,
    np.float16: acl.ACL_FLOAT16,
    np.float32: acl.ACL_FLOAT,
    ml_dtypes.bfloat16: acl.ACL_BF16,
}


def upload(data):
    size = data.nbytes if isinstance(data, np.ndarray) else len(bytes(data))
    address = acl.aclrtMalloc(size, HUGE_FIRST)
    acl.aclrtMemcpy(address, size, data, size, TO_DEVICE)
    return address


def download(address, dtype, count):
    array = np.empty(count, dtype)
    acl.aclrtMemcpy(array, array.nbytes, address, array.nbytes, TO_HOST)
    return array


@case
def batches(stream):
    host, here = acl.aclrtMemLocation(), acl.aclrtMemLocation(0, acl.ACL_MEM_LOCATION_TYPE_DEVICE)
    up, down = [acl.aclrtMemcpyBatchAttr(here, host)], [acl.aclrtMemcpyBatchAttr(host, here)]
    blocks, sizes, seen = [zeroed(), zeroed()], [8, 8], [words(0), words(0)]
    assert (
        acl.aclrtMemcpyBatch(blocks, sizes, [words(1), words(2)], sizes, 2, up, [0], 1) == 2**64 - 1
    )
    acl.aclrtMemcpyBatchV2(seen, sizes, blocks, sizes, 2, down, [0], 1)
    assert seen == [words(1), words(2)]
    # The second source is not on the host. Only the queued form has made the first copy by then.
    wrong = (blocks, sizes, [words(3), blocks[0]], sizes, 2, up, [0], 1)
    assert (code_of(acl.aclrtMemcpyBatch, *wrong), read_word(blocks[0])) == (INVALID, 1)
    assert (code_of(acl.aclrtMemcpyBatchAsync, *wrong, stream), read_word(blocks[0])) == (
        INVALID,
        3,
    )
    assert code_of(acl.aclrtMemcpyBatchV2, seen, sizes, blocks, sizes, 2, down, [1], 1) == INVALID
    assert (
        code_of(acl.aclrtMemcpyBatchV2, seen, [8, 4], blocks, sizes, 2, down, [0], 1) == ACL_INVALID
    )
    pinned = acl.aclrtMallocHost(16)
    acl.aclrtMemsetD32(pinned, 16, 9, 4)
    with held(stream):
        acl.aclrtMemcpyBatchAsyncV2(
            [pinned, pinned + 8], sizes, blocks, sizes, 2, down, [0], 1, stream
        )
        acl.aclrtMemcpyAsyncWithCondition(blocks[0], 8, pinned + 8, 8, TO_DEVICE, stream)
        assert ctypes.c_uint64.from_address(pinned).value == 9 << 32 | 9
    acl.aclrtSynchronizeStream(stream)
    assert (ctypes.string_at(pinned, 16), read_word(blocks[0])) == (words(3, 2), 2)
    acl.aclrtFreeHostWithDevSync(pinned)


@case
def copies_that_read_their_operands_late(stream):
    source, target, descriptor = upload(words(1, 2, 3)), zeroed(), zeroed()
    ends = upload(words(target, source))
    assert acl.aclrtGetMemcpyDescSize(INNER) == acl.aclrtCmoGetDescSize() == 32
    assert code_of(acl.aclrtGetMemcpyDescSize, TO_HOST) == UNSUPPORTED
    with held(stream):
        acl.aclrtMemcpyAsyncWithDesc(descriptor, INNER, stream)
        acl.aclrtSetMemcpyDesc(descriptor, INNER, source, target, 8)
    acl.aclrtMemcpyAsyncWithOffset(ends, 64, 8, ends + 8, 8, 16, INNER, stream)
    acl.aclrtMemsetD32Async(target + 16, 8, 7, 1, stream)
    acl.aclrtSynchronizeStream(stream)
    assert download(target, np.uint64, 4).tolist() == [1, 3, 7, 0]
    assert code_of(acl.aclrtMemsetD32, target + 2, 8, 0, 1) == ACL_INVALID
    assert code_of(acl.aclrtMemsetD32, bytearray(8), 8, 0, 1) == ACL_INVALID
    acl.aclrtCmoSetDesc(descriptor, source, 8)
    prefetch = (descriptor, acl.ACL_RT_CMO_TYPE_PREFETCH, stream)
    assert code_of(acl.aclrtCmoAsyncWithDesc, *prefetch) == 507000  # It is only for built graphs.
    assert (
        code_of(acl.aclrtCmoAsyncWithDesc, descriptor, acl.ACL_RT_CMO_TYPE_FLUSH, stream) == 207000
    )
    acl.aclrtMemcpyAsyncWithDesc(zeroed(), INNER, stream)
    assert code_of(acl.aclrtSynchronizeStream, stream) == 507013


@case
def reductions(stream):
    numbers = np.random.default_rng(0).normal(0, 60, (2, 64))
    for dtype, code in TYPES.items():
        old, given = numbers.clip(-127, 127).astype(dtype)
        for kind, combine in ((10, np.add), (11, np.maximum), (12, np.minimum)):
            target = upload(old)
            acl.aclrtReduceAsync(target, upload(given), old.nbytes, kind, code, stream)
            acl.aclrtSynchronizeStream(stream)
            assert download(target, dtype, 64).tobytes() == combine(old, given).tobytes(), dtype
    assert code_of(acl.aclrtReduceAsync, target + 1, target, 2, 10, acl.ACL_INT16, stream) == 107008
    assert (
        code_of(acl.aclrtReduceAsync, target, target, 8, 10, acl.ACL_DOUBLE, stream) == ACL_INVALID
    )


def random_task(kind, parameters, result, count, counter=None):
    def value(number):
        return acl.aclrtRandomParaInfo(0, number.tobytes(), number.nbytes)

    task = acl.aclrtRandomNumTaskInfo(TYPES[parameters.dtype.type], randomResultAddr=result)
    task.randomCounterAddr = counter or zeroed()
    task.randomSeed, task.randomNum = value(np.uint64(1)), value(np.uint64(count))
    task.randomNumFuncParaInfo.funcType = kind
    bounds = acl.aclrtUniformDisInfo(value(parameters[:1]), value(parameters[1:]))
    task.randomNumFuncParaInfo.paramInfo.uniformDisInfo = bounds
    return task


@case
def random_numbers(stream):
    count, result, counter = 20_000, zeroed(80_000), zeroed()

    def draw(kind, parameters, counter=None):
        acl.aclrtRandomNumAsync(random_task(kind, parameters, result, count, counter), stream)
        acl.aclrtSynchronizeStream(stream)
        return download(result, parameters.dtype, count).astype(float)

    assert set(draw(UNIFORM, np.int32([-2, 3]))) == {-2, -1, 0, 1, 2}
    uniform = draw(UNIFORM, np.float16([1, 2]))
    assert (uniform.min(), uniform.max() < 2, round(uniform.mean(), 1)) == (1, True, 1.5)
    normal = draw(2, np.float32([3, 2]), counter)
    assert (round(normal.mean(), 1), round(normal.std(), 1)) == (3, 2)
    assert (draw(2, np.float32([3, 2])) == normal).all()
    assert (draw(2, np.float32([3, 2]), counter) != normal).all()
    assert 1.9 < abs(draw(3, np.array([0, 1], ml_dtypes.bfloat16))).max() <= 2
    acl.aclrtRandomNumAsync(random_task(0, np.float32([0.25, 0]), result, count), stream)
    acl.aclrtSynchronizeStream(stream)
    assert abs(np.unpackbits(download(result, np.uint8, count // 8)).mean() - 0.75) < 0.02
    assert code_of(draw, 2, np.int32([0, 1])) == INVALID
    acl.aclrtRandomNumAsync(random_task(2, np.float32([0, 1]), zeroed(), count), stream)
    assert code_of(acl.aclrtSynchronizeStream, stream) == 507013
