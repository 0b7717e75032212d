#include "runtime/chips.h"

namespace ascendrt {
namespace {

struct Chips {
  const char* names;  // each without "Ascend", and between spaces
  uint64_t cube_cores;
  uint64_t vector_cores;
  uint64_t ub_kib;
  uint64_t l2_mib;
};

// The numbers are those of CANN's data/platform_config. Only the 950 and later report their
// unified buffer, and CANN 8.0 reports none of these.
constexpr Chips kChips[] = {
    {" 910B1 910B2 910B2C 910_9381 910_9382 910_9391 910_9392 ", 24, 48, 192, 192},
    {" 910B3 910_9372 ", 20, 40, 192, 192},
    {" 910B4-1 910_9362 910_9363 ", 20, 40, 192, 168},
    {" 910B4 ", 20, 40, 192, 96},
    {" 910A 910ProA 910PremiumA ", 32, 0, 256, 32},
    {" 910B 910ProB ", 30, 0, 256, 32},
    {" 310P1 ", 10, 8, 256, 16},
    {" 310P3 310P5 310P7 ", 8, 7, 256, 16},
    {" 310B1 310B2 310B3 310B4 ", 1, 1, 248, 4},
};

}  // namespace

void complete_properties(DeviceProperties* properties) {
  constexpr std::string_view kPrefix = "Ascend";
  if (properties->name.rfind(kPrefix, 0) != 0) return;
  const std::string name = " " + properties->name.substr(kPrefix.size()) + " ";
  for (const Chips& chips : kChips) {
    if (std::string_view(chips.names).find(name) == std::string_view::npos) continue;
    if (properties->cube_cores == 0) properties->cube_cores = chips.cube_cores;
    if (properties->vector_cores == 0) properties->vector_cores = chips.vector_cores;
    if (properties->ub_bytes == 0) properties->ub_bytes = chips.ub_kib << 10;
    if (properties->l2_bytes == 0) properties->l2_bytes = chips.l2_mib << 20;
  }
}

}  // namespace ascendrt
