"""The sweeps of test_ray.py, on one cluster. Prints what it saw as JSON."""

import contextlib
import json
import os
import runpy
import signal
import sys
from pathlib import Path
from unittest import mock

from manual.pages import ROOT, blocks
from support.kernels import build_kernels

import ascendrt as art
from ascendrt import tune

example = runpy.run_path(str(Path(__file__).parents[2] / "examples/tune_sweep.py"))
folder = Path(sys.argv[1])
space, plan, right = example["SPACE"], example["plan"], example["y"] + 2 * example["x"]
binary = build_kernels(example["SOURCE"], defines={"MOST_TILES": 2048}).read_bytes()
driver = os.getpid()
seen = {}


def prebuilt(candidate):
    launch = plan(candidate)
    return tune.Launch(launch.blocks, *launch.args)


def killed_halfway(candidate):
    if candidate == {"blocks": 8, "tile": 16}:
        with contextlib.suppress(FileExistsError):
            (folder / "killed").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
    return prebuilt(candidate)


def always_killed(candidate):
    if candidate.tile == 64 and os.getpid() != driver:
        os.kill(os.getpid(), signal.SIGKILL)
    return prebuilt(candidate)


def sweep(space, plan, **options):
    return tune.sweep(binary, space, plan, right, ray=True, repeats=3, clear_l2=False, **options)


def run_the_manual():
    """Its ray.init is left out, since that would join whatever cluster the machine has."""
    names = {}
    os.chdir(folder)
    exec(blocks(ROOT / "docs/guides/tuning.md", "python")[0], names)
    Path("twice.csv").unlink(missing_ok=True)
    with mock.patch("ray.init"):
        exec(*blocks(ROOT / "docs/guides/tuning.md", "python ray"), names)
    return names["results"].best.status


def listening():
    import psutil  # noqa: PLC0415 (Ray brings its own)

    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    addresses = set()
    for process in processes:
        with contextlib.suppress(psutil.Error):
            addresses |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
    return sorted(addresses)


with example["loopback_cluster"](2):
    first = sweep(space, killed_halfway, csv=folder / "sweep.csv")
    seen["resumed"] = sweep(space, prebuilt, csv=folder / "sweep.csv") == first
    if art.backend() == "host":
        assert run_the_manual() == "ok"
    deadly = sweep({"blocks": [2], "tile": [64, 256]}, always_killed)
    seen["deadly"] = [[result.status, result.message] for result in deadly]
    try:
        sweep({"blocks": [2]}, prebuilt)
    except AttributeError as error:
        seen["mistake"] = str(error)
    seen["listening"] = listening()
try:
    sweep(space, prebuilt)
except art.AscendError as error:
    seen["no cluster"] = str(error)
(folder / "seen.json").write_text(json.dumps(seen))
