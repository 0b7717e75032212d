"""The cache. AI CPU kernels are used, as they include no Ascend C and so build soonest."""

import itertools
import os
import shlex
import signal
import subprocess
import sys
import time

import pytest
from support.kernels import build_kernels
from support.process import child_environment

import ascendrt as art
from ascendrt._compile import metadata, tools

SOURCE = '#include "name.h"\nextern "C" void NAME() {}\n'
BUILD = """
import sys
from support.kernels import build_kernels
print(build_kernels(sys.argv[1], core="aicpu"))
"""
PLAIN = 'extern "C" void plain() {}'


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDRT_CACHE_DIR", str(tmp_path / "the cache"))
    return tmp_path / "the cache"


@pytest.fixture
def commands(monkeypatch):
    seen, attempt = [], tools.attempt
    monkeypatch.setattr(tools, "attempt", lambda command: seen.append(command) or attempt(command))
    return seen


def names(path):
    return [info.name for info in metadata.read(path.read_bytes()).kernels]


def test_a_hit_runs_nothing_and_any_change_is_a_miss(tmp_path, commands):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    second.mkdir()
    header = second / "name.h"

    def build(**options):
        commands.clear()
        return names(build_kernels(SOURCE, core="aicpu", include_dirs=[first, second], **options))

    header.write_text("#define NAME one")
    assert build() == ["one"]
    assert (build(), commands) == (["one"], [])
    before = header.stat()
    header.write_text("#define NAME two")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert build() == ["two"]
    (first / "name.h").write_text("#define NAME nearer")
    assert build() == ["nearer"]
    assert build(defines={"nearer": "defined_name"}) == ["defined_name"]


def test_the_compiler_and_instrumentation_are_in_the_key(monkeypatch, commands):
    plain = build_kernels(PLAIN, core="aicpu")
    assert build_kernels(PLAIN, core="aicpu", instrumented=True) != plain
    assert any("-DASCENDRT_INSTRUMENTED" in command for command in commands)
    monkeypatch.setenv("CXX", shlex.join([*tools.system_compiler(), "-Dplain=renamed"]))
    assert names(build_kernels(PLAIN, core="aicpu")) == ["renamed"]


def test_damaged_entries_are_built_again(cache):
    path = build_kernels(PLAIN, core="aicpu")
    path.write_bytes(path.read_bytes()[:100])
    assert names(build_kernels(PLAIN, core="aicpu")) == ["plain"]
    (manifest,) = (cache / "kernel-manifests").iterdir()
    manifest.write_text('{"inputs": [')
    assert names(build_kernels(PLAIN, core="aicpu")) == ["plain"]


def test_processes_share_it(cache):
    command = [sys.executable, "-c", BUILD, PLAIN]
    children = [
        subprocess.Popen(command, env=child_environment(), stdout=subprocess.PIPE) for _ in range(3)
    ]
    outputs = [child.communicate(timeout=120)[0].decode().strip() for child in children]
    assert [names(cache / output) for output in outputs] == [["plain"]] * 3
    assert not list((cache / "kernel-work").iterdir())


def test_a_kill_halfway_leaves_no_entry_and_is_swept_later(cache, tmp_path, monkeypatch):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(
        '#!/bin/sh\n"$@" || exit\ncase "$KILL$*" in 1*-shared*) kill -9 $PPID;; esac\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("CXX", shlex.join([str(wrapper), *tools.system_compiler()]))
    command = [sys.executable, "-c", BUILD, PLAIN]
    killed = subprocess.run(command, env=child_environment({"KILL": 1}), timeout=120, check=False)
    assert killed.returncode == -signal.SIGKILL
    (left,) = (cache / "kernel-work").iterdir()
    os.utime(left, (0, time.time() - 2 * 24 * 3600))
    assert names(build_kernels(PLAIN, core="aicpu")) == ["plain"]
    assert not left.exists()


def test_the_default_place_and_an_unusable_one(tmp_path, monkeypatch):
    monkeypatch.delenv("ASCENDRT_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    path = build_kernels(PLAIN, core="aicpu")
    assert path.is_relative_to(tmp_path / "ascendrt")
    monkeypatch.setenv("ASCENDRT_CACHE_DIR", str(path))
    with pytest.raises(art.CompileError, match="set ASCENDRT_CACHE_DIR"):
        build_kernels(PLAIN, core="aicpu")


@pytest.mark.parametrize("way", ["CPATH", "CPLUS_INCLUDE_PATH", "CXX", "options"])
def test_a_header_counts_whatever_path_found_it(tmp_path, monkeypatch, way):
    if way == "CXX":
        monkeypatch.setenv(way, shlex.join([*tools.system_compiler(), "-Ifirst", "-I."]))
    elif way != "options":
        monkeypatch.setenv(way, "first:")
    options = ["-isystem", "first", "-idirafter", "."] if way == "options" else []
    steps = [
        ("a/name.h", "one"),
        ("a/name.h", "two"),
        ("b/name.h", "far"),
        ("b/first/name.h", "near"),
    ]
    for file, name in steps:
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text(f"#define NAME {name}")
        monkeypatch.chdir(tmp_path / file[0])
        assert names(build_kernels(SOURCE, core="aicpu", options=options)) == [name]


@pytest.mark.parametrize("others", [0, 40])
def test_a_header_that_was_only_looked_for_counts(tmp_path, commands, others):
    source = tmp_path / "k.cpp"
    probes = "".join(f'#if __has_include("no{index}.h")\n#endif\n' for index in range(others))
    source.write_text(
        probes
        + '#define TUNED "sub/tuned.h"\n#if __has_include(TUNED)\n#define plain tuned\n#endif\n'
        + PLAIN
    )
    assert names(build_kernels(source, core="aicpu")) == ["plain"]
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/unrelated.h").touch()
    commands.clear()
    assert (names(build_kernels(source, core="aicpu")), commands) == (["plain"], [])
    (tmp_path / "sub/tuned.h").touch()
    assert names(build_kernels(source, core="aicpu")) == ["tuned"]


def test_a_hit_looks_at_each_header_and_folder_a_few_times(tmp_path, monkeypatch):
    folders = [tmp_path / f"d{index}" for index in range(100)]
    for folder in folders:
        folder.mkdir()
        (folder / f"{folder.name}.h").write_text(f"// {folder.name}")
    source = "".join(f'#include "{f.name}.h"\n#include "../{f.name}/{f.name}.h"\n' for f in folders)
    build_kernels(source + PLAIN, core="aicpu", include_dirs=folders)
    looks = []
    for name in ("access", "stat", "listdir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda *a, real=real, **k: looks.append(a) or real(*a, **k))
    build_kernels(source + PLAIN, core="aicpu", include_dirs=folders)
    assert len(looks) < 12 * len(folders)


def test_the_precompiled_header_is_optional_and_heals(cache, tmp_path, monkeypatch):
    wrapper = tmp_path / "g++"
    wrapper.write_text('#!/bin/sh\ncase "$FULL$*" in 1*.gch) exit 1;; esac\nexec g++ "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("CXX", str(wrapper))
    numbers = itertools.count()

    def builds():
        name = f"k{next(numbers)}"
        return names(build_kernels(f"__global__ void {name}() {{}}", debug=True)) == [name]

    monkeypatch.setenv("FULL", "1")
    assert builds() and builds() and not list(cache.rglob("*.gch"))
    monkeypatch.delenv("FULL")
    assert builds()
    (compiled,) = cache.rglob("*.gch")
    size = compiled.stat().st_size
    os.truncate(compiled, 4096)
    os.truncate(compiled, size)
    assert builds()
    compiled.write_bytes(b"cut short")
    assert builds() and compiled.stat().st_size > 4096
