import json
import os
import shlex
import signal
import subprocess
import sys

import pytest
from support import standin
from support.process import child_environment

import ascendrt as art
from ascendrt import host
from ascendrt._cli import main
from ascendrt._runtime import launcher
from ascendrt._selftest import runner as self_test

COMMAND = [sys.executable, "-m", "ascendrt"]
C_PROGRAM = r"""
#include <stdio.h>
#include "acl/acl.h"
#include "acl/error_codes/rt_error_codes.h"
#include "runtime/rt_ffts.h"
int main(int count, char** words) {
  uint64_t address;
  uint32_t length;
  void* memory;
  char text[3] = "";
  if (aclrtMalloc(&memory, 3, ACL_MEM_MALLOC_HUGE_FIRST) != ACL_ERROR_RT_CONTEXT_NULL) return 1;
  if (aclInit(NULL) || aclrtSetDevice(1) || rtGetC2cCtrlAddr(&address, &length)) return 2;
  if (aclrtMalloc(&memory, 3, ACL_MEM_MALLOC_HUGE_FIRST)) return 3;
  if (aclrtMemcpy(memory, 3, "ok", 3, ACL_MEMCPY_HOST_TO_DEVICE)) return 4;
  if (aclrtMemcpy(text, 3, memory, 3, ACL_MEMCPY_DEVICE_TO_HOST)) return 5;
  printf("%s %s\n", text, words[count - 1]);
  return 42;
}
"""
CPP_PROGRAM = r"""
#include "acl/acl_rt_api.h"
int main() {
  float* memory = nullptr;
  aclrtStream stream = nullptr;
  bool called = false;
  const aclrtHostFunc note = [](void* flag) { *static_cast<bool*>(flag) = true; };
  return aclrtSetDevice(0) || aclrtCreateStream(&stream, 0, 0) || aclrtMalloc(&memory, 4) ||
         aclrtLaunchHostFunc(stream, note, &called) || aclrtSynchronizeStream(stream, -1) ||
         !called || aclrtFree(memory) || aclrtResetDevice(0);
}
"""


def ascendrt(*words, **options):
    command = [*COMMAND, *map(str, words)]
    return subprocess.run(
        command, capture_output=True, text=True, check=False, timeout=120, **options
    )


def build(folder, source, language, *flags):
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{host.include_dir()}"]
    command = [*compiler, *strict, "-x", language, "-", *flags, "-o", folder / "program"]
    subprocess.run(command, input=source, text=True, check=True)
    return folder / "program"


def test_a_c_program_with_an_rpath_to_cann_runs_on_the_host_device(tmp_path):
    cann = standin.install(tmp_path, devlib=True)
    rpath = f"-Wl,--disable-new-dtags,-rpath,{cann.libraries}"
    libraries = (f"-L{cann.libraries}", "-lacl_rt", "-lruntime")
    program = build(tmp_path, C_PROGRAM, "c", "-std=c99", rpath, *libraries)
    assert subprocess.run([program], check=False).returncode == 1
    done = ascendrt("run", "--", program, "--", "a b; $c")
    assert (done.returncode, done.stdout, done.stderr) == (42, "ok a b; $c\n", "")


def test_a_cpp_program_links_against_our_libraries(tmp_path):
    libraries = (f"-L{host.library_path().parent}", "-lascendcl")
    program = build(tmp_path, CPP_PROGRAM, "c++", "-std=c++11", *libraries)
    assert ascendrt("run", program).returncode == 0


def test_all_names_lead_to_one_device_from_a_folder_with_spaces(tmp_path, monkeypatch, run_python):
    folder = tmp_path / "a 昇腾: folder"
    folder.symlink_to(host.library_path().parent)
    monkeypatch.setattr(host, "library_path", lambda: folder / "libascendrt_host.so")
    monkeypatch.setattr(launcher, "library_folder", launcher.library_folder.__wrapped__)
    code = """
        import ctypes, sys
        from ascendrt import acl, backend
        acl.aclrtSetDevice(1)
        for name in sys.argv[1:]:
            index = ctypes.c_int()
            assert ctypes.CDLL(f"lib{name}.so").aclrtGetDevice(ctypes.byref(index)) == 0
            assert index.value == 1
        print(backend())
    """
    names = ("ascendcl", "acl_rt", "runtime", "ascendcl_impl", "acl_rt_impl")
    done = run_python(code, *names, env=launcher.program_environment(child_environment()))
    assert (done.stdout, done.stderr) == ("host\n", "")


def test_signals_go_both_ways():
    command = [*COMMAND, "run", "--", "sh", "-c", "echo ready; exec sleep 100"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"ready\n"
        child.terminate()
        assert child.stdout.read() == b""  # the program has gone too
        assert child.wait() == -signal.SIGTERM


def test_mistakes_get_one_line(tmp_path, capfd):
    for words, status, message in [
        (["run", "--", str(tmp_path / "absent")], 127, "absent: No such file"),
        (["run", "--", str(tmp_path)], 126, "Permission denied"),
        (["run", "--"], 1, "name the program"),
        (["info", "12345"], 1, "12345 is not an ACL or RT error code"),
        (["info", "ACL_EVENT_SYNC"], 1, "is not an ACL or RT error code"),
    ]:
        assert main(words) == status
        (line,) = capfd.readouterr().err.splitlines()
        assert message in line


def test_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"ascendrt {art.__version__}\n"


def test_info_explains_a_code(capsys):
    assert main(["info", "507035"]) == 0
    assert capsys.readouterr().out.startswith("507035 ACL_ERROR_RT_VECTOR_CORE_EXCEPTION: a kernel")
    assert main(["info", "--json", "acl_error_rt_no_device"]) == 0
    explained = json.loads(capsys.readouterr().out)
    assert (explained["code"], explained["rt_error"]) == (207004, "RT_ERROR_NO_DEVICE")


def test_the_self_test_reports_what_differs(monkeypatch, capsys):
    rules = self_test.rules()
    wrong = rules[0]._replace(id="made.wrong", expected_code="0")
    broken = rules[0]._replace(id="made.broken", state_before="aclrtSetDevice(-1)")
    with_kernel = next(rule for rule in rules if rule.needs_kernels)
    monkeypatch.setattr(self_test, "rules", lambda: [rules[0], wrong, broken, with_kernel])
    assert main(["info", "--self-test"]) == 1
    text = capsys.readouterr().out
    assert "1 of 3 rules hold" in text
    assert "made.wrong: expected 0, got 100002" in text
    assert "got 107001 from the set-up step aclrtSetDevice(-1)" in text
