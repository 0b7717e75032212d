"""What the loader found, and the questions that the raw layer asks the runtime for itself."""

from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ascendrt._cpp cimport driver as core
from ascendrt._cpp.driver cimport (
    ACL_MODEL_RI_CAPTURE_STATUS_NONE, ACL_STREAM_STATUS_COMPLETE, LoadAttempt,
    aclmdlRICaptureStatus, aclrtStreamStatus, library_api, library_is_loaded, load_attempts,
    loaded_path
)

import os


def attempts():
    """Each path that the latest search tried, with its problem or None."""
    cdef vector[LoadAttempt] found = load_attempts()
    return [(os.fsdecode(item.path), os.fsdecode(item.problem) or None) for item in found]


def explain(int32_t code):
    """The name and meaning of an error code, or None."""
    cdef const char* name = core.code_name(code)
    return None if name == NULL else (name.decode(), core.code_meaning(code).decode())


cdef int require_library() except -1:
    if not library_is_loaded():
        raise RuntimeError("no runtime library has been loaded")
    return 0


def library_path():
    require_library()
    return os.fsdecode(<bytes>loaded_path())


def has_symbol(str name):
    require_library()
    return core.has_symbol(name.encode())


def current_context():
    """This thread's context, or 0."""
    cdef void* context = NULL
    require_library()
    library_api().aclrtGetCurrentContext(&context)
    return <size_t>context


def default_stream():
    """The current context's default stream, or 0."""
    cdef void* stream = NULL
    require_library()
    with nogil:
        library_api().aclrtCtxGetCurrentDefaultStream(&stream)
    return <size_t>stream


def capturing_graph(size_t stream):
    """The graph that the stream is capturing into, or 0."""
    cdef aclmdlRICaptureStatus status = <aclmdlRICaptureStatus>ACL_MODEL_RI_CAPTURE_STATUS_NONE
    cdef void* graph = NULL
    require_library()
    if stream != 0:  # a default stream cannot capture
        with nogil:
            library_api().aclmdlRICaptureGetInfo(<void*>stream, &status, &graph)
    return 0 if status == ACL_MODEL_RI_CAPTURE_STATUS_NONE else <size_t>graph


def is_idle(size_t stream):
    """Whether the stream has finished its work. The checker does not take this for a wait."""
    cdef aclrtStreamStatus status = <aclrtStreamStatus>ACL_STREAM_STATUS_COMPLETE
    cdef int code
    require_library()
    with nogil:
        if library_api().ascendrtCheckPolling != NULL:
            library_api().ascendrtCheckPolling(1)
        code = library_api().aclrtStreamQuery(<void*>stream, &status)
        if library_api().ascendrtCheckPolling != NULL:
            library_api().ascendrtCheckPolling(0)
    return code == 0 and status == ACL_STREAM_STATUS_COMPLETE
