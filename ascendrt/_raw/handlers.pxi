# Python functions that the runtime keeps and calls many times. Removing one does not wait for a
# call that is running, so they and their payloads are kept for ever.

from ascendrt._runtime.base cimport enter_python, leave_python


cdef extern from "driver/raw_call.h" namespace "ascendrt" nogil:
    const size_t kRawHandlers
    void set_raw_dispatch(uint64_t (*dispatch)(size_t, const uint64_t*) noexcept nogil)
    size_t raw_handler(size_t handler)


cdef list handlers = []  # Each is a function and the kinds of its parameters.
cdef dict payloads = {}  # by id


cdef size_t handler_address(object function, const char* name, tuple kinds) except? 1:
    if not callable(function):
        if function is not None and not isinstance(function, int):
            found = type(function).__name__
            raise TypeError(f"{name.decode()} must be callable or an address, not {found}")
        return m.address(function, name)
    if (function, kinds) not in handlers:
        if <size_t>len(handlers) >= kRawHandlers:
            raise ValueError(
                f"a process can register {kRawHandlers} different Python functions; use one "
                "function with different payloads"
            )
        handlers.append((function, kinds))
    return raw_handler(handlers.index((function, kinds)))


cdef size_t handler_data(object function, object payload) except? 1:
    if not callable(function):
        return m.address(payload, "the argument of a C function")
    payloads[id(payload)] = payload
    return id(payload)


cdef object handler_argument(object kind, uint64_t word):
    if kind == "payload":
        return payloads[word]
    if kind == "text":
        return m.decoded(<const char*>word)
    if isinstance(kind, str):
        return {"i": <int32_t>word, "I": word & 0xFFFFFFFFU, "Q": word}[kind]
    return m.member(kind, <int32_t>word)


@cython.unraisable_tracebacks(False)
cdef uint64_t run_handler(size_t handler, const uint64_t* words) noexcept with gil:
    function, kinds = handlers[handler]
    result = function(*[handler_argument(kinds[at], words[at]) for at in range(len(kinds))])
    return result & 0xFFFFFFFFFFFFFFFF if isinstance(result, int) else 0


cdef uint64_t enter_handler(size_t handler, const uint64_t* words) noexcept nogil:
    if not enter_python():
        return 0
    cdef uint64_t result = run_handler(handler, words)
    leave_python()
    return result


set_raw_dispatch(enter_handler)
