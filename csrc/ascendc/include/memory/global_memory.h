// Global memory: what the checker is told, atomic transfers, polling, and the workspace.
#pragma once

#include "ascendrt/base/block.h"
#include "ascendrt/base/bytes.h"
#include "ascendrt/base/half.h"

namespace ascendrt::device {

// An access that is on no pipe and passes no cache.
ASCENDRT_INLINE void report([[maybe_unused]] const void* address, [[maybe_unused]] size_t size,
                            [[maybe_unused]] uint32_t access, [[maybe_unused]] Site site) {
#ifdef ASCENDRT_INSTRUMENTED
  ascendrtKernelAccess(address, size, access, site.file, site.line);
#endif
}

// An access of an instruction, before it is made.
ASCENDRT_INLINE void report(const Call& call, const void* address, size_t size, uint32_t access) {
  ASCENDRT_NOTE(Global, call, address, size, access);
}

// For what a block may do in a loop while it waits for another, which may not have started yet.
ASCENDRT_UNSEEN void poll() {
  if (++core().polls % 256 == 0) ascendrtKernelYield();
  compiler_fence();
}

// Blocks run on several threads, so each element is really updated atomically.
template <class T>
ASCENDRT_OUTLINED void update_atomically(Atomic operation, uint8_t* global, const uint8_t* local,
                                         size_t bytes, const Call& call) {
  if (reinterpret_cast<uintptr_t>(global) % sizeof(T) != 0) {
    fault(call.site, "an atomic %s needs a %zu-byte aligned global address", call.name, sizeof(T));
  }
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, float>;
  for (size_t at = 0; at + sizeof(T) <= bytes; at += sizeof(T)) {
    auto* cell = reinterpret_cast<Raw<T>*>(global + at);
    const Wide given = +peek<T>(local + at);
    Raw<T> seen = __atomic_load_n(cell, __ATOMIC_RELAXED);
    Wide result;
    do {
      const Wide old = +bit_cast<T>(seen);
      const bool keep = operation == Atomic::kMax ? old >= given : old <= given;
      result = operation == Atomic::kAdd             ? old + given
               : keep || __builtin_isnan(1.0F * old) ? old
                                                     : given;
    } while (!__atomic_compare_exchange_n(cell, &seen, bits_of(static_cast<T>(result)), true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  }
}

}  // namespace ascendrt::device

namespace AscendC {

template <class T>
ASCENDRT_UNSEEN void SetAtomicType() {
  ASCENDRT_TAKES(An atomic transfer, T, half, bfloat16_t, float, int8_t, int16_t, int32_t);
  ascendrt::device::core().atomic_loop = ascendrt::device::update_atomically<T>;
}

#define ASCENDRT_SET_ATOMIC(operation)                                                 \
  template <class T>                                                                   \
  ASCENDRT_UNSEEN void SetAtomic##operation(ascendrt::device::Site site = {}) {        \
    SetAtomicType<T>();                                                                \
    ascendrt::device::core().set_atomic(ascendrt::device::Atomic::k##operation, site); \
  }
ASCENDRT_SET_ATOMIC(Add)
ASCENDRT_SET_ATOMIC(Max)
ASCENDRT_SET_ATOMIC(Min)
#undef ASCENDRT_SET_ATOMIC

ASCENDRT_UNSEEN void SetAtomicNone() {
  ascendrt::device::core().set_atomic(ascendrt::device::Atomic::kNone, {});
}
ASCENDRT_INLINE void DisableDmaAtomic() { SetAtomicNone(); }

template <class T>
ASCENDRT_OUTLINED T ReadGmBypassDCache(const T* address, ascendrt::device::Site site = {}) {
  ASCENDRT_TAKES(ReadGmBypassDCache, std::make_signed_t<T>, int8_t, int16_t, int32_t, int64_t);
  ascendrt::device::poll();
  ascendrt::device::report(address, sizeof(T), ASCENDRT_ACCESS_READ | ASCENDRT_ACCESS_POLL, site);
  return __atomic_load_n(address, __ATOMIC_ACQUIRE);
}

template <class T>
ASCENDRT_OUTLINED void WriteGmBypassDCache(T* address, ascendrt::device::Given<T> value,
                                           ascendrt::device::Site site = {}) {
  ASCENDRT_TAKES(WriteGmBypassDCache, std::make_signed_t<T>, int8_t, int16_t, int32_t, int64_t);
  ascendrt::device::report(address, sizeof(T), ASCENDRT_ACCESS_WRITE, site);
  __atomic_store_n(address, value, __ATOMIC_RELEASE);
}

template <class T>
ASCENDRT_INLINE T ReadGmByPassDCache(const T* address, ascendrt::device::Site site = {}) {
  return ReadGmBypassDCache(address, site);
}

template <class T>
ASCENDRT_INLINE void WriteGmByPassDCache(T* address, ascendrt::device::Given<T> value,
                                         ascendrt::device::Site site = {}) {
  WriteGmBypassDCache(address, value, site);
}

ASCENDRT_UNSEEN void SetSysWorkspace(uint8_t* workspace) {
  ascendrt::device::core().system_workspace = workspace;
  ASCENDRT_NOTE(Workspace, workspace);
}
ASCENDRT_INLINE void SetSysWorkspaceForce(uint8_t* workspace) { SetSysWorkspace(workspace); }
ASCENDRT_INLINE void SetSysWorkSpacePtr(uint8_t* workspace) { SetSysWorkspace(workspace); }
ASCENDRT_UNSEEN uint8_t* GetSysWorkSpacePtr() { return ascendrt::device::core().system_workspace; }

// The start of an operator's workspace belongs to the system. The chip ignores the argument, and
// so do we wherever the system's workspace has been set.
ASCENDRT_INLINE uint8_t* GetUserWorkspace(uint8_t* workspace) {
  ASCENDRT_NOTE(Workspace, workspace);
  uint8_t* system = GetSysWorkSpacePtr();
  return (system != nullptr ? system : workspace) + RESERVED_WORKSPACE;
}

}  // namespace AscendC

using AscendC::GetSysWorkSpacePtr;
using AscendC::SetSysWorkSpacePtr;
