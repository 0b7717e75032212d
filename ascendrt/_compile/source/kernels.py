"""The kernels that a source declares: their names, signatures, core types and tiling keys."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from ascendrt._compile.datatypes import OPAQUE, Type, UnknownTypeError, pointer
from ascendrt._compile.metadata import KernelInfo
from ascendrt._compile.source.declarations import Declaration, is_execution_space, undecorate
from ascendrt._compile.source.scopes import Scope, split_declarator
from ascendrt._compile.source.tokens import (
    Token,
    Tokens,
    calls,
    canonical,
    find,
    lex,
    skip_group,
    spell,
    split,
    text_at,
    to_python,
    top_level,
)
from ascendrt._errors import CompileError

KERNEL_MARK, KEY_MARK = "ascendrt_mark_kernel", "ascendrt_mark_key"
WORKSPACE_MARK = "ascendrt_mark_workspace"
_MARKS_WITH_ARGUMENTS = {
    f"ascendrt_mark_{word}" for word in ("core", "task", "tiling", "declared", "selected")
}


def keys_tested(tokens: Tokens, scope: Scope) -> tuple[int, ...] | None:
    """The tiling keys that `tokens` test for: None if none, empty if they cannot be listed."""
    keys = []
    for index, token in enumerate(tokens):
        if token.text == KEY_MARK:
            if text_at(tokens, index + 1) != "==":
                return ()
            try:
                keys.append(scope.constant(tokens[index + 2 : skip_group(tokens, index + 2)]))
            except UnknownTypeError:
                return ()
    return tuple(sorted({key % (1 << 64) for key in keys})) or None


@dataclass(frozen=True)
class Kernel:
    """A declaration of a kernel function."""

    declaration: Declaration
    # The namespace that it stands in.
    scope: Scope
    # Whether this or an earlier declaration of it is extern "C".
    has_c_linkage: bool = False
    # The KERNEL_TYPE_... that ASCENDC_TPL_SEL gives the instance that is being built.
    selected_task: str = ""

    @cached_property
    def _name_index(self) -> int:
        head = self.declaration.head[: self.declaration.parameter_list]
        return max((index for index in top_level(head) if head[index].is_name), default=0)

    @property
    def name_token(self) -> Token:
        return self.declaration.head[self._name_index]

    @property
    def name(self) -> str:
        return self.name_token.text

    @cached_property
    def path(self) -> tuple[str, ...]:
        """The namespaces that hold it, and its name."""
        head, index = self.declaration.head, self._name_index
        while text_at(head, index - 1) == "::" and index >= 2 and head[index - 2].text != "void":
            index -= 2
        written = (token.text for token in head[index : self._name_index + 1 : 2])
        return (*self.declaration.namespace, *written)

    @property
    def arguments(self) -> str:
        """The <...> of an explicit instantiation or specialisation."""
        return spell(self.declaration.head[self._name_index + 1 : self.declaration.parameter_list])

    @property
    def is_instance(self) -> bool:
        return self.declaration.template == [] or text_at(self.declaration.head, 0) == "template"

    @property
    def body(self) -> Tokens:
        start = self.declaration.body
        return () if start is None else self.declaration.tokens[start:]

    @cached_property
    def parameters(self) -> list[Tokens]:
        head, start = self.declaration.head, self.declaration.parameter_list or 0
        found = split(head[start + 1 : skip_group(head, start) - 1])
        return [] if [spell(part) for part in found] == ["void"] else found

    @property
    def plain_parameters(self) -> list[Tokens]:
        return [undecorate(part)[0] or part for part in self.parameters]

    @property
    def workspace(self) -> int | None:
        """The parameter that is the system workspace: the marked one, else an operator's own."""
        for index, part in enumerate(self.parameters):
            if any(token.text == WORKSPACE_MARK for token in part):
                return index
        for index, part in list(enumerate(self.plain_parameters))[-2:]:
            name = split_declarator(part)[1]
            if name and "workspace" in name.text.lower() and find(part, "*") < len(part):
                return index
        return None

    def signature_text(self) -> tuple[str, ...]:
        """The parameters' types as written, which tell overloads apart."""
        return tuple(canonical(spell(split_declarator(part)[0])) for part in self.plain_parameters)

    def scope_for(self, arguments: str) -> Scope:
        """Where its names are looked up, given its template arguments."""
        return self.scope.bind(
            self.declaration.template or (), split(lex(arguments)[1:-1]), self.scope
        )

    def signature(self, arguments: str = "") -> tuple[tuple[str, Type], ...] | None:
        if any(find(part, "...") < len(part) for part in self.parameters):
            return None
        scope = self.scope_for(arguments)
        found = []
        for index, part in enumerate(self.plain_parameters):
            written, name, bounds = split_declarator(part)
            try:
                type_ = scope.type_of([*written, *bounds])
            except UnknownTypeError:
                type_ = pointer(OPAQUE) if bounds else OPAQUE
            if type_.kind == "array":
                type_ = pointer(type_.element or OPAQUE)
            found.append((to_python(name.text) if name else f"argument{index}", type_))
        return tuple(found)

    def task(self, key: int | None = None) -> str:
        """The KERNEL_TYPE_... that it states, if any."""
        if self.selected_task:
            return self.selected_task
        tokens = self.declaration.tokens
        stated = [spell(inner) for _, inner in calls(tokens, "ascendrt_mark_core")]
        for _, inner in calls(tokens, "ascendrt_mark_task"):
            comma = find(inner, ",")
            if text_at(inner, 0) == "default":
                stated.append(spell(inner[comma + 1 :]))
            else:
                with suppress(UnknownTypeError):
                    if self.scope.constant(inner[:comma]) == key:
                        stated.insert(0, spell(inner[comma + 1 :]))
        return stated[0].replace(" ", "") if stated else ""

    @staticmethod
    def cores_of(task: str) -> tuple[int, int]:
        """The cube and vector cores of a block of that stated type. (0, 0) says nothing."""
        if ratio := re.search(r"(?:MIX,|MIX_AIC_)\(?(\d)\)?[,_]\(?(\d)\)?$", task):
            return int(ratio[1]), int(ratio[2])
        if "AIV" in task or "AIC_ONLY" in task:
            return (0, 1) if "AIV" in task else (1, 0)
        return 0, 0

    def placement(self, core: str, key: int | None = None) -> tuple[str, bool]:
        """Its core type, and whether it is mixed. `core` holds where it does not say."""
        task = self.task(key)
        if "AIV" in task or "MIX,0" in task:
            core = "vector"
        elif task.endswith(("AIC_ONLY", "AIC_1_0", ",0")):
            core = "cube"
        return core, "MIX" in task

    def describe(
        self, name: str, core: str, arguments: str = "", key: int | None = None
    ) -> KernelInfo:
        """`name` is what users call it, without template arguments or key."""
        name += to_python(arguments)
        signature = self.signature(arguments)
        if core == "aicpu" and self.signature_text() == ("void*",):
            signature = None
        symbol = name if key is None else f"{name}_{key}"
        return KernelInfo(name, symbol, signature, *self.placement(core, key), tiling_key=key)


def is_marked(part: Declaration) -> bool:
    return any(token.text == KERNEL_MARK for token in part.tokens[: part.body])


def find_kernels(parts: list[Declaration], root: Scope, core: str) -> list[Kernel]:
    """Every declaration, definition and instantiation of a kernel."""
    functions = [
        Kernel(part, root.namespace(part.namespace)) for part in parts if part.parameter_list
    ]
    # A definition is a kernel if an earlier declaration of the same function says so.
    stated = {
        (function.path, function.signature_text())
        for function in functions
        if is_marked(function.declaration)
        or (core == "aicpu" and function.declaration.is_extern_c and _is_exported(function))
    }
    kernels = [kernel for kernel in functions if (kernel.path, kernel.signature_text()) in stated]
    in_c = {kernel.path for kernel in kernels if kernel.declaration.is_extern_c}
    return [replace(kernel, has_c_linkage=kernel.path in in_c) for kernel in kernels]


def _is_exported(function: Kernel) -> bool:
    return all(token.text not in ("static", "inline") for token in function.declaration.signature)


def by_name(kernels: list[Kernel]) -> dict[str, Kernel]:
    """The definitions. One is known by its bare name unless another namespace has that too."""
    defined = [kernel for kernel in kernels if kernel.body and not kernel.is_instance]
    named: dict[str, Kernel] = {}
    homes = Counter(path[-1] for path in {kernel.path for kernel in defined})
    for kernel in defined:
        is_shared = homes[kernel.path[-1]] > 1
        name = to_python("::".join(kernel.path) if is_shared else kernel.name)
        if name in named:
            raise CompileError(
                f"{kernel.name_token.place}: error: kernel {name} is also defined at "
                f"{named[name].name_token.place}; kernels are found by name, so each needs its own"
            )
        named[name] = kernel
    return named


def marker_spans(tokens: Tokens) -> Iterator[Tokens]:
    """The markers that have no place in the compiled code, and `[aicore]` qualifiers."""
    for index, token in enumerate(tokens):
        if token.text in (KERNEL_MARK, WORKSPACE_MARK):
            yield [token]
        elif token.text == "[" and is_execution_space(tokens, index):
            yield tokens[index : skip_group(tokens, index)]
        elif token.text in _MARKS_WITH_ARGUMENTS:
            yield tokens[index : skip_group(tokens, index + 1)]
