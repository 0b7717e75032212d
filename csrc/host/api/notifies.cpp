// Notifies: one-bit flags that a wait clears. An exported one keeps its bit in shared memory.
#include <cstring>
#include <utility>

#include "host/ipc/signals.h"
#include "host/queue/scheduler.h"

using namespace ascendrt::host;

namespace {

// Queued tasks share it, and they may be older than the export.
struct Flag {
  void set(uint64_t value) {
    const std::lock_guard hold(lock);
    bit() = value;
  }
  std::atomic<uint64_t>& bit() { return shared != nullptr ? shared->flag() : local; }
  const void* channel() {
    const std::lock_guard hold(lock);
    return shared != nullptr ? static_cast<const void*>(&kOtherProcesses) : this;
  }

  std::mutex lock;  // A leaf, for both members.
  std::atomic<uint64_t> local{0};
  std::shared_ptr<SharedNotify> shared;
};

struct Notify : Handled {
  SpinLock lock;
  std::shared_ptr<Flag> flag;
  Device* device = nullptr;
};

HandleTable<Notify, HandleType::kNotify> notifies;

class Record : public Action {
 public:
  explicit Record(std::shared_ptr<Flag> flag) : Action("a record"), flag_(std::move(flag)) {
    signals = flag_->channel();
  }
  const char* run() override {
    flag_->set(1);
    wake_counter_waits(flag_.get());
    return nullptr;
  }

 private:
  std::shared_ptr<Flag> flag_;
};

class Wait : public Action {
 public:
  Wait(std::shared_ptr<Flag> flag, uint32_t seconds) : Action("a wait"), flag_(std::move(flag)) {
    observes = flag_->channel();
    awaited = flag_.get();
    timeout = seconds;
  }
  bool needs_polling() const override {
    const std::lock_guard hold(flag_->lock);
    return flag_->shared != nullptr;
  }
  BranchState::State poll() override {
    const std::lock_guard hold(flag_->lock);
    // Looked at first, since a process may set the bit just before it ends.
    const bool is_lost = flag_->shared != nullptr && flag_->shared->lost_a_process();
    if (flag_->bit().exchange(0) != 0) return BranchState::State::kSatisfied;
    return is_lost ? BranchState::State::kAbandoned : BranchState::State::kWaiting;
  }

 private:
  std::shared_ptr<Flag> flag_;
};

std::shared_ptr<Flag> flag_of(aclrtNotify handle) {
  Notify& notify = find_or_fail(notifies, handle, "notify");
  const std::lock_guard hold(notify.lock);
  if (notify.flag == nullptr) fail_handle(handle, "notify", kAclInvalid);
  return notify.flag;
}

void* create(std::shared_ptr<SharedNotify> shared) {
  Device& device = current_device();
  const uint32_t limit = settings().chip->family->notifies;
  if (!device.notifies.take(1, limit)) {
    fail(ACL_ERROR_RT_NO_NOTIFY_RESOURCE, "all %u notifies are in use", limit);
  }
  Notify& notify = notifies.take();
  const std::lock_guard hold(notify.lock);
  notify.flag = std::make_shared<Flag>();
  notify.flag->shared = std::move(shared);
  notify.device = &device;
  return notifies.publish(notify);
}

bool has_flag(uint64_t flags, uint64_t known) {
  if (flags != 0 && flags != known) fail(kInvalid, "the flags must be 0 or 2");
  return flags != 0;
}

}  // namespace

aclError aclrtCreateNotify(aclrtNotify* handle, uint64_t flag) {
  return api(__func__, [&] {
    required(handle, "notify") = nullptr;
    if (flag > ACL_NOTIFY_DEVICE_USE_ONLY) fail(kInvalid, "the flag must be 0 or 1");
    *handle = create(nullptr);
  });
}

aclError aclrtDestroyNotify(aclrtNotify handle) {
  return api(__func__, [&] {
    Notify& notify = retire_or_fail(notifies, handle, "notify");
    notify.lock.lock();
    const std::shared_ptr<Flag> flag = std::move(notify.flag);
    notify.lock.unlock();
    notify.device->notifies.give_back(1);
    notifies.recycle(notify);
    const std::lock_guard hold(flag->lock);
    if (flag->shared != nullptr) flag->shared->share().withdraw();
  });
}

aclError aclrtRecordNotify(aclrtNotify handle, aclrtStream stream) {
  return api(__func__, [&] {
    auto flag = flag_of(handle);
    submit_action<Record>(own_stream(stream), std::move(flag));
  });
}

aclError aclrtWaitAndResetNotify(aclrtNotify handle, aclrtStream stream, uint32_t timeout) {
  return api(__func__, [&] {
    auto flag = flag_of(handle);
    submit_action<Wait>(own_stream(stream), std::move(flag), timeout);
  });
}

aclError aclrtGetNotifyId(aclrtNotify handle, uint32_t* id) {
  return api(__func__, [&] {
    require(id, "notifyId");
    *id = find_or_fail(notifies, handle, "notify").table_index;
  });
}

aclError aclrtNotifyBatchReset(aclrtNotify* handles, size_t count) {
  return api(__func__, [&] {
    require(handles, "notifies");
    if (count == 0) fail(kInvalid, "the count is 0");
    for (size_t i = 0; i < count; ++i) flag_of(handles[i])->set(0);
  });
}

aclError aclrtNotifyGetExportKey(aclrtNotify handle, char* key, size_t capacity, uint64_t flags) {
  return api(__func__, [&] {
    require(key, "key");
    const auto flag = flag_of(handle);
    if (capacity < Share::kKeyBytes) fail(kInvalid, "a key needs 65 bytes, not %zu", capacity);
    const bool to_all = has_flag(flags, ACL_RT_NOTIFY_EXPORT_FLAG_DISABLE_PID_VALIDATION);
    key[0] = '\0';
    std::unique_lock hold(flag->lock);
    if (flag->shared != nullptr) fail(ACL_ERROR_RT_INTERNAL_ERROR, "the notify is shared already");
    flag->shared = SharedNotify::create(current_device());
    flag->bit() = flag->local.load();
    flag->shared->share().offer(to_all);
    const std::string text = Share::key_of(flag->shared->share().token());
    hold.unlock();
    resume_polling();
    memcpy(key, text.c_str(), text.size() + 1);
  });
}

aclError aclrtNotifySetImportPid(aclrtNotify handle, int32_t* processes, size_t count) {
  return api(__func__, [&] {
    require(handle, "notify");
    require(processes, "pid");
    const std::vector<int32_t> listed = read_processes(processes, count, kInvalid);
    const auto flag = flag_of(handle);
    const std::lock_guard hold(flag->lock);
    if (flag->shared == nullptr) fail(kInvalid, "the notify has not been exported");
    flag->shared->share().admit(listed);
  });
}

aclError aclrtNotifyImportByKey(aclrtNotify* handle, const char* key, uint64_t flags) {
  return api(__func__, [&] {
    required(handle, "notify") = nullptr;
    require(key, "key");
    const bool enable = has_flag(flags, ACL_RT_NOTIFY_IMPORT_FLAG_ENABLE_PEER_ACCESS);
    Device& device = current_device();
    auto share = Share::open(Share::Kind::kNotify, Share::token_of(key));
    reach_owner(*share, device, enable);
    *handle = create(std::make_shared<SharedNotify>(std::move(share)));
  });
}
