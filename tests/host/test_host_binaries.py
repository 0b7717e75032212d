import _ctypes
import struct
from pathlib import Path

import pytest
from support.host_library import INVALID, STALE, words


@pytest.fixture
def word(host):
    address = host.malloc(16)
    host.ok("aclrtMemset", address, 16, 0, 16)
    yield address
    host.ok("aclrtFree", address)


def loaded_copies():
    with open("/proc/self/maps") as maps:
        return len({line.split()[4] for line in maps if "ascendrt-kernels" in line})


def refusal(host, image, size=None):
    assert host.aclrtBinaryLoadFromData(image, size or len(image), 0, words(0)) == INVALID
    return host.text()


def patched(image, offset, value):
    return image[:offset] + value + image[offset + len(value) :]


def test_a_refused_binary_is_given_its_reason(host, image, tmp_path):
    assert "for an NPU" in refusal(host, patched(image, 18, struct.pack("<H", 0x1029)))
    assert "another kind of processor" in refusal(host, patched(image, 18, struct.pack("<H", 243)))
    assert "not an ELF" in refusal(host, b"#include <x>")
    assert "over 32 GiB" in refusal(host, 0x1000, (32 << 30) + 1)
    assert "cannot be read" in refusal(host, 0x1000, 4096)
    assert "not a kernel binary" in refusal(host, Path(_ctypes.__file__).read_bytes())
    for size in [*range(4, len(image), 97), len(image) - 1]:
        assert "truncated" in refusal(host, image[:size])
    assert host.aclrtBinaryLoadFromFile(bytes(tmp_path), 0, words(0)) == INVALID
    assert "is not a file" in host.text()


def test_hundreds_of_copies_of_one_image_share_nothing(host, image, word):
    host.ok("aclrtBinaryUnLoad", host.load(image))
    before = loaded_copies()
    for _ in range(2):
        binaries = [host.load(image) for _ in range(300)]
        for binary in (*binaries, binaries[0]):
            host.launch(binary, "count_launches", 0, word)
        host.launch(binaries[1], "count_launches", 0, word + 8)
        host.ok("aclrtSynchronizeStream", 0)
        assert (host.read(word), host.read(word + 8)) == (2, 2)
        for binary in binaries:
            host.ok("aclrtBinaryUnLoad", binary)
        assert loaded_copies() == before


def test_queued_and_captured_launches_outlive_an_unload(host, image, word):
    stream = host.make("aclrtCreateStream", ...)
    queued, captured = host.load(image), host.load(image)
    host.ok("aclmdlRICaptureBegin", stream, 2)
    host.launch(captured, "count_launches", stream, word)
    graph = host.make("aclmdlRICaptureEnd", stream, ...)
    host.ok("aclrtValueWait", word, 99, 1, stream)
    host.launch(queued, "store", stream, word + 8, 5)
    for binary in (queued, captured):
        host.ok("aclrtBinaryUnLoad", binary)
        assert host.aclrtBinaryUnLoad(binary) == STALE
    for _ in range(3):
        host.ok("aclmdlRIExecuteAsync", graph, stream)
    host.ok("aclmdlRIDestroy", graph)
    host.write(word, 99)
    host.ok("aclrtSynchronizeStream", stream)
    assert (host.read(word), host.read(word + 8)) == (3, 5)


def test_a_tiling_key_picks_the_kernel_by_its_suffix(host, image, word):
    binary = host.load(image)
    for key in (7, 12):
        function = host.make("aclrtBinaryGetFunctionByEntry", binary, key, ...)
        host.ok("aclrtLaunchKernelWithHostArgs", function, 1, 0, 0, words(word), 8, 0, 0)
        host.ok("aclrtSynchronizeStream", 0)
        assert host.read(word) == key
    assert host.aclrtBinaryGetFunctionByEntry(binary, 1, words(0)) == INVALID
    assert "tiled_12, tiled_7" in host.text()
    host.ok("aclrtBinaryUnLoad", binary)


def test_a_short_argument_block_reads_as_zeros(host, image, word):
    binary = host.load(image)
    host.write(word, 1)
    function = host.make("aclrtBinaryGetFunction", binary, b"store", ...)
    host.ok("aclrtLaunchKernelWithHostArgs", function, 1, 0, 0, words(word, 7), 8, 0, 0)
    host.ok("aclrtSynchronizeStream", 0)
    assert host.read(word) == 0
    assert host.aclrtLaunchKernelWithHostArgs(function, 1, 0, 0, 0x1000, 8, 0, 0) == INVALID
    host.ok("aclrtLaunchKernel", function, 1, 0x1000, 16, 0)
    assert host.aclrtSynchronizeStream(0) == 507015
    assert "kernel store, block 0 of 1: invalid memory access at address 0x100" in host.text()
    host.ok("aclrtBinaryUnLoad", binary)


def test_a_stack_overflow_fails_only_the_stream(host, image, word):
    binary = host.load(image)
    for _ in range(2):
        host.launch(binary, "overflow_stack", 0, word)
        assert host.aclrtSynchronizeStream(0) == 507015
    host.ok("aclrtBinaryUnLoad", binary)
