// The machine that the host device poses as, from the environment.
#pragma once

#include <array>
#include <cstdint>

namespace ascendrt::host {

constexpr int kMaxDevices = 64;

struct Family {
  uint32_t architecture;
  uint32_t unified_bytes;
  uint32_t streams;
  uint32_t hardware_events;
  uint32_t notifies;
  int64_t timeout_tick;  // in nanoseconds
  bool has_infnan_mode;
  bool has_sync_address;
};

struct Chip {
  const char* name;
  const Family* family;
  uint32_t cube_cores;
  uint32_t vector_cores;
  uint32_t l2_mib;
  uint64_t memory;
};

constexpr uint32_t kAicpuCores = 6;

struct Settings {
  const Chip* chip;
  uint64_t memory;                            // of each device
  int device_count;                           // those visible, which may be none
  std::array<uint8_t, kMaxDevices> physical;  // by visible index
};

// Reads the environment anew each time until the settings are fixed. Fails on a bad value.
Settings read_settings();
// Null for a name that is no chip's.
const Chip* chip_named(const char* name);
// By ASCENDRT_CHECK. It is safe while the library loads, and leaves a bad value to read_settings().
bool checker_is_asked_for();
// Fixes the settings for the life of the process. Calls are serialised by the caller.
void fix_settings(const Settings& chosen);
// The fixed settings: there are some wherever a context has existed.
extern Settings fixed_settings;
inline const Settings& settings() { return fixed_settings; }

}  // namespace ascendrt::host
