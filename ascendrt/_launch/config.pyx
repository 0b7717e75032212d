"""The attributes of a launch."""

cimport cython
from libc.stdint cimport uint64_t

from ascendrt._cpp cimport launch
from ascendrt._runtime.base cimport as_size, as_timeout

import functools


# By keyword: the attribute, and the names of its values or else their upper limit.
cdef dict ATTRIBUTES = {
    "schedule": (launch.ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE, ("normal", "batch")),
    "dynamic_ub_bytes": (launch.ACL_RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE, 0xFFFFFFFF),
    "engine": (launch.ACL_RT_LAUNCH_KERNEL_ATTR_ENGINE_TYPE, ("cube", "vector")),
    "block_offset": (launch.ACL_RT_LAUNCH_KERNEL_ATTR_BLOCKDIM_OFFSET, 0xFFFFFFFF),
    "block_prefetch": (launch.ACL_RT_LAUNCH_KERNEL_ATTR_BLOCK_TASK_PREFETCH, (False, True)),
    "dump": (launch.ACL_RT_LAUNCH_KERNEL_ATTR_DATA_DUMP, (False, True)),
    "profiling": (launch.ACL_RT_LAUNCH_KERNEL_ATTR_ENABLE_PROFILING, (False, True)),
}


cdef uint64_t attribute_value(str name, object value, object allowed) except? 2:
    if isinstance(allowed, tuple):
        if value not in allowed:
            raise ValueError(f"{name} must be {allowed[0]!r} or {allowed[1]!r}, not {value!r}")
        return allowed.index(value)
    if as_size(value, name) > allowed:
        raise OverflowError(f"{name} must be at most {allowed}, not {value}")
    return value


@cython.final
cdef class LaunchConfig:
    """LaunchConfig(*, timeout=None, schedule=None, dynamic_ub_bytes=None, engine=None, \
block_offset=None, block_prefetch=None, dump=None, profiling=None)\n--\n
    The attributes of a launch. One left at None is not sent, and keeps the runtime's default.

    Parameters
    ----------
    timeout : float
        Seconds of execution. The chip rounds it up to ticks of about 4.3 s.
    schedule : {"normal", "batch"}
        With "batch" the launch starts only once all the cores that it needs are free.
    dynamic_ub_bytes : int
        The size of the dynamic unified buffer, on the Ascend 950.
    engine : {"cube", "vector"}
        The kind of core, on the 310P.
    block_offset : int
        The index of the first block, on the 310P.
    block_prefetch, dump, profiling : bool
        Switches of the runtime.

    Raises
    ------
    ValueError, OverflowError
        If a value is not one that its attribute takes.
    """

    def __cinit__(
        self, *, timeout=None, schedule=None, dynamic_ub_bytes=None, engine=None,
        block_offset=None, block_prefetch=None, dump=None, profiling=None
    ):
        given = dict(
            timeout=timeout, schedule=schedule, dynamic_ub_bytes=dynamic_ub_bytes, engine=engine,
            block_offset=block_offset, block_prefetch=block_prefetch, dump=dump,
            profiling=profiling,
        )
        self._given = given
        self.timeout, self.schedule, self.dynamic_ub_bytes = timeout, schedule, dynamic_ub_bytes
        self.engine, self.block_offset, self.block_prefetch = engine, block_offset, block_prefetch
        self.dump, self.profiling = dump, profiling
        for name, (attribute, allowed) in ATTRIBUTES.items():
            if given[name] is not None:
                self.native.set(attribute, attribute_value(name, given[name], allowed))
        if timeout is not None:
            if not 0 < as_timeout(timeout) < 1e13:
                raise ValueError(f"timeout must be a positive number of seconds, not {timeout}")
            self.native.set_timeout_us(max(round(timeout * 1e6), 1))

    def __eq__(self, other):
        return isinstance(other, LaunchConfig) and self._given == (<LaunchConfig>other)._given

    def __hash__(self):
        return hash(tuple(self._given.values()))

    def __reduce__(self):
        return functools.partial(LaunchConfig, **self._given), ()

    def __repr__(self):
        given = [f"{name}={value!r}" for name, value in self._given.items() if value is not None]
        return f"LaunchConfig({', '.join(given)})"
