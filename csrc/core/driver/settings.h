// The ASCENDRT_* environment variables that the core reads.
#pragma once

#include <optional>

#include "driver/status.h"

namespace ascendrt {

enum class BackendChoice { kAuto, kCann, kHost };

struct Settings {
  BackendChoice backend = BackendChoice::kAuto;
  bool check = false;
  bool launch_blocking = false;
  bool no_cache = false;
};

// As load_library() read them; it fails on a bad value.
const Settings& settings();

// For the loader, under its lock. A bad value (kBackendError) changes nothing.
Status read_settings();

// ASCENDRT_CHECK as it is now, for those that load no library or have a default of their own.
Status read_check_setting(std::optional<bool>* check);

}  // namespace ascendrt
