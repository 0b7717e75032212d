import numpy as np
import pytest

import ascendrt as art
from ascendrt._cli import demo, main


@pytest.mark.host_only
def test_the_demo_checks_its_result_and_names_the_backend(capsys):
    assert main(["demo"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith(f"backend: {art.backend()}")
    assert lines[-1] == "ok: the result matches NumPy"


@pytest.mark.host_only
def test_the_demo_fails_when_the_result_is_wrong(capsys, monkeypatch, tmp_path):
    wrong = tmp_path / "wrong.cpp"
    wrong.write_text(demo.SOURCE.read_text().replace("Add(z, x, y,", "Sub(z, x, y,"))
    monkeypatch.setattr(demo, "SOURCE", wrong)
    assert main(["demo"]) == 1
    assert "FAILED" in capsys.readouterr().out


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_tiled_add_takes_any_length(device, stream, load_kernels, dtype):
    x, y = np.random.default_rng(0).standard_normal((2, 30000)).astype(dtype)
    with load_kernels(demo.SOURCE) as module:
        for length in (0, 1, 15, 2048, 4097, 29999):
            z = device.zeros(x.size, dtype)
            add = module.kernel(f"add_{dtype}")
            add.launch(stream, 5, device.to_device(x), device.to_device(y), z, length)
            np.testing.assert_array_equal(z.numpy(), np.where(np.arange(x.size) < length, x + y, 0))
