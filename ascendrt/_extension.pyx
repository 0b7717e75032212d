"""The table of functions that ascendrt/extension.h imports."""

from cpython.pycapsule cimport PyCapsule_New

from ascendrt._cpp.extension cimport (
    AscendrtBufferRef, AscendrtExtension, AscendrtKernelRef, AscendrtStreamRef, Parameter,
    fill_table
)
from ascendrt._cpp.runtime cimport Allocation, CStream, Ref, load_library
from ascendrt._launch.kernel cimport FFTS_ADDRESS, NUMBER, POINTER, Kernel, Slot
from ascendrt._memory.buffer cimport Buffer, ensure_live, wrap_memory
from ascendrt._memory.dtypes cimport Element
from ascendrt._runtime.base cimport as_device, check, ensure_open, raise_last_error
from ascendrt._runtime.stream cimport enter_stream, leave_stream

__all__ = ["table"]


cdef extern from *:
    """
    static void* let_go() { return PyGILState_Check() ? PyEval_SaveThread() : nullptr; }

    static void take_back(void* state) {
      if (state != nullptr) PyEval_RestoreThread(static_cast<PyThreadState*>(state));
    }

    static int device_index(const AscendrtBufferRef* buffer) { return buffer->device->index(); }
    """
    void* let_go() noexcept nogil
    void take_back(void* state) noexcept nogil
    int device_index(const AscendrtBufferRef* buffer)


cdef AscendrtBufferRef* hold_buffer(object given) except NULL:
    if type(given) is not Buffer:
        raise TypeError(f"a Buffer is needed, not {type(given).__name__}")
    cdef Buffer buffer = <Buffer>given
    ensure_live(buffer)
    cdef AscendrtBufferRef* held = new AscendrtBufferRef()
    held.memory, held.device = Ref[Allocation](buffer.memory), buffer.device.native
    held.data, held.size = buffer.data, buffer.nbytes
    if not buffer.element.is_byte:
        held.element = buffer.element.number
    return held


cdef AscendrtStreamRef* hold_stream(object given) except NULL:
    cdef Ref[CStream] stream = Ref[CStream](enter_stream(given, None))
    leave_stream(given)
    cdef AscendrtStreamRef* held = new AscendrtStreamRef()
    held.stream = stream
    return held


cdef int describe(Kernel kernel, const Slot* slot, Parameter* parameter) except -1:
    cdef Element wanted = <Element>slot.wanted
    parameter.label = f"{<object>slot.label}".encode()
    parameter.is_pointer = slot.role == POINTER
    parameter.alignment = slot.alignment
    if slot.role == FFTS_ADDRESS:
        parameter.supplied = kernel._ffts_address
    elif slot.role == POINTER:
        parameter.size = parameter.alignment = sizeof(void*)
        if wanted is not None:
            parameter.element = wanted.number
    elif slot.role == NUMBER:
        parameter.size = parameter.alignment = slot.number.size
    elif wanted is not None:
        parameter.size = wanted.size
    return 0


cdef AscendrtKernelRef* hold_kernel(object given) except NULL:
    if not isinstance(given, Kernel):
        raise TypeError(f"a Kernel is needed, not {type(given).__name__}")
    cdef Kernel kernel = <Kernel>given
    cdef AscendrtKernelRef described
    ensure_open(kernel)
    ensure_open(kernel._module)
    described.kernel, described.has_signature = kernel.native, kernel._parameters is not None
    described.parameters.resize(kernel._slots.size())
    for at in range(kernel._slots.size()):
        describe(kernel, &kernel._slots[at], &described.parameters[at])
    cdef AscendrtKernelRef* held = new AscendrtKernelRef()
    held[0] = described
    return held


cdef object buffer_object(const AscendrtBufferRef* given):
    cdef AscendrtBufferRef* held = <AscendrtBufferRef*>given
    return wrap_memory(as_device(device_index(held)), held.memory.get(), held.data, held.size)


cdef int raise_error() except -1:
    return raise_last_error()


cdef AscendrtExtension functions
check(load_library())
fill_table(&functions, let_go, take_back)
functions.hold_buffer = hold_buffer
functions.hold_stream = hold_stream
functions.hold_kernel = hold_kernel
functions.buffer_object = buffer_object
functions.raise_error = raise_error
table = PyCapsule_New(&functions, "ascendrt._extension.table", NULL)
