"""Runs single statements of Ascend C on an image of the unified buffer.

Many statements share one source, since compiling costs more than running. Tests compare the
whole image afterwards, so a stray write is seen too.
"""

import zlib

import numpy as np
from ml_dtypes import bfloat16, finfo

REGION = 16384
TYPES = {
    "half": np.dtype(np.float16),
    "bfloat16_t": np.dtype(bfloat16),
    "float": np.dtype(np.float32),
    **{
        f"{sign}int{bits}_t": np.dtype(f"{sign}int{bits}")
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}
FLOATS = ("half", "float")
LENGTHS = (0, 1, 7, 8, 9, 63, 64, 65, 127, 129, 1000, 2048)

_HEAD = f"""#include "kernel_operator.h"
using namespace AscendC;
constexpr uint32_t kRegion = {REGION};
template <class T> LocalTensor<T> Region(uint32_t i) {{
  return LocalTensor<T>(TBuffAddr{{kRegion, i * kRegion}});
}}
template <class T> LocalTensor<T> D() {{ return Region<T>(0); }}
template <class T> LocalTensor<T> A() {{ return Region<T>(1); }}
template <class T> LocalTensor<T> B() {{ return Region<T>(2); }}
template <class T> LocalTensor<T> C() {{ return Region<T>(3); }}
template <class T> GlobalTensor<T> Global(GM_ADDR memory) {{
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(memory));
  return tensor;
}}
#define G(T) Global<T>(memory + 4 * kRegion)
#define CASE(n) __attribute__((noinline)) void Case##n(GM_ADDR memory, const uint64_t* p)
"""
_TAIL = """
extern "C" __global__ __aicore__ void workbench(GM_ADDR memory, uint32_t i, __gm__ uint64_t* p) {{
  void (*const cases[])(GM_ADDR, const uint64_t*) = {{{names}}};
  DataCopy(D<uint8_t>(), Global<uint8_t>(memory), 4 * kRegion);
  cases[i](memory, p);
  SetAtomicNone();
  if (GetBlockNum() == 1) DataCopy(Global<uint8_t>(memory), D<uint8_t>(), 4 * kRegion);
}}
"""


def seeded(*names):
    return np.random.default_rng(zlib.crc32(repr(names).encode()))


def is_float(dtype):
    return dtype.kind not in "iu"


def sample(rng, dtype, count):
    """Any bit patterns, ordinary values and edge values, mixed."""
    patterns = rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    if is_float(dtype):
        info = finfo(dtype)
        edges = [
            0,
            0.5,
            1,
            1.5,
            2.5,
            127.5,
            np.inf,
            np.nan,
            info.max,
            info.tiny,
            info.smallest_subnormal,
        ]
        edges = np.array([sign * float(edge) for edge in edges for sign in (1, -1)])
        ordinary = rng.normal(0, 8, count)
    else:
        info = np.iinfo(dtype)
        edges = np.array([0, 1, info.min, info.min + 1, info.max - 1, info.max], dtype)
        ordinary = rng.integers(max(info.min, -100), 100, count)
    kinds = rng.choice(3, count, p=[0.4, 0.45, 0.15])
    patterns[kinds == 1] = ordinary.astype(dtype)[kinds == 1]
    patterns[kinds == 2] = rng.choice(edges, count).astype(dtype)[kinds == 2]
    return patterns


class Image:
    """Four regions of the unified buffer (d, a, b, c) and one of global memory (g)."""

    def __init__(self, data):
        self.data = data

    @classmethod
    def random(cls, rng, **dtypes):
        image = cls(np.frombuffer(bytearray(rng.bytes(5 * REGION)), np.uint8))
        for name, dtype in dtypes.items():
            image(name, dtype)[:] = sample(rng, dtype, REGION // dtype.itemsize)
        return image

    def __call__(self, name, dtype=np.uint8):
        start = "dabcg".index(name) * REGION
        return self.data[start : start + REGION].view(dtype)

    def copy(self):
        return Image(self.data.copy())


def assert_same(got, expected, dtype=None, *, ulps=0):
    """Bit for bit; but floats in d may be any NaN for a NaN, and `ulps` steps off."""
    if dtype is not None and is_float(dtype):
        mine, theirs = got("d", dtype), expected("d", dtype)
        steps = [np.asarray(side.view(f"i{dtype.itemsize}"), np.int64) for side in (mine, theirs)]
        with np.errstate(invalid="ignore"):
            alike = (np.isnan(mine) & np.isnan(theirs)) | (abs(steps[0] - steps[1]) <= ulps)
        np.testing.assert_array_equal(mine[~alike].astype(float), theirs[~alike].astype(float))
        mine[alike] = theirs[alike]
    if not np.array_equal(got.data, expected.data):
        np.testing.assert_array_equal(got.data, expected.data)


def walk(dtype, width, repeats, block_stride=1, repeat_stride=8):
    """The index of each element of each repeat."""
    in_block = 32 // dtype.itemsize
    lanes = np.arange(width)
    blocks = np.arange(repeats)[:, None] * repeat_stride + lanes // in_block * block_stride
    return blocks * in_block + lanes % in_block


def mask_words(chosen):
    padded = np.zeros(128, bool)
    padded[: len(chosen)] = chosen
    return np.packbits(padded, bitorder="little").view(np.uint64).tolist()


class Workbench:
    """In a statement, D<T>(), A<T>(), B<T>(), C<T>() and G(T) are regions, and p the numbers."""

    def __init__(self, device, load_kernels, statements, **options):
        self.device = device
        self.index = {key: i for i, key in enumerate(statements)}
        cases = [
            f"CASE({i}) {{ {' '.join(text.split())}; }}"
            for i, text in enumerate(statements.values())
        ]
        names = ", ".join(f"Case{i}" for i in self.index.values())
        self.module = load_kernels(_HEAD + "\n".join(cases) + _TAIL.format(names=names), **options)
        self.kernel = self.module.kernel("workbench")

    def line_of(self, key):
        return _HEAD.count("\n") + 1 + self.index[key]

    def run(self, key, image=None, *numbers, blocks=1):
        image = image or Image(np.zeros(5 * REGION, np.uint8))
        words = np.array([int(number) % 2**64 for number in (*numbers, 0)], np.uint64)
        with (
            self.device.create_stream() as stream,
            self.device.to_device(image.data) as memory,
            self.device.to_device(words) as p,
        ):
            self.kernel.launch(stream, blocks, memory, self.index[key], p)
            stream.synchronize(timeout=60)
            return Image(memory.numpy())
