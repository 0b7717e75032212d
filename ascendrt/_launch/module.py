"""Modules: the kernels of one source or one binary, on one device."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, final

import numpy as np

from ascendrt._compile import build, metadata
from ascendrt._compile.elf import FormatError
from ascendrt._compile.metadata import KernelInfo, Metadata
from ascendrt._compile.request import Defines, PathLike, Request, make_request
from ascendrt._compile.source.tokens import canonical
from ascendrt._errors import AscendError, NotSupportedError
from ascendrt._launch.binary import Binary
from ascendrt._launch.signature import FftsType, Parameter, PointerType
from ascendrt._runtime import base as _base

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from ascendrt._device import Device
    from ascendrt._launch.kernel import Kernel

_SIZE_LIMIT = 32 << 30


class InvalidBinaryError(AscendError, ValueError):
    """What was given to `Device.load` is no kernel binary for this backend."""


class _Loaded(NamedTuple):
    binary: Binary
    described: Metadata

    def find(self, name: str, key: int | None) -> KernelInfo | None:
        for info in self.described.kernels:
            if (info.name, info.tiling_key) == (name, key):
                return info
        symbol = name if key is None else f"{name}_{key}"
        return next((info for info in self.described.kernels if info.symbol == symbol), None)


def _load(device: Device, image: bytes, label: str, core: str | None = None) -> _Loaded:
    try:
        described = metadata.read(image)
    except FormatError as error:
        raise InvalidBinaryError(f"cannot load {label}: {error}") from None
    if described.target == "cann" and _base.backend() == "host":
        raise NotSupportedError(
            f"cannot load {label}: it is an NPU binary, which the host device cannot run; "
            "give the kernel's source to Device.compile"
        )
    return _Loaded(Binary(device, image, core or described.core, label), described)


def _parameter(index: int, entry: PointerType | FftsType | DTypeLike, name: str) -> Parameter:
    if isinstance(entry, PointerType | FftsType):
        return Parameter(name, entry)
    try:
        dtype = None if entry is None else np.dtype(entry)
    except TypeError:
        dtype = None
    if dtype is None or dtype.hasobject or dtype.kind in "SUMm":
        raise TypeError(
            f"signature[{index}] must be PTR, FFTS or a numeric or structured dtype, not {entry!r}"
        )
    return Parameter(name, dtype)


def _parameters(
    info: KernelInfo, signature: Sequence[PointerType | FftsType | DTypeLike] | None
) -> list[Parameter] | None:
    declared = info.parameters
    if signature is None:
        return None if declared is None else [type_.parameter(name) for name, type_ in declared]
    if isinstance(signature, str | bytes) or not isinstance(signature, Sequence):
        raise TypeError(f"signature must be a sequence of PTR, FFTS and dtypes, not {signature!r}")
    if declared is None:
        return [_parameter(i, entry, f"argument{i}") for i, entry in enumerate(signature)]
    if len(signature) != len(declared):
        raise ValueError(
            f"the signature has {len(signature)} entries, but {info.name} declares "
            f"{len(declared)} parameters ({', '.join(name for name, _ in declared)})"
        )
    parameters = []
    for index, (entry, (name, type_)) in enumerate(zip(signature, declared, strict=True)):
        given = _parameter(index, entry, name)
        size = given.type.itemsize if isinstance(given.type, np.dtype) else 8
        if type_.size not in (0, size):
            raise ValueError(
                f"signature[{index}] is {given.type} of {size} bytes, but parameter {name} of "
                f"{info.name} has {type_.size}"
            )
        parameters.append(given._replace(alignment=type_.alignment))
    return parameters


@final
class Module:
    """Kernels on one device, from `Device.compile` or `Device.load`.

    Work that is already queued is not affected by closing it.
    """

    def __init__(
        self,
        device: Device,
        image: bytes,
        path: Path | None,
        request: Request | None = None,
        core: str | None = None,
    ) -> None:
        self._device, self._path, self._request = device, path, request
        self._label = request.source.name if request else str(path or "<bytes>")
        self._main = _load(device, image, self._label, core)
        self._variants: dict[tuple[str, int | None], _Loaded] = {}
        self._lock = threading.RLock()
        self._closed = False

    @property
    def device(self) -> Device:
        return self._device

    @property
    def path(self) -> Path | None:
        """The binary's file; None for one that was loaded from bytes."""
        self._check_open()
        return self._path

    @property
    def kernels(self) -> tuple[str, ...]:
        """The kernels' names. A template is listed without arguments."""
        self._check_open()
        return tuple(dict.fromkeys(info.name for info in self._main.described.kernels))

    @property
    def tiling_dtype(self) -> np.dtype[np.generic] | None:
        """The struct that the kernels read as their tiling data, if there is one."""
        self._check_open()
        layout = self._main.described.tiling
        return layout.dtype() if layout else None

    def kernel(
        self,
        name: str,
        signature: Sequence[PointerType | FftsType | DTypeLike] | None = None,
        *,
        tiling_key: int | None = None,
    ) -> Kernel:
        """The kernel `name`, which for a template includes its arguments: `"add<half, 2048>"`.

        `signature` replaces the one that was derived from the source. `tiling_key` fixes what
        `TILING_KEY_IS` tests. New template arguments or a new key may compile the source again.
        """
        if not isinstance(name, str):
            raise TypeError(f"name must be a str, not {type(name).__name__}")
        if tiling_key is not None:
            tiling_key = operator.index(tiling_key)
            if not 0 <= tiling_key < 1 << 64:
                raise OverflowError(f"tiling_key must fit 64 unsigned bits, not be {tiling_key}")
        with self._lock:
            self._check_open()
            loaded, info = self._resolve(canonical(name), tiling_key)
            shown = info.name if info.tiling_key is None else f"{info.name}_{info.tiling_key}"
            parameters = _parameters(info, signature)
            return loaded.binary.kernel(shown, info.symbol or shown, parameters, mixed=info.mixed)

    def _resolve(self, name: str, key: int | None) -> tuple[_Loaded, KernelInfo]:
        info = self._main.find(name, key)
        if info and info.symbol:
            return self._main, info
        self._check_buildable(name, key)
        if self._request is None:
            wanted = name if key is None else f"{name} for tiling key {key}"
            raise ValueError(
                f"{self._label} does not hold {wanted}, and a loaded binary has no source to build "
                "it from; use Device.compile"
            )
        if (name, key) not in self._variants:
            _, image = build(replace(self._request, kernel=name, tiling_key=key))
            self._variants[name, key] = _load(self._device, image, self._label)
        variant = self._variants[name, key]
        return variant, variant.described.kernels[0]

    def _check_buildable(self, name: str, key: int | None) -> None:
        bare, bracket, _ = name.partition("<")
        info = self._main.find(bare, None)
        if info is None:
            import difflib  # noqa: PLC0415 (slow to import)

            close = difflib.get_close_matches(bare, self.kernels, 1)
            hint = f" (did you mean {close[0]!r}?)" if close else ""
            wanted = name if key is None else f"{name}_{key}"
            raise ValueError(
                f"{self._label} has no kernel {wanted!r}{hint}; it has: {', '.join(self.kernels)}"
            )
        if info.template and not (bracket and name.endswith(">")):
            raise ValueError(
                f'{bare} is a template; pass its arguments in the name: "{bare}<{info.template}>"'
            )
        if bracket and not info.template:
            raise ValueError(f"{bare} is not a template, so it takes no <arguments>")
        keys = info.tiling_keys
        if keys is not None and (key is None or (keys and key not in keys)):
            choices = f", one of {', '.join(map(str, keys))}" if keys else ""
            problem = "tests its tiling key" if key is None else f"has no tiling key {key}"
            raise ValueError(f"{bare} {problem}; pass tiling_key={choices}")

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("the module is closed")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for loaded in (self._main, *self._variants.values()):
                loaded.binary.close()

    def __enter__(self) -> Module:
        self._check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "closed" if self._closed else f"kernels=[{', '.join(self.kernels)}]"
        return f"<Module {self._label} on device {self._device.index}, {state}>"


def _toolkit_root() -> str:
    """The CANN install whose runtime is loaded, from <root>/lib64 or <root>/<arch>-linux/lib64."""
    from ascendrt._runtime import driver as _driver  # noqa: PLC0415 (the host device has no need of it)

    root = Path(_driver.library_path()).absolute().parent.parent
    return str(root.parent if root.name.endswith("-linux") else root)


def compile_module(
    device: Device,
    source: PathLike,
    *,
    core: str = "vector",
    defines: Defines | None = None,
    include_dirs: Iterable[PathLike] = (),
    tiling: PathLike | None = None,
    auto_sync: bool = True,
    debug: bool = False,
    options: Iterable[str] = (),
) -> Module:
    on_host = _base.backend() == "host"
    request = make_request(
        source,
        core=core,
        defines=defines,
        include_dirs=include_dirs,
        tiling=tiling,
        instrumented=on_host and _base.checking(),
        auto_sync=auto_sync,
        debug=debug,
        options=options,
    )
    if not on_host:
        request = replace(request, chip=device.properties.name, toolkit=_toolkit_root())
    path, image = build(request)
    return Module(device, image, path, request)


def _check_size(size: int, label: str) -> None:
    if size > _SIZE_LIMIT:
        raise InvalidBinaryError(f"cannot load {label}: its {size} bytes are over the 32 GiB limit")


def load_module(
    device: Device,
    path_or_bytes: PathLike | bytes | bytearray | memoryview,
    core: str | None = None,
) -> Module:
    if core is not None and core not in metadata.CORES:
        raise ValueError(f"core must be one of {', '.join(metadata.CORES)}, not {core!r}")
    if not isinstance(path_or_bytes, str | os.PathLike):
        with memoryview(path_or_bytes) as view:
            _check_size(view.nbytes, "<bytes>")
            return Module(device, view.tobytes(), None, core=core)
    path = Path(path_or_bytes).absolute()
    size = path.stat().st_size
    _check_size(size, str(path))
    with path.open("rb") as file:
        return Module(device, file.read(size), path, core=core)
