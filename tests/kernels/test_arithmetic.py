import numpy as np
import pytest
from support.workbench import (
    FLOATS,
    LENGTHS,
    TYPES,
    Image,
    assert_same,
    is_float,
    mask_words,
    seeded,
    walk,
)

from ascendrt import acl

SIGNED = (*FLOATS, "int16_t", "int32_t")
SHORTS = ("int16_t", "uint16_t")
INTEGERS = (*SHORTS, "int32_t", "uint32_t")


def larger(a, b):
    return np.where((a > b) | (a != a), a, b)


def smaller(a, b):
    return np.where((a < b) | (a != a), a, b)


def relu(a):
    return larger(a, np.zeros_like(a))


def shift_left(a, b):
    sign = np.iinfo(a.dtype).min
    return (a << b) & ~a.dtype.type(sign) | a & sign


def exactly(function):
    return lambda d, a, b: function(a.astype(np.float64))


# name: (its sources, its types, NumPy's result from d, a and b, the error allowed in ulp)
OPERATIONS = {
    "Abs": ("a", FLOATS, lambda d, a, b: abs(a), 0),
    "Exp": ("a", FLOATS, exactly(np.exp), 2),
    "Ln": ("a", FLOATS, exactly(np.log), 2),
    "Sqrt": ("a", FLOATS, exactly(np.sqrt), 0),
    "Rsqrt": ("a", FLOATS, exactly(lambda a: 1 / np.sqrt(a)), 1),
    "Reciprocal": ("a", FLOATS, exactly(lambda a: 1 / a), 0),
    "Relu": ("a", (*FLOATS, "int32_t"), lambda d, a, b: relu(a), 0),
    "Not": ("a", SHORTS, lambda d, a, b: ~a, 0),
    "Add": ("ab", SIGNED, lambda d, a, b: a + b, 0),
    "Sub": ("ab", SIGNED, lambda d, a, b: a - b, 0),
    "Mul": ("ab", SIGNED, lambda d, a, b: a * b, 0),
    "Div": ("ab", FLOATS, lambda d, a, b: a / b, 0),
    "Max": ("ab", SIGNED, lambda d, a, b: larger(a, b), 0),
    "Min": ("ab", SIGNED, lambda d, a, b: smaller(a, b), 0),
    "And": ("ab", SHORTS, lambda d, a, b: a & b, 0),
    "Or": ("ab", SHORTS, lambda d, a, b: a | b, 0),
    "AddRelu": ("ab", (*FLOATS, "int16_t"), lambda d, a, b: relu(a + b), 0),
    "SubRelu": ("ab", (*FLOATS, "int16_t"), lambda d, a, b: relu(a - b), 0),
    "FusedMulAdd": ("ab", FLOATS, lambda d, a, b: a * d + b, 0),
    "MulAddRelu": ("ab", FLOATS, lambda d, a, b: relu(a * d + b), 0),
    "MulAddDst": ("ab", FLOATS, lambda d, a, b: a * b + d, 0),
    "Adds": ("as", SIGNED, lambda d, a, b: a + b, 0),
    "Muls": ("as", SIGNED, lambda d, a, b: a * b, 0),
    "Maxs": ("as", SIGNED, lambda d, a, b: larger(a, b), 0),
    "Mins": ("as", SIGNED, lambda d, a, b: smaller(a, b), 0),
    "LeakyRelu": ("as", FLOATS, lambda d, a, b: np.where(a < 0, a * b, a), 0),
    "Axpy": ("as", FLOATS, lambda d, a, b: a * b + d, 0),
    "ShiftLeft": ("as", INTEGERS, lambda d, a, b: shift_left(a, b), 0),
    "ShiftRight": ("as", INTEGERS, lambda d, a, b: a >> b, 0),
}
CASES = [(name, ctype) for name, row in OPERATIONS.items() for ctype in row[1]]
MASKED = [
    (name, ctype) for name in ("Sqrt", "Sub", "Muls", "Axpy", "MulAddDst") for ctype in FLOATS
]


def call(name, ctype, ending):
    second = {"a": "", "ab": f"B<{ctype}>(), ", "as": f"B<{ctype}>().GetValue(0), "}
    return f"{name}(D<{ctype}>(), A<{ctype}>(), {second[OPERATIONS[name][0]]}{ending})"


def masked_call(name, ctype):
    binary = "BinaryRepeatParams(p[4], p[5], p[6], p[7], p[8], p[9])"
    params = binary if OPERATIONS[name][0] == "ab" else "UnaryRepeatParams(p[4], p[5], p[7], p[8])"
    bits, leading = (call(name, ctype, f"{mask}, p[3], {params}") for mask in ("p", "p[0]"))
    return f"if (p[2] == 2) SetMaskCount(); if (p[2] == 0) {bits}; else {leading}"


STATEMENTS = {
    **{case: call(*case, "p[0]") for case in CASES},
    **{("masked", *case): masked_call(*case) for case in MASKED},
    "mixed": """Axpy(D<float>(), A<half>(), half(3), 99);
        MulAddDst(D<float>(), A<half>(), B<half>(), 99)""",
    "register": """SetVectorMask<half>(p[1], p[0]);
        Add<half, false>(D<half>(), A<half>(), B<half>(), MASK_PLACEHOLDER, 2, {})""",
    "counter register": """SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(150);
        Adds<float, false>(D<float>(), A<float>(), 1.0f, 1); SetMaskNorm(); ResetMask();
        Adds<float, false>(D<float>()[256], A<float>(), 1.0f, 0, 1, {})""",
    "count form resets": """SetMaskCount(); SetVectorMask<float>(0, 3);
        Abs(C<float>(), C<float>(), 0);
        Abs<float, false>(D<float>(), A<float>(), MASK_PLACEHOLDER, 1, {})""",
    "accumulate": "Add(D<float>(), A<float>(), D<float>(), 64, 9, {1, 1, 1, 0, 8, 0})",
    "trailing": "Adds(D<float>()[8], D<float>(), 1.0f, 64, 1, {})",
    "rounding shift": "ShiftRight(D<int16_t>(), A<int16_t>(), p[0], 128, 2, {}, true)",
    "wide And": "And(D<int32_t>(), A<int32_t>(), B<int32_t>(), 20)",
    "operators": """auto d = D<float>(); d = A<float>() * B<float>(); d = d - A<float>();
        auto bits = C<uint8_t>(); bits = A<float>() < B<float>()""",
}


def model(name, d, a, b):
    """Halves are computed as floats, and rounded once."""
    wide = np.float32 if is_float(d.dtype) else d.dtype
    return OPERATIONS[name][2](d.astype(wide), a.astype(wide), b.astype(wide)).astype(d.dtype)


def operands(rng, name, dtype):
    image = Image.random(rng, d=dtype, a=dtype, b=dtype)
    b = image("b", dtype)
    if name.startswith("Shift"):
        b[0] = rng.integers(0, 8 * dtype.itemsize + 1)
    if OPERATIONS[name][0] == "as":
        b[:] = b[0]
    return image


@pytest.mark.parametrize(("name", "ctype"), CASES)
def test_count_form_agrees_with_numpy(bench, name, ctype):
    rng, dtype = seeded(name, ctype), TYPES[ctype]
    for count in LENGTHS:
        image = operands(rng, name, dtype)
        got = bench.run((name, ctype), image, count)
        image("d", dtype)[:count] = model(name, *(image(r, dtype)[:count] for r in "dab"))
        assert_same(got, image, dtype, ulps=OPERATIONS[name][3])


@pytest.mark.parametrize(
    ("name", "low", "high"), [("Exp", -105, 90), ("Exp", -1, 1), ("Ln", 0.5, 2)]
)
def test_exp_and_ln_hold_their_bound_across_the_range(bench, name, low, high):
    dtype = TYPES["float"]
    image = Image.random(seeded(name))
    a = image("a", dtype)
    a[:] = np.linspace(low, high, a.size)
    got = bench.run((name, "float"), image, a.size)
    image("d", dtype)[:] = model(name, a, a, a)
    assert_same(got, image, dtype, ulps=2)


@pytest.mark.parametrize("mode", ["bits", "leading", "counter"])
@pytest.mark.parametrize(("name", "ctype"), MASKED)
def test_mask_repeat_and_stride_form_agrees_with_numpy(bench, name, ctype, mode):
    rng, dtype = seeded(name, ctype, mode), TYPES[ctype]
    width = 256 // dtype.itemsize
    for _ in range(8):
        image = operands(rng, name, dtype)
        repeats, length = (
            rng.integers(0, 7),
            rng.choice([0, width, width + 9, *rng.integers(1, width, 3)]),
        )
        blocks = [1, 1, 1] if rng.random() < 0.4 else [rng.integers(1, 4), *rng.integers(0, 4, 2)]
        strides = rng.choice([0, 1, 8, 8, 24], 3)
        chosen = np.tile(
            rng.random(width) < 0.6 if mode == "bits" else np.arange(width) < length, (7, 1)
        )
        mask = mask_words(chosen[0]) if mode == "bits" else [length, 0]
        passed = repeats
        if mode == "counter":
            mask[0] = rng.integers(0, 7 * width)
            repeats, chosen = 7, np.arange(7 * width).reshape(7, width) < mask[0]
        kind = ["bits", "leading", "counter"].index(mode)
        got = bench.run(("masked", name, ctype), image, *mask, kind, passed, *blocks, *strides)
        places = [walk(dtype, width, repeats, *pair) for pair in zip(blocks, strides, strict=True)]
        for i in range(repeats):
            at = [place[i][chosen[i]] for place in places]
            image("d", dtype)[at[0]] = model(
                name, *(image(r, dtype)[j] for r, j in zip("dab", at, strict=True))
            )
        assert_same(got, image, dtype)


@pytest.fixture
def floats():
    image = Image.random(seeded("floats"))
    for region in "dab":
        image(region, np.float32)[:] = seeded(region).normal(size=4096)
    return image, *(image(region, np.float32) for region in "dab")


def test_products_of_halves_add_to_floats(bench):
    image = Image.random(seeded("mixed"), d=TYPES["float"], a=TYPES["half"], b=TYPES["half"])
    got = bench.run("mixed", image)
    a, b = (image(region, np.float16)[:99].astype(np.float32) for region in "ab")
    image("d", np.float32)[:99] += a * 3
    image("d", np.float32)[:99] += a * b
    assert_same(got, image, TYPES["float"])


def test_the_mask_register_is_used_when_the_call_does_not_set_it(bench):
    rng, dtype = seeded("register"), TYPES["half"]
    image, chosen = operands(rng, "Add", dtype), rng.random(128) < 0.5
    got = bench.run("register", image, *mask_words(chosen))
    at = np.flatnonzero(np.tile(chosen, 2))
    image("d", dtype)[at] = image("a", dtype)[at] + image("b", dtype)[at]
    assert_same(got, image, dtype)


def test_counter_mode_lasts_until_it_is_switched_off(bench, floats):
    image, d, a, _ = floats
    got = bench.run("counter register", image)
    d[:150], d[256:320] = a[:150] + 1, a[:64] + 1
    assert_same(got, image)


def test_a_count_form_leaves_a_full_mask_in_normal_mode(bench, floats):
    image, d, a, _ = floats
    got = bench.run("count form resets", image)
    d[:64] = abs(a[:64])
    assert_same(got, image)


def test_a_repeat_sees_what_earlier_ones_wrote(bench, floats):
    image, d, a, _ = floats
    got = bench.run("accumulate", image)
    for row in a[: 9 * 64].reshape(9, 64):
        d[:64] += row
    assert_same(got, image)


def test_a_repeat_reads_before_it_writes(bench, floats):
    image, d, _, _ = floats
    got = bench.run("trailing", image)
    d[8:72] = d[:64] + 1
    assert_same(got, image)


@pytest.mark.parametrize("bits", [0, 1, 5, 16])
def test_a_right_shift_may_round(bench, floats, bits):
    image = floats[0]
    got = bench.run("rounding shift", image, bits)
    image("d", np.int16)[:256] = np.floor(image("a", np.int16)[:256] / 2.0**bits + 0.5)
    assert_same(got, image)


def test_and_counts_16_bit_words_whatever_the_type(bench, floats):
    image = floats[0]
    got = bench.run("wide And", image)
    image("d")[:40] = image("a")[:40] & image("b")[:40]
    assert_same(got, image)


def test_operators_work_on_whole_tensors(bench, floats):
    image, d, a, b = floats
    got = bench.run("operators", image)
    d[:] = a * b - a
    image("c")[:512] = np.packbits(a < b, bitorder="little")
    assert_same(got, image)


@pytest.mark.parametrize("key", [("Sub", "half"), ("masked", "Sub", "half")])
def test_saturation_mode_keeps_halves_finite(bench, key):
    dtype = TYPES["half"]
    image = operands(seeded("saturation"), "Sub", dtype)
    numbers = [512] if len(key) == 2 else [128, 0, 1, 4, 2, 2, 2, 16, 16, 16]
    at = np.arange(512) if len(key) == 2 else walk(dtype, 128, 4, 2, 16)
    acl.aclrtSetDeviceSatMode(acl.ACL_RT_OVERFLOW_MODE_SATURATION)
    try:
        got = bench.run(key, image, *numbers)
    finally:
        acl.aclrtSetDeviceSatMode(acl.ACL_RT_OVERFLOW_MODE_INFNAN)
    results = image("a", dtype)[at] - image("b", dtype)[at]
    assert np.isinf(results).any() and np.isnan(results).any()
    image("d", dtype)[at] = np.nan_to_num(results)
    assert_same(got, image)
