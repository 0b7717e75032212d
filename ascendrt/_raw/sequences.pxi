# Arrays that go into and come out of raw calls. An item's kind is a struct's class, or the
# array module's code for a number.

import array


cdef object copied_struct(object value, const char* name, size_t* pointer, object kind):
    """For a struct that is passed by value, or that the runtime writes over."""
    if not isinstance(value, <type>kind):
        raise TypeError(f"{name.decode()} must be {kind.__name__}, not {type(value).__name__}")
    links = m.one_struct(value, name, pointer, kind)
    copy = bytearray(value)
    pointer[0] = <size_t><char*>copy
    return copy, links


cdef int check_count(const char* name, uint64_t found, uint64_t needed) except -1:
    if found < needed:
        raise ValueError(f"{name.decode()} has {found} items, but the call needs {needed}")
    return 0


cdef object numbers(object values, const char* name, size_t* pointer, str code, uint64_t count):
    if values is None or type(values) is int:
        return m.memory(values, name, pointer, m.READ, 0)
    table = array.array(code)
    try:
        table.extend([getattr(value, "_as_parameter_", value) for value in values])
    except (TypeError, OverflowError) as error:
        message = f"{name.decode()} must be a sequence of {8 * table.itemsize}-bit integers"
        raise type(error)(f"{message}: {error}") from None
    check_count(name, len(table), count)
    return m.memory(table, name, pointer, m.READ, 0)


cdef object each_memory(
    object values, const char* name, size_t* pointer, m.Access access, uint64_t count,
    const uint64_t* sizes
):
    """`sizes` is null, or has `count` items."""
    if values is None or type(values) is int:
        return m.memory(values, name, pointer, m.READ, 0)
    if not isinstance(values, (list, tuple)):
        raise TypeError(f"{name.decode()} must be a list or tuple, not {type(values).__name__}")
    values = tuple(values)
    check_count(name, len(values), count)
    cdef size_t item = 0
    cdef uint64_t at
    views, table = [], array.array("Q")
    for at in range(count):
        place = f"{name.decode()}[{at}]".encode()
        views.append(m.memory(values[at], place, &item, access, sizes[at] if sizes else 0))
        table.append(item)
    return views, m.memory(table, name, pointer, m.READ, 0)


cdef object item_size(object kind):
    return array.array(kind).itemsize if isinstance(kind, str) else kind._size


cdef object new_array(size_t* pointer, object kind, uint64_t capacity):
    """With no capacity the pointer stays null, which asks for the count alone."""
    if capacity == 0:
        return None
    room = bytearray(item_size(kind) * capacity)
    pointer[0] = <size_t><char*>room
    return room


cdef list items_at(size_t address, object kind, uint64_t count):
    cdef Py_ssize_t size = item_size(kind)
    data = (<const char*>address)[:size * count] if count else b""
    if isinstance(kind, str):
        return array.array(kind, data).tolist()
    return [kind.from_bytes(data[at:at + size]) for at in range(0, len(data), size)]
