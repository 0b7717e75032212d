"""The totals of the summary and the report say what happened."""

import re
from pathlib import Path

import numpy as np
import pytest

import ascendrt as art


def cards(trace, tmp_path):
    trace.save(tmp_path / "trace.html")
    found = re.findall(
        r'"card( bad)?"><b>(.*?)</b>(.*?)</div>', (tmp_path / "trace.html").read_text()
    )
    return [f"{'! ' * bool(bad)}{big} {small}" for bad, big, small in found]


def test_the_kernels_of_replays_are_counted(stream, bump, counter, tmp_path):
    with art.trace() as trace:
        with stream.capture() as graph:
            bump.launch(stream, 1, counter)
            bump.launch(stream, 1, counter)
        for _ in range(3):
            graph.launch(stream)
        bump.launch(stream, 1, counter)
    assert counter.numpy()[0] == 7
    assert " 7  bump, 6 in replays, 2 captured\n" in trace.summary()
    assert "7 kernels ran, 6 in replays" in cards(trace, tmp_path)
    assert "not counted" not in trace.summary()

    with art.trace() as later:
        graph.launch(stream)
    assert "The kernels of 1 graph replay are not counted" in later.summary()


def test_a_stream_has_the_runtimes_number(stream, bump, counter):
    with art.trace() as trace:
        bump.launch(stream, 1, counter)
        art.acl.aclrtMemsetAsync(counter.ptr, 4, 0, 4, stream.handle)
        stream.synchronize()
    number = art.acl.aclrtStreamGetId(stream.handle)
    assert [(event.kind, event.stream_id) for event in trace.events] == [
        ("launch", number),
        ("fill", number),
        ("wait", number),
    ]


@pytest.mark.host_only
def test_a_build_is_an_event_and_a_cache_hit_is_not(device, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDRT_CACHE_DIR", str(tmp_path / "cache"))
    (source := tmp_path / "fresh.cpp").write_text("__global__ __aicore__ void fresh() {}")
    with art.trace(stacks=1) as trace:
        device.compile(source)
        device.compile(source)
    (event,) = (event for event in trace.events if event.kind == "compile")
    assert (event.name, event.stack[0].file) == ("fresh.cpp", __file__)
    assert event.duration_ns > 1e6
    assert cards(trace, tmp_path)[-1].endswith("in 1 compilation")


@pytest.mark.parametrize("forgets", [False, True])
def test_only_blocks_that_pile_up_are_marked(device, tmp_path, forgets):
    with art.trace(stacks=1) as trace:
        kept = [device.empty(1024, np.uint8) for _ in range(3)]
        for _ in range(4):
            trace.step()
            result = device.empty(256, np.uint8)
            if forgets:
                kept.append(result)
    marked = [card for card in cards(trace, tmp_path) if card.startswith("!")]
    assert marked == (["! 1.0 KiB piling up, in 4 blocks"] if forgets else [])


def test_a_file_of_the_first_version_opens_whole(tmp_path):
    trace = art.Trace.load(Path(__file__).with_name("files") / "version1.json")
    assert " 3  nothing, 2 in replays, 1 captured" in trace.summary()
    assert [leak.nbytes for leak in trace.leaks()] == [64]
    trace.save(tmp_path / "again.json")
    assert art.Trace.load(tmp_path / "again.json").events == trace.events
    assert '"device 0 stream 0x' in (tmp_path / "again.json").read_text()
