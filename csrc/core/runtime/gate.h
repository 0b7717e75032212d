// Holds a stream by a value wait. A host function would stall those of every other stream.
#pragma once

#include "runtime/resource.h"
#include "runtime/stream.h"

namespace ascendrt {

class Gate : public Resource {
 public:
  static Status hold(Stream& stream, Ref<Gate>* gate);
  ~Gate() override;

  Status open();

 private:
  Gate(Device& device, uint64_t* word) : device_(device), word_(word) {}
  Status store(uint64_t value);
  void leave_stream();

  Device& device_;
  uint64_t* word_;
  Stream* stream_ = nullptr;  // if this was the first closed gate on it
};

}  // namespace ascendrt
