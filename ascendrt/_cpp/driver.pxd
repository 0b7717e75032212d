# The parts of the C++ core that every module needs.

from libc.stdint cimport int32_t, uint64_t
from libcpp.memory cimport shared_ptr
from libcpp.pair cimport pair
from libcpp.string cimport string
from libcpp.vector cimport vector


cdef extern from "driver/status.h" namespace "ascendrt" nogil:
    enum Status:
        kOk
        kRuntimeError
        kOutOfMemory
        kWaitTimeout
        kKernelError
        kNotSupported
        kBackendError
        kCheckError
        kValueError
        kTypeError
        kOverflowError
        kForeignError

    cppclass Error:
        Status status
        int32_t code
        string call
        string message
        string kind
        vector[string] launches
        vector[pair[string, uint64_t]] facts
        shared_ptr[void] payload

    Error& last_error()
    Status fail_call(const char* call, int32_t code)
    string describe(const Error& error)
    string format_bytes(uint64_t bytes)
    void set_warning_handler(void (*handler)(const char*) noexcept nogil)


cdef extern from "driver/loader.h" namespace "ascendrt" nogil:
    Status load_library()
    const char* backend_name()
    bint has_symbol(const char* name)


cdef extern from "driver/codes.h" namespace "ascendrt" nogil:
    const char* code_name(int32_t code)
    const char* code_meaning(int32_t code)
