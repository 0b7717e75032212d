"""`ascendrt cc` in the hands of a build tool: objects, dependency files and the vendor's flags."""

import ctypes
import shlex
import subprocess
from pathlib import Path

import pytest
from support.process import child_environment

from ascendrt import host
from ascendrt._cli import main
from ascendrt._cli.cc.options import parse

pytestmark = pytest.mark.host_only

FILES = {
    "my #1 $header.h": "#define AMOUNT 4\n",
    "helper.asc": '#include "my #1 $header.h"\n'
    "__aicore__ void put(__gm__ int32_t* out, int at) { out[at] = AMOUNT; }\n",
    "kernel.asc": "__aicore__ void put(__gm__ int32_t* out, int at);\n"
    "__global__ __vector__ void fill(__gm__ int32_t* out, int at) { put(out, at); }\n"
    'extern "C" void launch(void* out, int at) { fill<<<1, nullptr, nullptr>>>(out, at); }\n',
    "main.c": """
#include <stdio.h>
#include "acl/acl.h"
void launch(void* out, int at);
int main(int count, char** words) {
  void* out;
  int value;
  aclrtSetDevice(0);
  aclrtMalloc(&out, 4, ACL_MEM_MALLOC_HUGE_FIRST);
  launch(out, count - 1);
  aclrtSynchronizeDevice();
  aclrtMemcpy(&value, 4, out, 4, ACL_MEMCPY_DEVICE_TO_HOST);
  printf("%d", value);
  return aclrtFree(out);
}
""",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)


def cc(line):
    return main(["cc", *shlex.split(line)])


def test_checked_objects_are_linked_separately_by_any_linker():
    assert cc("--npu-arch=dav-2201 --sanitizer -dc -MMD -MP helper.asc kernel.asc") == 0
    header = f"{Path.cwd()}/my\\ \\#1\\ $$header.h"
    rule = f"helper.o: \\\n {Path.cwd()}/helper.asc \\\n {header}\n{header}:\n"
    assert Path("helper.d").read_text() == rule
    assert cc("-c main.c -MD -MT all -MF main.deps") == 0
    assert Path("main.deps").read_text().startswith("all:")
    assert "/stdio.h" in Path("main.deps").read_text()

    library = host.library_path()
    link = ["g++", "main.o", "kernel.o", "helper.o", library, f"-Wl,-rpath,{library.parent}"]
    subprocess.run(link, check=True, timeout=120)
    env = child_environment({"ASCENDRT_CHECK": "1"})
    clean, overrun = (
        subprocess.run(words, env=env, capture_output=True, text=True, timeout=60, check=True)
        for words in (["./a.out"], ["./a.out", "past the end"])
    )
    assert (clean.stdout, clean.stderr) == ("4", "")
    assert "out-of-bounds" in overrun.stderr
    assert "helper.asc:2" in overrun.stderr


def test_a_static_library():
    assert cc("-lib helper.asc kernel.asc -o libfill.a") == 0
    Path("link.rsp").write_text("main.c -L. -lfill -o 'the program'")
    assert cc("@link.rsp") == 0
    assert subprocess.check_output(["./the program"], timeout=60) == b"4"


def test_have_workspace_gives_the_kernel_the_users_part(device, stream):
    Path("split.asc").write_text("""
        extern "C" __global__ __vector__ void split(__gm__ int64_t* out, GM_ADDR room, GM_ADDR) {
          *out = room - AscendC::GetSysWorkSpacePtr();
        }""")
    assert cc("--shared -DHAVE_WORKSPACE -DHAVE_TILING split.asc -o libsplit.so") == 0
    out, room = device.zeros(1, "int64"), device.alloc(17 << 20)
    assert ctypes.CDLL("./libsplit.so").aclrtlaunch_split(1, stream, out, room, None) == 0
    stream.synchronize()
    assert out.numpy()[0] == 16 << 20


def test_linker_inputs_keep_their_places_among_the_options():
    line = "-Wl,--whole-archive a.a -Wl,--no-whole-archive -l m b.so.1 -Xlinker -s x.so.cpp -s"
    options = parse(shlex.split(line))
    first, second = (str(Path(name).absolute()) for name in ("a.a", "b.so.1"))
    assert options.link == [
        *("-Wl,--whole-archive", first, "-Wl,--no-whole-archive", "-lm", second),
        *("-Xlinker", "-s", "-s"),
    ]
    assert options.sources == [(Path("x.so.cpp"), "c++")]


def test_flags_for_the_npu_alone_are_dropped():
    line = "-g3 --cce-res-usage -mllvm -cce-aicore-stack-size=0x8000 --gcc-toolchain=/usr -w"
    options = parse(shlex.split(f"{line} --cce-auto-sync a.cpp -isystem absent -x asc b.cpp -c"))
    assert options.compile == ["-g3", "-isystemabsent"]
    assert options.sources == [(Path("a.cpp"), "c++"), (Path("b.cpp"), "asc")]


@pytest.mark.parametrize("flag", ["--npu-arch=dav-3510", "--npu-soc=Ascend310P3", "--enable-simt"])
def test_another_architecture_is_refused_by_name(capsys, flag):
    assert cc(f"-c kernel.asc {flag}") == 1
    assert f"{flag} is not supported" in capsys.readouterr().err
    assert not Path("kernel.o").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-c", "no input files"),
        ("-c a.asc b.asc -o a.o", "go with only one"),
        ("-c a.o", "can only be linked"),
        ("--kernel --shared a.asc", "--kernel takes only"),
        ("a.asc --absent", "--absent"),
    ],
)
def test_a_wrong_command_line_is_explained(capsys, line, message):
    with pytest.raises(SystemExit):
        cc(line)
    assert message in capsys.readouterr().err
