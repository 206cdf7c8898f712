/* How far the tables may grow in the room that a process has under its memory limits. */
#pragma once

#include "abi/agent.h"

/* `shared_bytes` of what is used are in the tables that a report reads. `room` is what is free. */
uint64_t budget_limit_within(const struct agent_budget *budget, uint64_t shared_bytes,
                             uint64_t room);
