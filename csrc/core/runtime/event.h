// Events, which both order and time.
#pragma once

#include "runtime/resource.h"
#include "runtime/stream.h"

namespace ascendrt {

// An event that can be recorded again without a reset, in the current context.
Status create_runtime_event(uint32_t flags, aclrtEvent* event);

// Sees no fault: only a stream wait does.
Status wait_for_runtime_event(aclrtEvent event, const Deadline& deadline);

class Event : public Resource {
 public:
  static Status create(Device& device, Ref<Event>* event);
  // Takes over `handle`. Other processes may record an event that `is_shared`.
  static Ref<Event> adopt(Device& device, aclrtEvent handle, bool is_shared);
  ~Event() override;

  aclrtEvent handle() const { return handle_; }
  Device& device() const { return device_; }
  bool is_shared() const { return is_shared_; }

  Status record(Stream& stream);

  // Later work on `stream` waits for the latest record. If that was captured, `stream` joins the
  // capture.
  Status hold(Stream& stream);

  Status query(bool* done);
  Status synchronize(const Deadline& deadline);

  // Waits for both events.
  Status elapsed_ms(Event& later, float* ms);

 private:
  struct Record {
    Mark mark;
    uint64_t capture = 0;
  };

  Event(Device& device, aclrtEvent handle, bool is_shared)
      : device_(device), handle_(handle), is_shared_(is_shared) {}
  Record latest();
  void passed(const Record& record);

  Device& device_;
  aclrtEvent handle_;
  const bool is_shared_;
  SpinLock lock_;
  Record latest_;
  uint32_t recording_ = 0;  // records under way, which make `latest_` uncertain
};

// Later work on `later` waits for all that `earlier` has been given so far.
Status order_streams(Stream& earlier, Stream& later);

size_t event_count();

}  // namespace ascendrt
