"""The example in torch_npu's style, its twins that lack a wait, and turning the device on."""

import shutil
from pathlib import Path

import pytest
import torch_npu

from ascendrt._cli import main

EXAMPLE = Path(__file__).parents[2] / "examples/torch_npu_tests"
WAITS = {
    "before": "    side.wait_stream(torch.npu.current_stream())\n",
    "after": "    torch.npu.current_stream().wait_stream(side)\n",
}


def test_the_example_passes_and_each_missing_wait_fails(run_python, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    assert main(["cc", "--check", "--shared", "add.asc", "-o", "libadd.so"]) == 0
    text = Path("test_add.py").read_text()
    for name, wait in WAITS.items():
        assert wait in text
        # Without the assertion, only the checker can fail the twin.
        twin = text.replace(wait, "").replace("assert torch.allclose", "torch.allclose")
        Path(f"test_{name}.py").write_text(twin)
    code = "import pytest; exit(pytest.main())"
    output = run_python(code, "--ascend-torch", "-v", "--tb=short", status=1, timeout=300).stdout
    assert "2 failed, 4 passed in" in output
    for name in WAITS:
        assert f"test_{name}.py::test_add_on_a_side_stream FAILED" in output
    for words in ("race: nothing orders", "kernel add on stream", "torch's sub on stream"):
        assert words in output


def test_other_versions_and_backends_are_refused_and_enabling_opens_nothing(run_python):
    run_python("""
        import pytest, torch
        import ascendrt as art

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(torch, "__version__", "2.1.0")
            with pytest.raises(art.NotSupportedError, match="2.13, and this is 2.1.0"):
                art.torch.enable()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(torch._C, "_get_privateuse1_backend_name", lambda: "other")
            with pytest.raises(art.NotSupportedError, match="a device named 'other'"):
                art.torch.enable()
        art.torch.enable()
        art.torch.enable()
        assert torch.npu.is_available() and not art._device.opened_devices()
        alive_at_exit = torch.ones(3).npu()
    """)


def test_what_only_torch_npu_has_is_refused_by_name():

    with pytest.raises(AttributeError, match="has no 'npu_rms_norm'; it is not torch_npu"):
        torch_npu.npu_rms_norm  # noqa: B018
