// A kernel binary, loaded on one device.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "runtime/device.h"
#include "runtime/resource.h"

namespace ascendrt {

// The runtime uses this for the kernels that have no record of their own type. With kUnstatedCore
// it is left to its default, which on a 910B is the cube core.
enum Core : uint8_t { kVectorCore, kCubeCore, kAiCpu, kMixedCores, kUnstatedCore };

// Launches mark it, so it is unloaded only once they are done.
class Binary : public Resource {
 public:
  // `label` names it in errors.
  static Status load(Device& device, std::string image, Core core, const std::string& label,
                     Ref<Binary>* binary);
  ~Binary() override;

  Device& device() const { return device_; }
  Core core() const { return core_; }

  // True on a CANN that lacks the aclrt binary and launch calls.
  bool uses_rt() const { return uses_rt_; }

  // An aclrtFuncHandle or, with uses_rt(), a registered stub.
  Status function(const std::string& symbol, void** function);

 private:
  Binary(Device& device, Core core);
  Status register_stub(const std::string& symbol, void** function);

  Device& device_;
  const Core core_;
  const bool uses_rt_;
  void* handle_ = nullptr;
  std::string image_;  // the rt calls keep a pointer into it
  std::mutex mutex_;
  std::map<std::string, std::string> stubs_;  // symbol to stub name, whose address is the stub
};

}  // namespace ascendrt
