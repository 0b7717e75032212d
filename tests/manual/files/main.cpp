#include "acl/acl.h"

int main() { return aclrtSetDevice(0) != 0 || aclrtResetDevice(0) != 0 ? 1 : 0; }
