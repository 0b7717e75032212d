// The launch as a C program makes it: one call of the runtime, with no checks and no tracking.
#include <cstddef>
#include <cstdint>

using Launch = int (*)(void* function, uint32_t blocks, void* stream, void* config, void* arguments,
                       size_t size, void* placeholders, size_t placeholder_count);

extern "C" int launch_loop(Launch launch, void* function, void* stream, void* arguments,
                           size_t size, int count) {
  for (int done = 0; done < count; ++done) {
    if (const int code = launch(function, 1, stream, nullptr, arguments, size, nullptr, 0)) {
      return code;
    }
  }
  return 0;
}
