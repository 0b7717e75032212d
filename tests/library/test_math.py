"""The element-wise functions against NumPy in double, and the rules of temporary buffers."""

import math

import numpy as np
import pytest
from support.library import assert_close, part, run
from support.workbench import TYPES, seeded

import ascendrt as art


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


def parabolic_gelu(x):
    bend = 0.5 - 0.1444 * (np.minimum(abs(0.7071 * x), 1.769) - 1.769) ** 2
    return x * (np.sign(x) * bend + 0.5)


lgamma = np.vectorize(math.lgamma)
# The arguments after the destination, the reference, and the range of x.
FUNCTIONS = {
    **{
        name: ("X, TMP, n", getattr(np, name.lower().replace("a", "arc", name[0] == "A")), span)
        for names, span in [
            ("Sin Cos Tan Atan Sinh Cosh Tanh Asinh Floor Ceil Round Trunc Sign", (-6, 6)),
            ("Asin Acos Atanh", (-1, 1)),
            ("Acosh Log Log2 Log10", (0.01, 50)),
        ]
        for name in names.split()
    },
    "Erf": ("X, n", np.vectorize(math.erf), (-4, 4)),
    "Erfc": ("X, n", np.vectorize(math.erfc), (-4, 4)),
    "Lgamma": ("X, n", lgamma, (0.1, 30)),
    "Digamma": ("X, n", lambda x: (lgamma(x + 1e-6) - lgamma(x - 1e-6)) / 2e-6, (-0.9, 20)),
    "Frac": ("X, n", lambda x: x - np.trunc(x), (-50, 50)),
    "Sigmoid": ("X, TMP, n", sigmoid, (-100, 100)),
    "Silu": ("X, n", lambda x: x * sigmoid(x), (-20, 20)),
    "Swish": ("X, n, 1.5", lambda x: x * sigmoid(1.5 * x), (-9, 9)),
    "Gelu": ("X, TMP, n", gelu, (-9, 9)),
    "FasterGelu": ("X, n", lambda x: x * sigmoid(1.702 * x), (-9, 9)),
    "FasterGeluV2": ("X, n", parabolic_gelu, (-4, 4)),
    "Exp<T, 10>": ("X, TMP, n", np.exp, (-9, 9)),
    "ClampMax": ("X, TMP, 2, n", lambda x: np.minimum(x, 2), (-9, 9)),
    "ClampMin": ("X, 2, n", lambda x: np.maximum(x, 2), (-9, 9)),
    "GeGLU": ("Y, X, n", lambda x, y: y * gelu(x), (-4, 4)),
    "SwiGLU": ("Y, X, 0.5F, TMP, n", lambda x, y: y * x * sigmoid(x / 2), (-9, 9)),
    "ReGlu": ("Y, X, n", lambda x, y: y * np.maximum(x, 0), (-9, 9)),
    "Fmod": ("X, Y, n", np.fmod, (-90, 90)),
    "Power": ("X, Y, TMP, n", np.power, (0, 9)),
    "Power<T>": ("X, 3, n", lambda x: x**3, (-9, 9)),
    "Power<T, false>": ("2, X, n", lambda x: 2**x, (-9, 9)),
}
# One loop serves both types, so a few functions stand for half.
CASES = [(name, "float") for name in FUNCTIONS]
CASES += [(name, "half") for name in ("Sigmoid", "Tanh", "Round", "SwiGLU", "Power<T>")]
STATEMENTS = {
    (name, ctype): f"""using T = {ctype}; const uint32_t n = p[0]; auto X = A<T>(), Y = B<T>();
        {name}(D<T>(), {FUNCTIONS[name][0]})"""
    for name, ctype in CASES
} | {
    "integer power": "Power(D<int32_t>(), A<int32_t>(), B<int32_t>(), p[0])",
    "xor": "Xor(D<int16_t>(), A<int16_t>(), B<int16_t>(), TMP, p[0])",
    "axpy": "Axpy(D<float>(), A<half>(), half(2), TMP, p[0])",
    "by address": """void (*f)(const LocalTensor<float>&, const LocalTensor<float>&, uint32_t) =
        Floor<float, false>; f(D<float>(), A<float>(), 16)""",
    "basic by address": """using X = const LocalTensor<float>&;
        void (*unary)(X, X, const int32_t&) = Abs;
        void (*scalar)(X, X, const float&, const int32_t&) = Adds<float>;
        void (*masked)(X, X, X, uint64_t, uint8_t, const BinaryRepeatParams&) = Div;
        const auto d = D<float>(), a = A<float>();
        unary(d, a, 16); PipeBarrier<PIPE_V>(); scalar(d, d, -3, 16); PipeBarrier<PIPE_V>();
        Muls(d, d, -1, 16); PipeBarrier<PIPE_V>(); masked(d, d, a, 16, 1, {})""",
    "whole tensor": "auto x = A<float>(); x.SetSize(16); Floor(D<float>(), x)",
    "given buffer": """auto tmp = TMP; tmp.SetSize(p[0]);
        Duplicate(tmp.ReinterpretCast<float>(), 1.0F, 8);
        PipeBarrier<PIPE_V>(); Erf(D<float>(), A<float>(), tmp, 1024); PipeBarrier<PIPE_ALL>();
        if (p[1]) D<float>().SetValue(0, tmp.ReinterpretCast<float>().GetValue(0))""",
    "full pipe": """TPipe pipe; TBuf<> all; pipe.InitBuffer(all, TOTAL_UB_SIZE);
        Sigmoid(D<float>(), A<float>(), 64)""",
}


@pytest.mark.parametrize(("name", "ctype"), CASES)
def test_agrees_with_numpy(bench, name, ctype):
    _, reference, span = FUNCTIONS[name]
    rng, dtype = seeded(name, ctype), TYPES[ctype]
    for count in (1, 9, 1000):
        x, y = rng.uniform(*span, count).astype(dtype), rng.uniform(0.5, 3, count).astype(dtype)
        x[1:4] = np.clip([0.5, 2.5, 1e-3], *span)[: count - 1]
        image = run(bench, (name, ctype), count, a=x, b=y)
        operands = (x, y) if "Y" in FUNCTIONS[name][0] else (x,)
        assert_close(
            part(image, "d", dtype, count), reference(*(v.astype(float) for v in operands))
        )
        assert not image("d", dtype)[count:].any()


def test_integer_functions(bench):
    base, exponent = np.int32([[2, -3, 7, 1, -1, 5, 0], [10, 3, 0, -4, -3, -1, 0]])
    image = run(bench, "integer power", 7, a=base, b=exponent)
    assert part(image, "d", np.int32, 7).tolist() == [1024, -27, 1, 1, -1, 0, 1]
    a, b = seeded("xor").integers(-30000, 30000, (2, 99), np.int16)
    assert (part(run(bench, "xor", 99, a=a, b=b), "d", np.int16, 99) == a ^ b).all()


def test_axpy_takes_a_buffer(bench):
    image = run(bench, "axpy", 3, d=np.float32([1, 2, 3]), a=np.float16([4, 5, 6]))
    assert part(image, "d", np.float32, 3).tolist() == [9, 12, 15]


@pytest.mark.parametrize("form", ["whole tensor", "by address", "basic by address"])
def test_other_ways_to_call(bench, form):
    image = run(bench, form, a=np.full(32, 1.5, np.float32))
    assert part(image, "d", np.float32, 32).tolist() == [1] * 16 + [0] * 16


def test_a_small_buffer_is_an_error(bench):
    run(bench, "given buffer", 768, 0)
    with pytest.raises(art.KernelError, match="Erf needs .* at least 768 bytes, and was given 736"):
        run(bench, "given buffer", 736, 0)


def test_a_buffer_is_left_undefined(bench):
    with pytest.raises(art.CheckError) as caught:
        run(bench, "given buffer", 768, 1)
    assert caught.value.kind == "uninitialized"


def test_without_a_buffer_the_pipe_must_have_room(bench):
    with pytest.raises(art.KernelError, match="Sigmoid takes its temporary memory .* 0 bytes"):
        run(bench, "full pipe")
