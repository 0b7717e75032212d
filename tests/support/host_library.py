"""The host library through plain ctypes, for tests of the library itself."""

import ctypes

H2D, D2H, D2D = 1, 2, 3
INVALID, STALE, OUT_OF_MEMORY = 107000, 107017, 207001
MIB = 1 << 20


def words(*values):
    return (ctypes.c_uint64 * len(values))(*values)


class HostLibrary:
    """`host.aclrtX(...)` gives the code. Integers are passed as 64 bits, and text as bytes."""

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        self.library.aclGetRecentErrMsg.restype = ctypes.c_char_p
        self.library.aclrtGetSocName.restype = ctypes.c_char_p

    def __getattr__(self, name):
        function = getattr(self.library, name)
        return lambda *values: function(
            *(ctypes.c_uint64(value) if isinstance(value, int) else value for value in values)
        )

    def text(self):
        return (self.aclGetRecentErrMsg() or b"").decode()

    def ok(self, name, *values):
        code = getattr(self, name)(*values)
        assert code == 0, f"{code} {self.text()}"

    def make(self, name, *values):
        """Gives the result that the call stores at the parameter marked `...`."""
        result = ctypes.c_uint64()
        self.ok(name, *(ctypes.byref(result) if value is ... else value for value in values))
        return result.value

    def malloc(self, size):
        return self.make("aclrtMalloc", ..., size, 0)

    def physical(self, size, device=0):
        properties = (ctypes.c_uint32 * 8)(0, 0, 4, device, 1)
        return self.make("aclrtMallocPhysical", ..., size, properties, 0)

    def reserve(self, size):
        return self.make("aclrtReserveMemAddress", ..., size, 0, 0, 0)

    def free_memory(self):
        return self.make("aclrtGetMemInfo", 1, ..., words(0))

    def read(self, address):
        return self.make("aclrtMemcpy", ..., 8, address, 8, D2H)

    def write(self, address, value):
        self.ok("aclrtMemcpy", address, 8, words(value), 8, H2D)

    def load(self, image):
        return self.make("aclrtBinaryLoadFromData", image, len(image), 0, ...)

    def launch(self, binary, name, stream, *values):
        function = self.make("aclrtBinaryGetFunction", binary, name.encode(), ...)
        block = words(*values, 0)
        self.ok(
            "aclrtLaunchKernelWithHostArgs", function, 1, stream, 0, block, 8 * len(block), 0, 0
        )
