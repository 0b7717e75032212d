import subprocess
import sys
from pathlib import Path

import ascendrt

PROGRAM = """
import numpy as np
from ascendrt import acl, rt

stream, event = acl.aclrtCreateStream(), acl.aclrtCreateEvent()
acl.aclrtRecordEvent(event, stream)
acl.aclrtRecordEvent(event, None)
address = acl.aclrtMalloc(8, acl.ACL_MEM_MALLOC_HUGE_ONLY | acl.ACL_MEM_TYPE_LOW_BAND_WIDTH)
acl.aclrtMemcpy(address + 4, 4, np.zeros(4), 4, acl.ACL_MEMCPY_HOST_TO_DEVICE)
acl.aclrtLaunchHostFunc(stream, str.upper, "text")
arguments = rt.rtArgsEx_t(args=bytearray(8), hostInputInfoPtr=[rt.rtHostInputInfo_t(0, 4)])
offset: int = arguments.hostInputInfoPtr[0].dataOffset + rt.RtTaskCfgInfoT().qos
rt.rtKernelLaunchWithFlagV2(1, 1, arguments, None, stream, 0)
acl.aclrtSynchronizeStream(event)  # wrong
acl.aclrtSynchronizeStream(address)  # wrong
rt.rtKernelLaunch(1, 1, b"", 0, None, event)  # wrong
acl.aclrtMemcpy(address, 4, b"", 4, acl.ACL_HBM_MEM)  # wrong
acl.aclrtLaunchHostFunc(stream, str.upper, 3)  # wrong
arguments.argsSize = "8"  # wrong
"""


def test_mypy_tells_handles_apart():
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "-c", PROGRAM],
        cwd=Path(ascendrt.__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )
    refused = {int(line.split(":")[1]) for line in done.stdout.splitlines() if ": error:" in line}
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert refused == {number for number, line in lines if line.endswith("# wrong")}, done.stdout
