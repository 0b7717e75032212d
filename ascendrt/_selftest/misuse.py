"""Tries one rule of misuse.tsv in this process: misuse.py LIBRARY KERNELS STATE CALL.

It runs as a script, and imports nothing from ascendrt. The table's statements are separated by
semicolons, and all arguments are 64-bit numbers:

    &x, x                 the address of a zeroed 64-bit cell, and its value
    DEV, S, MEM, KERNEL   the set-ups in SET_UPS below
    BUSY(s), NOP_FN       hold stream s for 300 ms; a host function that does nothing
    heap(n), u32(a, ...)  the address of n pageable bytes, or of these 32-bit words
    cfg((id, value), ...) the address of an aclrtLaunchKernelCfg
    sleep(t)              pause for t seconds
    x or y                the code of x, or where that is 0, y
    THREAD x, TRY x       run x on a new thread; run x and accept any code
"""

from __future__ import annotations

import ast
import ctypes
import os
import sys
import threading
import time

SET_UPS = {
    "-": "",
    "DEV": "aclInit(NULL); aclrtSetDevice(0)",
    "S": "DEV; aclrtCreateStream(&s)",
    "MEM": "S; aclrtMalloc(&d, 4096, 0); aclrtMalloc(&d2, 4096, 0);"
    "aclrtMallocHost(&h, 4096); aclrtMallocHost(&h2, 4096)",
    "KERNEL": "S; aclrtBinaryLoadFromFile(KERNELS, NULL, &bin);"
    'aclrtBinaryGetFunction(bin, "k_nop", &f)',
}
HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Interpreter:
    def __init__(self, library: str, kernels: str) -> None:
        self._path, self._library = library, ctypes.CDLL(library)
        self._kept: list[object] = []
        self._cells: dict[str, ctypes.c_uint64] = {}
        self._names = {
            "NULL": 0,
            "KERNELS": self._bytes(os.fsencode(kernels)),
            "NOP_FN": self._host_function(0),
        }

    def _host_function(self, seconds: float) -> int:
        function = HostFunction(lambda _: time.sleep(seconds))
        self._kept.append(function)
        return ctypes.cast(function, ctypes.c_void_p).value or 0

    def _bytes(self, data: bytes) -> int:
        buffer = ctypes.create_string_buffer(data)
        self._kept.append(buffer)
        return ctypes.addressof(buffer)

    def _numbers(self, size: int, *numbers: int) -> int:
        return self._bytes(b"".join(number.to_bytes(size, sys.byteorder) for number in numbers))

    def _runtime(self, name: str, *arguments: int) -> int:
        library = self._library
        if not hasattr(library, name):
            library = ctypes.CDLL(os.path.join(os.path.dirname(self._path), "libruntime.so"))
        return int(getattr(library, name)(*map(ctypes.c_uint64, arguments)))

    def _call(self, name: str, nodes: list[ast.expr]) -> int:
        if name == "sleep":
            time.sleep(ast.literal_eval(nodes[0]))
            return 0
        if name == "cfg":
            words = [word for node in nodes for word in (*ast.literal_eval(node), 0, 0, 0)]
            return self._numbers(8, self._numbers(4, *words), len(nodes))
        arguments = [self._value(node) for node in nodes]
        if name == "heap":
            return self._bytes(bytes(arguments[0]))
        if name == "u32":
            return self._numbers(4, *arguments)
        if name == "BUSY":
            return self._runtime("aclrtLaunchHostFunc", arguments[0], self._host_function(0.3), 0)
        return self._runtime(name, *arguments)

    def _value(self, node: ast.expr) -> int:
        match node:
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return self._call(name, arguments)
            case ast.Name(id=name):
                return self._names[name] if name in self._names else self._cells[name].value
            case ast.UnaryOp(op=ast.Invert(), operand=ast.Name(id=name)):
                return ctypes.addressof(self._cells.setdefault(name, ctypes.c_uint64()))
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self._value(left) + self._value(right)
            case ast.BoolOp(op=ast.Or(), values=[first, second]):
                return self._value(first) or self._value(second)
            case ast.Constant(value=str(text)):
                return self._bytes(text.encode())
        return int(ast.literal_eval(node))

    def code_of(self, statement: str) -> int:
        word, _, rest = statement.partition(" ")
        if word == "TRY":
            self.code_of(rest)
            return 0
        if word == "THREAD":
            codes: list[int] = []
            thread = threading.Thread(target=lambda: codes.append(self.code_of(rest)))
            thread.start()
            thread.join()
            return codes[0]
        # Python has no unary &, so its parser is given ~ instead.
        return self._value(ast.parse(statement.replace("&", "~"), mode="eval").body)

    def set_up(self, statements: str) -> None:
        for statement in filter(None, map(str.strip, statements.split(";"))):
            if statement in SET_UPS:
                self.set_up(SET_UPS[statement])
            elif code := self.code_of(statement):
                _finish(f"{code} from the set-up step {statement}")


def _finish(outcome: str) -> None:
    print(f"\n{outcome}", flush=True)
    os._exit(0)  # many rules leave work queued that never ends


if __name__ == "__main__":
    interpreter = Interpreter(*sys.argv[1:3])
    interpreter.set_up(sys.argv[3])
    _finish(str(interpreter.code_of(sys.argv[4])))
