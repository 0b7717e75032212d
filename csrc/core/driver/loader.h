// Finds and opens CANN or the host device, and fills the function table.
#pragma once

#include "driver/status.h"

namespace ascendrt {

// Reads the settings and fills library_api(). Only load_library() calls it, until it succeeds.
Status open_library();

struct LoadAttempt {
  std::string path;
  std::string problem;  // empty for the library that was taken
};

// Every place that the latest search looked at, in order.
std::vector<LoadAttempt> load_attempts();

// The rest need a loaded library.

// "cann" or "host".
const char* backend_name();

// The file that holds the acl* functions.
const char* library_path();

// The library's own entries, whatever active_api points to.
const Api& library_api();

bool has_symbol(const char* name);

}  // namespace ascendrt
