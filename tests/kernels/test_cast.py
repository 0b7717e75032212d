import numpy as np
import pytest
from ml_dtypes import finfo
from support.workbench import LENGTHS, TYPES, Image, assert_same, is_float, mask_words, seeded, walk

MODES = ["NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"]
TARGETS = {
    "int8_t": ["half"],
    "uint8_t": ["half"],
    "int16_t": ["half", "float"],
    "half": ["int8_t", "uint8_t", "int16_t", "int32_t", "float"],
    "bfloat16_t": ["int32_t", "float"],
    "int32_t": ["int16_t", "float", "int64_t"],
    "float": ["int16_t", "half", "bfloat16_t", "int32_t", "float", "int64_t"],
    "int64_t": ["int32_t", "float"],
}
PAIRS = [(source, target) for source, targets in TARGETS.items() for target in targets]
MASKED = [("half", "float"), ("float", "half"), ("half", "int8_t"), ("int32_t", "int64_t")]
SHORT_FLOATS = ["half", "bfloat16_t"]

STATEMENTS = {
    **{(s, t): f"Cast(D<{t}>(), A<{s}>(), RoundMode(p[1]), p[0])" for s, t in PAIRS},
    **{
        ("masked", s, t): f"""Cast(D<{t}>(), A<{s}>(), RoundMode::CAST_NONE, p, 3,
            UnaryRepeatParams(p[2], p[3], p[4], p[5]))"""
        for s, t in MASKED
    },
    **{
        ("scalar", t): f"""for (int i = 0; i < 2048; ++i) {{
            D<{t}>()(i) = A<float>()(i); D<{t}>()(2048 + i) = B<{t}>()(i) * B<{t}>()(i + 1) + 1;
            C<float>()(i) = B<{t}>()(i); }}"""
        for t in SHORT_FLOATS
    },
    "constants": """constexpr half kHalves[] = {0.1, -65519.0, 65520, 3e-8, -0.0, 1e-9, 2049};
        static_assert(kHalves[1] == -65504 && bfloat16_t(257) == 256 && kHalves[3] == 0x1p-24f);
        for (int i = 0; i < 7; ++i) D<half>()(i) = kHalves[i]""",
    "int4": """Cast(C<int4b_t>(), A<half>(), RoundMode::CAST_RINT, 202);
        Cast(D<half>(), C<int4b_t>(), RoundMode::CAST_NONE, 202)""",
    "dequantize": """SetDeqScale(half(0.125));
        Cast(D<half>(), A<int32_t>(), RoundMode::CAST_NONE, 99)""",
    "in place": "Cast(D<float>(), D<half>(), RoundMode::CAST_NONE, 203)",
    "one value": """D<int32_t>()(0) = ScalarCast<float, int32_t, RoundMode::CAST_FLOOR>(-1.25f);
        D<int32_t>()(1) = ToFloat(ToBfloat16(259.0f))""",
}


def rounded(values, mode, step):
    """To a multiple of `step`. Long doubles hold every value of every type exactly."""
    scaled = values / step
    low = np.floor(abs(scaled))
    whole = {
        "FLOOR": np.floor(scaled),
        "CEIL": np.ceil(scaled),
        "TRUNC": np.trunc(scaled),
        "ROUND": low + (abs(scaled) - low >= 0.5),
        "ODD": low + ((low != abs(scaled)) & (low % 2 == 0)),
    }.get(mode, np.rint(scaled))
    return np.copysign(whole, values) * step


def model(source, dtype, mode):
    values = (source.astype(np.float32) if is_float(source.dtype) else source).astype(np.longdouble)
    if not is_float(dtype):
        info = np.iinfo(dtype)
        whole = np.where(np.isnan(values), 0, rounded(values, mode, 1))
        return np.clip(whole, np.longdouble(info.min), np.longdouble(info.max)).astype(dtype)
    if dtype == source.dtype:
        return rounded(values, mode, 1).astype(dtype)
    info = finfo(dtype)
    exponent = np.maximum(np.frexp(values)[1] - 1, info.minexp)
    result = rounded(values, mode, np.ldexp(np.longdouble(1), exponent - info.nmant))
    inwards = {"TRUNC": True, "ODD": True, "FLOOR": values > 0, "CEIL": values < 0}.get(mode, False)
    held = np.clip(result, -float(info.max), float(info.max))
    return np.where(inwards & np.isfinite(values), held, result).astype(np.float32).astype(dtype)


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_cast_agrees_with_exact_arithmetic_in_each_mode(bench, source, target):
    rng, dtype = seeded(source, target), TYPES[target]
    for mode in MODES if (source, target) == ("float", "half") else MODES[:-1]:
        for count in (2048, rng.choice(LENGTHS)):
            image = Image.random(rng, a=TYPES[source])
            if source in {"float", "int32_t", "int64_t"}:  # few low bits set, so many ties
                bits = image("a", f"u{TYPES[source].itemsize}")[:1024]
                shift = rng.integers(0, 6 * bits.itemsize, 1024).astype(bits.dtype)
                bits[:] = bits >> shift << shift
            got = bench.run((source, target), image, count, MODES.index(mode))
            image("d", dtype)[:count] = model(image("a", TYPES[source])[:count], dtype, mode)
            assert_same(got, image, dtype)


@pytest.mark.parametrize(("source", "target"), MASKED)
def test_the_wider_type_sets_the_repeat(bench, source, target):
    rng, wide, dtype = seeded("masked", source, target), TYPES[source], TYPES[target]
    width = 256 // max(wide.itemsize, dtype.itemsize)
    for chosen, blocks in ((np.ones(width, bool), (1, 1)), (rng.random(width) < 0.5, (2, 3))):
        image = Image.random(rng, a=wide)
        got = bench.run(("masked", source, target), image, *mask_words(chosen), *blocks, 16, 4)
        values = image("a", wide)[walk(wide, width, 3, blocks[1], 4)[:, chosen]]
        image("d", dtype)[walk(dtype, width, 3, blocks[0], 16)[:, chosen]] = model(
            values, dtype, "RINT"
        )
        assert_same(got, image, dtype)


@pytest.mark.parametrize("ctype", SHORT_FLOATS)
def test_scalar_short_floats_round_as_numpy_does(bench, ctype):
    dtype = TYPES[ctype]
    image = Image.random(seeded(ctype), a=TYPES["float"], b=dtype)
    got, b = bench.run(("scalar", ctype), image), image("b", dtype)
    expected = [image("a", np.float32)[:2048].astype(dtype), b[:2048] * b[1:2049] + dtype.type(1)]
    np.testing.assert_array_equal(
        got("d", dtype)[:4096].astype(float), np.hstack(expected).astype(float)
    )
    np.testing.assert_array_equal(got("c", np.float32)[:2048], b[:2048].astype(np.float32))


def test_constants_round_as_other_values_do(bench):
    expected = np.array([0.1, -65519.0, 65520, 3e-8, -0.0, 1e-9, 2049]).astype(np.float16)
    assert bench.run("constants")("d")[:14].tobytes() == expected.tobytes()


def test_int4_is_packed_two_to_a_byte_and_saturates(bench):
    image = Image.random(seeded("int4"), a=TYPES["half"])
    got = bench.run("int4", image)
    values = np.clip(model(image("a", np.float16)[:202], TYPES["int8_t"], "RINT"), -8, 7)
    nibbles = values.view(np.uint8) & 15
    image("c")[:101], image("d", np.float16)[:202] = nibbles[::2] | nibbles[1::2] << 4, values
    assert_same(got, image)


def test_int32_to_half_is_scaled(bench):
    image = Image.random(seeded("dequantize"), a=TYPES["int32_t"])
    got = bench.run("dequantize", image)
    image("d", np.float16)[:99] = image("a", np.int32)[:99] / 8
    assert_same(got, image)


def test_a_cast_may_widen_in_place(bench):
    image = Image.random(seeded("in place"), d=TYPES["half"])
    got = bench.run("in place", image)
    image("d", np.float32)[:203] = image("d", np.float16)[:203].copy()
    assert_same(got, image, TYPES["float"])


def test_single_values_convert(bench):
    assert bench.run("one value")("d", np.int32)[:2].tolist() == [-2, 260]
