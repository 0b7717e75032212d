"""An allocator under random use, beside a model of what must hold. Needs the stand-in CANN."""

import contextlib
import itertools
from dataclasses import dataclass

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import ascendrt as art
from ascendrt._runtime.gate import Hold
from support.memory import MIB, assert_holds, driver_bytes
from support.standin import Control

STREAMS = st.integers(0, 2)
SIZES = st.integers(1, 5000) | st.builds(
    lambda halves, offset: halves * MIB // 2 + offset,
    st.integers(1, 40),
    st.sampled_from([-32, 0, 1, 70_000]),
)
FAILURES = st.tuples(st.sampled_from([207001, 207000, 507899]), st.integers(1, 30))
UNFAILING = ("aclGetRecentErrMsg", "aclrtGetLastError")


@dataclass
class Live:
    parts: list  # buffers that together are the whole block
    tag: int
    writer: int
    held_by: set  # the streams whose use of it is behind a shut gate

    @property
    def extent(self):
        return self.parts[0].ptr, sum(part.nbytes for part in self.parts)

    def samples(self):
        """A few bytes of every page."""
        for part in self.parts:
            yield from (part[start : start + 16] for start in range(0, part.nbytes, 2 * MIB))
            yield part[-16:]


class AllocatorMachine(RuleBasedStateMachine):
    def __init__(self, mapping):
        super().__init__()
        self.control, self.device = Control(), art.Device(0)
        self.streams = [self.device.create_stream() for _ in range(3)]
        self.witnesses = self.device.zeros(1000, np.uint8)
        self.expected = []
        self.gates = {}
        self.live = []
        self.held = []  # (address, size, streams) of freed blocks
        self.tags = itertools.cycle(range(1, 256))
        Hold(self.streams[0]).release()  # the first gate takes memory of its own
        self.before = driver_bytes(self.device)
        self.allocator = art.CachingAllocator(self.device)
        self.windows = art.FftsAllocator(self.allocator, 1)
        if not mapping:
            self.control.fail("aclrtReserveMemAddress", 207000)
            self.allocator.alloc(1)
            self.control.repair()

    @contextlib.contextmanager
    def failing(self, failure):
        """A shortage waits for streams, so none may be gated."""
        if failure or self.allocator.limit is not None:
            self.open_gates()
        if failure:
            self.control.fail(None, failure[0], nth=failure[1], spare=UNFAILING)
        try:
            yield
        except art.AscendError as error:
            assert failure or (isinstance(error, MemoryError) and self.allocator.limit), error
        finally:
            self.control.repair()

    def adopt(self, parts, stream):
        writer = stream or 0
        block = Live(parts, next(self.tags), writer, {writer} & self.gates.keys())
        address, size = block.extent
        for start, length, streams in self.held:
            if start < address + size and address < start + length:
                assert streams <= {stream}, "reused while another stream's work is pending"
        for sample in block.samples():
            sample.fill(block.tag, stream=self.streams[writer])
        self.live.append(block)

    def stream_at(self, index):
        return None if index is None else self.streams[index]

    @rule(size=SIZES, stream=st.none() | STREAMS, failure=st.none() | FAILURES)
    def allocate(self, size, stream, failure):
        made = []
        with self.failing(failure):
            made.append(self.allocator.alloc(size, stream=self.stream_at(stream)))
        if made:
            self.adopt(made, stream)

    @rule(
        sizes=st.lists(SIZES, max_size=3),
        window=st.integers(1, 4),
        stream=st.none() | STREAMS,
        failure=st.none() | FAILURES,
    )
    def allocate_windows(self, sizes, window, stream, failure):
        self.windows.window_size = window
        blocks = []
        with self.failing(failure):
            blocks = self.windows.alloc_batch(sizes, stream=self.stream_at(stream))
        for block in blocks:
            self.adopt([block.slot(i) for i in range(window)], stream)

    @precondition(lambda self: self.live)
    @rule(choice=st.integers(0, 99), readers=st.sets(STREAMS))
    def free(self, choice, readers):
        block = self.live.pop(choice % len(self.live))
        for reader in readers:
            self.streams[reader].wait(self.streams[block.writer])
            witness = self.witnesses[len(self.expected) :][:1]
            witness.copy_from(block.parts[-1][-1:], stream=self.streams[reader])
            self.expected.append(block.tag)
        self.held.append((*block.extent, block.held_by | (readers & self.gates.keys())))
        calls = self.control.count()
        block.parts.clear()
        assert self.control.count() == calls

    @precondition(lambda self: len(self.gates) < 2)
    @rule(stream=STREAMS)
    def shut_gate(self, stream):
        if stream not in self.gates:
            self.gates[stream] = Hold(self.streams[stream])

    def open_gates(self):
        while self.gates:
            self.gates.popitem()[1].release()
        self.held.clear()
        for block in self.live:
            block.held_by.clear()

    @rule()
    def read_everything(self):
        self.open_gates()
        self.device.synchronize()
        assert list(self.witnesses.numpy()[: len(self.expected)]) == self.expected
        assert self.allocator.stats().pending == 0

    @rule(failure=st.none() | FAILURES)
    def empty_cache(self, failure):
        with self.failing(failure):
            self.allocator.empty_cache()

    @rule(room=st.none() | st.integers(1, 40))
    def set_limit(self, room):
        reserved = self.allocator.stats().reserved
        self.allocator.limit = None if room is None else reserved + room * MIB

    @invariant()
    def holds(self):
        assert_holds(self.allocator, [block.extent for block in self.live])
        reserved = self.allocator.stats().reserved
        assert reserved <= (self.allocator.limit or reserved)
        if not self.gates:
            for block in self.live:
                assert all(set(sample.numpy()) == {block.tag} for sample in block.samples())

    def teardown(self):
        self.read_everything()
        self.live.clear()
        self.allocator.close()
        self.device.synchronize()
        assert driver_bytes(self.device) == self.before
        for stream in self.streams:
            stream.close()


def run(examples, mapping):
    chosen = settings(
        max_examples=examples,
        stateful_step_count=40,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: AllocatorMachine(mapping), settings=chosen)
