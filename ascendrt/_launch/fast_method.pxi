from cpython.object cimport PyTypeObject
from cpython.type cimport PyType_Modified


cdef extern from "Python.h":
    ctypedef void* PyCFunction

    ctypedef struct PyMethodDef:
        const char* ml_name
        PyCFunction ml_meth
        int ml_flags
        const char* ml_doc

    int METH_FASTCALL
    int METH_KEYWORDS
    object PyDescr_NewMethod(PyTypeObject* owner, PyMethodDef* method)


# Adds a method `function(self, PyObject** values, Py_ssize_t count, PyObject* names)`.
# `method` lives for ever.
cdef int add_fast_method(
    type owner, PyMethodDef* method, const char* name, void* function, const char* doc
) except -1:
    method.ml_name, method.ml_meth, method.ml_doc = name, <PyCFunction>function, doc
    method.ml_flags = METH_FASTCALL | METH_KEYWORDS
    descriptor = PyDescr_NewMethod(<PyTypeObject*>owner, method)
    (<dict>(<PyTypeObject*>owner).tp_dict)[name.decode()] = descriptor
    PyType_Modified(owner)
    return 0
