#include "runtime/startup.h"

#include <mutex>

#include "driver/checking.h"
#include "driver/loader.h"
#include "driver/settings.h"
#include "trace/dispatch.h"

namespace ascendrt {

Status load_library() {
  if (active_api.load(std::memory_order_acquire) != nullptr) return kOk;
  static auto* const mutex = new std::mutex;
  const std::lock_guard lock(*mutex);
  if (active_api.load() != nullptr) return kOk;
  ASCENDRT_TRY(open_library());
  active_api.store(trace::attach(library_api()), std::memory_order_release);
  return settings().check && api().ascendrtCheckEnable != nullptr ? check::enable(true) : kOk;
}

}  // namespace ascendrt
