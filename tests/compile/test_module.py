"""Modules, and the binaries that they load."""

import json
import random
import re
import subprocess

import numpy as np
import pytest
from support.kernels import build_kernels

import ascendrt as art
from ascendrt._compile import metadata
from ascendrt._compile.elf import Elf, FormatError

SOURCE = r"""
#include "kernel_operator.h"
struct Shape { uint16_t rows; float scale[2]; };
inline int& calls() { static int count = 0; return count; }
extern "C" __global__ __aicore__ void store(__gm__ int32_t* out, int32_t value) {
  *out = value + calls();
}
extern "C" __global__ __aicore__ void shaped(Shape shape) { if (shape.rows == 0) asm("trap"); }
namespace ops {
struct Marker { static constexpr int kValue = 9; };
template <typename T, int N = Marker::kValue>
__global__ __vector__ void fill(__gm__ T* out) { *out = N; }
template __global__ __vector__ void fill<float, 4>(__gm__ float*);
}
"""


@pytest.fixture(scope="module")
def binary():
    return build_kernels(SOURCE)


def run(device, stream, kernel, dtype, *arguments):
    out = device.zeros(1, dtype)
    kernel.launch(stream, 1, out, *arguments)
    return out.numpy()[0]


@pytest.mark.parametrize(
    "form", [str, lambda path: path, lambda path: bytearray(path.read_bytes())]
)
def test_a_loaded_binary_keeps_its_signatures(device, stream, binary, form):
    with device.load(form(binary)) as module:
        assert module.path in (binary, None)
        assert run(device, stream, module.kernel("store"), np.int32, 7) == 7
        assert run(device, stream, module.kernel("fill<float, 4>"), np.float32) == 4
        with pytest.raises(TypeError, match="value"):
            run(device, stream, module.kernel("store"), np.int32, 1.5)
        with pytest.raises(ValueError, match="no source"):
            module.kernel("fill<float, 5>")


@pytest.mark.host_only
def test_templates_are_built_on_request(device, stream):
    with device.compile(SOURCE) as module:
        assert run(device, stream, module.kernel("fill< half >"), np.float16) == 9
        with pytest.raises(TypeError, match="float16"):
            run(device, stream, module.kernel("fill<half>"), np.float32)
        with pytest.raises(art.CompileError, match="Missing"):
            module.kernel("fill<Missing>")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("stor", r"no kernel 'stor' \(did you mean 'store'\?\); it has: .*store, shaped"),
        ("", "no kernel ''"),
        ("fill", 'fill is a template.*"fill<typename T, int N = Marker::kValue>"'),
        ("store<1>", "not a template"),
    ],
)
def test_a_wrong_name_says_what_would_do(device, binary, name, text):
    with device.load(binary) as module, pytest.raises(ValueError, match=text):
        module.kernel(name)


def test_a_trap_names_its_line(device, stream, binary):
    with device.load(binary) as module:
        shape = np.zeros((), np.dtype([("rows", "u2"), ("scale", "2f4")], align=True))
        module.kernel("shaped").launch(stream, 1, shape)
        with pytest.raises(art.KernelError, match="<source>:8"):
            stream.synchronize()


def test_closing(device, stream, binary):
    module = device.load(binary)
    kernel = module.kernel("store")
    assert "store" in repr(module)
    module.close()
    module.close()
    assert "closed" in repr(module)
    for use in (
        lambda: module.kernel("store"),
        lambda: module.kernels,
        module.__enter__,
        lambda: kernel.launch(stream, 1, None, 1),
    ):
        with pytest.raises(ValueError, match="closed"):
            use()


def test_the_library_is_relocatable_and_unloadable(binary):
    command = ["readelf", "--wide", "--dynamic", "--dyn-syms", binary]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "[libascendrt_host.so]" in listing
    assert f"soname: [{binary.name}]" in listing
    assert not re.search("RPATH|RUNPATH|UNIQUE", listing)
    exported = re.findall(r"(?:GLOBAL|WEAK) +DEFAULT +\d+ (\w+)", listing)
    assert sorted(exported) == ["ascendrt_module"]


def with_document(image, change):
    section = Elf(image).section(metadata.SECTION)
    document = json.loads(section)
    change(document)
    hidden = image.replace(metadata.SECTION.encode(), metadata.SECTION.upper().encode())
    return Elf(hidden).with_section(metadata.SECTION, json.dumps(document).encode())


@pytest.mark.parametrize(
    ("damage", "text"),
    [
        (lambda image: b"", "empty"),
        (lambda image: SOURCE.encode(), "not a 64-bit ELF"),
        (lambda image: image[:20], "truncated"),
        (lambda image: image[:-1], "truncated"),
        (lambda image: image.replace(b".ascendrt.meta", b".something.new"), "neither an NPU"),
        (lambda image: image.replace(b'"kernels"', b'"kernels!'), "damaged"),
        (lambda image: with_document(image, lambda d: d.update(version=9)), "version 9.*upgrade"),
    ],
)
def test_a_bad_binary_is_a_clear_error(device, binary, damage, text):
    with pytest.raises(ValueError, match=text):
        device.load(damage(binary.read_bytes()))


def test_an_oversized_file_is_refused_unread(device, tmp_path):
    path = tmp_path / "huge.o"
    with path.open("wb") as file:
        file.truncate((32 << 30) + 1)
    with pytest.raises(ValueError, match="32 GiB"):
        device.load(path)
    path.unlink()


@pytest.mark.host_only
def test_the_host_device_refuses_an_npu_binary(device, binary):
    image = with_document(binary.read_bytes(), lambda document: document.update(target="cann"))
    with pytest.raises(art.NotSupportedError, match="NPU binary"):
        device.load(image)


def read_or_refuse(image):
    try:
        described = metadata.read(image)
    except FormatError:
        return False
    for info in described.kernels:
        for name, type_ in info.parameters or ():
            assert type_.parameter(name).name == name
    return True


def test_damaged_bytes_are_read_or_refused(binary):
    chance, image = random.Random(1), binary.read_bytes()
    start = image.index(b'{"version"')
    outcomes = set()
    for _ in range(1500):
        damaged = bytearray(image)
        for _ in range(chance.randint(1, 4)):
            at = chance.choice([chance.randrange(64), chance.randrange(start, len(image))])
            damaged[at] = chance.choice([chance.randrange(256), *b'0189"[],-'])
        outcomes.add(read_or_refuse(bytes(damaged)))
    assert outcomes == {True, False}


def test_damaged_descriptions_are_read_or_refused(binary):
    chance, image = random.Random(2), binary.read_bytes()
    values = [None, True, -1, 0, 3, 2**70, 1.5, "", "struct", "array", "pointer", [], [[]], {}]

    def change(node):
        key = chance.choice([*node] if isinstance(node, dict) else range(len(node)))
        if node[key] and isinstance(node[key], list | dict) and chance.random() < 0.9:
            change(node[key])
        else:
            node[key] = chance.choice(values)

    assert {read_or_refuse(with_document(image, change)) for _ in range(1500)} == {True, False}


AICPU = r"""
#include <cstdint>
#include <cstring>
extern "C" uint32_t scale(uint8_t factor, int64_t* out, uint16_t value) {
  *out = factor * value;
  return factor == 0;
}
extern "C" void whole(void* block) {
  int64_t* out;
  std::memcpy(&out, static_cast<char*>(block) + 1, sizeof(out));
  *out = *static_cast<uint8_t*>(block);
}
int helper() { return 0; }
"""


def test_ai_cpu_kernels(device, stream, load_kernels):
    with load_kernels(AICPU, core="aicpu") as module:
        assert module.kernels == ("scale", "whole")
        out = device.zeros(2, np.int64)
        module.kernel("scale").launch(stream, 1, 3, out[:1], 1000)
        module.kernel("whole").launch(stream, 1, np.uint8(5), out[1:])
        assert out.numpy().tolist() == [3000, 5]
        module.kernel("scale").launch(stream, 1, 0, out, 1)
        with pytest.raises(art.KernelError) as caught:
            stream.synchronize()
        assert caught.value.code == 507018
