// Starting and stopping traces.
#pragma once

#include <memory>

#include "driver/status.h"
#include "trace/session.h"

namespace ascendrt::trace {

// The part of a first start() that takes some milliseconds, to be done before a log's clock starts.
void prepare();

// Records into `log` until stop(). The log can be read during and after that.
Status start(std::shared_ptr<Log> log, Hooks hooks, Session** session);
void stop(Session* session);

// Records into the log that `ascendrt trace` made, for the rest of the process's life.
Status join(const char* path);

}  // namespace ascendrt::trace
