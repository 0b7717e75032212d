"""`ascendrt trace`, and the preload library."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.process import child_environment

import ascendrt as art
from ascendrt import host

LAUNCHES = [
    ("rtKernelLaunch", "bump", 1, 16),
    ("rtKernelLaunchWithHandleV2", "keyed_7", 2, 16),
    ("rtKernelLaunchWithFlagV2", "bump", 3, 16),
    ("rtAicpuKernelLaunchExWithArgs", "on_cpu", 4, 528),
    ("rtLaunchKernelByFuncHandle", "keyed_3", 5, 24),
    ("rtLaunchKernelByFuncHandleV2", "keyed_3", 6, 24),
    ("aclrtLaunchKernel", "bump", 7, 16),
    ("aclrtLaunchKernelV2", "keyed_7", 8, 16),
    ("aclrtLaunchKernelWithConfig", "bump", 9, 8),
    ("aclrtLaunchKernelWithHostArgs", "bump", 10, 16),
]
# Another library's runtime, in which each launch goes through three exported names.
LAYERED_RUNTIME = """
extern "C" {
int rtKernelLaunch(void*, unsigned blocks, void*, unsigned, void*, void*) { return 40 + blocks; }
int aclrtLaunchKernelImpl(void* function, unsigned blocks, void* data, long size, void* stream) {
  return rtKernelLaunch(function, blocks, data, size, nullptr, stream);
}
int aclrtLaunchKernel(void* function, unsigned blocks, void* data, long size, void* stream) {
  return aclrtLaunchKernelImpl(function, blocks, data, size, stream);
}
int pause();
int aclrtSynchronizeDevice() { return pause(); }
int launch(unsigned blocks) { return aclrtLaunchKernel(nullptr, blocks, nullptr, 8, nullptr); }
int hang() { return aclrtSynchronizeDevice(); }
}
"""


def compile_with(*arguments, source=None):
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    subprocess.run([*compiler, "-fPIC", *arguments], input=source, text=True, check=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    source, libraries = Path(__file__).with_name("program.cpp"), host.library_path().parent
    compile_with("-c", source, f"-I{host.include_dir()}", "-o", folder / "program.o")
    linked = [folder / "program.o", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lascendrt_host"]
    compile_with(*linked, "-Wl,--allow-shlib-undefined", "-o", folder / "program")
    compile_with(*linked, "-shared", "-o", folder / "plugin.so")
    compile_with("-shared", "-xc++", "-", "-o", folder / "layered.so", source=LAYERED_RUNTIME)
    return folder


@pytest.fixture
def command(tmp_path):
    return [sys.executable, "-m", "ascendrt", "trace", "-o", tmp_path / "trace.json"]


@pytest.fixture
def traced(command, tmp_path):
    def run(*program, options=(), status=0, env=None):
        done = subprocess.run(
            [*command, *options, "--", *program],
            env=child_environment(env),
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == status, done.stderr
        return art.Trace.load(tmp_path / "trace.json"), done

    return run


def launches(trace):
    return [(e.call, e.name, e.blocks, e.nbytes) for e in trace.events if e.kind == "launch"]


def test_a_c_program_through_all_ten_entry_points(traced, built, binaries, tmp_path):
    options = ["--stacks", "--device-times", "-o", tmp_path / "trace.html"]
    trace, done = traced(built / "program", *binaries, "3", options=options, status=3)
    assert launches(trace) == LAUNCHES
    assert {event.device for event in trace.events} == {1}
    assert all(e.device_end_ns > e.time_ns for e in trace.events if e.kind == "launch")
    (leak,) = trace.leaks()
    assert (leak.nbytes, leak.stack[0].file) == (4000, str(built / "program"))
    assert done.stdout == "worked\n"
    assert "10 launches, 2 allocations, 1 free, 1 copy, 1 wait" in done.stderr
    assert "Live at the end: 3.9 KiB in 1 block" in done.stderr
    assert "keyed_7" in (tmp_path / "trace.html").read_text("utf-8")


@pytest.mark.parametrize("ending", ["kill", "abort"])
def test_the_trace_survives_a_crash(traced, built, binaries, ending):
    status = -getattr(signal, {"kill": "SIGKILL", "abort": "SIGABRT"}[ending])
    trace, _ = traced(built / "program", *binaries, ending, status=status)
    assert launches(trace) == LAUNCHES


@pytest.mark.host_only
def test_kernels_that_are_linked_into_the_program_have_names(traced, tmp_path):
    (tmp_path / "main.asc").write_text("""
        #include "acl/acl.h"
        #include "kernel_operator.h"
        __global__ __aicore__ void linked(uint32_t) {}
        int main() {
            aclInit(nullptr);
            aclrtSetDevice(0);
            linked<<<3, nullptr, nullptr>>>(1);
            return aclrtSynchronizeDevice();
        }
    """)
    build = [sys.executable, "-m", "ascendrt", "cc", tmp_path / "main.asc", "-o", tmp_path / "main"]
    subprocess.run(build, env=child_environment(), check=True)
    trace, _ = traced(tmp_path / "main")
    assert [launch[1:3] for launch in launches(trace)] == [("linked", 3)]


def test_a_signal_is_passed_on_and_the_trace_is_saved(command, built, binaries, tmp_path):
    words = [*command, "--", built / "program", *binaries, "pause"]
    with subprocess.Popen(words, env=child_environment(), stdout=subprocess.PIPE) as running:
        assert running.stdout.readline() == b"worked\n"
        running.terminate()
    assert running.returncode == -signal.SIGTERM
    assert launches(art.Trace.load(tmp_path / "trace.json")) == LAUNCHES


def test_child_processes_share_the_trace(traced, built, binaries):
    script = '"$@" fork & "$@" 0; wait'
    trace, _ = traced("sh", "-c", script, "sh", built / "program", *binaries)
    assert sorted(launches(trace)) == sorted(LAUNCHES * 3)
    assert len({leak.process for leak in trace.leaks()}) == 3


def test_a_python_program_with_a_plug_in_and_a_trace_of_its_own(traced, built, binaries):
    code = """if True:
        import ctypes, os, sys
        import ascendrt as art
        device = art.Device(0)
        stream, spin = device.create_stream(), device.load(sys.argv[2]).kernel("spin")
        kept = device.alloc(100)
        with art.trace() as own, own.range("inside"):
            spin.launch(stream, 11, 0)
        assert [event.name for event in own.events] == ["inside", "spin"]
        ctypes.CDLL(sys.argv[1]).work(*map(os.fsencode, sys.argv[2:]))
        os._exit(0)
    """
    program = [sys.executable, "-c", code, built / "plugin.so", *binaries]
    trace, _ = traced(*program, options=["--stacks"])
    assert launches(trace) == [("aclrtLaunchKernelWithHostArgs", "spin", 11, 16), *LAUNCHES]
    assert [event.name for event in trace.events if event.kind == "range"] == ["inside"]
    pooled, raw = trace.leaks()
    assert (pooled.nbytes, pooled.where, raw.nbytes) == (100, "<string>:6", 4000)


def test_a_runtime_that_is_loaded_late_and_locally(traced, built):
    code = """if True:
        import ctypes, signal, sys
        assert ctypes.CDLL(None).aclrtLaunchKernel(None, 1, None, 0, None) == 207000
        runtime = ctypes.CDLL(sys.argv[1])
        assert runtime.launch(2) == 42
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        runtime.hang()
    """
    program = [sys.executable, "-S", "-c", code, built / "layered.so"]
    env = {"ASCENDRT_BACKEND": "cann"}  # so that the host device is not put in its place
    trace, done = traced(*program, env=env, status=-signal.SIGALRM)
    assert [(event.call, event.result) for event in trace.events] == [
        ("aclrtLaunchKernel", 207000),
        ("aclrtLaunchKernel", 42),
        ("aclrtSynchronizeDevice", None),
    ]
    assert "Had not returned at the end: aclrtSynchronizeDevice" in done.stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["-o", "missing/trace.json", "--", "touch", "ran"], 1, "No such file"),
        (["--capacity", "0", "--", "touch", "ran"], 1, "capacity must be from 1"),
        (["--", "./missing"], 127, "cannot run ./missing"),
        ([], 1, "name the program"),
    ],
)
def test_bad_commands_leave_an_earlier_file_alone(command, tmp_path, words, status, message):
    (tmp_path / "trace.json").write_text("earlier")
    done = subprocess.run(
        [*command, *words],
        env=child_environment(),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
