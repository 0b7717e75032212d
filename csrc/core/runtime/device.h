// One device, opened once and never closed.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/binding.h"
#include "runtime/deadline.h"
#include "runtime/device_wait.h"

namespace ascendrt {

// A number is 0 if the runtime does not give it and the chip's name is unknown.
struct DeviceProperties {
  std::string name;
  uint64_t vector_cores = 0;
  uint64_t cube_cores = 0;
  uint64_t ub_bytes = 0;
  uint64_t l2_bytes = 0;
  uint64_t total_memory = 0;
};

// Loads the library, and starts nothing.
Status device_count(uint32_t* count);

class Device {
 public:
  // A failure leaves nothing behind, and can be retried.
  static Status open(int32_t index, Device** device);

  int32_t index() const { return index_; }
  aclrtContext context() const { return context_; }
  const DeviceProperties& properties() const { return properties_; }

  // The 8 bytes that every kernel gets as its hidden last argument.
  void* overflow_address() const { return overflow_address_; }

  // Fails where the runtime must not be called (see process.h).
  Status bind(Binding& binding) const {
    ASCENDRT_TRY(ensure_usable());
    return binding.bind(context_);
  }

  Status ffts_address(uint64_t* address);
  Status memory_info(size_t* free, size_t* total) const;
  Status synchronize(const Deadline& deadline);

  // Faults that a device wait found, and that belong to no known stream.
  Failures& failures() { return wait_.failures(); }

 private:
  explicit Device(int32_t index) : index_(index) {}
  Status start();
  Status describe();

  const int32_t index_;
  aclrtContext context_ = nullptr;
  void* overflow_address_ = nullptr;
  std::atomic<uint64_t> ffts_address_{0};
  DeviceProperties properties_;
  DeviceWait wait_;
};

// All devices that have been opened.
std::vector<Device*> open_devices();

// For destructors: makes `call`, which gives a runtime code, in `context`, and warns if it fails.
template <typename Call>
void release_in(aclrtContext context, const char* name, Call call) {
  Error pending = std::move(last_error());  // the caller may be on its way out with it
  const auto attempt = [&] {
    Binding binding;
    ASCENDRT_TRY(binding.bind(context));
    return checked(name, call());
  };
  Status status = attempt();
  if (status != kOk) status = attempt();  // nobody else will ever retry it
  if (status != kOk) warn(ascendrt::describe(last_error()));
  last_error() = std::move(pending);
}

}  // namespace ascendrt
