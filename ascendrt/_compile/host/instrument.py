"""What a build for the checker adds to the ordinary commands.

ThreadSanitizer's instrumentation names every load and store, and UndefinedBehaviorSanitizer's
every signed overflow. Their libraries are left out, and the hooks in kernel_hooks.o tell the host
device instead.
"""

from __future__ import annotations

from ascendrt import host

_WRAPPED = ("memcpy", "memmove", "memset")


def compile_flags(gcc: int | None) -> list[str]:
    """For preprocessing and compiling. They are not passed to the linker. None is clang."""
    flags = ["-fsanitize=thread", "-U_FORTIFY_SOURCE", *(f"-fno-builtin-{f}" for f in _WRAPPED)]
    # -fwrapv would switch this check off. The checked operations still wrap.
    flags += ["-fno-wrapv", "-fsanitize=signed-integer-overflow"]
    if gcc is None:
        # It instruments last: it would pass over wide and masked accesses, and the copies of an
        # unrolled access would each skip, which the recorder is slow at.
        flags += ["-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"]
        # By default it leaves out a read that a write follows, as in z[i] += x[i].
        return [*flags, "-gdwarf-4", "-mllvm", "-tsan-instrument-read-before-write"]
    if gcc < 11:  # it calls a hook on entering each function, which only costs time
        return flags
    return [*flags, "--param=tsan-instrument-func-entry-exit=0", "-Wno-tsan"]


def link_flags() -> list[str]:
    hooks = host.library_path().with_name("kernel_hooks.o")
    return [str(hooks), *(f"-Wl,--wrap={name}" for name in _WRAPPED)]
