import copy
import ctypes
import gc
import pickle
import struct
import weakref

import numpy as np
import pytest
from support.interface import bound, rows

from ascendrt import acl, rt


def all_ones(value, size):
    """A value like `value` with as many bits set as its field allows, and its bytes."""
    if isinstance(value, bool):
        return True, b"\1"
    if isinstance(value, int):
        return 0x7F << 8 * (size - 1) | 1, (0x7F << 8 * (size - 1) | 1).to_bytes(size, "little")
    if isinstance(value, str):
        return "x" * (size - 1), b"x" * (size - 1) + b"\0"
    if hasattr(value, "from_bytes"):
        return value.from_bytes(b"\1" * size), b"\1" * size
    if not value:  # a null pointer to structs
        return all_ones(0, size)
    item, data = all_ones(value[0], size // len(value))
    return [item] * len(value), data * len(value)


@pytest.mark.parametrize("row", rows("structs"), ids=lambda row: row["name"])
def test_each_field_lies_where_c_has_it(row):
    kind = bound(row["name"])
    assert bytes(kind()) == bytes(row["size"])
    assert kind() == kind()
    for field in row["fields"]:
        name, offset = field["name"], field["offset"]
        value, data = all_ones(getattr(kind(), name), field["size"])
        made = kind(**{name: value})
        assert bytes(made) == (bytes(offset) + data).ljust(row["size"], b"\0")
        assert made != kind()
        assert made == copy.copy(made) == pickle.loads(pickle.dumps(made))
        assert f"{name}=" in repr(made)


def test_the_current_layouts_are_bound():
    kinds = (rt.rtHostInputInfo_t, rt.rtArgsEx_t, rt.RtTaskCfgInfoT, rt.RtAicpuArgsExT)
    assert [memoryview(kind()).nbytes for kind in kinds] == [8, 40, 16, 48]
    assert (rt.RtTaskCfgInfoT, rt.RtAicpuArgsExT) == (rt.rtTaskCfgInfo_t, rt.rtAicpuArgsEx_t)
    assert (
        repr(rt.rtHostInputInfo_t(70000, 8)) == "rtHostInputInfo_t(addrOffset=70000, dataOffset=8)"
    )


@pytest.mark.parametrize(
    ("made", "name", "value", "error"),
    [
        (rt.rtSmData_t(), "priority", 256, OverflowError),
        (rt.rtSmData_t(), "priority", -1, OverflowError),
        (rt.rtSmData_t(), "prev_L2_page_offset_base", 128, OverflowError),
        (rt.rtSmData_t(), "prev_L2_page_offset_base", -129, OverflowError),
        (rt.rtSmData_t(), "priority", 1.0, TypeError),
        (rt.rtSmData_t(), "reserved", [1, 2, 3], ValueError),
        (rt.rtSmData_t(), "reserved", [1, 256], OverflowError),
        (rt.rtSmData_t(), "reserved", 1, TypeError),
        (rt.rtSmData_t(), "priorty", 1, AttributeError),
        (rt.rtTaskCfgInfo_t(), "d2dCrossFlag", 2, OverflowError),
        (acl.aclrtLaunchKernelAttr(), "value", acl.aclrtTimeoutUs(1), TypeError),
        (acl.aclrtLaunchKernelCfg(), "attrs", [acl.aclrtTimeoutUs(1)], TypeError),
        (acl.aclCANNPackageVersion(), "majorVersion", "9" * 64, ValueError),
        (rt.rtArgsEx_t(), "args", "text", TypeError),
        (rt.rtArgsEx_t(), "args", -1, OverflowError),
    ],
)
def test_a_bad_value_names_the_field_and_changes_nothing(made, name, value, error):
    with pytest.raises(error, match=name):
        setattr(made, name, value)
    assert not any(bytes(made))


def test_nested_values_are_views_that_keep_their_parent_s_bytes():
    description = rt.rtSmDesc_t(remap=range(64))
    description.data[-1].prev_L2_page_offset_base = -1
    description.remap[1:3] = [9, 8]
    assert struct.unpack_from("b", description, 7 * 24 + 15) == (-1,)
    assert description.remap[:4] == [0, 9, 8, 3]
    with pytest.raises(IndexError):
        description.data[8]
    last = description.data[7]
    del description
    gc.collect()
    assert last == rt.rtSmData_t(prev_L2_page_offset_base=-1)


def test_a_union_shares_its_bytes():
    value = acl.aclrtLaunchKernelAttrValue(timeoutUs=acl.aclrtTimeoutUs(0x10001, 2))
    assert (value.timeout, value.rsv) == (1, [0x10001, 2, 0, 0])
    memoryview(value)[2] = 0
    assert value.engineType is acl.ACL_RT_ENGINE_TYPE_AIV
    with pytest.raises(TypeError, match="only one field"):
        acl.aclrtLaunchKernelAttrValue(timeout=1, schemMode=1)


def test_a_pointer_keeps_its_target_and_sets_its_count():
    block = np.arange(3, dtype=np.uint64)
    kept = weakref.ref(block)
    arguments = copy.copy(rt.rtArgsEx_t(args=block))
    del block
    gc.collect()
    assert ctypes.string_at(arguments.args, arguments.argsSize) == struct.pack("3Q", 0, 1, 2)
    with pytest.raises(TypeError, match="points to memory"):
        pickle.dumps(arguments)
    arguments.args = bytearray(8)
    assert (kept(), arguments.argsSize) == (None, 8)
    arguments.argsSize = 4
    arguments.args = bytearray(16)
    assert arguments.argsSize == 4


def test_a_pointer_to_structs():
    attribute = acl.aclrtLaunchKernelAttr(acl.ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT)
    listed, shared = acl.aclrtLaunchKernelCfg([attribute] * 2), acl.aclrtLaunchKernelCfg(attribute)
    assert listed == acl.aclrtLaunchKernelCfg([attribute] * 2)
    attribute.value.timeout = 4
    listed.attrs[1].value.timeout = 9
    address, count = struct.unpack("2Q", listed)
    assert struct.unpack("10I", ctypes.string_at(address, 20 * count))[::3] == (7, 0, 9, 0)
    assert (shared.numAttrs, shared.attrs[0].value.timeout) == (1, 4)
    listed.attrs = None
    assert listed == acl.aclrtLaunchKernelCfg()
    assert len(listed.attrs) == 0
