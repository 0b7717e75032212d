"""Rewrites kernel<<<...>>>(...) launches, and gives kernels their host side. See launch.h."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ascendrt._compile.host import entry_code
from ascendrt._compile.request import Request
from ascendrt._compile.source.kernels import Kernel
from ascendrt._compile.source.scopes import split_declarator, template_parameter_name
from ascendrt._compile.source.tokens import (
    Preprocessed,
    Token,
    Tokens,
    find,
    quote,
    skip_group,
    spell,
    split,
    text_at,
    to_python,
)
from ascendrt._compile.tools import ToolError

_LAUNCH = "::ascendrt::launch"
_STATEMENT_WORDS = ("return", "else", "do", "co_return")


def _group_start(tokens: Tokens, index: int) -> int:
    """Where the (...) or <...> that closes at `index` opens."""
    closer = tokens[index].text
    opener = "(" if closer == ")" else "<"
    depth = 0
    while index > 0:
        text = tokens[index].text
        if text == ")" and closer == ">":
            index = _group_start(tokens, index)
        depth += (text == closer) - (text == opener)
        if depth == 0:
            break
        index -= 1
    return max(index, 0)


def _callee_start(tokens: Tokens, chevrons: int) -> int:
    index = chevrons - 1
    if text_at(tokens, index) == ")":
        return _group_start(tokens, index)
    while index > 0:
        if tokens[index].text == ">":
            index = _group_start(tokens, index) - 1
        before = text_at(tokens, index - 1)
        if before not in ("::", ".", "->") or index < 2:
            break
        outer = tokens[index - 2]
        if outer.text in _STATEMENT_WORDS or not (outer.is_name or outer.text == ">"):
            return index - 1
        index -= 2
    return max(index, 0)


def _arguments_start(tokens: Tokens, chevrons: int) -> int:
    index = chevrons + 1
    while text_at(tokens, index) not in (";", ""):
        if [token.text for token in tokens[index : index + 4]] == [">", ">", ">", "("]:
            return index + 3
        index = skip_group(tokens, index)
    raise ToolError(
        f"{tokens[chevrons].place}: error: a launch is written kernel<<<blocks, nullptr, "
        "stream>>>(arguments)"
    )


def launch_spans(tokens: Tokens) -> Iterator[Tokens]:
    """Each whole `kernel<<<...>>>(...)`."""
    for index, token in enumerate(tokens):
        if token.text == "<<<" and text_at(tokens, index - 1) not in ("operator", ""):
            end = skip_group(tokens, _arguments_start(tokens, index))
            yield tokens[_callee_start(tokens, index) : end]


def _is_one_function(kernels: Sequence[Kernel], callee: Tokens, count: int) -> bool:
    """Whether `callee` names a kernel without the help of its arguments, and is given them all."""
    name = callee[min(find(callee, "<"), len(callee)) - 1].text
    named = [kernel for kernel in kernels if kernel.name == name and not kernel.is_instance]
    given = len(split(callee[find(callee, "<") + 1 : -1]))
    shapes = {(kernel.path, kernel.signature_text()) for kernel in named}
    return len(shapes) == 1 and all(
        len(kernel.parameters) == count
        and len(kernel.declaration.template or ()) == given
        and "..." not in spell(kernel.declaration.tokens[: kernel.declaration.body])
        for kernel in named
    )


def rewrite_launches(text: Preprocessed, kernels: Sequence[Kernel]) -> None:
    tokens = text.tokens
    for index, token in enumerate(tokens):
        if token.text != "<<<" or text_at(tokens, index - 1) in ("operator", ""):
            continue
        start, opener = _callee_start(tokens, index), _arguments_start(tokens, index)
        end = skip_group(tokens, opener)
        callee, arguments = tokens[start:index], tokens[opener + 1 : end - 1]
        configuration = spell(tokens[index + 1 : opener - 3])
        has_braces = any(part[0].text == "{" for part in split(arguments))
        adapts = not has_braces and _is_one_function(kernels, callee, len(split(arguments)))
        text.replace(tokens[index:opener], ")" * adapts)
        begin = f" {_LAUNCH}::Configuration({configuration}).result(("
        text.prepend(callee[0], begin + f"{_LAUNCH}::adapt(&" * adapts)
        text.append(tokens[end - 1], ", 0))")


def _named(text: Preprocessed, part: Tokens, name: Token | None, spare: str) -> tuple[str, str]:
    """A parameter's name, which it is given if it has none, and "..." if it is a pack."""
    if name is None:
        text.append(part[find(part, "=", "[") - 1], f" {spare}")
    return name.text if name else spare, "..." * (find(part, "...") < len(part))


def add_host_side(text: Preprocessed, kernel: Kernel, request: Request, *, prints: bool) -> None:
    """Make the definition of `kernel` launch itself when it is called on the host."""
    arguments = kernel.arguments
    if template := kernel.declaration.template:
        names = (
            _named(text, part, template_parameter_name(part), f"ascendrt_template{index}")
            for index, part in enumerate(template)
        )
        arguments = f"<{', '.join(name + dots for name, dots in names)}>"
    parameters = [
        _named(text, part, split_declarator(part)[1], f"ascendrt_parameter{index}")
        for index, part in enumerate(kernel.plain_parameters)
    ]
    types = ", ".join(f"decltype({name}){dots}" for name, dots in parameters)
    address = f"static_cast<void (*)({types})>(&::{'::'.join(kernel.path)}{arguments})"
    info = kernel.describe(to_python(kernel.name), request.core)
    described = entry_code.kernel_class(address, kernel, info, request.instrumented)
    which = f"{described}, {str(info.mixed).lower()}"
    sides = f"::{entry_code.SIDES}" if request.side else "nullptr"
    values = ", ".join([quote(info.name), sides, *(name + dots for name, dots in parameters)])
    submit = f"return {_LAUNCH}::submit<{which}, {str(prints).lower()}>({values});"
    text.append(kernel.body[0], f" if (::ascendrt_block == nullptr) {submit}")


def launcher_header(kernel: Kernel) -> str:
    """What the vendor's build generates as aclrtlaunch_NAME.h."""
    types = ["uint32_t", "aclrtStream"]
    for (_, type_), part in zip(kernel.signature() or (), kernel.plain_parameters, strict=False):
        is_address = type_.kind in ("pointer", "struct")
        types.append(
            "const void*" if is_address else type_.spelling or spell(split_declarator(part)[0])
        )
    return (
        '#pragma once\n#include "acl/acl.h"\n'
        "#ifndef ACLRT_LAUNCH_KERNEL\n"
        "#define ACLRT_LAUNCH_KERNEL(name) aclrtlaunch_##name\n#endif\n"
        f'extern "C" uint32_t aclrtlaunch_{kernel.name}({", ".join(types)});\n'
    )


def launcher(kernel: Kernel) -> str:
    """The function that this header declares. It is weak, so a program may bring its own."""
    function = f"&::{'::'.join(kernel.path)}"
    parameters, values = ["uint32_t blocks", "void* stream"], []
    for index, (_, type_) in enumerate(kernel.signature() or ()):
        real = f"::ascendrt::entry::KernelOf<{function}, 0, 0>::Type<{index}>"
        parameters.append(f"const {real}{'*' * (type_.kind == 'struct')} value{index}")
        values.append(f"value{index}")
    head = f"uint32_t ascendrt_launch_{kernel.name}({', '.join(parameters)})"
    call = f"{_LAUNCH}::adapt({function})({', '.join(values)})"
    return (
        f'\n# 1 "<launcher>"\n__attribute__((weak)) {head} __asm__("aclrtlaunch_{kernel.name}");\n'
        f"{head} {{ return {_LAUNCH}::Configuration(blocks, 0, stream).result(({call}, 0)); }}\n"
    )
