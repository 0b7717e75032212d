# Batches of copies.

@cython.final
@cython.internal
cdef class Batch:
    """It stands in for the stream while the copies are checked, and collects them."""

    cdef CopyBatch native
    cdef list kept
    cdef list scatters  # Each is a strided destination, and the dense array that is copied first.


cdef int add_pair(Batch batch, DeviceBase device, object pair) except -1:
    dst, src = pair
    if type(dst) is Buffer and ((<Buffer>dst).device is device or type(src) is not Buffer):
        buffer, other, inward = dst, src, True
    elif type(src) is Buffer:
        buffer, other, inward = src, dst, False
    else:
        raise TypeError("dst or src must be a Buffer")
    if (<Buffer>buffer).device is not device:
        raise ValueError(f"neither dst nor src is on device {device.index}")
    if not inward:
        check_destination(other)
    return copy_with(<Buffer>buffer, other, inward, "src" if inward else "dst", batch)


def copy_batch(DeviceBase device, pairs, stream):
    cdef Status status
    cdef Batch batch = Batch.__new__(Batch)
    batch.kept, batch.scatters = [], []
    for at, pair in enumerate(pairs):
        try:
            add_pair(batch, device, pair)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"pairs[{at}]: {error}") from None
    cdef CStream* target = enter_optional_stream(stream, device)
    with nogil:
        status = batch.native.run(dereference(device.native), target)
    leave_stream(stream)
    check(status)
    for strided, dense in batch.scatters:
        strided[...] = dense
