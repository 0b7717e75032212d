"""The C++ that makes a translation unit a kernel binary for the host device.

It also has the compiler state each parameter's type, which confirms or corrects what was derived.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ascendrt._compile.datatypes import OPAQUE, SCALAR_SIZES, Type, pointer, scalar
from ascendrt._compile.elf import Elf
from ascendrt._compile.host import generated_abi as abi
from ascendrt._compile.metadata import KernelInfo
from ascendrt._compile.source.tokens import from_python, quote

_FACTS_SECTION = ".ascendrt.types"
_FACTS = struct.Struct("=5I")
# By ascendrt::entry::Kind.
_KINDS = ("opaque", "bool", "int{}", "uint{}", "float{}", "bfloat16", "pointer")
_EXPORT = 'extern "C" __attribute__((visibility("default")'


def kernel_class(function: str, info: KernelInfo, instrumented: bool) -> str:
    """The ascendrt::entry::Kernel for the function whose address is `function`."""
    flags = info.mixed * abi.KERNEL_MIXED | instrumented * abi.KERNEL_INSTRUMENTED
    flags |= (info.tiling_key is not None) * abi.KERNEL_KEYED
    core = getattr(abi, f"CORE_{info.core.upper()}")
    return f"::ascendrt::entry::KernelOf<{function}, {core}, {flags}>"


def _facts(real: str, derived: Type) -> str:
    checks = [
        f"::ascendrt::entry::holds<{real}>([](auto* p) -> decltype(sizeof(p->{name}) != 0) {{ "
        f"return sizeof(p->{name}) == {field.type.size} && __builtin_offsetof("
        f"::ascendrt::entry::Pointee<decltype(p)>, {name}) == {field.offset}; }}, 0)"
        for field in derived.fields
        for name in [from_python(field.name)]
    ]
    description = f"::ascendrt::entry::Description<{real}>"
    return (
        f"{description}::kCode, {description}::kElementCode, sizeof({real}), alignof({real}), "
        f"{' && '.join(checks) or 'true'},"
    )


def generate(kernels: Sequence[tuple[Sequence[str], str, KernelInfo]], instrumented: bool) -> str:
    """`kernels` gives each one's namespace, its name there, and its description."""
    lines, descriptors, facts = [], [], []
    for number, (namespace, function, info) in enumerate(kernels):
        # Template arguments are written as the kernel's own namespace sees them.
        alias = (
            f"using ascendrt_kernel{number} = {kernel_class(f'&{function}', info, instrumented)};"
        )
        lines += [
            f"# 1 {quote(f'<kernel {info.name}>')}",
            f"namespace {'::'.join(namespace)} {{ {alias} }}" if namespace else alias,
        ]
        name = "::".join(["", *namespace, f"ascendrt_kernel{number}"])
        descriptors.append(
            f"{name}::describe({quote(info.symbol or '')}, {info.tiling_key or 0}UL),"
        )
        for index, (_, derived) in enumerate(info.parameters or ()):
            facts.append(_facts(f"{name}::Type<{index}>", derived))
    lines += [
        '# 1 "<entry points>"',
        "static constexpr AscendrtKernel ascendrt_kernels[] = {",
        *descriptors,
        "{}};",
        f"{_EXPORT})) const AscendrtModule ascendrt_module = "
        f"{{{abi.KERNEL_ABI_VERSION}, {len(kernels)}, ascendrt_kernels}};",
        f'{_EXPORT}, section("{_FACTS_SECTION}"))) constexpr uint32_t ascendrt_types[] = {{',
        *facts,
        "0};",
    ]
    return "\n" + "\n".join(lines) + "\n"


def is_named_in(messages: str) -> bool:
    return "<entry points>" in messages or "<kernel " in messages


def _scalar_kind(code: int) -> str:
    return _KINDS[code & 0xFF].format(8 * (code >> 8))


def _settle(derived: Type, facts: Sequence[int]) -> Type:
    code, element_code, size, alignment, fields_hold = facts
    kind, element = _scalar_kind(code), _scalar_kind(element_code)
    if kind == "pointer":
        return pointer(scalar(element) if element in SCALAR_SIZES else OPAQUE)
    if kind in SCALAR_SIZES:
        return scalar(kind)
    if fields_hold and (derived.kind, derived.size) == ("struct", size):
        return replace(derived, alignment=alignment)
    return Type("opaque", size, alignment)


def confirm(image: bytes, kernels: Sequence[KernelInfo]) -> Iterator[KernelInfo]:
    """`kernels`, with the types that the compiler found."""
    section = Elf(image).section(_FACTS_SECTION) or b""
    offset = 0
    for info in kernels:
        settled = []
        for name, derived in info.parameters or ():
            settled.append((name, _settle(derived, _FACTS.unpack_from(section, offset))))
            offset += _FACTS.size
        yield info if info.parameters is None else replace(info, parameters=tuple(settled))
