// Tracing inside the dispatch: tables of wrappers over the library's own entries.
#pragma once

#include <cstddef>
#include <cstdint>

#include "driver/api.h"

namespace ascendrt::trace {

// For load_library(), once: the table to publish in active_api. While nothing is traced it differs
// from `library` only in the calls that make and destroy handles which a trace has to know.
const Api* attach(const Api& library);

// Publishes the table that suits enabled(). Needs the table mutex.
void select_table();

// For the preload library, once: wrappers over `next`, which lives for ever.
Api interpose(const Api& next);

// A function's number in a record is its place in the table, from 1.
#define ASCENDRT_FUNCTION_NUMBER(name) \
  static_cast<uint16_t>(offsetof(::ascendrt::Api, name) / sizeof(void*) + 1)

// Empty for 0, or any other number that is not a function's.
const char* function_name(uint16_t number);

}  // namespace ascendrt::trace
