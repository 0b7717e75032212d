"""What the names in a kernel's code say about its type, where it states none."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ascendrt._compile.source.declarations import Declaration
from ascendrt._compile.source.tokens import spell

BOTH_SIDES = "KERNEL_TYPE_MIX_AIC_1_2"
_CUBE = re.compile(
    r"\b(Mmad\w*|mad|Fixpipe|Load(Data|Image)\w*|Matmul(Impl|Client)?|Gemm|Conv[23]D\w*|__c(a|b|c|buf)__"
    r"|(TPosition|QuePosition) ?:: ?([ABC][12]|CO1|TSCM))\b"
)
# A Matmul object that is not a MatmulImpl is driven from the vector cores.
_VECTOR = re.compile(r"\b(VEC(IN|OUT|CALC)|__ubuf__|Matmul(Client)?)\b")
# SyncAll with arguments meets in global memory, and needs no FFTS address.
_CROSS_CORE = re.compile(
    r"\b(SyncAll ?(<[^;()]*> ?)?\( ?\)|CrossCore(Set|Wait)Flag|ffts_cross_core_sync|wait_flag_dev)"
)


def code_of(reached: Iterable[Declaration]) -> str:
    return "\n".join(spell(part.tokens) for part in reached)


def inferred_task(code: str) -> str:
    """The KERNEL_TYPE_... that a kernel's `code` shows; empty for plain vector code.

    Code that is named may never run, so BOTH_SIDES means only that the kernel may need both.
    """
    is_synchronised = bool(_CROSS_CORE.search(code))
    if not _CUBE.search(code):
        return "KERNEL_TYPE_MIX_AIV_1_0" if is_synchronised else ""
    if _VECTOR.search(code):
        return BOTH_SIDES
    return "KERNEL_TYPE_MIX_AIC_1_0" if is_synchronised else "KERNEL_TYPE_AIC_ONLY"
