"""What is read from the vendor's objects, and what the runtime is told when a binary is loaded."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest
from support import npu_objects as npu
from support.kernels import build_kernels

import ascendrt as art
from ascendrt import host
from ascendrt._compile import metadata
from ascendrt._compile.elf import Elf, FormatError

BOTH = {"k_mix_aic": npu.typed(npu.MIXED_CUBE), "k_mix_aiv": npu.typed(npu.MIXED_CUBE)}


@pytest.mark.parametrize(
    ("functions", "whole", "core", "takes_ffts"),
    [
        ({"k": npu.typed(npu.VECTOR)}, b"", "vector", False),
        ({"k": npu.typed(npu.CUBE)}, b"", "cube", False),
        ({"k": b""}, b"", "unstated", False),
        (BOTH, b"", "mixed", True),
        (dict.fromkeys(BOTH, b""), b"", "mixed", True),
        (BOTH, npu.record(4, "I", 1) + npu.FFTS_IN_A_GLOBAL, "mixed", False),
        (BOTH, npu.record(4, "I", 1), "mixed", True),
        ({"k": npu.typed(npu.VECTOR) + npu.CROSS_CORE}, b"", "vector", True),
        ({"k_mix_aiv": npu.typed(npu.MIXED_VECTOR)}, b"", "vector", True),
        ({"k_mix_aic": npu.typed(npu.CUBE_HALF)}, b"", "cube", False),
    ],
)
def test_the_core_and_the_ffts_slot_follow_the_runtimes_rule(functions, whole, core, takes_ffts):
    described = metadata.read(npu.npu_object(functions, whole))
    assert described.core == core
    assert [(info.symbol, info.mixed) for info in described.kernels] == [("k", takes_ffts)]


def test_symbols_are_those_that_the_runtime_registers():
    names = ("weak", "hidden", "_Z9k_mix_aicPh", "_Z9k_mix_aivPh")
    bindings = {"weak": npu.WEAK, "hidden": npu.HIDDEN}
    image = npu.npu_object(dict.fromkeys(names, b""), bindings=bindings)
    assert [(one.name, one.mixed) for one in metadata.read(image).kernels] == [("_Z9kPh", True)]


def test_a_given_core_fills_in_for_a_missing_record_only():
    assert metadata.read(npu.npu_object({"k": b""}), "cube").core == "cube"
    assert metadata.read(npu.npu_object({"k": npu.typed(npu.CUBE)}), "cube").core == "cube"
    for records, core in ((npu.typed(npu.CUBE), "vector"), (b"", "aicpu")):
        with pytest.raises(FormatError, match=f"not for core='{core}'"):
            metadata.read(npu.npu_object({"k": records}), core)


def test_parameter_records_are_read_or_refused():
    records = npu.parameters((0, 8), (8, 4))
    assert metadata.read(npu.npu_object({"k": records})).kernels[0].slots == ((0, 8), (8, 4))
    with pytest.raises(FormatError, match="parameter records of k"):
        metadata.read(npu.npu_object({"k": records[:-1]}))


# What the first release wrote for a mixed kernel, whose function had no FFTS parameter.
VERSION_1 = (
    b'{"version":1,"target":"cann","core":"cube","kernels":[{"name":"k","symbol":"k","parameters":'
    b'[["x",["pointer",8,8,["uint8",1,1,null,[]],[]]]],"core":"vector","mixed":true,"template":null,'
    b'"tiling_keys":null,"tiling_key":null}],"tiling":["struct",4,4,null,[["a",0,["uint32",4,4,null,'
    b"[]]]]]}"
)


@pytest.mark.parametrize(("target", "takes_ffts"), [(b"cann", False), (b"host", True)])
def test_descriptions_of_version_1_open_whole(target, takes_ffts):
    image = Elf(npu.npu_object(dict.fromkeys(BOTH, b"")))
    described = metadata.read(
        image.with_section(metadata.SECTION, VERSION_1.replace(b"cann", target))
    )
    (info,) = described.kernels
    assert (info.mixed, info.parameters[0][1].parameter("x").type) == (takes_ffts, art.PTR)
    assert described.tiling.dtype() == np.dtype([("a", "u4")])


STORE = """extern "C" __global__ __aicore__ void store(__gm__ int32_t* out, int32_t value) {
  *out = value;
}"""


@pytest.fixture(scope="module")
def untyped():
    return build_kernels(STORE, defines={"ASCENDRT_NO_TYPE_RECORDS": 1})


def test_a_vector_kernel_without_a_record_needs_the_magic_that_load_gives(device, stream, untyped):
    out = device.zeros(1, np.int32)
    with device.load(untyped, core="vector") as module:
        module.kernel("store").launch(stream, 1, out, 7)
    assert out.numpy()[0] == 7
    with pytest.raises(ValueError, match="for vector cores, not for core='cube'"):
        device.load(untyped, core="cube")
    with pytest.raises(ValueError, match="core must be one of"):
        device.load(untyped, core="gpu")


@pytest.mark.host_only
def test_the_host_device_refuses_to_send_it_to_the_cube_cores(device, untyped):
    device.synchronize()
    library, image, handle = (
        ctypes.CDLL(host.library_path()),
        untyped.read_bytes(),
        ctypes.c_void_p(),
    )
    size = ctypes.c_size_t(len(image))
    assert library.aclrtBinaryLoadFromData(image, size, None, ctypes.byref(handle)) == 107000
    library.aclGetRecentErrMsg.restype = ctypes.c_char_p
    assert b"send it to the cube cores" in library.aclGetRecentErrMsg()


@pytest.mark.host_only
def test_the_host_device_refuses_a_mixed_launch_without_its_slot(device, stream, monkeypatch):
    image = build_kernels(STORE.replace("__aicore__", "__mix__(0, 1)")).read_bytes()
    described = metadata.read(image)
    info = replace(described.kernels[0], mixed=False)
    monkeypatch.setattr(metadata, "read", lambda *_: replace(described, kernels=(info,)))
    with device.load(image) as module, pytest.raises(art.AscendError, match="the FFTS address"):
        module.kernel("store").launch(stream, 1, device.zeros(1, np.int32), 7)


def test_launches_are_checked_against_parameter_records(device, stream, untyped, monkeypatch):
    described = metadata.read(untyped.read_bytes())
    info = replace(described.kernels[0], parameters=None, slots=((0, 8), (8, 4)))
    monkeypatch.setattr(metadata, "read", lambda *_: replace(described, kernels=(info,)))
    out = device.zeros(2, np.int32)
    with device.load(untyped) as module:
        kernel = module.kernel("store")
        kernel.launch(stream, 1, out, np.int32(3))
        module.kernel("store", [art.PTR, np.int32]).launch(stream, 1, out[1:], 4)
        assert out.numpy().tolist() == [3, 4]
        with pytest.raises(TypeError, match="takes 2 arguments, not 1"):
            kernel.launch(stream, 1, out)
        with pytest.raises(TypeError, match=r"argument 1 does not fit .* 4 bytes at offset 8"):
            kernel.launch(stream, 1, out, np.int64(3))
        with pytest.raises(ValueError, match="records 2 parameters"):
            module.kernel("store", [art.PTR])
        with pytest.raises(ValueError, match=r"would take 8 bytes .* records 4 bytes at offset 8"):
            module.kernel("store", [art.PTR, np.float64])
