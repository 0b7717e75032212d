// The entry points that only refuse. The interface table says which, and with what code.
#include "abi/refusals.h"

#include <type_traits>

#include "host/base/call.h"

using namespace ascendrt::host;

namespace {

constexpr const char* kRefusedByChip = "an Ascend 910B refuses this call";
constexpr const char* kNotModelled = "the host device does not support this call";

template <class Result>
Result refuse(const char* call, int code, const char* reason) {
  [[maybe_unused]] const int given = api(call, [&] { fail(code, "%s", reason); });
  if constexpr (std::is_same_v<Result, aclError>) return given;
  return Result();
}

}  // namespace

#define ASCENDRT_REFUSE(result, name, types, code, reason) \
  result name types { return refuse<result>(#name, code, reason); }
ASCENDRT_REFUSALS(ASCENDRT_REFUSE)
