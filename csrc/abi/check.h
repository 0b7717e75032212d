// The one extension to the ACL / RT C ABI: the host device's checker. CANN has none of these.
#pragma once

#include <stddef.h>
#include <stdint.h>

// X(result, name, (parameters), (arguments)), as in the generated abi/functions.h.
#define ASCENDRT_CHECK_FUNCTIONS(X)                                                                \
  /* Switches the checker on or off for the process. */                                            \
  X(int32_t, ascendrtCheckEnable, (int32_t on), (on))                                              \
  /* A pool handed out [ptr, ptr + size); the rest of the driver allocation is out of bounds. */   \
  X(int32_t, ascendrtCheckBlockLive, (void* ptr, size_t size), (ptr, size))                        \
  /* The pool took the block back, and will reuse it only after what these streams now hold. */    \
  X(int32_t, ascendrtCheckBlockFree, (void* ptr, void* const* streams, size_t count),              \
    (ptr, streams, count))                                                                         \
  /* Drops findings of some kinds: bit 0 is race, and the rest follow as CheckError lists them. */ \
  X(int32_t, ascendrtCheckIgnore, (uint32_t kinds), (kinds))                                       \
  /* While on, this thread's queries and event calls order only the reuse of pool blocks. */       \
  X(int32_t, ascendrtCheckPolling, (int32_t on), (on))                                             \
  /* Names the source line of this thread's next calls. `where` is null or lives for ever. */      \
  X(int32_t, ascendrtCheckCaller, (const char* where), (where))                                    \
  /* Takes what was found, if anything (result 1). The texts last until the thread asks again. */  \
  X(int32_t, ascendrtCheckReport, (const char** kind, const char** text), (kind, text))

#ifdef __cplusplus
extern "C" {
#endif
#define ASCENDRT_DECLARE(result, name, parameters, arguments) result name parameters;
ASCENDRT_CHECK_FUNCTIONS(ASCENDRT_DECLARE)
#undef ASCENDRT_DECLARE
#ifdef __cplusplus
}
#endif
