"""Replaying the allocation traces of benchmarks/traces."""

import runpy
from pathlib import Path
from typing import NamedTuple

import ascendrt as art

FOLDER = Path(__file__).resolve().parents[2] / "benchmarks/traces"
TRACES = sorted(path.name.removesuffix(".csv.gz") for path in FOLDER.glob("*.csv.gz"))
baseline = runpy.run_path(FOLDER / "baseline.py")


class Outcome(NamedTuple):
    ratio: float  # peak reserved, as the driver sees it, over peak live
    late_remaps: int  # allocations in the last third that unmapped anything
    stats: art.MemoryStats


def read_trace(name):
    return baseline["read_trace"](FOLDER / f"{name}.csv.gz")


def replay(allocator, events, blocks, stream=None):
    """With `stream`, each block is allocated for it and used on it."""
    for op, ident, size in events:
        if op == "free":
            del blocks[ident]
        elif stream is None:
            blocks[ident] = allocator.alloc(size)
        else:
            blocks[ident] = allocator.alloc(size, stream=stream)
            blocks[ident].record_stream(stream)


def measure(device, events, stream=None):
    """Nothing goes back to the driver during a replay, so its count at the end is the peak."""
    device.allocator.empty_cache()
    before = device.memory_info().free
    last_third = len(events) * 2 // 3
    with art.CachingAllocator(device) as allocator:
        blocks = {}
        replay(allocator, events[:last_third], blocks, stream)
        early_remaps = allocator.stats().remaps
        replay(allocator, events[last_third:], blocks, stream)
        stats = allocator.stats()
        taken = before - device.memory_info().free
    assert taken == stats.peak_reserved
    return Outcome(taken / baseline["peak_live"](events), stats.remaps - early_remaps, stats)
