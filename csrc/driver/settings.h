// The ASCENDRT_* environment variables that the core reads.
#pragma once

#include "driver/status.h"

namespace ascendrt {

struct Settings {
  bool check = false;
  bool launch_blocking = false;
  bool no_cache = false;
};

// As load_library() read them; it fails on a bad value.
const Settings& settings();

}  // namespace ascendrt
