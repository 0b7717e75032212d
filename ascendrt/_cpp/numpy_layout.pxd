# The objects of NumPy, whose layouts are part of its ABI and the same in versions 1 and 2.
# Reading them needs no NumPy at build time.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t


cdef extern from *:
    """
    #ifndef ASCENDRT_NUMPY_LAYOUT
    #define ASCENDRT_NUMPY_LAYOUT
    struct NumpyArray {
      PyObject head;
      char* data;
      int ndim;
      int64_t* shape;
      int64_t* strides;
      PyObject* base;
      PyObject* dtype;
      int flags;
    };
    struct NumpyRecord {
      PyVarObject head;
      char* data;
      PyObject* dtype;
    };
    struct NumpyNumber {
      PyObject head;
      char data[8];
    };
    #endif
    """
    struct NumpyArray:
        char* data
        int ndim
        int64_t* shape
        PyObject* base
        PyObject* dtype
        int flags

    # An np.void.
    struct NumpyRecord:
        char* data
        PyObject* dtype

    # A scalar of at most 8 bytes.
    struct NumpyNumber:
        char[8] data


cdef enum:
    C_CONTIGUOUS = 0x1
    WRITEABLE = 0x400
