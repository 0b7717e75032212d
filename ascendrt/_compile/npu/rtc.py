"""Calls CANN's run-time compiler: `python rtc.py LIBRARY SOURCE OUTPUT OPTION...`.

It is a program of its own, so that the compiler's crashes and its copy of LLVM stay out of the
user's process, and so that Ctrl-C stops it.
"""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path


def main(library: str, source: str, output: str, *options: str) -> int:
    rtc, program = ctypes.CDLL(library), ctypes.c_void_p()

    def fetch(getter: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(rtc, f"{getter}Size")(program, ctypes.byref(size))
        data = ctypes.create_string_buffer(size.value + 1)
        return b"" if getattr(rtc, getter)(program, data) else data.raw[: size.value]

    text = Path(source).read_bytes()
    if code := rtc.aclrtcCreateProg(ctypes.byref(program), text, b"kernels.asc", 0, None, None):
        sys.stderr.write(f"aclrtcCreateProg failed with code {code}\n")
        return 1
    words = (ctypes.c_char_p * len(options))(*map(os.fsencode, options))
    code = rtc.aclrtcCompileProg(program, len(options), words)
    sys.stderr.buffer.write(fetch("aclrtcGetCompileLog").rstrip(b"\0"))
    if code:
        sys.stderr.buffer.write(b"\naclrtcCompileProg failed with code %d\n" % code)
        return 1
    Path(output).write_bytes(fetch("aclrtcGetBinData"))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
