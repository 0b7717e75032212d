"""8 threads, 64 streams and 2 devices run mixed operations, and check every result.

workload.py BINARY OPERATIONS [EVERY] prints, as JSON, the seconds and peak memory after a tenth
of the operations and after all. With EVERY, under a stand-in CANN, each such runtime call fails.
"""

import contextlib
import json
import random
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from support.process import peak_resident_kib

import ascendrt as art

THREADS, STREAMS = 8, 64
INJECTED = 507899


def insist(call, *arguments, **keywords):
    """Repeat a call that met an injected failure, which must have left nothing half done."""
    for _ in range(50):
        try:
            return call(*arguments, **keywords)
        except art.AscendError as error:
            if error.code != INJECTED:
                raise
    raise AssertionError(f"{call} never succeeded")


class Lane:
    """One stream, with a counter and a buffer whose right contents are known."""

    def __init__(self, device, add):
        self.device, self.add, self.stream = device, add, device.create_stream()
        self.counter, self.total = device.zeros(1, np.int32), 0
        self.data, self.value = device.zeros(64, np.int32), 0
        self.staging, self.calls, self.expected_calls = device.pinned(64, np.int32), [0], 0
        with self.stream.capture() as self.graph:
            add.launch(self.stream, 1, self.counter, 3)

    def launch(self, chance, neighbour):
        insist(self.add.launch, self.stream, 1, self.counter, 1)
        self.total += 1

    def replay(self, chance, neighbour):
        insist(self.graph.launch, self.stream)
        self.total += 3

    def replace(self, chance, neighbour):
        self.value = chance.randrange(1 << 20)
        size = chance.choice([64, 200, 1000, 3000])
        self.data = insist(self.device.full, size, self.value, np.int32, stream=self.stream)

    def hand_over(self, chance, neighbour):
        """The neighbour copies our buffer, which we may drop while that is still queued."""
        insist(neighbour.stream.wait, self.stream)
        copy = insist(self.device.empty, self.data.shape, np.int32, stream=neighbour.stream)
        insist(copy.copy_from, self.data, stream=neighbour.stream)
        neighbour.data, neighbour.value = copy, self.value

    def call(self, chance, neighbour):
        insist(self.stream.call, lambda: self.calls.append(self.calls.pop() + 1))
        self.expected_calls += 1

    def churn(self, chance, neighbour):
        insist(self.device.zeros, 100, np.int32, stream=insist(self.device.create_stream))

    def verify(self, chance=None, neighbour=None):
        insist(self.data[-64:].copy_to, self.staging, stream=self.stream)
        insist(insist(self.stream.record).synchronize)
        assert (self.staging == self.value).all()
        assert insist(self.counter.numpy)[0] == self.total
        assert self.calls == [self.expected_calls]


MIX = {
    Lane.launch: 700,
    Lane.replay: 100,
    Lane.replace: 130,
    Lane.hand_over: 50,
    Lane.call: 5,
    Lane.churn: 5,
    Lane.verify: 10,
}


def work(lanes, seed, count):
    chance = random.Random(seed)
    for done in range(0, count, 1000):
        for operation in chance.choices(list(MIX), list(MIX.values()), k=min(1000, count - done)):
            at = chance.randrange(len(lanes))
            operation(lanes[at], chance, lanes[at - 2])  # the lanes' devices alternate
    for lane in lanes:
        lane.verify()


def main(binary, operations, every=None):
    devices = [art.Device(0), art.Device(1)]
    kernels = [device.load(binary).kernel("add") for device in devices]
    lanes = [Lane(devices[at % 2], kernels[at % 2]) for at in range(STREAMS)]
    share = STREAMS // THREADS
    shares = [lanes[first : first + share] for first in range(0, STREAMS, share)]
    warnings.simplefilter("error")
    figures = {"seconds": [], "kib": []}
    with contextlib.ExitStack() as stack:
        if every:
            from support.standin import Control  # noqa: PLC0415

            # A destructor tries twice, and warns in the rare case that both calls are failed.
            warnings.filterwarnings("ignore", f".*{INJECTED}")
            control = Control()
            control.fail(None, INJECTED, every=int(every))
            stack.callback(lambda: (control.repair(), figures.update(failed=control.failures())))
        pool, start = stack.enter_context(ThreadPoolExecutor(THREADS)), time.process_time()
        for tenths in (1, 9):
            counts = [int(operations) * tenths // 10 // THREADS] * THREADS
            list(pool.map(work, shares, range(tenths * 100, tenths * 100 + THREADS), counts))
            figures["seconds"].append(time.process_time() - start)
            figures["kib"].append(peak_resident_kib())
    del lanes, shares
    for device in devices:
        device.synchronize()
        assert device.allocator.stats().blocks == 0
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
