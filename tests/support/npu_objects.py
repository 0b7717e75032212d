"""Writes NPU objects that hold only symbols and the records that CANN's runtime reads."""

import struct

CUBE, VECTOR, MIXED_CUBE, MIXED_VECTOR, CUBE_HALF = 2, 3, 4, 5, 6
GLOBAL, WEAK, HIDDEN = (0x12, 0), (0x22, 0), (0x12, 2)


def record(kind, layout, *values):
    return struct.pack(f"<HH{layout}", kind, struct.calcsize(f"<{layout}"), *values)


CROSS_CORE = record(2, "I", 1)
FFTS_IN_A_GLOBAL = record(4, "I", 2)


def typed(value):
    return record(1, "I", value)


def parameters(*slots):
    """The records of parameters with these offsets and sizes."""
    rows = (record(17, "4I20x", 0, index, *slot) for index, slot in enumerate(slots))
    return record(16, "IQ", len(slots), sum(slots[-1])) + b"".join(rows)


def npu_object(functions, whole=b"", bindings=None):
    """`functions` maps each symbol to its records, and `whole` has those of the object."""
    names, symbols = b"\0", bytes(24)
    for index, name in enumerate(functions):
        binding = (bindings or {}).get(name, GLOBAL)
        symbols += struct.pack("<IBBHQQ", len(names), *binding, 1, 256 * index, 256)
        names += name.encode() + b"\0"
    described = {f".ascend.meta.{name}": body for name, body in functions.items()}
    sections = [
        (".text", 1, bytes(256 * len(functions)), 0),
        (".symtab", 2, symbols, 3),
        (".strtab", 3, names, 0),
        *(
            (name, 7, body, 0)
            for name, body in {**described, ".ascend.meta": whole}.items()
            if body
        ),
    ]
    titles = b"".join(b"\0" + row[0].encode() for row in sections) + b"\0\0"
    sections.append(("", 3, titles, 0))
    contents, table = b"", bytes(64)
    for name, kind, body, link in sections:
        title = titles.index(b"\0" + name.encode() + b"\0") + 1
        place = (64 + len(contents), len(body))
        table += struct.pack("<II16xQQI20x", title, kind, *place, link)
        contents += body
    counts = (64, len(sections) + 1, len(sections))
    header = struct.pack("<6s12xH20xQ10x3H", b"\x7fELF\2\1", 0x1029, 64 + len(contents), *counts)
    return header + contents + table
