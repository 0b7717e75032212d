"""Runs single cube instructions on images of the cube core's memories.

Tests compare whole images afterwards, so a stray write is seen too.
"""

import numpy as np
from ml_dtypes import bfloat16

SIZE = 65536
MEMORIES = ("gm", "l1", "l0a", "l0b", "l0c")
# Bits of each element type, and the NumPy type that holds its values.
TYPES = {
    "int4b_t": (4, np.int8),
    "int8_t": (8, np.int8),
    "half": (16, np.float16),
    "bfloat16_t": (16, bfloat16),
    "float": (32, np.float32),
    "int32_t": (32, np.int32),
}

_SOURCE = """#include "kernel_operator.h"
using namespace AscendC;
constexpr uint32_t kSize = {size};
template <class T> LocalTensor<T> At(TPosition position, uint32_t offset = 0) {{
  return LocalTensor<T>(position, offset, 16);
}}
template <class T> GlobalTensor<T> Global(GM_ADDR memory) {{
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(memory));
  return tensor;
}}
#define GM(T) Global<T>(memory)
#define L1(T) At<T>(TPosition::B1)
#define L0A(T) At<T>(TPosition::A2)
#define L0B(T) At<T>(TPosition::B2)
#define L0C(T) At<T>(TPosition::CO1)
{cases}
extern "C" __global__ __cube__ void bench(GM_ADDR memory, uint32_t i, __gm__ uint64_t* p) {{
  void (*const cases[])(GM_ADDR, const uint64_t*) = {{{names}}};
  const TPosition positions[] = {{TPosition::A1, TPosition::A2, TPosition::B2, TPosition::CO1}};
  const auto image = [&](int j) {{ return (void*)At<uint8_t>(positions[j]).GetPhyAddr(); }};
  for (int j = 0; j < 4; ++j) __builtin_memcpy(image(j), memory + (j + 1) * kSize, kSize);
  cases[i](memory, p);
  for (int j = 0; j < 4; ++j) __builtin_memcpy(memory + (j + 1) * kSize, image(j), kSize);
}}
"""


def source_of(statements):
    cases = [
        f"void Case{n}(GM_ADDR memory, const uint64_t* p) {{ {text}; }}"
        for n, text in enumerate(statements.values())
    ]
    names = ", ".join(f"Case{n}" for n in range(len(cases)))
    return _SOURCE.format(size=SIZE, cases="\n".join(cases), names=names)


def junk(rng):
    return {name: rng.integers(0, 256, SIZE, np.uint8) for name in MEMORIES}


def unpack(image, bits):
    """The bit patterns of an image's elements. Wider ones than 4 bits are a view."""
    if bits == 4:
        return np.stack([image & 15, image >> 4], axis=1).ravel()
    return image.view(f"u{bits // 8}")


def store(image, bits, places, patterns):
    elements = unpack(image, bits)
    elements[places] = patterns
    if bits == 4:
        image[:] = elements[::2] | elements[1::2] << 4


def patterns_of(values, bits):
    return values.view(np.uint8) & 15 if bits == 4 else values.view(f"u{bits // 8}")


def parts(size, part):
    return -(-size // part)


def zz(i, p, line, across):
    return (i // 16 * across + p // line) * 16 * line + i % 16 * line + p % line


def zn(p, j, line, across):
    return (p // line * across + j // 16) * 16 * line + j % 16 * line + p % line


def result(i, j, rows):
    return j // 16 * parts(rows, 16) * 256 + i * 16 + j % 16


class CubeBench:
    def __init__(self, device, module, statements):
        self._device, self._kernel, self._keys = device, module.kernel("bench"), list(statements)

    def run(self, key, images, *parameters):
        with (
            self._device.create_stream() as stream,
            self._device.to_device(np.concatenate([images[name] for name in MEMORIES])) as memory,
            self._device.to_device(np.array([*parameters, 0], np.uint64)) as numbers,
        ):
            self._kernel.launch(stream, 1, memory, self._keys.index(key), numbers)
            stream.synchronize()
            return dict(zip(MEMORIES, memory.numpy().reshape(-1, SIZE), strict=True))

    def check(self, key, before, after, *parameters):
        for name, image in self.run(key, before, *parameters).items():
            np.testing.assert_array_equal(image, after[name], f"{name}, with {parameters}")
