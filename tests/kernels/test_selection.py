"""Operations that compare, choose, fill and rearrange."""

import numpy as np
import pytest
from support.workbench import FLOATS, LENGTHS, TYPES, Image, assert_same, mask_words, seeded, walk

COMPARISONS = [np.less, np.greater, np.equal, np.less_equal, np.greater_equal, np.not_equal]
MOVED = ("bfloat16_t", "float")
STRIDES = "BinaryRepeatParams(2, 1, 0, 16, 9, 1)"


def for_types(name, ctypes, statement):
    return {(name, ctype): f"using T = {ctype}; {statement}" for ctype in ctypes}


STATEMENTS = {
    **for_types(
        "compare",
        (*FLOATS, "int32_t"),
        f"""const auto mode = CMPMODE(p[0]); Compare(D<uint8_t>(), A<T>(), B<T>(), mode, 1024);
        CompareScalar(D<uint8_t>()[128], A<T>(), B<T>()(0), mode, 1024);
        Compare(D<uint8_t>()[256], A<T>(), B<T>(), mode, 1, 3, {STRIDES});
        Compares(D<uint8_t>()[320], A<T>(), B<T>()(0), mode, 1, 3, {{1, 1, 8, 9}})""",
    ),
    **for_types(
        "select",
        FLOATS,
        """if (p[0] == 1) Select(D<T>(), C<uint8_t>(), A<T>(), B<T>()(0), SELMODE(p[0]), p[1]);
        else Select(D<T>(), C<uint8_t>(), A<T>(), B<T>(), SELMODE(p[0]), p[1])""",
    ),
    **for_types(
        "masked select",
        FLOATS,
        f"Select(D<T>(), C<uint8_t>(), A<T>(), B<T>(), SELMODE(2), p, 3, {STRIDES})",
    ),
    **for_types(
        "register",
        FLOATS,
        """Compare(A<T>(), B<T>(), CMPMODE::GT, 128, {}); GetCmpMask(C<uint8_t>());
        Select<T, SELMODE::VSEL_CMPMASK_SPR>(D<T>(), A<T>(), B<T>(), 1, {});
        SetCmpMask(B<T>()); Select(D<T>()[128], C<uint8_t>(), A<T>(), 1, {})""",
    ),
    **for_types(
        "duplicate",
        MOVED,
        "Duplicate(D<T>(), A<T>()(0), p[2]); Duplicate(B<T>(), A<T>()(0), p, 3, 2, 17)",
    ),
    **for_types("copy", MOVED, "Copy(D<T>(), A<T>(), p, 3, {2, 0, 17, 1})"),
    **for_types("brcb", MOVED, "Brcb(D<T>(), A<T>(), 3, {2, 17})"),
    **for_types(
        "gather",
        MOVED,
        """Gather(D<T>(), A<T>(), B<uint32_t>(), 32, p[2]);
            Gather(C<T>(), A<T>(), B<uint32_t>(), 0, p, 2, 9)""",
    ),
    **for_types(
        "gather mask",
        MOVED,
        """uint64_t kept = 0; using U = Conditional<sizeof(T) == 2, uint16_t, uint32_t>::type;
        if (p[0] == 0) GatherMask(D<T>(), A<T>(), B<U>(), p[1] != 0, p[1], {2, 3, 9, 1}, kept);
        else GatherMask(D<T>(), A<T>(), p[0], p[1] != 0, p[1], {2, 3, 9, 0}, kept);
        C<uint64_t>()(0) = kept""",
    ),
    **for_types("index", (*FLOATS, "int16_t", "int32_t"), "CreateVecIndex(D<T>(), T(-5), 333)"),
    **for_types(
        "5hd",
        ("uint8_t", *FLOATS),
        """uint64_t to[16], from[16]; for (int i = 0; i < 16; ++i) {
        to[i] = D<uint8_t>()[32 * i].GetPhyAddr(); from[i] = A<uint8_t>()[64 * i].GetPhyAddr(); }
        TransDataTo5HD<T>(to, from, {false, true, 2, 16, 1})""",
    ),
    "counted copy": "SetMaskCount(); Copy(D<float>(), A<float>(), 100, 2, {1, 2, 20, 1})",
    "gather blocks": "Gatherb(D<uint16_t>(), A<uint16_t>(), B<uint32_t>(), 2, {1, 8})",
    "transpose": """Transpose(D<half>(), D<half>());
        Transpose(B<float>(), A<float>(), C<uint8_t>(), {2, 3, 4, 6,
        TransposeType::TRANSPOSE_NCHW2NHWC});
        Transpose(C<float>(), B<float>(), D<uint8_t>(), {2, 3, 4, 6,
        TransposeType::TRANSPOSE_NHWC2NCHW})""",
}


def prepared(*names):
    """The generator, the type, a repeat's width, an image, and the image's regions d, a and b."""
    rng, dtype = seeded(*names), TYPES[names[-1]]
    image = Image.random(rng, a=dtype, b=dtype)
    return rng, dtype, 256 // dtype.itemsize, image, *(image(region, dtype) for region in "dab")


def packed(truths):
    return np.packbits(truths.ravel(), bitorder="little")


def unpacked(data):
    return np.unpackbits(data, bitorder="little").astype(bool)


@pytest.mark.parametrize(
    ("ctype", "mode"), [(t, mode) for t in FLOATS for mode in range(6)] + [("int32_t", 2)]
)
def test_compare_gives_a_bit_for_each_element(bench, ctype, mode):
    _, dtype, width, image, _, a, b = prepared(mode, ctype)
    a[::3], a[1::7] = b[::3], b[0]
    got, compare, bits = bench.run(("compare", ctype), image, mode), COMPARISONS[mode], image("d")
    bits[:128], bits[128:256] = packed(compare(a[:1024], b[:1024])), packed(compare(a[:1024], b[0]))
    rows = a[walk(dtype, width, 3, 1, 9)]
    bits[256 : 256 + 3 * width // 8] = packed(compare(rows, b[walk(dtype, width, 3, 0, 1)]))
    bits[320 : 320 + 3 * width // 8] = packed(compare(rows, b[0]))
    assert_same(got, image)


@pytest.mark.parametrize("mode", range(3))
@pytest.mark.parametrize("ctype", FLOATS)
def test_select_in_each_mode(bench, ctype, mode):
    for count in LENGTHS:
        _, _, width, image, d, a, b = prepared(mode, count, ctype)
        got, bits = bench.run(("select", ctype), image, mode, count), unpacked(image("c"))
        bits = np.resize(bits[:width] if mode == 0 else bits, count)
        d[:count] = np.where(bits, a[:count], b[0] if mode == 1 else b[:count])
        assert_same(got, image)


@pytest.mark.parametrize("ctype", FLOATS)
def test_select_with_a_mask_and_strides(bench, ctype):
    rng, dtype, width, image, d, a, b = prepared("select", ctype)
    chosen = rng.random(width) < 0.5
    got = bench.run(("masked select", ctype), image, *mask_words(chosen))
    bits = unpacked(image("c"))[: 3 * width].reshape(3, width)
    picked = np.where(bits, a[walk(dtype, width, 3, 1, 9)], b[walk(dtype, width, 3, 0, 1)])
    d[walk(dtype, width, 3, 2, 16)[:, chosen]] = picked[:, chosen]
    assert_same(got, image)


@pytest.mark.parametrize("ctype", FLOATS)
def test_the_comparison_register(bench, ctype):
    _, _, width, image, d, a, b = prepared("register", ctype)
    got, more = bench.run(("register", ctype), image), a[:width] > b[:width]
    image("c", np.uint64)[:2] = mask_words(more)
    d[:width], d[128 : 128 + width] = (
        np.where(more, a[:width], b[:width]),
        np.where(more, a[:width], b[0]),
    )
    assert_same(got, image)


@pytest.mark.parametrize("ctype", MOVED)
def test_duplicate(bench, ctype):
    for count in LENGTHS:
        rng, dtype, width, image, d, a, b = prepared(count, ctype)
        chosen = rng.random(width) < 0.5
        got = bench.run(("duplicate", ctype), image, *mask_words(chosen), count)
        d[:count] = b[walk(dtype, width, 3, 2, 17)[:, chosen]] = a[:1]
        assert_same(got, image)


@pytest.mark.parametrize("ctype", MOVED)
def test_copy(bench, ctype):
    rng, dtype, width, image, d, a, _ = prepared("copy", ctype)
    chosen = rng.random(width) < 0.5
    got = bench.run(("copy", ctype), image, *mask_words(chosen))
    d[walk(dtype, width, 3, 2, 17)[:, chosen]] = a[walk(dtype, width, 3, 0, 1)[:, chosen]]
    assert_same(got, image)


def test_copy_in_counter_mode_runs_each_repeat_over_the_count(bench):
    _, dtype, _, image, d, a, _ = prepared("float")
    got = bench.run("counted copy", image)
    d[walk(dtype, 100, 2, 1, 20)] = a[walk(dtype, 100, 2, 2, 1)]
    assert_same(got, image)


@pytest.mark.parametrize("ctype", MOVED)
def test_brcb_fills_a_block_with_each_element(bench, ctype):
    _, dtype, width, image, d, a, _ = prepared("brcb", ctype)
    got = bench.run(("brcb", ctype), image)
    d[walk(dtype, width, 3, 2, 17).ravel()] = np.repeat(a[:24], width // 8)
    assert_same(got, image)


@pytest.mark.parametrize("ctype", MOVED)
def test_gather_takes_byte_offsets(bench, ctype):
    for count in LENGTHS:
        rng, dtype, width, image, d, a, _ = prepared("gather", count, ctype)
        picks, chosen = rng.integers(0, 4000, 4096), rng.random(width) < 0.5
        image("b", np.uint32)[:] = picks * dtype.itemsize
        got = bench.run(("gather", ctype), image, *mask_words(chosen), count)
        d[:count] = a[picks[:count] + width // 8]
        rows = a[picks[: 2 * width].reshape(2, width)]
        image("c", dtype)[walk(dtype, width, 2, 1, 9)[:, chosen]] = rows[:, chosen]
        assert_same(got, image)


def test_gatherb_takes_blocks(bench):
    rng, _, _, image, *_ = prepared("uint16_t")
    picks = rng.integers(0, 500, 16)
    image("b", np.uint32)[:16] = picks * 32
    got = bench.run("gather blocks", image)
    image("d")[:512] = image("a").reshape(-1, 32)[picks].ravel()
    assert_same(got, image)


@pytest.mark.parametrize("pattern", range(8))
@pytest.mark.parametrize("ctype", MOVED)
def test_gather_mask_packs_what_the_pattern_keeps(bench, ctype, pattern):
    for count in (0, 70, 201):
        _, dtype, width, image, d, a, _ = prepared(pattern, count, ctype)
        got = bench.run(("gather mask", ctype), image, pattern, count)
        rows = a[walk(dtype, count or width, 3, 2, 9)]
        if pattern == 0:
            kept = rows[unpacked(image("b"))[:768].reshape(3, 256)[:, : count or width]]
        else:
            start, step = [(0, 2), (1, 2), (0, 4), (1, 4), (2, 4), (3, 4), (0, 1)][pattern - 1]
            kept = rows[:, start::step].ravel()
        d[: kept.size], image("c", np.uint64)[0] = kept, kept.size
        assert_same(got, image)


@pytest.mark.parametrize("ctype", [*FLOATS, "int16_t", "int32_t"])
def test_create_vec_index_counts_up(bench, ctype):
    _, _, _, image, d, _, _ = prepared("index", ctype)
    got = bench.run(("index", ctype), image)
    d[:333] = np.arange(-5, 328)
    assert_same(got, image)


def test_transpose(bench):
    _, _, _, image, _, a, b = prepared("transpose", "float")
    got, square = bench.run("transpose", image), image("d", np.uint16)[:256].reshape(16, 16)
    square[:] = square.T.copy()
    b[:144], image("c", np.float32)[:144] = (
        a[:144].reshape(2, 3, 24).swapaxes(1, 2).ravel(),
        a[:144],
    )
    assert_same(got, image)


@pytest.mark.parametrize("ctype", ["uint8_t", *FLOATS])
def test_trans_data_to_5hd(bench, ctype):
    _, _, width, image, d, a, _ = prepared("5hd", ctype)
    got = bench.run(("5hd", ctype), image)
    matrices = a[: 4 * width].reshape(16, 2, -1).transpose(1, 2, 0)
    if ctype == "uint8_t":
        d[:1024].reshape(2, 16, 32)[:, :, :16] = matrices[:, 16:]
    else:
        d[: 4 * width] = matrices.ravel()
    assert_same(got, image)
