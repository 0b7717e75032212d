"""What refers to what in an object file that has a section for each function and variable."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterable

from ascendrt._compile.elf import Elf

_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")
_SYMBOL_TABLE, _RELOCATIONS, _GROUP = 2, 4, 17
_SECTION_SYMBOL = 3


class ObjectFile(Elf):
    def __init__(self, image: bytes) -> None:
        super().__init__(image)
        index = next(i for i, each in enumerate(self._sections) if each.type == _SYMBOL_TABLE)
        texts = self._contents(self._sections[index].link)
        #: The section of each symbol that the file defines.
        self.defined: dict[str, int] = {}
        #: Those of them that other files can see.
        self.exported: set[str] = set()
        names, homes = [], []
        for start, info, _, home, _, _ in _SYMBOL.iter_unpack(self._contents(index)):
            name = texts[start : texts.index(b"\0", start)].decode()
            names.append(name)
            homes.append(home)
            if home and name and info & 0xF != _SECTION_SYMBOL:
                self.defined[name] = home
                if info >> 4:
                    self.exported.add(name)
        #: The names of its COMDAT groups.
        self.groups = {names[each.info] for each in self._sections if each.type == _GROUP} - {""}
        self._targets: dict[int, list[int]] = defaultdict(list)
        for index, section in enumerate(self._sections):
            if section.type == _RELOCATIONS:
                rows = sorted(_RELOCATION.iter_unpack(self._contents(index)))
                self._targets[section.info] += [homes[row[2]] for row in rows if homes[row[2]]]

    def reached_from(self, symbol: str) -> set[str]:
        """The symbols of this file that `symbol` leads to, through any number of others."""
        seen, pending = set(), [self.defined[symbol]]
        while pending:
            if (section := pending.pop()) not in seen:
                seen.add(section)
                pending += self._targets[section]
        return {name for name, home in self.defined.items() if home in seen}

    def pointed_to_by(self, table: str, candidates: Iterable[str]) -> list[str]:
        """Those of `candidates` whose addresses the variable `table` holds, in its order."""
        by_section = {self.defined[name]: name for name in candidates}
        targets = self._targets[self.defined[table]] if table in self.defined else []
        return [by_section[section] for section in targets if section in by_section]
