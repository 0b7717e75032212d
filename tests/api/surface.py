"""Lists the public names, signatures and flags. As a script, it adds new ones to surface.txt."""

import argparse
import enum
import importlib
import inspect
from pathlib import Path
from unittest import mock

import ascendrt_pytest
from ascendrt import _cli
from ascendrt._cli.cc.options import make_parser

PINNED = Path(__file__).with_name("surface.txt")
MODULES = ["", ".acl", ".host", ".rt", ".testing", ".torch", ".tune"]
PROTOCOLS = {
    "__enter__",
    "__len__",
    "__getitem__",
    "__setitem__",
    "__call__",
    "__dlpack__",
    "__dlpack_c_exchange_api__",
    "_as_parameter_",
}


def parameters(name, function):
    """One line for each parameter, so that an optional one can be added without a break."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:
        return
    named = [one for one in found if one.name not in ("self", "cls")]
    for position, one in enumerate(named):
        place = "keyword" if one.kind is one.KEYWORD_ONLY else position
        simple = isinstance(one.default, int | float | str | tuple | None)
        default = "" if one.default is one.empty else f"={one.default!r}" if simple else "=..."
        yield f"{name}({place}: {one.name}{default})"


def is_ours(owner):
    return owner.__module__.startswith("ascendrt")


def describe(name, thing):
    yield f"{name} = {int(thing)}" if isinstance(thing, int) else name
    if isinstance(thing, enum.EnumMeta):
        yield from (f"{name}.{key} = {one.value!r}" for key, one in thing.__members__.items())
    elif inspect.isclass(thing):
        yield from parameters(name, thing)
        for member in {key for base in thing.__mro__ if is_ours(base) for key in vars(base)}:
            if not member.startswith("_") or member in PROTOCOLS:
                yield f"{name}.{member}"
                if inspect.isroutine(method := getattr(thing, member)) and member[0] != "_":
                    yield from parameters(f"{name}.{member}", method)
    elif inspect.isroutine(thing):
        yield from parameters(name, thing)


def command_line():
    for command in _cli.COMMANDS:
        parser = argparse.ArgumentParser()
        importlib.import_module(f"ascendrt._cli.{command}").add_arguments(parser)
        if command == "cc":  # It reads its words itself, as a compiler does.
            parser = make_parser()
        yield from (f"$ ascendrt {command} {flag}" for flag in parser._option_string_actions)


def pytest_plugin():
    parser, config = mock.Mock(), mock.Mock()
    config.option = argparse.Namespace(
        ascend_backend=None, ascend_coverage=None, ascend_torch=False
    )
    ascendrt_pytest.pytest_addoption(parser)
    ascendrt_pytest.pytest_configure(config)
    yield from (f"$ pytest {call.args[0]}" for call in parser.getgroup().addoption.call_args_list)
    for call in config.addinivalue_line.call_args_list:
        yield f"pytest.mark.{call.args[1].partition(':')[0]}"
    yield from (f"fixture {name}" for name in vars(ascendrt_pytest) if name.startswith("ascend_"))


def surface():
    lines = {*command_line(), *pytest_plugin()}
    for suffix in MODULES:
        module = importlib.import_module(f"ascendrt{suffix}")
        for name in module.__all__:
            lines.update(describe(f"{suffix}.{name}"[1:], getattr(module, name)))
    return lines


def pinned():
    return set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    PINNED.write_text("\n".join(sorted(pinned() | surface())) + "\n")
