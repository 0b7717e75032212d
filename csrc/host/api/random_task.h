// The task that aclrtRandomNumAsync queues.
#pragma once

#include "host/queue/action.h"

namespace ascendrt::host {

// Fails if the description is not valid.
std::unique_ptr<Action> random_task(const aclrtRandomNumTaskInfo& info);
bool is_random_task(const Task& task);

}  // namespace ascendrt::host
