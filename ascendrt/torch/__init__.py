"""PyTorch's `npu` device: torch_npu's on CANN, and a small test device on the host device."""

from __future__ import annotations

import importlib
import sys
import threading

from ascendrt._device import Device
from ascendrt._errors import NotSupportedError
from ascendrt._runtime.base import backend
from ascendrt._runtime.stream import Stream

__all__ = ["current_stream", "enable"]

# The test device rests on hooks that PyTorch calls experimental.
_TESTED_VERSIONS = ("2.13",)
_lock = threading.Lock()
_is_enabled = False


def enable() -> None:
    """Give PyTorch a device named "npu", for the rest of the process.

    On CANN this imports torch_npu and does nothing more. On the host device it sets up a test
    device over ascendrt's allocator and streams, whose operators run on the CPU. It opens no
    device, and a second call does nothing.

    Raises
    ------
    ImportError
        If PyTorch is not installed, or on CANN if torch_npu is not.
    NotSupportedError
        On the host device, if this version of PyTorch has not been tested, or if another library
        has already taken PyTorch's one place for such a device.
    """
    global _is_enabled
    with _lock:
        if _is_enabled:
            return
        if backend() == "host":
            _check_torch()
            importlib.import_module("ascendrt.torch._register").register()
        else:
            importlib.import_module("torch_npu")
        _is_enabled = True


def _check_torch() -> None:
    try:
        torch = importlib.import_module("torch")
    except ModuleNotFoundError as error:
        if error.name == "torch":
            error.msg = "ascendrt.torch needs PyTorch: pip install 'ascendrt[torch]'"
        raise
    if ".".join(torch.__version__.split(".")[:2]) not in _TESTED_VERSIONS:
        raise NotSupportedError(
            f"the npu test device needs PyTorch {' or '.join(_TESTED_VERSIONS)}, and this is "
            f"{torch.__version__}: pip install 'ascendrt[torch]'"
        )
    if (name := torch._C._get_privateuse1_backend_name()) != "privateuseone":
        raise NotSupportedError(
            f"another library has already given PyTorch a device named {name!r}. If that is "
            "torch_npu, set TORCH_DEVICE_BACKEND_AUTOLOAD=0 and call enable() before importing it"
        )


def current_stream() -> Stream:
    """Borrow PyTorch's current `npu` stream. This calls `enable`, and does not block.

    Returns
    -------
    Stream
        Work that is queued on it is ordered with PyTorch's own.
    """
    enable()
    npu = sys.modules["torch"].npu
    return Device(npu.current_device()).borrow_stream(npu.current_stream())
