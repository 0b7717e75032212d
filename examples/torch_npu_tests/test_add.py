"""A test in the usual torch_npu style, which knows nothing of ascendrt. In this folder, run

ascendrt cc --check --shared add.asc -o libadd.so
pytest --ascend-torch
"""

# torch_npu adds its names to torch at run time.
# mypy: disable-error-code="attr-defined, import-not-found"
import ctypes
from pathlib import Path

import torch
import torch_npu

library = ctypes.CDLL(str(Path(__file__).with_name("libadd.so")))
library.launch_add.argtypes = [*[ctypes.c_void_p] * 4, ctypes.c_uint32]


def add(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    z = torch.empty_like(x)
    stream = torch_npu.npu.current_stream().npu_stream
    library.launch_add(stream, x.data_ptr(), y.data_ptr(), z.data_ptr(), x.numel())
    return z


def test_add() -> None:
    x, y = torch.rand(8, 2048), torch.rand(8, 2048)
    torch.testing.assert_close(add(x.npu(), y.npu()).cpu(), x + y)


def test_add_on_a_side_stream() -> None:
    x = torch.rand(4096, device="npu")
    y = x * 2
    side = torch.npu.Stream()
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        z = add(x, y)
    torch.npu.current_stream().wait_stream(side)
    assert torch.allclose(z - x, y)
