import re
import subprocess
import sys

import pytest
from support.process import child_environment

from ascendrt import host
from ascendrt._compile import tools

pytestmark = pytest.mark.host_only

PROGRAM = r"""
#include <cstdlib>
#include <memory>
#include <string>
#include "acl/acl.h"
#include "kernel_operator.h"

__global__ __aicore__ void answer(__gm__ int* out) { *out = 42; }

int main(int, char** words) {
  const auto bug = std::make_shared<std::string>(words[1]);
  void* out = nullptr;
  int seen = 0;
  aclrtSetDevice(0);
  aclrtMalloc(&out, 4, ACL_MEM_MALLOC_HUGE_FIRST);
  answer<<<1, nullptr, nullptr>>>(static_cast<int*>(out));
  if (*bug != "race") aclrtSynchronizeDevice();
  aclrtMemcpy(&seen, 4, out, 4, ACL_MEMCPY_DEVICE_TO_HOST);
  aclrtSynchronizeDevice();
  if (bug->rfind("leak", 0) != 0) aclrtFree(out);
  if (*bug == "twice") aclrtFree(out);
  for (int turn = 0; *bug == "loop" && turn < 50; ++turn) aclrtMallocHost(&out, 8);
  if (*bug == "crash") std::abort();
  if (*bug != "leak") aclrtResetDevice(0);
  return *bug == "status" ? 7 : 0;
}
"""


def ascendrt(*words):
    command = [sys.executable, "-m", "ascendrt", *words]
    return subprocess.run(
        command, env=child_environment(), capture_output=True, text=True, timeout=120, check=False
    )


def build(folder, *flags):
    (folder / "answer.cpp").write_text(PROGRAM)
    done = ascendrt("cc", *flags, folder / "answer.cpp", "-o", folder / "answer")
    assert done.returncode == 0, done.stderr
    return folder / "answer"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("checked"), "--check")


@pytest.mark.parametrize(
    ("bug", "status", "words"),
    [
        ("none", 0, ["found nothing\n"]),
        ("status", 7, ["found nothing\n"]),
        ("race", 1, ["writes at .*answer.cpp:8, queued at .*answer.cpp:16", "found 1 race"]),
        ("race", 1, ["check: race: ", "a synchronous copy reads, called at .*answer.cpp:18"]),
        ("leak", 1, [r"of 4 bytes .*\(allocated at .*answer.cpp:15\) is never", "found 1 leak"]),
        ("leak before a reset", 1, ["found 1 leak"]),
        ("loop", 1, [r"cpp:22\) is never freed, nor are 49 more .*400 bytes", "found 1 leak"]),
        ("twice", 1, ["freed twice\n.*cpp:20\n.*cpp:21", "found 1 use-after-free"]),
        ("crash", -6, ["found nothing before the program was ended by signal 6"]),
    ],
)
def test_a_c_program_gets_findings_on_stderr(program, bug, status, words):
    done = ascendrt("check", "--", program, bug)
    assert done.returncode == status
    assert all(re.search(word, done.stderr) for word in words), done.stderr


def test_leaks_are_found_every_time(program):
    environment = child_environment({"ASCENDRT_CHECK": " On "})
    for _ in range(20):
        for bug, count in (("leak", 1), ("none", 0)):
            said = subprocess.check_output(
                [program, bug], env=environment, stderr=subprocess.STDOUT
            )
            assert said.count(b"never freed") == count


def test_a_program_built_without_the_checker_is_not_passed_in_silence(tmp_path):
    program = build(tmp_path)
    for flags, status in (((), 0), (["--fail-unchecked"], 1)):
        done = ascendrt("check", *flags, "--", program, "none")
        assert done.returncode == status
        assert "kernel answer was not built for the checker" in done.stderr
        assert "1 of the program's kernels ran unchecked" in done.stderr


def test_a_program_that_never_starts_has_no_verdict(tmp_path):
    done = ascendrt("check", "--", tmp_path / "missing")
    assert (done.returncode, "found" in done.stderr) == (127, False)


@pytest.mark.parametrize("order", [("check", "trace"), ("trace", "check"), ("run", "trace")])
def test_the_commands_nest(program, order):
    inner = [sys.executable, "-m", "ascendrt", order[1], "--", program, "race"]
    said = ascendrt(order[0], "--", *inner).stderr
    assert "1 launch" in said
    assert ("queued at" in said) == ("check" in order)


def test_a_python_program_that_never_waits_still_fails():
    code = """if True:
        import ascendrt as art
        from ascendrt import acl
        kept = art.Device(0).zeros(4, "i4")
        acl.aclrtMemset(kept.ptr, 20, 0, 20)
        acl.aclrtMallocHost(64)
    """
    done = ascendrt("check", "--", sys.executable, "-c", code)
    assert done.returncode == 1
    assert "found 1 out-of-bounds, 1 leak" in done.stderr
    assert "allocated at <string>:6" in done.stderr


PLUG_IN = r"""
#include "acl/acl.h"
extern "C" void entered();
static const int loaded = [] {
  entered();
  void* lost = nullptr;
  return aclrtSetDevice(0) + aclrtMalloc(&lost, 4, ACL_MEM_MALLOC_HUGE_FIRST);
}();
"""
LOADER = r"""
#include <dlfcn.h>
#include <future>
#include "acl/acl.h"
std::promise<void> inside, reported;
extern "C" void entered() { inside.set_value(), reported.get_future().wait(); }
int main(int, char** words) {
  void* memory = nullptr;
  aclrtSetDevice(0);
  aclrtMalloc(&memory, 4, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtFree(memory);
  auto loading = std::async(std::launch::async, [&] { dlclose(dlopen(words[1], RTLD_NOW)); });
  inside.get_future().wait();
  aclrtFree(memory);
  reported.set_value();
}
"""


def test_lines_are_found_while_a_library_loads_and_after_it_has_gone(tmp_path):
    (tmp_path / "plug.cpp").write_text(PLUG_IN)
    (tmp_path / "loader.cpp").write_text(LOADER)
    flags = ["-g", "-pthread", f"-I{host.include_dir()}", host.library_path()]
    plug_in, loader = tmp_path / "plug.so", tmp_path / "loader"
    compiler = tools.system_compiler()
    for output, more in ((plug_in, ["-shared", "-fPIC"]), (loader, ["-rdynamic", "-ldl"])):
        command = [*compiler, output.with_suffix(".cpp"), *flags, *more, "-o", output]
        subprocess.run([*command, "-Wl,--allow-shlib-undefined"], check=True)
    said = ascendrt("check", "--", loader, plug_in).stderr
    assert re.search(r"and again at .*loader.cpp:14\n", said), said
    assert re.search(r"allocated at .*plug.cpp:7\) is never freed", said), said


@pytest.mark.parametrize(("kinds", "status"), [(["leak"], 1), (["leak", "race"], 0), (["rase"], 2)])
def test_the_command_ignores_kinds(program, kinds, status):
    done = ascendrt("check", *(f"--ignore={kind}" for kind in kinds), "--", program, "race")
    assert done.returncode == status, done.stderr


def test_the_setting_ignores_kinds_and_names_a_wrong_one(program):
    environment = child_environment({"ASCENDRT_CHECK": "1", "ASCENDRT_CHECK_IGNORE": "pipes, leak"})
    said = subprocess.check_output([program, "leak"], env=environment, stderr=subprocess.STDOUT)
    assert b"'pipes', which is not a kind" in said
    assert b"never freed" not in said


def test_host_calls_are_named_by_the_users_file(tmp_path):
    (tmp_path / "twice.cpp").write_text(
        '#include "acl/acl.h"\nint main() { void* p; aclrtSetDevice(0);\n'
        "aclrtMalloc(&p, 4, ACL_MEM_MALLOC_HUGE_FIRST);\naclrtFree(p);\naclrtFree(p); }"
    )
    built = ascendrt("cc", "--check", tmp_path / "twice.cpp", "-o", tmp_path / "twice")
    assert built.returncode == 0, built.stderr
    said = ascendrt("check", "--", tmp_path / "twice").stderr
    assert all(f"{tmp_path}/twice.cpp:{line}" in said for line in (3, 4, 5)), said
