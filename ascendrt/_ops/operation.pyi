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
    """A kernel and its tiling function: `setup` for each set of shapes, then `execute`.

    Parameters
    ----------
    context : OpContext
    kernel : Kernel
        It takes the arguments, then the workspace, then the tiling data. Its signature may leave
        out either of the last two.
    tiling : callable
        `tiling(*arguments)` gives a Tiling. It gets each tensor as a Buffer.
    stream_index : int
        Which of the context's streams it runs on.
    config : LaunchConfig, optional

    Raises
    ------
    ValueError
        If the kernel and the context are on different devices, or there is no such stream.
    """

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
    def context(self) -> OpContext:
        """The context that it runs through."""
    @property
    def kernel(self) -> Kernel:
        """The kernel that it launches."""
    @property
    def workspace_size(self) -> int:
        """What the latest setup returned."""
    @property
    def prepared(self) -> int:
        """How many prelaunches wait for their launch."""
    def setup(self, *arguments: _Operand) -> int:
        """Run the tiling function for these arguments. Nothing is queued.

        Parameters
        ----------
        *arguments : Buffer, tensor, number or None
            The kernel's own, without the workspace and the tiling data.

        Returns
        -------
        int
            The size in bytes of the workspace that `execute` needs.

        Raises
        ------
        TypeError
            If the arguments or the Tiling do not fit the kernel.
        """
    def execute(self, *arguments: _Operand, workspace: DeviceTensor | None = None) -> None:
        """Queue the kernel. It blocks only while the stream's queue or the tiling pool is full.

        Under execute_type "prelaunch" it only checks and prepares. Under "launch" it submits
        the oldest prepared launch, whose arguments may then be left out.

        Parameters
        ----------
        *arguments : Buffer, tensor, number or None
            Tensors have the shapes and types that `setup` was given, and numbers the same values.
        workspace : Buffer or tensor, optional
            It has at least the size that `setup` returned.

        Raises
        ------
        ValueError
            If `setup` has not been called, an argument differs from its own, or the workspace
            is too small.
        """

def limit_stream(stream: Stream, timeout: float | None) -> None: ...
def layout_of(shape: Shape, dtype: DType) -> tuple[tuple[int, ...], np.dtype[np.generic], int]: ...
