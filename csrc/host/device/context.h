// Devices, contexts, and the context that is current on each thread.
//
// Lock order, for the whole library: captures, contexts, one stream, parked waits, the scheduler.
// Every other lock is taken last, or with none of these held.
#pragma once

#include <array>
#include <bitset>
#include <vector>

#include "host/base/call.h"
#include "host/base/handles.h"
#include "host/device/settings.h"

namespace ascendrt::host {

class CallQueue;
struct Context;
struct Stream;

// A failure on the device, kept until a wait reports it.
class Fault {
 public:
  bool pending() const { return code_.load(kAcquire) != ACL_SUCCESS; }
  // The first code stands; texts add up.
  void add(int code, const std::string& text);
  // Moves the failure, if any, to the end of `other`.
  void move_to(Fault& other);
  // Fails the running call if there is a failure, which stays.
  void raise();
  void clear();

 private:
  std::atomic<int> code_{ACL_SUCCESS};
  SpinLock lock_;
  std::string text_;
};

// A number of things of which a device has only so many.
class Quota {
 public:
  bool take(uint64_t amount, uint64_t limit) {
    uint64_t used = used_.load(kRelaxed);
    do {
      if (amount > limit - used) return false;
    } while (!used_.compare_exchange_weak(used, used + amount, kRelaxed));
    return true;
  }
  void give_back(uint64_t amount) { used_.fetch_sub(amount, kRelaxed); }
  uint64_t used() const { return used_.load(kRelaxed); }

 private:
  std::atomic<uint64_t> used_{0};
};

// How many cube and vector cores operators are asked to use. No launch is held to it.
struct CoreLimits {
  static constexpr uint32_t kUnset = UINT32_MAX;
  void reset() { cores[0] = cores[1] = kUnset; }

  std::atomic<uint32_t> cores[2] = {kUnset, kUnset};
};

struct Device {
  void refuse_if_aborting() const {
    if (is_aborting.load(kRelaxed))
      fail(ACL_ERROR_RT_DEVICE_TASK_ABORT, "the device's tasks are being aborted");
  }
  int index() const;
  int take_stream_id();
  void give_back_stream_id(int id);

  Quota memory;
  Quota hardware_events;
  Quota notifies;
  std::atomic<uint64_t> peers{0};  // a bit for each device that this one may access
  std::atomic<bool> saturate{false};
  std::atomic<bool> is_aborting{false};
  std::atomic<uint64_t> peak_memory{0};
  CoreLimits core_limits;
  // Device memory that the runtime itself hands to kernels. Set when the device is first opened.
  void* sync_address = nullptr;
  void* overflow_address = nullptr;

  // Under the contexts lock.
  Context* default_context = nullptr;
  uint64_t references = 0;  // to the default context
  int contexts = 0;
  int control_stream_id = 0;  // an open device takes one id for itself

  SpinLock ids_lock;
  std::bitset<2048> stream_ids;
};

struct alignas(kApart) Context : Handled {
  std::atomic<Device*> device{nullptr};
  std::atomic<void*> default_stream{nullptr};
  std::atomic<CallQueue*> host_functions{nullptr};
  Fault sticky;  // set by a failure in stop-on-failure mode, and never taken
  std::array<std::atomic<int64_t>, 3> options{};  // By aclSysParamOpt; -1 is unset.
};

Device& device_at(int index);
// The settings; fails unless `index` is a visible device.
Settings settings_with_device(int64_t index);
// Makes a thread without a context bind itself to this device. -1 for none.
void set_default_device(int index);

enum class Reference : bool { kIfNew, kAlways };
// Binds the thread to the device's default context, which it makes if there is none.
Context& set_device(int index, Reference reference);
void reset_device(int index, bool force);
// Makes a context, binds the thread to it and gives its handle.
void* open_context(int index);
void close_context(void* handle);
bool is_open(const Device& device);
bool has_default_context(const Device& device);
// Null for a handle that is not a live context's.
Context* find_context(void* handle);

struct Binding {
  Context* context;
  void* handle;
};
extern __thread Binding binding __attribute__((tls_model("initial-exec")));

inline Context* bound_context() {
  return binding.context != nullptr && binding.context->handle() == binding.handle ? binding.context
                                                                                   : nullptr;
}

Context& bind_default_device();

inline Context& current_context() {
  Context* context = bound_context();
  return context != nullptr ? *context : bind_default_device();
}

inline Device& current_device() { return *current_context().device.load(kRelaxed); }

}  // namespace ascendrt::host
