"""Each pointer and handle of each function, in turn null, stale, wild and of the wrong kind."""

import json

from support.interface import rows

# As in CANN, these take a handle as a plain value or key, or build one at any address.
UNCHECKED = (
    "aclrtAllocatorRegister",
    "aclrtAllocatorUnregister",
    "aclrtAllocatorSetObjToDesc",
    "aclrtKernelArgsInitByUserMem",
    # These believe the count that a readable pointer leads to.
    "aclmdlRIGetStreams",
    "aclmdlRIGetTasksByStream",
    # A batch of no bytes succeeds before its stream is looked at.
    "aclrtMemcpyBatchAsync",
    "aclrtMemcpyBatchAsyncV2",
)

SWEEP = """
import json, mmap
functions, handle_types = json.loads(os.environ["FUNCTIONS"]), json.loads(os.environ["HANDLES"])
read_only = ctypes.CDLL(None).mmap
read_only.restype = ctypes.c_uint64
read_only = read_only(None, 4096, mmap.PROT_READ, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
nothing = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
host.library.aclrtCreateBinary.restype = ctypes.c_uint64
NUMBERS = {"numBlocks": 1, "timeout": 1, "peerDeviceId": 1, "hostInfoNum": 1, "placeHolderNum": 0}
# A thread has one argument handle, and a stream's handle passes to the next stream.
NEVER_STALE = ("aclrtArgsHandle", "aclrtParamHandle", "aclrtStream", "rtStream_t")
STUB = 0x5000
# AddressSanitizer stops the process at an address outside user space, before it can fault.
FAR_POINTERS = [0xDEAD_BEEF_DEAD_BEE0, 2**64 - 4096] * ("asan" not in os.getenv("LD_PRELOAD", ""))
WILD_WORDS = [0x1000] * 512
wild_fields = words(*WILD_WORDS)

def good_values():
    host.ok("aclrtSetDevice", 0)
    stream, binary = host.make("aclrtCreateStream", ...), host.load(image)
    function = host.make("aclrtBinaryGetFunction", binary, b"k_nop", ...)
    arguments = host.make("aclrtKernelArgsInit", function, ...)
    host.ok("aclmdlRICaptureBegin", stream, 2)
    host.ok("rtFunctionRegister", binary, STUB, b"stub", b"k_nop", 0)
    block = host.malloc(64)
    return {
        "aclmdlRI": host.make("aclmdlRICaptureEnd", stream, ...),
        "aclrtContext": host.make("aclrtGetCurrentContext", ...),
        "aclrtEvent": host.make("aclrtCreateEvent", ...),
        "aclrtNotify": host.make("aclrtCreateNotify", ..., 0),
        "aclrtDrvMemHandle": host.physical(2 * MIB),
        "aclrtBinary": host.aclrtCreateBinary(image, len(image)),
        "aclrtArgsHandle": arguments,
        "aclrtParamHandle": host.make("aclrtKernelArgsAppend", arguments, words(0), 8, ...),
        "rtLaunchArgsHandle": host.make("rtCreateLaunchArgs", 8, 8, 1, block, ...),
        "stubFunc": STUB,
        "kernelName": b"k_nop",
        "configPath": 0,
        **dict.fromkeys(["cfg", "options"], 0),
        **dict.fromkeys(["aclrtStream", "rtStream_t"], stream),
        **dict.fromkeys(["aclrtBinHandle", "rtBinHandle", "hdl", "binHandle"], binary),
        **dict.fromkeys(["aclrtFuncHandle", "rtFuncHandle", "func"], function),
        **dict.fromkeys(["aclrtCallback", "aclrtHostFunc"], nothing),
        **dict.fromkeys(["devPtr", "dst", "devAddr", "outputAddr", "argsData"], block),
    }

def discard(good):
    host.aclmdlRIDestroy(good["aclmdlRI"])
    host.aclrtDestroyEvent(good["aclrtEvent"])
    host.aclrtDestroyNotify(good["aclrtNotify"])
    host.aclrtFreePhysical(good["aclrtDrvMemHandle"])
    host.aclrtDestroyBinary(good["aclrtBinary"])
    host.rtDestroyLaunchArgs(good["rtLaunchArgsHandle"])
    host.aclrtDestroyStreamForce(good["aclrtStream"])
    host.aclrtBinaryUnLoad(good["aclrtBinHandle"])
    host.aclrtResetDeviceForce(0)

def is_pointer(kind):
    return "*" in kind or kind in (*handle_types, "aclrtCallback", "aclrtHostFunc")

def value_for(name, kind, good):
    if kind in good:
        return good[kind]
    if name in good and kind.count("*") == 1 and "Handle *" not in kind:
        return good[name]
    if is_pointer(kind):
        return ctypes.create_string_buffer(4096)
    return NUMBERS.get(name, 8 if kind == "size_t" else 0)

def sweep(name, parameters, good, stale):
    for index, (parameter, kind) in enumerate(parameters):
        if not is_pointer(kind):
            continue
        other = good.get("aclrtNotify" if kind == "aclrtEvent" else "aclrtEvent", 1)
        wild = [0x1000, 0xDEAD_BEEF_DEAD_BEE0, 2**64 - 1, other]
        if "*" in kind:  # C gives a misaligned pointer no meaning, even one that is never followed
            wild = [0x1000, 16, *FAR_POINTERS]
        if kind in handle_types or "*" in kind:
            wild += [read_only, ctypes.addressof(wild_fields)]
        if kind in handle_types and kind in stale and kind not in NEVER_STALE:
            wild += [stale[kind]]
        for bad in (*wild, 0):
            values = [value_for(*each, good) for each in parameters]
            values[index], wild_fields[:] = bad, WILD_WORDS
            print(name, parameter, hex(bad), file=sys.stderr)
            code = getattr(host, name)(*values)
            if good and bad != 0 and "*" not in kind and code == 0:
                print("took", hex(bad), "as", name, parameter)

assert host.aclrtGetDeviceCount(0x1000) == INVALID  # as the very first call
for name, parameters in functions.items():
    sweep(name, parameters, {}, {})  # with no set-up
discard(stale := good_values())
for name, parameters in functions.items():
    sweep(name, parameters, good := good_values(), stale)
    discard(good)
print(len(functions))
"""


def is_swept(row):
    """A wild callback would be called later, and a struct is not passed as a number."""
    kept = any(each.get("role") == "handler" for each in row["params"])
    by_value = any(
        each["type"] in {one["name"] for one in rows("structs")} for each in row["params"]
    )
    return not kept and not by_value and row["name"] not in UNCHECKED


def test_no_bad_pointer_crashes_and_no_bad_handle_is_taken(run_host):
    functions = {
        row["name"]: [
            (each["name"], each["type"].replace("const", "").strip()) for each in row["params"]
        ]
        for row in rows("functions")
        if row["library"] and "answer" not in row and is_swept(row)
    }
    handles = [row["name"] for row in rows("typedefs") if row.get("type") == "void *"]
    done = run_host(SWEEP, env={"FUNCTIONS": json.dumps(functions), "HANDLES": json.dumps(handles)})
    assert done.stdout == f"{len(functions)}\n"
