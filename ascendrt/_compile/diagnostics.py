"""Turns a tool's messages into a CompileError that says what to do."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ascendrt._compile.request import Source
from ascendrt._errors import CompileError

# Patterns for the names of each feature, separated by spaces.
_UNSUPPORTED = {
    "cube and matmul": r"""
        \w*Matmul\w* matmul Mmad\w* Load(Data|Image)\w* Fixpipe\w* Conv[23]D\w* Gemm\w* TCubeTiling
        REGIST_MATMUL_OBJ CubeFormat InitConstValue Nd2NzParams Set(HF32|Fmatrix)\w*""",
    "sorting": r"\w*Sort\w* TopK\w* Proposal\w* Concat Extract",
    "MicroAPI": r"""
        MicroAPI Reg RegTensor MaskReg Simt VF_CALL asc_vf_call __sim[dt]_\w+ __VEC_SCOPE__""",
    "raw intrinsics": r"""
        (copy|load)_\w+_to_\w+ mad asc_\w+ vector_dup get_imm ffts_cross_core_sync wait_flag_dev
        set_(vector_mask|mask_\w+|atomic_\w+|ffts_base_addr|padding|nd_para|deqscale|cmpmask)
        v(add|sub|mul|div|max|min|abs|exp|ln|sqrt|rsqrt|rec|relu|lrelu|and|or|not|axpy|sel)s?
        v(brcb|copy|gather|transpose|reducev2|mla|madd) vc[gp]?(add|max|min) v(conv|cmp\w*)_\w+""",
    "the high-level library": r"""
        \w*(Soft[Mm]ax|Norm|Gelu|GeGLU|SwiGLU|Quant|Dequant|Hccl)\w* Broad[Cc]ast Sigmoid Silu Swish
        (Sin|Cos|Tan|Asin|Acos|Atan)h? Erfc? Power Log(2|10)? Floor Ceil Round Trunc Frac Sign Xor
        Clamp\w* CumSum Mean Sum Pad UnPad DropOut ArithProgression Arange Fmod Lgamma Digamma
        Reduce(Mean|Prod|Any|All|XorSum) Pattern SelectWithBytesMask InitGlobalMemory""",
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
_DTYPE = re.compile(r"(?:ORIG_)?(DTYPE_\w+)")
_MESSAGE_LIMIT = 40_000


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
    first = next((line for line in messages.splitlines() if " error: " in line), "")
    return bool(_UNDECLARED.match(first))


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


def _advice(messages: str, on_host: bool) -> Iterator[str]:
    undeclared = undeclared_names(messages)
    if advice := missing_dtypes(undeclared):
        yield advice
    if "explicit specialization in non-namespace scope" in messages:
        yield "The NPU's compiler and clang++ accept this, and g++ does not: set CXX=clang++."
    for name, match in undeclared.items() if on_host else ():
        if feature := _feature(name):
            yield f"{match['place']}: {name} is unsupported on the host device ({feature})."
        elif re.search("(of|namespace) 'AscendC'", match[0]):
            yield (
                f"{match['place']}: AscendC::{name} is unsupported on the host device, or misspelt."
            )
        elif re.search("Tiling(Data)?$", name):
            yield (
                f"{match['place']}: if {name} is a BEGIN_TILING_DATA_DEF struct, pass its header "
                "as tiling=Path(...) (--tiling to `ascendrt cc`)."
            )


def _quote_lines(messages: str, source: Source) -> str:
    """Show the lines of a source that is no file, which the compiler therefore cannot show."""
    lines = source.content.decode(errors="replace").split("\n")

    def with_line(match: re.Match[str]) -> str:
        number = int(match[1])
        shown = [f"{number:5} | {line.rstrip()}" for line in lines[number - 1 : number]]
        return "\n".join([match[0], *shown])

    pattern = rf"^{re.escape(source.name)}:(\d+):(?:\d+:)? (?:fatal )?error: .*"
    return re.sub(pattern, with_line, messages, flags=re.MULTILINE)


def explain(messages: str, source: Source, *, on_host: bool) -> CompileError:
    advice = list(_advice(messages, on_host))
    if source.folder is None:
        if re.fullmatch(rb"[^\n;{]+\.(cpp|cc|cxx|asc|cce|h)", source.content):
            advice.append("A str is taken as source text; pass a file as a pathlib.Path.")
        messages = _quote_lines(messages, source)
    if len(messages) > _MESSAGE_LIMIT:
        messages = messages[:_MESSAGE_LIMIT] + "\n(further messages are left out)"
    return CompileError("\n".join([f"{source.name} did not compile.", *advice, messages.rstrip()]))
