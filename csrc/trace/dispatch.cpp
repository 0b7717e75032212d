#include "trace/dispatch.h"

namespace ascendrt::trace {

const Api* attach(const Api& library) { return &library; }

}  // namespace ascendrt::trace
