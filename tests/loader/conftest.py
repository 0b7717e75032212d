import json

import pytest
from support.process import run_python


@pytest.fixture
def bare_machine(tmp_path):
    """Variables that hide whichever CANN this run itself was pointed at."""
    names = ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_INSTALL_PATH", "ASCENDRT_BACKEND")
    return {**dict.fromkeys(names), "HOME": tmp_path}


@pytest.fixture
def info(bare_machine):
    """info(env) gives what `ascendrt info --json` reports in a fresh process."""

    def report(env):
        code = "import sys; from ascendrt._cli import main; sys.exit(main(['info', '--json']))"
        done = run_python(code, env=bare_machine | env, status=None)
        found = json.loads(done.stdout)
        assert (done.returncode, done.stderr) == (found["error"] is not None, "")
        return found | {"tried": {item["path"]: item["problem"] for item in found["tried"]}}

    return report
