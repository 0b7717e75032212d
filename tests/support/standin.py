"""A stand-in CANN: the real file names, forwarding to the host device, failing on request.

    cann = standin.install(tmp_path)
    run_python('''
        from support.standin import Control
        control = Control()
        control.fail("aclrtMalloc", 207001, nth=2)
        ...
    ''', env=cann.env)

As a script, `standin.py FOLDER` makes a CANN-shaped folder of the host library and prints it.
"""

import atexit
import contextlib
import ctypes
import functools
import itertools
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from ascendrt import host

TESTS = Path(__file__).resolve().parents[1]
EXPORTS = {
    "libacl_rt.so": "acl*",
    "libascendcl.so": "acl*",
    "libruntime.so": "rt*",
    "libacl_rt_impl.so": "acl*Impl",
}


def _compiler(*arguments):
    subprocess.run([*shlex.split(os.environ.get("CXX") or "c++"), *arguments], check=True)


@functools.cache
def _parts():
    """The folder with what all stand-ins share, built once for the process."""
    folder = Path(tempfile.mkdtemp(prefix="standin-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    subprocess.run([sys.executable, "-m", "tools.generate", folder], cwd=TESTS.parent, check=True)
    common = ["-std=c++17", "-fPIC", "-pthread", f"-I{folder}", f"-I{folder}/package/include"]
    common += [TESTS / "support/standin.cpp"]
    _compiler(*common, "-c", "-DSTANDIN_ENTRIES", "-o", folder / "entries.o")
    state = [f'-DSTANDIN_HOST_LIBRARY="{host.library_path()}"', "-Wl,-soname,libstandin.so", "-ldl"]
    _compiler(*common, "-shared", *state, "-o", folder / "libstandin.so")
    driver = ["-x", "c++", os.devnull, "-Wl,-soname,libascend_hal.so"]
    _compiler("-shared", *driver, "-o", folder / "libascend_hal.so")
    return folder


@functools.cache
def _library(name, without):
    parts = _parts()
    output = Path(tempfile.mkdtemp(dir=parts)) / name
    hidden = [*without, "*"] if name.endswith("_impl.so") else [*without, *_impl_names(), "*"]
    exports = output.with_suffix(".map")
    exports.write_text(f"{{ global: {EXPORTS[name]}; local: {'; '.join(hidden)}; }};")
    flags = f"-Wl,-soname,{name},--version-script={exports},-rpath,$ORIGIN,--no-as-needed"
    inputs = [parts / file for file in ("entries.o", "libstandin.so", "libascend_hal.so")]
    _compiler("-shared", flags, *inputs, "-o", output)
    return output


def _impl_names():
    return [f"aclrtLaunchKernel{way}Impl" for way in ("", "V2", "WithConfig", "WithHostArgs")]


class Cann(NamedTuple):
    root: Path
    libraries: Path

    @property
    def env(self):
        """The variables that make a child process find this install."""
        return {"ASCEND_HOME_PATH": str(self.root), "ASCENDRT_BACKEND": "auto"}


def install(folder, *, without=(), missing_dependency=False, devlib=False):
    """Make a stand-in CANN in `folder`/cann.

    `without` names symbols to leave out, `missing_dependency` leaves out the driver's
    libascend_hal.so, and `devlib` gives nothing but the link-time stubs.
    """
    root = Path(folder) / "cann"
    libraries = root / ("devlib" if devlib else "lib64")
    libraries.mkdir(parents=True)
    for name in EXPORTS:
        shutil.copy(_library(name, tuple(without)), libraries)
    shutil.copy(_parts() / "libstandin.so", libraries)
    shutil.copy(_parts() / "libascend_hal.so", root if missing_dependency else libraries)
    return Cann(root, libraries)


def cann_shaped_folder(path):
    """Make `path` a CANN root that holds only copies of the host library, and return it."""
    libraries = Path(path).resolve() / "lib64"
    libraries.mkdir(parents=True, exist_ok=True)
    for name in ("libacl_rt.so", "libruntime.so"):
        (libraries / name).unlink(missing_ok=True)  # a running process may have it mapped
        shutil.copy(host.library_path(), libraries / name)
    return libraries.parent


class Call(NamedTuple):
    name: str
    arguments: tuple[int, ...]  # each as an unsigned 64-bit number


class _Record(ctypes.Structure):
    _fields_ = (
        ("function", ctypes.c_int32),
        ("argument_count", ctypes.c_int32),
        ("arguments", ctypes.c_uint64 * 10),
    )


class Control:
    """Steers the stand-in of this process, before or after ascendrt has loaded it."""

    def __init__(self):
        root = Path(os.environ["ASCEND_HOME_PATH"])
        self._library = library = ctypes.CDLL(str(root / "lib64/libstandin.so"))
        library.standin_name.restype = ctypes.c_char_p
        library.standin_add_rule.restype = ctypes.c_bool
        for function in (library.standin_count, library.standin_failures, library.standin_calls):
            function.restype = ctypes.c_uint64
        names = itertools.takewhile(bool, map(library.standin_name, itertools.count()))
        self.names = [name.decode() for name in names]

    def fail(self, names, code, *, nth=0, every=1, chance=1.0, seed=0, then=0, spare=()):
        """From now on, answer calls of `names` (one, several, or None for any) with `code`.

        All of them fail, or only the `nth`, or each `every`th, or each with a seeded `chance`.
        After the first such failure, all calls of all functions give `then`, if that is not 0.
        Functions in `spare` are left out. A failed call does not reach the device.
        """
        wanted = {names} if isinstance(names, str) else set(self.names if names is None else names)
        if unknown := wanted.union(spare).difference(self.names):
            raise ValueError(f"no such functions: {sorted(unknown)}")
        applies = bytes(name in wanted and name not in spare for name in self.names)
        counts = map(ctypes.c_uint64, (nth, every))
        odds = (ctypes.c_double(chance), ctypes.c_uint64(seed))
        if not self._library.standin_add_rule(applies, code, then, *counts, *odds):
            raise ValueError("too many rules; call repair()")

    @contextlib.contextmanager
    def pausing(self, name, thread):
        """Start `thread`, and hold it at its first call of `name` for the length of the block."""
        self._library.standin_pause(self.names.index(name))
        thread.start()
        while not self._library.standin_is_paused():
            assert thread.is_alive()
        try:
            yield
        finally:
            self._library.standin_resume()
            thread.join()

    def repair(self):
        """Drop every rule."""
        self._library.standin_repair()

    def forget(self):
        """Clear the counts and the record."""
        self._library.standin_forget()

    def echo(self, descriptor):
        """Write each later call's name to a file descriptor, also during exit."""
        self._library.standin_echo(descriptor)

    def count(self, name=None):
        """The calls of one function, or of all."""
        return self._library.standin_count(-1 if name is None else self.names.index(name))

    def failures(self):
        """How many calls were failed."""
        return self._library.standin_failures()

    def calls(self, name=None):
        """The latest 65,536 calls, oldest first; or those among them of one function."""
        records = (_Record * min(self.count(), 65536))()
        length = self._library.standin_calls(records, ctypes.c_uint64(len(records)))
        calls = (
            Call(self.names[record.function], tuple(record.arguments[: record.argument_count]))
            for record in records[:length]
        )
        return [call for call in calls if name in (None, call.name)]


if __name__ == "__main__":
    print(cann_shaped_folder(sys.argv[1]))
