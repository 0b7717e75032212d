from collections.abc import Callable
from typing import TypeAlias, final

import numpy as np

from ascendrt._launch.config import LaunchConfig
from ascendrt._launch.kernel import Kernel
from ascendrt._ops.op_context import OpContext
from ascendrt._ops.tiling import Tiling
from ascendrt._runtime.base import Closable
from ascendrt._runtime.stream import Stream
from ascendrt._types import DeviceTensor, DType, Shape

_Operand: TypeAlias = DeviceTensor | float | np.generic | None

@final
class Operation(Closable):
    stream_index: int
    def __new__(
        cls,
        context: OpContext,
        kernel: Kernel,
        tiling: Callable[..., Tiling],
        *,
        stream_index: int = 0,
        config: LaunchConfig | None = None,
    ) -> Operation: ...
    @property
    def context(self) -> OpContext: ...
    @property
    def kernel(self) -> Kernel: ...
    @property
    def workspace_size(self) -> int: ...
    @property
    def prepared(self) -> int: ...
    def setup(self, *arguments: _Operand) -> int: ...
    def execute(self, *arguments: _Operand, workspace: DeviceTensor | None = None) -> None: ...

def limit_stream(stream: Stream, timeout: float | None) -> None: ...
def layout_of(shape: Shape, dtype: DType) -> tuple[tuple[int, ...], np.dtype[np.generic], int]: ...
