"""Replacing captured launches, and what a stream says of itself."""

import numpy as np
import pytest
from support import raw_launches

import ascendrt as art
from ascendrt import acl
from ascendrt.testing import gate


@pytest.fixture
def add(device):
    with device.load(raw_launches.binaries()[0]) as module:
        yield module.kernel("add", tiling_key=1)


def test_a_replaced_launch_keeps_its_new_arguments_alive(device, stream, add):
    total = device.zeros(1, np.uint64)
    one = device.full(1, 1, np.uint64)
    with stream.capture() as graph:
        add.launch(stream, 1, total, one)
        with stream.task_group() as group:
            add.launch(stream, 1, total, one)
    graph.launch(stream)
    for amount in (10, 100):
        with device.full(1, amount, np.uint64) as given, group.replace(stream):
            add.launch(stream, 1, total, given)
        with gate(stream):
            graph.launch(stream)
            junk = [device.full(1, 5, np.uint64) for _ in range(4)]
        del junk
    assert total.numpy().tolist() == [2 + 11 + 101]


@pytest.mark.parametrize("count", [0, 2])
def test_a_wrong_number_of_launches_is_refused(device, stream, add, count):
    total, one = device.zeros(1, np.uint64), device.full(1, 1, np.uint64)
    with stream.capture() as graph, stream.task_group() as group:
        add.launch(stream, 1, total, one)

    def replace():
        with group.replace(stream):
            for _ in range(count):
                add.launch(stream, 1, total, one)

    with pytest.raises(art.AscendError, match="launches"):
        replace()
    assert not stream.is_capturing
    graph.launch(stream)
    assert total.numpy().tolist() == [1]


def test_a_group_needs_a_capture_and_is_replaced_after_it(device, stream):
    with pytest.raises(ValueError, match="inside"), stream.task_group():
        pass
    with stream.capture():
        with stream.task_group() as group:
            pass
        with (
            pytest.raises(ValueError, match="has not ended"),
            group.replace(device.create_stream()),
        ):
            pass


def test_is_capturing_also_knows_of_other_code_s_captures(stream):
    assert not stream.is_capturing
    with stream.capture():
        assert stream.is_capturing
    acl.aclmdlRICaptureBegin(stream, acl.ACL_MODEL_RI_CAPTURE_MODE_RELAXED)
    seen = stream.is_capturing
    acl.aclmdlRIDestroy(acl.aclmdlRICaptureEnd(stream))
    assert (seen, stream.is_capturing) == (True, False)


def test_priorities_and_names(device, stream):
    with device.create_stream(priority=3, name="prefill") as named:
        assert (named.priority, named.name, stream.priority, stream.name) == (3, "prefill", 0, None)
        assert "'prefill'" in repr(named)
    with pytest.raises(ValueError, match="from 0 to 7, not 8"):
        device.create_stream(priority=8)
