import ctypes
import inspect
import json
import pickle
import threading

import ml_dtypes
import numpy as np
import pytest
from support import raw_launches
from support.interface import bound, inputs, rows
from support.raw_cases import TO_DEVICE, TO_HOST, code_of
from support.raw_launches import read_word, words

import ascendrt as art
from ascendrt import acl, rt
from ascendrt._raw.legacy_errors import legacy_error
from ascendrt._runtime import driver as _driver


def test_every_function_is_called_with_a_checked_result(run_python):
    done = run_python("from support import raw_cases; raw_cases.main()")
    report = json.loads(done.stdout)
    assert not report["failures"], "".join(report["failures"].values())
    assert report["called"] == sorted(row["name"] for row in rows("functions"))
    assert len(report["called"]) == 445


def test_functions_have_their_c_parameters_and_a_doc_line():
    for row in rows("functions"):
        function = bound(row["name"])
        assert list(inspect.signature(function).parameters) == [p["name"] for p in inputs(row)]
        assert pickle.loads(pickle.dumps(function)) is function
        assert function.__doc__ == row["doc"]


def test_constants_enums_and_codes_have_the_table_s_values():
    for row in rows("constants") + rows("errors"):
        assert bound(row["name"]) == row["value"]
    for row in rows("enums"):
        members = bound(row["name"]).__members__
        assert members == row["values"]
        module = rt if row["name"].startswith("rt") else acl
        assert all(getattr(module, name) is member for name, member in members.items())
    for row in rows("errors"):
        name, meaning = _driver.explain(row["value"])
        assert (bound(name), meaning) == (row["value"], row["meaning"])
    assert acl.ACL_MEM_MALLOC_HUGE_ONLY | acl.ACL_MEM_TYPE_HIGH_BAND_WIDTH == 0x1001


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((), {}, "aclrtMallocWithCfg.. is missing its argument 'size'"),
        ((8,), {"cfg": None}, "is missing its argument 'policy'"),
        ((8, 0, None, 1), {}, "takes at most 3 arguments .4 given"),
        ((8, 0), {"size": 8}, "multiple values for argument 'size'"),
        ((8, 0), {"config": None}, "unexpected keyword argument 'config'"),
    ],
)
def test_a_wrong_argument_list_is_named(arguments, keywords, message):
    with pytest.raises(TypeError, match=message):
        acl.aclrtMallocWithCfg(*arguments, **keywords)


def test_legacy_errors():
    assert (len(rt.RtError), max(rt.RtError)) == (32, 0x99)
    assert rt.RtError.RT_ERROR_FEATURE_NOT_SUPPROT == 0x17
    assert legacy_error(207001) is rt.RtError.RT_ERROR_MEMORY_ALLOCATION
    assert legacy_error(507035) is None


def test_a_failure_raises_with_the_real_code():
    with pytest.raises(art.AscendError, match="aclrtSetDevice failed with 107001") as caught:
        acl.aclrtSetDevice(99)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.code, error.call) == (107001, "aclrtSetDevice")
    assert str(error).count("aclrtSetDevice") == 1
    assert error.name == "ACL_ERROR_RT_INVALID_DEVICEID"
    assert error.rt_error is rt.RtError.RT_ERROR_INVALID_DEVICE


def test_no_context_is_bound_for_a_fresh_thread(raw_stream):
    codes = []
    thread = threading.Thread(target=lambda: codes.append(code_of(acl.aclrtCreateStream)))
    thread.start()
    thread.join()
    assert codes == [107002]


def test_handles_are_plain_ints(raw_stream):
    assert type(raw_stream) is int
    assert acl.aclrtStream(raw_stream) is raw_stream
    assert rt.rtStream_t is acl.aclrtStream
    assert acl.aclrtStreamGetId(ctypes.c_void_p(raw_stream)) == acl.aclrtStreamGetId(raw_stream)


@pytest.mark.parametrize("way", raw_launches.WAYS)
def test_launch(raw_stream, way):
    with raw_launches.launcher(raw_stream, 21) as launcher:
        launcher.launch(way)
        launcher.launch(way)
        assert launcher.total() == 42


def test_the_tiling_key_picks_the_kernel(raw_stream):
    with raw_launches.launcher(raw_stream, 5) as launcher:
        rest = (1, launcher.tiled, None, raw_stream)
        rt.rtKernelLaunchWithHandleV2(launcher.keyed, 2, *rest)
        assert code_of(rt.rtKernelLaunchWithHandleV2, launcher.keyed, 3, *rest) != 0
        assert launcher.total() == 5000


def test_patching_never_changes_bytes_objects(raw_stream):
    with raw_launches.launcher(raw_stream, 0) as launcher:
        block = bytes(words(launcher.counter, 0, 6))
        place = [acl.aclrtPlaceHolderInfo(8, 16)]
        acl.aclrtLaunchKernelWithHostArgs(
            launcher.function, 1, raw_stream, None, block, 24, place, 1
        )
        arguments = rt.rtArgsEx_t(block, [rt.rtHostInputInfo_t(8, 16)])
        rt.rtKernelLaunchWithHandleV2(launcher.keyed, 1, 1, arguments, None, raw_stream)
        assert (launcher.total(), block[8:16]) == (12, bytes(8))


@pytest.mark.parametrize(
    "source",
    [
        b"\1\2\3\4\5\6\7\10",
        memoryview(b"..\1\2\3\4\5\6\7\10")[2:],
        np.uint64(0x0807060504030201),
        np.arange(1, 9, dtype=np.uint8).view(ml_dtypes.bfloat16),
        np.arange(1, 9, dtype=np.uint8).view([("addrOffset", "u8")]),
        (ctypes.c_uint8 * 8)(*range(1, 9)),
        acl.aclrtPlaceHolderInfo(0x04030201, 0x08070605),
    ],
    ids=lambda source: type(source).__name__,
)
def test_memory_is_any_buffer(memory, source):
    acl.aclrtMemcpy(dst=ctypes.c_void_p(memory), destMax=8, src=source, count=8, kind=TO_DEVICE)
    assert read_word(memory) == 0x0807060504030201


def test_objects_of_the_object_layer_are_taken(device, stream):
    with device.zeros(8, np.uint8) as buffer:
        acl.aclrtMemsetAsync(buffer, 8, 3, 8, stream)
        acl.aclrtSynchronizeStream(stream)
        assert buffer.numpy().tolist() == [3] * 8
        with pytest.raises(ValueError, match="devPtr has 8 bytes, but the call needs 9"):
            acl.aclrtMemset(buffer, 9, 0, 9)


def short_args(**fields):
    return rt.rtArgsEx_t(bytearray(8), [rt.rtHostInputInfo_t()], **fields)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d: acl.aclrtMemcpy(d, 9, bytes(8), 9, TO_DEVICE), ValueError, "src has 8 bytes"),
        (lambda d: acl.aclrtMemcpy(bytearray(8), 9, d, 9, TO_HOST), ValueError, "dst has 8 bytes"),
        (lambda d: acl.aclrtMemcpy(bytes(8), 8, d, 8, TO_HOST), ValueError, "dst is read-only"),
        (lambda d: acl.aclrtMemcpy(d, 8, np.ones(4)[::2], 8, 1), ValueError, "src must be contig"),
        (lambda d: acl.aclrtMemcpy(np.empty(1, object), 8, d, 8, 2), TypeError, "Python objects"),
        (lambda d: acl.aclrtMemcpy(d, 8, "text", 4, TO_DEVICE), TypeError, "src must be an addr"),
        (lambda d: acl.aclrtMemcpy(d, 8, b"1", 1.0, TO_DEVICE), TypeError, "count must be an int"),
        (lambda d: acl.aclrtMemcpy(d, -1, b"1", 1, TO_DEVICE), OverflowError, "destMax must be"),
        (lambda d: acl.aclrtMemcpy2d(d, 4, bytes(11), 8, 4, 2, 1), ValueError, "call needs 12"),
        (lambda d: acl.aclrtMemcpy2d(d, 4, bytes(8), 2**63, 4, 3, 1), ValueError, "src has 8"),
        (lambda d: acl.aclrtSetDevice(2**31), OverflowError, "deviceId must be from"),
        (lambda d: acl.aclrtSetDevice(-(2**70)), OverflowError, "deviceId must be from"),
        (lambda d: acl.aclrtFree(-1), OverflowError, "devPtr must be from"),
        (lambda d: acl.aclrtSynchronizeStream("s"), TypeError, "stream must be"),
        (lambda d: acl.aclrtLaunchKernel(0, 2**32, d, 8, None), OverflowError, "numBlocks"),
        (lambda d: acl.aclrtLaunchKernel(0, 1, bytes(8), 8, None), TypeError, "argsData must be"),
        (lambda d: acl.aclrtBinaryGetFunction(0, "a\0b"), ValueError, "kernelName has a null"),
        (lambda d: acl.aclrtBinaryLoadFromFile(3), TypeError, "binPath must be text"),
        (lambda d: acl.aclrtMallocWithCfg(8, 0, rt.rtSmData_t()), TypeError, "aclrtMallocConfig"),
        (lambda d: acl.aclrtMallocWithCfg(8, 0, bytes(15)), ValueError, "cfg has 15 bytes"),
        (lambda d: acl.aclrtMemSetAccess(d, 8, bytes(47), 2), ValueError, "call needs 48"),
        (lambda d: acl.aclrtMemSetAccess(d, 8, [], 1), ValueError, "desc has 0 items"),
        (lambda d: acl.aclrtMemSetAccess(d, 8, [1], 1), TypeError, r"desc\[0\] must be"),
        (lambda d: acl.aclrtLaunchHostFunc(None, "f"), TypeError, "fn must be callable"),
        (lambda d: rt.rtCreateLaunchArgs(8, 8, 1, bytearray(15)), ValueError, "call needs 16"),
        (
            lambda d: rt.rtKernelLaunchWithFlagV2(1, 1, short_args(argsSize=9), None, None, 0),
            ValueError,
            "argsInfo.argsSize is 9, but args has only 8",
        ),
        (
            lambda d: rt.rtKernelLaunchWithFlagV2(1, 1, short_args(hostInputInfoNum=2), None, 0, 0),
            ValueError,
            "hostInputInfoNum is 2, but hostInputInfoPtr has only 1",
        ),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(memory, call, error, message):
    with pytest.raises(error, match=message):
        call(memory)
    assert read_word(memory) == 0


@pytest.mark.parametrize("destroy", [acl.aclrtDestroyStream, acl.aclrtDestroyStreamForce])
def test_the_default_stream_cannot_be_destroyed(raw_stream, destroy):
    with pytest.raises(ValueError, match="default stream"):
        destroy(acl.aclrtCtxGetCurrentDefaultStream())
    assert acl.aclrtStreamQuery(None) is acl.ACL_STREAM_STATUS_COMPLETE
