// What the other kinds of copy are made of.
#pragma once

#include "acl/acl.h"

namespace ascendrt::host {

// These behave as aclrtMemcpy and aclrtMemcpyAsync do once their arguments have passed.
void copy_and_wait(void* to, const void* from, size_t size);
void queue_copy(void* to, const void* from, size_t size, aclrtStream stream);

// In a batch, each of `firsts` is the first item that one attribute covers.
void check_batch_indexes(const size_t* firsts, size_t count, size_t items);

}  // namespace ascendrt::host
