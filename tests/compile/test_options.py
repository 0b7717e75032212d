"""The arguments of `compile` that reach the compiler's command line."""

import numpy as np
import pytest

from ascendrt._compile.elf import Elf

pytestmark = pytest.mark.host_only

SOURCE = """extern "C" __global__ __aicore__ void settings(__gm__ int32_t* out) {
#ifdef ASCENDRT_NO_AUTO_SYNC
  out[0] = 1;
#endif
#ifdef EXTRA
  out[1] = EXTRA;
#endif
}"""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, [0, 0]),
        ({"auto_sync": False, "debug": True}, [1, 0]),
        ({"options": ["--cce-auto-sync=off", "-DEXTRA=7", "-mllvm", "-cce-aicore-x=1"]}, [1, 7]),
    ],
)
def test_settings_reach_the_source(device, stream, arguments, expected):
    out = device.zeros(2, np.int32)
    module = device.compile(SOURCE, **arguments)
    module.kernel("settings").launch(stream, 1, out)
    assert out.numpy().tolist() == expected
    if arguments.get("debug"):
        assert Elf(module.path.read_bytes()).section(".debug_info")


def test_bad_options_are_refused(device):
    with pytest.raises(TypeError, match="not one string"):
        device.compile(SOURCE, options="-O1")
    with pytest.raises(ValueError, match="--cce-auto-sync=no"):
        device.compile(SOURCE, options=["--cce-auto-sync=no"])
