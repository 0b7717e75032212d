"""Projects in the vendor's two styles, built by the real CMake."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.process import child_environment

from ascendrt import host

PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
pytestmark = [
    pytest.mark.host_only,
    pytest.mark.skipif(not shutil.which("cmake", path=PATH), reason="needs CMake"),
]


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(Path(__file__).with_name("project"), tmp_path / "my project")


def run(project, *command, succeeds=True):
    settings = dict.fromkeys(("CMAKE_PREFIX_PATH", "ASCENDC_CMAKE_DIR"), host.cmake_dir())
    settings |= dict.fromkeys(("ASCEND_HOME_PATH", "CMAKE_CXX_COMPILER_LAUNCHER", "MAKEFLAGS"))
    done = subprocess.run(
        command,
        cwd=project,
        env=child_environment({**settings, "PATH": PATH}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
        check=False,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def change_the_factor(project):
    header = project / "include/factor.h"
    header.write_text(header.read_text().replace("3", "5"))


def test_the_asc_language_rebuilds_what_a_header_reaches(project):
    run(project, "cmake", "-B", "build", "-G", "Unix Makefiles")
    run(project, "cmake", "--build", "build")
    assert run(project, "build/demo") == "scaled by 3: 21\n"
    assert "Building" not in run(project, "cmake", "--build", "build")

    change_the_factor(project)
    log = run(project, "cmake", "--build", "build")
    assert ("Building ASC" in log, "Building CXX" in log) == (True, False)
    assert run(project, "build/demo") == "scaled by 5: 35\n"

    run(project, "cmake", "build", "-DCMAKE_ASC_ARCHITECTURES=dav-3510")
    log = run(project, "cmake", "--build", "build", succeeds=False)
    assert "--npu-arch=dav-3510 is not supported" in log


def test_ascendc_library_gives_launchers_their_headers_and_a_binary(project, device, stream):
    (link := project / "ascendc_kernel_cmake").symlink_to(host.cmake_dir())
    run(project, "env", f"ASCENDC_CMAKE_DIR={link}", "cmake", "-Slegacy", "-Bbuild", "-GNinja")
    run(project, "cmake", "--build", "build", "-j1", "--target", "install")
    assert run(project, "build/demo") == "scaled by 3: 63\n"
    assert "no work to do" in run(project, "cmake", "--build", "build")
    assert (project / "legacy/out/include/kernels/aclrtlaunch_scale.h").exists()

    change_the_factor(project)
    run(project, "cmake", "--build", "build", "-j1", "--target", "install")
    assert run(project, "build/demo") == "scaled by 5: 175\n"
    with device.load(project / "legacy/out/fatbin/binary/binary.o") as module:
        x = device.full(1, 2, np.int32)
        module.kernel("scale").launch(stream, 1, x)
        assert x.numpy()[0] == 10
