"""Allocation patterns of serving and of programs with several streams."""

import contextlib
import random

import ascendrt as art
from ascendrt.testing import gate

MIB = 1 << 20


def growing_cache(device, layers=64, tokens=range(512, 900), token_bytes=8192, **options):
    """Decoding replaces each layer's KV cache with a longer one. Gives the allocator's counters."""
    with device.create_stream() as stream, art.CachingAllocator(device, **options) as allocator:
        cache = [allocator.alloc(tokens[0] * token_bytes, stream=stream) for _ in range(layers)]
        for length in tokens[1:]:
            for layer in range(layers):
                longer = allocator.alloc(length * token_bytes, stream=stream)
                cache[layer].record_stream(stream)
                cache[layer] = longer
                allocator.alloc(44032, stream=stream).record_stream(stream)
            stream.synchronize()
        return allocator.stats()


def independent(take, streams, draw):
    """Each stream runs its own batch through a model."""
    sizes = [draw.randrange(4, 24) * MIB for _ in streams]
    hidden = [take(size, stream) for size, stream in zip(sizes, streams, strict=True)]
    for _ in range(12):
        for at, stream in enumerate(streams):
            wide = take(4 * sizes[at], stream)
            hidden[at] = take(sizes[at], stream)
            del wide


def pipeline(take, streams, draw):
    """Each stream hands what it made to the next, as upload, compute and download do."""
    for _ in range(6):
        size = draw.randrange(4, 24) * MIB
        for stream, following in zip(streams, [*streams[1:], streams[-1]], strict=True):
            take(2 * size, stream)
            take(size, stream).record_stream(following)


def overlapped_gradients(take, streams, draw):
    """One stream computes a backward pass, and the others reduce its gradients."""
    compute, *reducers = streams
    size = draw.randrange(8, 16) * MIB
    saved = [take(size * times, compute) for _ in range(8) for times in (1, 3, 1)]
    while saved:
        take(saved.pop().nbytes, compute)
        take(6 * MIB, compute).record_stream(reducers[len(saved) % len(reducers)])


SEVERAL_STREAMS = [independent, pipeline, overlapped_gradients]


def over_live_and_pending(device, step, stream_count, steps=12):
    """Peak reserved over the peak of live plus pending memory.

    The streams are held while the host queues a step, so all that it counts as pending really is.
    """
    draw, needed = random.Random(1), 0
    with contextlib.ExitStack() as stack:
        allocator = stack.enter_context(art.CachingAllocator(device))
        streams = [stack.enter_context(device.create_stream()) for _ in range(stream_count)]

        def take(size, stream):
            nonlocal needed
            buffer = allocator.alloc(size, stream=stream)
            buffer.record_stream(stream)
            stats = allocator.stats()
            needed = max(needed, stats.allocated + stats.pending)
            return buffer

        for _ in range(steps):
            with contextlib.ExitStack() as gates:
                for stream in streams:
                    gates.enter_context(gate(stream))
                step(take, streams, draw)
            for stream in streams:
                stream.synchronize()
        return allocator.stats().peak_reserved / needed
