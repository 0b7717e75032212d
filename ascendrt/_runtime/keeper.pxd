from libcpp.memory cimport shared_ptr

from ascendrt._cpp.runtime cimport Resource
from ascendrt._runtime.base cimport Closable


# It is a Closable only so that it can be a Buffer's lease, which views inherit.
cdef class Keeper(Closable):
    cdef object target
    cdef Resource* resource  # It is what holds the core's reference, if wrappers hold that.
    cdef bint is_lifted
    cdef bint was_garbage

    # Gives the core's reference, which points at this Keeper. Call it once.
    cdef shared_ptr[void] share(self) noexcept
    # The same, where the caller gives the core a plain reference.
    cdef void register(self) noexcept
    # Lets the current collection see the core's reference. The caller holds this Keeper.
    cdef void lift(self) noexcept
    # Undoes lift(). Whoever holds a Keeper calls this before it lets go of the core's object.
    # So it holds the Keeper in a field or a tuple, which the collector never clears.
    cdef void anchor(self) noexcept


cdef Keeper new_keeper(object target)

# The Keeper that a reference of the core points at, or None if it points at anything else.
cdef Keeper find_keeper(const void* address)

# Has `survey` called at the start of each full collection, to lift Keepers.
cdef void add_survey(void (*survey)() noexcept) noexcept
