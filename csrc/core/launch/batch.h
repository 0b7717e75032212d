// Many copies as one submission.
#pragma once

#include <vector>

#include "launch/transfer.h"

namespace ascendrt {

class CopyBatch {
 public:
  // Holds both resources. Pageable memory has none, and the caller keeps it until run() returns.
  Status add(Span to, Span from, size_t size);

  // The copies run in no set order. With no stream, or with pageable memory, it returns only when
  // they are done.
  Status run(Device& device, Stream* stream);

 private:
  struct Copy {
    Span to;
    Span from;
    size_t size;
  };

  Status queue(Submission& submission, Device& device, bool uploads) const;

  std::vector<Copy> copies_;
  std::vector<Ref<Resource>> held_;
  bool has_pageable_ = false;
};

}  // namespace ascendrt
