"""Finds the sources of an operator's folder, and builds its host code into a program."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ascendrt._compile import cache, diagnostics, op_cmake, tools
from ascendrt._compile.request import Source
from ascendrt._errors import CompileError

_HEADERS = tools.INCLUDE_DIR / "ascendrt" / "op_host"
_FLAGS = shlex.split(
    "-std=gnu++17 -O0 -w -fsigned-char -fno-strict-aliasing -fwrapv -Wno-narrowing "
    "-fdiagnostics-color=never -DASCENDRT_OP_HOST"
)
# Parts of a path that mark code for newer chips, and code that is no part of tiling.
_OTHER_CHIPS = re.compile(r"arch3[5-9]|arch5\d|regbase|_apt\b|simt|ascend950|\bv35\b")
_NOT_TILING = re.compile(r"(^|/)(op_api|tests?)/|(^|/)aclnn_|fallback")
_INFERENCE = re.compile(r"infer(_?shape|\.)|proto")
# Where the vendor's repositories keep the headers that their operators share.
_SHARED_HEADERS = ("common/inc", "common/include", "utils/inc")
_REPOSITORY_DEPTH = 4
# The functions that register with CANN's knowledge base of tuned tilings, or look one up in it.
_KNOWLEDGE_BASE = re.compile(rb"_ZN(?:12tuningtiling\d+[A-Za-z\d]*Regist|9RuntimeKb9QueryBank)\w+")
_GUARD = re.compile(r"^#ifndef (\w+)\s+#define \1\b", re.MULTILINE)
# The folders of CANN's headers. Sources include many of those that they make no use of.
_VENDOR_HEADER = re.compile(
    r"(aclnn|adv_api|atvoss|base|exe_graph|graph|lib|log|op_common|opdev|platform|register|runtime"
    r"|tiling|toolchain)(/\w[\w.]*)+"
)


class Folder:
    """An operator's folder, and the repository around it."""

    def __init__(self, path: Path, include_dirs: Iterable[str]) -> None:
        self.path, self.host, self.kernel = path, path / "op_host", path / "op_kernel"
        if not path.is_dir():
            raise FileNotFoundError(f"the operator's folder {path} does not exist")
        if lacking := [part.name for part in (self.host, self.kernel) if not part.is_dir()]:
            raise ValueError(f"{path} is no operator's folder: it has no {' or '.join(lacking)}")
        above = path.parents[:_REPOSITORY_DEPTH]
        roots = [p for p in above if any((p / name).is_dir() for name in _SHARED_HEADERS)]
        self._root = roots[-1] if roots else None
        self._shared = [root / name for root in roots for name in _SHARED_HEADERS]
        self._own_dirs = list(include_dirs)
        root = self._root
        kin = sorted([*root.glob("*/*/op_host"), *root.glob("*/op_host")]) if root else []
        hosts = {host.parent.name: host for host in (*kin, *path.parent.glob("*/op_host"))}
        self.facts = op_cmake.read(path, root or path.parent)
        self._dependencies = [hosts[name] for name in self.facts.dependencies if name in hosts]

    def host_include_dirs(self) -> list[str]:
        above = [p for p in self.path.parents if self._root and p.is_relative_to(self._root)]
        found = [self.host, self.kernel, *self._dependencies, *self._shared, *above]
        found += [shared / "op_host" for shared in self._shared]
        return [*self._own_dirs, *(str(folder) for folder in found if folder.is_dir())]

    def kernel_include_dirs(self) -> list[str]:
        found = [self.kernel, *self.facts.include_dirs, *self._installed_layout(), *self._shared]
        found += [shared / name for shared in self._shared for name in ("op_kernel", "kernel")]
        return [*self._own_dirs, *(str(folder) for folder in found if folder.is_dir())]

    def _installed_layout(self) -> list[Path]:
        """Folders from which "../NAME/file.h" is in operator NAME's op_kernel, as installed."""
        root = self._root
        kernels = sorted([*root.glob("*/*/op_kernel"), *root.glob("*/op_kernel")]) if root else []
        kernels += sorted(self.path.parent.glob("*/op_kernel"))
        links = {path.parent.name: path for path in kernels}
        for shared in self._shared:
            if (shared / "op_kernel").is_dir():
                links["inc"] = shared / "op_kernel"
        farm = cache.folder("headers") / cache.digest(links)
        if not farm.exists():
            with cache.workspace() as work:
                (work / "farm/.here/.here").mkdir(parents=True)
                for name, target in links.items():
                    (work / "farm" / name).symlink_to(target)
                _rename_unless_beaten(work / "farm", farm)
        cache.mark_used(farm)
        return [farm / ".here", farm / ".here/.here"]

    def host_sources(self) -> list[Path]:
        """Those of op_host, and the inference that some operators keep in op_graph."""
        return [*_sources(self.host), *sorted(self.path.glob("op_graph/*infer*.cpp"))]

    def kernel_source(self, names: Sequence[str]) -> Path:
        """The kernel's file, which has the first of `names` that exists, or is the only one."""
        sources = [p for p in _sources(self.kernel) if not _is_for_other_chips(p, self.kernel)]
        sources.sort(key=lambda path: len(path.parts))
        named = [path for name in names for path in sources if path.stem == name]
        entries = named or [path for path in sources if b"__global__" in path.read_bytes()]
        if not named and len(entries) != 1:
            found = ", ".join(path.name for path in entries) or "no other kernel for this chip"
            raise CompileError(f"{self.kernel} has no {names[0]}.cpp; it has {found}")
        return entries[0]

    def neighbours(self, headers: Iterable[str]) -> list[Path]:
        """Sources outside the folder that may define what `headers` declare."""
        found = {path for host in self._dependencies for path in _sources(host)}
        for header in map(Path, headers):
            if header.is_relative_to(self.path):
                continue
            if any(map(header.is_relative_to, self._shared)) and self._root:
                found |= {*self._root.glob(f"common/src/**/{header.stem}.cpp")}
            elif "op_host" in header.parts:
                found |= {*header.parent.glob("*.cpp")}
        wanted = (path for path in found if not path.stem.endswith("_def"))
        return sorted(path for path in wanted if not _is_for_other_chips(path, path.parents[1]))


def _rename_unless_beaten(draft: Path, place: Path) -> None:
    try:
        draft.rename(place)
    except OSError:
        if not place.exists():
            raise


def _sources(folder: Path) -> list[Path]:
    found = (path for suffix in ("cpp", "cc", "asc") for path in folder.rglob(f"*.{suffix}"))
    return sorted(path for path in found if not _NOT_TILING.search(str(path.relative_to(folder))))


def _is_for_other_chips(path: Path, folder: Path) -> bool:
    return bool(_OTHER_CHIPS.search(str(path.relative_to(folder))))


def _support(command: Sequence[str]) -> Path:
    """The folder with the precompiled prelude and the program's own object."""
    place = cache.folder("headers") / cache.digest(
        tools.host_identity(), cache.package_digest(), _FLAGS
    )
    if not place.exists():
        with cache.workspace() as work:
            draft = work / "support"
            draft.mkdir()
            (draft / "prelude.h").write_text('#include "ascendrt/op_host/prelude.h"\n')
            command = [*command, *_FLAGS, f"-I{tools.INCLUDE_DIR}"]
            compiled = draft / "prelude.h.gch"
            tools.run([*command, "-x", "c++-header", _HEADERS / "prelude.h", "-o", compiled])
            command += ["-include", str(draft / "prelude.h"), "-x", "c++"]
            tools.run([*command, "-c", _HEADERS / "program.h", "-o", draft / "program.o"])
            _rename_unless_beaten(draft, place)
    cache.mark_used(place)
    return place


def _guard_for_other_chips(messages: str) -> str | None:
    """The include guard of the header with the first error, if that is for other chips."""
    for error in diagnostics.errors(messages)[:1]:
        header = Path(error.file)
        if header.suffix == ".h" and _OTHER_CHIPS.search(f"{header.parent.name}/{header.name}"):
            guard = _GUARD.search(header.read_text(errors="replace"))
            return guard[1] if guard else None
    return None


def _compile_leniently(command: list[str | Path], work: Path, lacked: dict[str, str]) -> str:
    """The messages of a failure, or "". `lacked` gets CANN's headers that were read as empty.

    A header for other chips that fails without those is skipped.
    """
    command += ["-idirafter", work / "empty"]
    while not (result := tools.attempt(command)).succeeded:
        if missing := tools.MISSING_INCLUDE.search(result.messages):
            name = missing[1] or missing[2]
            if name in lacked or not _VENDOR_HEADER.fullmatch(name):
                return result.messages
            lacked[name] = missing[0] + "\n"
            (work / "empty" / name).parent.mkdir(parents=True, exist_ok=True)
            (work / "empty" / name).touch()
        elif (guard := _guard_for_other_chips(result.messages)) and lacked:
            if f"-D{guard}" in command:
                return result.messages
            command.append(f"-D{guard}")
        else:
            return result.messages or "the compiler failed, and said nothing"
    return ""


class Program(NamedTuple):
    path: Path
    # What was left out, for the message if the program turns out to need it.
    gaps: Sequence[str]


class _Builder:
    def __init__(self, folder: Folder, defines: Sequence[tuple[str, str]], work: Path) -> None:
        self._compiler, self._work = tools.system_compiler(), work
        self._support = _support(self._compiler)
        self._flags = [*_FLAGS, "-include", str(self._support / "prelude.h")]
        self._flags += [f"-D{name}={value}" for name, value in defines]
        self._flags += [f"-I{path}" for path in (*folder.host_include_dirs(), tools.INCLUDE_DIR)]
        self._folders = set(folder.host_include_dirs())
        self._objects: list[Path] = []
        self.files: set[str] = set()
        self.failures: list[str] = []
        self.undefined: list[str] = []

    def _compile(self, source: Path) -> cache.Entry | str:
        """The object, with the files that it read as its notes; or the compiler's messages."""
        key = cache.digest(source, self._flags)
        if entry := cache.lookup(key):
            return entry
        with cache.workspace() as work:
            cache.start_clock(work)
            output, rules = work / "host.o", work / "host.d"
            command = [*self._compiler, *self._flags, "-MMD", "-MF", str(rules)]
            lacked: dict[str, str] = {}
            if messages := _compile_leniently([*command, "-c", source, "-o", output], work, lacked):
                return "".join([*lacked.values(), messages])
            words = re.findall(r"(?:\\ |[^\s\\])+", os.fsdecode(rules.read_bytes()))[1:]
            read = sorted({os.path.normpath(word.replace("\\ ", " ")) for word in words})
            read = [file for file in read if not file.startswith(str(work))]
            inputs = cache.Inputs(dict.fromkeys(read, True), self._folders, set(lacked))
            return cache.store(key, "host.o", output.read_bytes(), inputs, read, work)

    def add(self, sources: Sequence[Path], is_needed: Callable[[Path], bool]) -> None:
        sources = [path for path in sources if str(path) not in self.files]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            results = list(pool.map(self._compile, sources))
        for source, result in zip(sources, results, strict=True):
            if isinstance(result, cache.Entry):
                self._objects.append(result.path)
                self.files.update(result.warnings)
                continue
            # Only code for newer chips uses atvoss, whatever its file is called.
            if is_needed(source) and not re.search(r"fatal error: \S*atvoss/", result):
                error = diagnostics.explain(result, Source.of(source), on_host=False)
                if re.search("No such file|file not found", result):
                    raise CompileError(f"{error}\nName that header's folder in include_dirs.")
                raise error
            # Mending the source, or a header that has an error, must lead to a new build.
            self.files |= {str(source), *re.findall(r"^(/.*?):\d+:", result, re.MULTILINE)}
            first = next(iter(re.findall(r".*error: .*", result)), "")
            self.failures.append(f"{source} did not compile: {first}")

    def link(self) -> Path:
        """Code for other chips is left out, so what only that defines may stay undefined."""
        output = tools.scratch(self._work, ".out")
        flags = ["-no-pie", "-pthread", "-Wl,--warn-unresolved-symbols,--allow-multiple-definition"]
        objects = [self._support / "program.o", *self._objects]
        if names := {n for path in objects for n in _KNOWLEDGE_BASE.findall(path.read_bytes())}:
            script = tools.scratch(self._work, ".ld")
            lines = (b"PROVIDE(%s = ascendrt_empty_knowledge_base);\n" % name for name in names)
            script.write_bytes(b"".join(sorted(lines)))
            objects.append(script)
        messages = tools.run([*self._compiler, *objects, *flags, "-ldl", "-o", output]).messages
        self.undefined = sorted(set(re.findall(r"undefined reference to `(.*)'", messages)))
        return output


def build(
    folder: Folder, defines: Sequence[tuple[str, str]], has: Callable[[Path, str], bool]
) -> Program:
    """The folder's host code as a program.

    Sources from around the folder are added while `has` says that the program lacks a function.
    """
    own = folder.host_sources()
    key = cache.digest(
        own, defines, folder.host_include_dirs(), cache.package_digest(), tools.host_identity()
    )
    entry = cache.lookup(key)
    if entry is None:
        try:
            entry = _build_afresh(folder, defines, has, key)
        except tools.ToolError as error:
            raise CompileError(f"{folder.host} did not build:\n{error}") from None
    if not os.access(entry.path, os.X_OK):
        entry.path.chmod(0o755)
    return Program(entry.path, entry.warnings)


def _build_afresh(
    folder: Folder, defines: Sequence[tuple[str, str]], has: Callable[[Path, str], bool], key: str
) -> cache.Entry:
    own = folder.host_sources()
    with cache.workspace() as work:
        cache.start_clock(work)
        builder = _Builder(folder, defines, work)
        wanted = [path for path in own if not _is_for_other_chips(path, folder.path)]
        builder.add(wanted, is_needed=lambda path: not _INFERENCE.search(path.name))
        program = builder.link()
        lacks_code = not all(_OTHER_CHIPS.search(name.lower()) for name in builder.undefined)
        is_whole = not lacks_code and has(program, "tiles") and has(program, "infers_shapes")
        if not is_whole and (more := folder.neighbours(builder.files)):
            builder.add(more, is_needed=lambda _: False)
            program = builder.link()
        if own != wanted and not has(program, "tiles"):
            builder.add(own, is_needed=lambda _: False)
            program = builder.link()
        gaps = [*builder.failures, *(f"{name} is not defined" for name in builder.undefined)]
        files = {file: True for file in builder.files if not file.startswith(str(cache.root()))}
        # A source that lacked a header is tried again once that appears.
        lacked = set(re.findall(r"error: (.+): No such file", "\n".join(gaps)))
        inputs = cache.Inputs(files, set(folder.host_include_dirs()), lacked)
        return cache.store(key, "op_host", program.read_bytes(), inputs, gaps, work)
