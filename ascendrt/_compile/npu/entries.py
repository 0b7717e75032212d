"""The entry functions of an NPU object.

The user's kernels are compiled as ordinary device functions. Each gets an `extern "C"` entry that
states its type, so that it has a plain global symbol even if it is a template.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ascendrt._compile import cache, records
from ascendrt._compile.plan import Instance, Plan
from ascendrt._errors import NotSupportedError

_MIXED = re.compile(r"KERNEL_TYPE_MIX(?:_AIC_|,)(\d)[_,](\d)")
_RATIOS = ((0, 1), (1, 0), (1, 1), (1, 2))


@dataclass(frozen=True)
class KernelType:
    # The cores of each kind that run one block.
    cube: int
    vector: int
    mixed: bool = False

    @classmethod
    def of(cls, task: str, name: str) -> KernelType:
        if task in ("KERNEL_TYPE_AIV_ONLY", "KERNEL_TYPE_AIC_ONLY"):
            return cls(int("AIC" in task), int("AIV" in task))
        match = _MIXED.fullmatch(task.replace("MIX_AIV_1_0", "MIX,0,1"))
        if not match or (int(match[1]), int(match[2])) not in _RATIOS:
            raise NotSupportedError(
                f"{name} has the type {task}, which compile cannot build for this chip; it knows "
                "__vector__, __cube__ and __mix__ with 0, 1 or 1, 0 or 1, 1 or 1, 2"
            )
        return cls(int(match[1]), int(match[2]), mixed=True)

    @property
    def cores(self) -> list[str]:
        return [core for core, count in (("cube", self.cube), ("vector", self.vector)) if count]

    @property
    def qualifier(self) -> str:
        return f"__mix__({self.cube}, {self.vector})" if self.mixed else f"__{self.cores[0]}__"


@dataclass(frozen=True)
class Entry:
    instance: Instance
    parameter_count: int
    # None leaves it to the run-time compiler's own inference.
    type: KernelType | None
    # The parameter that is the system workspace, if the kernel uses one.
    workspace: int | None

    @property
    def symbol(self) -> str:
        """What the runtime finds it by. That would remove a `_mix_ai?` from it."""
        name = self.instance.info.symbol or ""
        if name.isidentifier() and name.isascii() and not records.runtime_name(name)[1]:
            return name
        return "_".join(
            [*re.findall("[A-Za-z0-9]+", name.replace("_", "")), cache.digest(name)[:8]]
        )

    def _definition(
        self, names: Mapping[str, str], head: str, parameters: Sequence[str], start: str = ""
    ) -> str:
        kernel = self.instance.kernel
        values = ", ".join(f"argument{index}" for index in range(self.parameter_count))
        function = "::".join(["", *kernel.path[:-1], names.get(kernel.name, kernel.name)])
        function += self.instance.arguments
        return (
            f"namespace {'::'.join([*kernel.path[:-1], 'ascendrt_entry_' + self.symbol])} {{\n"
            f"using ascendrt_function = decltype(&{function});\n"
            f'extern "C" {head}({", ".join(parameters)}) {{\n'
            f"{start}  {function}({values});\n}}\n}}\n"
        )

    def _parameters(self) -> list[str]:
        return [
            f"::ascendrt::layout::Parameter<ascendrt_function, {index}> argument{index}"
            for index in range(self.parameter_count)
        ]

    def for_rtc(self, names: Mapping[str, str]) -> str:
        """The run-time compiler adds the records and the set-up of a mixed kernel."""
        parameters = self._parameters()
        if self.workspace is not None:
            parameters[self.workspace] = f"__kfc_workspace__ GM_ADDR argument{self.workspace}"
        qualifier = self.type.qualifier if self.type else "__aicore__"
        return self._definition(names, f"__global__ {qualifier} void {self.symbol}", parameters)

    def for_core(self, names: Mapping[str, str], type_: KernelType, core: str) -> str:
        """One side's entry, with what the run-time compiler would have added."""
        symbol, parameters, start = self.symbol, self._parameters(), ""
        if type_.mixed:
            symbol += records.SUFFIXES[core]
            parameters.insert(0, "uint64_t ffts_address")
            start += "  set_ffts_base_addr(ffts_address);\n"
        if self.workspace is not None:
            start += f"  ::AscendC::SetSysWorkspaceForce((GM_ADDR)argument{self.workspace});\n"
        encoded = records.encode(type_.cube, type_.vector, mixed=type_.mixed)
        words = ", ".join(f"{word}U" for (word,) in struct.iter_unpack("<I", encoded))
        return self._definition(
            names, f"__global__ __aicore__ void {symbol}", parameters, start
        ) + (
            f"static const unsigned ascendrt_records_{symbol}[] "
            f'__attribute__((used, section("{records.SECTION}.{symbol}"))) = {{{words}}};\n'
        )


def inner_names(plan: Plan, tag: str) -> dict[str, str]:
    """New names for the kernels whose symbols would clash with an entry's, or another object's."""
    is_inline = not any(kernel.is_instance for kernel in plan.kernels)
    clashing = (kernel for kernel in plan.kernels if kernel.has_c_linkage or not is_inline)
    return {kernel.name: f"{kernel.name}_body_{tag}" for kernel in clashing}


def as_device_functions(plan: Plan, names: Mapping[str, str]) -> tuple[str, str]:
    """The lines before and after the source that make its kernels ordinary device functions."""
    signatures = [kernel.declaration.signature for kernel in plan.kernels if kernel.body]
    says_aicore = all(any("aicore" in token.text for token in one) for one in signatures)
    space = "" if says_aicore else "__aicore__"
    # An explicit instantiation cannot be inline. The runtime passes over hidden functions.
    is_instantiated = any(kernel.is_instance for kernel in plan.kernels)
    meanings = {
        "__global__": '__attribute__((visibility("hidden")))' if is_instantiated else "inline",
        "__vector__": space,
        "__cube__": space,
        "__mix__(cube, vector)": space,
        "__kfc_workspace__": "",
        "KERNEL_TASK_TYPE(key, type)": "",
        "KERNEL_TASK_TYPE_DEFAULT(type)": "",
        **names,
    }
    before, after = "", "\n"
    for macro, meaning in meanings.items():
        name = macro.partition("(")[0]
        before += f'#pragma push_macro("{name}")\n#undef {name}\n#define {macro} {meaning}\n'
        after += f'#undef {name}\n#pragma pop_macro("{name}")\n'
    return before, after + '#line 1 "<entry points>"\n'
