# csrc/core/driver, and the C types that it needs.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libcpp cimport bool as cbool
from libcpp.atomic cimport atomic
from libcpp.memory cimport shared_ptr
from libcpp.optional cimport optional
from libcpp.pair cimport pair
from libcpp.string cimport string
from libcpp.vector cimport vector


cdef extern from "acl/acl.h":
    ctypedef uint32_t aclmdlRICaptureStatus
    ctypedef uint32_t aclrtStreamStatus
    const uint32_t ACL_MODEL_RI_CAPTURE_STATUS_NONE
    const uint32_t ACL_STREAM_STATUS_COMPLETE

    const int ACL_ERROR_INVALID_PARAM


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

    Status fail(Error error)


cdef extern from "driver/loader.h" namespace "ascendrt" nogil:
    const char* backend_name()
    bint has_symbol(const char* name)

    cppclass Api:
        int aclmdlRICaptureGetInfo(void* stream, aclmdlRICaptureStatus* status, void** graph)
        int aclrtCtxGetCurrentDefaultStream(void** stream)
        int aclrtGetCurrentContext(void** context)
        int aclrtStreamQuery(void* stream, aclrtStreamStatus* status)
        int32_t (*ascendrtCheckPolling)(int32_t on) noexcept

    cppclass LoadAttempt:
        string path
        string problem

    vector[LoadAttempt] load_attempts()
    const char* loaded_path "ascendrt::library_path"()
    # Calls through this table go round the tracer.
    const Api& library_api()


cdef extern from "driver/codes.h" namespace "ascendrt" nogil:
    const char* code_name(int32_t code)
    const char* code_meaning(int32_t code)


cdef extern from "driver/process.h" namespace "ascendrt" nogil:
    Status ensure_usable()
    bint in_forked_child()
    bint enter_python_call()
    void leave_python_call()
    void begin_exit()
    void stop_waits() noexcept
    void set_interrupt_check(Status (*check)() noexcept nogil)


cdef extern from "driver/call_stack.h" namespace "ascendrt" nogil:
    cppclass Frame:
        string file
        string function
        uint32_t line

    cppclass CallStack:
        vector[Frame] frames

    atomic[int] call_stack_depth
    const CallStack* keep_call_stack(vector[Frame] frames)
    void set_call_stack(const CallStack* stack)


cdef extern from "driver/settings.h" namespace "ascendrt" nogil:
    Status read_check_setting(optional[cbool]* setting)

    cppclass Settings:
        bint launch_blocking

    const Settings& settings()


cdef extern from "driver/checking.h" namespace "ascendrt::check" nogil:
    bint checker_enabled "ascendrt::check::enabled"()
    Status take_report()
    Status enable_checker "ascendrt::check::enable"(bint on)
    void ignore_kinds "ascendrt::check::ignore"(uint32_t kinds)


cdef extern from "driver/raw_call.h" namespace "ascendrt" nogil:
    const int kMissingSymbol
    bint library_is_loaded()
