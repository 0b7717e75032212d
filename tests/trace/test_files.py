"""Chrome JSON, CSV and the HTML report."""

import csv
import json
import re
import time
from collections import Counter, defaultdict
from html.parser import HTMLParser

import numpy as np
import pytest

import ascendrt as art

NAMES = [
    '</script><img src=x onerror="alert(1)"><!--',
    '=HYPERLINK("x")',
    "@SUM(1)",
    " -1+1",
    'a,"b"\r\n\\ $style \N{SNOWMAN} \x1b[2J',
]


@pytest.fixture(params=[False, True], ids=["submitted", "device times"])
def trace(request, device, stream, bump):
    with device.create_stream() as other, art.trace(stacks=2, device_times=request.param) as made:
        kept = []
        for name in NAMES:
            with made.range(name):
                kept.append(device.zeros(256, np.uint32, stream=stream))
                bump.launch(stream, 2, kept[-1])
            made.step()
        other.wait(stream)
        bump.launch(other, 1, kept[0])
        kept.pop(0).numpy()
        device.synchronize()
    return made


def stream_tracks(trace):
    numbers = dict.fromkeys(event.stream_id for event in trace.events if event.kind == "launch")
    return [f"device 0 stream {number}" for number in numbers]


def saved(trace, path):
    trace.save(path)
    return path.read_bytes().decode()


def check_chrome_format(document):
    """The fields that each phase needs, and that a track's slices nest, as Perfetto requires."""
    assert document["displayTimeUnit"] in ("ms", "ns")
    tracks = defaultdict(list)
    for entry in document["traceEvents"]:
        assert set(entry) <= {"name", "cat", "ph", "ts", "dur", "pid", "tid", "args", "s"}
        assert isinstance(entry["name"], str) and isinstance(entry["args"], dict)
        assert 0 <= entry["pid"] < 2**31 and 0 <= entry["tid"] < 2**31
        if entry["ph"] == "M":
            key = {"process_name": "name", "thread_name": "name", "thread_sort_index": "sort_index"}
            assert list(entry["args"]) == [key[entry["name"]]]
            continue
        assert entry["ts"] >= 0
        if entry["ph"] == "X":
            start, length = round(entry["ts"] * 1000), round(entry["dur"] * 1000)
            assert length >= 0
            tracks[entry["pid"], entry["tid"]].append((start, start + length))
        elif entry["ph"] == "i":
            assert entry["s"] in ("g", "p", "t")
        else:
            assert entry["ph"] == "C"
            assert all(type(value) is int for value in entry["args"].values())
    for slices in tracks.values():
        open_ends = []
        for start, end in sorted(slices, key=lambda part: (part[0], -part[1])):
            open_ends = [later for later in open_ends if later > start]
            assert all(end <= later for later in open_ends)
            open_ends.append(end)


def test_json_has_a_track_for_each_stream_and_a_memory_counter(trace, tmp_path):
    document = json.loads(saved(trace, tmp_path / "trace.json"))
    check_chrome_format(document)
    entries = document["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in entries if e["name"] == "thread_name"}
    launches = Counter(tracks[e["tid"]] for e in entries if e["name"] == "bump")
    clock = "as submitted"
    if any(event.device_end_ns for event in trace.events):
        on_host = art.backend() == "host"
        clock = "host-device time (a CPU's, not an NPU's)" if on_host else "device time"
    first, second = stream_tracks(trace)
    assert launches == {f"{first}, {clock}": 5, f"{second}, {clock}": 1}
    assert [e["name"] for e in entries if e.get("cat") == "range"] == NAMES
    levels = [e["args"] for e in entries if e["name"] == "device 0 memory" and e["args"]["in use"]]
    assert [level["in use"] // 1024 for level in levels] == [1, 2, 3, 4, 5, 4]
    assert all(level["reserved"] > level["in use"] for level in levels)


def test_a_saved_trace_loads_as_it_was(trace, tmp_path):
    text = saved(trace, tmp_path / "first.json")
    loaded = art.Trace.load(tmp_path / "first.json")
    assert loaded.events == trace.events
    assert loaded.leaks(between_steps=True) == trace.leaks(between_steps=True) != []
    assert saved(loaded, tmp_path / "second.json") == text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"version":2', '"version":3'), "format 3.*upgrade"),
        (lambda text: text[:-20], "not a JSON trace"),
        (lambda text: text.replace('"kind":"mark"', '"kind":"other"'), "of kind 'other'"),
        (lambda text: '{"traceEvents": []}', "lacks 'otherData'"),
        (lambda text: "[" * 200_000, "not a JSON trace"),
        (lambda text: "[]", "not a JSON trace"),
    ],
)
def test_other_files_are_refused(tmp_path, change, message):
    with art.trace() as trace:
        trace.mark("one")
    path = tmp_path / "trace.json"
    path.write_text(change(saved(trace, path)))
    with pytest.raises(ValueError, match=message):
        art.Trace.load(path)


def test_csv_has_memscopes_columns_and_no_formula(trace, tmp_path):
    assert saved(trace, tmp_path / "trace.CSV").startswith(
        "ID,Event,Event Type,Name,Timestamp(ns),Process Id,Thread Id,Device Id,Ptr,Attr,"
        "Call Stack(Python),Call Stack(C)\r\n"
    )
    with (tmp_path / "trace.CSV").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    kinds = Counter((row["Event"], row["Event Type"]) for row in rows)
    assert (kinds["MALLOC", "PTA"], kinds["FREE", "PTA"]) == (5, 1)
    assert (kinds["KERNEL_LAUNCH", "KERNEL_LAUNCH"], kinds["MSTX", "Mark"]) == (6, 5)
    timed = sum(
        event.kind == "launch" and event.device_end_ns is not None for event in trace.events
    )
    assert kinds["KERNEL_LAUNCH", "KERNEL_START"] == kinds["KERNEL_LAUNCH", "KERNEL_END"] == timed
    names = [row["Name"] for row in rows if row["Event Type"] == "Range_end"]
    assert names == [NAMES[0], *("'" + name for name in NAMES[1:4]), NAMES[4]]
    made, *_, freed = (row for row in rows if row["Event Type"] == "PTA")
    assert re.match(rf"{{allocation_id:\d+,owner:pool,addr:{made['Ptr']},size:1024,", made["Attr"])
    assert freed["Attr"].split(",")[:4] == made["Attr"].split(",")[:4]
    assert made["Call Stack(Python)"].startswith(__file__)
    times = [int(row["Timestamp(ns)"]) for row in rows]
    assert times == sorted(times) and 0 < time.time_ns() - times[0] < 600e9


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), defaultdict(list)
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts[self.lasttag].append(data)


def test_the_report_is_one_file_and_names_stay_text(trace, tmp_path):
    source = saved(trace, tmp_path / "trace.html")
    page = Page(source)
    assert not page.attributes & {"src", "href", "onerror"}
    assert not re.search(r"https?:|url\(|@import|innerHTML", source)
    assert page.tags.count("script") == 2
    data = json.loads(page.texts["script"][0])
    assert [label for label, style, _ in data["looks"] if style == "range"] == NAMES
    assert [track["name"] for track in data["tracks"]][:2] == stream_tracks(trace)
    assert max(data["memory"][0]["levels"][1::3]) == 5 * 1024
    assert f"{NAMES[0]} and others" in page.texts["td"]
    assert "piling up, in 4 blocks" in source
    assert "test_files.py:" in page.texts["summary"][0]


def test_an_empty_trace_can_be_saved_in_every_format(tmp_path):
    with art.trace() as trace:
        pass
    assert json.loads(saved(trace, tmp_path / "trace"))["traceEvents"] == []
    assert art.Trace.load(tmp_path / "trace").events == []
    assert saved(trace, tmp_path / "trace.csv").count("\n") == 1
    assert "Nothing was launched." in saved(trace, tmp_path / "trace.html")
    assert trace.peak_memory().blocks == []
