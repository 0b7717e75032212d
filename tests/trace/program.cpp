// A program that knows nothing of tracing: program KERNELS AICPU_KERNELS ENDING
// It launches through every entry point, with 1, 2, 3... blocks, and leaks one allocation.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "acl/acl.h"

#define CHECK(call) check(call, #call)

static void check(int code, const char* call) {
  if (code == 0) return;
  std::fprintf(stderr, "%s gave %d\n", call, code);
  std::exit(99);
}

static rtDevBinary_t read_binary(const char* path) {
  static char image[8 << 20];
  std::FILE* file = std::fopen(path, "rb");
  const size_t size = std::fread(image, 1, sizeof image, file);
  std::fclose(file);
  return {RT_DEV_BINARY_MAGIC_ELF_AIVEC, 0, image, size};
}

static void launch_with_rt(const char* path, const char* aicpu_path, void** arguments,
                           aclrtStream stream) {
  const rtDevBinary_t image = read_binary(path);
  static const char stub = 0;
  void *registered, *keyed, *loaded, *function, *handle;
  CHECK(rtDevBinaryRegister(&image, &registered));
  CHECK(rtFunctionRegister(registered, &stub, "bump_stub", "bump", 0));
  CHECK(rtRegisterAllKernel(&image, &keyed));
  CHECK(rtBinaryLoad(&image, &loaded));
  CHECK(rtBinaryGetFunction(loaded, 3, &function));
  void* storage[3];
  CHECK(rtCreateLaunchArgs(16, 8, 1, storage, &handle));
  CHECK(rtAppendLaunchAddrInfo(handle, arguments[0]));
  CHECK(rtAppendLaunchAddrInfo(handle, arguments[1]));
  rtArgsEx_t block{};
  block.args = arguments;
  block.argsSize = 16;
  struct Named {
    char library[512];
    char kernel[16];
  } names{{}, "on_cpu"};
  std::strncpy(names.library, aicpu_path, sizeof names.library - 1);
  rtAicpuArgsEx_t cpu_block{};
  cpu_block.args = &names;
  cpu_block.argsSize = sizeof names;
  cpu_block.kernelNameAddrOffset = offsetof(Named, kernel);

  CHECK(rtKernelLaunch(&stub, 1, arguments, 16, nullptr, stream));
  CHECK(rtKernelLaunchWithHandleV2(keyed, 7, 2, &block, nullptr, stream, nullptr));
  CHECK(rtKernelLaunchWithFlagV2(&stub, 3, &block, nullptr, stream, 0, nullptr));
  CHECK(rtAicpuKernelLaunchExWithArgs(2, "label", 4, &cpu_block, nullptr, stream, 0));
  CHECK(rtLaunchKernelByFuncHandle(function, 5, handle, stream));
  CHECK(rtLaunchKernelByFuncHandleV2(function, 6, handle, stream, nullptr));
}

static void launch_with_acl(const char* path, void** arguments, aclrtStream stream) {
  void *binary, *function, *keyed, *handle, *parameter, *on_device;
  CHECK(aclrtBinaryLoadFromFile(path, nullptr, &binary));
  CHECK(aclrtBinaryGetFunction(binary, "bump", &function));
  CHECK(aclrtBinaryGetFunctionByEntry(binary, 7, &keyed));
  CHECK(aclrtKernelArgsInit(function, &handle));
  CHECK(aclrtKernelArgsAppend(handle, arguments, 8, &parameter));
  CHECK(aclrtKernelArgsFinalize(handle));
  CHECK(aclrtMalloc(&on_device, 16, ACL_MEM_MALLOC_HUGE_FIRST));
  CHECK(aclrtMemcpy(on_device, 16, arguments, 16, ACL_MEMCPY_HOST_TO_DEVICE));

  CHECK(aclrtLaunchKernel(function, 7, on_device, 16, stream));
  CHECK(aclrtLaunchKernelV2(keyed, 8, on_device, 16, nullptr, stream));
  CHECK(aclrtLaunchKernelWithConfig(function, 9, stream, nullptr, handle, nullptr));
  CHECK(aclrtLaunchKernelWithHostArgs(function, 10, stream, nullptr, arguments, 16, nullptr, 0));
  CHECK(aclrtSynchronizeStream(stream));
  CHECK(aclrtFree(on_device));
}

// Also called when this file is built as a plug-in.
extern "C" int work(const char* path, const char* aicpu_path) {
  aclrtStream stream;
  void* counter;
  if (const int code = aclInit(nullptr); code != ACL_ERROR_REPEAT_INITIALIZE) CHECK(code);
  CHECK(aclrtSetDevice(1));
  CHECK(aclrtCreateStream(&stream));
  CHECK(aclrtMalloc(&counter, 4000, ACL_MEM_MALLOC_HUGE_FIRST));
  CHECK(aclrtMemset(counter, 4000, 0, 4000));
  void* arguments[2] = {counter, static_cast<char*>(counter) + 64};
  launch_with_rt(path, aicpu_path, arguments, stream);
  launch_with_acl(path, arguments, stream);
  return 0;
}

int main(int, char** words) {
  const char* ending = words[3];
  const pid_t child = std::strcmp(ending, "fork") == 0 ? fork() : -1;
  work(words[1], words[2]);
  if (child > 0) waitpid(child, nullptr, 0);
  std::puts("worked");
  std::fflush(stdout);
  if (std::strcmp(ending, "kill") == 0) raise(SIGKILL);
  if (std::strcmp(ending, "abort") == 0) std::abort();
  if (std::strcmp(ending, "pause") == 0) pause();
  return static_cast<int>(std::strtol(ending, nullptr, 10));
}
