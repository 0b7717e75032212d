"""Tune an in-place axpy over 24 candidates, of which one is wrong and one faults.

python examples/tune_sweep.py                    on this machine's devices
python examples/tune_sweep.py --csv axpy.csv     the same, saved, and resumed if interrupted
python examples/tune_sweep.py --ray              on a Ray cluster of its own, on loopback
python examples/tune_sweep.py --ray auto         on a Ray cluster that is running
"""

import argparse
import contextlib
import logging
import os
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np

import ascendrt as art
from ascendrt import tune

N = 3 * 2**14

# Two candidates have a bug of the kind that tuning turns up. A share of N / 64 elements is not a
# whole number of 512-element tiles, and the ragged end is skipped; and a tile of 16 is too small
# for a single block's bookkeeping, so that one traps.
SOURCE = r"""
#include "kernel_operator.h"

extern "C" __global__ __aicore__ void axpy(__gm__ float* x, __gm__ float* y, float a, uint32_t n,
                                           uint32_t tile) {
  const uint32_t share = n / AscendC::GetBlockNum(), first = share * AscendC::GetBlockIdx();
  const uint32_t tiles = share / tile;
  if (tiles > MOST_TILES) AscendC::Trap();
  for (uint32_t start = first; start < first + tiles * tile; start += tile) {
    for (uint32_t i = start; i < start + tile; ++i) y[i] += a * x[i];
  }
}
"""
SPACE = {"blocks": [1, 2, 4, 8, 16, 64], "tile": [16, 64, 256, 512]}

x, y = np.random.default_rng(0).random((2, N), np.float32)


def plan(candidate: tune.Candidate[int]) -> tune.Launch:
    arguments = (x, tune.inout(y), 2.0, N, candidate.tile)
    return tune.Launch(candidate.blocks, *arguments, defines={"MOST_TILES": 2048})


@contextlib.contextmanager
def loopback_cluster(npus: int) -> Iterator[None]:
    """A one-node Ray cluster that speaks only to loopback. Import Ray after this."""
    with tempfile.TemporaryDirectory(prefix="ray") as folder:
        # Without this file Ray asks the cloud metadata services where it runs, even with usage
        # reporting and the dashboard off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        settings = {
            "HOME": folder,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": "0",
            # On Linux too, this binds to loopback instead of probing for the node's address.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with mock.patch.dict(os.environ, settings):
            import ray  # noqa: PLC0415 (it reads the settings as it loads)

            # Ray logs a traceback where it cannot ask pyACL for the chip's name.
            logging.getLogger("ray._private.accelerators.npu").disabled = True
            with ray.init(
                address="local",
                num_cpus=0,
                num_gpus=0,
                resources={"NPU": npus},
                include_dashboard=False,
                object_store_memory=100 << 20,
                _node_ip_address="127.0.0.1",
                _temp_dir=folder,
            ):
                yield


def main() -> None:
    parser = argparse.ArgumentParser(description="Tune an in-place axpy over 24 candidates.")
    parser.add_argument("--csv", help="save the rows here, and resume from them")
    parser.add_argument("--ray", nargs="?", const="local", metavar="ADDRESS", help="use Ray")
    options = parser.parse_args()
    with contextlib.ExitStack() as cluster:
        if options.ray == "local":
            cluster.enter_context(loopback_cluster(art.device_count()))
        elif options.ray:
            import ray  # noqa: PLC0415 (an extra)

            cluster.enter_context(ray.init(address=options.ray))
        results = tune.sweep(SOURCE, SPACE, plan, y + 2 * x, csv=options.csv, ray=bool(options.ray))
    print(results)
    print(f"\nbest: {results.best.candidate}")


if __name__ == "__main__":
    main()
