// Loaded kernel binaries and their functions.
//
// A launch takes no reference. Instead an unload makes the handles stale, looks through the rings
// for launches that are still queued, and keeps the module until the last of them has run.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "abi/kernel_abi.h"
#include "host/device/context.h"
#include "host/kernel/variables.h"
#include "host/queue/task.h"

namespace ascendrt::host {

class Module;

// The time of a block that has not been measured, or that was longer than measured.
constexpr uint32_t kUnknownCost = UINT32_MAX;

struct alignas(kApart) Function : Handled {
  AscendrtKernel kernel = {};
  std::atomic<Module*> module{nullptr};  // null for a kernel that is linked into the program
  const Device* device = nullptr;        // null where it runs on any
  uintptr_t text_begin = 0;
  uintptr_t text_end = 0;
  std::atomic<bool> warned_of_type{false};
  // The workers': a recent time of one block, in nanoseconds.
  alignas(kApart) std::atomic<uint32_t> block_cost{kUnknownCost};
};

extern HandleTable<Function, HandleType::kFunction> functions;

inline void refuse_if_unloaded(const Function& function, const void* handle) {
  if (function.handle() != handle) fail_handle(handle, "function", kAclInvalid);
}

std::shared_ptr<Module> share_module(const Function& function);
// It may outlive the module. Null for a kernel that is linked into the program.
std::shared_ptr<const LoadedFile> file_of(const Function& function);

// These give binary handles. `device` is null for a binary that serves every device.
// `default_core` is where the kernels of a binary without type records would run.
void* load_image(const void* image, size_t size, const Device* device,
                 uint32_t default_core = ASCENDRT_CORE_CUBE);
void* load_file(const std::string& path, const Device* device,
                uint32_t default_core = ASCENDRT_CORE_CUBE);
void unload(void* binary);

// These give function handles.
void* function_named(void* binary, std::string_view name);
void* function_with_key(void* binary, uint64_t tiling_key);
void* function_of_stub(const void* stub);
// `library` is the file name or soname of a loaded binary, or else a path to load.
void* aicpu_function(const std::string& library, std::string_view name);
void* register_kernel(const AscendrtKernel* stored, uint32_t version);

Variable variable_named(void* binary, std::string_view name);

void register_stub(void* binary, const void* stub, std::string_view name);

// Null for a kernel that is linked into the program, or whose binary was unloaded.
void* binary_of(const Function& function);
// The start and size of a binary's code.
std::pair<void*, size_t> code_of_binary(void* binary);

// Gives the task room for its arguments on the heap.
uint8_t* allocate_arguments(Task& task, size_t size);
// For each patch, stores in `arguments` the address of its data in `device_copy`.
void patch_arguments(void* arguments, const uint8_t* device_copy,
                     const aclrtPlaceHolderInfo* patches, size_t count);

}  // namespace ascendrt::host
