cdef enum Bracket:
    BEGIN_GROUP, END_GROUP, BEGIN_UPDATE, END_UPDATE


@cython.final
cdef class TaskGroup(Closable):
    """Captured launches that can be replaced. It keeps its graph alive.

    It is made by `with stream.task_group() as group`, inside a capture.
    """

    cdef CTaskGroup* native
    cdef readonly DeviceBase device

    def __init__(self):
        raise TypeError("task groups come from `with stream.task_group() as group`")

    def __dealloc__(self):
        TaskGroup._release(self)

    cdef void _release(self) noexcept:
        cdef CTaskGroup* native = self.native
        self.native = NULL
        with nogil:
            del native

    def replace(self, stream):
        """`with group.replace(stream):` makes the block's launches replace those of the group.

        They do not run. There must be as many as the group has, and each may have other arguments
        and another block count. Entering blocks until the graph's queued replays have ended, and
        leaving until `stream` has made the change.

        Parameters
        ----------
        stream : Stream
            It is not capturing, and the block launches on it.

        Raises
        ------
        AscendError
            If the block has too many or too few launches, or other work.
        """
        ensure_open(self)
        return GroupBlock(self, stream, BEGIN_UPDATE)

    def __repr__(self):
        if self._closed:
            return "<TaskGroup closed>"
        return f"<TaskGroup on device {self.device.index}>"


@cython.final
@cython.internal
cdef class GroupBlock:
    """The `with` block that captures or replaces a group. The group is pinned while it is open."""

    cdef TaskGroup group
    cdef object stream
    cdef Bracket opening
    cdef CStream* target

    def __init__(self, TaskGroup group, stream, Bracket opening):
        self.group, self.stream, self.opening = group, stream, opening

    cdef Status _call(self, int bracket) noexcept:
        cdef CTaskGroup* group = self.group.native
        with nogil:
            if bracket == BEGIN_GROUP:
                return group.begin(dereference(self.target))
            if bracket == END_GROUP:
                return group.end(dereference(self.target))
            if bracket == BEGIN_UPDATE:
                return group.begin_update(dereference(self.target))
            return group.end_update(dereference(self.target))

    cdef void _leave(self) noexcept:
        self.target = NULL
        unpin(self.group)
        leave_stream(self.stream)

    def __enter__(self):
        ensure_open(self.group)
        if self.target != NULL:
            raise ValueError("the block is open already")
        self.target = enter_stream(self.stream, self.group.device)
        pin(self.group)
        try:
            check(self._call(self.opening))
        except BaseException:
            self._leave()
            raise
        return self.group

    def __exit__(self, error_type, error, traceback):
        if self.target == NULL:
            raise ValueError("the block is not open")
        try:
            status = self._call(self.opening + 1)
            if error_type is None:
                check(status)
        finally:
            self._leave()


cdef GroupBlock new_task_group(Stream stream):
    cdef TaskGroup group = TaskGroup.__new__(TaskGroup)
    group.device, group.native = stream.device, new CTaskGroup()
    return GroupBlock(group, stream, BEGIN_GROUP)
