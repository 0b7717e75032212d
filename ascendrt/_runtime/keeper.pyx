"""References that the core holds to Python objects, in a form that the collector can follow.

The core keeps callbacks, their exceptions and the owners of borrowed things. Any of those may refer
back to the Stream, Graph or Buffer that it came through, and the collector cannot see that cycle.

So the core refers to a Keeper, which refers to the object, and each wrapper refers to that Keeper
too. At the start of a full collection, if only those wrappers can still use the object, the core's
reference is lifted: it is not counted until the collection ends. This is decided once and not in
`tp_traverse`, as threads without the GIL could change the answer between the collector's passes.
"""

cimport cython
from cpython.ref cimport Py_DECREF, Py_INCREF
from libcpp.unordered_set cimport unordered_set
from libcpp.vector cimport vector

from ascendrt._runtime.base cimport enter_python, leave_python

import gc

from ascendrt._errors import AscendError


cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(void* target)

cdef extern from *:
    """
    static std::shared_ptr<void> shared_with(void* target, void (*drop)(void*)) {
      return std::shared_ptr<void>(target, drop);
    }
    """
    shared_ptr[void] shared_with(void* target, void (*drop)(void*) noexcept nogil)

ctypedef void (*Survey)() noexcept

# The GIL guards these. They are never freed, as a runtime thread may drop a Keeper during exit.
cdef unordered_set[size_t]* shared = new unordered_set[size_t]()
cdef unordered_set[size_t]* lifted = new unordered_set[size_t]()
cdef vector[Survey] surveys
cdef bint is_watching = False


@cython.final
@cython.no_gc_clear
cdef class Keeper(Closable):
    def __dealloc__(self):
        shared.erase(<size_t><void*>self)

    def __del__(self):
        self.was_garbage = True

    def exception(self, str summary):
        """The exception that this keeps, or a stand-in if the collector has taken that apart."""
        return AscendError(summary) if self.was_garbage else self.target

    cdef shared_ptr[void] share(self) noexcept:
        Py_INCREF(self)
        self.register()
        return shared_with(<void*>self, drop)

    cdef void register(self) noexcept:
        shared.insert(<size_t><void*>self)

    cdef void lift(self) noexcept:
        if not self.is_lifted:
            self.is_lifted = True
            lifted.insert(<size_t><void*>self)
            Py_DECREF(self)

    cdef void anchor(self) noexcept:
        if self.is_lifted:
            self.is_lifted = False
            lifted.erase(<size_t><void*>self)
            Py_INCREF(self)


cdef void drop_with_gil(void* address) noexcept with gil:
    cdef Keeper keeper = <Keeper>address
    keeper.anchor()
    shared.erase(<size_t>address)
    Py_DECREF(keeper)
    keeper.resource = NULL
    keeper.target = None


cdef void drop(void* address) noexcept nogil:
    if enter_python():
        drop_with_gil(address)
        leave_python()


cdef Keeper new_keeper(object target):
    global is_watching
    if not is_watching:
        is_watching = True
        gc.callbacks.append(_on_collection)
    cdef Keeper keeper = Keeper.__new__(Keeper)
    keeper.target = target
    return keeper


cdef Keeper find_keeper(const void* address):
    return <Keeper><void*>address if shared.count(<size_t>address) else None


cdef void add_survey(Survey survey) noexcept:
    surveys.push_back(survey)


cdef void lift_idle_resources() noexcept:
    # Each wrapper has one reference to the Keeper and one to the resource. If the counts agree,
    # nothing else holds the resource. With no wrapper left, it may be on its way out.
    cdef Py_ssize_t wrappers
    cdef Resource* resource
    for address in shared[0]:
        wrappers = Py_REFCNT(<void*>address) - 1
        resource = (<Keeper><void*>address).resource
        if wrappers > 0 and resource != NULL and resource.is_held_only_by(wrappers):
            (<Keeper><void*>address).lift()


def _on_collection(str phase, dict details):
    cdef Survey survey
    if phase == "stop":
        while not lifted.empty():
            (<Keeper><void*>cython.operator.dereference(lifted.begin())).anchor()
    elif details["generation"] == 2 and enter_python():
        lift_idle_resources()
        for survey in surveys:
            survey()
        leave_python()
