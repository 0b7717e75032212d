#include <cstdio>

#include "acl/acl.h"
#ifdef THROUGH_HEADER
#include "aclrtlaunch_scale.h"
#endif

void launch_scale(void* stream, int32_t* x);

int main() {
  int32_t value = 7;
  void* x = nullptr;
  aclrtStream stream = nullptr;
  aclrtSetDevice(0);
  aclrtCreateStream(&stream);
  aclrtMalloc(&x, sizeof value, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(x, sizeof value, &value, sizeof value, ACL_MEMCPY_HOST_TO_DEVICE);
  launch_scale(stream, static_cast<int32_t*>(x));
#ifdef THROUGH_HEADER
  ACLRT_LAUNCH_KERNEL(scale)(1, stream, x);
#endif
  aclrtSynchronizeStream(stream);
  aclrtMemcpy(&value, sizeof value, x, sizeof value, ACL_MEMCPY_DEVICE_TO_HOST);
  printf("%d\n", value);
  return aclrtFree(x);
}
