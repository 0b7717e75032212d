"""Builds a kernel binary for the host device: a shared object."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ascendrt._compile import entry_code, host_code
from ascendrt._compile.host_compiler import CORE_MACROS, HostCompiler
from ascendrt._compile.kernels import KEY_MARK, Kernel, marker_spans
from ascendrt._compile.metadata import Metadata
from ascendrt._compile.plan import Instance, Plan
from ascendrt._compile.request import Request
from ascendrt._compile.scopes import Scope
from ascendrt._compile.tiling import STRUCT_MARK
from ascendrt._compile.tokens import Preprocessed, Tokens, quote, skip_group, text_at
from ascendrt._compile.tools import ToolError

# A kernel with more tiling keys than this is compiled for each one when that is asked for.
_KEYS_BUILT_AT_ONCE = 8
_HIDDEN = ("-fvisibility=hidden", "-ffunction-sections", "-fdata-sections")


def _replace_traps(text: Preprocessed) -> None:
    tokens = text.tokens
    for index, token in enumerate(tokens):
        if token.text in ("asm", "__asm__", "__asm"):
            opener = index + 1 + ("volatile" in text_at(tokens, index + 1))
            if text_at(tokens, opener + 1).strip('" ;').lower() == "trap":
                fault = f'ascendrtKernelFault({quote(token.file)}, {token.line}, "trap")'
                text.replace(tokens[index : skip_group(tokens, opener)], fault)


def _fill_in(plan: Plan, tokens: Tokens, scope: Scope, key: int | None) -> None:
    for token in tokens:
        if token.text == KEY_MARK:
            plan.unit.text.replace([token], f"{key or 0}UL")
        elif token.text == STRUCT_MARK:
            plan.unit.text.replace([token], plan.tiling.require(token, tokens, scope, key))


def make_compilable(plan: Plan, dropped: Sequence[Tokens] = (), arguments: str = "") -> None:
    """Replace what only the NPU's compiler, or only we, understand, and remove `dropped`."""
    unit = plan.unit
    _replace_traps(unit.text)
    for span in (*marker_spans(unit.text.tokens), *dropped):
        unit.text.replace(span)
    gone = set(map(id, dropped))
    scopes = {id(kernel.declaration): kernel.scope_for(arguments) for kernel in plan.kernels}
    for part in unit.declarations:
        if id(part.tokens) not in gone:
            scope = scopes.get(id(part)) or unit.scope.namespace(part.namespace)
            _fill_in(plan, part.tokens, scope, plan.request.tiling_key)


def _copy_for_keys(plan: Plan, kernel: Kernel, keys: Sequence[int]) -> None:
    """Replace a kernel's definition by one copy for each key, on the same lines."""
    text, tokens = plan.unit.text, kernel.declaration.tokens
    copies = []
    for key in keys:
        text.replace([kernel.name_token], f"{kernel.name}_{key}")
        _fill_in(plan, tokens, kernel.scope, key)
        copies.append(f"{text.render(tokens)}\n# {tokens[0].line} {quote(tokens[0].file)}\n")
    text.prepend(tokens[0], "".join(copies[:-1]))


def _host_code(plan: Plan, built: Sequence[Instance]) -> list[Tokens]:
    """What to leave out. A file of nothing but device code is compiled whole."""
    is_variant = plan.request.kernel is not None
    if not (is_variant or plan.unit.missing or plan.has_host_code()):
        return []
    roots = (
        [i.kernel.declaration for i in built]
        if is_variant
        else [k.declaration for k in plan.kernels]
    )
    wanted = " ".join(instance.arguments for instance in built)
    dropped = host_code.unneeded(plan.unit.declarations, roots, wanted)
    if plan.lacks_includes() and not is_variant and all(part.body is None for part in dropped):
        raise ToolError("")
    return [part.tokens for part in dropped]


def _translate(plan: Plan, built: Sequence[Instance]) -> str:
    request = plan.request
    make_compilable(plan, _host_code(plan, built), built[0].arguments if request.kernel else "")
    is_copied = request.kernel is None
    entries = []
    for instance in built:
        *namespace, name = instance.kernel.path
        key = instance.info.tiling_key
        suffix = f"_{key}" if is_copied and key is not None else instance.arguments
        entries.append((namespace, name + suffix, instance.info))
    for kernel in plan.kernels if is_copied else ():
        keys = [i.info.tiling_key for i in built if i.kernel is kernel]
        if keys and None not in keys:
            _copy_for_keys(plan, kernel, [key or 0 for key in keys])
    return plan.unit.text.render() + entry_code.generate(entries, request.instrumented)


def build(request: Request, name: str, work: Path) -> tuple[bytes, Metadata, dict[str, bool]]:
    """The binary, its description, and the files that it depends on."""
    compiler = HostCompiler(work, request.instrumented)
    flags = [*CORE_MACROS[request.core], *_HIDDEN]
    plan = Plan(request, partial(compiler.scan, request, flags))
    built, deferred = plan.contents(None if request.every_key else _KEYS_BUILT_AT_ONCE)
    try:
        compiled = compiler.compile(_translate(plan, built), flags)
    except ToolError as error:
        raise ToolError(plan.missing_includes() + str(error)) from None
    link_flags = ["-shared", "-Xlinker", f"-soname={name}", "-Wl,--gc-sections,-Bsymbolic"]
    image = compiler.link([compiled], link_flags).read_bytes()
    kernels = (*deferred, *entry_code.confirm(image, [instance.info for instance in built]))
    return image, Metadata("host", request.core, kernels, plan.tiling_layout(built)), plan.inputs()
