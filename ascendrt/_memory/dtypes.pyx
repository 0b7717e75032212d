"""Element types, shapes and scalar values, checked so that nothing is converted in silence."""

from cpython.number cimport PyNumber_Index
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from ascendrt._cpp.launch cimport kBoolean, kNoNumber, kSigned, kUnsigned
from ascendrt._runtime.base cimport as_size

import functools
import importlib
import sys

import numpy as np

# Stands in where ml_dtypes is not installed, so that bfloat16 tensors can still be passed on.
cdef object BFLOAT16_BITS = np.dtype([("bfloat16", "<u2")])
cdef dict NUMBER_KINDS = {"b": kBoolean, "i": kSigned, "u": kUnsigned, "f": kFloat}
cdef int MOST_AXES = 32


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


cdef object as_dtype(object dtype):
    if isinstance(dtype, str) and dtype == "bfloat16":
        return bfloat16()
    if dtype is None:
        raise TypeError("dtype must be given; None is not taken for float64")
    dtype = np.dtype(dtype)
    if dtype.hasobject:
        raise TypeError(f"dtype {dtype} holds Python objects, which device memory cannot")
    if dtype.itemsize == 0 or dtype.subdtype is not None:
        raise TypeError(f"dtype {dtype} is not that of one sized element")
    if not dtype.isnative:
        raise TypeError(f"dtype {dtype} is big-endian and the device is not: convert with astype")
    return dtype


cdef object extents_of(object shape):
    if isinstance(shape, (tuple, list)):
        return shape
    if type(shape) is not int and isinstance(shape, np.ndarray) and shape.ndim != 0:
        return shape.tolist()
    return (shape,)


cdef tuple as_shape(object shape):
    shape = extents_of(shape)
    if len(shape) > MOST_AXES:
        raise ValueError(f"shape has {len(shape)} axes, and the most is {MOST_AXES}")
    return tuple([as_size(extent, "shape") for extent in shape])


cdef Py_ssize_t count_bytes(tuple shape, object dtype) except -1:
    cdef object total = dtype.itemsize
    for extent in shape:
        total *= extent or 1
    if total > PY_SSIZE_T_MAX:
        raise OverflowError(f"shape {shape} of {dtype} is too large")
    return 0 if 0 in shape else total


cdef NumberType number_type(object dtype) except *:
    cdef NumberType number
    if is_bfloat16(dtype):
        number.kind = kBfloat
    elif dtype.char in "?bBhHiIlLqQefd":
        number.kind = NUMBER_KINDS[dtype.kind]
    else:
        return number
    number.size = dtype.itemsize
    return number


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
    elif hasattr(value, "_type_") and hasattr(value, "value"):  # a ctypes scalar
        value = value.value
    if isinstance(value, (float, np.floating)):
        return float(value)
    return int(PyNumber_Index(value)) if hasattr(value, "__index__") else None


cdef int store_number(NumberType number, object value, void* out, str name) except -1:
    cdef bint real = number.kind == kFloat or number.kind == kBfloat
    cdef uint64_t large
    plain = plain_number(value)
    if plain is None or (isinstance(plain, float) and not real):
        wanted = "a real number" if real else "an integer"
        given = repr(value) if plain is not None else type(value).__name__
        raise TypeError(f"{name} is {type_name(number)} and takes {wanted}, not {given}")
    if isinstance(value, np.longdouble) and np.isfinite(value) and not np.isfinite(plain):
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


cdef bytes element_bytes(object value, object dtype):
    cdef char[8] out
    cdef NumberType number = number_type(dtype)
    if number.kind != kNoNumber:
        if not store_plain_number(number, value, out):
            store_number(number, value, out, "value")
        return out[:number.size]
    if isinstance(value, (np.generic, np.ndarray)) and value.shape == () and value.dtype == dtype:
        return value.tobytes()
    if dtype.kind == "c" and isinstance(value, (int, float, complex, np.number)):
        part = np.dtype(f"f{dtype.itemsize // 2}")
        return element_bytes(value.real, part) + element_bytes(value.imag, part)
    if type(value) is int and value == 0:
        return bytes(dtype.itemsize)
    raise TypeError(f"value must be a NumPy scalar of {dtype}, not {type(value).__name__}")
