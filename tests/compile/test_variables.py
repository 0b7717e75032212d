"""A program's own kernels and their global variables, under the checker."""

import subprocess

import pytest
from support.process import child_environment

from ascendrt._cli import main

pytestmark = pytest.mark.host_only

PROGRAM = r"""
#include <cstdio>
#include "acl/acl_rt_api.h"
#include "kernel_operator.h"
__gm__ int32_t factor = 1;
__gm__ int32_t table[4];
__global__ __vector__ void scale(__gm__ int32_t* values) {
  for (int i = 0; i < 4; ++i) values[i] = table[i] * factor;
}
int main() {
  aclrtSetDevice(0);
  int32_t values[4] = {1, 2, 3, 4}, three = 3;
  void* address = nullptr;
  size_t size = 0;
  aclrtGetSymbolSize(table, &size);
  aclrtGetSymbolAddress(table, &address);
  aclrtMemcpyToSymbol(table, values, size, 0, ACL_MEMCPY_HOST_TO_DEVICE);
  aclrtMemcpyToSymbol(factor, &three, 4, 0, ACL_MEMCPY_HOST_TO_DEVICE);
  scale<<<1, nullptr, nullptr>>>(static_cast<int32_t*>(address));
  aclrtMemcpyFromSymbolAsync(values, 16, table, 8, 8, ACL_MEMCPY_DEVICE_TO_HOST, nullptr);
  printf("%zu %d %d %d\n", size, values[0], values[1], aclrtGetSymbolSize(three, &size));
}
"""


def test_host_code_names_a_variable_and_a_kernel_sees_it(tmp_path):
    (tmp_path / "main.asc").write_text(PROGRAM)
    program = str(tmp_path / "main")
    assert main(["cc", "--check", str(tmp_path / "main.asc"), "-o", program]) == 0
    environment = child_environment({"ASCENDRT_CHECK": "1"})
    done = subprocess.run([program], env=environment, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("16 9 12 107043\n", "")
