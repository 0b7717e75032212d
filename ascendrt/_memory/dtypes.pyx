"""Element types, shapes and scalar values, checked so that nothing is converted in silence."""

cimport cython
from cpython.number cimport PyNumber_Index
from cpython.object cimport PyObject_TypeCheck, PyTypeObject
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ascendrt._cpp.launch cimport convert_number, kBoolean, kNoNumber, kSigned, kUnsigned
from ascendrt._cpp.numpy_layout cimport NumpyNumber
from ascendrt._runtime.base cimport as_size

import functools
import importlib
import sys

import numpy as np

# This stands in where ml_dtypes is not installed, so that bfloat16 tensors can still be passed on.
cdef object BFLOAT16_BITS = np.dtype([("bfloat16", "<u2")])
cdef object NUMPY_SCALAR = np.generic
cdef dict NUMBER_KINDS = {"b": kBoolean, "i": kSigned, "u": kUnsigned, "f": kFloat}

# DLPack's codes: for NumPy's own types by kind, and for those of ml_dtypes by name.
cdef dict KIND_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
cdef dict EXTRA_CODES = {
    "bfloat16": 4, "float8_e3m4": 7, "float8_e4m3": 8, "float8_e4m3b11fnuz": 9,
    "float8_e4m3fn": 10, "float8_e4m3fnuz": 11, "float8_e5m2": 12, "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
}
cdef str DLPACK_CHARACTERS = "?bBhHiIlLqQefdFD"


@cython.final
cdef class Memo:
    def __cinit__(self):
        self._kept = []

    cdef object get(self, object key):
        cdef size_t at = find_slot(self, key)
        return None if self._keys[at] == NULL else <object>self._values[at]

    cdef int put(self, object key, object value) except -1:
        # Dropping the old entries can run any code, so that waits until this call returns.
        cdef list _old = self._kept
        if len(self._kept) >= 1 << MEMO_BITS:
            self._kept = []
            memset(self._keys, 0, sizeof(self._keys))
        self._kept.append(key)
        self._kept.append(value)
        cdef size_t at = find_slot(self, key)
        self._keys[at], self._values[at] = <PyObject*>key, <PyObject*>value
        return 0


cdef inline size_t find_slot(Memo memo, object key) noexcept:
    cdef size_t at = <size_t><PyObject*>key * <size_t>0x9E3779B97F4A7C15ULL >> (64 - MEMO_BITS)
    while memo._keys[at] != <PyObject*>key and memo._keys[at] != NULL:
        at = (at + 1) & ((1 << MEMO_BITS) - 1)
    return at


@cython.final
@cython.no_gc
cdef class Element:
    def __cinit__(self, dtype):
        self.dtype, self.size, self.alignment = dtype, dtype.itemsize, dtype.alignment
        self.is_byte = dtype.char == "B"
        self.dlpack_code = EXTRA_CODES.get(dtype.type.__name__, -1)
        if dtype.hasobject:
            self.flaw = "holds Python objects, which device memory cannot"
        elif self.size == 0 or dtype.subdtype is not None:
            self.flaw = "is not that of one sized element"
        elif not dtype.isnative:
            self.flaw = "is big-endian and the device is not: convert with astype"
        elif is_bfloat16(dtype):
            self.number.kind, self.number.size, self.dlpack_code = kBfloat, 2, 4
        elif dtype.isbuiltin != 2 and dtype.char in DLPACK_CHARACTERS:
            self.dlpack_code = KIND_CODES[dtype.kind]
            if dtype.kind != "c":
                self.number.kind, self.number.size = NUMBER_KINDS[dtype.kind], self.size


cdef Memo elements = Memo()
cdef PyObject* dlpack_elements[16][17]  # It is indexed by code and by bytes.
cdef list kept_for_ever = []


@functools.cache
def bfloat16():
    """The dtype of ml_dtypes, or else a struct that holds the 16 bits."""
    try:
        return np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError:
        return BFLOAT16_BITS


def declared_bfloat16():
    """For signatures, which need no ml_dtypes of their own: importing it can take a second."""
    return bfloat16() if "ml_dtypes" in sys.modules else BFLOAT16_BITS


def is_bfloat16(dtype):
    return dtype.kind == "V" and (dtype.type.__name__ == "bfloat16" or dtype == BFLOAT16_BITS)


cdef object extra_dtype(str name):
    if name == "bfloat16":
        return bfloat16()
    try:
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except (ImportError, AttributeError):
        raise TypeError(f"the type {name} needs a recent ml_dtypes to be installed") from None


cdef bint is_torch(object value, str class_name) except -1:
    """PyTorch is never imported here: a program that has its objects has already done that."""
    return isinstance(value, getattr(sys.modules.get("torch"), class_name, ()))


def numpy_dtype(dtype):
    """As `np.dtype`, but it also takes PyTorch's dtypes and the name "bfloat16"."""
    if is_torch(dtype, "dtype"):
        name = str(dtype).removeprefix("torch.")
        if name in EXTRA_CODES:
            return extra_dtype(name)
        if name not in [np.dtype(character).name for character in DLPACK_CHARACTERS]:
            raise TypeError(f"dtype {dtype} is not supported: view the tensor as torch.uint8")
        return np.dtype(name)
    return bfloat16() if isinstance(dtype, str) and dtype == "bfloat16" else np.dtype(dtype)


cdef Element learn_element(object given):
    if given is None:
        raise TypeError("dtype must be given; None is not taken for float64")
    dtype = given if isinstance(given, np.dtype) else numpy_dtype(given)
    element = elements.get(dtype)
    if element is None:
        element = Element(dtype)
        elements.put(dtype, element)
    if isinstance(given, (type, str)) or is_torch(given, "dtype"):  # These never change.
        elements.put(given, element)
    return element


cdef Element any_element(object dtype):
    known = elements.get(dtype)
    return <Element>known if known is not None else learn_element(dtype)


cdef int refuse_element(Element element) except -1:
    raise TypeError(f"dtype {element.dtype} {element.flaw}")


cdef Element as_element(object dtype):
    cdef Element element = any_element(dtype)
    if element.flaw is not None:
        refuse_element(element)
    return element


cdef PyObject* dlpack_element(int code, int bits) except? NULL:
    cdef Element element
    if code >= 16 or bits > 128 or bits % 8 != 0:
        return NULL
    if dlpack_elements[code][bits // 8] == NULL:
        extras = [extra_dtype(name) for name in EXTRA_CODES if EXTRA_CODES[name] == code]
        for dtype in extras or DLPACK_CHARACTERS:
            element = any_element(dtype)
            if element.dlpack_code == code and 8 * element.size == bits:
                kept_for_ever.append(element)
                dlpack_elements[code][bits // 8] = <PyObject*>element
                break
    return dlpack_elements[code][bits // 8]


cdef object extents_of(object shape):
    if isinstance(shape, (tuple, list)):
        return shape
    if type(shape) is not int and isinstance(shape, np.ndarray) and shape.ndim != 0:
        return shape.tolist()
    return (shape,)


cdef tuple as_shape(object shape):
    cdef bint plain = True
    cdef tuple extents = <tuple>shape if type(shape) is tuple else tuple(extents_of(shape))
    if len(extents) > MOST_AXES:
        raise ValueError(f"shape has {len(extents)} axes, and the most is {MOST_AXES}")
    for extent in extents:
        if type(extent) is int:
            as_size(extent, "shape")
        else:
            plain = False
    return extents if plain else tuple([as_size(extent, "shape") for extent in extents])


cdef Py_ssize_t count_bytes(tuple shape, Element element) except -1:
    cdef Py_ssize_t extent, total = element.size
    cdef bint empty = False
    for extent in shape:
        if extent == 0:
            empty = True
        elif multiply_overflows(total, extent, &total):
            raise OverflowError(f"shape {shape} of {element.dtype} is too large")
    return 0 if empty else total


cdef str type_name(NumberType number):
    if number.kind == kBoolean:
        return "bool"
    prefix = {kSigned: "int", kUnsigned: "uint", kFloat: "float", kBfloat: "bfloat"}[number.kind]
    return f"{prefix}{8 * number.size}"


cdef object plain_number(object value):
    """The int or float that `value` holds, or None."""
    if isinstance(value, np.ndarray):
        value = value[()] if value.ndim == 0 else None
    if isinstance(value, np.generic):
        value = value.item() if value.dtype.kind in "biufV" else None
    elif hasattr(value, "_type_") and hasattr(value, "value"):  # It is a ctypes scalar.
        value = value.value
    elif is_torch(value, "Tensor"):
        # A float tensor on the device is far more likely to be a misplaced pointer argument.
        misplaced = value.device.type != "cpu" and value.is_floating_point()
        value = value.item() if value.numel() == 1 and not misplaced else None
    if isinstance(value, (float, np.floating)):
        return float(value)
    return int(PyNumber_Index(value)) if hasattr(value, "__index__") else None


cdef int store_number(NumberType number, object value, void* out, object name) except -1:
    if value is True or value is False:
        store_plain_number(number, 1 if value is True else 0, out)
        return 0
    if PyObject_TypeCheck(value, <PyTypeObject*>NUMPY_SCALAR) and convert_number(
        any_element(type(value)).number, (<NumpyNumber*><PyObject*>value).data, number, out
    ):
        return 0
    return store_unusual_number(number, value, out, name)


cdef int store_unusual_number(NumberType number, object value, void* out, object name) except -1:
    cdef bint real = number.kind == kFloat or number.kind == kBfloat
    cdef uint64_t large
    plain = value if type(value) is int else plain_number(value)
    if plain is None or (isinstance(plain, float) and not real):
        wanted = "a real number" if real else "an integer"
        given = repr(value) if plain is not None else type(value).__name__
        raise TypeError(f"{name} is {type_name(number)} and takes {wanted}, not {given}")
    if (
        isinstance(plain, float) and isinstance(value, np.longdouble)
        and np.isfinite(value) and not np.isfinite(plain)
    ):
        raise OverflowError(f"{name} is {type_name(number)}, which cannot hold {value!s}")
    if real and isinstance(plain, int) and plain.bit_length() < 1024:
        plain = float(plain)
    if store_plain_number(number, plain, out):
        return 0
    if number.kind != kUnsigned or number.size != 8 or not 0 <= plain <= 0xFFFFFFFFFFFFFFFF:
        raise OverflowError(f"{name} is {type_name(number)}, which cannot hold {plain}")
    large = plain
    memcpy(out, &large, 8)
    return 0


cdef bytes element_bytes(object value, Element element):
    cdef char[8] out
    if element.number.kind != kNoNumber:
        if not store_plain_number(element.number, value, out):
            store_number(element.number, value, out, "value")
        return out[:element.size]
    if type(value) is int and value == 0:
        return bytes(element.size)
    dtype = element.dtype
    if isinstance(value, (np.generic, np.ndarray)) and value.shape == () and value.dtype == dtype:
        return value.tobytes()
    if dtype.kind == "c" and isinstance(value, (int, float, complex, np.number)):
        part = as_element(f"f{dtype.itemsize // 2}")
        return element_bytes(value.real, part) + element_bytes(value.imag, part)
    raise TypeError(f"value must be a NumPy scalar of {dtype}, not {type(value).__name__}")
