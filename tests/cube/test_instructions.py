"""Each of the cube core's instructions against NumPy, over seeded shapes and ragged edges."""

from copy import deepcopy

import numpy as np
import pytest
from support.cube_bench import (
    TYPES,
    CubeBench,
    junk,
    parts,
    patterns_of,
    result,
    source_of,
    store,
    unpack,
    zn,
    zz,
)
from support.workbench import seeded

import ascendrt as art

ROUNDS = 12
MOVED = ("int8_t", "half", "float")
MULTIPLIED = ("int4b_t", "int8_t", "half", "bfloat16_t", "float")
# The source's and the destination's type in each mode.
MODES = {
    "NoQuant": ("float", "float"),
    "F322F16": ("float", "half"),
    "F322BF16": ("float", "bfloat16_t"),
    "DEQF16": ("int32_t", "half"),
    "VDEQF16": ("int32_t", "half"),
    "REQ8": ("int32_t", "int8_t"),
    "VQF322B8_PRE": ("float", "int8_t"),
}


def given(count, first=0):
    return ", ".join(f"p[{i}]" for i in range(first, first + count))


def sum_type(name):
    return "int32_t" if "int" in name else "float"


FIX = "FixpipeParamsV220(p[0], p[1], p[2], p[3], p[4], {}, p[5], p[6], p[7], p[8], 0, p[9])"
STATEMENTS = {
    **{("nz", t): f"DataCopy(L1({t}), GM({t}), Nd2NzParams({given(8)}))" for t in MOVED},
    "2d": f"LoadData(L0B(half), L1(half), LoadData2DParams({given(7)}))",
    "2d global": f"LoadData(L1(half), GM(half), LoadData2DParams({given(7)}))",
    **{
        ("square", t): f"LoadDataWithTranspose(L0B({t}), L1({t}), "
        f"LoadData2dTransposeParams({given(5)}))"
        for t in ("int4b_t", *MOVED)
    },
    **{
        ("3d", t): "const uint8_t pads[] = {p[15], p[16], p[17], p[18]};"
        f"LoadData(p[14] ? L0B({t}) : L0A({t}), L1({t}), "
        f"LoadData3DParamsV2<{t}>(pads, {given(14)}, false, 3))"
        for t in MOVED
    },
    **{
        ("3d pro", t): "const uint8_t pads[] = {p[15], p[16], p[17], p[18]};"
        "SetFmatrix(1, 1, pads, FmatrixMode(!p[19]));"
        f"SetFmatrix(p[0], p[1], pads, FmatrixMode(p[19])); SetLoadDataPaddingValue({t}(3));"
        f"SetLoadDataRepeat({{{given(3, 20)}}}); LoadData3DParamsV2Pro q;"
        "q.channelSize = p[2], q.enTranspose = p[13], q.fMatrixCtrl = p[19], q.filterConfig = 0;"
        "for (int i = 0; i < 4; ++i) q.extConfig |= p[3 + i] << 16 * i;"
        "for (int i = 0; i < 6; ++i) q.filterConfig |= p[7 + i] << 8 * i;"
        f"LoadData(p[14] ? L0B({t}) : L0A({t}), L1({t}), q)"
        for t in MOVED
    },
    "fill": f"Fill(p[3] ? L0A(half) : L1(half), InitConstValueParams<half>({given(3)}, 2))",
    **{
        ("mmad", t): f"DataCopy(At<{sum_type(t)}>(TPosition::C2), L1({sum_type(t)}), 256);"
        "MmadParams q(p[0], p[1], p[2], 0, p[3], p[4]); q.kDirectionAlign = p[5]; q.isBias = p[6];"
        f"SetHF32Mode(p[7] != 0); Mmad(L0C({sum_type(t)}), L0A({t}), L0B({t}), q)"
        for t in MULTIPLIED
    },
    "half bias": "const auto table = At<float>(TPosition::C2, 128);"
    "DataCopy(table, L1(half), DataCopyParams(2, 1, 1, 0));"
    "Mmad(L0C(float), L0A(half), L0B(half), table, MmadParams(1, 64, 1, 0, false, false))",
    "sparse": "LoadDataWithSparse(L0B(int8_t), L1(int8_t), At<uint8_t>(TPosition::A1, 32768),"
    "LoadData2DParams(0, p[3], 0, 0, 0, false, 0));"
    "MmadWithSparse(L0C(int32_t), L0A(int8_t), L0B(int8_t), MmadParams(p[0], p[1], p[2], 0, 0, 1))",
    **{
        ("fix", mode): f"const auto q = {FIX.format(mode)};"
        f"if (p[10] == 0) Fixpipe(GM({to}), L0C({of}), L1(uint64_t), q);"
        f"if (p[10] == 1) Fixpipe<{to}, {of}, CFG_NZ>(GM({to}), L0C({of}), L1(uint64_t), q);"
        f"if (p[10] == 2) Fixpipe(L1({to}), L0C({of}), L1(uint64_t), q)"
        for mode, (of, to) in MODES.items()
    },
    "bursts": f"FixpipeParams<float> q({given(4)}); q.quantParams = {{F322F16}};"
    "q.nz2ndParams = {p[4] != 0, 1, 0, 0, p[4]}; Fixpipe(GM(half), L0C(float), q)",
    "dump": "icache_preload(1); asc_dump_l1buf((__cbuf__ uint8_t*)L1(uint8_t).GetPhyAddr(5), 1, 1);"
    "asc_dump_cbuf<uint8_t>((__cc__ uint8_t*)L0C(uint8_t).GetPhyAddr(), 2, 1)",
    "atomic": "SetAtomicAdd<half>(); SetFixpipeNz2ndFlag(1, 0, 0); DataCopy(GM(half), L0C(float),"
    "DataCopyCO12DstParams(16, 16, 16, 16, F322F16, 0, false, true)); SetAtomicNone()",
}
BROKEN = {
    "past the 64 KiB L0A": "LoadData(L0A(half), L1(half), LoadData2DParams(0, 129, 1, 0, 0, 0, 0))",
    "past the 128 KiB L0C": "Mmad(L0C(float), L0A(half), L0B(half),"
    "MmadParams(256, 144, 16, 0, 0, 1))",
    "past the 512 KiB L1": "DataCopy(At<half>(TPosition::C1, 524256), GM(half), 32)",
    "past the 1 KiB bias table": "DataCopy(At<float>(TPosition::C2), L1(float), 272)",
    "past the 2 KiB fixpipe": "DataCopy(At<uint64_t>(TPosition::C2PIPE2GM), L1(uint64_t), 272)",
    "512-byte aligned": "LoadData(L0A(half)[16], L1(half), LoadData2DParams(0, 1, 1, 0, 0, 0, 0))",
    "1024-byte aligned": "Mmad(L0C(float)[128], L0A(half), L0B(half),MmadParams(1, 1, 1, 0, 0, 1))",
    "left matrix in the L0A": "Mmad(L0C(float), L1(half), L0B(half), MmadParams(1, 1, 1, 0, 0, 1))",
    "only 16-bit": "LoadData(L0A(float), L1(float), LoadData2DParams(0, 1, 1, 0, 0, 1, 0))",
    "not deduce the mode": "Fixpipe(GM(half), L0C(float), FixpipeParamsV220(16, 16, 16, 16, 0))",
    "does not convert": "Fixpipe(GM(half), L0C(float),"
    "FixpipeParamsV220(16, 16, 16, 16, 0, QF322F16_PRE))",
    "for other chips": "LoadData(L0A(half), L1(half), LoadData2DParamsV2{})",
    "EnhancedParams is for": "DataCopy(At<float>(TPosition::VECIN), L0C(float), DataCopyParams(),"
    "DataCopyEnhancedParams())",
    "with a srcStride": "Fixpipe(GM(float), L0C(float), FixpipeParams<float>(1, 32, 1, 0))",
}


@pytest.fixture(scope="module")
def cube(device, load_kernels):
    statements = STATEMENTS | BROKEN
    with load_kernels(source_of(statements)) as module, np.errstate(all="ignore"):
        yield CubeBench(device, module, statements)


def rounds(*names):
    """A generator, and two equal sets of images: one to run on, and one to edit as expected."""
    rng = seeded(*names)
    for _ in range(ROUNDS):
        before = junk(rng)
        yield rng, before, deepcopy(before)


def pick(rng, *bounds):
    return [int(rng.integers(low, high + 1)) for low, high in bounds]


@pytest.mark.parametrize("name", MOVED)
def test_rows_become_groups_of_columns(cube, name):
    bits = TYPES[name][0]
    line = 256 // bits
    for rng, before, after in rounds("nz", name):
        count, rows, columns, spare, step = pick(rng, (1, 2), (1, 35), (1, 70), (0, 5), (1, 2))
        stride, group = columns + spare, rows * step + spare
        src_step, dst_step = rows * stride + 3, parts(columns, line) * group * line
        b, r, c = np.indices((count, rows, parts(columns, line) * line))
        source = unpack(before["gm"], bits)[b * src_step + r * stride + c]
        places = b * dst_step + (c // line * group + r * step) * line + c % line
        store(after["l1"], bits, places, np.where(c < columns, source, 0))
        given = (count, rows, columns, src_step, stride, group, step, dst_step)
        cube.check(("nz", name), before, after, *given)


def test_fractals_are_loaded_plain_transposed_and_backwards(cube):
    for rng, before, after in rounds("2d"):
        start, count, stride, gap, flip = pick(rng, (30, 40), (0, 9), (0, 3), (0, 2), (0, 1))
        steps, other = np.arange(count), deepcopy(after)
        taken = before["l1"].view("u2").reshape(-1, 16, 16)[start + steps * stride]
        fractals = after["l0b"].view("u2").reshape(-1, 16, 16)
        fractals[steps * (gap + 1)] = taken.transpose(0, 2, 1) if flip else taken
        cube.check("2d", before, after, start, count, stride, 0, gap, flip, 0)
        taken = before["gm"].reshape(-1, 512)[start + steps * (-stride if flip else stride)]
        other["l1"].reshape(-1, 512)[steps * (gap + 1)] = taken
        cube.check("2d global", before, other, start, count, stride, 0, gap, 0, flip)


@pytest.mark.parametrize("name", ["int4b_t", *MOVED])
def test_squares_are_transposed(cube, name):
    bits = TYPES[name][0]
    line = 256 // bits
    side = max(line, 16)
    for rng, before, after in rounds("square", name):
        start, count, stride, inner = pick(rng, (0, 3), (1, 5), (0, 3), (0, 2))
        gap = 4 * (inner + 1)
        t, r, c = np.indices((count, side, side))
        source = (start + t * stride) * side**2 + (c // 16 + r // line) * 16 * line
        source += c % 16 * line + r % line
        fractal = t * (gap + 1) + (r // 16 + c // line) * (inner + 1)
        places = fractal * 16 * line + r % 16 * line + c % line
        store(after["l0b"], bits, places, unpack(before["l1"], bits)[source])
        cube.check(("square", name), before, after, start, count, stride, gap, inner)


def windows(rng, size, unit, repeats):
    """The extent and the stride, in units, of some windows along an axis, and what they select."""
    stride = pick(rng, (0, (size - 1) // unit // repeats))[0]
    room = size - (repeats - 1) * stride * unit
    if repeats > 1 and room < unit:
        stride, room = 0, size
    step = unit if repeats > 1 else 1
    extent = step * pick(rng, (1, min(room, 40) // step))[0]
    start = pick(rng, (0, room - extent))[0]
    firsts = start + np.arange(repeats) * stride * unit
    return extent, stride, np.add.outer(firsts, np.arange(extent)).ravel()


@pytest.mark.parametrize("form", ["3d", "3d pro"])
@pytest.mark.parametrize("name", MOVED)
def test_image_windows_match_a_sliding_view(cube, form, name):
    bits, dtype = TYPES[name]
    line = 256 // bits
    for rng, before, _ in rounds(form, name):
        height, width, planes = pick(rng, (11, 15), (11, 15), (1, 2))
        sw, sh, fw, fh, dw, dh = pick(rng, (1, 2), (1, 2), (1, 3), (1, 3), (1, 2), (1, 2))
        left, right, top, bottom = pads = pick(rng, *[(0, 2)] * 4)
        image = unpack(before["l1"], bits)[: planes * height * width * line]
        padded = np.pad(
            image.reshape(planes, height, width, line),
            [(0, 0), (top, bottom), (left, right), (0, 0)],
            constant_values=patterns_of(np.array([3], dtype), bits)[0],
        )
        window = ((fh - 1) * dh + 1, (fw - 1) * dw + 1)
        view = np.lib.stride_tricks.sliding_window_view(padded, window, axis=(1, 2))
        matrix = view[:, ::sh, ::sw, :, ::dh, ::dw].transpose(1, 2, 0, 4, 5, 3)
        matrix = matrix.reshape(-1, planes * fh * fw, line)
        repeats, sideways, register = pick(rng, (1, 1 if form == "3d" else 3), (0, 1), (0, 1))
        height_taken, down, rows = windows(rng, len(matrix), 16, 1 if sideways else repeats)
        lines_taken, across, taps = windows(rng, matrix.shape[1], 1, repeats if sideways else 1)
        expected = matrix[rows][:, taps].reshape(len(rows), -1)
        flip, to_b = pick(rng, (0, bits > 8), (0, bits > 8))
        r, c = np.indices(expected.shape)
        places = zz(r, c, line, len(taps))
        if flip:
            places = zz(c, r, line, parts(len(rows), 16) * 16 // line)
        if to_b:
            places = zn(r, c, line, parts(len(taps) * line, 16))
        given = [height, width, planes * line, lines_taken * line, height_taken, taps[0] * line]
        given += [rows[0], sw, sh, fw, fh, dw, dh, flip, to_b, *pads, register]
        found = cube.run(
            (form, name), before, *given, across if sideways else down, repeats, sideways
        )
        loaded = unpack(found["l0b" if to_b else "l0a"], bits)[places]
        np.testing.assert_array_equal(loaded, expected)


def test_fill_counts_blocks_in_l1_and_fractals_in_l0(cube):
    for rng, before, after in rounds("fill"):
        count, units, gap, in_l0 = pick(rng, (0, 4), (0, 4), (0, 3), (0, 1))
        t, u = np.indices((count, units))
        image = after["l0a" if in_l0 else "l1"].view(np.float16)
        image.reshape(-1, 256 if in_l0 else 16)[t * (units + gap) + u] = 2
        cube.check("fill", before, after, count, units, gap, in_l0)


def lay_operands(images, name, a, b, across):
    """Everything around them stays junk, which includes NaN."""
    bits = TYPES[name][0]
    i, p = np.indices(a.shape)
    places = p if len(a) == 1 else zz(i, p, 256 // bits, across)
    store(images["l0a"], bits, places, patterns_of(a, bits))
    places = zn(*np.indices(b.shape), 256 // bits, parts(b.shape[1], 16))
    store(images["l0b"], bits, places, patterns_of(b, bits))


@pytest.mark.parametrize("name", MULTIPLIED)
def test_mmad_sums_exactly_k_terms_in_order(cube, name):
    bits, dtype = TYPES[name]
    wide = TYPES[sum_type(name)][1]
    for number, (rng, images, _) in enumerate(rounds("mmad", name)):
        m, n, k = pick(rng, (2, 45), (1, 45), (1, 150))
        m, k = {0: (1, 300), 1: (140, 18), 2: (17, 300)}.get(number, (m, k))
        k += k % 2 * (bits == 4)
        from_bias, from_zero, aligns, is_bias = pick(rng, (0, 1), (0, 1), (0, 1), (0, 1))
        top = 2 ** (bits - 1)
        a, b = (
            (rng.integers(-top, top, shape) if "int" in name else rng.normal(size=shape)).astype(
                dtype
            )
            for shape in ((m, k), (k, n))
        )
        across = 2 * parts(k, 16) if aligns and name == "float" else parts(k, 256 // bits)
        lay_operands(images, name, a, b, across)
        places = result(*np.indices((m, n)), m)
        bias, old = (rng.integers(-99, 99, shape).astype(wide) for shape in (n, (m, n)))
        images["l1"].view(wide)[:n], images["l0c"].view(wide)[places] = bias, old
        expected = old * 0 if from_zero and not is_bias else (old * 0 + bias if from_bias else old)
        for p in range(k):
            expected = expected + np.outer(a[:, p].astype(wide), b[p].astype(wide))
        found = cube.run(("mmad", name), images, m, n, k, from_bias, from_zero, aligns, is_bias, 0)
        np.testing.assert_array_equal(found["l0c"].view(wide)[places], expected)


def test_integer_sums_saturate_and_hf32_rounds_its_inputs(cube):
    images = junk(seeded("limits"))
    lay_operands(images, "int8_t", np.int8([[100]]), np.int8([[100, -100]]), 1)
    images["l0c"].view(np.int32)[:2] = 2**31 - 5, 5 - 2**31
    found = cube.run(("mmad", "int8_t"), images, 1, 2, 1, 0, 0, 0, 0, 0)
    assert list(found["l0c"].view(np.int32)[:2]) == [2**31 - 1, -(2**31)]
    lay_operands(images, "float", np.float32([[1]]), np.float32([[1 + 2**-12, 1 + 3 * 2**-12]]), 1)
    found = cube.run(("mmad", "float"), images, 1, 2, 1, 0, 1, 0, 0, 1)
    assert list(found["l0c"].view(np.float32)[:2]) == [1, 1 + 2**-10]


def test_a_bias_of_halves_is_widened_in_units_of_64_bytes(cube):
    images = junk(seeded("bias"))
    lay_operands(images, "half", np.float16([[0]]), np.ones((1, 64), np.float16), 1)
    images["l1"].view(np.float16)[:80] = np.arange(80)
    found = cube.run("half bias", images)["l0c"].view(np.float32)[result(0, np.arange(64), 1)]
    np.testing.assert_array_equal(found, np.r_[0:32, 48:80])


def test_sparse_rows_stand_for_two_of_four(cube):
    for rng, images, _ in rounds("sparse"):
        m, n, quads = pick(rng, (2, 40), (1, 40), (1, 80))
        a = rng.integers(-128, 128, (m, 4 * quads), np.int8)
        b = rng.integers(-128, 128, (2 * quads, n), np.int8)
        index = rng.integers(0, 3, b.shape, np.uint8)
        lay_operands(images, "int8_t", a, b, parts(4 * quads, 32))
        q, j = np.indices(b.shape)
        codes = np.zeros(32768, np.uint8)
        codes[zn(q, j, 32, parts(n, 16))] = index
        images["l1"][:32768] = images["l0b"][:32768]
        images["l1"][32768:40960] = (codes.reshape(-1, 4) << [0, 2, 4, 6]).sum(axis=1)
        dense = np.zeros((4 * quads, n), np.int32)
        np.add.at(dense, (q // 2 * 4 + q % 2 + index, j), b)
        found = cube.run("sparse", images, m, n, 4 * quads, parts(2 * quads, 32) * parts(n, 16))
        np.testing.assert_array_equal(
            found["l0c"].view(np.int32)[result(*np.indices((m, n)), m)], a @ dense
        )


def quantized(values, words, dtype):
    """The scale loses its low 13 bits, and bit 46 decides the sign, whatever the type."""
    scaled = values.astype(np.float32) * (words & 0xFFFFE000).astype(np.uint32).view(np.float32)
    if dtype == np.float16:
        return scaled.astype(dtype)
    offset = ((words >> 37 & 0x1FF).astype(np.int64) ^ 256) - 256
    low = np.where(words >> 46 & 1, -128, 0)
    whole = np.rint(np.clip(scaled, -256, 255)).astype(np.int64) + offset
    return np.clip(whole, low, low + 255).astype(dtype)


@pytest.mark.parametrize("mode", MODES)
def test_fixpipe_converts_and_lays_out(cube, mode):
    source, (bits, dtype) = TYPES[MODES[mode][0]][1], TYPES[MODES[mode][1]]
    for number, (rng, before, _) in enumerate(rounds("fix", mode)):
        route = number % 3  # rows, groups, and groups in L1 over the scales
        m, n, relu, count, spare = pick(rng, (1, 35), (1, 70), (0, 1), (1, 2), (0, 3))
        splits = mode == "NoQuant" and route == 1 and number % 2
        n, count = (parts(n, 16) * 16, 1) if route else (n, count)
        stride = parts(m, 16) * 16
        values = rng.normal(0, 300, (count, m, n)).astype(source)
        b, i, j = np.indices(values.shape)
        before["l0c"].view(source)[b * 20 * 256 + result(i, j, m)] = values
        words = rng.uniform(0.01, 1, n).astype(np.float32).view(np.uint32).astype(np.uint64)
        words |= rng.integers(0, 1024, n, np.uint64) << 37
        before["l1"].view(np.uint64)[:n] = words
        values = np.maximum(values, 0) if relu else values
        if mode.startswith(("No", "F")):
            values = values.astype(dtype)
        else:
            values = quantized(values, words if mode.startswith("V") else words[:1], dtype)
        step = m * (n + spare)
        dst_stride, places = n + spare, b * step + i * (n + spare) + j
        if route:
            width = 32 if bits == 8 else (8 if splits else 16)
            dst_stride = m * width * bits // 256 + spare
            own = np.minimum(width, n - j // width * width)
            places = j // width * dst_stride * 256 // bits + i * own + j % width
        after = deepcopy(before)
        store(after["l1" if route == 2 else "gm"], bits, places, patterns_of(values, bits))
        given = (n, m, stride, dst_stride, relu, words[0], count, 20, step, splits, route)
        cube.check(("fix", mode), before, after, *given)


def test_the_older_fixpipe_counts_groups_and_gaps(cube):
    for rng, before, after in rounds("bursts"):
        m, n, gap, to_rows = pick(rng, (1, 40), (1, 40), (0, 3), (0, 1))
        sums = before["l0c"].view(np.float32)
        after["l0c"].view(np.float32)[:] = sums[:] = rng.integers(-99, 99, len(sums))
        i, j = np.indices((m, n if to_rows else parts(n, 16) * 16))
        places = i * (n + gap) + j if to_rows else (j // 16 * (m + gap) + i) * 16 + j % 16
        after["gm"].view(np.float16)[places] = sums[result(i, j, m)]
        cube.check("bursts", before, after, parts(n, 16), 2 * m, 0, n * to_rows + gap, n * to_rows)


@pytest.mark.host_only
def test_a_dump_finds_the_memory_of_its_pointer(cube, capfd):
    images = cube.run("dump", junk(seeded("dump")))
    printed = capfd.readouterr().out
    assert f"position=L1, dump_size=1\n[{images['l1'][5]}]" in printed
    assert f"position=L0C, dump_size=1\n[{images['l0c'][0]}]" in printed


def test_an_atomic_result_is_converted_and_then_added(cube):
    images = junk(seeded("atomic"))
    images["gm"].view(np.float16)[:256] = old = np.arange(256, dtype=np.float16)
    images["l0c"].view(np.float32)[:256] = new = np.linspace(0, 9, 256, dtype=np.float32)
    found = cube.run("atomic", images)["gm"].view(np.float16)[:256]
    np.testing.assert_array_equal(found, old + new.astype(np.float16))


@pytest.mark.parametrize("message", BROKEN)
def test_the_chips_sizes_and_alignments_are_enforced(cube, message):
    with pytest.raises(art.AscendError, match=message):
        cube.run(message, junk(seeded()))
