"""The raw calls that describe devices, and set limits, options and callbacks."""

import os
import tempfile
from unittest import mock

from ascendrt import acl
from support.raw_cases import case, code_of

INVALID, ACL_INVALID, UNSUPPORTED = 107000, 100000, 207000


@case
def event_numbers(stream):
    available = acl.aclrtGetEventAvailNum()
    first, second = (acl.aclrtCreateEventWithFlag(acl.ACL_EVENT_SYNC) for _ in range(2))
    assert acl.aclrtGetEventAvailNum() == available - 2
    assert acl.aclrtGetEventId(first) != acl.aclrtGetEventId(second)
    assert code_of(acl.aclrtGetEventId, acl.aclrtCreateEvent()) == 507000


@case
def the_log(stream):
    with (
        tempfile.TemporaryFile() as log,
        mock.patch.dict(os.environ, ASCEND_SLOG_PRINT_TO_STDOUT="1"),
    ):
        original = os.dup(1)
        os.dup2(log.fileno(), 1)
        acl.aclAppLog(acl.ACL_INFO, "main", "a.py", 3, "too quiet")
        acl.aclAppLog(acl.ACL_ERROR, "main", "a.py", 4, "100%s %n")
        os.dup2(original, 1)
        os.close(original)
        log.seek(0)
        assert log.read() == b"[ERROR] APP a.py:4 main: 100%s %n\n"
