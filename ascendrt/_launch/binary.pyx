"""A kernel binary on a device. `Module` is its public form."""

cimport cython
from cython.operator cimport dereference
from libcpp.string cimport string
from libcpp.utility cimport move

from ascendrt._cpp.driver cimport Status
from ascendrt._cpp.launch cimport (
    CBinary, Core, kAiCpu, kCubeCore, kMixedCores, kUnstatedCore, kVectorCore
)
from ascendrt._cpp.runtime cimport Ref
from ascendrt._launch.kernel cimport Kernel, make_kernel
from ascendrt._runtime.base cimport Closable, DeviceBase, check, pin, unpin


@cython.final
cdef class Binary(Closable):
    """One image, loaded on one device. It is unloaded once closed and no longer in use."""

    cdef Ref[CBinary] native
    cdef DeviceBase device
    cdef bint prints

    def __cinit__(self, DeviceBase device not None, bytes image not None, core, str label):
        cdef Status status
        cdef Core kind = {
            "vector": kVectorCore, "cube": kCubeCore, "aicpu": kAiCpu, "mixed": kMixedCores,
            "unstated": kUnstatedCore,
        }[core]
        cdef string data = image
        cdef string shown = label.encode("utf-8", "replace")
        self.device = device
        self.prints = b"ascendrtKernelPrint\0" in image
        with nogil:
            status = CBinary.load(dereference(device.native), move(data), kind, shown, &self.native)
        check(status)

    def __dealloc__(self):
        Binary._release(self)

    cdef void _release(self) noexcept:
        with nogil:
            self.native.reset()

    cdef int _refuse(self) except -1:
        raise ValueError("the Module is closed")

    def kernel(self, str name, str symbol, parameters, *, bint mixed=False, slots=None):
        """One function. `slots` gives each argument's recorded offset and size."""
        cdef Kernel kernel
        pin(self)
        try:
            kernel = make_kernel(
                self, self.device, self.native.get(), name, symbol, parameters, mixed
            )
        finally:
            unpin(self)
        kernel._prints = self.prints
        if slots is not None:
            kernel.native.expect(slots)
        return kernel
