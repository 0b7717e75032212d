# csrc/core/trace.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libcpp.atomic cimport atomic
from libcpp.memory cimport shared_ptr, unique_ptr
from libcpp.string_view cimport string_view

from ascendrt._cpp.driver cimport Status


cdef extern from "trace/clock.h" namespace "ascendrt::trace" nogil:
    cppclass Moment:
        int64_t ticks, ns
        double tick_ns()

    int64_t monotonic_ns()


cdef extern from "trace/log.h" namespace "ascendrt::trace" nogil:
    enum class Kind(uint8_t):
        kLaunch
        kCompile

    const uint8_t kHasStream, kPoolBlock, kLibraryMemory, kPinnedMemory
    const uint64_t kUnknownSize, kMostRecords

    cppclass Call:
        int64_t start
        uint64_t stream, address, source, size
        uint32_t blocks, process, thread, name, stack
        uint16_t function, flags
        Kind kind

    cppclass Outcome:
        atomic[int64_t] end, first, second
        atomic[uint32_t] clock, graph
        atomic[int32_t] result, stream_id
        atomic[int16_t] device

    cppclass Record:
        Call call
        Outcome outcome

    cppclass Options:
        uint64_t capacity
        int32_t stack_depth
        bint device_times

    cppclass CLog "ascendrt::trace::Log":
        @staticmethod
        unique_ptr[CLog] create(const Options& options, int file)
        Moment origin()
        uint64_t size()
        uint64_t dropped()
        uint64_t dropped_texts()
        const Record* at(uint64_t index)
        string_view text(uint32_t text_id)


cdef extern from "trace/dispatch.h" namespace "ascendrt::trace" nogil:
    const char* function_name(uint16_t number)


cdef extern from "trace/recorder.h" namespace "ascendrt::trace" nogil:
    ctypedef void (*LaunchHook)(void*, const Record&, const char*, string_view) noexcept nogil

    cppclass Hooks:
        LaunchHook before, after
        shared_ptr[void] context

    cppclass CSession "ascendrt::trace::Session":
        pass

    void prepare()
    Status start(shared_ptr[CLog] log, Hooks hooks, CSession** session)
    void stop(CSession* session)


cdef extern from "trace/entry.h" namespace "ascendrt::trace" nogil:
    cppclass Result:
        pass

    cppclass Entry:
        void annotate(CSession* owner, Kind kind, string_view name)
        void end(const Result& result)
