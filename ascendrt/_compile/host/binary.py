"""Builds a kernel binary for the host device: a shared object."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ascendrt import host
from ascendrt._compile import diagnostics, layouts
from ascendrt._compile.host import coverage, entry_code, sides
from ascendrt._compile.host.compiler import CORE_MACROS, HostCompiler, NeedsClangError, host_options
from ascendrt._compile.host.host_code import Cuts
from ascendrt._compile.layouts import Layouts, Probe
from ascendrt._compile.metadata import KernelInfo, Metadata
from ascendrt._compile.plan import Built, Instance, Plan
from ascendrt._compile.request import Request, Source
from ascendrt._compile.source.declarations import Declaration
from ascendrt._compile.source.kernels import KEY_MARK, Kernel, by_name, is_marked, marker_spans
from ascendrt._compile.source.scopes import Scope
from ascendrt._compile.source.tokens import Preprocessed, Tokens, lex, quote, skip_group, text_at
from ascendrt._compile.source.unit import Unit
from ascendrt._compile.tools import ToolError

# A kernel with more tiling keys than this is compiled for each one when that is asked for.
_KEYS_BUILT_AT_ONCE = 8
_HIDDEN = ("-fvisibility=hidden", "-ffunction-sections", "-fdata-sections")
_USES_LIBRARY = "-DASCENDRT_USES_LIBRARY"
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


def make_compilable(plan: Plan, cuts: Cuts | None = None, arguments: str = "") -> None:
    """Replace what only the NPU's compiler, or only we, understand, and apply `cuts`."""
    unit = plan.unit
    unit.text.undo_edits()
    _replace_built_ins(unit.text)
    scopes = {id(kernel.declaration): kernel.scope_for(arguments) for kernel in plan.kernels}
    for part in unit.declarations:
        if cuts is None or cuts.keeps(part):
            scope = scopes.get(id(part)) or unit.scope.namespace(part.namespace)
            _fill_in(plan, part.tokens, scope, plan.request.tiling_key)
    for span in marker_spans(unit.text.tokens):
        unit.text.replace(span)
    if cuts:
        cuts.apply(unit.text)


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


def _roots(plan: Plan, built: Sequence[Instance]) -> list[Declaration]:
    """The declarations that must be compiled."""
    kernels = [instance.kernel for instance in built]
    if plan.request.kernel is None:
        kernels = plan.kernels
    roots = [kernel.declaration for kernel in kernels]
    if plan.request.kernel is None:
        # One that a syntax error hides must stay, so that the error is reported.
        roots += filter(is_marked, plan.unit.declarations)
    # Template arguments and the chosen tiling struct are named only by what we add.
    added = {instance.arguments for instance in built}
    keyed = [(instance.kernel, instance.info.tiling_key) for instance in built]
    for kernel, key in (*keyed, *((kernel, plan.request.tiling_key) for kernel in kernels)):
        added.add(plan.tiling.struct(kernel.body, kernel.scope, key) or "")
    return [*roots, Declaration(lex(" ".join(added)))]


def _compile_with(
    compiler: HostCompiler, plan: Plan, built: Sequence[Instance], cuts: Cuts
) -> tuple[Path, Layouts]:
    request = plan.request
    is_variant = request.kernel is not None
    make_compilable(plan, cuts, built[0].arguments if is_variant else "")
    entries, keys = [], defaultdict(list)
    for instance in built:
        key = instance.info.tiling_key
        suffix = instance.arguments if is_variant or key is None else f"_{key}"
        entries.append((instance.kernel, instance.kernel.name + suffix, instance.info))
        if key is not None and not is_variant:
            keys[id(instance.kernel)].append(key)
    for kernel in (kernel for kernel in plan.kernels if id(kernel) in keys):
        _copy_for_keys(plan, kernel, keys[id(kernel)])
    code, flags = plan.unit.text.render(), _flags(request)
    entry_points = entry_code.generate(entries, request)
    probe = Probe(plan, built, [function for _, function, _ in entries])
    while True:
        try:
            if probe.needs_access:
                # This flag can change what templates choose, so the kernels are built without it.
                compiled = compiler.compile(code + entry_points, flags)
                probed = compiler.compile(code + probe.code(), [*flags, "-fno-access-control"])
            else:
                compiled = probed = compiler.compile(code + entry_points + probe.code(), flags)
            return compiled, probe.read(probed.read_bytes())
        except ToolError as error:
            messages = str(error)
            # An error in the user's code spills into ours, so it is reported from theirs alone.
            if entry_code.is_named_in(messages) or layouts.FILE in messages:
                compiler.compile(code, [*flags, "-fsyntax-only"])
            if entry_code.is_named_in(messages) or layouts.FILE not in messages:
                raise
            if not probe.simplify(messages):
                raise


def _compile(compiler: HostCompiler, plan: Plan, built: Sequence[Instance]) -> tuple[Path, Layouts]:
    """Compile the file whole, or else without what fails to compile and no kernel needs."""
    request = plan.request
    is_variant = request.kernel is not None
    has_host_code = bool(plan.unit.missing) or plan.has_host_code()
    cuts = Cuts(plan.unit.declarations, _roots(plan, built), beside_host_code=has_host_code)
    if plan.lacks_includes() and not is_variant and not cuts.has_other_functions():
        raise ToolError("")

    def may_cut(part: Declaration) -> bool:
        return has_host_code or is_variant or part.tokens[0].file != request.source.name

    compiler.link_notes = cuts.notes
    is_excused = has_host_code or is_variant
    while True:
        try:
            return _compile_with(compiler, plan, built, cuts)
        except ToolError as error:
            # Shared headers often hold helpers, unused here, for what the host device lacks.
            is_excused = is_excused or diagnostics.starts_with_unknown_name(str(error))
            if not (is_excused and cuts.widen(str(error), may_cut)):
                raise


def _flags(request: Request) -> list[str]:
    flags = [*CORE_MACROS[request.side or request.core], *_HIDDEN]
    if not (request.instrumented or request.debug or request.coverage or request.options):
        flags.append(_USES_LIBRARY)
    if request.debug:
        flags += ["-O0", "-g"]
    if request.coverage:
        flags += ["-O0", coverage.FLAG]
    return [*flags, *host_options(request.options)]


def build(request: Request, name: str, work: Path) -> Built:
    try:
        return _build(request, name, HostCompiler(work, request.instrumented))
    except NeedsClangError:
        return _build(request, name, HostCompiler(work, request.instrumented, clang=True))


def _build(request: Request, name: str, compiler: HostCompiler) -> Built:
    def scan(asked: Request, source: Source, preamble: str) -> Unit:
        return compiler.scan(asked, _flags(asked), source, preamble)

    def compile_side(side: Plan) -> tuple[Path, Layouts, list[KernelInfo]]:
        built, deferred = side.contents(None if request.every_key else _KEYS_BUILT_AT_ONCE)
        try:
            return *_compile(compiler, side, built), deferred
        except ToolError as error:
            raise ToolError(side.missing_includes() + str(error)) from None

    if request.coverage:
        compiler.coverage_stem = Path(request.coverage, f"{Path(name).stem}-{compiler.work.name}")
    plan, cube = sides.plans(Plan.of(request, scan), scan)
    compiled, found, deferred = compile_side(plan)
    plan.require_kernels()
    kernels = list(found.kernels)
    if cube is not None:
        with sides.for_cube(compiler):
            other = compile_side(cube)[0]
        compiled, work = sides.join(compiler, compiled, other, has_host_code=False)
        named = by_name(plan.kernels)
        for index, (info, core) in enumerate(zip(kernels, work, strict=True)):
            if core and not named[info.name.partition("<")[0]].task(info.tiling_key):
                kernels[index] = replace(info, core=core)
    link_flags = ["-shared", "-Xlinker", f"-soname={name}", "-Wl,--gc-sections,-Bsymbolic,-z,defs"]
    if coverage.FLAG in _flags(request):
        link_flags.append(coverage.FLAG)
    objects = [compiled]
    if _USES_LIBRARY in _flags(request):
        objects.append(host.library_path().with_name("kernel_library.o"))
    image = compiler.link(objects, link_flags).read_bytes()
    described = Metadata(
        "host", plan.request.core, (*deferred, *kernels), found.tiling, found.tiling_problem
    )
    return Built(image, described, sides.inputs(plan, cube), plan.warnings(compiler.messages))
