"""Makes the functions of ascendrt.acl and ascendrt.rt from plans that the build generates.

One interpreter serves them all, so a function adds nothing to compile. A plan has a step for each
C parameter; tools/generate/bindings.py writes them.
"""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_Check
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport UINT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from ascendrt._raw cimport marshal as m
from ascendrt._runtime.base cimport note_caller, raise_findings

import importlib

from ascendrt._raw import keepalive as _keepalive

include "sequences.pxi"
include "handlers.pxi"

__all__ = ["bind"]


cdef extern from "Python.h":
    ctypedef void* PyCFunction
    ctypedef struct PyMethodDef:
        const char* ml_name
        PyCFunction ml_meth
        int ml_flags
        const char* ml_doc
    int METH_FASTCALL, METH_KEYWORDS
    object PyCFunction_NewEx(PyMethodDef* definition, object self, object module)


cdef extern from "driver/raw_call.h" namespace "ascendrt" nogil:
    ctypedef uint64_t (*RawCall)(const uint64_t* words) noexcept nogil
    RawCall raw_call(size_t index)


cdef enum:
    MOST = 10  # parameters of one function
    RESULT = MOST  # the result has the cell after theirs
    TEXT_BYTES = 4096


# How an input becomes a word.
cdef enum Take:
    NOTHING, SIGNED, UNSIGNED, ADDRESS, FLOAT, MEMORY, TEXT, FORMAT, STRUCT, COPIED, STRUCTS
    POINTERS, NUMBERS, EACH, CALLBACK, HANDLER, NEW_STRUCT, NEW_TEXT, NEW_ARRAY

TAKES = (
    "nothing signed unsigned address float memory text format struct copied structs "
    "pointers numbers each callback handler new_struct new_text new_array"
).split()


# How a cell becomes a result.
cdef enum Give:
    AS_UNSIGNED, AS_INT32, AS_INT64, AS_FLOAT, AS_TEXT, AS_VIEW, AS_ARRAY, AS_LIST

ACCESSES = "read write value patched".split()
GIVES = "unsigned int32 int64 float text view array list".split()


# Which results are failures.
cdef enum Failure:
    NONZERO, MISSING_CODE, NULL_HANDLE, MISSING_SYMBOL

FAILURES = "nonzero missing_code null_handle missing_symbol".split()


cdef struct Step:
    Take take
    int place  # among the C parameters
    int source  # among the Python parameters
    bint not_default
    bint takes_plain  # a positive int up to `highest` needs no other check
    const char* name
    PyObject* kind
    uint64_t highest
    m.Access access
    int lengths[3]
    int length_count
    int partner  # the parameter that says whether it is patched, or a callback's data
    int partner_source
    int owner  # what needs the memory after the call
    bint owner_is_stream


cdef struct Output:
    Give give
    int place
    int count
    PyObject* kind


cdef object keepalive = _keepalive
cdef dict busy_streams = keepalive.busy_streams
cdef object tickets = keepalive.tickets
cdef object required = object()


@cython.final
@cython.internal
@cython.no_gc
cdef class Plan:
    """The `self` of one function. It keeps the objects that its steps point to."""

    cdef PyMethodDef definition
    cdef RawCall call
    cdef Step steps[MOST]
    cdef Output outputs[MOST]
    cdef bint by_address[MOST]  # the function is given the address of the cell
    cdef int input_count, step_count, output_count, released, drained, stream
    cdef Failure failure
    cdef bint is_quick, waits, keeps, has_views, has_addresses
    cdef object drain
    cdef tuple names, defaults
    cdef list kept
    cdef str module

    cdef const char* keep_text(self, str text) except NULL:
        cdef bytes encoded = text.encode()
        self.kept.append(encoded)
        return encoded

    cdef int add_step(self, dict given) except -1:
        cdef Step* step = &self.steps[self.step_count]
        self.step_count += 1
        step.take, step.place = TAKES.index(given["take"]), given["place"]
        step.name = self.keep_text(given["name"])
        step.source = self.names.index(given["name"]) if given["name"] in self.names else -1
        step.not_default = "not_default" in given
        self.by_address[step.place] = "by_address" in given
        step.highest = given.get("highest", UINT64_MAX)
        step.takes_plain = step.take in (SIGNED, UNSIGNED, ADDRESS, MEMORY) and not step.not_default
        step.access = ACCESSES.index(given.get("access", "read"))
        kind = given.get("kind")
        step.kind = <PyObject*>kind
        for length in given.get("lengths", ()):
            step.lengths[step.length_count] = length
            step.length_count += 1
        step.partner = given.get("partner", -1)
        step.partner_source = self.names.index(given["data"]) if "data" in given else -1
        step.owner = given.get("owner", -1)
        step.owner_is_stream = step.owner == self.stream
        self.has_addresses |= "by_address" in given
        self.keeps |= step.owner >= 0
        self.has_views |= step.take >= MEMORY or step.owner >= 0
        return 0

    cdef int add_output(self, dict given) except -1:
        cdef Output* output = &self.outputs[self.output_count]
        self.output_count += 1
        output.give, output.place = GIVES.index(given["give"]), given.get("place", RESULT)
        output.count = given.get("count", -1)
        kind = given.get("kind")
        output.kind = <PyObject*>kind
        return 0

    def __reduce__(self):
        """A built-in function is pickled as an attribute of its `self`."""
        return importlib.import_module, (self.module,)


cdef tuple arrange(Plan plan, PyObject** arguments, Py_ssize_t count, PyObject* keywords):
    """Gives one value for each Python parameter."""
    function = plan.definition.ml_name.decode()
    if count > len(plan.names):
        raise TypeError(f"{function}() takes at most {len(plan.names)} arguments ({count} given)")
    cdef list values = list(plan.defaults)
    cdef Py_ssize_t at, place
    for at in range(count):
        values[at] = <object>arguments[at]
    for at, name in enumerate(<tuple>keywords if keywords != NULL else ()):
        if name not in plan.names:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")
        place = plan.names.index(name)
        if place < count:
            raise TypeError(f"{function}() got multiple values for argument {name!r}")
        values[place] = <object>arguments[count + at]
    for at in range(count, len(values)):
        if values[at] is required:
            raise TypeError(f"{function}() is missing its argument {plan.names[at]!r}")
    return tuple(values)


cdef inline uint64_t length_of(const Step* step, const uint64_t* cells) noexcept:
    """One length is itself, two are a sum, and three are pitch, width and height."""
    if step.length_count < 2:
        return cells[step.lengths[0]] if step.length_count else 0
    cdef uint64_t rows = cells[step.lengths[2]] if step.length_count == 3 else 2
    return m.extent(cells[step.lengths[0]], cells[step.lengths[1]], rows)


cdef object take_pointer(
    Plan plan, const Step* step, PyObject** inputs, uint64_t* cells, PyObject** views, char* text
):
    """Sets the step's cell, and gives what keeps it valid."""
    cdef size_t* cell = <size_t*>&cells[step.place]
    cdef m.Access access = step.access
    cdef uint64_t length = length_of(step, cells)
    cdef const uint64_t* sizes = NULL
    kind = <object>step.kind
    value = <object>inputs[step.source] if step.source >= 0 else None
    if step.take == MEMORY:
        if access == m.PATCH and cells[step.partner] == 0:
            access = m.READ
        return m.memory(value, step.name, cell, access, length)
    elif step.take == STRUCT:
        return m.one_struct(value, step.name, cell, kind)
    elif step.take == STRUCTS:
        return m.structs(value, step.name, cell, kind, length)
    elif step.take == TEXT:
        return m.text(value, step.name, cell)
    elif step.take == FORMAT:
        plain = m.text(value, step.name, cell)
        return m.text(plain and plain.replace(b"%", b"%%"), step.name, cell)
    elif step.take == COPIED:
        return copied_struct(value, step.name, cell, kind)
    elif step.take == POINTERS:
        return m.pointers(value, step.name, cell)
    elif step.take == NUMBERS:
        return numbers(value, step.name, cell, kind, length)
    elif step.take == EACH:
        if views[step.partner] != NULL:
            sizes = <const uint64_t*>cells[step.partner]
        return each_memory(value, step.name, cell, access, length, sizes)
    elif step.take == CALLBACK:
        payload = <object>inputs[step.partner_source]
        return m.callback(value, payload, cells[plan.stream], cell, <size_t*>&cells[step.partner])
    elif step.take == HANDLER:
        cell[0] = handler_address(value, step.name, kind)
        if step.partner >= 0:
            cells[step.partner] = handler_data(value, <object>inputs[step.partner_source])
    elif step.take == NEW_STRUCT:
        made = kind()
        cell[0] = <size_t>(<m.Block>made).start
        return made
    elif step.take == NEW_ARRAY:
        return new_array(cell, kind, length)
    else:
        text[0] = 0
        cell[0] = <size_t>text
        if step.length_count:
            cells[step.lengths[0]] = min(length, <uint64_t>TEXT_BYTES)
    return None


cdef inline object give(const Output* output, const uint64_t* cells, PyObject** views):
    cdef uint64_t cell = cells[output.place]
    cdef float real = 0
    kind = <object>output.kind
    if output.give == AS_UNSIGNED:
        return cell if kind is None else m.member(kind, cell)
    elif output.give == AS_INT32:
        return <int32_t>cell if kind is None else m.member(kind, <int32_t>cell)
    elif output.give == AS_INT64:
        return <int64_t>cell
    elif output.give == AS_FLOAT:
        memcpy(&real, &cell, sizeof(real))
        return real
    elif output.give == AS_TEXT:
        return m.decoded(<const char*>cell)
    elif output.give == AS_VIEW:
        return <object>views[output.place]
    elif output.give == AS_ARRAY:
        room = len(<object>views[output.place]) // item_size(kind) if cell else 0
        return items_at(cell, kind, min(room, cells[output.count]))
    return [m.member(kind, number) for number in items_at(cell, "i", cells[output.count])]


cdef inline int code_of(Plan plan, uint64_t result) noexcept:
    if plan.failure == NONZERO:
        return <int>result
    if plan.failure == MISSING_CODE:
        return m.kMissingSymbol if <int>result == m.kMissingSymbol else 0
    if result != 0:
        return 0
    if plan.failure == NULL_HANDLE:
        return m.null_code(plan.definition.ml_name)
    return 0 if m.has_symbol(plan.definition.ml_name) else m.kMissingSymbol


cdef int keep_views(Plan plan, const uint64_t* cells, PyObject** views) except -1:
    cdef const Step* step
    for at in range(plan.step_count):
        step = &plan.steps[at]
        if step.owner < 0:
            continue
        if step.take == ADDRESS:
            view = keepalive.kept_by(cells[step.place])
        else:
            view = <object>views[step.place] if views[step.place] != NULL else None
        if view is None:
            continue
        if step.owner_is_stream:
            keepalive.keep_for_stream(cells[step.owner], view)
        else:
            keepalive.keep(cells[step.owner], view)
    return 0


cdef int fail(Plan plan, int code, const uint64_t* cells, PyObject** views, taken) except -1:
    if plan.released >= 0:
        keepalive.put_back(cells[plan.released], taken)
    for at in range(plan.step_count):
        if plan.steps[at].take == CALLBACK and views[plan.steps[at].place] != NULL:
            keepalive.forget_callback(<object>views[plan.steps[at].place])
    return m.fail(plan.definition.ml_name, code)


cdef inline bint take_plain(const Step* step, PyObject* value, uint64_t* cell) except -1:
    cdef int overflow = 0
    if type(<object>value) is not int and not (
        step.take <= UNSIGNED and PyLong_Check(<object>value)  # such as a member of an enum
    ):
        return False
    cdef int64_t number = PyLong_AsLongLongAndOverflow(<object>value, &overflow)
    cell[0] = number
    return number > 0 and cell[0] <= step.highest


cdef inline object run(Plan plan, PyObject** inputs, PyObject** views):
    cdef uint64_t cells[MOST + 1]
    cdef uint64_t words[MOST]
    cdef const uint64_t* given = cells
    cdef char text[TEXT_BYTES]
    cdef const Step* step
    cdef uint64_t cell
    cdef float real
    cdef int at
    m.load()
    for at in range(plan.step_count):  # Lengths come before the memory that they measure.
        step = &plan.steps[at]
        if step.takes_plain and take_plain(step, inputs[step.source], &cells[step.place]):
            continue
        cell = 0
        if step.take == UNSIGNED:
            cell = m.unsigned_number(<object>inputs[step.source], step.name, step.highest)
        elif step.take == ADDRESS:
            cell = m.address(<object>inputs[step.source], step.name)
            if step.not_default:
                m.refuse_default_stream(cell)
        elif step.take == SIGNED:
            cell = m.signed_number(<object>inputs[step.source], step.name, step.highest)
        elif step.take == FLOAT:
            real = <object>inputs[step.source]
            memcpy(&cell, &real, sizeof(real))
        elif step.take != NOTHING:
            cells[step.place] = 0
            view = take_pointer(plan, step, inputs, cells, views, text)
            if view is not None:
                Py_INCREF(view)
                views[step.place] = <PyObject*>view
            continue
        cells[step.place] = cell
    if plan.has_addresses:
        given = words
        for at in range(plan.step_count):
            words[at] = <size_t>&cells[at] if plan.by_address[at] else cells[at]
    taken = keepalive.take(cells[plan.released]) if plan.released >= 0 else None
    ticket = next(tickets) if plan.drain is not None and busy_streams else None
    if plan.is_quick:
        cell = plan.call(given)
    else:
        note_caller()
        with nogil:
            cell = plan.call(given)
    cells[RESULT] = cell
    cdef int code = code_of(plan, cell)
    if code != 0:
        fail(plan, code, cells, views, taken)
    if plan.keeps:
        keep_views(plan, cells, views)
    if ticket is not None and plan.drained >= 0:
        plan.drain(cells[plan.drained], ticket)
    elif ticket is not None:
        plan.drain(ticket)
    if plan.waits:
        raise_findings()
    if plan.output_count < 2:
        return give(plan.outputs, cells, views) if plan.output_count else None
    return tuple([give(&plan.outputs[at], cells, views) for at in range(plan.output_count)])


cdef object enter_getter(Plan plan, PyObject** inputs, Py_ssize_t count, PyObject* keywords):
    """Serves a quick function that takes nothing, and gives one number through its one pointer."""
    cdef uint64_t cell = 0
    cdef uint64_t word = <size_t>&cell
    if count != 0 or keywords != NULL:
        return enter(plan, inputs, count, keywords)
    m.load()
    cdef int code = <int>plan.call(&word)
    if code != 0:
        m.fail(plan.definition.ml_name, code)
    return give(plan.outputs, &cell, NULL)


cdef bint is_getter(Plan plan) noexcept:
    return (
        plan.is_quick and plan.input_count == 0 and plan.failure == NONZERO and not plan.has_views
        and plan.step_count == 1 == plan.output_count and plan.by_address[0]
        and plan.outputs[0].place == 0 and not plan.waits and plan.drain is None
    )


cdef object enter(Plan plan, PyObject** inputs, Py_ssize_t count, PyObject* keywords):
    cdef PyObject* views[MOST]
    cdef PyObject* filled[MOST]
    cdef Py_ssize_t at, wanted = plan.input_count
    cdef tuple arranged
    if keywords != NULL or count != wanted:
        if keywords == NULL and count < wanted and plan.defaults[count] is not required:
            arranged = plan.defaults
        else:
            arranged, count = arrange(plan, inputs, count, keywords), 0
        for at in range(wanted):
            filled[at] = inputs[at] if at < count else <PyObject*>arranged[at]
        inputs = filled
    if not plan.has_views:
        return run(plan, inputs, NULL)
    for at in range(MOST):
        views[at] = NULL
    try:
        return run(plan, inputs, views)
    finally:
        for at in range(plan.step_count):
            Py_XDECREF(views[at])


def bind(str module, dict row):
    """Give the built-in function that one generated plan describes."""
    cdef Plan plan = Plan.__new__(Plan)
    plan.module, plan.kept, plan.call = module, [row], raw_call(row["index"])
    plan.names, plan.input_count = row["inputs"], len(row["inputs"])
    optional = row.get("defaults", ())
    plan.defaults = (required,) * (len(plan.names) - len(optional)) + optional
    plan.failure = FAILURES.index(row.get("failure", "nonzero"))
    plan.is_quick, plan.waits = "quick" in row, "waits" in row
    plan.released, plan.drained = row.get("released", -1), row.get("drained", -1)
    plan.stream = row.get("stream", -2)
    plan.drain = getattr(keepalive, row["drain"]) if "drain" in row else None
    for step in row["steps"]:
        plan.add_step(step)
    for output in row["outputs"]:
        plan.add_output(output)
    plan.definition.ml_name = plan.keep_text(row["name"])
    plan.definition.ml_doc = plan.keep_text(row["doc"])
    plan.definition.ml_meth = <PyCFunction>enter
    plan.definition.ml_flags = METH_FASTCALL | METH_KEYWORDS
    if is_getter(plan):
        plan.definition.ml_meth = <PyCFunction>enter_getter
    return PyCFunction_NewEx(&plan.definition, plan, module)
