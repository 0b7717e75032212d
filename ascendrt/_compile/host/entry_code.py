"""The C++ that makes a translation unit a kernel binary for the host device."""

from __future__ import annotations

from collections.abc import Sequence

from ascendrt._compile.host import generated_abi as abi
from ascendrt._compile.metadata import KernelInfo
from ascendrt._compile.request import Request
from ascendrt._compile.source.kernels import Kernel
from ascendrt._compile.source.tokens import calls, quote
from ascendrt._compile.tools import ToolError

#: The table that pairs the two sides of a file's kernels. entry.h declares it.
SIDES = "ascendrt_sides"
_EXPORT = 'extern "C" __attribute__((visibility("default")'


def kernel_class(function: str, kernel: Kernel, info: KernelInfo, instrumented: bool) -> str:
    """The ascendrt::entry::Kernel for the function whose address is `function`."""
    flags = info.mixed * abi.KERNEL_MIXED | instrumented * abi.KERNEL_INSTRUMENTED
    flags |= (info.tiling_key is not None) * abi.KERNEL_KEYED
    cubes, vectors = kernel.cores_of(kernel.task(info.tiling_key))
    if cubes > 1 or vectors > 2:
        raise ToolError(
            f"{kernel.name_token.place}: error: a block has at most 1 cube and 2 vector cores"
        )
    flags |= bool(cubes or vectors) * abi.KERNEL_TYPED
    if any(calls(kernel.declaration.tokens, "ascendrt_mark_task")):
        flags |= abi.KERNEL_TASK_TYPED
    # The upper half is for entry.h alone.
    flags |= cubes * vectors << 16
    if kernel.workspace is not None:
        flags |= kernel.workspace + 1 << 18
    core = getattr(abi, f"CORE_{info.core.upper()}")
    return f"::ascendrt::entry::KernelOf<{function}, {core}, {flags}>"


def generate(kernels: Sequence[tuple[Kernel, str, KernelInfo]], request: Request) -> str:
    """`kernels` gives each one's declaration, its name in its namespace, and its description."""
    lines, descriptors = [], []
    for number, (kernel, function, info) in enumerate(kernels):
        namespace = kernel.path[:-1]
        described = kernel_class(f"&{function}", kernel, info, request.instrumented)
        # Template arguments are written as the kernel's own namespace sees them.
        alias = f"using ascendrt_kernel{number} = {described};"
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
        f"static {'' if request.side else 'constexpr'} AscendrtKernel ascendrt_kernels[] = {{",
        *descriptors,
        "{}};",
        f"{_EXPORT})) const AscendrtModule ascendrt_module = "
        f"{{{abi.KERNEL_ABI_VERSION}, {len(kernels)}, ascendrt_kernels}};",
    ]
    if request.side == "vector":
        lines.append(
            "__attribute__((constructor)) static void ascendrt_pair() { for (auto& kernel : "
            f"ascendrt_kernels) ::ascendrt::entry::pair(kernel, {SIDES}); }}"
        )
    return "\n" + "\n".join(lines) + "\n"


def is_named_in(messages: str) -> bool:
    return "<entry points>" in messages or "<kernel " in messages
