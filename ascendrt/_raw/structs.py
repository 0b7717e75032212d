"""C structs, unions and arrays as Python objects over their real bytes."""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, ClassVar, Generic, Protocol, TypeAlias, TypeVar, cast, overload

from ascendrt._raw.marshal import Block, Link

if TYPE_CHECKING:
    from typing_extensions import Self


class _Exporter(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class _NumPyObject(Protocol):  # before Python 3.12, NumPy's stubs have no __buffer__
    @property
    def __array_interface__(self) -> object: ...


class _Tensor(Protocol):
    def __dlpack_device__(self) -> object: ...


class _Parameter(Protocol):
    @property
    def _as_parameter_(self) -> object: ...


Payload = TypeVar("Payload")
_Read = TypeVar("_Read")
_Written = TypeVar("_Written")
_Enum = TypeVar("_Enum", bound=IntEnum)
_Struct = TypeVar("_Struct", bound="Struct")

Address: TypeAlias = int | _Parameter
Memory: TypeAlias = Address | _Exporter | _NumPyObject | _Tensor
Items: TypeAlias = Sequence[_Struct] | _Struct | int


class Handle:
    """A handle's NewType at run time: a class, as stubtest asks, that gives its argument back."""

    __supertype__ = int

    def __new__(cls, item: int) -> Self:
        return cast("Self", item)

    def __init__(self, item: int) -> None:
        """Has the signature of a NewType. It never runs, since there are no instances."""


class Codec(Generic[_Read, _Written]):
    """How values of one C type lie in `size` bytes."""

    size: int

    def read(self, view: memoryview) -> _Read:
        raise NotImplementedError

    def encode(self, value: _Written, name: str) -> bytes:
        raise NotImplementedError


def _wrong_type(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


class Integer(Codec[int, int]):
    def __init__(self, size: int, signed: bool, highest: int | None = None) -> None:
        self.size, self._signed = size, signed
        self._highest = highest or (1 << size * 8 - signed) - 1
        self._lowest = -self._highest - 1 if signed else 0

    def read(self, view: memoryview) -> int:
        return int.from_bytes(view, sys.byteorder, signed=self._signed)

    def encode(self, value: int, name: str) -> bytes:
        if not hasattr(value, "__index__"):
            raise _wrong_type(name, "an integer", value)
        value = operator.index(value)
        if not self._lowest <= value <= self._highest:
            raise OverflowError(
                f"{name} must be from {self._lowest} to {self._highest}, not {value}"
            )
        return value.to_bytes(self.size, sys.byteorder, signed=self._signed)


class Boolean(Codec[bool, bool]):
    size = 1

    def read(self, view: memoryview) -> bool:
        return view[0] != 0

    def encode(self, value: bool, name: str) -> bytes:
        return Integer(1, False, highest=1).encode(value, name)


class Member(Codec[_Enum | int, int]):
    """An enum. As in C, it can hold a number that is none of its members."""

    size = 4

    def __init__(self, members: Iterable[_Enum], signed: bool) -> None:
        self._members = {int(member): member for member in members}
        self._integer = Integer(self.size, signed)

    def read(self, view: memoryview) -> _Enum | int:
        number = self._integer.read(view)
        return self._members.get(number, number)

    def encode(self, value: int, name: str) -> bytes:
        return self._integer.encode(value, name)


class Text(Codec[str, str]):
    def __init__(self, size: int) -> None:
        self.size = size

    def read(self, view: memoryview) -> str:
        return bytes(view).partition(b"\0")[0].decode(errors="replace")

    def encode(self, value: str, name: str) -> bytes:
        if not isinstance(value, str):
            raise _wrong_type(name, "text", value)
        encoded = value.encode()
        if len(encoded) >= self.size or b"\0" in encoded:
            raise ValueError(f"{name} takes at most {self.size - 1} bytes, none of them null")
        return encoded.ljust(self.size, b"\0")


class Nested(Codec[_Struct, _Struct]):
    """A struct inside something else. Reading gives a view, and writing copies."""

    def __init__(self, kind: type[_Struct]) -> None:
        self.kind, self.size = kind, kind._size

    def read(self, view: memoryview) -> _Struct:
        return self.kind._over(view)

    def encode(self, value: _Struct, name: str) -> bytes:
        if not isinstance(value, self.kind):
            raise _wrong_type(name, self.kind.__name__, value)
        return bytes(value._bytes)


class Array(Block, Sequence[_Read]):  # noqa: PLW1641 (mutable)
    """A C array: its length is fixed, and its items can be assigned."""

    __slots__ = ("_item", "_name")

    def __init__(self, item: Codec[_Read, _Read], view: memoryview, name: str = "array") -> None:
        self._bind(view)
        self._item, self._name = item, name

    def __len__(self) -> int:
        return len(self._bytes) // self._item.size

    def _view(self, index: int) -> memoryview:
        if not -len(self) <= index < len(self):
            raise IndexError(f"index {index} is outside an array of {len(self)}")
        start = index % len(self) * self._item.size
        return self._bytes[start : start + self._item.size]

    @overload
    def __getitem__(self, index: int) -> _Read: ...
    @overload
    def __getitem__(self, index: slice) -> list[_Read]: ...
    def __getitem__(self, index: int | slice) -> _Read | list[_Read]:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        return self._item.read(self._view(index))

    @overload
    def __setitem__(self, index: int, value: _Read) -> None: ...
    @overload
    def __setitem__(self, index: slice, value: Iterable[_Read]) -> None: ...
    def __setitem__(self, index: int | slice, value: _Read | Iterable[_Read]) -> None:
        if isinstance(index, slice):
            places, values = range(len(self))[index], list(cast("Iterable[_Read]", value))
            if len(values) != len(places):
                raise ValueError(f"{len(values)} values do not fit a slice of {len(places)}")
            pairs = list(zip(places, values, strict=True))
        else:
            pairs = [(index, cast("_Read", value))]
        encoded = [self._item.encode(item, f"{self._name}[{place}]") for place, item in pairs]
        for (place, _), data in zip(pairs, encoded, strict=True):
            self._view(place)[:] = data

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Sequence) else NotImplemented

    def __repr__(self) -> str:
        return repr(list(self))


def _encode_all(item: Codec[_Read, _Read], values: Iterable[_Read], name: str) -> bytes:
    if not isinstance(values, Iterable):
        raise _wrong_type(name, "a sequence", values)
    return b"".join(item.encode(value, f"{name}[{place}]") for place, value in enumerate(values))


class ArrayOf(Codec[Array[_Read], Iterable[_Read]]):
    """As in a C initializer, items that are left out are zero."""

    def __init__(self, item: Codec[_Read, _Read], length: int) -> None:
        self._item, self._length, self.size = item, length, item.size * length

    def read(self, view: memoryview) -> Array[_Read]:
        return Array(self._item, view)

    def encode(self, value: Iterable[_Read], name: str) -> bytes:
        encoded = _encode_all(self._item, value, name)
        if len(encoded) > self.size:
            raise ValueError(f"{name} takes at most {self._length} items")
        return encoded.ljust(self.size, b"\0")


class _Descriptor:
    name: str
    offset: int

    def __set_name__(self, owner: type[Struct], name: str) -> None:
        self.name = name
        owner._fields = (*owner._fields, self)

    def _place(self, struct: Struct, size: int) -> memoryview:
        return struct._bytes[self.offset : self.offset + size]

    def value(self, struct: Struct) -> object:
        """What equality and repr go by."""
        return getattr(struct, self.name)


class Field(_Descriptor, Generic[_Read, _Written]):
    def __init__(self, offset: int, codec: Codec[_Read, _Written]) -> None:
        self.offset, self.codec = offset, codec

    @overload
    def __get__(self, struct: None, owner: type) -> Self: ...
    @overload
    def __get__(self, struct: Struct, owner: type) -> _Read: ...
    def __get__(self, struct: Struct | None, owner: type) -> Self | _Read:
        return self if struct is None else self.codec.read(self._place(struct, self.codec.size))

    def __set__(self, struct: Struct, value: _Written) -> None:
        self._place(struct, self.codec.size)[:] = self.codec.encode(value, self.name)


class _Pointer(_Descriptor):
    """A pointer with a count beside it. The count follows, unless it was set to something else."""

    _ADDRESS = Integer(8, False)

    def __init__(self, offset: int, count: str) -> None:
        self.offset, self._count = offset, count

    def _address(self, struct: Struct) -> int:
        return self._ADDRESS.read(self._place(struct, 8))

    def _link(self, struct: Struct) -> Link | None:
        link = (struct._links or {}).get(self.name)
        return link if link is not None and link.address == self._address(struct) else None

    def _point(self, struct: Struct, target: object, item_size: int, patched: bool) -> None:
        link = Link(target, self, getattr(type(struct), self._count), item_size, patched)
        links = dict(struct._links or {})
        before = links.pop(self.name, None)
        follows = getattr(struct, self._count) in (0, before.capacity if before else 0)
        if target is not None and not isinstance(target, int):
            links[self.name] = link
        if follows and (target is None or link.is_sized):
            setattr(struct, self._count, 0 if target is None else link.capacity)
        self._place(struct, 8)[:] = self._ADDRESS.encode(link.address, self.name)
        struct._links = links or None


class BytesPointer(_Pointer):
    """A pointer to bytes or handles: it takes a buffer or an address, and reads as the address."""

    def __init__(self, offset: int, count: str, patched: bool, item_size: int) -> None:
        super().__init__(offset, count)
        self._patched, self._item_size = patched, item_size

    @overload
    def __get__(self, struct: None, owner: type) -> Self: ...
    @overload
    def __get__(self, struct: Struct, owner: type) -> int: ...
    def __get__(self, struct: Struct | None, owner: type) -> Self | int:
        return self if struct is None else self._address(struct)

    def __set__(self, struct: Struct, value: Memory | None) -> None:
        self._point(struct, value, self._item_size, self._patched)


class ArrayPointer(_Pointer, Generic[_Struct]):
    """A pointer to structs. It shares one struct or an Array, and copies any other sequence."""

    def __init__(self, offset: int, count: str, kind: type[_Struct]) -> None:
        super().__init__(offset, count)
        self._kind = kind

    def value(self, struct: Struct) -> object:
        link = self._link(struct)
        return self._address(struct) if link is None else link.target

    @overload
    def __get__(self, struct: None, owner: type) -> Self: ...
    @overload
    def __get__(self, struct: Struct, owner: type) -> Array[_Struct]: ...
    def __get__(self, struct: Struct | None, owner: type) -> Self | Array[_Struct]:
        if struct is None:
            return self
        target = self.value(struct)
        if isinstance(target, Array):
            return target
        if target:
            raise ValueError(f"{self.name} is a plain address, so its items cannot be read")
        return self._kind._array((), self.name)

    def __set__(self, struct: Struct, value: Items[_Struct] | None) -> None:
        plain = value is None or isinstance(value, int)
        target = value if plain else self._kind._array(value, self.name)
        self._point(struct, target, self._kind._size, False)


class Struct(Block):  # noqa: PLW1641 (mutable)
    """The base of the generated structs. Fields that are not given are zero."""

    __slots__ = ("__weakref__",)
    _size: ClassVar[int]
    _fields: ClassVar[tuple[_Descriptor, ...]] = ()

    def _create(self, *values: object) -> None:
        self._bind(memoryview(bytearray(self._size)))
        for field, value in zip(self._fields, values, strict=True):
            if value is not None:
                setattr(self, field.name, value)

    @classmethod
    def _over(cls, view: memoryview) -> Self:
        struct = cls.__new__(cls)
        struct._bind(view)
        return struct

    @classmethod
    def _array(cls, items: object, name: str) -> Array[Self]:
        codec = Nested(cls)
        if isinstance(items, cls) or (
            isinstance(items, Array) and getattr(items._item, "kind", None) is cls
        ):
            return Array(codec, items._bytes, name)
        encoded = _encode_all(codec, cast("Iterable[Self]", items), name)
        return Array(codec, memoryview(bytearray(encoded)), name)

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> Self:
        """A struct with a copy of these C bytes."""
        copied = bytearray(memoryview(data))
        if len(copied) != cls._size:
            raise ValueError(f"{cls.__name__} has {cls._size} bytes, not {len(copied)}")
        return cls._over(memoryview(copied))

    def _items(self) -> Iterator[tuple[str, object]]:
        return ((field.name, field.value(self)) for field in self._fields)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return list(self._items()) == list(other._items())

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._items())
        return f"{type(self).__name__}({fields})"

    def __copy__(self) -> Self:
        struct = self.from_bytes(self._bytes)
        struct._links = self._links
        return struct

    def __reduce__(self) -> tuple[object, ...]:
        if self._links:
            raise TypeError(f"this {type(self).__name__} points to memory; use copy.copy")
        return type(self).from_bytes, (bytes(self._bytes),)


class Union(Struct):
    """The base of the generated unions."""

    __slots__ = ()

    def _create(self, *values: object) -> None:
        if sum(value is not None for value in values) > 1:
            raise TypeError(f"{type(self).__name__} is a union, and takes only one field")
        super()._create(*values)
