"""Turns a tool's messages into a CompileError that says what to do."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ascendrt._compile import vendor_names
from ascendrt._compile.request import Source
from ascendrt._compile.tools import INCLUDE_DIR, MISSING_INCLUDE
from ascendrt._errors import CompileError, MachineError

# Patterns for the names of each feature, separated by spaces.
_UNSUPPORTED = {
    "convolution and other chips' cube": r"""
        Conv[23]D\w* Gemm LoadImage\w* Dn2NzParams FixpipeParams(C310|Arch\d+)
        MatmulTypeWithScale""",
    "region proposals": r"Proposal\w* RpSort16 MrgSort4",
    "MicroAPI": r"""
        MicroAPI Reg RegTensor MaskReg Simt VF_CALL asc_vf_call __sim[dt]_\w+ __VEC_SCOPE__""",
    "raw intrinsics": r"""
        (copy|load)_\w+_to_\w+ mad asc_\w+ vector_dup get_imm
        set_(vector_mask|mask_\w+|atomic_\w+|padding|nd_para|deqscale|cmpmask)
        v(add|sub|mul|div|max|min|abs|exp|ln|sqrt|rsqrt|rec|relu|lrelu|and|or|not|axpy|sel)s?
        v(brcb|copy|gather|transpose|reducev2|mla|madd) vc[gp]?(add|max|min) v(conv|cmp\w*)_\w+""",
    "collective communication": r"\w*Hccl\w* Hcomm\w*",
    "the library of newer chips": r"""
        (Anti|De)?[Qq]uantize Clamp Where Hypot Fma Rint SinCos Philox\w* Is(Nan|Inf|Finite)
        (Logical|Bitwise)(And|Or|Not|Xor)s? (Get)?BroadcastTiling(Info)?""",
}
# As g++ and clang++ word it.
_UNDECLARED = re.compile(
    r"^(?P<place>.*?:\d+):(?:\d+:)? (?:fatal )?error: (?:"
    r"(?:.*?arguments to )?'(?:\w+::)*(\w+)'(?: in namespace '[\w:]+')? "
    r"(?:was not declared|is not a (?:member|namespace)|has not been declared"
    r"|does not name|that depend)"
    r"|(?:use of undeclared identifier|unknown type name|no (?:member|type|template) named) '(\w+)'"
    r").*",
    re.MULTILINE,
)
_IN_ASCENDC = re.compile(r"(of|namespace) 'AscendC'|'AscendC::\w+' has not")
# g++ 12 crashes where a template passes one of its own local constants as a template argument.
ONLY_FOR_CLANG = re.compile(
    "explicit specialization in non-namespace scope|internal compiler error: in tsubst"
)
_DTYPE = re.compile(r"(?:ORIG_)?(DTYPE_\w+)")
# An error, and the quoted source lines that follow it.
_ERROR = re.compile(
    r"^(?P<file>\S.*?):(?P<line>\d+):(?:\d+:)? (?:fatal )?error: .*"
    r"(?:\n(?: +\d* *\|.*|.*\n *[~ ]*\^.*))*",
    re.MULTILINE,
)
_STEP = re.compile(r"^\S.*?:\d+:\d+: +required from .*", re.MULTILINE)
_NOTE = re.compile(r"^\S.*?:\d+:\d+: note: .*", re.MULTILINE)
_WARNING = re.compile(
    r"^(?P<file>\S.*?):(?P<line>\d+):(?:\d+:)? warning: (?P<text>.*)", re.MULTILINE
)
_LINKER_NOISE = re.compile(
    r"^.*(ld returned|linker command failed|: in function `).*\n?", re.MULTILINE
)
_PREVIOUS = re.compile(r"^.* note: .*previous definition", re.MULTILINE)
_MEANING = re.compile(
    r"\[-W(return-type|overflow|constant-conversion|div-by-zero|division-by-zero|multichar|"
    r"shift-count-(overflow|negative)|return-local-addr|return-stack-address|"
    r"aggressive-loop-optimizations|null-character)\]|integer constant is too large|null character"
)
# Our headers refuse what they declare but do not model with an assertion in these words.
_REFUSAL = re.compile(
    r"static.assert.*?[\"' ]([\w:]+)[^\"':\n]* is (?:unsupported on|not modelled by) the host"
)
_MACHINE = re.compile(
    r"No space left on device|Disk quota exceeded|File size limit exceeded|File too large|"
    r"Killed signal|ended with status -|out of memory|virtual memory exhausted|"
    r"Cannot allocate memory"
)
_LINE_LIMIT, _MOST_LINES, _MOST_LATER_ERRORS, _MOST_NOTES = 500, 20, 8, 4


class Error(NamedTuple):
    file: str
    line: int
    # The whole message, with any source lines that it quotes.
    text: str

    @property
    def is_failed_assertion(self) -> bool:
        return bool(re.search("error: static.assert(ion)? failed", self.text))


def errors(messages: str) -> list[Error]:
    return [Error(m["file"], int(m["line"]), m[0]) for m in _ERROR.finditer(messages)]


def missing_dtypes(names: Iterable[str]) -> str:
    wanted = sorted({match[1] for name in names if (match := _DTYPE.fullmatch(name))})
    if not wanted:
        return ""
    example = ", ".join(f'"{name}": "half"' for name in wanted)
    return (
        f"{', '.join(wanted)} must name the element type: pass, for example, "
        f"defines={{{example}}} (-D{wanted[0]}=half to `ascendrt cc`)."
    )


def starts_with_unknown_name(messages: str) -> bool:
    """Whether the first error is a name that does not exist."""
    return any(_UNDECLARED.match(error.text) for error in errors(messages)[:1])


def _feature(name: str) -> str | None:
    for feature, patterns in _UNSUPPORTED.items():
        if re.fullmatch("|".join(patterns.split()), name):
            return feature
    return None


def undeclared_names(messages: str) -> dict[str, re.Match[str]]:
    """Each name that does not exist, with the first message about it."""
    undeclared: dict[str, re.Match[str]] = {}
    for match in _UNDECLARED.finditer(messages):
        undeclared.setdefault(match[2] or match[3], match)
    return undeclared


def _is_in_our_headers(name: str) -> bool:
    code = re.compile(rf'^[^/"\n]*\b{name}\b', re.MULTILINE)
    return any(code.search(path.read_text("utf-8")) for path in INCLUDE_DIR.rglob("*.h"))


def _unsupported(messages: str) -> dict[str, str]:
    """The names that the host device lacks, with a sentence for each."""
    found = {}
    for name, match in undeclared_names(messages).items():
        feature = _feature(name)
        is_vendors = name in vendor_names.NAMES or feature in ("MicroAPI", "raw intrinsics")
        # A name that we do have is undeclared only because its namespace was left out.
        if is_vendors and (_IN_ASCENDC.search(match[0]) or not _is_in_our_headers(name)):
            kind = f" ({feature})" if feature else ""
            found[name] = f"{match['place']}: {name} is unsupported on the host device{kind}."
    for match in _REFUSAL.finditer(messages):
        found.setdefault(match[1], f"{match[1]} is unsupported on the host device.")
    return found


def _advice(
    messages: str, source: Source, unsupported: Container[str], on_host: bool
) -> Iterator[str]:
    undeclared = undeclared_names(messages)
    if advice := missing_dtypes(undeclared):
        yield advice
    if ONLY_FOR_CLANG.search(messages):
        yield (
            "The NPU's compiler and clang++ accept this, and g++ does not: install clang (for "
            "example `apt install clang`), and leave CXX unset or set CXX=clang++."
        )
    if re.search(r"stray '\\37[67]'|UTF-(16|32)", messages):
        yield "A file seems to be in UTF-16 or UTF-32, which compilers do not read; use UTF-8."
    if source.folder is None and re.fullmatch(rb"[^\n;{]+\.(cpp|cc|cxx|asc|cce|h)", source.content):
        yield "A str is taken as source text; pass a file as a pathlib.Path."
    for name, match in undeclared.items() if on_host else ():
        if name in unsupported:
            continue
        if _IN_ASCENDC.search(match[0]):
            yield (
                f"{match['place']}: AscendC::{name} is unsupported on the host device, or misspelt."
            )
        elif re.search("Tiling(Data)?$", name):
            yield (
                f"{match['place']}: if {name} is a BEGIN_TILING_DATA_DEF struct, pass its header "
                "as tiling=Path(...) (--tiling to `ascendrt cc`)."
            )


def _quote_line(error: Error, source: Source) -> str:
    """The error with its source line, which the compiler cannot show for text."""
    if source.folder is not None or error.file != source.name:
        return error.text
    lines = source.content.decode(errors="replace").split("\n")[error.line - 1 : error.line]
    first = error.text.partition("\n")[0]
    return "\n".join([first, *(f"{error.line:5} | {line.rstrip()}" for line in lines)])


def _shorten(text: str) -> str:
    lines = [line[:_LINE_LIMIT] + "..." * (len(line) > _LINE_LIMIT) for line in text.splitlines()]
    return "\n".join(lines[:_MOST_LINES] + ["..."] * (len(lines) > _MOST_LINES))


def explain(messages: str, source: Source, *, on_host: bool) -> CompileError:
    """The error for a tool's messages. It ends with what a reader needs first."""
    found = errors(messages)
    real = [error for error in found if not MISSING_INCLUDE.match(error.text)]
    others = "\n".join(line for line in messages.splitlines() if not MISSING_INCLUDE.match(line))
    lines = [f"{source.name} did not compile."]
    # Any other complaint shows that the compiler got past the missing includes.
    if real or "undefined" in others:
        if missing := [match[1] or match[2] for match in MISSING_INCLUDE.finditer(messages)]:
            lines.append(f"These includes were not found, and were read as empty: {_list(missing)}")
        found, messages = real, others
    if len(found) > 1:
        lines.append("Later errors, which may follow from the first:")
        later = list(dict.fromkeys(_headlines(messages)[1:]))
        lines += [f"  {_shorten(line)}" for line in later[:_MOST_LATER_ERRORS]]
        if len(later) > _MOST_LATER_ERRORS:
            lines.append(f"  and {len(later) - _MOST_LATER_ERRORS} more")
    if found:
        lines += _context(messages)
    unsupported = _unsupported(messages) if on_host else {}
    lines += [*unsupported.values(), *_advice(messages, source, unsupported, on_host)]
    last = _quote_line(found[0], source) if found else _LINKER_NOISE.sub("", messages).strip()
    lines.append(_shorten(last or messages.strip()))
    error = (MachineError if _MACHINE.search(messages) else CompileError)("\n".join(lines))
    error.unsupported = tuple(unsupported)
    return error


def _headlines(messages: str) -> list[str]:
    """Each error's first line. One inside our headers gets the user's line that led to it."""
    matches, lines = list(_ERROR.finditer(messages)), []
    ends = [0, *(match.end() for match in matches)]
    starts = [*(match.start() for match in matches), len(messages)]
    for at, match in enumerate(matches):
        line = match[0].partition("\n")[0]
        # g++ says what led to an error before it, and clang++ after it.
        steps = _STEP.findall(messages, ends[at], starts[at])
        steps = steps or _NOTE.findall(messages, ends[at + 1], starts[at + 1])
        own = [step for step in steps if not step.startswith(str(INCLUDE_DIR))]
        if own and line.startswith(str(INCLUDE_DIR)):
            line = own[0].partition(": ")[0] + line[line.index(": ") :]
        lines.append(line)
    return lines


def _list(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def _context(messages: str) -> list[str]:
    """What led to the first error in the user's templates, and the compiler's notes on it."""
    starts = [*(match.start() for match in _ERROR.finditer(messages)), len(messages)]
    before, after = messages[: starts[0]], messages[starts[0] : starts[1]]
    steps = [step for step in _STEP.findall(before) if not step.startswith(str(INCLUDE_DIR))]
    notes = sorted(_NOTE.findall(after), key=lambda note: note.startswith(str(INCLUDE_DIR)))
    lines = [f"  {_shorten(line)}" for line in (*steps[-_MOST_NOTES:], *notes[:_MOST_NOTES])]
    return ["Notes on the first error:", *lines] if lines else []


def _swallows_code(file: str, line: int, sources: Sequence[Source]) -> bool:
    """Whether the line after a comment that ends in a backslash is more than a comment."""
    try:
        content = {one.name: one.content for one in sources}.get(file) or Path(file).read_bytes()
    except OSError:
        return True
    for text in content.split(b"\n")[line:]:
        if text.strip() and not text.lstrip().startswith(b"//"):
            return True
        if not text.rstrip().endswith(b"\\"):
            break
    return False


def changes_of_meaning(
    messages: str, sources: Sequence[Source], *, is_own: Callable[[str], bool]
) -> list[str]:
    """The compiler's warnings that say the program does not do what it seems to."""
    found = []
    for match in _WARNING.finditer(messages):
        file, line, text = match["file"], int(match["line"]), match["text"]
        if not is_own(file):
            continue
        if re.match("multi-line (// )?comment", text):
            if _swallows_code(file, line, sources):
                found.append(
                    f"{file}:{line}: this comment ends in a backslash, so the next line is part of "
                    "it. In GBK, Big5 and Shift JIS some characters end in that byte; save the "
                    "file as UTF-8."
                )
        elif "redefined" in text:
            previous = _PREVIOUS.search(messages, match.end())
            if previous and previous[0].startswith("<defines>:"):
                found.append(f"{file}:{line}: {text}, which overrides the value given in defines")
        elif _MEANING.search(text):
            found.append(f"{file}:{line}: {text}")
    return found
