"""The C++ that makes a translation unit a kernel binary for the host device."""

from __future__ import annotations

from collections.abc import Sequence

from ascendrt._compile.host import generated_abi as abi
from ascendrt._compile.metadata import KernelInfo
from ascendrt._compile.source.tokens import quote

_EXPORT = 'extern "C" __attribute__((visibility("default")'


def kernel_class(function: str, info: KernelInfo, instrumented: bool) -> str:
    """The ascendrt::entry::Kernel for the function whose address is `function`."""
    flags = info.mixed * abi.KERNEL_MIXED | instrumented * abi.KERNEL_INSTRUMENTED
    flags |= (info.tiling_key is not None) * abi.KERNEL_KEYED
    core = getattr(abi, f"CORE_{info.core.upper()}")
    return f"::ascendrt::entry::KernelOf<{function}, {core}, {flags}>"


def generate(kernels: Sequence[tuple[Sequence[str], str, KernelInfo]], instrumented: bool) -> str:
    """`kernels` gives each one's namespace, its name there, and its description."""
    lines, descriptors = [], []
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
    lines += [
        '# 1 "<entry points>"',
        "static constexpr AscendrtKernel ascendrt_kernels[] = {",
        *descriptors,
        "{}};",
        f"{_EXPORT})) const AscendrtModule ascendrt_module = "
        f"{{{abi.KERNEL_ABI_VERSION}, {len(kernels)}, ascendrt_kernels}};",
    ]
    return "\n" + "\n".join(lines) + "\n"


def is_named_in(messages: str) -> bool:
    return "<entry points>" in messages or "<kernel " in messages
