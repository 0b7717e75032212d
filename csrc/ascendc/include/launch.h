// What kernel<<<blocks, nullptr, stream>>>(arguments) becomes under `ascendrt cc`.
//
// The launch turns into an ordinary call, made while a Configuration is pending on the thread, so
// overloads, deduced template arguments and kernels in other files all work. Each kernel starts
// with a test for the host, where it hands its own address and parameters to submit().
#pragma once

#include "ascendrt/entry.h"

namespace ascendrt::launch {

// Under names of our own, so that nothing clashes with whichever headers the program includes.
int launch_with_host_arguments(void* function, uint32_t blocks, void* stream, void* config,
                               void* arguments, size_t size, void* placeholders,
                               size_t count) __asm__("aclrtLaunchKernelWithHostArgs");
int get_sync_address(void** address) __asm__("aclrtGetHardwareSyncAddr");
int get_capture_status(void* stream, uint32_t* status,
                       void** graph) __asm__("aclmdlRICaptureGetInfo");
int create_event(void** event) __asm__("aclrtCreateEvent");
int record_event(void* event, void* stream) __asm__("aclrtRecordEvent");
int synchronize_event(void* event) __asm__("aclrtSynchronizeEvent");
int destroy_event(void* event) __asm__("aclrtDestroyEvent");
int print_to(int descriptor, const char* format, ...) __asm__("dprintf");

inline constexpr int kStandardError = 2;

class Configuration;
inline thread_local Configuration* pending = nullptr;

class Configuration {
 public:
  // The second value is an L2 descriptor or a dynamic buffer size; the 910B uses neither.
  template <typename Unused = int>
  explicit Configuration(uint32_t block_count, Unused /*unused*/ = {}, void* on = nullptr)
      : blocks(block_count), stream(on), outer_(pending) {
    pending = this;
  }
  ~Configuration() { pending = outer_; }
  Configuration(const Configuration&) = delete;
  Configuration& operator=(const Configuration&) = delete;

  // The call is the argument, so it runs after the constructor. Gives the launch's aclError.
  uint32_t result(int /*call*/) const { return static_cast<uint32_t>(status); }

  const uint32_t blocks;
  void* const stream;
  int status = 0;

 private:
  Configuration* outer_;
};

template <typename Kernel>
int find_function(const char* name, const entry::Sides* sides, void** function) {
  static const AscendrtKernel kDescriptor = [&] {
    AscendrtKernel kernel = Kernel::describe(name, 0);
    if (sides != nullptr) entry::pair(kernel, sides);
    return kernel;
  }();
  static void* known = nullptr;
  *function = __atomic_load_n(&known, __ATOMIC_ACQUIRE);
  if (*function != nullptr) return 0;
  const int status = ascendrtKernelRegister(ASCENDRT_KERNEL_ABI_VERSION, &kDescriptor, function);
  if (status == 0) __atomic_store_n(&known, *function, __ATOMIC_RELEASE);
  return status;
}

// The vendor's launcher waits for a kernel that prints, to fetch its output, and programs rely on
// that. Waiting through an event leaves a fault for the program's own next wait.
inline void wait_for_output(void* stream) {
  uint32_t capturing = 0;
  if (stream != nullptr) get_capture_status(stream, &capturing, nullptr);
  void* event = nullptr;
  if (capturing != 0 || create_event(&event) != 0) return;
  if (record_event(event, stream) == 0) synchronize_event(event);
  destroy_event(event);
}

template <typename Kernel, bool kIsMixed, bool kPrints, typename... Argument>
void submit(const char* name, const entry::Sides* sides, const Argument&... arguments) {
  if (pending == nullptr) {
    print_to(kStandardError, "ascendrt: kernel %s was called without <<<...>>>\n", name);
    __builtin_abort();
  }
  // The hidden overflow pointer follows the parameters.
  void* block[(Kernel::kLayout.end + sizeof(void*) - 1) / sizeof(void*) + 1] = {};
  [[maybe_unused]] const AscendrtParameter* slot = Kernel::kLayout.slots;
  // The cast drops the __restrict or volatile of a parameter.
  (__builtin_memcpy(reinterpret_cast<char*>(block) + (slot++)->offset,
                    (const void*)__builtin_addressof(arguments), sizeof(Argument)),
   ...);
  void* function = nullptr;
  int status = find_function<Kernel>(name, sides, &function);
  if (kIsMixed && status == 0) status = get_sync_address(block);
  if (status == 0) {
    status = launch_with_host_arguments(function, pending->blocks, pending->stream, nullptr, block,
                                        sizeof(block), nullptr, 0);
  }
  if (kPrints && status == 0) wait_for_output(pending->stream);
  // Most programs ignore the result.
  if (status != 0)
    print_to(kStandardError, "ascendrt: launching %s failed with %d\n", name, status);
  pending->status = status;
}

// The vendor's generated launchers take void* for any device pointer, any pointer for GM_ADDR,
// and the address of a struct that the kernel takes by value.
template <typename T>
struct Address {
  Address(T* address) : value(address) {}
  template <typename Other, typename = decltype(static_cast<T*>(static_cast<Other*>(nullptr)))>
  Address(Other* address) : value(static_cast<T*>(address)) {}
  operator T*() const { return value; }
  T* value;
};

template <>
struct Address<uint8_t> {
  Address(const void* address) : value(static_cast<uint8_t*>(const_cast<void*>(address))) {}
  operator uint8_t*() const { return value; }
  uint8_t* value;
};

template <typename T>
struct Record {
  Record(const T& record) : value(record) {}
  Record(const T* record) : value(*record) {}
  operator const T&() const { return value; }
  const T& value;
};

template <typename T, bool kIsRecord = layout::Description<T>::kCode == layout::kOther>
struct Accepted {
  using Type = T;
};
template <typename T>
struct Accepted<T, true> {
  using Type = Record<T>;
};
template <typename T>
struct Accepted<T*, false> {
  using Type = Address<T>;
};

template <typename... Parameter>
auto adapt(void (*kernel)(Parameter...)) {
  return [kernel](typename Accepted<Parameter>::Type... arguments) { kernel(arguments...); };
}

}  // namespace ascendrt::launch
