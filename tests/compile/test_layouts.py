"""Struct layouts come from the compiler, and the kernel reads what NumPy wrote."""

import random

import numpy as np
import pytest

import ascendrt as art

SCALARS = {"int8_t": "i1", "uint16_t": "u2", "int32_t": "i4", "uint64_t": "u8", "float": "f4"}
SCALARS |= {"double": "f8", "half": "f2", "Packed": "u1", "Wide": "i8", "Aligned": "u4"}
PRELUDE = """constexpr int N = 5;
enum __attribute__((packed)) Packed { kOff, kOn = 100 };
enum Wide { kFar = -(1LL << 40), kNear = 1LL << 40 };
typedef uint32_t Aligned __attribute__((aligned(16)));
struct Empty { static constexpr int N = 2; };
"""


def generate(chance, count):
    """C++ for `count` structs, and the path and dtype of each number in each of them."""
    text, leaves, lengths = PRELUDE, [], []
    for number in range(count):
        base = chance.choice([None, "Empty", *range(max(number - 2, 0), number)])
        own = list(leaves[base]) if isinstance(base, int) else []
        lengths.append(lengths[base] if isinstance(base, int) else 2 if base else 5)
        members = []
        for name in (f"m{number}_{index}" for index in range(chance.randint(1, 4))):
            small = [n for n in range(number) if len(leaves[n]) < 8]
            if small and chance.random() < 0.25:
                inner = chance.choice(small)
                members.append(f"S{inner} {name};")
                own += [((name, *path), dtype) for path, dtype in leaves[inner]]
                continue
            type_ = chance.choice([*SCALARS])
            if type_ != "Aligned" and chance.random() < 0.3:
                members.append(f"{type_} {name}[N];")
                own.append(((name, lengths[number] - 1), SCALARS[type_]))
            else:
                members.append(f"{type_} {name}{chance.choice(['', '{}'])};")
                own.append(((name,), SCALARS[type_]))
        attribute = chance.choice(["", "", "alignas(32)", "__attribute__((packed))"])
        parent = "" if base is None else f": {base if base == 'Empty' else f'S{base}'}"
        pack = chance.choice([16, 16, 2, 4])
        text += f"#pragma pack(push, {pack})\nstruct {attribute} S{number} {parent} {{\n"
        text += f"  {' '.join(members)}\n}};\n#pragma pack(pop)\n"
        leaves.append(own)
    return text, leaves


def expression(path):
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)


@pytest.mark.parametrize("seed", range(2))
def test_generated_structs(device, stream, load_kernels, seed):
    text, leaves = generate(random.Random(seed), 30)
    for number, own in enumerate(leaves):
        reads = (f"out[{i}] = float(s{expression(path)});" for i, (path, _) in enumerate(own))
        text += f"__global__ __aicore__ void k{number}(__gm__ float* out, S{number} s) {{\n"
        text += f"  {' '.join(reads)}\n}}\n"
    with load_kernels(text) as module:
        for info, own in zip(module._main.described.kernels, leaves, strict=True):
            value = np.zeros(1, info.parameters[1][1].dtype())
            for index, (path, dtype) in enumerate(own):
                view = value
                for step in path:
                    view = view[..., step] if isinstance(step, int) else view[step]
                assert view.dtype == dtype, path
                view[...] = index + 1
            out = device.zeros(len(own), np.float32)
            module.kernel(info.name).launch(stream, 1, out, value[0])
            assert out.numpy().tolist() == list(range(1, len(own) + 1)), info.name


READER = """
extern "C" __global__ __aicore__ void k(__gm__ int32_t* out, GM_ADDR tiling) {
  %s
  REGISTER_TILING_DEFAULT(T);
  GET_TILING_DATA(data, tiling);
  *out = data.cols;
}"""


def reads_cols(device, stream, module):
    tiling, out = np.zeros((), module.tiling_dtype), device.zeros(1, np.int32)
    tiling["cols"] = 77
    module.kernel("k").launch(stream, 1, out, art.inline(tiling))
    return out.numpy()[0] == 77


def test_a_tiling_struct_that_only_the_compiler_understands(device, stream, load_kernels):
    struct = """constexpr int N = 8;
    enum __attribute__((packed)) Mode { A, B };
    typedef uint32_t U __attribute__((aligned(32)));
    template <int M> struct Rows { uint8_t rows; };
    template <> struct Rows<2> { uint64_t total = 0; uint32_t rows = 0; };
    struct Base : Rows<2> { static constexpr int N = 2; };
    struct T : Base { Mode mode; uint8_t dims[N]; U cols; static int shared; };"""
    with load_kernels(struct + READER % "") as module:
        offsets = {name: field[1] for name, field in module.tiling_dtype.fields.items()}
        assert offsets == {"total": 0, "rows": 8, "mode": 12, "dims": 13, "cols": 32}
        assert reads_cols(device, stream, module)


@pytest.mark.parametrize(
    ("struct", "local", "reason"),
    [
        ("struct T { int low : 3; int cols; };", "", "member low that is a bit-field"),
        ("struct T { long double wide; int cols; };", "", "member wide that is of a type"),
        ("struct T { int cols; virtual void f() {} };", "", "bytes that belong to no member"),
        ("struct B { int cols; }; struct T : virtual B {};", "", "cannot describe T"),
        ("struct T { int cols; };", "struct T { long rows, cols; };", "only inside the kernel"),
    ],
)
def test_without_a_layout_there_is_no_dtype_but_a_reason(
    load_kernels, caplog, struct, local, reason
):
    with load_kernels(struct + READER % local) as module:
        assert module.tiling_dtype is None
    assert reason in caplog.text


def test_header_structs_are_padded_as_cann_pads_them(device, stream, load_kernels, tmp_path):
    (tmp_path / "inner.h").write_text("""#pragma once
    namespace optiling {
    constexpr int Twice(int n) { return 2 * n; }
    constexpr int kLength = Twice(uint8_t(257));
    BEGIN_TILING_DATA_DEF(Inner) TILING_DATA_FIELD_DEF(uint32_t, a); END_TILING_DATA_DEF;
    }""")
    outer = """using namespace optiling;
    BEGIN_TILING_DATA_DEF(T)
      TILING_DATA_FIELD_DEF_STRUCT(optiling::Inner, inner);
      TILING_DATA_FIELD_DEF(uint32_t, cols);
      TILING_DATA_FIELD_DEF_ARR(uint8_t, kLength, list);
    END_TILING_DATA_DEF;
    REGISTER_TILING_DATA_CLASS(Op, T)"""
    with load_kernels(READER % "", tiling=[tmp_path / "inner.h", outer]) as module:
        dtype = module.tiling_dtype
        assert (dtype.fields["cols"][1], dtype["list"].shape, dtype.itemsize) == (8, (2,), 16)
        assert reads_cols(device, stream, module)
