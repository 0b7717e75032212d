"""Reads the sections and symbols of a 64-bit little-endian ELF file, and adds a section."""

from __future__ import annotations

import struct
from typing import NamedTuple

from ascendrt._compile.datatypes import round_up

_MAGIC = b"\x7fELF\x02\x01"
_HEADER_SIZE = 64
_MACHINE_AT, _SECTIONS_AT, _SECTION_COUNT_AT = 18, 40, 60
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_PROGRAM_DATA, _SYMBOL_TABLE, _STRING_TABLE, _NO_BITS = 1, 2, 3, 8
_GLOBAL_FUNCTION, _HIDDEN, _VISIBILITY_BITS = 0x12, 2, 3


class FormatError(ValueError):
    """The bytes are not a usable kernel binary."""


class _Section(NamedTuple):
    name: int
    type: int
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 1
    entry_size: int = 0


def _string(table: bytes, offset: int) -> str:
    return table[offset : table.find(b"\0", offset)].decode(errors="replace")


class Elf:
    def __init__(self, image: bytes) -> None:
        if not image.startswith(_MAGIC):
            raise FormatError("it is not a 64-bit ELF file" if image else "it is empty")
        self._image = image
        self._require(_HEADER_SIZE)
        self.machine: int = struct.unpack_from("<H", image, _MACHINE_AT)[0]
        (start,) = struct.unpack_from("<Q", image, _SECTIONS_AT)
        count, self._names_index = struct.unpack_from("<HH", image, _SECTION_COUNT_AT)
        end = start + count * _SECTION.size
        self._require(end)
        self._sections = [_Section(*row) for row in _SECTION.iter_unpack(image[start:end])]
        for section in self._sections:
            if section.type != _NO_BITS:
                self._require(section.offset + section.size)
        self._names = self._contents(self._names_index)
        self._indices: dict[str, int] = {}
        for index, section in enumerate(self._sections):
            self._indices.setdefault(_string(self._names, section.name), index)

    def _require(self, size: int) -> None:
        if size > len(self._image):
            raise FormatError(f"it is truncated: {len(self._image)} bytes of at least {size}")

    def _contents(self, index: int) -> bytes:
        if index >= len(self._sections):
            raise FormatError("its section table is damaged")
        section = self._sections[index]
        return self._image[section.offset : section.offset + section.size]

    def section(self, name: str) -> bytes | None:
        return self._contents(self._indices[name]) if name in self._indices else None

    def functions(self) -> list[str]:
        """The functions that CANN's runtime registers, which are neither weak nor hidden."""
        found = []
        for index, section in enumerate(self._sections):
            if section.type == _SYMBOL_TABLE:
                table, names = self._contents(index), self._contents(section.link)
                if len(table) % _SYMBOL.size:
                    raise FormatError("its symbol table is damaged")
                for name, info, other, home, _, _ in _SYMBOL.iter_unpack(table):
                    if info == _GLOBAL_FUNCTION and other & _VISIBILITY_BITS != _HIDDEN and home:
                        found.append(_string(names, name))
        return found

    def with_section(self, name: str, contents: bytes) -> bytes:
        """The file with one more section, which is not loaded. Nothing that was there moves."""
        names = self._names + name.encode() + b"\0"
        end = len(self._image)
        added = _Section(len(self._names), _PROGRAM_DATA, offset=end, size=len(contents))
        sections = [*self._sections, added]
        sections[self._names_index] = sections[self._names_index]._replace(
            offset=end + len(contents), size=len(names)
        )
        image = bytearray(self._image + contents + names)
        image = image.ljust(round_up(len(image), 8), b"\0")
        struct.pack_into("<Q", image, _SECTIONS_AT, len(image))
        struct.pack_into("<H", image, _SECTION_COUNT_AT, len(sections))
        return b"".join([image, *(_SECTION.pack(*section) for section in sections)])


def empty(machine: int) -> bytes:
    """A file with no code, to which sections can be added."""
    header = bytearray(_MAGIC.ljust(_HEADER_SIZE, b"\0"))
    struct.pack_into("<H", header, _MACHINE_AT, machine)
    struct.pack_into("<Q", header, _SECTIONS_AT, _HEADER_SIZE)
    struct.pack_into("<HHH", header, _SECTION_COUNT_AT - 2, _SECTION.size, 2, 1)
    names = _Section(0, _STRING_TABLE, size=1, offset=len(_MAGIC))
    return bytes(header) + _SECTION.pack(*_Section(0, 0)) + _SECTION.pack(*names)
