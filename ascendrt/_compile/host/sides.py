"""Builds a source for both kinds of core, and joins the two objects.

The two programs have the same names for different code, so the cube side's symbols are renamed.
A table, which ascendrt::entry::pair reads, leads from each kernel's entry to its twin.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ascendrt._compile import tools
from ascendrt._compile.cache import Inputs
from ascendrt._compile.host.compiler import HostCompiler
from ascendrt._compile.host.entry_code import SIDES
from ascendrt._compile.host.objects import ObjectFile
from ascendrt._compile.plan import Plan, Scanner
from ascendrt._compile.source import reach
from ascendrt._compile.source.declarations import Declaration
from ascendrt._compile.source.kernels import Kernel

#: What refers to what is read from an object's sections.
FLAGS = ("-ffunction-sections", "-fdata-sections")
_SUFFIX = ".cube"
_ENTRY = re.compile(r"_ZN8ascendrt5entry6KernelI.*E3runEPKv")
# As ascendrt::entry::Sides has them.
_WORK = {"ascendrt_vector_work": 1, "ascendrt_cube_work": 2}
_CUBE_NAME = re.compile(
    r"\b(Mmad\w*|LoadData\w*|Fixpipe|MatmulImpl|[AB]1|CO1"
    r"|CrossCoreSetFlag(?= ?< ?[^0 ])|NotifyEvent|register_matmuls|REGIST_MATMUL_OBJ)\b"
)
_SIDE_MACRO = re.compile(r"__DAV_(C220_)?(CUBE|VEC)__")


def _stated_cores(plan: Plan, kernel: Kernel) -> set[tuple[int, int]]:
    keys = (plan.request.tiling_key, *(plan.keys(kernel)[0] or ()))
    return {kernel.cores_of(kernel.task(key)) for key in keys}


def _names_cube_work(plan: Plan) -> bool:
    """Whether a kernel reaches a name that may be cube work. The compiler has the last word."""

    def has_sign(part: Declaration) -> bool:
        return bool(_CUBE_NAME.search(" ".join(token.text for token in part.tokens)))

    suspects = list(filter(has_sign, plan.unit.declarations))
    if not suspects:
        return False
    roots = [kernel.declaration for kernel in plan.kernels]
    # What a template is given is named where it is launched.
    if any(root.template for root in roots):
        return True
    reached = reach.Index(plan.unit.declarations).reached(roots)
    return any(id(part) in reached for part in suspects)


def _may_hide_cube_work(plan: Plan) -> bool:
    """Whether the preprocessor may have left out cube work, which is cheaper to ask than to see."""
    files = map(Path, filter(plan.unit.is_own, plan.unit.text.includes))
    contents = [plan.request.source.content, *(f.read_bytes() for f in files if f.is_file())]
    text = b"\n".join(contents).decode(errors="replace")
    return bool(_SIDE_MACRO.search(text) and _CUBE_NAME.search(text))


def plans(plan: Plan, scan: Scanner, *, cube_alone: bool = True) -> tuple[Plan, Plan | None]:
    """The plans for the vector and the cube side, or `plan` and None if that is all it takes.

    Without `cube_alone`, cube kernels get both sides too, as their object may be linked with those
    of vector kernels.
    """
    request = plan.request
    kernels = [kernel for kernel in plan.kernels if kernel.body]
    if request.core == "aicpu" or not kernels:
        return plan, None
    stated = {cores for kernel in kernels for cores in _stated_cores(plan, kernel)}
    if request.core == "cube":
        if cube_alone and stated == {(1, 0)}:
            return plan, None
        other = Plan(replace(request, side="vector"), scan)
        if len(other.kernels) != len(plan.kernels):
            return plan, None
        plan.request = replace(request, side="cube")
        return other, plan
    is_open = (0, 0) in stated
    is_certain = any(cubes for cubes, _ in stated) or (is_open and _names_cube_work(plan))
    if not (is_certain or (is_open and _may_hide_cube_work(plan))):
        return plan, None
    other = Plan(replace(request, side="cube"), scan)
    if not (is_certain or _names_cube_work(other)):
        return plan, None
    plan.request = replace(request, side="vector")
    return plan, other


def inputs(plan: Plan, cube: Plan | None) -> Inputs:
    """The files that either side read."""
    found = plan.inputs()
    if cube is not None:
        cube.unit.add_inputs(found)
    return found


@contextmanager
def for_cube(compiler: HostCompiler) -> Iterator[None]:
    """Keep the cube side's coverage files apart, and its warnings, which repeat, unsaid."""
    stem, messages = compiler.coverage_stem, compiler.messages
    compiler.coverage_stem = stem.with_name(f"{stem.name}-cube")
    yield
    compiler.coverage_stem, compiler.messages = stem, messages


def _table(rows: dict[str, int]) -> Iterator[str]:
    yield '.section .note.GNU-stack,"",%progbits'
    yield f'.section .data.rel.ro.{SIDES},"aw"\n.balign 8\n.globl {SIDES}\n{SIDES}:'
    for entry, work in rows.items():
        yield f'.quad "{entry}", "{entry}{_SUFFIX}", {work}'
    yield ".quad 0, 0, 0\n"


def _objcopy(source: Path, *options: str, **lists: list[str]) -> None:
    """Edit `source` in place. Each of `lists` is an option that takes a file of symbols."""
    for option, lines in lists.items():
        if lines:
            listing = tools.scratch(source.parent, ".txt")
            listing.write_text("\n".join(lines) + "\n")
            options += (f"--{option.replace('_', '-')}={listing}",)
    if options:
        tools.run(["objcopy", *options, source])


def join(
    compiler: HostCompiler, vector: Path, cube: Path, *, has_host_code: bool
) -> tuple[Path, list[str | None]]:
    """One object with both sides, and the kind of core that each kernel of a binary's table is
    for, where its work is all of one kind. Only the vector side's host code is run.
    """
    first, second = ObjectFile(vector.read_bytes()), ObjectFile(cube.read_bytes())
    rows = {}
    for entry in filter(_ENTRY.fullmatch, first.defined):
        if entry not in second.defined:
            raise tools.ToolError(
                "error: a kernel must have the same type and template arguments on the cube and "
                f"the vector side, but only the vector side has {entry}"
            )
        reached = first.reached_from(entry) | second.reached_from(entry)
        rows[entry] = sum(bit for marker, bit in _WORK.items() if marker in reached)
    private = [entry for entry in rows if entry not in first.exported]
    twins = [entry + _SUFFIX for entry in private]
    # The names of section groups decide which copies the linker drops, so they change too.
    renamed = sorted({*second.exported, *second.groups, *rows})
    _objcopy(
        cube,
        *(["--remove-section=.init_array*"] if has_host_code else []),
        redefine_syms=[f"{name} {name}{_SUFFIX}" for name in renamed],
        globalize_symbols=twins,
    )
    _objcopy(vector, globalize_symbols=private)
    table = tools.scratch(compiler.work, ".s")
    table.write_text("\n".join(_table(rows)))
    output = tools.scratch(compiler.work, ".o")
    tools.run([*compiler.command, "-r", "-nostdlib", vector, cube, table, "-o", output])
    _objcopy(output, localize_symbols=[SIDES, *private, *twins])
    listed = first.pointed_to_by("_ZL16ascendrt_kernels", rows)
    return output, [{1: "vector", 2: "cube"}.get(rows[entry]) for entry in listed]
