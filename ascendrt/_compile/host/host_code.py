"""Finds the code in a file that the host device's compiler cannot take, and no kernel needs.

A file is compiled whole where it can be, and the linker discards what is unused. A cut must never
change what a kernel computes. At worst it may turn into an error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from ascendrt._compile import diagnostics
from ascendrt._compile.host.launches import launch_spans
from ascendrt._compile.source import reach
from ascendrt._compile.source.declarations import CLASS_KEYS, Declaration
from ascendrt._compile.source.kernels import is_marked
from ascendrt._compile.source.tokens import Preprocessed, find, text_at

_PRINTING = {"printf", "PRINTF", "DumpTensor", "DumpAccChkPoint", "asc_dump"}
_TYPE_WORDS = {*CLASS_KEYS, "enum", "using", "typedef", "namespace"}
_COMPILE_TIME_WORDS = {*_TYPE_WORDS, "inline", "constexpr"}


def is_launcher(part: Declaration) -> bool:
    """Whether `part` can only be host code."""
    launches = any(
        token.text == "<<<" and text_at(part.tokens, index - 1) != "operator"
        for index, token in enumerate(part.tokens)
    )
    return launches or (part.body is not None and part.names() == {"main"})


def _is_plain_definition(part: Declaration) -> bool:
    """Whether `part` is a variable, or a function that is neither inline nor a template."""
    words = (token.text for token in part.tokens[: part.body])
    return part.template is None and _COMPILE_TIME_WORDS.isdisjoint(words)


def _is_variable(part: Declaration) -> bool:
    """It errs towards yes, as `Type name(value);` reads like a function's declaration."""
    return part.body is None and not is_marked(part) and text_at(part.head, 0) not in _TYPE_WORDS


def _is_const(part: Declaration) -> bool:
    words = {token.text for token in part.tokens[: find(part.tokens, "=", "{", "(")]}
    return "*" not in words and not words.isdisjoint(("const", "constexpr"))


class Cuts:
    """What is left out of a file. It starts as little as it can, and grows as errors demand.

    `roots` is what must be built. With `beside_host_code`, the file's unused variables and plain
    functions are left out from the start, so that none of its initialisers runs in our process.
    """

    def __init__(
        self, parts: Sequence[Declaration], roots: Sequence[Declaration], *, beside_host_code: bool
    ) -> None:
        self._parts, self._roots = parts, roots
        rooted = set(map(id, roots))
        # A class may serve kernels although one of its methods launches.
        self._candidates = [
            part
            for part in parts
            if id(part) in rooted or part.body is None or not is_launcher(part)
        ]
        self._kept = set(map(id, self._candidates))
        self._bodies: set[int] = set()
        self._is_pruned = False
        #: Why each function's body was cut, for when the linker then misses one.
        self.notes: list[str] = []

        def is_spare(part: Declaration) -> bool:
            return is_marked(part) or (beside_host_code and _is_plain_definition(part))

        if any(is_spare(part) and id(part) not in rooted for part in self._candidates):
            self._keep_only(lambda part: not is_spare(part))

    @cached_property
    def _index(self) -> reach.Index:
        return reach.Index(self._candidates)

    @cached_property
    def _named(self) -> dict[int, Declaration]:
        return self._index.reached(self._roots)

    @cached_property
    def _initialisers(self) -> list[Declaration]:
        """The unnamed variables whose initialisers may write to a variable that a kernel uses."""
        variables = list(filter(_is_variable, self._candidates))
        used = {id(part) for part in variables if id(part) in self._named and not _is_const(part)}
        others = [part for part in variables if id(part) not in self._named] if used else []
        return [part for part in others if not used.isdisjoint(self._index.reached([part]))]

    def _keep_only(self, stays: Callable[[Declaration], bool]) -> bool:
        staying = [part for part in self._candidates if id(part) in self._kept and stays(part)]
        staying += [part for part in self._initialisers if id(part) in self._kept]
        reached = self._index.reached([*self._roots, *self._index.unnamed, *staying])
        before, self._kept = len(self._kept), self._kept.intersection(reached)
        return len(self._kept) < before

    def has_other_functions(self) -> bool:
        """Whether there is code beside the kernels for which a missing include may be meant."""
        others = (part for part in self._parts if id(part) not in self._named)
        return any(part.body is not None or is_launcher(part) for part in others)

    def widen(self, messages: str, may_cut: Callable[[Declaration], bool]) -> bool:
        """Cut more, after the compiler has said `messages`. False if nothing more may go."""
        errors = diagnostics.errors(messages)
        if not errors or errors[0].is_failed_assertion:
            return False
        if not self._is_pruned:
            self._is_pruned = True
            if self._keep_only(lambda part: not may_cut(part)):
                return True
        # What remains may be used without being named. Taking a function's body is safe, as a use
        # of it then fails to link. A declaration goes only for the first error, as later ones may
        # be that error's echoes.
        before = len(self._kept) - len(self._bodies)
        had_body_cut = set(self._bodies)
        namespaces = {"std", "AscendC", *(name for part in self._parts for name in part.namespace)}
        for error in errors:
            here = [part for part in self._parts if part.covers(error.file, error.line)]
            here = [part for part in here if id(part) in self._kept and may_cut(part)]
            for part in filter(reach.is_using_directive, here):
                if namespaces.isdisjoint(reach.mentions(part)):
                    self._kept.remove(id(part))
            if error.is_failed_assertion or any(id(part) in self._named for part in here):
                continue
            for part in here:
                if part.body is not None and id(part) not in had_body_cut:
                    self._bodies.add(id(part))
                    said = error.text.partition("\n")[0].partition("error: ")[2]
                    self.notes.append(f"{error.file}:{error.line} was left out: {said}\n")
                elif len(here) == 1 and error is errors[0]:
                    self._kept.discard(id(part))
        return len(self._kept) - len(self._bodies) < before

    def keeps(self, part: Declaration) -> bool:
        return id(part) in self._kept and id(part) not in self._bodies

    def apply(self, text: Preprocessed) -> None:
        for part in self._parts:
            if id(part) not in self._kept:
                text.remove(part.tokens)
            elif id(part) in self._bodies:
                text.remove(part.tokens[part.body :])
                text.append(part.tokens[-1], ";")
            elif part.body is None:
                for span in launch_spans(part.tokens):
                    text.replace(span, " 0")


def prints(parts: Sequence[Declaration], kernel: Declaration) -> bool:
    """Whether `kernel`, or device code that it reaches, prints.

    Names also lead to host functions, which are told by their calls of the runtime.
    """
    others = [part for part in parts if not is_launcher(part)]
    if not any(reach.mentions(part) & _PRINTING for part in others):
        return False
    return any(
        names & _PRINTING and not any(name.startswith("aclrt") for name in names)
        for names in map(reach.mentions, reach.Index(others).reached([kernel]).values())
    )
