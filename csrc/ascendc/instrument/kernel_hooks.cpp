// Linked into every kernel that is built for the checker. Such code is compiled with
// -fsanitize=thread, which calls these at each load and store, and is linked without that
// sanitizer's library. They are hidden, so a real ThreadSanitizer in the process is not disturbed.
#include "abi/core_check.h"
#include "abi/kernel_abi.h"

#define TOUCH(address, size, access)                                                             \
  ascendrtKernelTouch(const_cast<const void*>(static_cast<const volatile void*>(address)), size, \
                      ASCENDRT_ACCESS_##access, __builtin_return_address(0))

#define PLAIN_HOOKS(size)                                                         \
  void __tsan_read##size(void* address) { TOUCH(address, size, READ); }           \
  void __tsan_write##size(void* address) { TOUCH(address, size, WRITE); }         \
  void __tsan_unaligned_read##size(void* address) { TOUCH(address, size, READ); } \
  void __tsan_unaligned_write##size(void* address) { TOUCH(address, size, WRITE); }

#define UPDATE_HOOK(bits, name, builtin)                                                         \
  uint##bits##_t __tsan_atomic##bits##_##name(volatile uint##bits##_t* at, uint##bits##_t value, \
                                              int) {                                             \
    TOUCH(at, bits / 8, ATOMIC);                                                                 \
    return builtin(at, value, __ATOMIC_SEQ_CST);                                                 \
  }

#define COMPARE_HOOK(bits, name, Result, Expected, pointer, result)                     \
  Result __tsan_atomic##bits##_compare_exchange_##name(                                 \
      volatile uint##bits##_t* at, Expected expected, uint##bits##_t value, int, int) { \
    TOUCH(at, bits / 8, ATOMIC);                                                        \
    [[maybe_unused]] const bool swapped = __atomic_compare_exchange_n(                  \
        at, pointer, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);                 \
    return result;                                                                      \
  }

// Blocks take turns under the checker, so one that loads atomically, and may be waiting for
// another, gives way.
#define ATOMIC_HOOKS(bits)                                                                   \
  uint##bits##_t __tsan_atomic##bits##_load(const volatile uint##bits##_t* at, int) {        \
    ascendrtKernelYield();                                                                   \
    TOUCH(at, bits / 8, ATOMIC);                                                             \
    return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                            \
  }                                                                                          \
  void __tsan_atomic##bits##_store(volatile uint##bits##_t* at, uint##bits##_t value, int) { \
    TOUCH(at, bits / 8, ATOMIC);                                                             \
    __atomic_store_n(at, value, __ATOMIC_SEQ_CST);                                           \
  }                                                                                          \
  UPDATE_HOOK(bits, exchange, __atomic_exchange_n)                                           \
  UPDATE_HOOK(bits, fetch_add, __atomic_fetch_add)                                           \
  UPDATE_HOOK(bits, fetch_sub, __atomic_fetch_sub)                                           \
  UPDATE_HOOK(bits, fetch_and, __atomic_fetch_and)                                           \
  UPDATE_HOOK(bits, fetch_or, __atomic_fetch_or)                                             \
  UPDATE_HOOK(bits, fetch_xor, __atomic_fetch_xor)                                           \
  UPDATE_HOOK(bits, fetch_nand, __atomic_fetch_nand)                                         \
  COMPARE_HOOK(bits, strong, int, uint##bits##_t*, expected, swapped)                        \
  COMPARE_HOOK(bits, weak, int, uint##bits##_t*, expected, swapped)                          \
  COMPARE_HOOK(bits, val, uint##bits##_t, uint##bits##_t, &expected, expected)

// The linker sends the C library's names here. Newer compilers call the __tsan_ ones themselves.
#define COPY_HOOK(name, real)                           \
  void* name(void* to, const void* from, size_t size) { \
    TOUCH(from, size, READ);                            \
    TOUCH(to, size, WRITE);                             \
    return real(to, from, size);                        \
  }

#define FILL_HOOK(name)                         \
  void* name(void* to, int byte, size_t size) { \
    TOUCH(to, size, WRITE);                     \
    return __real_memset(to, byte, size);       \
  }

namespace {

// What -fsanitize=signed-integer-overflow says of an operation. g++ and clang++ agree on it.
struct Arithmetic {
  struct Type {
    uint16_t kind;
    uint16_t info;  // the logarithm of its bits, and below that its signedness
  };
  const char* file;
  uint32_t line;
  uint32_t column;
  const Type* type;
};

void overflowed(const Arithmetic& where, char operation, uint64_t left, uint64_t right) {
  const uint32_t bits = 1U << (where.type->info >> 1);
  // Vectors and wider integers are passed by address.
  if (where.type->kind != 0 || bits > 64) return;
  const auto widened = [bits](uint64_t value) {
    return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
  };
  ascendrtCoreOverflow(operation, widened(left), widened(right), bits, {where.file, where.line});
}

}  // namespace

#define OVERFLOW_HOOK(name, operation)                                                            \
  void __ubsan_handle_##name##_overflow(const Arithmetic* where, uint64_t left, uint64_t right) { \
    overflowed(*where, operation, left, right);                                                   \
  }

extern "C" {

void* __real_memmove(void* to, const void* from, size_t size);
void* __real_memset(void* to, int byte, size_t size);

#pragma GCC visibility push(hidden)

PLAIN_HOOKS(1)
PLAIN_HOOKS(2)
PLAIN_HOOKS(4)
PLAIN_HOOKS(8)
PLAIN_HOOKS(16)
void __tsan_read_range(void* address, size_t size) { TOUCH(address, size, READ); }
void __tsan_write_range(void* address, size_t size) { TOUCH(address, size, WRITE); }

ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)
void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int) {}

COPY_HOOK(__wrap_memcpy, __real_memmove)
COPY_HOOK(__wrap_memmove, __real_memmove)
COPY_HOOK(__tsan_memcpy, __real_memmove)
COPY_HOOK(__tsan_memmove, __real_memmove)
FILL_HOOK(__wrap_memset)
FILL_HOOK(__tsan_memset)

OVERFLOW_HOOK(add, '+')
OVERFLOW_HOOK(sub, '-')
OVERFLOW_HOOK(mul, '*')
OVERFLOW_HOOK(divrem, '/')
void __ubsan_handle_negate_overflow(const Arithmetic* where, uint64_t value) {
  overflowed(*where, '-', 0, value);
}

// The compiler calls these too, and they say nothing about global memory.
void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void**) {}
void __tsan_vptr_update(void**, void*) {}

#pragma GCC visibility pop

}  // extern "C"
