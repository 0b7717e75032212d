"""Asks the compiler for the layouts of kernels' parameters and of the tiling struct.

C++ cannot list a struct's members, so the source is searched for names that might be members. The
compiler tries each name on each struct, and gives every offset, size and type. See layout.h.
"""

from __future__ import annotations

import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ascendrt._compile.datatypes import OPAQUE, SCALAR_SIZES, Field, Type, pointer, scalar
from ascendrt._compile.elf import Elf
from ascendrt._compile.metadata import KernelInfo
from ascendrt._compile.plan import Instance, Plan
from ascendrt._compile.source.declarations import Declaration, braced, declarations
from ascendrt._compile.source.kernels import Kernel
from ascendrt._compile.source.scopes import template_parameter_name
from ascendrt._compile.source.tokens import Token, Tokens, find, lex, spell, text_at, to_python
from ascendrt._compile.tools import ToolError

FILE = "<layouts>"
_SECTION = ".ascendrt.types"
_OURS = "::ascendrt::layout"
# By ascendrt::layout::Kind, Presence and Facts::nature.
_KINDS = ("opaque", "bool", "int{}", "uint{}", "float{}", "bfloat16", "pointer", "array", "struct")
_ABSENT, _UNADDRESSABLE = 0, 2
_EMPTY, _POLYMORPHIC = 1, 2
_ALIGNED = re.compile(r"align(?:as|ed_*) ?\( ?(\d{1,9})")
_KEYWORD = re.compile(
    r"void|bool|char(16_t|32_t)?|wchar_t|short|int|long|(un)?signed|float|double|auto|true|false"
    r"|nullptr|this|const|volatile|struct|class|union|enum|public|protected|private|noexcept|new"
    r"|operator|sizeof|return|_Float\d+x?|_Complex|__.*"
)
# These two come with the precompiled header, whose text is not read.
_RESERVED = "struct Mc2InitTiling { char reserved; }; struct Mc2CcTiling { char reserved; };"
_FIELD = """\
template <class T, class = void> struct Seen{0} : Found<kAbsent> {{}};
template <class T> struct Seen{0}<T, typename Lvalue<decltype((((T*)0)->{1}))>::Void>
    : Found<kUnaddressable> {{}};
template <class T, class = void> struct Field{0} : Seen{0}<T> {{}};
template <class T> struct Field{0}<T, typename Member<decltype(&T::{1})>::Other>
    : Found<kAbsent> {{}};
template <class T> struct Field{0}<T, typename Member<decltype(&T::{1})>::Data> {{
  unsigned presence = kPresent, offset = __builtin_offsetof(T, {1});
  Facts<decltype(T::{1}), Fields> type;
}};"""


def _parts(part: Declaration) -> Iterator[Declaration]:
    """`part`, and whatever a class defines within it, apart from functions."""
    pending = [part]
    while pending:
        part = pending.pop()
        if part.body is None:
            yield part
            pending += reversed(list(declarations(braced(part.head))))


def _own_tokens(part: Declaration) -> Tokens:
    """A declaration without what its braces hold."""
    start = find(part.head, "{")
    header = [token for parameter in part.template or () for token in parameter]
    rest = part.head[start + len(braced(part.head)) + 1 :]
    return [*header, Token("("), *part.head[: start + 1], *rest, Token(";")]


@dataclass
class _Members:
    """What the source says of the types that some names lead to."""

    names: list[str]
    may_be_private: bool = False
    # The largest alignment that is asked for. Packing hides it from a struct, but keeps its gaps.
    alignment: int = 8


def _find_members(parts: Iterable[Declaration], seeds: Iterable[str]) -> _Members:
    by_name = defaultdict(list)
    for part in parts:
        for name in part.names() if part.body is None else ():
            by_name[name].append(part)
    members, pending = _Members([]), list(seeds)
    while pending:
        for found in by_name.pop(pending.pop(), ()):
            asked = map(int, _ALIGNED.findall(spell(found.tokens)))
            members.alignment = max(members.alignment, 0, *asked)
            for part in _parts(found):
                tokens = _own_tokens(part)
                words = [token.text for token in tokens]
                members.may_be_private |= not {"private", "protected"}.isdisjoint(words)
                if part.parameter_list is not None and not _points_to_function(part):
                    continue
                pending += words
                members.may_be_private |= _starts_private(part)
                members.names += [
                    token.text
                    for token, following in zip(tokens, words[1:], strict=False)
                    if token.is_name and following in ";,=[{:)" and part is not found
                ]
    members.names = [name for name in dict.fromkeys(members.names) if not _KEYWORD.fullmatch(name)]
    return members


def _points_to_function(part: Declaration) -> bool:
    return text_at(part.head, (part.parameter_list or 0) + 1) == "*"


def _starts_private(part: Declaration) -> bool:
    """Whether `part` is a class whose bases or first members have no access specifier."""
    words = [token.text for token in part.head[: find(part.head, "{") + 2]]
    is_class = "class" in words[:2] and "enum" not in words and "{" in words
    return is_class and (":" in words or words[-1] != "public")


def _within(namespace: Sequence[str], code: str) -> str:
    return f"namespace {'::'.join(namespace)} {{ {code} }}" if namespace else code


@dataclass(frozen=True)
class Layouts:
    kernels: tuple[KernelInfo, ...]
    # This also counts the parameters of a kernel with a pack, which has no signature.
    parameter_counts: tuple[int, ...]
    tiling: Type | None = None
    # Why the tiling struct has no layout.
    tiling_problem: str | None = None


class Probe:
    """The questions about one build's types. `functions` names each instance in its namespace."""

    def __init__(self, plan: Plan, built: Sequence[Instance], functions: Sequence[str]) -> None:
        self._built, self._functions = built, functions
        self._problem: str | None = None
        self._tiling = self._choose_tiling(plan)
        seeds = [token.text for token in lex(" ".join(self._tiling[1:]))] if self._tiling else []
        kernels = [self._tiling[0]] if self._tiling else []
        for instance in built:
            types = (type_.kind for _, type_ in instance.info.parameters or ())
            if not {"struct", "opaque"}.isdisjoint(types):
                seeds += [token.text for token in lex(instance.arguments)]
                seeds += [token.text for part in instance.kernel.parameters for token in part]
                kernels.append(instance.kernel)
        seeds += [t.text for k in kernels for part in k.declaration.template or () for t in part]
        library = declarations([*lex(_RESERVED), *plan.unit.text.data_tokens])
        parts = [*library, *plan.unit.declarations] if seeds else []
        members = _find_members(parts, seeds)
        self._names, self._widest_padding = members.names, members.alignment
        #: If members may be private, `code` must be compiled with -fno-access-control.
        self.needs_access = members.may_be_private

    def _choose_tiling(self, plan: Plan) -> tuple[Kernel, str, str] | None:
        """The first kernel that has a tiling struct, its template arguments, and the struct."""
        candidates = [(instance.kernel, instance.arguments) for instance in self._built]
        for kernel, arguments in candidates or [(k, "") for k in plan.kernels if k.body]:
            scope, body = kernel.scope_for(arguments), kernel.body
            if not (name := plan.tiling.described(body, scope, plan.request.tiling_key)):
                continue
            local = {
                token.text
                for index, token in enumerate(body)
                if text_at(body, index - 1) in ("using", "struct", "class", "union")
                or text_at(body, index + 1) == ";"
            }
            for parameter in () if arguments else kernel.declaration.template or ():
                local.add((template_parameter_name(parameter) or Token("")).text)
            if local.isdisjoint(token.text for token in lex(name) if token.is_name):
                return kernel, arguments, name
            self._problem = f"what {to_python(name)} means is known only inside the kernel"
        return None

    def simplify(self, messages: str) -> bool:
        """Ask less, after the compiler has refused `code`. False if there is no less to ask."""
        error = re.search("error: (.*)", messages)
        if self._tiling:
            said = error[1] if error else messages.strip()
            self._problem = f"the compiler cannot describe {to_python(self._tiling[2])} ({said})"
            self._tiling = None
        elif self._names:
            self._names = []
        else:
            return False
        return True

    def code(self) -> str:
        """C++ to follow the source."""
        count = range(len(self._names))
        lines = [
            f'# 1 "{FILE}"',
            "namespace ascendrt::layout {",
            "template <class T> struct Fields;",
            *map(_FIELD.format, count, self._names),
            "template <class T> struct Fields {",
            *(f"  Field{index}<T> field{index};" for index in count),
            "  unsigned end = 0;",
            "}; }",
        ]
        asked = []
        for number, (instance, function) in enumerate(
            zip(self._built, self._functions, strict=True)
        ):
            # Template arguments are written as the kernel's own namespace sees them.
            namespace, alias = instance.kernel.path[:-1], f"ascendrt_function{number}"
            lines.append(_within(namespace, f"using {alias} = decltype(&{function});"))
            asked.append(f"Parameters<{'::'.join(['', *namespace, alias])}")
        if self._tiling:
            kernel, arguments, name = self._tiling
            template = ", ".join(map(spell, kernel.declaration.template or ()))
            header = f"template <{template}> " if arguments else ""
            aliases = (
                f"{header}using ascendrt_tiling_for = {name}; "
                f"using ascendrt_tiling_struct = ascendrt_tiling_for{arguments};"
            )
            lines.append(_within(kernel.path[:-1], aliases))
            asked.append(f"Facts<{'::'.join(['', *kernel.path[:-1], 'ascendrt_tiling_struct'])}")
        lines += [
            "struct AscendrtTypes {",
            *(f"  {_OURS}::{text}, {_OURS}::Fields> answer{i};" for i, text in enumerate(asked)),
            "  unsigned end = 1;",
            "};",
            "static constexpr AscendrtTypes ascendrt_types",
            f'    __attribute__((used, section("{_SECTION}"))) = AscendrtTypes();',
        ]
        return "\n" + "\n".join(lines) + "\n"

    def read(self, compiled: bytes) -> Layouts:
        """The answers, from the object file that `code` was compiled into."""
        section = Elf(compiled).section(_SECTION)
        if not section:
            raise ToolError("the compiler wrote no machine code, as -flto and -S make it do")
        words = (word for (word,) in struct.iter_unpack("<I", section))
        kernels, counts = [], []
        for info in (instance.info for instance in self._built):
            types = [self._type(words)[0] for _ in iter(words.__next__, 0)]
            names = [name for name, _ in info.parameters or ()]
            if len(names) != len(types):
                names = [f"argument{index}" for index in range(len(types))]
            parameters = None if info.parameters is None else tuple(zip(names, types, strict=True))
            kernels.append(replace(info, parameters=parameters))
            counts.append(len(types))
        found = Layouts(tuple(kernels), tuple(counts))
        if not self._tiling:
            return replace(found, tiling_problem=self._problem)
        tiling, problem = self._type(words)
        if problem:
            return replace(found, tiling_problem=f"{to_python(self._tiling[2])} {problem}")
        return replace(found, tiling=tiling)

    def _type(self, words: Iterator[int]) -> tuple[Type, str | None]:
        """The next type. One that cannot be described is opaque, and comes with the reason."""
        code, size, alignment, extra = (next(words) for _ in range(4))
        kind, problem = _kind(code), None
        if kind in SCALAR_SIZES:
            return scalar(kind), None
        if kind == "pointer":
            return pointer(scalar(_kind(extra)) if _kind(extra) in SCALAR_SIZES else OPAQUE), None
        if kind == "array":
            element, problem = self._type(words)
            found = Type(kind, size, alignment, element)
        elif kind == "struct":
            fields, problem = self._fields(words)
            found = Type(kind, size, alignment, fields=fields)
            is_covered = extra != _POLYMORPHIC and _is_covered(found, self._widest_padding)
            if not (problem or extra == _EMPTY or is_covered):
                problem = "has bytes that belong to no member that can be named"
        else:
            problem = "is of a type that NumPy lacks"
        if problem or size >= 1 << 31:
            return Type("opaque", size, alignment), problem or "is larger than 2 GiB"
        return found, None

    def _fields(self, words: Iterator[int]) -> tuple[tuple[Field, ...], str | None]:
        fields, problems = [], []
        for name in map(to_python, self._names):
            presence = next(words)
            if presence == _UNADDRESSABLE:
                problems.append(f"has a member {name} that is a bit-field or a reference")
            elif presence != _ABSENT:
                offset = next(words)
                type_, problem = self._type(words)
                fields.append(Field(name, offset, type_))
                if problem:
                    problems.append(f"has a member {name} that {problem}")
        next(words)
        return tuple(sorted(fields, key=lambda field: field.offset)), next(iter(problems), None)


def _kind(code: int) -> str:
    return _KINDS[code & 0xFF].format(8 * (code >> 8))


def _is_covered(record: Type, widest_padding: int) -> bool:
    """Whether the gaps between the fields are small enough to be padding."""
    end, limit = 0, max(record.alignment, widest_padding)
    for field in record.fields:
        if field.offset - end >= limit:
            return False
        end = max(end, field.offset + field.type.size)
    return bool(record.fields) and record.size - end < limit
