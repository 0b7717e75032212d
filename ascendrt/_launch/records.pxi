# Whether the struct that a user gives has the layout that a kernel declares.

cdef dict leaves(object dtype, Py_ssize_t offset, dict found):
    """The dtype of each number in a struct, by its offset."""
    if dtype.subdtype is not None:
        for index in range(math.prod(dtype.shape)):
            leaves(dtype.base, offset + index * dtype.base.itemsize, found)
    elif dtype.names is not None and not is_bfloat16(dtype):
        for name in dtype.names:
            leaves(dtype.fields[name][0], offset + dtype.fields[name][1], found)
    elif dtype.kind in "biufc" or is_bfloat16(dtype):
        found[offset] = dtype
    return found


cdef bint names_agree(object wanted, object given) except -1:
    """Whether the fields that both have are at the same offsets. Others may be named freely."""
    for name in set(wanted.names or ()).intersection(given.names or ()):
        mine, theirs = wanted.fields[name], given.fields[name]
        if mine[1] != theirs[1] or not names_agree(mine[0].base, theirs[0].base):
            return False
    return True


@functools.lru_cache(maxsize=256)
def _fits_record(wanted, given):
    """Whether the sizes agree, and the names, and the numbers that start at the same offset."""
    mine, theirs = leaves(wanted, 0, {}), leaves(given, 0, {})
    shared = [(mine[offset], theirs[offset]) for offset in mine.keys() & theirs.keys()]
    return wanted.itemsize in (0, given.itemsize) and names_agree(wanted, given) and all([
        one.itemsize == other.itemsize and (one.kind in "biu") == (other.kind in "biu")
        for one, other in shared
    ])


cdef size_t record_alignment(Element element) except 0:
    # NumPy gives 1 for a struct that was not made with align=True, whatever its fields.
    if element.record_alignment == 0:
        alignments = [leaf.alignment for leaf in leaves(element.dtype, 0, {}).values()]
        element.record_alignment = max(alignments + [element.alignment])
    return element.record_alignment


cdef object with_tail_padding(object wanted, object given):
    """`given` at the size of `wanted`, if all that it lacks is a tiling struct's padding to 8."""
    ends = [offset + leaf.itemsize for offset, leaf in leaves(wanted, 0, {}).items()]
    padded = (given.itemsize + 7) // 8 * 8
    if not (given.names and ends and max(ends) <= given.itemsize and padded == wanted.itemsize):
        return given
    formats, offsets = zip(*[given.fields[name][:2] for name in given.names])
    layout = {"names": given.names, "formats": formats, "offsets": offsets, "itemsize": padded}
    return np.dtype(layout)
