import json
import sys
from pathlib import Path

import pytest

from ascendrt import tune

# Runs in every Python process of the cluster. It notes, and stops, any use of another address.
GUARD = """
import os, sys

def guard(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else None
    else:
        host = arguments[0] if event in ("socket.getaddrinfo", "socket.gethostbyname") else None
    if host not in (None, "127.0.0.1", "::1", "localhost"):
        with open(os.path.join(os.path.dirname(__file__), "strays"), "a") as log:
            print(event, host, file=log)
        raise PermissionError(f"{host} is not loopback")

sys.addaudithook(guard)
"""


def test_the_example_sweep_on_a_cluster_whose_workers_get_killed(run_python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(GUARD)
    code = """
        import os, runpy, sys
        os.environ["PYTHONPATH"] = os.pathsep.join([sys.argv[1], os.environ["PYTHONPATH"]])
        runpy.run_path(os.path.join(sys.argv[1], "sitecustomize.py"))
        runpy.run_path(sys.argv[2], run_name="__main__")
    """
    run_python(code, tmp_path, Path(__file__).with_name("on_ray.py"), timeout=300)
    seen = json.loads((tmp_path / "seen.json").read_text())
    results = tune.load(tmp_path / "sweep.csv")

    assert (tmp_path / "killed").exists()
    assert [result.case_id for result in results] == list(range(1, 25))
    assert len((tmp_path / "sweep.csv").read_bytes().splitlines()) == 1 + 24
    assert [(result.status, dict(result.candidate)) for result in results.failed] == [
        ("fault", {"blocks": 1, "tile": 16}),
        ("wrong", {"blocks": 64, "tile": 512}),
    ]
    assert results.best.median_us == min(r.median_us for r in results if r.status == "ok")
    assert {result.device for result in results} <= {0, 1}
    assert seen["resumed"]

    (status, message), (other, _) = seen["deadly"]
    assert (status, other) == ("fault", "ok")
    assert "3 workers died" in message
    assert "no parameter 'tile'" in seen["mistake"]
    assert "call ray.init() first" in seen["no cluster"]

    assert {address.removeprefix("::ffff:") for address in seen["listening"]} == {"127.0.0.1"}
    assert not (tmp_path / "strays").exists()


def test_without_ray_the_extra_is_named(sweep, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ModuleNotFoundError, match=r"ascendrt\[ray\]"):
        sweep({"a": [1]}, ray=True, devices=None)
