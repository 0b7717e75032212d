"""Operators: a folder with op_kernel and op_host, called as a function."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, final

import numpy as np

from ascendrt._compile import op_host
from ascendrt._compile.request import Defines, PathLike, make_request
from ascendrt._errors import CompileError, NotSupportedError
from ascendrt._launch.kernel import inline
from ascendrt._launch.module import Module, compile_module
from ascendrt._memory.buffer import Buffer, from_dlpack
from ascendrt._ops import definition
from ascendrt._ops.definition import ND, TYPES, UNDEFINED, Parameter, Tensor, Tensors, pick
from ascendrt._ops.tiling import Tiling
from ascendrt._runtime import base as _base

if TYPE_CHECKING:
    from ascendrt._device import Device
    from ascendrt._launch.kernel import Kernel
    from ascendrt._runtime.stream import Stream

_NUMBERS = {name: number for number, (name, _) in TYPES.items()}
_ENTRY = re.compile(rb"__global__[^;{]*?\bvoid\s+(\w+)\s*\(")
# The symbols of the library's host functions, which a program has only if it calls them.
_LIBRARY_TILING = re.compile(rb"_ZN7AscendC\w+(TilingFunc|TilingInfo|TmpSize)|_ZN13matmul_tiling")
_PLANS_KEPT = 1024
_MOST_INLINE_TILING = 2048

# For each declared input or output: no buffer, one, or a list's.
Buffers = list[list[Buffer]]


@dataclass(frozen=True)
class _Plan:
    """What the host code says for one set of shapes, types and attributes."""

    outputs: Tensors
    key: int
    blocks: int
    workspaces: tuple[int, ...]
    data: bytes
    clears: bool
    combination: int
    kernel: Kernel


@final
@dataclass(frozen=True)
class OperatorCall:
    """One call of an operator, tiled and compiled but not yet launched."""

    #: The kernel for this call's types and tiling key.
    kernel: Kernel
    #: The tiling key.
    key: int
    #: The size in bytes of each workspace that the tiling function asked for.
    workspaces: tuple[int, ...]
    #: The blocks, tiling bytes and total workspace, as an `Operation`'s tiling function gives them.
    tiling: Tiling
    #: The kernel's arguments before the workspace and the tiling data.
    arguments: tuple[Buffer | None, ...]
    #: What the kernel writes: for each declared output a buffer, a list of them, or None.
    outputs: tuple[Any, ...]


@final
class Operator:
    """An operator's source folder as a function of tensors and attributes.

    The definition, shape inference and tiling function in ``op_host`` are compiled for the CPU now,
    which blocks. The kernel in ``op_kernel`` is compiled at the first call with each set of types
    and tiling key. Both are cached on disk.

    Parameters
    ----------
    device : Device
        Where it runs. The tiling function is told this device's cores and memories.
    folder : path
        The folder that holds ``op_kernel`` and ``op_host``.
    name : str, optional
        The operator's type, as in ``OP_ADD(name)``, if the folder defines several.
    include_dirs : sequence of paths
        Further folders with headers, for both parts.
    defines : mapping, optional
        Further macros, for both parts.
    auto_sync : bool, optional
        Whether the kernel is built with the compiler's automatic synchronisation, as in
        `Device.compile`. The default is what the folder's CMake files say, or else True.

    Raises
    ------
    CompileError
        If the host code does not compile, or has no definition or no tiling function.
    ValueError
        If the folder is no operator's, or the operator is not defined for this chip.
    NotSupportedError
        On an NPU, if the host code uses the high-level library's tiling functions.
    """

    def __init__(
        self,
        device: Device,
        folder: PathLike,
        *,
        name: str | None = None,
        include_dirs: Iterable[PathLike] = (),
        defines: Defines | None = None,
        auto_sync: bool | None = None,
    ) -> None:
        checked = make_request("", include_dirs=include_dirs, defines=defines)
        self._device, self._defines = device, dict(checked.defines)
        self._folder = op_host.Folder(Path(folder).resolve(), checked.include_dirs)
        self._auto_sync = self._folder.facts.auto_sync if auto_sync is None else auto_sync
        program = op_host.build(self._folder, checked.defines, _registers)
        if _base.backend() != "host" and _LIBRARY_TILING.search(program.path.read_bytes()):
            raise NotSupportedError(
                f"{self._folder.host} uses the sizes or tilings of the high-level library, which "
                "ascendrt works out only for the host device; build it with CANN to run on an NPU"
            )
        said = definition.describe(*program)
        name = self._choose(said["operators"], name, program.gaps)
        self._definition = definition.Definition(*program, said, name, device.properties)
        self._plans: dict[object, _Plan] = {}
        self._modules: dict[object, tuple[Module, Kernel]] = {}
        self._lock = threading.Lock()
        self._closed = False

    def _choose(self, operators: Mapping[str, Any], name: str | None, gaps: Sequence[str]) -> str:
        host = self._folder.host
        if not operators:
            raise CompileError(f"{host} defines no operator: no source has an OpDef with OP_ADD")
        if name is None and len(operators) == 1:
            name = next(iter(operators))
        if name is None or name not in operators:
            raise ValueError(f"{host} defines {', '.join(operators)}; pass one of them as name=")
        if not operators[name]["tiles"]:
            problem = (
                f"{host} registers no tiling function for {name} (IMPL_OP_OPTILING, SetTiling)"
            )
            raise CompileError("\n".join([problem, *gaps]))
        return name

    @property
    def name(self) -> str:
        """The operator's type."""
        return self._definition.name

    def __call__(
        self, *inputs: object, out: object = None, stream: Stream | None = None, **named: object
    ) -> Any:
        """Run the operator, and give its output, or a tuple of them if it declares several.

        Parameters
        ----------
        *inputs
            Buffers or DLPack tensors on the device, in the definition's order. A dynamic input is a
            list of them, and an optional one may be None or left out.
        out : optional
            The output, or a tuple with an entry for each. What is None is allocated as the
            operator's shape inference says. An output with an input's name is that input.
        stream : Stream, optional
            The stream to queue on. Without one, it waits for the device first and for the kernel.
        **named
            Attributes, and inputs by name.

        Raises
        ------
        TypeError
            If the arguments or their types do not fit the definition.
        ValueError
            If the operator's own code refuses the call. The message has what it logged.
        CompileError
            If the kernel does not compile for these types.
        """
        if stream is None:
            self._device.synchronize()
            with self._device.create_stream() as own:
                results = self(*inputs, out=out, stream=own, **named)
                own.synchronize()
            return results
        call, buffers = self._prepare(inputs, out, named, stream)
        tiling = call.tiling
        data = np.frombuffer(tiling.data or bytes(8), np.uint8)  # type: ignore[arg-type]
        is_small = data.nbytes <= _MOST_INLINE_TILING
        call.kernel.launch(
            stream,
            tiling.blocks,
            *call.arguments,
            self._device.empty(max(tiling.workspace, 32), np.uint8, stream=stream),
            inline(data) if is_small else self._device.to_device(data, stream=stream),
        )
        # The launch sees a list's table of addresses, and not its tensors.
        for buffer in buffers:
            buffer.record_stream(stream)
        return call.outputs[0] if len(call.outputs) == 1 else call.outputs

    def prepare(self, *inputs: object, out: object = None, **named: object) -> OperatorCall:
        """Do all of a call but the launch: infer and allocate the outputs, tile, and compile.

        It takes what a call takes and raises what it raises, and it blocks. Keep the tensors of a
        dynamic input alive for as long as the result is used.
        """
        return self._prepare(inputs, out, named, None)[0]

    def _prepare(
        self, given: Sequence[object], out: object, named: dict[str, object], stream: Stream | None
    ) -> tuple[OperatorCall, list[Buffer]]:
        self._check_open()
        own = self._definition
        inputs = self._bind_inputs(given, named)
        outputs = self._bind_outputs(out, inputs)
        plan = self._plan(inputs, outputs, own.encode_attributes(named))
        for parameter, buffers, tensors in zip(own.outputs, outputs, plan.outputs, strict=True):
            if not buffers:
                buffers += [self._allocate(parameter, tensor, stream) for tensor in tensors]
            if parameter.initial or plan.clears:
                for buffer in buffers:
                    buffer.fill(pick(parameter.initial or [0], plan.combination), stream=stream)
        sides = list(zip(own.inputs + own.outputs, inputs + outputs, strict=True))
        arguments = [self._table(b, stream) if p.is_list and b else _only(b) for p, b in sides]
        results = [b if p.is_list else _only(b) for p, b in sides[len(inputs) :]]
        tiling = Tiling(plan.blocks, plan.data, sum(plan.workspaces))
        call = OperatorCall(
            plan.kernel, plan.key, plan.workspaces, tiling, tuple(arguments), tuple(results)
        )
        return call, [buffer for p, buffers in sides if p.is_list for buffer in buffers]

    def _bind_inputs(self, given: Sequence[object], named: dict[str, object]) -> Buffers:
        """Takes the inputs out of `named`, which leaves the attributes."""
        parameters = self._definition.inputs
        if len(given) > len(parameters):
            raise TypeError(
                f"{self!r} takes {len(parameters)} input(s), and was given {len(given)}"
            )
        inputs = []
        for index, parameter in enumerate(parameters):
            if index < len(given) and parameter.name in named:
                raise TypeError(f"{self.name} was given the input {parameter.name} twice")
            value = given[index] if index < len(given) else named.pop(parameter.name, None)
            if value is None and not parameter.optional:
                raise TypeError(f"{self!r} needs the input {parameter.name}")
            inputs.append(self._buffers(parameter, value))
        return inputs

    def _bind_outputs(self, out: object, inputs: Buffers) -> Buffers:
        parameters = self._definition.outputs
        if not isinstance(out, tuple):
            out = (None,) * len(parameters) if out is None else (out,)
        if len(out) != len(parameters):
            names = ", ".join(parameter.name for parameter in parameters)
            raise TypeError(f"out must be a tuple with an entry for each of: {names}")
        in_place = {p.name: b for p, b in zip(self._definition.inputs, inputs, strict=True)}
        return [
            self._buffers(parameter, value) or list(in_place.get(parameter.name, ()))
            for parameter, value in zip(parameters, out, strict=True)
        ]

    def _buffers(self, parameter: Parameter, value: Any) -> list[Buffer]:
        what = f"{self.name}: {parameter.name}"
        if value is None:
            return []
        if parameter.is_list != isinstance(value, list | tuple):
            raise TypeError(
                f"{what} must be {'a list of tensors' if parameter.is_list else 'one tensor'}"
            )
        buffers = []
        for tensor in value if isinstance(value, list | tuple) else [value]:
            if isinstance(tensor, np.ndarray):
                raise TypeError(f"{what} is host memory: use Device.to_device")
            if not hasattr(tensor, "__dlpack__"):
                raise TypeError(
                    f"{what} must be a Buffer or a DLPack tensor, not {type(tensor).__name__}"
                )
            buffer = tensor if isinstance(tensor, Buffer) else from_dlpack(tensor)
            if buffer.device is not self._device:
                raise ValueError(f"{what} is on another device")
            if buffer.dtype.name not in _NUMBERS:
                raise TypeError(f"{what} has the type {buffer.dtype}, which operators do not take")
            buffers.append(buffer)
        return buffers

    def _plan(self, inputs: Buffers, outputs: Buffers, attributes: str) -> _Plan:
        own = self._definition
        sources = tuple(
            tuple(_describe(buffer, parameter.is_read) for buffer in buffers)
            for parameter, buffers in zip(own.inputs, inputs, strict=True)
        )
        results = tuple(tuple(_describe(b, False) for b in buffers) for buffers in outputs)
        key = sources, results, attributes
        with self._lock:
            if key not in self._plans:
                if len(self._plans) == _PLANS_KEPT:
                    del self._plans[next(iter(self._plans))]
                self._plans[key] = self._make_plan(sources, results, attributes)
            return self._plans[key]

    def _make_plan(self, inputs: Tensors, given: Tensors, attributes: str) -> _Plan:
        own = self._definition
        combination = own.combination(inputs, given)
        inputs = _in_formats(own.inputs, inputs, combination)
        outputs = self._infer(inputs, given, attributes, combination)
        outputs = _in_formats(own.outputs, outputs, combination)
        said = own.run("tile", inputs, outputs, attributes)
        if not said["blocks"]:
            raise definition.TilingError(f"the tiling function of {self.name} set no blocks")
        arguments = [
            TYPES[value][1] if is_type else str(value) for is_type, value in said["arguments"]
        ]
        kernel = self._kernel(own.macros([*inputs, *outputs], combination), arguments, said["key"])
        data = bytes(said["data"]) + bytes(-len(said["data"]) % 8)
        return _Plan(
            outputs,
            said["key"],
            said["blocks"],
            tuple(said["workspaces"]),
            data,
            said["clears"],
            combination,
            kernel,
        )

    def _infer(self, inputs: Tensors, given: Tensors, attributes: str, combination: int) -> Tensors:
        """The outputs: those that were given, and the rest as the operator infers them."""
        own = self._definition
        if all(given):
            return given
        by_name = {p.name: tensors for p, tensors in zip(own.inputs, inputs, strict=True)}
        # A dynamic output is as long as the first dynamic input.
        length = next((len(by_name[p.name]) for p in own.inputs if p.is_list), 1)
        drafts = []
        for parameter, tensors in zip(own.outputs, given, strict=True):
            shaped, typed = by_name.get(parameter.shape_from), by_name.get(parameter.type_from)
            if not (tensors or shaped or own.infers_shapes or parameter.optional):
                problem = f"{self.name} has no shape inference, so pass {parameter.name} in out="
                raise TypeError("\n".join([problem, *own.gaps]))
            number = typed[0].type if typed else pick(parameter.types or [UNDEFINED], combination)
            count = length if parameter.is_list else int(bool(shaped or own.infers_shapes))
            drafts.append(
                tensors or [Tensor(number, shaped[i].shape if shaped else ()) for i in range(count)]
            )
        inferred = iter(own.run("infer", inputs, drafts, attributes))
        found = [
            [Tensor(t, tuple(shape)) for _, (t, shape) in zip(d, inferred, strict=False)]
            for d in drafts
        ]
        return [tensors or new for tensors, new in zip(given, found, strict=True)]

    def _allocate(self, parameter: Parameter, tensor: Tensor, stream: Stream | None) -> Buffer:
        if tensor.type not in TYPES or min(tensor.shape, default=0) < 0:
            raise ValueError(
                f"{self.name} infers {definition.type_name(tensor.type)} {tensor.shape} for "
                f"{parameter.name}, which cannot be allocated; pass it in out="
            )
        return self._device.empty(tensor.shape, TYPES[tensor.type][0], stream=stream)

    def _kernel(self, macros: Mapping[str, object], arguments: Sequence[str], key: int) -> Kernel:
        variant = *macros.items(), *arguments, key
        if variant not in self._modules:
            own = self._definition
            source = self._folder.kernel_source([own.file, self._folder.path.name])
            entries = [name.decode() for name in _ENTRY.findall(source.read_bytes())]
            name = entries[0] if entries and own.entry not in entries else own.entry
            module = compile_module(
                self._device,
                source,
                defines={**macros, **self._folder.facts.defines, **self._defines},
                include_dirs=self._folder.kernel_include_dirs(),
                tiling=own.tiling_header(),
                auto_sync=self._auto_sync,
                only=(f"{name}<{','.join(arguments)}>" if arguments else name, key),
            )
            self._modules[variant] = module, module.kernel(module.kernels[0], tiling_key=key)
        return self._modules[variant][1]

    def _table(self, buffers: Sequence[Buffer], stream: Stream | None) -> Buffer:
        """A list of tensors, as a kernel's ListTensorDesc reads it."""
        words = []
        for index, buffer in enumerate(buffers):
            words += [len(buffer.shape) | index << 32, *(buffer.shape or [0xFFFFFFFF])]
        words = [8 * (1 + len(words)), *words, *(buffer.ptr for buffer in buffers)]
        return self._device.to_device(np.array(words, np.uint64), stream=stream)

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("the operator is closed")

    def close(self) -> None:
        """Unload its kernels. Work that is already queued is not affected."""
        with self._lock:
            self._closed = True
            for module, _ in self._modules.values():
                module.close()
            self._modules.clear()
            self._plans.clear()

    def __enter__(self) -> Operator:
        self._check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        own = self._definition
        words = [f"[{p.name}]" if p.is_list else p.name + "=None" * p.optional for p in own.inputs]
        words += ["*"] * bool(own.attributes)
        words += [
            a.name if a.default is None else f"{a.name}={a.default!r}" for a in own.attributes
        ]
        outputs = ", ".join(parameter.name for parameter in own.outputs)
        return f"<Operator {self.name}({', '.join(words)}) -> {outputs}{', closed' * self._closed}>"


def _registers(program: Path, function: str) -> bool:
    try:
        operators = definition.describe(program)["operators"]
    except definition.TilingError:
        return False
    return any(operator[function] for operator in operators.values())


def _describe(buffer: Buffer, with_data: bool) -> Tensor:
    data = buffer.numpy().tobytes() if with_data else b""
    return Tensor(_NUMBERS[buffer.dtype.name], buffer.shape, data=data)


def _in_formats(parameters: Sequence[Parameter], side: Tensors, combination: int) -> Tensors:
    return [
        [tensor._replace(format=pick(parameter.formats or [ND], combination)) for tensor in tensors]
        for parameter, tensors in zip(parameters, side, strict=True)
    ]


def _only(buffers: Sequence[Buffer]) -> Buffer | None:
    return buffers[0] if buffers else None
