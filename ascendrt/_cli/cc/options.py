"""Reads the command line of `ascendrt cc`, which takes the options of g++ and of bisheng."""

from __future__ import annotations

import re
import shlex
from argparse import REMAINDER, SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from ascendrt._compile import metadata

_ARCHITECTURE = "dav-2201"
_CHIPS = re.compile(r"ascend910(b|_93)", re.IGNORECASE)
_LINKER_INPUTS = {".o", ".a", ".so"}

# Each of these adds a word to a list: the list, the word's start, the value's name, and the help.
_COLLECTED = {
    "-I": ("includes", "", "FOLDER", "look for headers here"),
    "-D": ("macros", "D", "NAME[=VALUE]", "define a macro"),
    "-U": ("macros", "U", "NAME", "undefine a macro"),
    "-L": ("link", "-L", "FOLDER", "look for libraries here"),
    "-l": ("link", "-l", "NAME", "link a library"),
    "-W": ("link", "-W", "l,OPTION", "a linker option; warning options have no effect"),
    "-f": ("compile", "-f", "OPTION", "a compiler option; -m options are passed on too"),
    "-O": ("compile", "-O", "LEVEL", "optimisation level (default: 3)"),
    "-std": ("compile", "-std=", "c++NN", "the C++ standard (default: gnu++17)"),
    "-MT": ("targets", "", "TARGET", "the target of the dependency file's rule"),
    "--compile-option": ("compile", "", "FLAG", SUPPRESS),
    "--link-option": ("link", "", "FLAG", SUPPRESS),
}
# What to build: the flags, the kind, and the help.
_KINDS = (
    (("-c", "-dc"), "objects", "compile each file to an object, and do not link"),
    (("--shared", "-shared"), "shared", "build a library of launchers, for ctypes"),
    (("-lib", "--cce-build-static-lib"), "static", "build a static library"),
    (("--kernel",), "kernel", "build a binary for aclrtBinaryLoadFromFile or Device.load"),
    (("--launcher-headers",), "headers", "write each aclrtlaunch_NAME.h beside the output"),
)
# Flags that argparse cannot tell from clusters of short ones, and what each becomes.
_REWRITTEN = {
    r"-g.*|-m(?!llvm$).+|--coverage": "--compile-option={}",
    r"-s|-rdynamic|-(no-)?pie|-static-lib.+": "--link-option={}",
    r"--cce-auto-sync": "{}=on",
    # These steer only the NPU's compiler, or warnings.
    r"-w|-pipe|-pedantic.*|-forward-options-to-host-compiler": "",
    r"--gcc-toolchain=.*|--cce-(?!auto-sync=|build-static-lib$).*": "",
}
_PATH_FLAGS = ("-isystem", "-iquote", "-idirafter", "-include")


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="ascendrt cc",
        usage="%(prog)s [OPTION ...] FILE ...",
        description="Compiles .asc, .cpp and .c files, and links them with objects and libraries.",
    )
    add = parser.add_argument
    add("rest", nargs=REMAINDER, help=SUPPRESS)
    add("-o", dest="output", type=Path, metavar="FILE", help="the output")
    for flags, kind, text in _KINDS:
        add(*flags, dest="kinds", action="append_const", const=kind, default=[], help=text)
    for flag, (into, start, value, text) in _COLLECTED.items():
        add(flag, dest=into, action="append", type=start.__add__, metavar=value, help=text)
    parser.set_defaults(**{into: [] for into, *_ in _COLLECTED.values()})
    add("-x", dest="language", choices=("asc", "c++", "c", "none"), help="of the files that follow")
    add("-MD", dest="depend", action="store_const", const="all", help="write a dependency file")
    add("-MMD", dest="depend", action="store_const", const="own", help="without system headers")
    add("-MF", dest="depfile", type=Path, metavar="FILE", help="the dependency file")
    add("-MP", dest="phony", action="store_true", help="add an empty rule for each header")
    add("-g", action="store_true", help="debug information; any -g option is passed on")
    add("-pthread", action="store_true", help="always on")
    add("--core", choices=metadata.CORES, default="vector", help="the kernels' core type")
    add("--tiling", type=Path, metavar="HEADER", help="the operator's BEGIN_TILING_DATA_DEF header")
    add(
        "--check",
        "--sanitizer",
        action="store_true",
        help="instrument kernels for the checker, as ASCENDRT_CHECK=1 does",
    )
    add(
        "--cce-auto-sync",
        choices=("on", "off"),
        default="on",
        help="off: the checker assumes no automatic synchronisation",
    )
    add("--npu-arch", metavar=_ARCHITECTURE, help="the only architecture that is modelled")
    add("--npu-soc", metavar="CHIP", help="a chip of that architecture")
    add("--run-mode", choices=("npu", "cpu", "sim"), help="each means the host device")
    add("--enable-simt", action="store_true", help=SUPPRESS)
    return parser


def _expanded(words: Sequence[str]) -> Iterator[str]:
    """Build tools put a long command line in a file, and pass @FILE."""
    for word in words:
        if word.startswith("@") and Path(word[1:]).is_file():
            yield from shlex.split(Path(word[1:]).read_text(errors="surrogateescape"))
        else:
            yield word


def _normalised(words: Iterator[str]) -> Iterator[str]:
    for word in words:
        if word == "-Xlinker":
            yield from (f"--link-option={word}", f"--link-option={next(words, '')}")
        elif word == "-mllvm":  # The word that follows is for the NPU's code generator.
            next(words, None)
        elif flag := next(filter(word.startswith, _PATH_FLAGS), None):
            path = Path(word.removeprefix(flag) or next(words, ""))
            yield f"--compile-option={flag}{path.absolute() if path.exists() else path}"
        else:
            forms = (form for pattern, form in _REWRITTEN.items() if re.fullmatch(pattern, word))
            if form := next(forms, "{}"):
                yield form.format(word)


def _refuse_other_chips(options: Namespace) -> None:
    modelled = f"the host device models only {_ARCHITECTURE} (Ascend910B and Ascend910_93)"
    if options.npu_arch not in (None, _ARCHITECTURE):
        raise ValueError(f"--npu-arch={options.npu_arch} is not supported: {modelled}")
    if options.npu_soc and not options.npu_arch and not _CHIPS.match(options.npu_soc):
        raise ValueError(f"--npu-soc={options.npu_soc} is not supported: {modelled}")
    if options.enable_simt:
        raise ValueError(f"--enable-simt is not supported: {modelled}")


def parse(words: Sequence[str]) -> Namespace:
    """The options, with the `kind` to build, the `sources` and their languages, and all `files`.

    Objects and libraries keep their places among the options in `link`, as the linker needs.
    """
    parser = make_parser()
    options = Namespace(rest=list(_normalised(_expanded(words))), sources=[], files=[])
    while True:
        parser.parse_args(options.rest, options)
        names = options.rest[:1] + list(takewhile(lambda word: word[:1] != "-", options.rest[1:]))
        if not names:
            break
        options.rest = options.rest[len(names) :]
        for path in (Path(name) for name in names if name != "--"):
            options.files.append(path)
            if _LINKER_INPUTS.intersection(path.suffixes) and not _is_source(path):
                options.link = [*options.link, str(path.absolute())]
            elif options.language in (None, "none"):
                options.sources.append((path, {".asc": "asc", ".c": "c"}.get(path.suffix, "c++")))
            else:
                options.sources.append((path, options.language))
    # As with g++, a flag that stops before linking wins.
    options.kind = next((kind for _, kind, _ in _KINDS if kind in options.kinds), "program")
    if problem := _problem(options):
        parser.error(problem)
    _refuse_other_chips(options)
    return options


def _is_source(path: Path) -> bool:
    return path.suffix in (".asc", ".cpp", ".cc", ".c")


def _problem(options: Namespace) -> str | None:
    kind, output = options.kind, options.output or Path("a.out")
    if not options.files:
        return "no input files"
    links = any(not re.match(r"-W(?!l,)", word) for word in options.link)
    if "kernel" in options.kinds and (kind != "kernel" or links):
        return "--kernel takes only source files, and options for compiling them"
    if options.core == "aicpu" and kind != "kernel":
        return "--core aicpu needs --kernel"
    if kind in ("objects", "headers", "static") and len(options.sources) < len(options.files):
        return "objects and libraries can only be linked into a program or a shared library"
    if kind == "objects" and len(options.files) > 1 and (options.output or options.depfile):
        return "-c writes an object for each file, so -o and -MF go with only one"
    if output.exists() and any(path.exists() and output.samefile(path) for path in options.files):
        return f"the output {output} is also an input"
    return None
