"""Typical use. It is only type-checked: every expression here must have a known type."""
# pyright: strict
# mypy: disallow-any-expr

from pathlib import Path

import numpy as np

import ascendrt as art
from ascendrt import acl, tune
from ascendrt.testing import gate


def launch(device: art.Device, source: Path) -> float:
    kernel = device.compile(source, defines={"TILE": 128}).kernel("axpy")
    staging = device.pinned(4096, np.float32)
    x, y = device.empty(4096, np.float32), device.zeros((64, 64), "float32")
    with device.create_stream() as stream:
        x.copy_from(staging, stream=stream)
        start = stream.record()
        config = art.LaunchConfig(timeout=5)
        kernel.launch(stream, 8, x, y.reshape(-1), 2.0, art.inline(b"tiling"), config=config)
        with stream.capture() as graph:
            y[:8].fill(1, stream=stream)
        with gate(stream) as held:
            graph.launch(stream)
            held.open()
        acl.aclrtSynchronizeStream(stream.handle)
        print(y.numpy(), y.shape, device.properties.vector_cores)
        return start.elapsed_ms(stream.record())


def memory(device: art.Device) -> int:
    with art.CachingAllocator(device, limit=1 << 30) as allocator:
        block = art.FftsAllocator(allocator, 4).alloc(1000)
        first, second = art.DeviceArena(device).arguments([100, 200])
        return allocator.stats().peak_reserved + block.addr(5) + first.nbytes + second.ptr


def observe(device: art.Device) -> list[str | None]:
    with art.trace() as trace, art.DevContext(device) as context:
        try:
            context.full(8, 1, np.int32).numpy()
        except art.AscendError as error:
            return [error.name, error.call]
    trace.save("trace.json")
    return [event.name for event in trace.events]


def raw() -> int:
    acl.aclrtSetDevice(0)
    address = acl.aclrtMalloc(64, acl.aclrtMemMallocPolicy.ACL_MEM_MALLOC_HUGE_FIRST)
    acl.aclrtMemcpy(address, 64, bytes(64), 64, acl.ACL_MEMCPY_HOST_TO_DEVICE)
    acl.aclrtFree(address)
    return acl.aclrtGetDevice()


def fastest(results: tune.Results[int]) -> str:
    return results.best.status
