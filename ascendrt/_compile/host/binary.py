"""Builds a kernel binary for the host device: a shared object."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ascendrt._compile import diagnostics
from ascendrt._compile.host import entry_code, host_code
from ascendrt._compile.host.compiler import CORE_MACROS, HostCompiler, host_options
from ascendrt._compile.metadata import Metadata
from ascendrt._compile.plan import Instance, Plan
from ascendrt._compile.request import Request
from ascendrt._compile.source.declarations import Declaration
from ascendrt._compile.source.kernels import KEY_MARK, Kernel, is_marked, marker_spans
from ascendrt._compile.source.scopes import Scope
from ascendrt._compile.source.tokens import Preprocessed, Tokens, quote, skip_group, text_at
from ascendrt._compile.tools import ToolError

# A kernel with more tiling keys than this is compiled for each one when that is asked for.
_KEYS_BUILT_AT_ONCE = 8
_HIDDEN = ("-fvisibility=hidden", "-ffunction-sections", "-fdata-sections")
_BUILT_IN_TYPES = {"__bf16": "bfloat16_t", "__fp16": "half"}


def _replace_built_ins(text: Preprocessed) -> None:
    tokens = text.tokens
    for index, token in enumerate(tokens):
        if token.text in _BUILT_IN_TYPES:
            text.replace([token], _BUILT_IN_TYPES[token.text])
        elif token.text in ("block_idx", "block_num"):
            # `auto i = block_idx;` must give an integer, not a copy of our object.
            around = [text_at(tokens, index + step) for step in (-3, -1, 1)]
            if around == ["auto", "=", ";"]:
                text.prepend(token, "+")
        elif token.text in ("asm", "__asm__", "__asm"):
            opener = index + 1 + ("volatile" in text_at(tokens, index + 1))
            if text_at(tokens, opener + 1).strip('" ;').lower() == "trap":
                fault = f'ascendrtKernelFault({quote(token.file)}, {token.line}, "trap")'
                text.replace(tokens[index : skip_group(tokens, opener)], fault)


def _fill_in(plan: Plan, tokens: Tokens, scope: Scope, key: int | None) -> None:
    text = plan.unit.text
    for token in tokens:
        if token.text == KEY_MARK:
            text.replace([token], f"{key or 0}UL")
    for call in plan.tiling.reads(tokens):
        struct = plan.tiling.require(call[0], tokens, scope, key)
        text.replace(call[:4], f"auto {text_at(call, 2)} = ::ascendrt::tiling::read<{struct}>(")
        text.replace(call[-1:], ");")


def make_compilable(plan: Plan, dropped: Sequence[Declaration] = (), arguments: str = "") -> None:
    """Replace what only the NPU's compiler, or only we, understand, and remove `dropped`."""
    unit = plan.unit
    unit.text.undo_edits()
    _replace_built_ins(unit.text)
    gone = set(map(id, dropped))
    scopes = {id(kernel.declaration): kernel.scope_for(arguments) for kernel in plan.kernels}
    for part in unit.declarations:
        if id(part) in gone:
            unit.text.replace(part.tokens)
        else:
            scope = scopes.get(id(part)) or unit.scope.namespace(part.namespace)
            _fill_in(plan, part.tokens, scope, plan.request.tiling_key)
    for span in marker_spans(unit.text.tokens):
        unit.text.replace(span)


def _copy_for_keys(plan: Plan, kernel: Kernel, keys: Sequence[int]) -> None:
    """Replace a kernel's definition by one copy for each key, on the same lines."""
    text, tokens = plan.unit.text, kernel.declaration.tokens
    copies = []
    for key in keys:
        text.replace([kernel.name_token], f"{kernel.name}_{key}")
        _fill_in(plan, tokens, kernel.scope, key)
        for span in marker_spans(tokens):
            text.replace(span)
        copies.append(f"{text.render(tokens)}\n# {tokens[0].line} {quote(tokens[0].file)}\n")
    text.prepend(tokens[0], "".join(copies[:-1]))


def _unneeded(plan: Plan, built: Sequence[Instance]) -> list[Declaration]:
    roots = [instance.kernel.declaration for instance in built]
    if plan.request.kernel is None:
        roots += [kernel.declaration for kernel in plan.kernels]
        # One that a syntax error hides must stay, so that the error is reported.
        roots += filter(is_marked, plan.unit.declarations)
    # Template arguments and the chosen tiling struct are named only by what we add.
    added = [*(instance.arguments for instance in built), *plan.tiling.structs()]
    return host_code.unneeded(plan.unit.declarations, roots, " ".join(added))


def _compile_without(
    compiler: HostCompiler, plan: Plan, built: Sequence[Instance], dropped: Sequence[Declaration]
) -> Path:
    request = plan.request
    is_variant = request.kernel is not None
    make_compilable(plan, dropped, built[0].arguments if is_variant else "")
    entries = []
    for instance in built:
        *namespace, name = instance.kernel.path
        key = instance.info.tiling_key
        suffix = instance.arguments if is_variant or key is None else f"_{key}"
        entries.append((namespace, name + suffix, instance.info))
    for kernel in () if is_variant else plan.kernels:
        keys = [instance.info.tiling_key for instance in built if instance.kernel is kernel]
        _copy_for_keys(plan, kernel, [key for key in keys if key is not None])
    code, flags = plan.unit.text.render(), _flags(request)
    try:
        return compiler.compile(code + entry_code.generate(entries, request.instrumented), flags)
    except ToolError as error:
        # An error in the user's code spills into ours, so it is reported from theirs alone.
        if entry_code.is_named_in(str(error)):
            compiler.compile(code, [*flags, "-fsyntax-only"])
        raise


def _compile(compiler: HostCompiler, plan: Plan, built: Sequence[Instance]) -> Path:
    """Compile what the kernels need. A file of nothing but device code is compiled whole."""
    unneeded = _unneeded(plan, built)
    is_variant = plan.request.kernel is not None
    if plan.lacks_includes() and not is_variant and not host_code.could_use_includes(unneeded):
        raise ToolError("")
    if not (is_variant or plan.unit.missing or plan.has_host_code()):
        try:
            return _compile_without(compiler, plan, built, ())
        except ToolError as error:
            # Shared headers often hold helpers, unused here, for what the host device lacks.
            unneeded = [p for p in unneeded if p.tokens[0].file != plan.request.source.name]
            if not (unneeded and diagnostics.starts_with_unknown_name(str(error))):
                raise
    return _compile_without(compiler, plan, built, unneeded)


def _flags(request: Request) -> list[str]:
    flags = [*CORE_MACROS[request.core], *_HIDDEN]
    if request.debug:
        flags += ["-O0", "-g"]
    return [*flags, *host_options(request.options)]


def build(request: Request, name: str, work: Path) -> tuple[bytes, Metadata, dict[str, bool]]:
    """The binary, its description, and the files that it depends on."""
    compiler = HostCompiler(work, request.instrumented)
    plan = Plan.of(request, lambda asked, *source: compiler.scan(asked, _flags(asked), *source))
    built, deferred = plan.contents(None if request.every_key else _KEYS_BUILT_AT_ONCE)
    try:
        compiled = _compile(compiler, plan, built)
    except ToolError as error:
        raise ToolError(plan.missing_includes() + str(error)) from None
    plan.require_kernels()
    link_flags = ["-shared", "-Xlinker", f"-soname={name}", "-Wl,--gc-sections,-Bsymbolic,-z,defs"]
    image = compiler.link([compiled], link_flags).read_bytes()
    kernels = (*deferred, *entry_code.confirm(image, [instance.info for instance in built]))
    described = Metadata("host", plan.request.core, kernels, plan.tiling_layout(built))
    return image, described, plan.inputs()
