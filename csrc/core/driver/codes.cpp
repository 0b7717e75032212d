#include "driver/codes.h"

#include "abi/codes.h"

namespace ascendrt {
namespace {

struct Code {
  int32_t value;
  const char* name;
  const char* meaning;
};

#define ASCENDRT_ROW(value, name, meaning) {value, name, meaning},
constexpr Code kCodes[] = {ASCENDRT_CODES(ASCENDRT_ROW)};
#undef ASCENDRT_ROW

Code find(int32_t value) {
  for (const Code& code : kCodes) {
    if (code.value == value) return code;
  }
  return {value, nullptr, nullptr};
}

}  // namespace

const char* code_name(int32_t code) { return find(code).name; }
const char* code_meaning(int32_t code) { return find(code).meaning; }

}  // namespace ascendrt
