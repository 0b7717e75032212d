#include "host/base/division.h"

#include <cstdint>

namespace ascendrt::host {

#ifdef __x86_64__
namespace {

// The bytes of a ModRM byte with its index byte and displacement.
int operand_length(const uint8_t* operand) {
  const int mode = operand[0] >> 6;
  if (mode == 3) return 1;
  const bool is_indexed = (operand[0] & 7) == 4;
  const int base = operand[is_indexed ? 1 : 0] & 7;
  const int displacement = mode == 1 ? 1 : (mode == 2 || base == 5 ? 4 : 0);
  return 1 + (is_indexed ? 1 : 0) + displacement;
}

}  // namespace

bool finish_division_by_zero(ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  const auto* code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
  int bits = 32;
  // The prefixes are the operand size, the segment of thread-local data, and REX.
  for (; *code == 0x66 || *code == 0x64 || (*code & 0xF0) == 0x40; ++code) {
    if (*code == 0x66) bits = 16;
    if ((*code & 0xF8) == 0x48) bits = 64;
  }
  const int operation = code[1] >> 3 & 7;
  if ((*code & 0xFE) != 0xF6 || operation < 6) return false;
  if (*code == 0xF6) bits = 8;
  const uint64_t mask = ~uint64_t{0} >> (64 - bits);
  const uint64_t dividend = registers[REG_RAX] & mask;
  // The most negative dividend may have overflowed instead, which stays a fault.
  if (operation == 7 && dividend == mask / 2 + 1) return false;
  // A result of 32 bits clears the rest of its register, and a narrower one keeps it.
  const uint64_t kept = bits < 32 ? ~uint64_t{0xFFFF} : 0;
  registers[REG_RAX] =
      static_cast<greg_t>((registers[REG_RAX] & kept) | (bits == 8 ? dividend << 8 : 0));
  if (bits != 8) registers[REG_RDX] = static_cast<greg_t>((registers[REG_RDX] & kept) | dividend);
  registers[REG_RIP] = reinterpret_cast<greg_t>(code + 1 + operand_length(code + 1));
  return true;
}
#else
bool finish_division_by_zero(ucontext_t& /*context*/) { return false; }
#endif

}  // namespace ascendrt::host
