import codecs
import csv
import dataclasses
import io
import os
import signal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ascendrt as art
from ascendrt import tune
from ascendrt.tune._job import Row
from ascendrt.tune._rows import cell_text, text_cell
from ascendrt.tune._store import Store

SPACE = {"flaw": [0, 1, 2], "name": ['é,"x"']}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "sweep.csv"


def table_of(path):
    return list(csv.reader(io.StringIO(path.read_text("utf-8"))))


def saved(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def edited(rows, column, change):
    at = rows[0].index(column)
    return [rows[0], *([*row[:at], change(row[at]), *row[at + 1 :]] for row in rows[1:])]


def test_the_columns(sweep, path):
    results = sweep(SPACE, csv=path)
    header, *rows = table_of(path)
    assert header[:5] == ["case_id", "task_duration(us)", "device_id", "operation", "description"]
    assert rows[0][:5] == [
        "1",
        f"{results[0].median_us:.3f}",
        "0",
        "bump",
        "flaw=0, name='é,\"x\"'",
    ]
    cells = [dict(zip(header, row, strict=True)) for row in rows]
    assert [(row["status"], row["backend"], row["flaw"]) for row in cells] == [
        ("ok", art.backend(), "0"),
        ("wrong", art.backend(), "1"),
        ("fault", art.backend(), "2"),
    ]
    assert cells[1]["task_duration(us)"] == ""
    assert tune.load(path) == results


def test_a_file_of_format_1_is_read(tmp_path):
    (tmp_path / "old.csv").write_text(
        "case_id,task_duration(us),device_id,operation,description,status,backend,chip,min(us),"
        "max(us),mode,tile,message,node,samples(us),parameters,fingerprint,format,checksum\n"
        "3,2.625,1,axpy,\"tile=1536, mode='fast'\",ok,host,Ascend910B1,2.000,3.250,fast,1536,,"
        'node1,"[2.0, 3.25]","{""tile"": 1536, ""mode"": ""fast""}",x4079e4af87d7d813,'
        "ascendrt-tune-1,x3c28131325f87f4a\n"
    )
    best = tune.load(tmp_path / "old.csv").best
    assert (best.case_id, best.median_us, best.device) == (3, 2.625, 1)
    assert best.candidate == {"tile": 1536, "mode": "fast"}


def test_text_stays_text_and_every_value_reads_back(sweep, path):
    risky = ["=1+1", "+1", "-x", "@a", "\t=1", " =1", "007", "1e5", "1-2", "TRUE", "Mar 3", "SEPT2"]
    others = ["'a", "a\r\nb\\n", "", "\0\ud800", None, True, 0.1, 2**70, (1, ("a",)), np.int8(3)]
    results = sweep({"=v": risky + others, "status": ["mine"]}, csv=path, repeats=1)
    header, *rows = table_of(path)
    assert [row[header.index("'=v")] for row in rows][:4] == ["'=1+1", "'+1", "'-x", "'@a"]
    assert all(row[header.index("'=v")].startswith("'") for row in rows[: len(risky)])
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@\t\r "))]
    assert rows[0][header.index("status (parameter)")] == "mine"
    assert [result.candidate["=v"] for result in tune.load(path)] == risky + others
    assert tune.load(path) == results


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from("'\\ nx27=,\n\r\0é\xa0\u2028\udc80\U000e0001")).map("".join))
def test_any_text_survives_a_cell(text):
    cell = text_cell(text)
    assert cell.isprintable()
    assert cell_text(cell.strip()) == cell_text(cell.removeprefix("'")) == text


def test_rows_are_saved_as_they_finish_and_an_interrupted_sweep_resumes(sweep, path):
    def interrupted(candidate):
        assert len(tune.load(path)) == candidate.a
        if candidate.a == 2:
            raise KeyboardInterrupt
        return sweep.bump(candidate)

    with pytest.raises(KeyboardInterrupt):
        sweep({"a": range(4)}, interrupted, csv=path)
    before, checked = tune.load(path), []
    results = sweep({"a": range(4)}, expected=checked.append, csv=path)
    assert (results[:2], len(results), len(checked)) == (before, 4, 2 * 2)
    finished = path.read_bytes()
    assert sweep({"a": range(4)}, csv=path) == results
    assert path.read_bytes() == finished
    assert sweep({"a": range(5)}, csv=path)[:4] == results


def test_a_killed_sweep_resumes_in_another_process(sweep, run_python, binary, path):
    code = """
        import os, pathlib, signal, sys, numpy as np
        from ascendrt import tune
        def plan(candidate):
            if candidate.a == "r":
                os.kill(os.getpid(), signal.SIGKILL)
            return tune.Launch(1, tune.inout(np.zeros(16, np.float32)), 16, 0, 0)
        tune.sweep(pathlib.Path(sys.argv[1]).read_bytes(), {"a": set("pqrs")}, plan, 1,
                   kernel="bump", warmup=1, repeats=3, devices=0, clear_l2=False, csv=sys.argv[2])
    """
    run_python(code, binary, path, status=-signal.SIGKILL)
    before = tune.load(path)
    results = sweep({"a": set("pqrs")}, csv=path)
    assert (len(before), len(results), results[:2]) == (2, 4, before)


def test_a_file_cut_at_any_byte_keeps_its_whole_rows(sweep, path, monkeypatch):
    results = sweep(SPACE, csv=path)
    whole = path.read_bytes()
    store = Store(path, SPACE)
    rows = store.rows
    store.close()
    monkeypatch.setattr("os.fsync", lambda file: None)
    for length in range(len(whole)):
        os.truncate(path, length)
        store = Store(path, SPACE)
        assert len(store.rows) == max(whole[: length + 1].count(b"\n") - 1, 0)
        for row in rows[len(store.rows) :]:
            store.add(row)
        store.close()
        assert path.read_bytes().rstrip() == whole.rstrip()
    path.write_bytes(whole[:-30])
    assert sweep(SPACE, csv=path)[:2] == results[:2]
    assert len(tune.load(path)) == 3


RESAVED = {
    "BOM and CRLF": lambda rows: codecs.BOM_UTF8 + saved(rows),
    "all quoted": lambda rows: saved(rows, quoting=csv.QUOTE_ALL),
    "no last newline": lambda rows: saved(rows).rstrip(),
    "sorted": lambda rows: saved([rows[0], *rows[:0:-1]]),
    "empty rows": lambda rows: saved([rows[0], [], *rows[1:], [""] * len(rows[0])]),
    "columns moved": lambda rows: saved([row[::-1] for row in rows]).rstrip(),
    "a column added": lambda rows: saved([[*row, "note"] for row in rows]),
    "times rounded": lambda rows: saved(edited(rows, "task_duration(us)", lambda _: "1,5")),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_a_resaved_file_is_read_rightly_and_added_to(sweep, path, resave):
    results = sweep(SPACE, csv=path)
    header, first, _, third = table_of(path)
    path.write_bytes(content := resave([header, first, third]))
    resumed = sweep(SPACE, csv=path)
    assert resumed == results == tune.load(path)
    assert path.read_bytes().startswith(content)


SPOILED = {
    "semicolons": (lambda rows: saved(rows, delimiter=";"), "line 1: .*with commas"),
    "a title": (lambda rows: saved([["My sweep"], *rows]), "line 1: .*header first"),
    "UTF-16": (lambda rows: saved(rows, "utf-16"), "not UTF-8"),
    "Windows-1252": (lambda rows: saved(rows, "cp1252"), "line 2: .*not UTF-8"),
    "CATLASS's own": (lambda rows: saved([row[:5] for row in rows]), "not the header"),
    "other text": (lambda rows: b"notes", "not the header"),
    "a note below": (lambda rows: saved(rows) + b"note", "line 5: cells are missing"),
    "a short row": (lambda rows: saved([rows[0], rows[1][:9], rows[2]]), "line 2: cells are"),
    "edited": (lambda rows: saved(edited(rows, "status", lambda _: "ok")), "line 3: .*changed"),
    "edited at the very end": (
        lambda rows: saved(edited(rows[:2], "samples(us)", lambda _: "[1]")).rstrip(),
        "line 2: .*changed",
    ),
    "newer": (
        lambda rows: saved([["case_id", "format"], ["1", "ascendrt-tune-3"]]),
        "format 3.*upgrade",
    ),
}


@pytest.mark.parametrize(("spoil", "words"), SPOILED.values(), ids=SPOILED)
def test_any_other_file_is_refused_and_left_alone(sweep, path, spoil, words):
    sweep(SPACE, csv=path)
    path.write_bytes(content := spoil(table_of(path)))
    with pytest.raises(ValueError, match=words):
        sweep(SPACE, csv=path)
    with pytest.raises(ValueError, match=words):
        tune.load(path)
    assert path.read_bytes() == content


def bump(size=16, spins=0):
    return lambda _: tune.Launch(1, tune.inout(np.zeros(size, np.float32)), 16, 0, spins)


@pytest.mark.parametrize(
    "change",
    [
        {"space": {"a": [2, 1]}},
        {"space": {"a": [1]}},
        {"space": {"b": [1, 2]}},
        {"plan": bump(size=32)},
        {"plan": bump(spins=1)},
        {"kernel": "witness"},
        {"repeats": 4},
        {"atol": 1},
    ],
)
def test_the_file_of_a_different_sweep_is_refused_and_left_alone(sweep, path, change):
    same = {"space": {"a": [1, 2]}, "plan": bump(), "expected": 1, "csv": path}
    sweep(**same)
    path.write_bytes(content := path.read_bytes() + b"3,12.")
    with pytest.raises(ValueError, match="from a different sweep"):
        sweep(**same | change)
    assert path.read_bytes() == content


def test_the_file_of_another_source_or_chip_is_refused(sweep, path):
    (result,) = sweep({"a": [1]}, csv=path)
    with pytest.raises(ValueError, match="another source"):
        tune.sweep(
            "// text", {"a": [1]}, sweep.bump, 1, kernel="bump", warmup=1, repeats=3,
            clear_l2=False, csv=path,
        )  # fmt: skip
    path.unlink()
    store = Store(path, ["a"])
    store.add(Row(dataclasses.replace(result, chip="Ascend310P3"), "x", {}))
    store.close()
    with pytest.raises(ValueError, match="measured on an Ascend310P3"):
        sweep({"a": [1]}, csv=path)


def test_two_sweeps_do_not_share_a_file(sweep, path):
    with pytest.raises(ValueError, match="another sweep is writing"):
        sweep({"a": [1]}, lambda _: sweep({"a": [1]}, csv=path), csv=path)


def test_a_folder_is_refused(sweep, tmp_path):
    with pytest.raises(ValueError, match="regular file"):
        sweep(SPACE, csv=tmp_path)


def test_a_file_without_counts_is_resumed_in_format_1(sweep, path):
    space = {"a": [0, 1]}
    sweep(space, csv=path, repeats=1)
    header = [name for name in table_of(path)[0] if not name.endswith("(json)")]
    path.write_text(",".join(header) + "\n")
    sweep(space, csv=path, repeats=1)
    assert [row[header.index("format")] for row in table_of(path)[1:]] == ["ascendrt-tune-1"] * 2
    assert [(result.status, result.counts) for result in tune.load(path)] == [("ok", {})] * 2
