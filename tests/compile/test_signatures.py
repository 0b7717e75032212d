"""Signatures with the names that the reader finds, and the types that the compiler gives."""

import ctypes
import random

import ml_dtypes
import numpy as np
import pytest
from support.kernels import build_kernels

import ascendrt as art
from ascendrt._compile import metadata
from ascendrt._compile.host import host_code, launches
from ascendrt._compile.request import make_request
from ascendrt._compile.source.declarations import declarations
from ascendrt._compile.source.kernels import by_name, find_kernels, keys_tested
from ascendrt._compile.source.scopes import Scope
from ascendrt._compile.source.tokens import Preprocessed, lex
from ascendrt._compile.tools import ToolError

TYPES = r"""
namespace outer::inner {
constexpr int kRows = 2 * (1 + 2);
static const unsigned kColumns = sizeof(uint16_t) > 1 ? 0x10 >> 3 : 7;
enum class Mode : uint8_t { kOff, kOn };
enum Plain { kFirst = 1, kSecond, kThird };
typedef __gm__ float* Floats;
using Count = const unsigned long long;
struct Part { half scale; double table[kRows][kColumns]; };
}
namespace alias = outer::inner;
using namespace outer;
typedef struct {
  uint8_t tag; inner::Part part; inner::Mode mode; float* next; short list[inner::kThird];
} Nested;
struct Base { int32_t first = 1; };
class Derived : public Base {
 public:
  Derived() : second{2}, third(3) {}
  bool operator<(const Derived& other) const { return second < other.second; }
  static constexpr int kLength = 3;
  using Cell = int16_t;
  int8_t second, third;
 private:
  Cell cells_[kLength];
};
#pragma pack(push, 1)
struct Tight { uint8_t a; uint32_t b; };
#pragma pack(pop)
struct __attribute__((packed)) Packed { uint16_t a; double b; };
struct alignas(16) Wide { uint8_t a; alignas(8) uint8_t b; };
struct Either { uint8_t kind; union { float real; int64_t whole; }; };
template <typename T, int N = 2> struct Vector { T item[N]; };
template <typename T> using Pointer = __gm__ T*;
struct Bits { uint32_t low : 3; uint32_t high : 29; uint64_t rest; };
template <typename T> struct Wider { using type = T; };
template <> struct Wider<float> { using type = double; };
struct Listed { enum { first } which; };
struct Loose { Loose() {} int64_t a; int8_t b; };
struct InPadding : Loose { int8_t c; int8_t d[6]; };
"""


def struct(size, **fields):
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype({"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": size})


PART = struct(104, scale=(0, "f2"), table=(8, ("f8", (6, 2))))
CASES = {
    "GM_ADDR x": art.PTR,
    "__gm__ void* x": art.PTR,
    "const __gm__ half* __restrict__ x": art.PTR[np.float16],
    "__gm__ int8_t const* const x": art.PTR[np.int8],
    "__gm__ bfloat16_t* x": "bfloat16*",
    "float** x": art.PTR,
    "int32_t x[4]": art.PTR[np.int32],
    "Nested* x": art.PTR,
    "alias::Floats x": art.PTR[np.float32],
    "Pointer<uint16_t> x": art.PTR[np.uint16],
    "bool x": "?",
    "unsigned x": "u4",
    "unsigned short int x": "u2",
    "signed char x": "i1",
    "long x": "i8",
    "const size_t x": "u8",
    "half x": "f2",
    "bfloat16_t x": "bfloat16",
    "[[maybe_unused]] double x": "f8",
    "int x __attribute__((unused))": "i4",
    "uint32_t x = 1 < 2": "u4",
    "inner::Count x": "u8",
    "::outer::inner::Mode x": "u1",
    "struct Base x": struct(4, first=(0, "i4")),
    "Nested x": struct(
        136, tag=(0, "u1"), part=(8, PART), mode=(112, "u1"), next=(120, "u8"), list=(128, "3i2")
    ),
    "Derived x": struct(12, first=(0, "i4"), second=(4, "i1"), third=(5, "i1"), cells_=(6, "3i2")),
    "Derived::Cell x": "i2",
    "Tight x": struct(5, a=(0, "u1"), b=(1, "u4")),
    "Packed x": struct(10, a=(0, "u2"), b=(2, "f8")),
    "Wide x": struct(16, a=(0, "u1"), b=(8, "u1")),
    "Either x": struct(16, kind=(0, "u1"), real=(8, "f4"), whole=(8, "i8")),
    "Vector<float> x": struct(8, item=(0, "2f4")),
    "Vector<Vector<uint8_t, 3>> x": struct(6, item=(0, (struct(3, item=(0, "3u1")), 2))),
    "Vector<bfloat16_t, 1 + 1> x": struct(4, item=(0, (ml_dtypes.bfloat16, 2))),
    "Wider<float>::type x": "f8",
    "decltype(1U) x": "u4",
    "Wider<half>::type* x": art.PTR[np.float16],
    "const volatile Wider<int>::type* x": art.PTR[np.int32],
    "struct Incomplete* x": art.PTR,
    "Listed x": struct(4, which=(0, "u4")),
    "Bits x": "V16",
    "InPadding x": struct(16, a=(0, "i8"), b=(8, "i1"), c=(9, "i1"), d=(10, "6i1")),
}
SOURCE = TYPES + "".join(
    f'extern "C" __global__ __aicore__ void k{index}({text}) {{}}\n'
    for index, text in enumerate(CASES)
)


def expected(text):
    wanted = CASES[text]
    is_dtype = not isinstance(wanted, type(art.PTR)) and "bfloat16" not in [str(wanted).strip("*")]
    return np.dtype(wanted) if is_dtype else wanted


def parse(source):
    """Does the preprocessor's part by hand, so that the parser is seen alone."""
    source = source.replace("__global__", "ascendrt_mark_kernel").replace("GM_ADDR", "uint8_t*")
    text = Preprocessed(source)
    parts = list(declarations(text.tokens))
    return text, parts, find_kernels(parts, Scope.of_file(parts), "vector")


@pytest.fixture(scope="module")
def compiled():
    return {info.name: info for info in metadata.read(build_kernels(SOURCE).read_bytes()).kernels}


@pytest.mark.parametrize("text", CASES)
def test_stored_in_the_binary(compiled, text):
    ((name, type_),) = compiled[f"k{[*CASES].index(text)}"].parameters
    assert type_.parameter(name).type == expected(text)


ECHO = r"""
#include "kernel_operator.h"
struct Pair { uint8_t tag; double value; };
#define DECLARE(T) \
  extern "C" __global__ __aicore__ void first_##T(__gm__ T* out, T value) { *out = value; }
DECLARE(float) DECLARE(int16_t);
namespace a { __global__ __aicore__ void same(__gm__ int32_t* out) { *out = 1; } }
namespace b { __global__ [aicore] void same(__gm__ int32_t* out) { *out = 2; } }
namespace { __attribute__((noinline))
__global__ __aicore__ void unnamed(__gm__ int32_t* out, int, float) { *out = 3; } }
extern "C" {
__global__ __aicore__ void nothing();
void nothing(void) {}
__global__ __aicore__ void echo(__gm__ double* out, bool a, uint8_t b, uint16_t c,
                                Pair d, half e, int64_t f) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0);
  const double all[] = {1. * a, 1. * b, 1. * c, 1. * d.tag, d.value, float(e), 1. * f};
  for (int i = 0; i < 7; ++i) out[i] = all[i];
}
__global__ __aicore__ void synced(uint64_t ffts, __gm__ uint64_t* out) { *out = ffts; }
}
"""


@pytest.fixture(scope="module")
def module(load_kernels):
    with load_kernels(ECHO) as loaded:
        yield loaded


def test_kernels_are_listed_in_order(module):
    assert module.kernels == (
        *("first_float", "first_int16_t", "a::same", "b::same"),
        *("unnamed", "nothing", "echo", "synced"),
    )


class Pair(ctypes.Structure):
    _fields_ = (("tag", ctypes.c_uint8), ("value", ctypes.c_double))


def test_a_mixed_kernel_receives_every_kind_of_argument(device, stream, module):
    out = device.zeros(7, np.float64)
    module.kernel("echo").launch(stream, 1, out, True, 200, 60000, Pair(7, 2.5), 0.5, -(2**40))
    assert out.numpy().tolist() == [1, 200, 60000, 7, 2.5, 0.5, -(2**40)]


def test_kernels_in_namespaces_run(device, stream, module):
    out = device.zeros(3, np.int32)
    module.kernel("a::same").launch(stream, 1, out[:1])
    module.kernel("b::same").launch(stream, 1, out[1:2])
    module.kernel("unnamed").launch(stream, 1, out[2:], 0, 0.0)
    module.kernel("nothing").launch(stream, 1)
    assert out.numpy().tolist() == [1, 2, 3]


def test_a_given_signature_replaces_the_derived_one(device, stream, module):
    out = device.zeros(1, np.uint64)
    module.kernel("synced", [art.FFTS, art.PTR[np.uint64]]).launch(stream, 1, out)
    assert out.numpy()[0] == device.ffts_address


@pytest.mark.parametrize(
    ("signature", "error", "text"),
    [
        ([art.PTR], ValueError, r"1 entries.*2 parameters \(out, value\)"),
        ([art.PTR, np.float64], ValueError, "8 bytes, but parameter value of first_float has 4"),
        ([art.PTR, object], TypeError, r"signature\[1\]"),
        ([art.PTR, None], TypeError, r"signature\[1\]"),
        ("Pf", TypeError, "sequence"),
    ],
)
def test_a_signature_that_cannot_fit_is_refused(module, signature, error, text):
    with pytest.raises(error, match=text):
        module.kernel("first_float", signature)


def test_overloads_are_refused():
    with pytest.raises(art.CompileError, match="kernel k is also defined at"):
        by_name(parse("__global__ void k(int) {}\n__global__ void k(float) {}")[2])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("1 + 2 * 3 << 1", 14),
        ("010 + 0x10UL + 0b10 + 1'000", 1026),
        ("(uint32_t)3 + static_cast<int>(4) + int{5}", 12),
        ("!0 && 2 >= 3 || ~0 == -1", 1),
        ("alignof(double) + sizeof(short[3])", 14),
    ],
)
def test_constants(text, value):
    assert Scope().constant(lex(text)) == value


def test_definitions_that_lead_back_to_themselves_are_unknown():
    source = """using A = B; using B = A; constexpr int n = n + 1; using T = int[n];
    template <int N> using R = R<N + 1>;
    __global__ void k(A a, R<0> r, T t) {}"""
    assert [type_.kind for _, type_ in parse(source)[2][0].signature()] == ["opaque"] * 3


def test_a_parameter_of_nothing_but_qualifiers_is_left_to_the_compiler():
    text, _, (kernel,) = parse("__global__ void k(const, int) {}")
    launches.add_host_side(text, kernel, make_request(""), prints=False)
    assert "const ascendrt_parameter0, int ascendrt_parameter1" in text.render()


@pytest.mark.parametrize("seed", range(4))
def test_mangled_declarations_never_crash_the_parser(seed):
    chance = random.Random(seed)
    words = [token.text for token in lex(TYPES.replace("#pragma", "") + ECHO.replace("#", ""))]
    words += ["<<<", ">>>(", "...", "template", "ascendrt_mark_key", "==", "operator", "/ 0"]
    types = [token.text for token in lex(TYPES.replace("#pragma", ";"))]
    for _ in range(60):
        chosen = ", ".join(chance.sample([*CASES], 5))
        tail = f"template <int N> __global__ void k({chosen}) {{}} void f() {{ k<1><<<1>>>(2); }}"
        mangled = types + [token.text for token in lex(tail)]
        for _ in range(chance.randint(1, 6)):
            at = len(mangled) - 1 - int(chance.random() ** 2 * len(mangled))
            mangled[at : at + chance.randint(0, 3)] = chance.choices(words, k=chance.randint(0, 3))
        text, parts, kernels = parse(" ".join(mangled))
        cuts = host_code.Cuts(parts, [k.declaration for k in kernels], beside_host_code=True)
        assert all(cuts.keeps(kernel.declaration) for kernel in kernels)
        for kernel in kernels:
            keys_tested(kernel.body, kernel.scope)
            for name, type_ in kernel.describe(kernel.name, "vector", "<2>").parameters or ():
                assert type_.dtype().itemsize == type_.size, name
            if kernel.body:
                launches.add_host_side(text, kernel, make_request(""), prints=False)
        try:
            launches.rewrite_launches(text, kernels)
        except ToolError as error:
            assert "a launch is written" in str(error)
