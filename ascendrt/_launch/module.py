"""Modules: the kernels of one source or one binary, on one device."""

from __future__ import annotations

import operator
import os
import threading
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, final

import numpy as np

from ascendrt._compile import build, metadata
from ascendrt._compile.datatypes import round_up
from ascendrt._compile.elf import FormatError
from ascendrt._compile.host import coverage
from ascendrt._compile.metadata import KernelInfo, Metadata
from ascendrt._compile.request import Defines, PathLike, Request, make_request
from ascendrt._compile.source.tokens import canonical
from ascendrt._errors import AscendError, NotSupportedError
from ascendrt._launch.binary import Binary
from ascendrt._launch.signature import FftsType, Parameter, PointerType
from ascendrt._memory.dtypes import numpy_dtype
from ascendrt._runtime import base as _base

if TYPE_CHECKING:
    from ascendrt._device import Device
    from ascendrt._launch.kernel import Kernel
    from ascendrt._types import DType

_SIZE_LIMIT = 32 << 30
_MODELLED_CHIPS = ("Ascend910B", "Ascend910_93")


class InvalidBinaryError(AscendError, ValueError):
    """What was given to `Device.load` is no kernel binary for this backend."""


class _Loaded:
    def __init__(self, binary: Binary | None, described: Metadata) -> None:
        self.binary, self.described = binary, described
        kernels = described.kernels[::-1]
        self._by_name = {(info.name, info.tiling_key): info for info in kernels}
        self._by_symbol = {info.symbol: info for info in kernels}

    def find(self, name: str, key: int | None) -> KernelInfo | None:
        symbol = name if key is None else f"{name}_{key}"
        return self._by_name.get((name, key)) or self._by_symbol.get(symbol)


def _load(device: Device, image: bytes, label: str, core: str | None = None) -> _Loaded:
    try:
        described = metadata.read(image, core)
    except FormatError as error:
        raise InvalidBinaryError(f"cannot load {label}: {error}") from None
    if described.target == "cann" and _base.backend() == "host":
        raise NotSupportedError(
            f"cannot load {label}: it is an NPU binary, which the host device cannot run; "
            "give the kernel's source to Device.compile"
        )
    if described.core == "unstated":
        warnings.warn(
            f"{label} does not record its core type, so the runtime will guess it; pass "
            'core="vector" or core="cube" to Device.load',
            RuntimeWarning,
            stacklevel=4,
        )
    if described.target == "cann" and not any(info.symbol for info in described.kernels):
        return _Loaded(None, described)  # It has no code until a template or key is asked for.
    return _Loaded(Binary(device, image, described.core, label), described)


def _parameter(index: int, entry: PointerType | FftsType | DType, name: str) -> Parameter:
    if isinstance(entry, PointerType | FftsType):
        return Parameter(name, entry)
    try:
        dtype = None if entry is None else numpy_dtype(entry)
    except TypeError:
        dtype = None
    if dtype is None or dtype.hasobject or dtype.kind in "SUMm":
        raise TypeError(
            f"signature[{index}] must be PTR, FFTS or a numeric or structured dtype, not {entry!r}"
        )
    return Parameter(name, dtype)


def _parameters(
    info: KernelInfo, signature: Sequence[PointerType | FftsType | DType] | None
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


def _alignment(dtype: np.dtype[np.generic]) -> int:
    # NumPy gives 1 for a struct that was not made with align=True, whatever its fields.
    fields = (dtype.base.fields or {}).values()
    return max([dtype.base.alignment, *(_alignment(field[0]) for field in fields)])


def _check_slots(
    name: str, parameters: Sequence[Parameter], slots: Sequence[tuple[int, int]], start: int
) -> None:
    """Refuse a signature that would put an argument where the object's records do not."""
    if len(parameters) != len(slots):
        raise ValueError(
            f"the signature has {len(parameters)} entries, but the binary records "
            f"{len(slots)} parameters for {name}"
        )
    end = start
    for parameter, (offset, size) in zip(parameters, slots, strict=True):
        if isinstance(parameter.type, np.dtype):
            given = parameter.type.itemsize
            alignment = parameter.alignment or _alignment(parameter.type)
        else:
            given = alignment = 2 if parameter.type == "bfloat16" else 8
        place = round_up(end, max(alignment, 4))
        if (place, given or size) != (offset, size):
            raise ValueError(
                f"{parameter.name} of {name} would take {given} bytes at offset {place}, but the "
                f"binary records {size} bytes at offset {offset}"
            )
        end = offset + size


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
        """The device that the kernels are loaded on."""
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
        """The struct that the kernels read as their tiling data, with the compiler's layout.

        It is None if they read none, or if NumPy cannot describe it. The reason is then logged as
        a warning.
        """
        self._check_open()
        if problem := self._main.described.tiling_problem:
            import logging  # noqa: PLC0415 (slow to import)

            logging.getLogger("ascendrt").warning(
                "%s has no tiling_dtype: %s", self._label, problem
            )
        layout = self._main.described.tiling
        return layout.dtype() if layout else None

    def kernel(
        self,
        name: str,
        signature: Sequence[PointerType | FftsType | DType] | None = None,
        *,
        tiling_key: int | None = None,
    ) -> Kernel:
        """The kernel `name`, which for a template includes its arguments: `"add<half, 2048>"`.

        `signature` replaces the one that was derived from the source. `tiling_key` fixes what
        `TILING_KEY_IS` tests. New template arguments or a new key may compile the source again,
        which blocks.

        Parameters
        ----------
        name : str
            One of `kernels`, with any template arguments.
        signature : sequence, optional
            `PTR`, `PTR[dtype]`, `FFTS` or a dtype for each parameter.
        tiling_key : int, optional
            Required for a kernel that tests its key.

        Raises
        ------
        ValueError
            There is no such kernel or key, the signature does not fit, or the module is closed.
        CompileError
            The source does not compile with these template arguments or this key.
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
            mixed = info.mixed and (
                loaded.described.target == "host"
                or self._device.properties.name.startswith(metadata.FFTS_CHIPS)
            )
            if parameters is not None and info.slots is not None:
                _check_slots(shown, parameters, info.slots, start=8 if mixed else 0)
            assert loaded.binary is not None
            return loaded.binary.kernel(
                shown, info.symbol or shown, parameters, mixed=mixed, slots=info.slots
            )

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
        """Close the module and its kernels. This does not wait for their queued launches."""
        with self._lock:
            self._closed = True
            for loaded in (self._main, *self._variants.values()):
                if loaded.binary:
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
    tiling: PathLike | Sequence[PathLike] | None = None,
    auto_sync: bool = True,
    debug: bool = False,
    options: Iterable[str] = (),
    only: tuple[str, int] | None = None,
) -> Module:
    """`Device.compile`. With `only`, just that kernel is built, for that tiling key."""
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
    if only:
        request = replace(request, kernel=only[0], tiling_key=only[1])
    chip = device.properties.name
    if on_host:
        request = replace(request, coverage=coverage.folder())
        if not debug and _base.debugged():
            request = replace(request, options=(*request.options, "-g"))
    else:
        request = replace(request, chip=chip, toolkit=_toolkit_root())
    if on_host and core != "aicpu" and not chip.startswith(_MODELLED_CHIPS):
        warnings.warn(
            f"the host device does not model the kernels of an {chip}: {request.source.name} is "
            "built and run as for an Ascend910B, with that chip's macros and local memory",
            RuntimeWarning,
            stacklevel=2,
        )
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
