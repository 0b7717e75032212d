"""Another process with the raw layer loaded, which evaluates what it is sent."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

import ascendrt as art
from ascendrt import acl, rt
from support.raw_launches import read_word

MIB = 1 << 20


def write_word(address, value):
    acl.aclrtMemcpy(address, 8, np.uint64(value), 8, acl.ACL_MEMCPY_HOST_TO_DEVICE)


def physical(size=2 * MIB):
    place = acl.aclrtMemLocation(0, acl.ACL_MEM_LOCATION_TYPE_DEVICE)
    properties = acl.aclrtPhysicalMemProp(memAttr=acl.ACL_HBM_MEM_HUGE, location=place)
    return acl.aclrtMallocPhysical(size, properties, 0)


def mapped(handle, size=2 * MIB):
    address = acl.aclrtReserveMemAddress(size, 0, None, 0)
    acl.aclrtMapMem(address, size, 0, handle, 0)
    return address


class Peer:
    """`peer("x := f(y)", y=1)` gives the value there, or raises what it raised."""

    def __init__(self, device=0):
        paths = [Path(__file__).parents[1], Path(art.__file__).parents[1]]
        self.process = subprocess.Popen(
            [sys.executable, "-c", f"from support import peer; peer.serve({device})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths))},
        )
        self.pid = self.process.pid

    def __call__(self, expression, **values):
        pickle.dump((expression, values), self.process.stdin)
        self.process.stdin.flush()
        result = pickle.load(self.process.stdout)
        if isinstance(result, Exception):
            raise result
        return result

    def kill(self):
        """It is left unreaped, as a pool leaves a worker that has crashed."""
        self.process.kill()
        os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.communicate()


def serve(device):
    acl.aclrtSetDevice(device)
    names = {**globals(), **vars(acl), **vars(rt), "read_word": read_word}
    names["stream"] = acl.aclrtCreateStream()
    while sys.stdin.buffer.peek(1):
        expression, values = pickle.load(sys.stdin.buffer)
        names.update(values)
        try:
            result = eval(f"({expression})", names)
        except Exception as error:
            result = error
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.flush()
