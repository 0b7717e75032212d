"""From the runtime's error codes to the legacy `rtError_t`."""

from __future__ import annotations

from ascendrt._raw.generated_errors import BY_CODE, RtError


def legacy_error(code: int) -> RtError | None:
    """The legacy value with the same meaning as `code`, where there is one."""
    return BY_CODE.get(code)
