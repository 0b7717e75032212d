cimport cython

from ascendrt._cpp.launch cimport CLaunchConfig


@cython.final
cdef class LaunchConfig:
    cdef CLaunchConfig native
    cdef dict _given
    cdef readonly object timeout, schedule, dynamic_ub_bytes, engine, block_offset
    cdef readonly object block_prefetch, dump, profiling


cdef inline const CLaunchConfig* as_config(object config) except? NULL:
    if config is None:
        return NULL
    if not isinstance(config, LaunchConfig):
        raise TypeError(f"config must be a LaunchConfig, not {type(config).__name__}")
    return &(<LaunchConfig>config).native
