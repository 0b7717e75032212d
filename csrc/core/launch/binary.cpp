#include "launch/binary.h"

#include "driver/loader.h"

namespace ascendrt {
namespace {

bool has_aclrt_launch() {
  return has_symbol("aclrtBinaryLoadFromData") && has_symbol("aclrtBinaryGetFunction") &&
         has_symbol("aclrtLaunchKernelWithHostArgs");
}

uint32_t magic_of(Core core) {
  if (core == kAiCpu) return RT_DEV_BINARY_MAGIC_ELF_AICPU;
  if (core == kMixedCores) return RT_DEV_BINARY_MAGIC_ELF;
  return core == kCubeCore ? RT_DEV_BINARY_MAGIC_ELF_AICUBE : RT_DEV_BINARY_MAGIC_ELF_AIVEC;
}

aclError load_from_data(const std::string& image, Core core, void** handle) {
  aclrtBinaryLoadOption option{ACL_RT_BINARY_LOAD_OPT_MAGIC, {}};
  option.value.magic = magic_of(core);  // the acl and rt constants have the same values
  const aclrtBinaryLoadOptions options{&option, 1};
  const bool has_magic = core != kAiCpu && core != kUnstatedCore;
  return api().aclrtBinaryLoadFromData(image.data(), image.size(), has_magic ? &options : nullptr,
                                       handle);
}

}  // namespace

Binary::Binary(Device& device, Core core)
    : device_(device), core_(core), uses_rt_(!has_aclrt_launch()) {}

Status Binary::load(Device& device, std::string image, Core core, const std::string& label,
                    Ref<Binary>* binary) {
  collect_if_crowded();
  Binding binding;
  ASCENDRT_TRY(device.bind(binding));
  auto made = Ref<Binary>::adopt(new Binary(device, core));
  void* handle = nullptr;
  if (made->uses_rt_) {
    made->image_ = std::move(image);
    const rtDevBinary_t description{magic_of(core), 0, made->image_.data(), made->image_.size()};
    if (const rtError_t code = api().rtDevBinaryRegister(&description, &handle)) {
      return fail_call("rtDevBinaryRegister", code, "loading " + label);
    }
  } else if (const aclError code = load_from_data(image, core, &handle)) {
    return fail_call("aclrtBinaryLoadFromData", code, "loading " + label);
  }
  made->handle_ = handle;
  *binary = std::move(made);
  return kOk;
}

Binary::~Binary() {
  if (handle_ == nullptr) return;
  release_in(device_.context(), uses_rt_ ? "rtDevBinaryUnRegister" : "aclrtBinaryUnLoad", [this] {
    return uses_rt_ ? api().rtDevBinaryUnRegister(handle_) : api().aclrtBinaryUnLoad(handle_);
  });
}

Status Binary::function(const std::string& symbol, void** function) {
  Binding binding;
  ASCENDRT_TRY(device_.bind(binding));
  if (uses_rt_) return register_stub(symbol, function);
  const aclError code = api().aclrtBinaryGetFunction(handle_, symbol.c_str(), function);
  return code == 0 ? kOk : fail_call("aclrtBinaryGetFunction", code, "looking for " + symbol);
}

Status Binary::register_stub(const std::string& symbol, void** function) {
  static std::atomic<uint64_t> serial{0};  // a stub's name must be unique in the process
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = stubs_.try_emplace(symbol);
  *function = &entry->second;
  if (!is_new) return kOk;
  entry->second = symbol + "@" + std::to_string(serial.fetch_add(1));
  const rtError_t code = api().rtFunctionRegister(handle_, *function, entry->second.c_str(),
                                                  entry->first.c_str(), FUNC_MODE_NORMAL);
  if (code == 0) return kOk;
  stubs_.erase(entry);
  return fail_call("rtFunctionRegister", code, "looking for " + symbol);
}

}  // namespace ascendrt
